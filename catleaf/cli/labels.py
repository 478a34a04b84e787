"""catleaf labels"""

from argparse import Namespace

from catleaf.cli.flags import flagged_settings
from catleaf.cli.outputs import LABELS, check_outputs
from catleaf.cli.related import flagged_database
from catleaf.core.console import step, tell
from catleaf.core.errors import CatleafError
from catleaf.model.related import check_filter
from catleaf.tables.write import table_writer
from catleaf.temporal.labels import LABEL, labels_from_events


def run(options: Namespace) -> None:
    check_outputs([(options.output, LABELS)], [options.config, *options.related])
    settings = flagged_settings(options, None)
    if not settings.labels.events:
        raise CatleafError("Name the table whose events make the labels, with --events.")
    with step("making the labels"):
        database = flagged_database(options, settings)
        assert database is not None
        check_filter(database, settings)
        labels = labels_from_events(database, settings)
    with table_writer(options.output) as write:
        write(labels.cells)
    y = labels.cells[LABEL].to_numpy()
    if ((y == 0) | (y == 1)).all():
        tell("y is 1 in %.1f%% of the rows", 100 * y.mean())
    else:
        tell("y runs from %g to %g, with a mean of %g", y.min(), y.max(), y.mean())
