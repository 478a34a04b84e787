"""catleaf update"""

from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import read_options
from catleaf.cli.outputs import MODEL, check_outputs
from catleaf.core.atomic import one_writer
from catleaf.core.console import log
from catleaf.core.errors import CatleafError, plural
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Refresh
from catleaf.evaluate.assessment import figures
from catleaf.inference.score import table_for
from catleaf.model.fitted import Model
from catleaf.model.online import has_leaf_weights
from catleaf.model.preparation import labelled_rows
from catleaf.model.update import AlreadyLearntError, Update


def run(options: Namespace) -> None:
    output, rate = options.output or options.model, check(Refresh, {"rate": options.rate}, "the flags").rate
    model = Model.load(options.model)
    check_outputs([(output, MODEL)], [options.file])
    table = table_for(model, options.file, read_options(options))
    with one_writer(output):
        # Another update may have finished since we read it.
        model = Model.load(options.model)
        # Rows with no label yet are events too.
        model = model.told(table) if model.preparation.history else model
        update = Update.of(model, *labelled_rows(model.preparation.labels, table, model.preparation.weights))
        try:
            update = update if options.force else update.without_repeats()
        except AlreadyLearntError as source:
            raise CatleafError(
                f"{options.model} has already learnt the rows of {table.origin.name}{source}, and is "
                "unchanged. If they are new events that only look the same, add --force."
            ) from None
        log.info("before learning them: %s", model.task.headline(figures(model, model.scored(update.before))))
        updated = update.forced(rate) if options.force else update.tested(rate, "--force")
        # Whoever asked for another file expects a model there, if only the old one.
        if updated is not model or Path(output).resolve() != Path(options.model).resolve():
            updated.save(output)
    if updated is model:
        log.info("%s holds the model as it was", output)
        return
    done = ["moved the leaf weights"] * bool(rate and has_leaf_weights(model.blend))
    done += ["added them to the target statistics"] * bool(model.encoder.statistics.keys)
    done *= updated.encoder is not model.encoder
    done += ["added them to the history"] * bool(model.preparation.history)
    log.info("saved %s: with %s, %s", output, plural(len(update.before), "row"), " and ".join(done) or "did nothing")
