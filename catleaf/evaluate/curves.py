"""Curves as lists of points, which both `dvc plots` and the report draw. Every task has the same four."""

from dataclasses import replace

import numpy as np

from catleaf.tasks import Scored
from catleaf.tasks.auc import above_each_score
from catleaf.tasks.multiclass import against_the_rest

Points = list[dict[str, float]]
# Each curve's two axes, by name.
_Curves = dict[str, dict[str, np.ndarray]]
_MAX_POINTS = 200
_BINS = 10


def curves(scored: Scored) -> dict[str, Points]:
    """The four curves. Several classes give the mean of each against the rest, and a number its upper half's."""
    if scored.task.name == "multiclass":
        ranking = _averaged([_ranking(against_the_rest(scored, at)) for at in np.unique(scored.y)])
    else:
        ranking = _ranking(replace(scored, y=scored.task.contrast(scored.y)))
    return {name: _points(axes) for name, axes in (ranking | {"calibration": _calibration(scored)}).items()}


def _ranking(scored: Scored) -> _Curves:
    _, hits, alarms = above_each_score(scored.y, scored.prediction, scored.weights)
    recall, false_rate, everyone = hits / (hits[-1] or 1), alarms / (alarms[-1] or 1), hits[-1] + alarms[-1]
    # Evenly along the ROC curve's length, which keeps its steep start.
    kept = np.unique(np.searchsorted(recall + false_rate, np.linspace(0, (recall + false_rate)[-1], _MAX_POINTS)))
    precision, share = (hits / (hits + alarms))[kept], ((hits + alarms) / everyone)[kept]
    # The first few rows' lift is noise, and would set the scale of the whole plot.
    steady = share >= 0.01
    return {
        "roc": {
            "false_positive_rate": np.append(0, false_rate[kept]),
            "true_positive_rate": np.append(0, recall[kept]),
        },
        "precision_recall": {"recall": recall[kept], "precision": precision},
        "lift": {"share_of_rows": share[steady], "lift": precision[steady] / (hits[-1] / everyone or 1)},
    }


def _averaged(each: list[_Curves]) -> _Curves:
    averaged = {}
    for name, (across, up) in each[0].items():
        grid = np.linspace(0.1 * (name == "lift"), 1, _MAX_POINTS // 2) ** 2
        heights = [np.interp(grid, of_class[name][across], of_class[name][up]) for of_class in each]
        averaged[name] = {across: grid, up: np.mean(heights, axis=0)}
    averaged["roc"] = {axis: np.append(0, values) for axis, values in averaged["roc"].items()}
    return averaged


def promised(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    """What each row was predicted and what came of it. With several classes: the answer's chance, and its truth."""
    if scored.task.name == "multiclass":
        return scored.prediction.max(axis=1), scored.prediction.argmax(axis=1) == scored.y
    return scored.prediction, scored.y


def _calibration(scored: Scored) -> dict[str, np.ndarray]:
    predicted, observed = promised(scored)
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, _BINS) / _BINS), predicted)
    sums = [np.bincount(bins, scored.weights * values)[np.unique(bins)] for values in (predicted, observed, 1)]
    return {"predicted": sums[0] / sums[2], "observed": sums[1] / sums[2]}


def _points(axes: dict[str, np.ndarray]) -> Points:
    return [dict(zip(axes, map(float, point), strict=True)) for point in zip(*axes.values(), strict=True)]
