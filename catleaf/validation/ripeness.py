"""Finding the last rows of a log that were labelled before their outcomes could be known."""

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.settings.sections import Dataset
from catleaf.prepare.rows import Examples
from catleaf.validation.entities import comparable

# The last delay is judged whole and by its ends, since labels are least ripe just before the extract.
_SHARES = (1, 0.5, 0.25)
_MIN_WINDOWS, _MOST_WINDOWS = 2, 24
_MIN_ROWS = 10
# How far a mean must have moved, as a share of the nearer of its bounds.
_LEAST_SHIFT = 0.2
_MOST_LEFT_OUT = 0.6


def unripe_rows(examples: Examples) -> np.ndarray:
    """Mark the rows within the label delay of the end, if their outcomes are clearly unlike every earlier window's.

    A table whose unripe rows have been cut off ends like any other window.
    """
    time, delay = examples.rows.time, examples.rows.delay
    assert time is not None
    age = time.max() - time
    recent = age < delay
    if not 0 < recent.mean() <= _MOST_LEFT_OUT:
        return np.zeros(len(time), bool)
    outcomes = comparable(examples.task, examples.y)
    return np.asarray(recent & any(_stands_out(y, age, delay, share * delay) for y in outcomes for share in _SHARES))


def describe_unripe(rows: int, data: Dataset) -> str:
    return (
        f"the outcomes of the {rows:,} rows in the last {data.label_delay} are unlike all earlier ones, "
        "and seem to have been recorded before they could be known"
    )


def _stands_out(y: np.ndarray, age: np.ndarray, delay: float, width: float) -> bool:
    last = y[age < width]
    ripe = np.flatnonzero((age >= delay) & (age < delay + _MOST_WINDOWS * width))
    windows = np.unique((age[ripe] - delay) // width, return_inverse=True)[1]
    sizes = np.bincount(windows)
    means = (np.bincount(windows, y[ripe]) / sizes)[sizes >= _MIN_ROWS]
    if len(last) < _MIN_ROWS or len(means) < _MIN_WINDOWS or means.min() <= last.mean() <= means.max():
        return False
    # Against the latest ripe windows, so that a slow trend is no jump.
    usual = float(means[:3].mean())
    shift, wobble = abs(last.mean() - usual), np.mean(np.diff(means) ** 2) / 2
    error = np.sqrt(max(wobble, y[ripe].var() / len(last)))
    room = min(usual - y.min(), y.max() - usual)
    return bool(shift >= _LEAST_SHIFT * room) and beyond_chance(normal_surprise(shift, error))
