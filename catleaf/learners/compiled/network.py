"""The network's curves in one compiled loop and, for a few rows, its layers in another."""

from functools import cached_property

import numpy as np

from catleaf.core.threads import compiled
from catleaf.features.encoder import Inputs
from catleaf.learners.network import Network

# From here on, BLAS is quicker.
_MANY_ROWS = 48


class CompiledNetwork(Network):
    @cached_property
    def _width(self) -> int:
        return sum(curve.width for curve in self.curves)

    @cached_property
    def _curves(self) -> tuple[np.ndarray, ...]:
        """Each curve's feature, sizes and mark, and then all their knots and values, end to end."""
        shapes = [(curve.feature, *curve.values.shape, curve.marks_missing) for curve in self.curves]
        knots, values = ([getattr(curve, name).ravel() for curve in self.curves] for name in ("knots", "values"))
        return np.array(shapes, np.int64), np.concatenate(knots, dtype=float), np.concatenate(values, dtype=float)

    @cached_property
    def _layers(self) -> tuple[np.ndarray, ...]:
        """Each member's numbers of units, and then all their columns, and their biases and weights, end to end."""
        sizes = np.array([[len(member.columns), *map(len, member.biases)] for member in self.members], np.int64)
        layers = [pair for member in self.members for pair in zip(member.biases, member.weights, strict=True)]
        numbers = np.concatenate([own.ravel() for pair in layers for own in pair], dtype=np.float32)
        return sizes, np.concatenate([member.columns for member in self.members], dtype=np.int64), numbers

    def score(self, inputs: Inputs) -> np.ndarray:
        expanded = np.empty((len(inputs.matrix), self._width))
        compiled(_expand)(inputs.by_feature, *self._curves, expanded)
        if len(expanded) >= _MANY_ROWS:
            return self._rounded(self._mean(expanded))
        scores = np.zeros((len(expanded), len(self.members[0].biases[-1])))
        compiled(_forward)(expanded, *self._layers, scores)
        return self._rounded(scores)


def _expand(
    by_feature: np.ndarray, curves: np.ndarray, knots: np.ndarray, values: np.ndarray, expanded: np.ndarray
) -> None:
    """As `Curve.fill`, step for step."""
    for row in range(len(expanded)):
        first_knot, first_value, start = 0, 0, 0
        for curve in range(len(curves)):
            count, width = curves[curve, 1], curves[curve, 2]
            value = np.float64(by_feature[curves[curve, 0], row])
            below, span = 0, count
            while span > 1:
                below += span // 2 * (value >= knots[first_knot + below + span // 2])
                span -= span // 2
            place, knot = np.float64(below), knots[first_knot + below]
            if below < count - 1 and value > knot:
                place += 1 / (knots[first_knot + below + 1] - knot) * (value - knot)
            below = int(place)
            low, high = first_value + below * width, first_value + min(below + 1, count - 1) * width
            for at in range(width):
                own = np.float32(values[low + at] + (values[high + at] - values[low + at]) * (place - below))
                expanded[row, start + at] = 0 if np.isnan(value) else own
            if curves[curve, 3]:
                expanded[row, start + width] = np.isnan(value)
            first_knot, first_value = first_knot + count, first_value + count * width
            start += width + curves[curve, 3]


def _forward(
    expanded: np.ndarray, sizes: np.ndarray, columns: np.ndarray, numbers: np.ndarray, scores: np.ndarray
) -> None:
    entering, sums = np.empty(sizes.max()), np.empty(sizes.max())
    for row in range(len(expanded)):
        first_column, start = 0, 0
        for member in range(len(sizes)):
            for at in range(sizes[member, 0]):
                entering[at] = expanded[row, columns[first_column + at]]
            first_column += sizes[member, 0]
            for layer in range(1, sizes.shape[1]):
                units = sizes[member, layer]
                for unit in range(units):
                    sums[unit] = numbers[start + unit]
                start += units
                for at in range(sizes[member, layer - 1]):
                    value = entering[at]
                    if value != 0:
                        # An unsigned index needs no check for a negative one, so the loop is vectorised.
                        for unit in range(units):
                            sums[unit] += value * numbers[np.uint64(start + unit)]
                    start += units
                for unit in range(units):
                    entering[unit] = max(sums[unit], 0.0)
            for own in range(scores.shape[1]):
                scores[row, own] += sums[own] / len(sizes)
