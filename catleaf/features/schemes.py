"""Which other rows a training row's features may see. New rows always see them all.

Guarded takes leave-one-out where that is safe, since it wastes no label, and the other folds elsewhere. On a log the
scheme is forward: a row sees the periods before its own, less any delay. A new row knows nothing of its own period
either, whereas under ordered a row sees the one just before it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from catleaf.core.settings.sections import TargetStatistics
from catleaf.core.threads import slices
from catleaf.features.sums import LevelSums, smoothed, without_last_bits, without_round_off
from catleaf.prepare.rows import Examples
from catleaf.validation.split import known_before, middle_ranks, positions

_SMALL_LEVEL_ROWS = 10
_CROWD_LEVELS_PER_ROW = 5
_TOLERATED_SHARE = 0.2


@dataclass
class Totals:
    """One key's sums over all the training rows, wherever those lie."""

    sums: LevelSums
    # The number of rows in each slot, and the sums of one fold's rows, made anew at each call. Under the forward
    # scheme those are the rows whose outcomes have become known since the fold before it began.
    rows: Callable[[], np.ndarray]
    of_fold: Callable[[int], LevelSums]


@dataclass
class CrossFit:
    """One plan of folds, or of order, shared by all keys. No label has a say in it."""

    examples: Examples
    settings: TargetStatistics

    @classmethod
    def in_folds(cls, examples: Examples, seed: int, folds: int = 10) -> "CrossFit":
        """Plan folds, or periods on a log, whichever scheme the user has chosen for the target statistics."""
        return cls(examples, TargetStatistics(scheme="kfold", folds=folds, seed=seed))

    def of_each_outcome(self) -> list["CrossFit"]:
        """Plans whose `y` is what one statistic averages. They share this one's folds."""
        outcomes = self.examples.task.outcomes(self.examples.y)
        if outcomes[0] is self.examples.y:
            return [self]
        plans = [replace(self, examples=replace(self.examples, y=y)) for y in outcomes]
        for plan in plans:
            vars(plan).update({name: getattr(self, name) for name in ("folds", "blocks", "random")})
        return plans

    @cached_property
    def scheme(self) -> str:
        asked, split_by = self.settings.scheme, self.examples.split_by
        if (asked in ("guarded", "kfold") and split_by == "time") or (asked != "greedy" and self.examples.rows.delay):
            return "forward"
        return "kfold" if asked == "guarded" and (self._in_whole_units or self.settings.encoder) else asked

    @property
    def _in_whole_units(self) -> bool:
        return self.examples.split_by == "group" or self.examples.rows.duplicates is not None

    @cached_property
    def isolated(self) -> np.ndarray:
        """Which rows may see nothing beyond their `visible_rows`: no label, and no other value either.

        A later row's values can give an earlier label away, and a new entity has no other rows to draw on.
        """
        return np.full(len(self.examples), self.examples.split_by in ("time", "group"))

    @cached_property
    def unequal_weights(self) -> bool:
        return bool((self.examples.weight != self.examples.weight[:1]).any())

    @property
    def in_time(self) -> bool:
        return self.in_order and self.examples.rows.time is not None and self.examples.split_by != "group"

    @property
    def in_order(self) -> bool:
        return self.scheme in ("ordered", "forward")

    @cached_property
    def places(self) -> np.ndarray:
        time = self.examples.rows.time
        return middle_ranks(time) if self.in_time and time is not None else positions(self.examples, self.settings.seed)

    @cached_property
    def random(self) -> np.random.RandomState:
        return np.random.RandomState([self.settings.seed, 1])

    @cached_property
    def folds(self) -> np.ndarray:
        return (self.places * self.settings.folds).astype(np.int8)

    @cached_property
    def blocks(self) -> dict[int, np.ndarray]:
        """The rows of each fold that has any."""
        return {k: rows for k in range(self.settings.folds) if len(rows := np.flatnonzero(self.folds == k))}

    @cached_property
    def _outcomes(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        return {k: (self.examples.y[rows], self.examples.weight[rows]) for k, rows in self._summed.items()}

    @cached_property
    def _summed(self) -> dict[int, np.ndarray]:
        """The rows behind each fold's sums."""
        of_blocks = dict(zip(self.blocks, self._newly_known, strict=True)) if self.scheme == "forward" else self.blocks
        return {k: of_blocks.get(k, np.zeros(0, int)) for k in range(self.settings.folds)}

    def totals(self, levels: np.ndarray, size: int) -> Totals:
        """One key's sums, for examples that are the whole table."""
        return Totals(
            LevelSums.of(levels, self.examples.y, self.examples.weight, size),
            lambda: np.bincount(np.add(levels, 1, dtype=np.intp), minlength=size + 1),
            lambda k: LevelSums.of(levels.take(self._summed[k]), *self._outcomes[k], size),
        )

    def visible_rows(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each block, with the rows whose labels it may see."""
        blocks = list(self.blocks.values())
        for k, rows in enumerate(blocks):
            others = self._newly_known[: k + 1] if self.in_order else blocks[:k] + blocks[k + 1 :]
            yield rows, np.sort(np.concatenate([np.zeros(0, int), *others]))

    def visible_sums(self, levels: np.ndarray, size: int, amounts: np.ndarray) -> np.ndarray:
        """For each row, the sum of the amounts over the visible rows of its level. Levels run from 0 to size - 1."""
        parts = self._newly_known if self.in_order else self.blocks.values()
        of_parts = np.array([np.bincount(levels[rows], amounts[rows], size) for rows in parts])
        visible = np.cumsum(of_parts, axis=0) if self.in_order else of_parts.sum(axis=0) - of_parts
        sums = np.empty(len(levels))
        for of_block, rows in zip(visible, self.blocks.values(), strict=True):
            sums[rows] = of_block[levels[rows]]
        return sums

    @cached_property
    def _newly_known(self) -> list[np.ndarray]:
        """For each block, the rows whose outcomes have become known since the block before it began."""
        everyone, blocks = np.arange(len(self.folds)), self.blocks.items()
        known = [known_before(self.examples, everyone[self.folds < k], rows) for k, rows in blocks]
        return [np.setdiff1d(now, before, True) for before, now in pairwise([everyone[:0], *known])]

    def _no_sums(self, size: int) -> LevelSums:
        return LevelSums.of(np.zeros(0, int), self.examples.y[:0], self.examples.weight[:0], size)

    def _pasts(self, totals: Totals) -> Iterator[tuple[np.ndarray, LevelSums]]:
        """Each block, with the sums that a model fitted at its start would have."""
        past = self._no_sums(len(totals.sums))
        for k in range(max(self.blocks, default=-1) + 1):
            past += totals.of_fold(k)
            if k in self.blocks:
                yield self.blocks[k], past

    def fixed_smoothing(self, linked: bool) -> float | None:
        if self.settings.smoothing != "auto":
            return self.settings.smoothing
        # The group recipe takes plain means: groups are small, and the count stands beside the mean.
        return 0.0 if linked and self.scheme in ("guarded", "loo", "greedy") else None

    def smoothing(self, sums: LevelSums, linked: bool) -> float:
        fixed = self.fixed_smoothing(linked)
        return sums.natural_smoothing() if fixed is None else fixed

    def rates(self, levels: np.ndarray, totals: Totals, linked: bool) -> np.ndarray:
        sums = totals.sums
        if self.scheme == "ordered":
            return self._ordered(levels, totals, linked)
        if self.scheme == "forward":
            rates = np.empty(len(levels))
            for rows, past in self._pasts(totals):
                rates[rows] = smoothed(*past.at(levels[rows]), past.prior, self.smoothing(past, linked))
            return rates
        if self.scheme == "greedy":
            return smoothed(*sums.at(levels), sums.prior, self.smoothing(sums, linked))
        if self.scheme == "loo":
            return self._leave_one_out(levels, sums, linked)
        if self.scheme == "guarded" and (hidden := _hidden_in_a_crowd(totals.rows())).any():
            exposed = np.roll(~hidden, -1)[levels]
            return self._out_of_fold(levels, totals, linked, self._leave_one_out(levels, sums, linked), exposed)
        return self._out_of_fold(levels, totals, linked, np.empty(len(levels)))

    def counts(self, levels: np.ndarray, totals: Totals) -> np.ndarray:
        """Rows in the level, the row itself included, as far as a row held out in the same way would know."""
        if self.scheme == "forward":
            counts = np.empty(len(levels))
            for rows, past in self._pasts(totals):
                counts[rows] = past.at(levels[rows])[1] + 1
            return counts
        if self.in_time:
            return _earlier(levels, self.places, self.examples.weight)[0] + 1
        # Unequal weights may follow the label, and a count that held the row's own weight would then show it.
        if self._in_whole_units or self.unequal_weights:
            counts = np.empty(len(levels))
            for k, rows in self.blocks.items():
                counts[rows] = totals.of_fold(k).rest_of(totals.sums).at(levels[rows])[1] + 1
            return without_last_bits(counts)
        return np.where(levels < 0, 1, totals.sums.at(levels)[1])

    def _leave_one_out(self, levels: np.ndarray, sums: LevelSums, linked: bool) -> np.ndarray:
        rates, smoothing = np.empty(len(levels)), self.smoothing(sums, linked)
        for rows in slices(len(levels)):
            (positives, weights), weight = sums.at(levels[rows]), self.examples.weight[rows]
            positives, weights = (
                positives - weight * self.examples.y[rows],
                without_round_off(weights - weight, weights),
            )
            if self.unequal_weights:
                positives, weights = without_last_bits(positives), without_last_bits(weights)
            # The prior keeps the row's label: one constant for all rows tells a model nothing about any of them.
            rates[rows] = smoothed(positives, weights, sums.prior, smoothing)
        return rates

    def _out_of_fold(
        self, levels: np.ndarray, totals: Totals, linked: bool, rates: np.ndarray, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        for k, block in self.blocks.items():
            if len(rows := block if wanted is None else block[wanted.take(block)]):
                rest = totals.of_fold(k).rest_of(totals.sums)
                rates[rows] = smoothed(*rest.at(levels.take(rows)), rest.prior, self.smoothing(rest, linked))
        return rates

    def _ordered(self, levels: np.ndarray, totals: Totals, linked: bool) -> np.ndarray:
        smoothing = np.empty(len(levels))
        past = self._no_sums(len(totals.sums))
        for k, rows in self.blocks.items():
            smoothing[rows] = self.smoothing(past, linked)
            past += totals.of_fold(k)
        weight = self.examples.weight
        positives, weights = _earlier(levels, self.places, weight * self.examples.y, weight)
        return smoothed(positives, weights, self._running_prior, smoothing)

    @cached_property
    def _running_prior(self) -> np.ndarray:
        y, weight = self.examples.y, self.examples.weight
        positives, weights = _earlier(np.zeros(len(y), int), self.places, weight * y, weight)
        return smoothed(positives, weights, 0.0 if y.dtype.kind == "f" else 0.5, 1.0)


def _hidden_in_a_crowd(rows: np.ndarray) -> np.ndarray:
    """The slots in which leave-one-out is safe, because a model cannot tell their level from others.

    A level of n rows shows its count and one of n rates, so it hides only among several times n levels
    of its size. A few small levels that stand out are too little for a model to learn from.
    """
    sizes, size = np.minimum(rows, _SMALL_LEVEL_ROWS + 1), np.arange(_SMALL_LEVEL_ROWS + 2)
    sizes[0] = min(1, rows[0])  # rows with no level are each a level of one
    members = np.bincount(sizes, rows, len(size))
    small = (size > 0) & (size <= _SMALL_LEVEL_ROWS)
    crowded = small & (members >= _CROWD_LEVELS_PER_ROW * size**2)
    safe = small if members[small & ~crowded].sum() <= _TOLERATED_SHARE * members[small].sum() else crowded
    return np.asarray(safe[sizes])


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
