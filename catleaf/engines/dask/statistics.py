"""Target statistics over partitions. Sums by level and fold merge, and each partition then encodes its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.engines.dask.frames import as_frame, frame_of, sums_by
from catleaf.engines.dask.partitions import Partition, outcomes
from catleaf.engines.dask.session import Cluster, Future
from catleaf.features.keys import Key
from catleaf.features.schemes import CrossFit, Totals
from catleaf.features.statistic import Statistic, Values, fit_statistics
from catleaf.features.sums import LevelSums
from catleaf.prepare.rows import Examples
from catleaf.settings.sections import HeldOut, TargetStatistics

# In a table's folds: a row that this fit must not see.
LEFT_OUT = -1
_AMOUNTS = {"positives": np.float64, "weights": np.float64, "rows": np.int32}


@dataclass
class Fitted:
    """One key's statistic, and what the training rows' own values come from."""

    statistic: Statistic
    # Either sums from which any partition works them out, or the values of all the table's rows.
    totals: Totals | None = None
    values: Values | None = None

    def own_values(self, plan: CrossFit, key: Key, levels: np.ndarray, places: np.ndarray) -> Values:
        if self.values:
            return self.values[0][places], self.values[1][places]
        assert self.totals
        return plan.rates(levels, self.totals, key.index is None), plan.counts(levels, self.totals)


def draw_folds(
    parts: list[Partition], chosen: np.ndarray | None, split_by: HeldOut, loo: TargetStatistics | None
) -> np.ndarray:
    """Each row's fold, as the local engine draws them among the chosen rows. With no statistics, one fold will do."""
    folds = np.full(parts[-1].span.stop, LEFT_OUT, np.int8)
    folds[slice(None) if chosen is None else chosen] = _plan(parts, chosen, split_by, loo).folds if loo else 0
    return folds


def _plan(parts: list[Partition], chosen: np.ndarray | None, split_by: HeldOut, loo: TargetStatistics) -> CrossFit:
    examples = outcomes(parts, split_by)
    return CrossFit(examples if chosen is None else examples.take(np.flatnonzero(chosen)), loo)


def own_rows(part: Partition, folds: np.ndarray, loo: TargetStatistics) -> tuple[CrossFit, np.ndarray]:
    """The plan for a partition's chosen rows, and those rows' places in the table."""
    own = np.flatnonzero(folds[part.span] != LEFT_OUT)
    return CrossFit(part.read().take(own), loo, folds[part.span][own]), own + part.span.start


def fit_keys(
    cluster: Cluster,
    parts: list[Partition],
    keys: Future,
    count: int,
    folds: Future,
    sample: Examples,
    loo: TargetStatistics,
) -> list[Future]:
    if CrossFit(sample, loo).in_order:
        return cluster.map(_fit_in_order, range(count), keys, parts, folds, sample.split_by, loo)
    if not count:
        return []
    cells = [f"cell{at}" for at in range(count)]
    frame = frame_of(cluster.map(_cells, parts, keys, folds, loo), dict.fromkeys(cells, np.int64) | _AMOUNTS)
    plan = CrossFit(sample.take(np.arange(0)), loo)
    return [
        cluster.submit(_fit_from_sums, sums_by(cluster, frame, [cell], list(_AMOUNTS)), keys, at, plan)
        for at, cell in enumerate(cells)
    ]


def _cells(part: Partition, keys: list[Key], folds: np.ndarray, loo: TargetStatistics) -> Any:
    """A cell is one level in one fold."""
    plan, _ = own_rows(part, folds, loo)
    examples = plan.examples
    cells = {
        f"cell{at}": (key.levels(examples.rows).astype(np.int64) + 1) * loo.folds + plan.folds
        for at, key in enumerate(keys)
    }
    amounts = examples.y * examples.weight, examples.weight, np.ones(len(examples), np.int32)
    return as_frame(cells | dict(zip(_AMOUNTS, amounts, strict=True)))


def _fit_from_sums(cells: Any, keys: list[Key], at: int, plan: CrossFit) -> Fitted:
    key, (slots, folds) = keys[at], np.divmod(cells.index.to_numpy(), plan.settings.folds)
    positives, weights, rows = (cells[name].to_numpy() for name in _AMOUNTS)
    sums = LevelSums(np.bincount(slots, positives, key.size + 1), np.bincount(slots, weights, key.size + 1))
    by_fold = [
        (slots[own].astype(np.int32), positives[own], weights[own])
        for k in range(plan.settings.folds)
        for own in [np.flatnonzero(folds == k)]
    ]
    merged = _Merged(np.bincount(slots, rows, key.size + 1).astype(np.int64), by_fold)
    return Fitted(Statistic.of(plan, sums, key.index is None), Totals(sums, merged.rows, merged.of_fold))


@dataclass
class _Merged:
    counts: np.ndarray
    # The slots that each fold has rows in, with their positives and weights.
    by_fold: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]

    def rows(self) -> np.ndarray:
        return self.counts

    def of_fold(self, fold: int) -> LevelSums:
        slots, *amounts = self.by_fold[fold]
        positives, weights = (np.bincount(slots, amount, len(self.counts)) for amount in amounts)
        return LevelSums(positives, weights)


def _fit_in_order(
    at: int, keys: list[Key], parts: list[Partition], folds: np.ndarray, split_by: HeldOut, loo: TargetStatistics
) -> Fitted:
    """A running sum follows the order of the whole table, so one worker takes the whole of one key's column."""
    key, chosen = keys[at], folds != LEFT_OUT
    levels = np.concatenate([key.levels(part.read().rows)[chosen[part.span]] for part in parts])
    (statistic,), (own,) = fit_statistics(_plan(parts, chosen, split_by, loo), [(levels, key.size, key.index is None)])
    rates, counts = np.zeros((2, len(folds)), np.float32)
    rates[chosen], counts[chosen] = own[0], own[1] if loo.counts else 0
    return Fitted(statistic, values=(rates, counts))
