"""The confusion matrix, and figures for each class."""

import math

import numpy as np

from catleaf.tasks import Figures, Scored
from catleaf.tasks.averages import with_interval
from catleaf.tasks.multiclass import against_the_rest


def confusion(scored: Scored, answers: np.ndarray, classes: int) -> np.ndarray:
    """Summed weights, with the actual class down and the predicted one across."""
    cells = scored.y.astype(np.int64) * classes + answers
    return np.bincount(cells, scored.weights, classes**2).reshape(classes, classes)


def class_figures(scored: Scored, names: list[str]) -> dict[str, Figures]:
    """Each class's figures, the commonest first. One that no row has or is taken for is left out."""
    answers = scored.prediction.argmax(axis=1)
    cells, each = confusion(scored, answers, len(names)), {}
    actual, predicted, right = cells.sum(axis=1), cells.sum(axis=0), answers == scored.y
    for at in np.argsort(-actual, kind="stable"):
        if actual[at] or predicted[at]:
            members, mistakes = scored.y == at, np.where(np.arange(len(names)) == at, 0, cells[at])
            each[names[at]] = {
                "rows": int(members.sum()),
                **with_interval("recall", scored.share(right, members)),
                **with_interval("precision", scored.share(right, answers == at)),
                "f1": float(2 * cells[at, at] / (actual[at] + predicted[at])),
                "auc": against_the_rest(scored, at).auc.value if actual[at] else math.nan,
                "taken_for": names[mistakes.argmax()] if mistakes.any() else None,
            }
    return each
