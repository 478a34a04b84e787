"""Each key's count of rows, and its rate of outcomes or its mean."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from catleaf.core.graph import Node
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.features.effects import KeyEffects
from catleaf.features.keys import Key
from catleaf.features.schemes import CrossFit
from catleaf.features.statistic import Statistic, Values, feature_columns, fit_statistics
from catleaf.features.sums import LevelSums
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.tasks import Task
from catleaf.tasks.binary import BINARY

_COMMON_SHARE = 0.1
_TITLES = {
    "count": "number of rows",
    "rate": "outcome rate",
    "mean": "standardised mean outcome",
    "number": "encoded outcome",
}


@saved("statistics")
@dataclass
class Statistics(Block):
    keys: list[Key]
    counts: bool
    # Also give each key's level, for a linear model's indicators.
    levels: bool = False
    # For each key in turn, one for each of the task's outcomes.
    fitted: list[Statistic] = field(default_factory=list)
    task: Task = BINARY

    @cached_property
    def features(self) -> list[Feature]:  # type: ignore[override]
        plugged_in, features = any(statistic.lookup is not None for statistic in self.fitted), []
        kind: Any = "number" if plugged_in else "mean" if self.task.name == "regression" else "rate"
        for key in self.keys:
            features += [Feature(f"{key.name} count", key.sources, "count")] * self.counts
            features += [Feature(f"{key.name} {name}", key.sources, kind) for name in self.task.outcome_names]
        return features + [Feature(key.name, key.sources, "level", key.size) for key in self.keys if self.levels]

    def fit(self, examples: Examples, settings: Settings) -> tuple[Self, Outputs]:
        plan = CrossFit(examples, settings.loo.model_copy(update={"counts": self.counts}))
        levels = [key.levels(examples.rows) for key in self.keys]
        keys = [(level, key.size, key.index is None) for key, level in zip(self.keys, levels, strict=True)]
        fitted, values = fit_statistics(plan, keys)
        block = replace(self, fitted=fitted, task=examples.task)
        return block, block.outputs(values, levels)

    def transform(self, rows: Rows) -> Outputs:
        levels = [key.levels(rows) for key in self.keys]
        each = [level for level in levels for _ in self.task.outcome_names]
        return self.outputs(list(map(Statistic.for_new_rows, self.fitted, each)), levels)

    def outputs(self, values: list[Values], levels: list[np.ndarray]) -> Outputs:
        return feature_columns(values, self.counts, len(self.task.outcome_names)) + levels * self.levels

    def graph(self, row: RowNodes) -> list[Node]:
        levels, outcomes, outputs = [key.graph(row) for key in self.keys], len(self.task.outcome_names), []
        for at, level in enumerate(levels):
            statistics = self.fitted[at * outcomes : (at + 1) * outcomes]
            outputs += [statistics[0].count_graph(level)] * self.counts
            outputs += [statistic.rate_graph(level) for statistic in statistics]
        return outputs + levels * self.levels

    def made_from(self, output: int) -> list[int]:
        return self.keys[self._key_of(output)].columns

    def effects(self, rows: Rows) -> dict[int, np.ndarray]:
        found, each = dict[int, np.ndarray](), len(self.task.outcome_names) + self.counts
        for at, table in self._crossed.items():
            of_count, *of_rates = table.of([part.values(rows) for part in self.keys[at].parts])
            found |= dict(enumerate([of_count] * self.counts + of_rates, at * each))
            if self.levels:
                found[each * len(self.keys) + at] = np.abs(of_rates).sum(axis=0)
        return found

    @cached_property
    def _crossed(self) -> dict[int, KeyEffects]:
        """For each key of several columns, their effects on its count's logarithm and then on its rates."""
        found, outcomes = {}, len(self.task.outcome_names)
        for at, key in enumerate(self.keys):
            if key.index is not None and len(key.parts) > 1:
                levels, statistics = (
                    np.append(np.arange(key.size), -1),
                    self.fitted[at * outcomes : (at + 1) * outcomes],
                )
                rates, counts = zip(*(statistic.for_new_rows(levels) for statistic in statistics), strict=True)
                found[at] = KeyEffects(key.index, np.array([np.log(counts[0]), *rates]), counts[0][:-1] - 1)
        return found

    def _key_of(self, output: int) -> int:
        each = len(self.task.outcome_names) + self.counts
        return output // each if output < each * len(self.keys) else output - each * len(self.keys)

    def title(self, output: int) -> str:
        key, feature = self.keys[self._key_of(output)].name, self.features[output]
        if self.task.width > 1 and feature.kind != "count":
            return f"share of {feature.name.removeprefix(f'{key} target ')} with the same {key}"
        return f"{_TITLES[feature.kind]} with the same {key}"

    def updated(self, examples: Examples) -> Self:
        keys = [key.extended(examples.rows) for key in self.keys]
        levels, outcomes = [key.levels(examples.rows) for key in keys], self.task.outcomes(examples.y)
        more = [
            LevelSums.of(level, y, examples.weight * self._may_move(at, level), key.size)
            for at, (key, level) in enumerate(zip(keys, levels, strict=True))
            for y in outcomes
        ]
        return replace(self, keys=keys, fitted=list(map(Statistic.refreshed, self.fitted, more)))

    def _may_move(self, key: int, levels: np.ndarray) -> np.ndarray | bool:
        """Which rows may move their level's rates in an update.

        Trees know a common level by its classes' rates. If those all moved, it would pass for another level.
        """
        if self.task.width == 1:
            return True
        statistic = self.fitted[key * len(self.task.outcome_names)]
        sums = statistic.sums if statistic.trained is None else statistic.trained
        return np.asarray(sums.at(levels)[1] <= _COMMON_SHARE * sums.weights.sum())
