"""AUC and its uncertainty by DeLong's method, from one sort.

AUC is the mean, over the positives, of the share of negatives that each one outranks. A row's
influence is how far its own share lies from that mean, over the size of its class; the variance is
the sum of the squared influences. Rows of one group are summed before squaring (Obuchowski's
correction), and two models are compared through the difference of their influences.

With few rows or groups of an outcome, that variance is itself mostly luck, and smallest just when the AUC is too
high. The interval then takes Student's t and Bell and McCaffrey's correction for each group's leverage, and reaches
at least as far as a score interval, whose variance follows from the AUC in question and not from the rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

# From this many independent rows or groups of each outcome, the plain interval covers as it should.
_MANY = 50
# Near an AUC of 1, what counts is the number of rows that are ranked wrongly.
_FEW_MISRANKED = 2
# How far one more row might lie from the others in a comparison.
_UNSEEN_ROW = 0.2
_AVERAGED = ("value", "influence", "weights")


@dataclass
class Estimate:
    value: float
    influence: np.ndarray
    # Shape (2, rows): each row's weight in the mean over the negatives, and in that over the positives.
    # For a number there is one such mean, over all rows.
    weights: np.ndarray
    cluster: np.ndarray | None = None

    @classmethod
    def mean(cls, each: list["Estimate"]) -> "Estimate":
        value, influence, weights = (
            sum(getattr(estimate, name) for estimate in each) / len(each) for name in _AVERAGED
        )
        return cls(value, np.asarray(influence), np.asarray(weights), each[0].cluster)

    def __sub__(self, other: "Estimate") -> Self:
        return replace(self, value=self.value - other.value, influence=self.influence - other.influence)

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self._by_group(self.influence)))

    def margin(self, comparisons: int = 1) -> float:
        """Half a 95% interval, widened by Bonferroni's rule to hold for all `comparisons` at once."""
        return self._margin(1 - 0.025 / comparisons, _UNSEEN_ROW)

    def _margin(self, level: float, unseen_row: float) -> float:
        if (units := self._units.min()) >= _MANY:
            return NormalDist().inv_cdf(level) * self.error
        from scipy.special import stdtrit

        influence = self.influence
        if self.cluster is not None:
            leverage = sum((weight > 0) * self._by_group(weight)[self._groups] for weight in self.weights)
            influence = influence / np.sqrt(np.maximum(1 - leverage, 0.01))
        return float(
            stdtrit(max(units - 1, 1), level)
            * math.hypot(np.linalg.norm(self._by_group(influence)), unseen_row / self._effective_rows().min())
        )

    def interval(self) -> tuple[float, float]:
        """The 95% interval, taken on the log-odds scale, where it stays inside 0 to 1 and covers better near either."""
        low = high = self.value
        if math.isnan(self.value):
            return low, high
        if self._units.min() < 1.5:  # one row or group of an outcome says nothing of the next
            return 0.0, 1.0
        if 0 < self.value < 1:
            odds = self.value / (1 - self.value)
            spread = math.exp(min(self._margin(0.975, 0) / (self.value * (1 - self.value)), 50))
            low, high = odds / (odds + spread), odds / (odds + 1 / spread)
        rows = self._effective_rows()
        if rows.min() < _MANY or rows.min() * min(self.value, 1 - self.value) < _FEW_MISRANKED:
            ends = _score_interval(self.value, rows)
            low, high = min(low, ends[0]), max(high, ends[1])
        return low, high

    @cached_property
    def _groups(self) -> np.ndarray:
        assert self.cluster is not None
        return np.unique(as_units(self.cluster), return_inverse=True)[1]

    def _by_group(self, amounts: np.ndarray) -> np.ndarray:
        return amounts if self.cluster is None else np.bincount(self._groups, amounts)

    @cached_property
    def _units(self) -> np.ndarray:
        """Kish's effective number of groups with each outcome, which is smaller where some groups are large."""
        return np.array([1 / np.square(self._by_group(weight)).sum() for weight in self.weights]).round(3)

    def _effective_rows(self) -> np.ndarray:
        """The rows of each outcome over the design effect (Korn and Graubard)."""
        if not self.error:
            return self._units
        rows = 1 / np.square(self.weights).sum(axis=1)
        return np.asarray(np.clip(rows * np.square(self.influence).sum() / self.error**2, self._units, rows))


