"""Choosing the row of each family that the others were made from."""

from collections.abc import Sequence

import numpy as np

from catleaf.validation.copies.space import Column, Space

_MOST_DIGITS = 8
# In standard deviations. A column that varies more within families, as a date may, says nothing of their middles.
_JITTER = 0.4


def originals_of(families: np.ndarray, copied: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Return one row for each family among the rows `copied`, so chosen that it bears no mark of the copying.

    It has no more digits than the other rows of the table. Among such rows it is the first, if the copies were put
    below the table, or else the nearest to the middle of its family.
    """
    rows = np.flatnonzero(copied)
    _, first, family = np.unique(families[rows], return_index=True, return_inverse=True)
    # In a shuffled or sorted table, each family's first row lies earlier than other rows do.
    usual = np.flatnonzero(~copied).mean()
    appended = abs(rows[first].mean() - usual) < abs(rows.mean() - usual)
    numbers = [column for column in columns if not column.is_code]
    marks = sum((_has_more_digits(column.values, copied)[rows] for column in numbers), np.zeros(len(rows)))
    remoteness = rows if appended else _from_the_middle(Space.fit(numbers).points(rows), family)
    order = np.lexsort([np.random.RandomState(0).rand(len(rows)), remoteness, marks, family])
    return np.asarray(rows[order[np.unique(family[order], return_index=True)[1]]])


def _has_more_digits(values: np.ndarray, copied: np.ndarray) -> np.ndarray:
    values = np.clip(np.nan_to_num(values), -1e15, 1e15)
    for digits in range(_MOST_DIGITS):
        more = ~np.isclose(values.round(digits), values, 1e-12, 0)
        if not more[~copied].any():
            return more
    return np.zeros(len(values), bool)


def _from_the_middle(points: np.ndarray, family: np.ndarray) -> np.ndarray:
    total = np.zeros(len(family))
    for column in points:
        squares = np.square(column - (np.bincount(family, column) / np.bincount(family))[family])
        total += squares * (np.median(squares) ** 0.5 < _JITTER / 2)
    return total.round(9)
