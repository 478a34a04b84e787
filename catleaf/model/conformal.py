"""Prediction intervals for a number, by split conformal prediction with errors scaled to each row.

Small boosters learn how large the error is likely to be, from rows that the model had not seen. Each such row's error
is then divided by the size that the booster fitted on the other half of them expects. The quantiles of those ratios,
times a new row's expected size, give an interval that covers as often as asked if new rows are like the old.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.saved.records import saved
from catleaf.features.encoder import LEVEL_COLUMN, Encoded, Inputs
from catleaf.features.encoding import Encoding
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import run_xgboost

MOST_ROWS = 20_000
_ROUNDS = 40
# Of the mean error: a row that the model happened to hit must not make its neighbours look certain.
_FLOOR = 0.05
# With this share of the rows at it, the least or greatest value is taken for the end of a scale.
_HEAPED = 0.01
# The coverage at which new entities' intervals are matched to known ones'.
_MATCHED = 0.9
# On a log, what a fold's errors count for beside those of the next.
_EARLIER_FOLD = 0.6
_POWERS, _GROWTHS = (0.25, 0.5, 0.75, 1.0), (0.1, 0.3, 0.6, 1.0, 2.0, 4.0, 8.0, 16.0)
Bounds = list[float | None]


@saved("spread")
@dataclass
class ConformalIntervals:
    ensembles: list[Ensemble]
    # The held-out rows' errors over their expected sizes, in order.
    errors: np.ndarray
    # What the target cannot go below and above, or None.
    bounds: Bounds
    # An update has changed the model, with too few rows to calibrate it again.
    unchecked: bool = False
    # How many times larger the errors are for a new entity, if the model tells those apart.
    widening: float = 1.0
    # Under a level: errors grow with this power of one that multiplies, and their variance by this share a horizon.
    power: float = 0.0
    growth: float = 0.0

    @classmethod
    def fit(cls, encoding: Encoding, predictions: np.ndarray, bounds: Bounds) -> "ConformalIntervals":
        """Calibrate on predictions for the folds' validation rows, end to end."""
        some = np.random.RandomState(0).permutation(len(predictions))[:MOST_ROWS]
        valid = Encoded.joined([fold.valid for fold in encoding.folds]).take(some)
        inputs, (y, weight) = Inputs(encoding.encoder, valid.matrix), encoding.encoder.observed(valid)
        sizes_of_folds = [len(fold.valid.y) for fold in encoding.folds]
        fold = np.repeat(range(len(sizes_of_folds)), sizes_of_folds)[some]
        if encoding.in_time:
            # The latest fold comes first, and its model is the most like the final one.
            weight = weight * _EARLIER_FOLD**fold
        power, growth = _law_of_errors(inputs, np.abs(y - predictions[some]), weight)
        errors = (y - predictions[some]) / _by_level(inputs, power, growth)
        features, sizes = _features(inputs, predictions[some]), np.abs(errors) / (np.abs(errors).mean() or 1) + _FLOOR
        parameters = {
            "objective": "reg:gamma",
            "learning_rate": 0.12,
            "max_depth": 3,
            "max_bin": 32,
            "min_child_weight": max(20, len(errors) // 200),
            "max_delta_step": 1,
        }
        # Copies and an entity's rows share a fold, and must not tell the other half their errors.
        odd, ensembles = (fold if len(encoding.folds) > 1 else np.arange(len(some))) % 2 == 1, []
        for fit, other in (~odd, odd), (odd, ~odd):
            booster = run_xgboost(parameters, features[fit], sizes[fit], weight[fit] / weight.mean(), _ROUNDS)
            ensembles.append(Ensemble.of(booster, "log"))
            errors[other] /= np.exp(ensembles[-1].score(features[other]))
        if level := encoding.encoder.level:
            # The next level is as likely to be missed on the other side.
            mirrored = errors - 2 * np.average(errors, weights=weight)
            errors = np.where(np.arange(len(errors)) % 2, errors, mirrored) * level.caution
        return cls(ensembles, _in_order(errors, weight), bounds, power=power, growth=growth)

    def with_newcomers(self, encoding: Encoding, predictions: np.ndarray) -> "ConformalIntervals":
        """Calibrate the widening on predictions for folds whose validation rows have new entities."""
        valid = Encoded.joined([fold.valid for fold in encoding.folds])
        errors = (valid.y - predictions) / self.sizes(Inputs(encoding.encoder, valid.matrix), predictions)
        theirs, own = (np.quantile(abs(each), _MATCHED) for each in (_in_order(errors, valid.weight), self.errors))
        return replace(self, widening=float(theirs / own)) if own else self

    def sizes(self, inputs: Inputs, predictions: np.ndarray) -> np.ndarray:
        features = _features(inputs, predictions)
        sizes = np.exp(np.mean([ensemble.score(features) for ensemble in self.ensembles], axis=0))
        sizes *= _by_level(inputs, self.power, self.growth)
        return np.asarray(sizes if self.widening == 1 else sizes * np.where(inputs.is_new, self.widening, 1))

    def ends(self, coverage: float) -> np.ndarray:
        """The two errors between which this share lies. Each end is missed equally often, and 0 is inside."""
        if not (outside := int((len(self.errors) + 1) * (1 - coverage) / 2 + 1e-9)):
            raise CatleafError(
                f"The model was calibrated on {len(self.errors):,} rows, too few for an interval that covers "
                f"{coverage:g}. Ask for less, or fit it on more rows."
            )
        return np.array([min(self.errors[outside - 1], 0), max(self.errors[-outside], 0)])

    def interval(self, inputs: Inputs, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """Each row's low and high end, of shape (rows, 2)."""
        ends = predictions[:, None] + self.sizes(inputs, predictions)[:, None] * self.ends(coverage)
        return within(ends, self.bounds)


def bounds_of(y: np.ndarray) -> Bounds:
    """The ends that a target plainly has: a least or a greatest value at which it is heaped, or else 0."""
    low, high = (float(end) if np.sum(y == end) > max(2, _HEAPED * len(y)) else None for end in (y.min(), y.max()))
    return [0.0 if low is None and y.min() >= 0 else low, high]


def unbroken(bounds: Bounds, y: np.ndarray) -> Bounds:
    """The bounds that these later values keep to."""
    low, high = bounds
    return [None if low is None or y.min() < low else low, None if high is None or y.max() > high else high]


def within(values: np.ndarray, bounds: Bounds | None) -> np.ndarray:
    low, high = bounds or (None, None)
    return values if low is None and high is None else np.asarray(np.clip(values, low, high))


def _by_level(inputs: Inputs, power: float, growth: float) -> np.ndarray | float:
    if not (power or growth):
        return 1.0
    value, ahead = inputs.matrix[:, LEVEL_COLUMN:].astype(np.float64).T
    return np.asarray((value**power if power else 1) * np.sqrt(1 + growth * ahead))


def _law_of_errors(inputs: Inputs, sizes: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The power and the growth under which errors of these sizes are likeliest, by Laplace's law."""
    if not (level := inputs.encoder.level):
        return 0.0, 0.0

    def surprise(law: tuple[float, float]) -> float:
        expected = _by_level(inputs, *law)
        return float(
            np.average(np.log(expected), weights=weight) + np.log(np.average(sizes / expected, weights=weight) + 1e-300)
        )

    return min(product(_POWERS if level.multiplied else [0.0], _GROWTHS), key=surprise)


def _in_order(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Evenly spaced weighted quantiles, as many as the rows are worth. With equal weights, the errors themselves."""
    order, shares = np.argsort(errors), weight / weight.sum()
    rows = round(1 / np.square(shares).sum())
    return np.asarray(errors[order[np.searchsorted(np.cumsum(shares[order]), (np.arange(rows) + 0.5) / rows)]])


def _features(inputs: Inputs, predictions: np.ndarray) -> Any:
    if level := inputs.encoder.level:
        # With its level, a prediction would soon lie beyond all those that calibrated it.
        predictions = level.removed(predictions, inputs.level)
    return np.column_stack([inputs.for_trees(), np.clip(predictions, -1e30, 1e30).astype(np.float32)])
