"""catleaf predict"""

from argparse import Namespace

from catleaf.cli.flags import check_outputs, read_options
from catleaf.model.score import model_with_history, scored_batches
from catleaf.runtime.console import log, progress
from catleaf.runtime.errors import plural, quote
from catleaf.tables.write import table_writer


def run(options: Namespace) -> None:
    check_outputs([options.output], [options.file, options.model, options.history])
    model, rows = model_with_history(options.model, options.history, read_options(options)), 0
    with table_writer(options.output) as write, progress(None, "scoring", unit="row", unit_scale=True) as bar:
        for batch in scored_batches(model, options.file, read_options(options), keep=options.keep):
            write(batch)
            bar.update(len(batch))
            rows += len(batch)
    positive = quote(model.preparation.labels.positive)
    log.info(
        "scored %s; the probability is of %s, which is predicted above %g",
        plural(rows, "row"),
        positive,
        model.threshold,
    )
