"""Measuring whether shuffled folds flatter a model, with a small booster on a sample of the raw columns."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.types.schema import Columns
from catleaf.tasks.auc import Estimate, auc_estimate
from catleaf.trees.grow import constraints, run_xgboost
from catleaf.validation.split import Fold, middle_ranks

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 200_000, 2000, 20_000
_FOLDS = 3
_BOOSTER = {"learning_rate": 0.25, "max_depth": 4, "max_bin": 64, "min_child_weight": 10, "reg_lambda": 10}
_ROUNDS = 20
# A level's mean residual is shrunk as if it had so many more rows at zero.
_SMOOTHING = 5
_ROWS_A_PERIOD = 20
_MOST_KEYS = 3
# A steady effect may turn or differ between so many spans of time.
_SPANS = 4
# Forward folds are fitted on the rows before these shares, which on average is as many as shuffled folds have.
_FORWARD_CUTS = (0.5, 0.67, 0.83, 1.0)


def is_clear(gain: Estimate, least: float) -> bool:
    """Whether a gain in AUC is this large, and beyond chance."""
    return gain.value >= least and beyond_chance(normal_surprise(gain.value, gain.error))


class Probe:
    """Each method gives the AUC that shuffled folds show beyond a stricter way of validating. `y` has two outcomes."""

    def __init__(self, columns: Columns, y: np.ndarray) -> None:
        self.columns, self.y = columns, y

    def over_forward(self, time: np.ndarray, sources: list[str], whole_dates: bool) -> Estimate:
        """Compare with folds that are each fitted on their past. With `whole_dates`, equal times share a fold."""
        matrix, y, ranks = self._in_time(time, sources)
        forward = [
            (np.flatnonzero(ranks < start), np.flatnonzero((start <= ranks) & (ranks < end)))
            for start, end in pairwise(_FORWARD_CUTS)
        ]
        shuffled = _scores_by_period(matrix, y, ranks, _shuffled_folds(ranks, whole_dates))
        return _gain(y, shuffled, _scores(np.column_stack([ranks, matrix]), y, forward, keys=_keys(matrix)))

    def over_steady(self, time: np.ndarray, sources: list[str], whole_dates: bool) -> Estimate:
        """Compare with a model in which the time has only a steady effect, as a birth date has."""
        matrix, y, ranks = self._in_time(time, sources)
        direction = 1 if (ranks - 0.5) @ y > 0 else -1
        steady, folds = np.column_stack([ranks, np.floor(ranks * _SPANS), matrix]), _shuffled_folds(ranks, whole_dates)
        return _gain(
            y, _scores_by_period(matrix, y, ranks, folds), _scores(steady, y, folds, [direction], _keys(matrix))
        )

    def over_whole(self, entities: np.ndarray, is_feature: bool) -> Estimate:
        """Compare with folds that hold out whole entities. `entities` has codes from 0, or -1."""
        known = np.flatnonzero(entities >= 0)
        places = np.random.RandomState(0).permutation(entities.max() + 1)[entities[known]]
        # The sample takes whole entities too, but at most a share of its rows from any one.
        known, places = known[order := np.lexsort((np.random.RandomState(0).rand(len(known)), places))], places[order]
        kept = np.arange(len(known)) - np.searchsorted(places, places) < max(
            self._size // (places[-1] + 1), _ROWS_A_PERIOD
        )
        rows, units = known[kept][: self._size], places[kept][: self._size]
        matrix, y = self._matrix(rows, []), self.y[rows]
        by_row = _by_unit(np.random.RandomState(1).permutation(len(y)))
        shuffled = _scores(matrix, y, by_row, keys=[units] * is_feature)
        return _gain(y, shuffled, _scores(matrix, y, _by_unit(units)))

    @property
    def _size(self) -> int:
        return int(np.clip(_CELLS // max(len(self.columns), 1), _FEWEST_ROWS, _MOST_ROWS))

    def _in_time(self, time: np.ndarray, sources: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The other columns, the outcomes and the ranks in time of some rows, in random order."""
        rows = np.random.RandomState(0).permutation(np.flatnonzero(~np.isnan(time)))[: self._size]
        return self._matrix(rows, sources), self.y[rows], middle_ranks(time[rows])

    def _matrix(self, rows: np.ndarray, without: list[str]) -> np.ndarray:
        """Shape (rows, columns), in ranks, which float32 holds whatever the numbers were."""
        columns = (numbers_of(values.take(rows)) for name, values in self.columns.items() if name not in without)
        return np.column_stack([middle_ranks(values) for values in columns] or [np.zeros(len(rows))])


def _keys(matrix: np.ndarray) -> list[np.ndarray]:
    """The codes of the columns with the most values, among those whose values each last for two periods or more."""
    codes = [np.unique(column, return_inverse=True)[1] for column in matrix.T]
    keys = [key for key in codes if 0 < key.max() < len(key) / (2 * _ROWS_A_PERIOD)]
    return sorted(keys, key=lambda key: -key.max())[:_MOST_KEYS]


def _scores_by_period(matrix: np.ndarray, y: np.ndarray, ranks: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Score with a model that knows the mood of each period, for the whole table and for each value of a key."""
    keys, crossed = _keys(matrix), []
    for key in (np.zeros(len(y), int), *keys):
        periods = len(y) // (_ROWS_A_PERIOD * (key.max() + 1))
        crossed.append(key * periods + (ranks * periods).astype(int))
    return _scores(np.column_stack([ranks, matrix]), y, folds, keys=keys + crossed)


def _shuffled_folds(ranks: np.ndarray, whole_dates: bool) -> list[Fold]:
    """Folds of rows that are in random order."""
    return _by_unit(np.unique(ranks, return_inverse=True)[1] if whole_dates else np.arange(len(ranks)))


def _by_unit(units: np.ndarray) -> list[Fold]:
    return [(np.flatnonzero(units % _FOLDS != at), np.flatnonzero(units % _FOLDS == at)) for at in range(_FOLDS)]


def _scores(
    matrix: np.ndarray,
    y: np.ndarray,
    folds: Iterable[Fold],
    monotone: Iterable[int] = (),
    keys: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Out-of-fold scores, or NaN. They add the mean residual of each key's value, as a target statistic would."""
    scores = np.full(len(y), np.nan)
    for fit, valid in (fold for fold in folds if all(map(len, fold))):
        booster = run_xgboost(_BOOSTER | constraints(list(monotone)), matrix[fit], y[fit], np.ones(len(fit)), _ROUNDS)
        predicted = booster.inplace_predict(matrix)
        for levels in keys:
            sums, sizes = (np.bincount(levels[fit], each, levels.max() + 1) for each in (y[fit] - predicted[fit], None))
            predicted = predicted + (sums / (sizes + _SMOOTHING))[levels]
        scores[valid] = predicted[valid]
    return scores


def _gain(y: np.ndarray, shuffled: np.ndarray, strict: np.ndarray) -> Estimate:
    scored = ~np.isnan(strict)
    return auc_estimate(y[scored], shuffled[scored]) - auc_estimate(y[scored], strict[scored])
