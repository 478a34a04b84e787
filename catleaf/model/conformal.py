"""Prediction intervals for a number, by split conformal prediction with errors scaled to each row.

Small boosters learn how large the error is likely to be, from rows that the model had not seen. Each such row's error
is then divided by the size that the booster fitted on the other half of them expects. The quantiles of those ratios,
times a new row's expected size, give an interval that covers as often as asked if new rows are like the old.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.saved.records import saved
from catleaf.features.encoder import Encoded, Inputs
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


@saved("spread")
@dataclass
class ConformalIntervals:
    ensembles: list[Ensemble]
    # The held-out rows' errors over their expected sizes, in order.
    errors: np.ndarray
    # What the target cannot go below and above, or None.
    bounds: list[float | None]
    # An update has changed the model, with too few rows to calibrate it again.
    unchecked: bool = False
    # How many times larger the errors are for a new entity, if the model tells those apart.
    widening: float = 1.0

    @classmethod
    def fit(cls, encoding: Encoding, predictions: np.ndarray) -> "ConformalIntervals":
        """Calibrate on predictions for the folds' validation rows, end to end."""
        some = np.random.RandomState(0).permutation(len(predictions))[:MOST_ROWS]
        valid = Encoded.joined([fold.valid for fold in encoding.folds]).take(some)
        inputs, errors, weight = Inputs(encoding.encoder, valid.matrix), valid.y - predictions[some], valid.weight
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
        sizes_of_folds = [len(fold.valid.y) for fold in encoding.folds]
        units = np.repeat(range(len(sizes_of_folds)), sizes_of_folds)[some] if len(sizes_of_folds) > 1 else None
        odd, ensembles = (np.arange(len(some)) if units is None else units) % 2 == 1, []
        for fit, other in (~odd, odd), (odd, ~odd):
            booster = run_xgboost(parameters, features[fit], sizes[fit], weight[fit] / weight.mean(), _ROUNDS)
            ensembles.append(Ensemble.of(booster, "log"))
            errors[other] /= np.exp(ensembles[-1].score(features[other]))
        y = encoding.training.y
        low, high = (float(end) if np.sum(y == end) > max(2, _HEAPED * len(y)) else None for end in (y.min(), y.max()))
        return cls(ensembles, _in_order(errors, weight), [0.0 if low is None and y.min() >= 0 else low, high])

    def with_newcomers(self, encoding: Encoding, predictions: np.ndarray) -> "ConformalIntervals":
        """Calibrate the widening on predictions for folds whose validation rows have new entities."""
        valid = Encoded.joined([fold.valid for fold in encoding.folds])
        errors = (valid.y - predictions) / self.sizes(Inputs(encoding.encoder, valid.matrix), predictions)
        theirs, own = (np.quantile(abs(each), _MATCHED) for each in (_in_order(errors, valid.weight), self.errors))
        return replace(self, widening=float(theirs / own)) if own else self

    def sizes(self, inputs: Inputs, predictions: np.ndarray) -> np.ndarray:
        features = _features(inputs, predictions)
        sizes = np.exp(np.mean([ensemble.score(features) for ensemble in self.ensembles], axis=0))
        return np.asarray(sizes if self.widening == 1 else sizes * np.where(inputs.is_new, self.widening, 1))

    def ends(self, coverage: float) -> np.ndarray:
        """The two errors between which this share lies. Each end is missed equally often."""
        if not (outside := int((len(self.errors) + 1) * (1 - coverage) / 2 + 1e-9)):
            raise CatleafError(
                f"The model was calibrated on {len(self.errors):,} rows, too few for an interval that covers "
                f"{coverage:g}. Ask for less, or fit it on more rows."
            )
        return self.errors[[outside - 1, -outside]]

    def interval(self, inputs: Inputs, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """Each row's low and high end, of shape (rows, 2)."""
        ends = predictions[:, None] + self.sizes(inputs, predictions)[:, None] * self.ends(coverage)
        low, high = self.bounds
        return np.asarray(np.clip(ends, -np.inf if low is None else low, high))


def _in_order(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Evenly spaced weighted quantiles, as many as the rows are worth. With equal weights, the errors themselves."""
    order, shares = np.argsort(errors), weight / weight.sum()
    rows = round(1 / np.square(shares).sum())
    return np.asarray(errors[order[np.searchsorted(np.cumsum(shares[order]), (np.arange(rows) + 0.5) / rows)]])


def _features(inputs: Inputs, predictions: np.ndarray) -> Any:
    return np.column_stack([inputs.for_trees(), np.clip(predictions, -1e30, 1e30).astype(np.float32)])
