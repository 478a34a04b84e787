"""Prepared columns as they are or, where float32 would merge their values, as ranks."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.graph import Node, clipped, lookup, picked
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block, Outputs, RowNodes, ShownColumn
from catleaf.prepare.rows import Feature, Rows
from catleaf.trees.ranges import range_of

_SAMPLE_ROWS = 1000
_MAX_KNOTS = 4096
_MERGED_SHARE = 0.05
# Closer than this, two numbers differ by rounding, as 0.1 + 0.2 and 0.3 do.
_NOISE = 1e-7


@saved("plain")
@dataclass
class Plain(Block):
    columns: list[int]
    features: list[Feature]
    # For each column, None or the rising values that become 0, 1, 2 and so on. Those between are interpolated.
    knots: list[np.ndarray | None] | None = None

    @classmethod
    def of(cls, rows: Rows, columns: list[int], as_levels: bool = False) -> "Plain":
        features = [rows.features[at] for at in columns]
        knots = [_knots(rows.columns[at]) if rows.features[at].kind == "number" else None for at in columns]
        return cls(columns, [replace(feature, kind="level") for feature in features] if as_levels else features, knots)

    @property
    def with_knots(self) -> list[tuple[int, np.ndarray | None]]:
        return list(zip(self.columns, self.knots or [None] * len(self.columns), strict=True))

    def transform(self, rows: Rows) -> Outputs:
        return [
            rows.columns[at] if knots is None else np.interp(rows.columns[at], knots, np.arange(len(knots)))
            for at, knots in self.with_knots
        ]

    def graph(self, row: RowNodes) -> list[Node]:
        return [row.features[at] if knots is None else _rank(row.features[at], knots) for at, knots in self.with_knots]

    def shown_column(self, output: int) -> ShownColumn:
        return ShownColumn(self.columns[output], self.knots[output] if self.knots else None)


def _rank(number: Node, knots: np.ndarray) -> Node:
    """Interpolate as numpy's interp does."""
    below = lookup(range_of(number, knots[1:]), np.arange(len(knots)), np.arange(len(knots)), 0)
    slope = picked(below, np.append(1 / np.diff(knots), 0))
    return (clipped(number, knots[0], knots[-1]) - picked(below, knots)) * slope + below


def _knots(values: np.ndarray) -> np.ndarray | None:
    """The values to rank a column among, or None if float32 keeps them apart.

    Trees work in float32, where 4000000001 is 4000000002. A few chance ties among measurements cost nothing.
    """
    distinct, counts = np.unique(values[:: len(values) // _SAMPLE_ROWS + 1], return_counts=True)
    merged = (np.diff(distinct.astype(np.float32)) == 0) & (np.diff(distinct) > _NOISE)
    recurring = (counts[1:] > 1) & (counts[:-1] > 1)
    vanishing = (distinct != 0) & (np.abs(distinct) < np.finfo(np.float32).tiny)
    if merged.sum() + vanishing.sum() <= _MERGED_SHARE * len(distinct) and not (merged & recurring).any():
        return None
    distinct = np.unique(values[~np.isnan(values)])
    return np.asarray(distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), _MAX_KNOTS)).round().astype(int)])
