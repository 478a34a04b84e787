"""Which labels a training row's statistic may see. New rows always see them all."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.settings import TargetStatistics
from catleaf.encode.sums import LevelSums, smoothed, without_dust
from catleaf.prepare.rows import Examples
from catleaf.prepare.split import middle_ranks, positions

_SMALL_LEVEL_ROWS = 10
_CROWD_LEVELS_PER_ROW = 5
_TOLERATED_SHARE = 0.2


@dataclass
class CrossFit:
    """One plan of folds, or of order, shared by all keys. No label has a say in it."""

    examples: Examples
    settings: TargetStatistics

    @cached_property
    def scheme(self) -> str:
        asked, split_by = self.settings.scheme, self.examples.split_by
        if asked in ("guarded", "kfold") and split_by == "time":
            return "ordered"
        return "kfold" if asked == "guarded" and (split_by == "group" or self.settings.encoder) else asked

    @property
    def in_time(self) -> bool:
        return self.scheme == "ordered" and self.examples.rows.time is not None and self.examples.split_by != "group"

    @cached_property
    def places(self) -> np.ndarray:
        time = self.examples.rows.time
        return middle_ranks(time) if self.in_time and time is not None else positions(self.examples, self.settings.seed)

    @cached_property
    def random(self) -> np.random.RandomState:
        return np.random.RandomState([self.settings.seed, 1])

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        fold = (self.places * self.settings.folds).astype(int)
        return [rows for k in range(self.settings.folds) if len(rows := np.flatnonzero(fold == k))]

    def visible_rows(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each block, with the rows whose labels it may see."""
        for k, rows in enumerate(self.blocks):
            others = self.blocks[:k] + ([] if self.scheme == "ordered" else self.blocks[k + 1 :])
            yield rows, np.sort(np.concatenate([np.zeros(0, int), *others]))

    def fixed_smoothing(self, linked: bool) -> float | None:
        if self.settings.smoothing != "auto":
            return self.settings.smoothing
        # The group recipe takes plain means: groups are small, and the count stands beside the mean.
        return 0.0 if linked and self.scheme in ("guarded", "loo", "greedy") else None

    def smoothing(self, sums: LevelSums, linked: bool) -> float:
        fixed = self.fixed_smoothing(linked)
        return sums.natural_smoothing() if fixed is None else fixed

    def rates(self, levels: np.ndarray, sums: LevelSums, linked: bool) -> np.ndarray:
        if self.scheme == "ordered":
            return self._ordered(levels, len(sums), linked)
        if self.scheme == "kfold":
            return self._out_of_fold(levels, sums, linked)
        if self.scheme == "greedy":
            return smoothed(*sums.at(levels), sums.prior, self.smoothing(sums, linked))
        if self.scheme == "loo":
            return self._leave_one_out(levels, sums, linked)
        exact = _hidden_in_a_crowd(levels)
        if exact.all():
            return self._leave_one_out(levels, sums, linked)
        folded = self._out_of_fold(levels, sums, linked)
        return np.where(exact, self._leave_one_out(levels, sums, linked), folded) if exact.any() else folded

    def counts(self, levels: np.ndarray, sums: LevelSums) -> np.ndarray:
        """Rows in the level, the row itself included, as far as a row held out in the same way would know."""
        if self.in_time:
            return _earlier(levels, self.places, self.examples.weight)[0] + 1
        if self.examples.split_by == "group":
            counts = np.empty(len(levels))
            for rows in self.blocks:
                counts[rows] = (sums - self._sums(levels, rows, len(sums))).at(levels[rows])[1] + 1
            return counts
        return np.where(levels < 0, 1, sums.at(levels)[1])

    def _sums(self, levels: np.ndarray, rows: np.ndarray, size: int) -> LevelSums:
        return LevelSums.of(levels[rows], self.examples.y[rows], self.examples.weight[rows], size)

    def _leave_one_out(self, levels: np.ndarray, sums: LevelSums, linked: bool) -> np.ndarray:
        positives, weights = sums.at(levels)
        own = self.examples.weight
        # The prior keeps the row's label: one constant for all rows tells a model nothing about any of them.
        return smoothed(
            positives - own * self.examples.y,
            without_dust(weights - own, weights),
            sums.prior,
            self.smoothing(sums, linked),
        )

    def _out_of_fold(self, levels: np.ndarray, sums: LevelSums, linked: bool) -> np.ndarray:
        rates = np.empty(len(levels))
        for rows in self.blocks:
            rest = sums - self._sums(levels, rows, len(sums))
            rates[rows] = smoothed(*rest.at(levels[rows]), rest.prior, self.smoothing(rest, linked))
        return rates

    def _ordered(self, levels: np.ndarray, size: int, linked: bool) -> np.ndarray:
        smoothing = np.empty(len(levels))
        past = self._sums(levels, np.zeros(0, int), size)
        for rows in self.blocks:
            smoothing[rows] = self.smoothing(past, linked)
            past += self._sums(levels, rows, size)
        weight = self.examples.weight
        positives, weights = _earlier(levels, self.places, weight * self.examples.y, weight)
        return smoothed(positives, weights, self._running_prior, smoothing)

    @cached_property
    def _running_prior(self) -> np.ndarray:
        y, weight = self.examples.y, self.examples.weight
        positives, weights = _earlier(np.zeros(len(y), int), self.places, weight * y, weight)
        return smoothed(positives, weights, 0.5, 1.0)


def _hidden_in_a_crowd(levels: np.ndarray) -> np.ndarray:
    """The rows for which leave-one-out is safe, because a model cannot tell their level from others.

    A level of n rows shows its count and one of n rates, so it hides only among several times n levels
    of its size. A few small levels that stand out are too little for a model to learn from.
    """
    sizes = np.where(levels < 0, 1, np.bincount(levels + 1)[levels + 1])
    small = sizes <= _SMALL_LEVEL_ROWS
    crowded = small & (np.bincount(sizes)[sizes] >= _CROWD_LEVELS_PER_ROW * sizes**2)
    return np.asarray(small if (small & ~crowded).sum() <= _TOLERATED_SHARE * small.sum() else crowded)


def _earlier(levels: np.ndarray, places: np.ndarray, *amounts: np.ndarray) -> list[np.ndarray]:
    """Each amount summed over the rows of the same level at a strictly earlier place."""
    order = np.lexsort((places, levels))
    level, place, at = levels[order], places[order], np.arange(len(order))
    new_level = np.append(True, level[1:] != level[:-1])
    level_start = np.maximum.accumulate(at * new_level)
    tie_start = np.maximum.accumulate(at * (new_level | np.append(True, place[1:] != place[:-1])))
    results = []
    for amount in amounts:
        running = np.append(0.0, np.cumsum(amount[order]))
        result = np.empty(len(order))
        result[order] = (running[tie_start] - running[level_start]) * (level >= 0)
        results.append(result)
    return results
