"""A number against the mean of its category, or that mean itself."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from catleaf.core.graph import Node, picked, where
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.features.blocks.arithmetic import applied, applied_graph, operand
from catleaf.features.effects import formula_effects, typical_value
from catleaf.features.keys import Key
from catleaf.features.schemes import CrossFit
from catleaf.prepare.rows import Examples, Feature, Rows


@saved("comparison_to_mean")
@dataclass
class ToMean:
    column: int
    key: Key
    # "-" or "/", or None for the mean alone.
    operator: str | None
    # For each of the key's levels, and then a missing one for unknown levels.
    means: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def feature(self, rows: Rows) -> Feature:
        number = rows.features[self.column]
        mean = f"mean({number.name} by {self.key.name})"
        name = f"{operand(number)} {self.operator} {mean}" if self.operator else mean
        return Feature(name, list(dict.fromkeys([*number.sources, *self.key.sources])), "number")

    def fit(self, values: np.ndarray, levels: np.ndarray, plan: CrossFit) -> tuple["ToMean", np.ndarray]:
        """Fit the means, and return the training rows' feature."""
        means, of_others = level_means(values, levels, self.key.size)
        # Alone, the others' mean would show the row's own number to the trees, which a new row's mean does not.
        seen, unknown = of_others if self.operator else means[levels], levels < 0
        if (isolated := plan.isolated).any():
            visible = visible_means(values, levels, self.key.size, plan)
            seen, unknown = np.where(isolated, visible, seen), unknown | (isolated & np.isnan(visible))
        return replace(self, means=means), self._compared(values, seen, unknown)

    def transform(self, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self._compared(values, self.means[levels], levels < 0)

    def _compared(self, values: np.ndarray, means: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        return applied(self.operator, values, means) if self.operator else np.where(unknown, values, means)

    def effects(self, rows: Rows) -> np.ndarray:
        """Those of the number, and then of the key's columns, which share the effect of their mean."""
        levels, count = self.key.levels(rows), len(self.key.parts)
        operands, typical = [rows.columns[self.column], self.means[levels]], [typical_value(self.means)] * 2
        of_number, of_mean = formula_effects(
            lambda both: self._compared(both[0], both[1], levels < 0), operands, typical
        )
        return np.array([of_number, *[of_mean / count] * count])

    def among(self, rows: Rows) -> "ToMean":
        """An unfitted copy whose key has only the levels in which these rows have the number."""
        known = np.flatnonzero(~np.isnan(rows.columns[self.column]))
        return replace(self, key=Key.of(self.key.parts, rows.take(known)))

    def graph(self, row: RowNodes) -> Node:
        value, level = row.features[self.column], self.key.graph(row)
        mean = picked(level, self.means)
        return applied_graph(self.operator, value, mean) if self.operator else where(level < 0, value, mean)


def level_means(values: np.ndarray, levels: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each level's mean, and for each row that of its level's other rows: a new row is no part of its mean either."""
    known = ~np.isnan(values) & (levels >= 0)
    filled = np.where(known, values, 0)
    sums, counts = (np.bincount(levels % (size + 1), amounts, size + 1) for amounts in (filled, known))
    return applied("/", sums, counts), applied("/", sums[levels] - filled, counts[levels] - known)


def visible_means(values: np.ndarray, levels: np.ndarray, size: int, plan: CrossFit) -> np.ndarray:
    """For each row, the mean of the rows of its level that the plan lets it see."""
    known = ~np.isnan(values) & (levels >= 0)
    sums, counts = (plan.visible_sums(levels + 1, size + 1, amounts) for amounts in (np.where(known, values, 0), known))
    return applied("/", sums, counts)


@saved("relative")
@dataclass
class Relative(Block):
    comparisons: list[ToMean]
    features: list[Feature]

    @classmethod
    def of(cls, rows: Rows, comparisons: list[ToMean]) -> "Relative":
        return cls(comparisons, [comparison.feature(rows) for comparison in comparisons])

    def fit(self, examples: Examples, settings: Settings) -> tuple[Self, Outputs]:
        rows, plan = examples.rows, CrossFit.in_folds(examples, settings.loo.seed)
        # The new entities of a validation fold must be as unknown as those of new rows.
        comparisons = [comparison.among(rows) if plan.isolated.any() else comparison for comparison in self.comparisons]
        fits = [
            comparison.fit(rows.columns[comparison.column], comparison.key.levels(rows), plan)
            for comparison in comparisons
        ]
        return replace(self, comparisons=[fitted for fitted, _ in fits]), [values for _, values in fits]

    def transform(self, rows: Rows) -> Outputs:
        return [
            comparison.transform(rows.columns[comparison.column], comparison.key.levels(rows))
            for comparison in self.comparisons
        ]

    def made_from(self, output: int) -> list[int]:
        comparison = self.comparisons[output]
        return [comparison.column, *comparison.key.columns]

    def effects(self, rows: Rows) -> dict[int, np.ndarray]:
        return {output: comparison.effects(rows) for output, comparison in enumerate(self.comparisons)}

    def graph(self, row: RowNodes) -> list[Node]:
        return [comparison.graph(row) for comparison in self.comparisons]
