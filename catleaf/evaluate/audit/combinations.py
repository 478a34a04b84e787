"""Finding the columns of which a number is the sum or the product, as a price is of an area and a price per area."""

import numpy as np

from catleaf.evaluate.audit.columns import standardised

_MOST_COLUMNS = 60
_ROWS_PER_COLUMN = 8
_MIN_ROWS = 50
_MOST_TERMS = 4
# So many of the rows must fit, which leaves room for gaps and corrections, to within so much of the target's spread.
_FITTING = 0.8
_TOLERANCE = 0.02
_ROUNDS = 4


def formula_for(y: np.ndarray, columns: list[np.ndarray]) -> list[int]:
    """The places of two or more columns that give `y` but for rounding, or none."""
    # Rows of zeros fit any formula.
    rows = y != 0
    if len(columns) < 2 or rows.sum() < _MIN_ROWS:
        return []
    y, plain = y[rows], np.array(columns)[:, rows]
    logs = np.log(np.where(plain != 0, np.abs(plain), np.nan))
    # In a sum a blank is nothing.
    forms = [(y, np.nan_to_num(plain)), (np.log(np.abs(y)), logs), (y, logs)]
    return next(filter(None, (_terms(*form) for form in forms)), [])


def _terms(y: np.ndarray, columns: np.ndarray) -> list[int]:
    """By least trimmed squares, and then without each column that the fit does not miss."""
    if not (spread := np.median(np.abs(y - np.median(y)))):
        return []
    y, scaled = (y - np.median(y)) / spread, standardised(columns)
    most = min(_MOST_COLUMNS, len(y) // _ROWS_PER_COLUMN)
    terms = np.argsort(-np.abs(scaled @ y), kind="stable")[:most].tolist()
    rows = np.arange(len(y))
    for _ in range(_ROUNDS):
        misses = np.abs(y - _fitted(y, scaled[terms], rows)[0])
        rows = np.argsort(misses, kind="stable")[: int(_FITTING * len(y))]
    if misses[rows].max() > _TOLERANCE:
        return []
    for term in terms[::-1]:
        others = [one for one in terms if one != term]
        if np.abs(y - _fitted(y, scaled[others], rows)[0])[rows].std() <= _TOLERANCE:
            terms = others
    if len(terms) > _MOST_TERMS:
        # Only a plain sum has many terms. Anything else is a smooth outcome that was measured well.
        slopes = _fitted(y, scaled[terms], rows)[1] * spread / np.nanstd(columns[terms], axis=1)
        terms = terms if np.allclose(np.abs(slopes), 1, atol=_TOLERANCE) else []
    return sorted(terms) if len(terms) > 1 else []


def _fitted(y: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row's value by least squares on `rows`, and the columns' slopes."""
    design = np.vstack([np.ones(len(y)), columns])
    own = design[:, rows]
    weights = np.linalg.lstsq(own @ own.T, own @ y[rows], rcond=1e-12)[0]
    return weights @ design, weights[1:]
