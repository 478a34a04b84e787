"""Target statistics over partitions. Sums by level and fold merge, and each partition then encodes its own rows."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from catleaf.core.settings.sections import HeldOut, TargetStatistics
from catleaf.features.keys import Key
from catleaf.features.schemes import CrossFit, Totals
from catleaf.features.statistic import Statistic, Values, fit_statistics
from catleaf.features.sums import LevelSums
from catleaf.pipeline.dask.frames import as_frame, frame_of, sums_by
from catleaf.pipeline.dask.partitions import Partition, outcomes
from catleaf.pipeline.dask.session import Cluster, Future
from catleaf.prepare.rows import Examples

# In a table's folds: a row that this fit must not see.
LEFT_OUT = -1


@dataclass
class KeyStatistic:
    """One key's statistic of one outcome, and what the training rows' own values come from."""

    statistic: Statistic
    # Either sums from which any partition works them out, or the values of all the table's rows.
    totals: Totals | None = None
    values: Values | None = None

    def own_values(self, plan: CrossFit, key: Key, levels: np.ndarray, places: np.ndarray, counted: bool) -> Values:
        """Some training rows' rates and counts.

        A key's counts are the same for every outcome, so only the first is `counted`.
        """
        if self.values:
            return self.values[0][places], self.values[1][places if counted else slice(0)]
        assert self.totals
        counts = plan.counts(levels, self.totals) if counted else np.zeros(0)
        return plan.rates(levels, self.totals, key.index is None), counts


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
    chosen = np.flatnonzero(folds[part.span] != LEFT_OUT)
    return CrossFit(part.read().take(chosen), loo, folds[part.span][chosen]), chosen + part.span.start


def fit_keys(
    cluster: Cluster,
    parts: list[Partition],
    keys: Future,
    count: int,
    folds: Future,
    sample: Examples,
    loo: TargetStatistics,
) -> list[Future]:
    """For each key, a `KeyStatistic` for each of the task's outcomes."""
    if CrossFit(sample, loo).in_order:
        return cluster.map(_fit_in_order, range(count), keys, parts, folds, sample.split_by, loo)
    if not count:
        return []
    cells, plan = [f"cell{at}" for at in range(count)], CrossFit(sample.take(np.arange(0)), loo)
    amounts = {name: values.dtype for name, values in _amounts(plan.examples).items()}
    frame = frame_of(cluster.map(_cells, parts, keys, folds, loo), dict.fromkeys(cells, np.int64) | amounts)
    return [
        cluster.submit(_fit_from_sums, sums_by(cluster, frame, [cell], list(amounts)), keys, at, plan)
        for at, cell in enumerate(cells)
    ]


def _amounts(examples: Examples) -> dict[str, np.ndarray]:
    """What `LevelSums` adds up, and the rows."""
    outcomes, weight = examples.task.outcomes(examples.y), examples.weight
    amounts = {f"positives{at}": y * weight for at, y in enumerate(outcomes)}
    if examples.task.name == "regression":
        amounts["squares"] = np.square(outcomes[0]) * weight
    return amounts | {"weights": weight, "rows": np.ones(len(examples), np.int32)}


def _cells(part: Partition, keys: list[Key], folds: np.ndarray, loo: TargetStatistics) -> Any:
    """Each row's cell under each key, and its amounts. A cell is one level in one fold."""
    plan, _ = own_rows(part, folds, loo)
    cells = {
        f"cell{at}": (key.levels(plan.examples.rows).astype(np.int64) + 1) * loo.folds + plan.folds
        for at, key in enumerate(keys)
    }
    return as_frame(cells | _amounts(plan.examples))


def _fit_from_sums(cells: Any, keys: list[Key], at: int, plan: CrossFit) -> list[KeyStatistic]:
    key, (slots, folds) = keys[at], np.divmod(cells.index.to_numpy(), plan.settings.folds)
    counts, fitted = np.bincount(slots, cells["rows"], key.size + 1).astype(np.int64), []
    # The outcomes share these, so that many classes do not store them many times.
    members = [np.flatnonzero(folds == k) for k in range(plan.settings.folds)]
    shared = [(slots[member].astype(np.int32), cells["weights"].to_numpy()[member]) for member in members]
    squares = cells["squares"].to_numpy() * (slots > 0) if "squares" in cells else None
    for outcome in range(len(plan.examples.task.outcome_names)):
        positives = cells[f"positives{outcome}"].to_numpy()
        by_fold = [
            (filled, LevelSums(positives[member], weights, None if squares is None else float(squares[member].sum())))
            for member, (filled, weights) in zip(members, shared, strict=True)
        ]
        of_fold = partial(_sums_of_fold, by_fold, len(counts))
        sums = reduce(add, map(of_fold, range(len(by_fold))))
        fitted.append(KeyStatistic(Statistic.of(plan, sums, key.index is None), Totals(sums, counts.copy, of_fold)))
    return fitted


def _sums_of_fold(by_fold: list[tuple[np.ndarray, LevelSums]], size: int, fold: int) -> LevelSums:
    """One fold's sums in every slot. `by_fold` has the slots that each fold has rows in, and its sums in those."""
    slots, sums = by_fold[fold]
    # An empty fold's are whole numbers.
    positives, weights = (np.asarray(np.bincount(slots, part, size), float) for part in (sums.positives, sums.weights))
    return LevelSums(positives, weights, sums.squares)


def _fit_in_order(
    at: int, keys: list[Key], parts: list[Partition], folds: np.ndarray, split_by: HeldOut, loo: TargetStatistics
) -> list[KeyStatistic]:
    """Fit one key's statistics under an ordered scheme.

    A running sum follows the order of the whole table, so one worker takes the whole of one key's column.
    """
    key, chosen = keys[at], folds != LEFT_OUT
    levels = np.concatenate([key.levels(part.read().rows)[chosen[part.span]] for part in parts])
    statistics, values = fit_statistics(_plan(parts, chosen, split_by, loo), [(levels, key.size, key.index is None)])
    rates, counts = np.zeros((len(values), len(folds)), np.float32), np.zeros(len(folds), np.float32)
    rates[:, chosen], counts[chosen] = [rate for rate, _ in values], values[0][1] if loo.counts else 0
    return [KeyStatistic(statistic, values=(rate, counts)) for statistic, rate in zip(statistics, rates, strict=True)]
