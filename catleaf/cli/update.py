"""catleaf update"""

import os
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from catleaf.cli.flags import read_options
from catleaf.cli.outputs import MODEL, check_outputs
from catleaf.core.atomic import atomic_write, destination, one_writer
from catleaf.core.console import step, tell
from catleaf.core.errors import CatleafError, plural
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Refresh
from catleaf.evaluate.assessment import figures
from catleaf.inference.score import hints_for, informed_model, options_for
from catleaf.model.fitted import Model
from catleaf.model.online import has_leaf_weights
from catleaf.model.update import AlreadyLearntError, Update
from catleaf.pipeline.local.update import updated_safely
from catleaf.tables.read import load_table

_PREVIOUS = replace(MODEL, flag="The copy of the previous model")


def run(options: Namespace) -> None:
    output, rate = options.output or options.model, check(Refresh, {"rate": options.rate}, "the flags").rate
    model = Model.load(options.model)
    in_place = Path(output).resolve() == Path(options.model).resolve()
    previous = _previous_of(output)
    check_outputs([(output, MODEL), (previous if in_place else None, _PREVIOUS)], [options.file, *options.related])
    table = load_table(options.file, options_for(model, read_options(options)), hints_for(model))
    with step("updating"), one_writer(output):
        # Another update may have finished since we read it.
        model = informed_model(options.model, None, read_options(options), options.related)
        update = Update.of_table(model, table, model.preparation.labels)
        try:
            update = update if options.force else update.without_repeats()
        except AlreadyLearntError as source:
            raise CatleafError(
                f"{options.model} has already learnt the rows of {table.origin.name}{source}, and is "
                "unchanged. If they are new events that only look the same, add --force."
            ) from None
        tell("before learning them: %s", model.task.headline(figures(model, model.scored(update.before))))
        updated, rows = (
            (update.forced(rate), len(update.before)) if options.force else updated_safely(update, rate, "--force")
        )
        if not in_place:
            # Whoever asked for another file expects a model there, if only the old one.
            (updated or model).save(output)
        elif updated:
            _replace(output, updated, previous)
    if updated is None:
        tell("%s holds the model as it was", output)
    else:
        tell("saved %s: with %s, %s", output, plural(rows, "row"), _what_changed(model, updated))
        if in_place:
            tell("the model as it was is in %s", os.path.relpath(previous))
    # A refused batch may still have joined the history.
    if options.fail_if_refused and (updated is None or updated.encoder is model.encoder):
        raise CatleafError(f"The model did not learn from {table.origin.name}, as the warning above explains.")


def _what_changed(model: Model, updated: Model) -> str:
    done = ["moved the leaf weights"] * (has_leaf_weights(model.blend) and updated.blend.trees is not model.blend.trees)
    done += ["added them to the target statistics"] * bool(model.encoder.statistics.keys)
    done += ["moved the level"] * bool(model.encoder.level)
    done *= updated.encoder is not model.encoder
    done += ["added them to the history"] * bool(model.preparation.history)
    return " and ".join(done) or "did nothing"


def _previous_of(model: str) -> Path:
    file = destination(model)
    return file.with_name(f"{file.stem}.previous{file.suffix}")


def _replace(output: str, updated: Model, previous: Path) -> None:
    """Save the model over its old self, which becomes `previous`. If either cannot be written, both files stay."""
    with atomic_write(previous) as copy:
        # The copy must be as private as the model.
        shutil.copymode(output, copy.name)
        copy.write(Path(output).read_bytes())
        copy.flush()
        updated.save(output)
