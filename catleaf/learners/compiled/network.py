"""The network's curves in one compiled loop and, for a few rows, its layers in another."""

import numpy as np

from catleaf.core.threads import compiled
from catleaf.features.basis import Curve
from catleaf.learners.solvers.perceptron import Perceptron


class CompiledNetwork:
    def __init__(self, curves: list[Curve], members: list[Perceptron]) -> None:
        self.width, self.classes = sum(curve.width for curve in curves), len(members[0].biases[-1])
        # Each curve's feature, sizes and mark, and then all their knots and values, end to end.
        self.curves = np.array([(curve.feature, *curve.values.shape, curve.marks_missing) for curve in curves], "i8")
        self.knots = np.concatenate([curve.knots for curve in curves], dtype=float)
        self.values = np.concatenate([curve.values.ravel() for curve in curves], dtype=float)
        # Each member's numbers of units, and then all their columns, and their biases and weights, end to end.
        self.sizes = np.array([[len(member.columns), *map(len, member.biases)] for member in members], np.int64)
        self.columns = np.concatenate([member.columns for member in members], dtype=np.int64)
        layers = [layer for member in members for layer in zip(member.biases, member.weights, strict=True)]
        self.numbers = np.concatenate([array.ravel() for layer in layers for array in layer], dtype=np.float32)

    def expanded(self, by_feature: np.ndarray) -> np.ndarray:
        """The curves' inputs, of shape (rows, inputs), from the shape (features, rows)."""
        expanded = np.empty((by_feature.shape[1], self.width))
        compiled(_expand)(by_feature, self.curves, self.knots, self.values, expanded)
        return expanded

    def mean(self, expanded: np.ndarray) -> np.ndarray:
        """The members' average raw scores, of shape (rows, classes)."""
        scores = np.zeros((len(expanded), self.classes))
        compiled(_forward)(expanded, self.sizes, self.columns, self.numbers, scores)
        return scores


def _expand(
    by_feature: np.ndarray, curves: np.ndarray, knots: np.ndarray, values: np.ndarray, expanded: np.ndarray
) -> None:
    """Write the curves' inputs as `Curve.fill` does, step for step."""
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
                height = np.float32(values[low + at] + (values[high + at] - values[low + at]) * (place - below))
                expanded[row, start + at] = 0 if np.isnan(value) else height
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
            for output in range(scores.shape[1]):
                scores[row, output] += sums[output] / len(sizes)
