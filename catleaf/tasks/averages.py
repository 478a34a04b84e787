"""Means over scored rows, such as a loss or a recall, and their uncertainty.

A row's influence is its share of the weight times its distance from the mean, so a few heavy rows count as few, and
rows of one group are summed before squaring, as for AUC.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from catleaf.tasks.auc import Estimate

Z = NormalDist().inv_cdf(0.975)
# From here Student's t is within a quarter of a percent of the normal, which spares importing scipy.
_NORMAL_FREEDOM = 500


class Average(Estimate):
    """A mean of any sign. With equal weights and normal errors, its interval is Student's."""

    @classmethod
    def of(cls, values: np.ndarray, weight: np.ndarray, cluster: np.ndarray | None = None) -> Self:
        if not (total := weight.sum()):
            return cls(math.nan, np.zeros(len(values)), np.zeros((1, len(values))), cluster)
        shares = weight / total
        value = float(np.average(values, weights=weight))
        return cls(value, shares * (values - value), shares[None], cluster)

    def margin(self, comparisons: int = 1) -> float:
        if (units := float(self._units[0])) < 1.5:
            return math.inf
        if not (error := self.error):
            return 0.0
        # Satterthwaite's degrees of freedom, which are few where a few large errors make most of the variance.
        parts, level = np.square(self._by_group(self.influence) / error), 1 - 0.025 / comparisons
        freedom = max(min(units - 1, 2 / max(np.square(parts).sum() - 1 / len(parts), 1e-12)), 1)
        if freedom >= _NORMAL_FREEDOM:
            return NormalDist().inv_cdf(level) * error
        from scipy.special import stdtrit

        return float(stdtrit(freedom, level)) * error * math.sqrt(units / (units - 1))

    def interval(self) -> tuple[float, float]:
        margin = math.nan if math.isnan(self.value) else self.margin()
        return self.value - margin, self.value + margin


class MeanLoss(Average):
    """A mean that is never negative. Its largest terms skew it, so its interval is taken on the log scale."""

    def interval(self) -> tuple[float, float]:
        if not self.value > 0:
            return self.value, self.value
        spread = math.exp(reach) if (reach := self.margin() / self.value) < 50 else math.inf
        return self.value / spread, self.value * spread

    def root(self) -> Self:
        return replace(self, value=(root := math.sqrt(self.value)), influence=self.influence / (2 * root or 1))

    def over(self, other: "MeanLoss") -> Self:
        ratio = self.value / (other.value or math.nan)
        return replace(self, value=ratio, influence=(self.influence - ratio * other.influence) / (other.value or 1))


class Share(Average):
    """A mean of zeros and ones."""

    @property
    def rows(self) -> float:
        """How many independent rows of equal weight would tell as much: Kish's number, or fewer."""
        rows, error = float(self._effective_rows()[0]), self.error
        return max(min(rows, self.value * (1 - self.value) / error**2), 1) if error else rows

    def interval(self) -> tuple[float, float]:
        return (math.nan, math.nan) if math.isnan(self.value) else wilson(self.value, self.rows)


def wilson(share: Any, rows: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval, for numbers or for arrays."""
    pull = Z**2 / rows
    centre, half = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return np.maximum((centre - half) / (1 + pull), 0), np.minimum((centre + half) / (1 + pull), 1)


def with_interval(name: str, estimate: Estimate) -> dict[str, float]:
    low, high = estimate.interval()
    return {name: estimate.value, f"{name}_low": float(low), f"{name}_high": float(high)}


def in_words(figures: dict[str, Any], name: str, show: Callable[[float], str] = "{:.4f}".format) -> str:
    value, low, high = (figures[name + end] for end in ("", "_low", "_high"))
    return show(value) + (f" (95%: {show(low)} to {show(high)})" if math.isfinite(low + high) else "")
