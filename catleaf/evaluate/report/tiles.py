"""The figures at the top of the report."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from catleaf.core.errors import listing
from catleaf.core.large_numbers import abridged
from catleaf.evaluate.decision import count
from catleaf.model.fitted import COVERAGE
from catleaf.tasks import Figures, Task
from catleaf.tasks.quantity import in_unit


class Tile(NamedTuple):
    name: str
    figure: str
    note: str


def show(number: float | None, form: str = ".4f") -> str:
    """Format a figure. The form `unit` is for the target's own, and `count` for rows or their summed weights."""
    if number is None or not math.isfinite(number):
        return "–"
    if form in ("count", "unit"):
        return abridged(number) or (count if form == "count" else in_unit)(number)
    return format(number, form)


def sentence(text: str) -> str:
    """Give text a capital. Unlike `capitalize`, this leaves AUC as it is."""
    return text[:1].upper() + text[1:]


def _estimated(title: str, figures: Figures, name: str, form: str = ".4f", more: str = "") -> Tile:
    low, high = (show(figures[name + end], form.replace("4", "3")) for end in ("_low", "_high"))
    return Tile(title, show(figures[name], form), f"95%: {low} to {high}{more}")


def tiles(task: Task, figures: Figures) -> list[Tile]:
    title, name, form = ("RMSE", "rmse", "unit") if task.name == "regression" else ("AUC", "auc", ".4f")
    cases = {
        title: figures,
        f"{title} on known entities": figures.get("known"),
        f"Cross-validated {title}": figures.get("cv"),
    }
    return [
        *(_estimated(case, measured, name, form) for case, measured in cases.items() if measured),
        *_without_suspects(task, figures.get("suspect_columns", {})),
        *_OF_TASK[task.name](figures),
        Tile(f"Training {task.ranking_title}", show(figures["train_auc"]), "on rows it has seen"),
    ]


def _without_suspects(task: Task, suspects: Figures) -> Iterator[Tile]:
    """Give the figure without the suspect columns that the model has. Those of one action share theirs."""
    for action in "warned", "allowed", "kept":
        names = [name for name, found in suspects.items() if found["action"] == action and found["auc_without"]]
        if names:
            auc_with, auc_without = (show(suspects[names[0]][key], ".3f") for key in ("auc_with", "auc_without"))
            title = f"{sentence(task.ranking_title)} without {listing(names, 2, 24)}"
            yield Tile(title, auc_without, f"of a quick model, which otherwise has {auc_with}")


def _log_loss(figures: Figures) -> Tile:
    return _estimated("Log loss", figures, "log_loss", more=f"; a constant has {show(figures['constant_log_loss'])}")


def _of_two_outcomes(figures: Figures) -> list[Tile]:
    cross_fitted = figures["decision"].get("goal_cross_fitted", False)
    where = "at thresholds that other rows chose" if cross_fitted else f"at threshold {figures['threshold']:.3g}"
    return [
        _log_loss(figures),
        Tile("Average precision", show(figures["average_precision"]), f"Brier score {show(figures['brier'])}"),
        Tile("Calibration", show(figures["calibration"], ".3f"), "predicted ÷ observed"),
        Tile("Accuracy", show(figures["accuracy"], ".1%"), where),
    ]


def _of_classes(figures: Figures) -> list[Tile]:
    return [
        _log_loss(figures),
        _estimated("Accuracy", figures, "accuracy", ".1%"),
        Tile("Balanced accuracy", show(figures["balanced_accuracy"], ".1%"), "the mean recall of the classes"),
    ]


def _of_a_number(figures: Figures) -> list[Tile]:
    shown = [
        _estimated("Mean absolute error", figures, "mae", "unit"),
        _estimated("R²", figures, "r2"),
        _estimated("Concordance", figures, "auc"),
        Tile("Bias", show(figures["bias"], "unit"), "predicted − observed"),
    ]
    if "coverage" in figures:
        width = f"; mean width {show(figures['interval_width'], 'unit')}"
        shown.append(_estimated(f"Within the {COVERAGE:.0%} interval", figures, "coverage", ".1%", width))
    return shown


_OF_TASK: dict[str, Callable[[Figures], list[Tile]]] = {
    "binary": _of_two_outcomes,
    "multiclass": _of_classes,
    "regression": _of_a_number,
}
