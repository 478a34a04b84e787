"""Curves as lists of points, which both `dvc plots` and the report draw."""

import numpy as np

from catleaf.tasks import Scored
from catleaf.tasks.auc import above_each_score

Points = list[dict[str, float]]
_MAX_POINTS = 200
_BINS = 10


def curves(scored: Scored) -> dict[str, Points]:
    y, probability = scored.y, scored.prediction
    _, hits, alarms = above_each_score(y, probability)
    recall, false_rate = hits / max(hits[-1], 1), alarms / max(alarms[-1], 1)
    # Evenly along the ROC curve's length, which keeps its steep start.
    kept = np.unique(np.searchsorted(recall + false_rate, np.linspace(0, (recall + false_rate)[-1], _MAX_POINTS)))
    precision, share = (hits / (hits + alarms))[kept], ((hits + alarms) / len(y))[kept]
    # The first few rows' lift is noise, and would set the scale of the whole plot.
    steady = share >= 0.01
    bins = np.searchsorted(np.quantile(probability, np.arange(1, _BINS) / _BINS), probability)
    filled = [bins == one for one in np.unique(bins)]
    return {
        "roc": _points(
            false_positive_rate=np.append(0, false_rate[kept]), true_positive_rate=np.append(0, recall[kept])
        ),
        "precision_recall": _points(recall=recall[kept], precision=precision),
        "calibration": _points(
            predicted=np.array([probability[rows].mean() for rows in filled]),
            observed=np.array([y[rows].mean() for rows in filled]),
        ),
        "lift": _points(share_of_rows=share[steady], lift=precision[steady] / (y.mean() or 1)),
    }


def _points(**axes: np.ndarray) -> Points:
    return [dict(zip(axes, map(float, point), strict=True)) for point in zip(*axes.values(), strict=True)]
