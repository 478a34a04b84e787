"""The fitted way from prepared rows to model features."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.features.keys import Layout
from catleaf.features.sampling import kept_share, negative_weight
from catleaf.features.schemes import CrossFit
from catleaf.features.statistic import Statistic, Values, feature_columns, fit_statistics
from catleaf.features.sums import LevelSums
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.settings.sections import TargetStatistics
from catleaf.trees.ensemble import Ensemble


@dataclass
class Encoder:
    method: str
    layout: Layout
    statistics: list[Statistic]
    features: list[Feature]
    # Under the leaf method: the trees whose leaves, over these features, the model learns from.
    trees: Ensemble | None = None
    # The share of the negatives that the models were trained on.
    kept_negatives: float = 1.0

    @classmethod
    def fit(
        cls, method: str, layout: Layout, examples: Examples, settings: TargetStatistics, kept: np.ndarray | None = None
    ) -> tuple["Encoder", np.ndarray]:
        """Also return the `kept` training rows' features. They are cross-fitted, so `transform` would give others."""
        rows, plan = examples.rows, CrossFit(examples, settings.model_copy(update={"counts": layout.counts}))
        levels = [key.levels(rows) for key in layout.keys]
        keys = [(level, key.size, key.index is None) for key, level in zip(layout.keys, levels, strict=True)]
        statistics, values = fit_statistics(plan, keys)
        encoder = cls(method, layout, statistics, layout.features(rows, rates=settings.encoder is None))
        if kept is not None:
            encoder.kept_negatives = kept_share(negative_weight(examples, kept), negative_weight(examples))
            rows, levels = rows.take(kept), [level[kept] for level in levels]
            values = [(rates[kept], counts[kept] if layout.counts else counts) for rates, counts in values]
        return encoder, feature_matrix(layout, rows, levels, values)

    @property
    def decisions(self) -> list[str]:
        sampled = f"trained on {100 * self.kept_negatives:.3g}% of the negatives, with probabilities corrected for it"
        return self.layout.decisions + [sampled] * (self.kept_negatives < 1)

    def with_rows(self, examples: Examples) -> "Encoder":
        """With more rows in the statistics. The features stay as they are."""
        keys = [key.extended(examples.rows) for key in self.layout.keys]
        more = [LevelSums.of(key.levels(examples.rows), examples.y, examples.weight, key.size) for key in keys]
        statistics = list(map(Statistic.refreshed, self.statistics, more))
        return replace(self, layout=replace(self.layout, keys=keys), statistics=statistics)

    def transform(self, rows: Rows) -> np.ndarray:
        levels = [key.levels(rows) for key in self.layout.keys]
        values = [statistic.for_new_rows(level) for statistic, level in zip(self.statistics, levels, strict=True)]
        return feature_matrix(self.layout, rows, levels, values)


def feature_matrix(layout: Layout, rows: Rows, levels: list[np.ndarray], values: list[Values]) -> np.ndarray:
    columns = feature_columns(values, layout.counts)
    columns += [rows.columns[at] for at in layout.plain]
    columns += [rows.columns[at] == code for at, code in layout.flags]
    if layout.levels is not None:
        columns += [rows.columns[at] for at in layout.levels] + levels
    return np.ascontiguousarray(np.array(columns, np.float32).reshape(len(columns), len(rows)).T)
