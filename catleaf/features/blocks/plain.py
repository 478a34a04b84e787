"""Prepared columns as they are or, where float32 would merge their values, as ranks."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.graph import Node, clipped, lookup, picked, where
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block, Outputs, RowNodes, ShownColumn
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.trees.ranges import range_of

_SAMPLE_ROWS = 1000
_MAX_KNOTS = 4096
_MERGED_SHARE = 0.05
# Closer than this, two numbers differ by rounding, as 0.1 + 0.2 and 0.3 do.
_NOISE = 1e-7
_ROWS_FOR_TYPICAL = 100_000


@saved("plain")
@dataclass
class Plain(Block):
    columns: list[int]
    features: list[Feature]
    # For each column, None or the rising values that become 0, 1, 2 and so on. Those between are interpolated.
    knots: list[np.ndarray | None] | None = None
    # For each column, None or the codes that take the place of an unseen value's and of a missing one's.
    fallbacks: list[list[int] | None] | None = None

    @classmethod
    def of(cls, rows: Rows, columns: list[int], as_levels: bool = False) -> "Plain":
        features = [rows.features[at] for at in columns]
        knots = [_knots(rows.columns[at]) if rows.features[at].kind == "number" else None for at in columns]
        return cls(columns, [replace(feature, kind="level") for feature in features] if as_levels else features, knots)

    @classmethod
    def with_fallbacks(cls, examples: Examples, columns: list[int]) -> "Plain":
        """Give a value that training lacks the code of a typical one.

        Its own code lies beyond the others, so trees would take it for the first or the last category in sorted order.
        """
        plain, some = cls.of(examples.rows, columns), slice(None, None, len(examples) // _ROWS_FOR_TYPICAL + 1)
        outcomes, weight, plain.fallbacks = examples.task.outcomes(examples.y[some]), examples.weight[some], []
        for at, feature in zip(columns, plain.features, strict=True):
            codes = examples.rows.columns[at]
            typical = _typical(codes[some], outcomes, weight) if feature.kind == "code" else None
            plain.fallbacks.append(None if typical is None else [typical, -1 if codes.min() < 0 else typical])
        return plain

    def transform(self, rows: Rows) -> Outputs:
        return [self._values(output, rows.columns[at]) for output, at in enumerate(self.columns)]

    def _values(self, output: int, given: np.ndarray) -> np.ndarray:
        shown = self.shown_column(output)
        if shown.knots is not None:
            return np.asarray(np.interp(given, shown.knots, np.arange(len(shown.knots))))
        return with_fallback(given, self.features[output].levels, shown.fallback)

    def graph(self, row: RowNodes) -> list[Node]:
        return [self._node(output, row.features[at]) for output, at in enumerate(self.columns)]

    def _node(self, output: int, given: Node) -> Node:
        shown = self.shown_column(output)
        if shown.fallback:
            unseen, missing = shown.fallback
            return where(given < 0, missing, where(given < self.features[output].levels, given, unseen))
        return given if shown.knots is None else _rank(given, shown.knots)

    def shown_column(self, output: int) -> ShownColumn:
        knots = self.knots[output] if self.knots else None
        return ShownColumn(self.columns[output], knots, fallback=self.fallbacks[output] if self.fallbacks else None)


def with_fallback(codes: np.ndarray, levels: int, fallback: list[int] | None) -> np.ndarray:
    if not fallback:
        return codes
    unseen, missing = fallback
    return np.where(codes < 0, missing, np.where(codes < levels, codes, unseen))


def _typical(codes: np.ndarray, outcomes: list[np.ndarray], weight: np.ndarray) -> int | None:
    """The level whose mean outcome is surest to be near the average: by its distance, and the variance of that.

    A rare level is judged together with its neighbours in the order, as trees treat it.
    """
    sizes = np.bincount(codes + 1, weight)[1:]
    if not len(levels := np.flatnonzero(sizes)):
        return None
    ends = np.cumsum(sizes[levels])
    middles, reach = ends - sizes[levels] / 2, np.sqrt(ends[-1]) / 2
    first, last = ends.searchsorted(middles - reach, "right"), ends[:-1].searchsorted(middles + reach)

    def pooled(values: np.ndarray) -> np.ndarray:
        sums = np.append(0, np.cumsum(np.bincount(codes + 1, values)[1:][levels]))
        return np.asarray(sums[last + 1] - sums[first])

    sizes, distance = pooled(weight), np.zeros(len(levels))
    for outcome in outcomes:
        centred = outcome - np.average(outcome, weights=weight)
        distance += (pooled(centred * weight) / sizes) ** 2 + np.average(centred**2, weights=weight) / sizes
    return int(levels[distance.argmin()])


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
