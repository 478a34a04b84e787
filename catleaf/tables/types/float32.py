"""One answer for a number, whether or not it has passed through float32, as in Parquet, Stata or SQL's `real`.

A stored float32 is read as it is written. One that another program has widened, so that 0.1 is 0.10000000149, cannot be
told from a double. It still finds its key and its range, since those compare fractions in float32.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.graph import Node, float32, lookup, where
from catleaf.tables.text import TEXT

# Larger numbers are compared exactly, since float32 would soon take neighbouring IDs for one.
_ROUNDED_BELOW = 2.0**20


def as_written(numbers: pa.Array) -> pa.Array:
    """Numbers as doubles. A float32 goes through its shortest text, so that 0.1 stays 0.1."""
    if numbers.type == pa.float64():
        return numbers
    return (numbers.cast(TEXT) if numbers.type == pa.float32() else numbers).cast(pa.float64(), safe=False)


def _rounded(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.where(np.abs(numbers) < _ROUNDED_BELOW, numbers.astype(np.float32), numbers)


def _are_fractions(numbers: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(numbers) < _ROUNDED_BELOW) & (numbers != np.floor(numbers)))


def lowered_edges(edges: np.ndarray) -> np.ndarray:
    """Rising edges, each moved down so far that its own float32 reaches it. Those too close for float32 stay."""
    rounded = _rounded(edges)
    if (np.diff(rounded) <= 0).any():
        return edges
    lowered, fractions = edges.astype(np.float64), _are_fractions(edges)
    lowered[fractions] = (rounded[fractions] + np.nextafter(rounded[fractions].astype(np.float32), -np.inf)) / 2
    return np.sort(lowered)


@dataclass
class Rounding:
    """The form in which numbers are looked up among a column's levels."""

    # The levels that float32 would merge, which are looked up as they are.
    exact: np.ndarray

    @classmethod
    def among(cls, levels: pa.Array) -> "Rounding | None":
        """None unless there are fractions among the levels."""
        if not pa.types.is_floating(levels.type):
            return None
        if not _are_fractions(numbers := levels.to_numpy(zero_copy_only=False)).any():
            return None
        _, twins, counts = np.unique(_rounded(numbers), return_inverse=True, return_counts=True)
        return cls(numbers[counts[twins] > 1])

    def of_column(self, values: pa.Array) -> pa.Array:
        numbers = values.to_numpy(zero_copy_only=False)
        # Adding zero turns -0.0 into 0.0.
        return pa.array(np.where(np.isin(numbers, self.exact), numbers, _rounded(numbers)) + 0.0, from_pandas=True)

    def of_other(self, number: float) -> float:
        """The form of one number that is not among the `exact`."""
        return float(np.float32(number)) if abs(number) < _ROUNDED_BELOW else number

    def of_node(self, number: Node) -> Node:
        small = (number > -_ROUNDED_BELOW) & (number < _ROUNDED_BELOW)
        rounded = where(small, float32(where(small, number, 0)), number)
        if not len(self.exact):
            return rounded
        return where(lookup(number, self.exact, np.ones(len(self.exact)), 0) > 0, number, rounded)
