"""The fitted way from prepared rows to model features."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.settings import TargetStatistics
from catleaf.encode.layout import Layout
from catleaf.encode.schemes import CrossFit
from catleaf.encode.statistic import Statistic, Values, feature_columns, fit_statistics
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.trees.ensemble import Ensemble


@dataclass
class Encoder:
    method: str
    layout: Layout
    statistics: list[Statistic]
    features: list[Feature]
    # Under the leaf method: the trees whose leaves, over these features, the model learns from.
    trees: Ensemble | None = None

    @classmethod
    def fit(
        cls, method: str, layout: Layout, examples: Examples, settings: TargetStatistics
    ) -> tuple["Encoder", np.ndarray]:
        """Also return the training rows' features. They are cross-fitted, so `transform` would give others."""
        rows, plan = examples.rows, CrossFit(examples, settings.model_copy(update={"counts": layout.counts}))
        encoder = cls(method, layout, [], layout.features(rows, rates=settings.encoder is None))
        levels = [key.levels(rows) for key in layout.keys]
        keys = [(level, key.size, key.index is None) for key, level in zip(layout.keys, levels, strict=True)]
        encoder.statistics, values = fit_statistics(plan, keys)
        return encoder, encoder._matrix(rows, levels, values)

    def transform(self, rows: Rows) -> np.ndarray:
        levels = [key.levels(rows) for key in self.layout.keys]
        values = [statistic.for_new_rows(level) for statistic, level in zip(self.statistics, levels, strict=True)]
        return self._matrix(rows, levels, values)

    def _matrix(self, rows: Rows, levels: list[np.ndarray], values: list[Values]) -> np.ndarray:
        layout = self.layout
        columns = feature_columns(values, layout.counts)
        columns += [rows.columns[at] for at in layout.plain]
        columns += [rows.columns[at] == code for at, code in layout.flags]
        if layout.levels is not None:
            columns += [rows.columns[at] for at in layout.levels] + levels
        return np.ascontiguousarray(np.array(columns, np.float32).reshape(len(columns), len(rows)).T)
