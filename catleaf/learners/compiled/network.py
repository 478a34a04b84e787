"""The network's curves in one compiled loop, and its layers as products or, for a few rows, in another loop."""

import numpy as np

from catleaf.core.threads import compiled
from catleaf.features.basis import Curve
from catleaf.learners.solvers.perceptron import Perceptron

# So many rows' inputs and units stay in the processor's cache.
_ROWS = 128
# From here on, BLAS is quicker than the compiled layers.
_MANY_ROWS = 8


class CompiledNetwork:
    def __init__(self, curves: list[Curve], members: list[Perceptron]) -> None:
        # Each curve's feature, sizes and mark, and then all their knots and values, end to end.
        self.curves = np.array([(curve.feature, *curve.values.shape, curve.marks_missing) for curve in curves], "i8")
        self.knots = np.concatenate([curve.knots for curve in curves], dtype=float)
        self.values = np.concatenate([curve.values.T.ravel() for curve in curves], dtype=float)
        # Each member's inputs, filled up with one more that is always 1. The last of them has the biases.
        self.inputs, most = sum(curve.width for curve in curves) + 1, max(len(member.columns) for member in members)
        self.columns = np.full((len(members), most + 1), self.inputs - 1)
        self.first = np.zeros((len(members), len(members[0].biases[0]), most + 1))
        for columns, weights, member in zip(self.columns, self.first, members, strict=True):
            own = slice(len(member.columns))
            columns[own], weights[:, own], weights[:, -1] = member.columns, member.weights[0].T, member.biases[0]
        # The other layers, of the shapes (members, units, units before) and (members, units, 1).
        self.others = [
            (
                np.array([member.weights[layer].T for member in members], float),
                np.array([member.biases[layer][:, None] for member in members], float),
            )
            for layer in range(1, len(members[0].biases))
        ]
        # For the loop: each member's numbers of units, and then all their biases and weights, end to end.
        self.sizes = np.array([[len(member.columns), *map(len, member.biases)] for member in members], np.int64)
        layers = [layer for member in members for layer in zip(member.biases, member.weights, strict=True)]
        self.numbers = np.concatenate([array.ravel() for layer in layers for array in layer], dtype=np.float32)

    def mean(self, by_feature: np.ndarray) -> np.ndarray:
        """The members' average raw scores, of shape (rows, classes), from the shape (features, rows)."""
        rows = by_feature.shape[1]
        scores = np.zeros((rows, self.sizes[0, -1]))
        for start in range(0, rows, _ROWS):
            expanded = np.ones((self.inputs, min(_ROWS, rows - start)))
            scratch = np.empty((2, expanded.shape[1]))
            compiled(_expand)(by_feature, start, self.curves, self.knots, self.values, scratch, expanded)
            if rows < _MANY_ROWS:
                compiled(_forward)(expanded, self.sizes, self.columns, self.numbers, scores)
                break
            sums = self.first @ expanded.take(self.columns, axis=0)
            for weights, biases in self.others:
                sums = weights @ np.maximum(sums, 0, out=sums)
                sums += biases
            scores[start : start + _ROWS] = sums.sum(axis=0).T
        return scores / len(self.first)


def _expand(
    by_feature: np.ndarray,
    start: int,
    curves: np.ndarray,
    knots: np.ndarray,
    values: np.ndarray,
    scratch: np.ndarray,
    expanded: np.ndarray,
) -> None:
    """Write the curves' inputs for the rows from `start`, as `Curve.fill` does, step for step."""
    given, places, rows = scratch[0], scratch[1], expanded.shape[1]
    first_knot, first_value, output = 0, 0, 0
    for curve in range(len(curves)):
        count, last = curves[curve, 1], curves[curve, 1] - 1
        for row in range(rows):
            given[row], places[row] = by_feature[curves[curve, 0], start + row], 0
        for at in range(1, count):
            knot = knots[first_knot + at]
            for row in range(rows):
                places[row] += given[row] >= knot
        # An unsigned index needs no check for a negative one.
        for row in range(rows):
            below = int(places[row])
            knot = knots[np.uint64(first_knot + below)]
            if below < last and given[row] > knot:
                places[row] += 1 / (knots[np.uint64(first_knot + below + 1)] - knot) * (given[row] - knot)
        for _ in range(curves[curve, 2]):
            for row in range(rows):
                below = int(places[row])
                low = values[np.uint64(first_value + below)]
                high = values[np.uint64(first_value + below + (below < last))]
                height = np.float32(low + (high - low) * (places[row] - below))
                expanded[output, row] = height if given[row] == given[row] else 0
            first_value, output = first_value + count, output + 1
        if curves[curve, 3]:
            for row in range(rows):
                expanded[output, row] = given[row] != given[row]
        first_knot, output = first_knot + count, output + curves[curve, 3]


def _forward(
    expanded: np.ndarray, sizes: np.ndarray, columns: np.ndarray, numbers: np.ndarray, scores: np.ndarray
) -> None:
    entering, sums = np.empty(sizes.max()), np.empty(sizes.max())
    for row in range(len(scores)):
        start = 0
        for member in range(len(sizes)):
            for at in range(sizes[member, 0]):
                entering[at] = expanded[columns[member, at], row]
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
            for output in range(scores.shape[1]):
                scores[row, output] += sums[output]
