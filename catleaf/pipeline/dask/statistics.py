"""Target statistics over partitions. Sums by level and fold merge, and each partition then encodes its own rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add, getitem

import numpy as np
import pandas as pd

from catleaf.core.settings.sections import TargetStatistics
from catleaf.features.blocks import Outputs
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.keys import Key
from catleaf.features.schemes import CrossFit, Totals
from catleaf.features.statistic import Statistic
from catleaf.features.sums import LevelSums
from catleaf.pipeline.dask.dictionaries import merged_sums
from catleaf.pipeline.dask.session import Cluster, Future
from catleaf.pipeline.dask.sides import FOR_STATISTICS, positions, starts_of
from catleaf.prepare.rows import Examples

# One key's, for each of the task's outcomes.
KeyTotals = list[Totals]


@dataclass
class PartitionPlan(CrossFit):
    """The table's folds, for the rows of one partition."""

    # The position at which each fold but the first begins, and whether the table's rows differ in weight.
    starts: tuple[float, ...] = ()
    weighted: bool = False

    @classmethod
    def of(cls, sample: Examples, settings: TargetStatistics) -> "PartitionPlan":
        """A plan with no rows yet."""
        shares = [fold / settings.folds for fold in range(1, settings.folds)]
        starts = tuple(starts_of(sample, settings.seed + FOR_STATISTICS, shares))
        return cls(sample.take(np.arange(0)), settings, starts, CrossFit(sample, settings).unequal_weights)

    def for_rows(self, examples: Examples) -> "PartitionPlan":
        return replace(self, examples=examples)

    @cached_property
    def scheme(self) -> str:
        """A running sum would need all rows in one place, so under the ordered scheme a row sees the earlier folds."""
        scheme = CrossFit(self.examples, self.settings).scheme
        return "forward" if scheme == "ordered" else scheme

    @cached_property
    def unequal_weights(self) -> bool:
        return self.weighted

    @cached_property
    def places(self) -> np.ndarray:
        return positions(self.examples, self.settings.seed + FOR_STATISTICS)

    @cached_property
    def folds(self) -> np.ndarray:
        return np.searchsorted(self.starts, self.places, "right")

    @cached_property
    def summed_in(self) -> np.ndarray:
        """The fold whose sums each row joins. Going forward that is the first to know it, or one beyond the last."""
        if self.scheme != "forward":
            return self.folds
        waited = np.searchsorted(np.subtract(self.starts, self.examples.rows.delay), self.places)
        return np.asarray(np.maximum(self.folds, waited) + 1)

    def visible_to(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.summed_in <= fold if self.scheme == "forward" else self.folds != fold)


def cells_of(plan: PartitionPlan, keys: list[Key]) -> list[pd.DataFrame]:
    """For each key, the sums of some rows in each cell. A cell is one level in one fold."""
    examples = plan.examples
    outcomes, weight = examples.task.outcomes(examples.y), examples.weight
    amounts = {f"positives{at}": y * weight for at, y in enumerate(outcomes)}
    if examples.task.name == "regression":
        amounts["squares"] = np.square(outcomes[0]) * weight
    amounts |= {"weights": weight, "rows": np.ones(len(weight), np.int32)}
    slots = (key.levels(examples.rows).astype(np.int64) + 1 for key in keys)
    return [merged_sums([pd.DataFrame(amounts, slot * (plan.settings.folds + 1) + plan.summed_in)]) for slot in slots]


def merged_totals(cluster: Cluster, parts: list[Future], keys: list[Key], plan: PartitionPlan) -> list[Future]:
    """From each partition's `cells_of`, each key's totals."""
    return [
        cluster.submit(_totals, cluster.merge(merged_sums, cluster.map(getitem, parts, at)), key.size, plan)
        for at, key in enumerate(keys)
    ]


def _totals(cells: pd.DataFrame, size: int, plan: PartitionPlan) -> KeyTotals:
    slots, folds = np.divmod(cells.index.to_numpy(), plan.settings.folds + 1)
    counts, totals = np.bincount(slots, cells["rows"], size + 1).astype(np.int64), []
    # The outcomes share these, so that many classes do not store them many times.
    members = [np.flatnonzero(folds == k) for k in range(plan.settings.folds + 1)]
    shared = [(slots[member].astype(np.int32), cells["weights"].to_numpy()[member]) for member in members]
    squares = cells["squares"].to_numpy() * (slots > 0) if "squares" in cells else None
    for outcome in range(len(plan.examples.task.outcome_names)):
        positives = cells[f"positives{outcome}"].to_numpy()
        by_fold = [
            (filled, LevelSums(positives[member], weights, None if squares is None else float(squares[member].sum())))
            for member, (filled, weights) in zip(members, shared, strict=True)
        ]
        of_fold = partial(_sums_of_fold, by_fold, len(counts))
        totals.append(Totals(reduce(add, map(of_fold, range(len(by_fold)))), counts.copy, of_fold))
    return totals


def _sums_of_fold(by_fold: list[tuple[np.ndarray, LevelSums]], size: int, fold: int) -> LevelSums:
    """One fold's sums in every slot. `by_fold` has the slots that each fold has rows in, and its sums in those."""
    slots, sums = by_fold[fold]
    # An empty fold's are whole numbers.
    positives, weights = (np.asarray(np.bincount(slots, part, size), float) for part in (sums.positives, sums.weights))
    return LevelSums(positives, weights, sums.squares)


def statistics_of(totals: list[KeyTotals], linked: list[bool], plan: PartitionPlan) -> list[Statistic]:
    pairs = zip(totals, linked, strict=True)
    return [Statistic.of(plan, of_outcome.sums, is_linked) for of_key, is_linked in pairs for of_outcome in of_key]


def own_values(block: Statistics, plan: PartitionPlan, totals: list[KeyTotals]) -> Outputs:
    """The values of a partition's training rows, which `Statistics.fit` gives for a whole table."""
    levels, plans, values = [key.levels(plan.examples.rows) for key in block.keys], plan.of_each_outcome(), []
    for key, level, of_key in zip(block.keys, levels, totals, strict=True):
        counts = plan.counts(level, of_key[0]) if block.counts else np.zeros(0)
        values += [(own.rates(level, sums, key.index is None), counts) for own, sums in zip(plans, of_key, strict=True)]
    return block.outputs(values, levels)
