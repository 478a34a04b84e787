"""One key's target statistic, fitted."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from catleaf.core.console import progress
from catleaf.core.errors import warn
from catleaf.core.graph import Node, mapped
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import TargetStatistics
from catleaf.core.threads import MANY_ROWS, in_threads
from catleaf.features.plugins import fit_plugin
from catleaf.features.schemes import CrossFit
from catleaf.features.sums import LevelSums, smoothed

# Some rows' rates and counts under one key.
Values = tuple[np.ndarray, np.ndarray]


@saved("statistic")
@dataclass
class Statistic:
    sums: LevelSums
    smoothing: float
    # The values of a category_encoders plug-in, which then stand in for the smoothed means.
    lookup: np.ndarray | None = None
    # The smoothing was estimated from the sums, and so follows them.
    estimated: bool = False
    # The sums that the model was trained on, once an update has added rows.
    trained: LevelSums | None = None

    @classmethod
    def of(cls, plan: CrossFit, sums: LevelSums, linked: bool) -> "Statistic":
        return cls(sums, plan.smoothing(sums, linked), estimated=plan.fixed_smoothing(linked) is None)

    def add(self, more: LevelSums) -> None:
        self.sums += more
        if self.estimated:
            self.smoothing = self.sums.natural_smoothing()

    def refreshed(self, more: LevelSums) -> "Statistic":
        """A copy with more rows' sums.

        Frozen trees know levels by their counts and exact rates, so only the rates of the new rows' levels move.

        The prior, the smoothing and a known level's count stay as they were in training.
        """
        return replace(self, sums=self.sums + more, trained=self.sums if self.trained is None else self.trained)

    def for_new_rows(self, levels: np.ndarray) -> Values:
        """The rates and counts of new rows in these levels. A new row counts itself, as a training row does."""
        positives, weights = self.sums.at(levels)
        if self.lookup is not None:
            return self.lookup[np.where(weights > 0, levels + 1, 0)], weights + 1
        if self.trained is None:
            return smoothed(positives, weights, self.sums.prior, self.smoothing), weights + 1
        _, counts = self.trained.at(levels)
        return smoothed(positives, weights, self.trained.prior, self.smoothing), np.where(counts, counts, weights) + 1

    def rate_graph(self, level: Node) -> Node:
        return mapped(level, lambda levels: self.for_new_rows(levels.astype(np.int64))[0])

    def count_graph(self, level: Node) -> Node:
        return mapped(level, lambda levels: self.for_new_rows(levels.astype(np.int64))[1])


def fit_statistics(plan: CrossFit, keys: list[tuple[np.ndarray, int, bool]]) -> tuple[list[Statistic], list[Values]]:
    """For each key's levels, size and whether it is the linked group: the statistic, and the rows' own values.

    With several classes, a key has one of each for every class that is followed, and the keys follow one another.
    """
    plans = plan.of_each_outcome()

    def fit(job: tuple[int, int]) -> tuple[Statistic, Values]:
        (levels, size, linked), outcome_plan = keys[job[0]], plans[job[1]]
        totals = outcome_plan.totals(levels, size)
        statistic = Statistic.of(outcome_plan, totals.sums, linked)
        if outcome_plan.settings.encoder:
            statistic.lookup, rates = fit_plugin(outcome_plan, levels, size)
        else:
            rates = outcome_plan.rates(levels, totals, linked)
        return statistic, (
            rates,
            outcome_plan.counts(levels, totals) if outcome_plan.settings.counts and not job[1] else np.zeros(0),
        )

    # The keys with most levels take longest, so they start first.
    jobs = list(product(range(len(keys)), range(len(plans))))
    order = sorted(jobs, key=lambda job: -keys[job[0]][1])
    running = in_threads(fit, order, len(plan.examples) > MANY_ROWS and not plan.settings.encoder)
    fitted = dict(zip(order, progress(running, "target statistics", total=len(jobs), unit="key"), strict=True))
    statistics, values = [fitted[job][0] for job in jobs], [fitted[job][1] for job in jobs]
    for rates, _ in values if plan.settings.noise else []:
        rates *= plan.random.normal(1, plan.settings.noise, len(rates))
    return statistics, values


def feature_columns(values: list[Values], with_counts: bool, outcomes: int = 1) -> list[np.ndarray]:
    """Each key's count, then its rate of each outcome."""
    return [
        column
        for at, (rates, counts) in enumerate(values)
        for column in ([counts, rates] if with_counts and not at % outcomes else [rates])
    ]


def warn_if_greedy(settings: TargetStatistics) -> None:
    if settings.scheme == "greedy":
        warn("The greedy scheme puts each row's own label into its feature. Use it only to show that leak.")
