"""catleaf compare"""

from argparse import Namespace
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from catleaf.cli.flags import check_plot, read_options
from catleaf.cli.outputs import COMPARISON, PLOT, check_outputs
from catleaf.core.atomic import write_text
from catleaf.core.errors import CatleafError, quote, suggest
from catleaf.core.settings.effects import without_effect
from catleaf.evaluate.assessment import parameters_of
from catleaf.evaluate.comparison import Comparison, Run, compare
from catleaf.evaluate.new_rows import score_file
from catleaf.evaluate.report.sweep import as_markdown, as_svg, as_text
from catleaf.inference.score import table_for, with_related
from catleaf.model.fitted import Model
from catleaf.pipeline.project.experiments import final_model_at, on_rows_of_the_last, read_runs
from catleaf.pipeline.project.shell import require_dvc_and_git


def run(options: Namespace) -> None:
    check_plot(options.plot)
    check_outputs(
        [(options.markdown, COMPARISON), (options.plot, PLOT)], [options.data, options.history, *options.runs]
    )
    names = list(dict.fromkeys(filter(None, [options.baseline, *options.runs]))) if options.runs else []
    notes: list[str] = []
    problems: list[str] = []
    if options.data:
        runs, notes = _models(names, options)
    elif options.history or options.related or options.all_rows or options.frozen_outcomes:
        raise CatleafError(
            "--history, --related, --all-rows and --frozen-outcomes are for saved models. Add --data FILE."
        )
    else:
        runs, problems = _experiments(names)
        if options.fail_if_worse and runs and not names:
            names = [options.baseline or runs[0].name, runs[-1].name]
        if _need_common_rows(runs, names):
            runs, notes = on_rows_of_the_last(Path(), [run for run in runs if run.name in names or not names])
    comparison = compare(runs, options.baseline or next(iter(names), None), problems, options.by == "loss")
    comparison.caveats += notes + _idle_changes(comparison, runs)
    if options.plot:
        write_text(options.plot, as_svg(comparison))
    if options.markdown not in (None, "-"):
        write_text(options.markdown, as_markdown(comparison))
    print(as_markdown(comparison) if options.markdown == "-" else as_text(comparison), end="", flush=True)
    if options.fail_if_worse:
        _fail_if_worse(comparison, runs[-1].name)


def _need_common_rows(runs: list[Run], wanted: list[str]) -> bool:
    """Whether stored scores cannot pair the wanted runs or, if none is wanted, any two. Rescoring leaves fewer rows."""
    pairs = list(combinations([run for run in runs if run.name in wanted or not wanted], 2))
    return bool(pairs) and not (all if wanted else any)(run.has_rows_of(other) for run, other in pairs)


def _fail_if_worse(comparison: Comparison, name: str) -> None:
    entry = comparison.entry(name)
    if entry is None or name == comparison.baseline:
        raise CatleafError(
            f"--fail-if-worse cannot judge {name} against {comparison.baseline}. "
            "Name two that can be paired: the one in use, and then the candidate."
        )
    if entry.verdict == "worse":
        raise CatleafError(f"{name} is clearly worse than {comparison.baseline}.")


def _idle_changes(comparison: Comparison, runs: list[Run]) -> list[str]:
    parameters = {run.name: run.parameters for run in runs}
    baseline, named = parameters[comparison.baseline], defaultdict(list)
    for entry in comparison.entries:
        changed = [name for name, value in entry.parameters.items() if value != baseline.get(name, value)]
        for clause in without_effect(changed, parameters[entry.name]):
            named[clause].append(entry.name)
    return [f"In {', '.join(names)}, {clause}." for clause, names in named.items()]


def _models(paths: list[str], options: Namespace) -> tuple[list[Run], list[str]]:
    """Score the saved models. Also return what is to be said of the rows."""
    if len(paths) < 2 or options.data == "-":
        raise CatleafError("With --data, name a file (it is read once for each model) and two or more models or runs.")
    models, reading = {path: _model(path) for path in paths}, read_options(options)
    # If no model has related tables, the first one says so.
    for path in [path for path in paths if models[path].preparation.related] or paths:
        models[path] = with_related(models[path], options.related, reading)
    if options.history:
        # If no model has a history, the first one says so.
        for path in [path for path in paths if models[path].preparation.history] or paths:
            models[path] = models[path].told(table_for(models[path], options.history, reading))
    file = score_file(models, options.data, reading, options.all_rows, not options.frozen_outcomes)
    return [Run(path, parameters_of(model), file.scored[path]) for path, model in models.items()], file.notes


def _model(name: str) -> Model:
    """Load a saved model or, in a project, the final model of the run with that name."""
    if not Path(name).exists() and Path(".dvc").is_dir():
        require_dvc_and_git()
        if model := final_model_at(Path(), name):
            return model
    return Model.load(name)


def _experiments(names: list[str]) -> tuple[list[Run], list[str]]:
    if any(Path(name).is_file() for name in names):
        raise CatleafError("To compare saved models, give labelled rows that they have not seen with --data FILE.")
    runs, problems = read_runs(Path(), names)
    by_name = {run.name: run for run in runs}
    for name in names:
        if name not in by_name:
            problem = next(
                (f"{problem}." for problem in problems if problem.startswith(f"{name} ")), suggest(name, by_name)
            )
            raise CatleafError(f"There is no finished run {quote(name)}. {problem}")
    return ([by_name[name] for name in names], []) if names else (runs, problems)
