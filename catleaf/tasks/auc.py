"""AUC and its uncertainty by DeLong's method, from one sort.

AUC is the mean, over the positives, of the share of negatives that each one outranks. A row's
influence is how far its own share lies from that mean, over the size of its class; the variance is
the sum of the squared influences. Rows of one group are summed before squaring (Obuchowski's
correction), and two models are compared through the difference of their influences.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np


@dataclass
class Estimate:
    value: float
    influence: np.ndarray
    cluster: np.ndarray | None = None

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence, self.cluster)

    @property
    def error(self) -> float:
        if self.cluster is None:
            return math.sqrt(np.square(self.influence).sum())
        alone = self.cluster < 0
        sums = np.bincount(self.cluster[~alone], self.influence[~alone])
        return math.sqrt(np.square(sums).sum() + np.square(self.influence[alone]).sum())

    def margin(self, comparisons: int = 1) -> float:
        """Half a 95% interval, widened by Bonferroni's rule to hold for all `comparisons` at once."""
        return NormalDist().inv_cdf(1 - 0.025 / comparisons) * self.error

    def interval(self) -> tuple[float, float]:
        """Taken on the log-odds scale, where it stays inside 0 to 1 and covers better near either."""
        if not 0 < self.value < 1:
            return math.nan, math.nan
        odds, spread = (
            self.value / (1 - self.value),
            math.exp(self.margin() / (self.value * (1 - self.value))),
        )
        return odds / (odds + spread), odds / (odds + 1 / spread)


def above_each_score(y: np.ndarray, score: np.ndarray, weight: np.ndarray | int = 1) -> tuple[np.ndarray, ...]:
    """The distinct scores from the highest down, and the positives and negatives at or above each."""
    values, rank = np.unique(-score, return_inverse=True)
    return -values, np.cumsum(np.bincount(rank, weight * y)), np.cumsum(np.bincount(rank, weight * (1 - y)))


def auc(y: np.ndarray, score: np.ndarray) -> float:
    """Without the uncertainty, which takes several times the memory."""
    misses, hits = np.sort(score[y == 0]), np.sort(score[y == 1])
    below = np.searchsorted(misses, hits, "left").sum() + np.searchsorted(misses, hits, "right").sum()
    return float(below / 2 / len(hits) / len(misses)) if len(hits) and len(misses) else math.nan


def auc_estimate(
    y: np.ndarray, score: np.ndarray, fold: np.ndarray | None = None, cluster: np.ndarray | None = None
) -> Estimate:
    """The mean over folds: pooling would rank one model's scores against another's."""
    fold = np.zeros(len(y), int) if fold is None else fold
    values, influence = [], np.zeros(len(y))
    for rows in (fold == one for one in np.unique(fold)):
        value, influence[rows] = _one_fold(y[rows], score[rows])
        values += [] if math.isnan(value) else [value]
    if not values:
        return Estimate(math.nan, influence, cluster)
    return Estimate(float(np.mean(values)), influence / len(values), cluster)


def _one_fold(y: np.ndarray, score: np.ndarray) -> tuple[float, np.ndarray]:
    positives = int(y.sum())
    negatives = len(y) - positives
    if not positives or not negatives:
        return math.nan, np.zeros(len(y))
    _, rank = np.unique(score, return_inverse=True)
    hits, misses = np.bincount(rank, y), np.bincount(rank, 1 - y)
    outranks = ((np.cumsum(misses) - misses / 2) / negatives)[rank]
    outranked = (1 - (np.cumsum(hits) - hits / 2) / positives)[rank]
    value = float(outranks[y == 1].mean())
    scale = [math.sqrt(size * max(size - 1, 1)) for size in (negatives, positives)]
    return value, np.where(y == 1, (outranks - value) / scale[1], (outranked - value) / scale[0])
