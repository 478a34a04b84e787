"""catleaf evaluate"""

from argparse import Namespace

from catleaf.cli.flags import read_options
from catleaf.core.atomic import to_json
from catleaf.evaluate.assessment import figures
from catleaf.evaluate.classes import class_figures
from catleaf.evaluate.new_rows import score_file
from catleaf.evaluate.report.text_table import plain_table
from catleaf.evaluate.verdict import say_more
from catleaf.inference.score import informed_model
from catleaf.tasks.quantity import in_unit

_OF_A_CLASS = ("rows", "recall", "precision", "f1", "auc")
_IN_UNIT = ("rmse", "mae", "bias", "interval_width")


def run(options: Namespace) -> None:
    model = informed_model(options.model, options.history, read_options(options), options.related)
    models, arriving = {options.model: model}, not options.frozen_outcomes
    scored = score_file(models, options.file, read_options(options), options.all_rows, arriving).scored[options.model]
    results = figures(model, scored)
    classes = class_figures(scored, model.preparation.labels.names) if model.task.name == "multiclass" else {}
    if options.json:
        print(to_json(results | ({"classes": classes} if classes else {})), end="", flush=True)
    else:
        flat = results | results.get("decision", {})
        listed = [[name, _shown(name, value)] for name, value in flat.items() if not isinstance(value, dict)]
        print(plain_table(listed), flush=True)
        if classes:
            each = [
                [label, *(_shown(name, of_class[name]) for name in _OF_A_CLASS)] for label, of_class in classes.items()
            ]
            print(f"\n{plain_table([['class', *_OF_A_CLASS], *each])}", flush=True)
    say_more(model, results)


def _shown(name: str, value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return in_unit(value) if name.startswith(_IN_UNIT) else f"{value:.4f}"
