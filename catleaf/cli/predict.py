"""catleaf predict"""

from argparse import Namespace

from catleaf.cli.flags import read_options
from catleaf.cli.outputs import check_outputs, predictions_of
from catleaf.cli.related import require_no_file_among_related
from catleaf.core.console import progress, tell
from catleaf.core.errors import plural
from catleaf.inference.score import informed_model, meaning, scored_batches
from catleaf.tables.write import table_writer


def run(options: Namespace) -> None:
    model, rows = informed_model(options.model, options.history, read_options(options), options.related, options.at), 0
    inputs = [options.file, options.model, options.history, *options.related]
    require_no_file_among_related(options, model)
    check_outputs([(options.output, predictions_of(model, options.keep))], inputs)
    asked = {"keep": options.keep, "coverage": options.interval, "on_drift": options.on_drift}
    writer = table_writer(options.output, whole=options.on_drift in ("auto", "fail"))
    with writer as write, progress(None, "scoring", unit="row", unit_scale=True) as bar:
        for batch in scored_batches(model, options.file, read_options(options), **asked):
            write(batch)
            bar.update(len(batch))
            rows += len(batch)
    tell("scored %s; %s", plural(rows, "row"), meaning(model))