def as_units(groups: np.ndarray) -> np.ndarray:
    """Give each row that is in no group a negative number of its own."""
    return np.where(groups < 0, -1 - np.arange(len(groups)), groups)


def _score_interval(value: float, rows: np.ndarray) -> tuple[float, float]:
    """Every AUC from which `value` lies no more than 1.96 of that AUC's standard errors away, as in Wilson's interval.

    The variance is that of a model which finds some rows for certain and is blind to the rest, since a few rows
    easily miss all the blind ones.
    """
    aucs = np.linspace(0, 1, 100_001)
    better = np.maximum(aucs, 1 - aucs)
    variance = (1 - better) * (better - 1 / 3) * (1 / rows).sum()
    near = aucs[np.abs(aucs - value) <= np.maximum(NormalDist().inv_cdf(0.975) * np.sqrt(variance), 1e-5)]
    return float(near[0]), float(near[-1])


def above_each_score(y: np.ndarray, score: np.ndarray, weight: np.ndarray | int = 1) -> tuple[np.ndarray, ...]:
    """The distinct scores from the highest down, and the positives and negatives at or above each."""
    values, rank = np.unique(-score, return_inverse=True)
    return -values, np.cumsum(np.bincount(rank, weight * y)), np.cumsum(np.bincount(rank, weight * (1 - y)))


def auc(y: np.ndarray, score: np.ndarray) -> float:
    """Compute the AUC without its uncertainty, which takes several times the memory."""
    misses, hits = np.sort(score[y == 0]), np.sort(score[y == 1])
    below = np.searchsorted(misses, hits, "left").sum() + np.searchsorted(misses, hits, "right").sum()
    return float(below / 2 / len(hits) / len(misses)) if len(hits) and len(misses) else math.nan


def _auc_of_fold(y: np.ndarray, score: np.ndarray, weight: np.ndarray) -> Estimate:
    label = (y == 1).view(np.int8)
    totals, sizes = np.bincount(label, weight), np.bincount(label)
    _, rank = np.unique(score, return_inverse=True)
    hits, misses = np.bincount(rank, weight * label), np.bincount(rank, weight * (1 - label))
    outranks = (np.cumsum(misses) - misses / 2) / totals[0]
    outranked = 1 - (np.cumsum(hits) - hits / 2) / totals[1]
    value, shares = min(float(np.average(outranks, weights=hits)), 1.0), weight / totals[label]
    distance = np.where(label, outranks[rank], outranked[rank]) - value
    influence = shares * distance * np.sqrt(sizes / np.maximum(sizes - 1, 1))[label]
    return Estimate(value, influence, np.array([shares * (1 - label), shares * label], np.float32))


def auc_estimate(
    y: np.ndarray,
    score: np.ndarray,
    fold: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
    weight: np.ndarray | None = None,
    of_fold: Callable[[np.ndarray, np.ndarray, np.ndarray], Estimate] = _auc_of_fold,
) -> Estimate:
    """Estimate the mean AUC over folds. Pooling would rank one model's scores against another's."""
    fold = np.zeros(len(y), int) if fold is None else fold
    weight = np.ones(len(y)) if weight is None else weight
    folds = [rows for rows in (fold == number for number in np.unique(fold)) if y[rows].min() < y[rows].max()]
    if not folds:
        return Estimate(math.nan, np.zeros(len(y)), np.zeros((2, len(y))), cluster)
    each = [of_fold(y[rows], score[rows], weight[rows]) for rows in folds]
    influence, weights = np.zeros(len(y)), np.zeros((len(each[0].weights), len(y)), np.float32)
    for rows, estimate in zip(folds, each, strict=True):
        influence[rows], weights[:, rows] = estimate.influence / len(each), estimate.weights / len(each)
    return Estimate(float(np.mean([estimate.value for estimate in each])), influence, weights, cluster)
