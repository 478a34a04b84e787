"""catleaf compare"""

from argparse import Namespace
from collections import defaultdict
from pathlib import Path

from catleaf.cli.flags import check_plot, read_options
from catleaf.cli.outputs import COMPARISON, PLOT, check_outputs
from catleaf.core.atomic import write_text
from catleaf.core.errors import CatleafError, quote, suggest
from catleaf.core.settings.effects import without_effect
from catleaf.evaluate.assessment import parameters_of, score_file
from catleaf.evaluate.comparison import Comparison, Run, compare
from catleaf.evaluate.report.sweep import as_markdown, as_svg, as_text
from catleaf.model.fitted import Model
from catleaf.pipeline.project.experiments import read_runs


def run(options: Namespace) -> None:
    check_plot(options.plot)
    check_outputs([(options.markdown, COMPARISON), (options.plot, PLOT)], [options.data, *options.runs])
    names = list(dict.fromkeys(filter(None, [options.baseline, *options.runs]))) if options.runs else []
    runs, problems = (_models(names, options), []) if options.data else _experiments(names)
    comparison = compare(runs, options.baseline or next(iter(names), None), problems, options.by == "loss")
    comparison.caveats += _idle_changes(comparison, runs)
    if options.plot:
        write_text(options.plot, as_svg(comparison))
    if options.markdown not in (None, "-"):
        write_text(options.markdown, as_markdown(comparison))
    print(as_markdown(comparison) if options.markdown == "-" else as_text(comparison), end="")


def _idle_changes(comparison: Comparison, runs: list[Run]) -> list[str]:
    parameters = {run.name: run.parameters for run in runs}
    baseline, named = parameters[comparison.baseline], defaultdict(list)
    for entry in comparison.entries:
        changed = [name for name, value in entry.parameters.items() if value != baseline.get(name, value)]
        for clause in without_effect(changed, parameters[entry.name]):
            named[clause].append(entry.name)
    return [f"In {', '.join(names)}, {clause}." for clause, names in named.items()]


def _models(paths: list[str], options: Namespace) -> list[Run]:
    if len(paths) < 2 or options.data == "-":
        raise CatleafError("With --data, name a file (it is read once for each model) and two or more saved models.")
    models = {path: Model.load(path) for path in paths}
    return [
        Run(path, parameters_of(model), scored, caveat=caveat)
        for path, model in models.items()
        for scored, caveat in [score_file(model, path, options.data, read_options(options))]
    ]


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
