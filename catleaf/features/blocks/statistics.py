"""Each key's count of rows and rate of outcomes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from catleaf.features.blocks import Block, Outputs
from catleaf.features.keys import Key
from catleaf.features.schemes import CrossFit
from catleaf.features.statistic import Statistic, Values, feature_columns, fit_statistics
from catleaf.features.sums import LevelSums
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.saved.records import saved
from catleaf.settings.sections import Settings


@saved("statistics")
@dataclass
class Statistics(Block):
    keys: list[Key]
    counts: bool
    # Also give each key's level, for a linear model's indicators.
    levels: bool = False
    fitted: list[Statistic] = field(default_factory=list)

    @cached_property
    def features(self) -> list[Feature]:  # type: ignore[override]
        plugged_in, made = any(one.lookup is not None for one in self.fitted), []
        for key in self.keys:
            made += [Feature(f"{key.name} count", key.sources, "count")] * self.counts
            made.append(Feature(f"{key.name} target", key.sources, "number" if plugged_in else "rate"))
        return made + [Feature(key.name, key.sources, "level", key.size) for key in self.keys if self.levels]

    def fit(self, examples: Examples, settings: Settings) -> tuple[Self, Outputs]:
        plan = CrossFit(examples, settings.loo.model_copy(update={"counts": self.counts}))
        levels = [key.levels(examples.rows) for key in self.keys]
        keys = [(level, key.size, key.index is None) for key, level in zip(self.keys, levels, strict=True)]
        fitted, values = fit_statistics(plan, keys)
        return replace(self, fitted=fitted), self.outputs(values, levels)

    def transform(self, rows: Rows) -> Outputs:
        levels = [key.levels(rows) for key in self.keys]
        return self.outputs(list(map(Statistic.for_new_rows, self.fitted, levels)), levels)

    def outputs(self, values: list[Values], levels: list[np.ndarray]) -> Outputs:
        return feature_columns(values, self.counts) + levels * self.levels

    def updated(self, examples: Examples) -> Self:
        keys = [key.extended(examples.rows) for key in self.keys]
        more = [LevelSums.of(key.levels(examples.rows), examples.y, examples.weight, key.size) for key in keys]
        return replace(self, keys=keys, fitted=list(map(Statistic.refreshed, self.fitted, more)))
