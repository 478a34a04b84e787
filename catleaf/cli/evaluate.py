"""catleaf evaluate"""

from argparse import Namespace

from catleaf.cli.ending import after_evaluate, conclude
from catleaf.cli.flags import read_options
from catleaf.core.console import recorded_warnings, step, wants_details
from catleaf.evaluate.assessment import figures
from catleaf.evaluate.classes import class_figures
from catleaf.evaluate.new_rows import score_file
from catleaf.evaluate.report.text_table import plain_table
from catleaf.evaluate.summary import summary_of
from catleaf.evaluate.verdict import report_figures
from catleaf.inference.score import informed_model
from catleaf.tasks import Figures
from catleaf.tasks.quantity import in_unit

_OF_A_CLASS = ("rows", "recall", "precision", "f1", "auc")
_IN_UNIT = ("rmse", "mae", "bias", "interval_width")


def run(options: Namespace) -> None:
    with recorded_warnings() as said, step("evaluating"):
        model = informed_model(options.model, options.history, read_options(options), options.related)
        models, arriving = {options.model: model}, not options.frozen_outcomes
        scored = score_file(models, options.file, read_options(options), options.all_rows, arriving).scored
        results = figures(model, scored[options.model])
    if model.task.name == "multiclass":
        results["classes"] = class_figures(scored[options.model], model.preparation.labels.names)
    if wants_details(options.verbose) and not (options.json or options.quiet):
        print(_tables(results), end="\n\n", flush=True)
    report_figures(model, results, "evaluated")
    summary = summary_of(model, results, "file", warnings=said)
    summary.next_steps = after_evaluate(options, model)
    conclude(summary.text(warnings_are="above"), results, options.json)


def _tables(results: Figures) -> str:
    """Every figure under its key in the JSON, and those of each class."""
    flat = results | results.get("decision", {})
    tables = [[[name, _shown(name, value)] for name, value in flat.items() if not isinstance(value, dict)]]
    if classes := results.get("classes"):
        each = [[label, *(_shown(name, found[name]) for name in _OF_A_CLASS)] for label, found in classes.items()]
        tables.append([["class", *_OF_A_CLASS], *each])
    return "\n\n".join(map(plain_table, tables))


def _shown(name: str, value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return in_unit(value) if name.startswith(_IN_UNIT) else f"{value:.4f}"
