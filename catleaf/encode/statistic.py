"""One key's target statistic, fitted."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.errors import warn
from catleaf.core.settings import TargetStatistics
from catleaf.encode.plugins import fit_plugin
from catleaf.encode.schemes import CrossFit
from catleaf.encode.sums import LevelSums, smoothed


@dataclass
class Statistic:
    sums: LevelSums
    smoothing: float
    # The values of a category_encoders plug-in, which then stand in for the smoothed means.
    lookup: np.ndarray | None = None
    # The smoothing was estimated from the sums, and so follows them.
    estimated: bool = False

    @classmethod
    def fit(
        cls, plan: CrossFit, levels: np.ndarray, size: int, linked: bool = False
    ) -> tuple["Statistic", np.ndarray, np.ndarray]:
        """Return the statistic, and the training rows' own rates and counts."""
        sums = LevelSums.of(levels, plan.examples.y, plan.examples.weight, size)
        statistic = cls(sums, plan.smoothing(sums, linked), estimated=plan.fixed_smoothing(linked) is None)
        if plan.settings.encoder:
            statistic.lookup, rates = fit_plugin(plan, levels, size)
        else:
            rates = plan.rates(levels, sums, linked)
        if plan.settings.noise:
            rates = rates * plan.random.normal(1, plan.settings.noise, len(rates))
        return statistic, rates, plan.counts(levels, sums)

    def add(self, more: LevelSums) -> None:
        self.sums += more
        if self.estimated:
            self.smoothing = self.sums.natural_smoothing()

    def for_new_rows(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rates and counts. A new row counts itself, as a training row does."""
        positives, weights = self.sums.at(levels)
        if self.lookup is None:
            return smoothed(positives, weights, self.sums.prior, self.smoothing), weights + 1
        return self.lookup[np.where(weights > 0, levels + 1, 0)], weights + 1


def feature_columns(values: list[tuple[np.ndarray, np.ndarray]], with_counts: bool) -> list[np.ndarray]:
    """Each key's count, then its rate."""
    return [column for rates, counts in values for column in ([counts, rates] if with_counts else [rates])]


def warn_if_greedy(settings: TargetStatistics) -> None:
    if settings.scheme == "greedy":
        warn("The greedy scheme puts each row's own label into its feature. Use it only to show that leak.")
