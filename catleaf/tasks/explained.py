"""Whether the columns explain the few rows whose outcomes lie beyond all others."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.chance import beyond_chance, binomial_surprise, normal_surprise
from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError
from catleaf.tables.table import Table, loosely
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Schema
from catleaf.tasks.outliers import Suspects, far_values

# An outcome may grow with a column's cube, as a weight does with a length.
_STEEPEST = 3
_SAMPLE_ROWS, _END_ROWS = 20_000, 500
_ROWS_TO_PREDICT, _LEVEL_ROWS = 60, 3


def telling_rows(y: np.ndarray, size: int = _SAMPLE_ROWS) -> np.ndarray:
    """Sample the labelled rows evenly by outcome, and add all those at either end."""
    order = np.argsort(y)[: np.count_nonzero(~np.isnan(y))]
    return np.unique(np.concatenate([order[:_END_ROWS], order[:: len(order) // size + 1], order[-_END_ROWS:]]))


def unexplained(found: Suspects, y: np.ndarray, table: Table, ignored: list[str]) -> list[float]:
    """The far and outermost values of y that are wrong, by the table's columns. Rows where y is NaN do not count."""
    rows = telling_rows(y)
    columns, y = _columns(table.take(rows), ignored), y[rows]
    values = found.far + (_contradicted(found, y, columns) if found.outermost else [])
    far = np.isin(y, values)
    explained = np.zeros(len(y), bool)
    for cells in columns if far.any() else []:
        if not pa.types.is_timestamp(cells.type):
            explained |= _of_one_level(cells, far)
        if pa.types.is_floating(cells.type):
            explained |= _at_one_end(_floats(cells), y, far)
    return [value for value in values if 2 * explained[y == value].sum() <= np.sum(y == value)]


def _columns(table: Table, ignored: list[str]) -> list[pa.Array]:
    columns, passed_over = [], set(map(loosely, ignored))
    for name in table.names:
        # Reading the column as a feature says what is wrong with it.
        with quiet(), suppress(CatleafError):
            columns += [] if loosely(name) in passed_over else [Schema.fit(table, [name])[1][name]]
    return columns


def _floats(cells: pa.Array) -> np.ndarray:
    return np.asarray(cells.to_numpy(zero_copy_only=False), float)


def _contradicted(found: Suspects, y: np.ndarray, columns: list[pa.Array]) -> list[float]:
    """The outermost values whose errors, under a small booster that has not seen them, are far beyond all others."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    usual = ~np.isin(y, found.far + found.outermost)
    if usual.sum() < _ROWS_TO_PREDICT or not columns:
        return []
    # Amounts err by factors.
    positive = y[usual].min() > 0
    target = np.log(np.where(usual, y, 1)) if positive else y
    predicted = np.zeros(len(y))
    odd = np.random.RandomState(0).rand(len(y)) < 0.5
    for half in odd, ~odd:
        fit = half & usual
        features = np.column_stack([_ordered(cells, target, fit) for cells in columns])
        booster = HistGradientBoostingRegressor(
            learning_rate=0.3, max_iter=25, max_depth=4, min_samples_leaf=5, early_stopping=False
        )
        predicted[~half] = booster.fit(features[fit], target[fit]).predict(features[~half])
    errors = y / np.exp(predicted) if positive else y - predicted
    wrong = np.isin(errors, far_values(errors[~np.isin(y, found.far)]))
    return [value for value in found.outermost if wrong[y == value].any()]


def _ordered(cells: pa.Array, target: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """A column as numbers: its ranks, or each common level's mean in the rows to `fit` on."""
    if not is_text(cells):
        return _floats(pc.rank(cells, tiebreaker="dense"))
    levels = _levels(cells)
    own = (target - target[fit].mean()) * fit
    sums, sizes = (np.bincount(levels, each)[levels] for each in (own, fit))
    return np.asarray(np.where(sizes >= _LEVEL_ROWS, sums / (sizes + 1), 0))


def _levels(cells: pa.Array) -> np.ndarray:
    return np.asarray(cells.dictionary_encode(null_encoding="encode").indices.to_numpy())


def _of_one_level(cells: pa.Array, far: np.ndarray) -> np.ndarray:
    """Mark the rows of each level that is mostly of far rows, and has several."""
    levels = _levels(cells)
    sizes, theirs = np.bincount(levels), np.bincount(levels, far).astype(int)
    for level in np.flatnonzero(theirs > 1):
        # The first row of a level is no evidence, as any far row has some level.
        surprise = binomial_surprise(theirs[level] - 1, sizes[level] - 1, far.mean())
        theirs[level] *= 2 * theirs[level] >= sizes[level] or beyond_chance(surprise, far.sum())
    return np.asarray(theirs[levels] > 1)


def _at_one_end(x: np.ndarray, y: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Mark the rows that are as far out in a column as their outcomes need, or that make up one of its ends."""
    from scipy.stats import rankdata

    usual = ~far & np.isfinite(x)
    steps = np.diff(x[np.isfinite(x)])
    if usual.sum() < 3 or not np.ptp(x[usual]) or not np.ptp(y[usual]):
        return np.zeros(len(x), bool)
    beyond_x, beyond_y = ((each - np.median(each[usual])) for each in (x, y))
    beyond_x, beyond_y = (each / np.abs(each[usual]).max() for each in (beyond_x, beyond_y))
    correlation = np.corrcoef(rankdata(x[usual]), rankdata(y[usual]))[0, 1]
    # Half of the usual evidence will do, since the row's own place in the column is some too.
    follows = beyond_chance(2 * normal_surprise(abs(correlation), usual.sum() ** -0.5))
    with np.errstate(invalid="ignore"):
        along = beyond_x * np.sign(correlation * beyond_y) >= np.abs(beyond_y) ** (1 / _STEEPEST)
    # Neighbours in the file, which one slip may have spoilt, also make up an end of a column that runs through it.
    in_order = (steps >= 0).all() or (steps <= 0).all()
    ends = [x > x[usual].max(), x < x[usual].min()]
    return np.any([along & follows, *(end & (not in_order and np.sum(end & far) > 1) for end in ends)], axis=0)
