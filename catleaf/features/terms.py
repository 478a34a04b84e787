"""Features as a linear model needs them: standardised numbers, and an indicator for each level."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import Node, as_node, clipped, filled, if_missing, log
from catleaf.core.saved.records import saved
from catleaf.features.encoder import Encoded
from catleaf.prepare.rows import Feature

MAX_DEVIATIONS = 5.0
_LEAST_RATE = 1e-3


def straightened(values: np.ndarray, kind: str) -> np.ndarray:
    """A rate's log odds, and a count's logarithm."""
    if kind == "rate":
        values = np.clip(values, _LEAST_RATE, 1 - _LEAST_RATE)
        return np.asarray(np.log(values / (1 - values)))
    return np.asarray(np.log1p(values)) if kind == "count" else values


@saved("term")
@dataclass
class Term:
    """One feature's two or more columns: a value and whether it is missing, or one for each level."""

    feature: int
    kind: str
    width: int
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(cls, at: int, feature: Feature, rows: Encoded) -> "Term":
        if feature.kind in ("code", "level"):
            return cls(at, "levels", feature.levels + 2)
        term = cls(at, feature.kind, 2)
        values = term._straightened(rows.matrix)
        known = ~np.isnan(values)
        if known.any():
            term.centre = float(np.average(values[known], weights=rows.weight[known]))
            variance = float(np.average(np.square(values[known] - term.centre), weights=rows.weight[known]))
            term.scale = variance**0.5 or 1.0
        return term

    def _straightened(self, matrix: np.ndarray) -> np.ndarray:
        return straightened(matrix[:, self.feature].astype(np.float64), self.kind)

    def entries(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's single entry in the term: its column, and its value."""
        if self.kind == "levels":
            return np.clip(matrix[:, self.feature].astype(np.int64) + 1, 0, self.width - 1), np.ones(len(matrix))
        values = (self._straightened(matrix) - self.centre) / self.scale
        missing = np.isnan(values)
        return missing, np.where(missing, 1.0, np.clip(values, -MAX_DEVIATIONS, MAX_DEVIATIONS))

    def level_graph(self, features: list[Node]) -> Node:
        """For a term of levels: the row's column."""
        return clipped(filled(features[self.feature], -1) + 1, 0, self.width - 1)

    def number_graph(self, features: list[Node]) -> list[Node]:
        """For any other term: the row's values in its two columns."""
        value = features[self.feature]
        if self.kind == "rate":
            value = clipped(value, _LEAST_RATE, 1 - _LEAST_RATE)
            value = log(value / (as_node(1) - value))
        value = ((log(value + 1) if self.kind == "count" else value) - self.centre) / self.scale
        return [filled(clipped(value, -MAX_DEVIATIONS, MAX_DEVIATIONS), 0), if_missing(value, 1, 0)]
