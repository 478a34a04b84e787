"""The network's curves and all its members' layers, in one kernel that takes a few rows at a time.

A row's units lie end to end: the curves' inputs, a 1 for the biases, the members' hidden units, and the summed scores.
A panel is eight neighbouring units, whose sums for all those rows stay in the processor's registers.
"""

import numpy as np

from catleaf.core.kernels import kernel
from catleaf.core.kernels.control import Variable, last_reached, loop
from catleaf.core.kernels.values import Array, Span, Value, as_value, at_least, at_most, multiply_add, where
from catleaf.features.basis import Curve
from catleaf.learners.solvers.perceptron import Perceptron

_ROWS, _PANEL = 6, 8


class CompiledNetwork:
    def __init__(self, curves: list[Curve], members: list[Perceptron]) -> None:
        self.members, self.classes = len(members), len(members[0].biases[-1])
        self.features, widest = max(curve.feature for curve in curves) + 1, max(curve.width for curve in curves)
        # Each layer's sources among the units, its weights, and the floor of its own units.
        layers, lasts, one = [], [], sum(curve.width for curve in curves)
        units = one + 1
        for member in members:
            sources = member.columns
            for weights, biases in zip(member.weights[:-1], member.biases, strict=False):
                layers.append((np.append(sources, one), np.vstack([weights, biases]), 0.0))
                sources = units + np.arange(len(biases))
                units += _whole_panels(len(biases))
            lasts.append((np.append(sources, one), np.vstack([member.weights[-1], member.biases[-1]])))
        last_sources, last_weights = map(np.concatenate, zip(*lasts, strict=True))
        tables = *_curve_tables(curves, widest), *_panel_tables([*layers, (last_sources, last_weights, -np.inf)])
        self.units = units + _whole_panels(max(self.classes, widest))
        sizes = {"widest": _whole_panels(widest), "classes": self.classes}
        self._kernels = {at_once: _network(*tables, at_once=at_once, **sizes) for at_once in (1, _ROWS)}

    def mean(self, by_feature: np.ndarray) -> np.ndarray:
        """The members' average raw scores, of shape (rows, classes), from the shape (features, rows)."""
        if len(by_feature) < self.features:
            raise IndexError(f"The network reads {self.features} features, and the rows have {len(by_feature)}.")
        scores = np.empty((by_feature.shape[1], self.classes))
        at_once = _ROWS if len(scores) > 1 else 1
        self._kernels[at_once](by_feature, np.empty((at_once, self.units)), scores)
        return scores / self.members


def _whole_panels(units: int) -> int:
    return units + -units % _PANEL


def _curve_tables(curves: list[Curve], widest: int) -> tuple[np.ndarray, ...]:
    """Each curve's feature and sizes. Then, end to end: the knots, the reciprocals of their gaps, and the heights.

    After a curve's heights at its knots come those for a missing value.
    """
    heights = []
    for curve in curves:
        heights.append(np.zeros((len(curve.knots) + 1, curve.width)))
        heights[-1][:-1, : curve.values.shape[1]], heights[-1][-1, curve.values.shape[1] :] = curve.values, 1
    return (
        np.array([(curve.feature, len(curve.knots), curve.width) for curve in curves], np.int64),
        np.concatenate([curve.knots for curve in curves], dtype=float),
        np.concatenate([np.append(1 / np.diff(curve.knots), 0) for curve in curves], dtype=float),
        # The kernel reads whole vectors, and so beyond the end.
        np.concatenate([*heights, np.zeros(2 * _whole_panels(widest))], axis=None),
    )


def _panel_tables(layers: list[tuple[np.ndarray, np.ndarray, float]]) -> tuple[np.ndarray, ...]:
    """Where each panel's sources end, and its floor. Then, end to end: the sources, and eight weights for each."""
    panels = []
    for sources, weights, floor in layers:
        padded = np.pad(weights, [(0, 0), (0, -weights.shape[1] % _PANEL)])
        panels += [(sources, part, floor) for part in np.hsplit(padded, padded.shape[1] // _PANEL)]
    all_sources, all_weights, floors = zip(*panels, strict=True)
    return (
        np.cumsum([0, *map(len, all_sources)]),
        np.array(floors),
        np.concatenate(all_sources).astype(np.uint32),
        np.concatenate(all_weights, axis=None, dtype=np.float32),
    )


@kernel
def _network(
    curves: Array,
    knots: Array,
    slopes: Array,
    heights: Array,
    ends: Array,
    floors: Array,
    sources: Array,
    weights: Array,
    by_feature: Array,
    units: Array,
    scores: Array,
    *,
    at_once: int,
    widest: int,
    classes: int,
) -> None:
    of_rows = units.first(at_once)
    for start in loop(0, scores.shape[0], at_once):
        # The last row also stands in for any that are lacking.
        rows = [at_most(start + row, scores.shape[0] - 1) for row in range(at_once)]
        unit, knot, height = Variable(0), Variable(0), Variable(0)
        for curve in loop(0, curves.shape[0]):
            feature, count, width = curves[curve].first(3)
            given = [by_feature[feature, row].astype(float) for row in rows]
            places = last_reached(given, knots, knot, count)
            for own, value, place in zip(of_rows, given, places, strict=True):
                below, share = _between(value, place, knots[knot + place], slopes[knot + place], count)
                low, high = (heights[Span(height + (below + step) * width, widest)] for step in (0, 1))
                # The lanes beyond the curve's width are overwritten by what comes next.
                own[Span(unit, widest)] = (low + (high - low) * share).astype(np.float32)
            unit.set(unit + width)
            knot.set(knot + count)
            height.set(height + (count + 1) * width)
        for own in of_rows:
            own[unit] = 1
        for panel in loop(0, floors.shape[0]):
            sums = [Variable(as_value(0, float).broadcast(_PANEL)) for _ in rows]
            for at in loop(ends[panel], ends[panel + 1]):
                source, weight = sources[at], weights[Span(at * _PANEL, _PANEL)].astype(float)
                for own, total in zip(of_rows, sums, strict=True):
                    total.set(multiply_add(own[source], weight, total))
            for own, total in zip(of_rows, sums, strict=True):
                own[Span(unit + 1 + panel * _PANEL, _PANEL)] = at_least(total, floors[panel])
        first_score = unit + 1 + floors.shape[0] * _PANEL - _whole_panels(classes)
        for own, row in zip(of_rows, rows, strict=True):
            scores[row, Span(0, classes)] = own[Span(first_score, classes)]


def _between(value: Value, place: Value, knot: Value, slope: Value, count: Value) -> tuple[Value, Value]:
    """The row of a curve's heights, and the share of the way to the next, rounded as `Curve.fill` rounds it."""
    share = slope * (value - knot)
    return where(value.is_nan(), count, place), where(share > 0, share + place, place) - place
