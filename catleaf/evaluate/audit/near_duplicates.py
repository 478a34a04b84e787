"""Rows made from other rows with small changes, as jitter and SMOTE make them.

A made row lies far closer to its nearest neighbour than to its thirtieth. How close is natural depends on the table,
so one outcome is judged by the other. Where both have twins, those must also be closer than any row of the other.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from catleaf.core.chance import beyond_chance, binomial_surprise
from catleaf.leaks.finding import Finding
from catleaf.leaks.measures import rarer_count, standardised
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Examples

_CELL_ROWS = 8000
_MOST_COLUMNS = 40
_ASKED_ROWS = 150
_NEIGHBOUR = 30
_CODE_WIDTH = 8
_ONE_SIDED_SHARE = 0.25
_TWO_SIDED_SHARE = 0.7
_TWIN = 0.2
_MOST_CLASSES = 4


@dataclass
class _Distances:
    """Distances from some rows of one side: to its nearest and thirtieth row, and to the other side's nearest."""

    nearest: np.ndarray
    further: np.ndarray
    other: np.ndarray

    @property
    def closeness(self) -> np.ndarray:
        return np.asarray(self.nearest / self.further)


def near_duplicates(training: Examples) -> list[Finding]:
    """Find rows that were made from others. In time those lie together, on the same side of any split."""
    if training.split_by == "time":
        return []
    contrasts = islice(training.task.contrasts(training.y), _MOST_CLASSES)
    found = (_between(replace(training, y=y)) for _, y in contrasts)
    return next(filter(None, found), [])


def _between(training: Examples) -> list[Finding]:
    """Compare how close neighbours lie on the two sides of a contrast, which is `training.y`."""
    rows, task = training.rows, training.task.name
    named = [
        (feature.kind == "code", values)
        for feature, values in rows.by_feature
        if not feature.optional and feature.name not in rows.id_ranks
    ][:_MOST_COLUMNS]
    if all(is_code for is_code, _ in named):
        return []
    cell = _cell([values for _, values in named], training.y)
    cell = cell[np.unique(fingerprints([values[cell] for _, values in named]), return_index=True)[1]]
    y, numbers = training.y[cell], np.array([values[cell] for is_code, values in named if not is_code])
    measured = sum(len(np.unique(values)) > _NEIGHBOUR for values in numbers)
    # Along a single number, how close neighbours lie is luck.
    if measured < 2 or rarer_count(y) <= 2 * _NEIGHBOUR:
        return []
    random = np.random.RandomState(0)
    # Two levels lie about 1 apart, as two numbers typically do.
    corners = [
        (random.rand(values.max() + 2, _CODE_WIDTH) < 0.5)[values + 1] * (2 / _CODE_WIDTH) ** 0.5
        for values in (np.unique(values[cell], return_inverse=True)[1] for is_code, values in named if is_code)
    ]
    points = np.hstack([standardised(numbers).T, *corners]).astype(np.float32)
    units = rows.together[cell] if training.split_by in ("group", "mixed") and rows.together is not None else None
    both = [_distances(points, y == label, units, random) for label in (0, 1)]

    # Small values of a number honestly lie closer together than large ones.
    for label, (side, other) in enumerate((both, both[::-1]) if task != "regression" else ()):
        limit = np.quantile(other.closeness, 0.25) / 2
        share, usual = np.mean(side.closeness < limit), max(np.mean(other.closeness < limit), 0.03)
        if task == "multiclass":
            # Classes honestly differ in how their rows cluster, and the most unlike of several is being tried.
            sizeable = share >= max(_ONE_SIDED_SHARE, 6 * usual)
        else:
            sizeable = share >= max(_ONE_SIDED_SHARE, 3 * usual) and np.mean(training.y == label) < 0.65
        # The usual share comes from as few rows, which halves the evidence.
        surprise = binomial_surprise(round(share * len(side.nearest)), len(side.nearest), usual) / 2
        if sizeable and beyond_chance(surprise, 2 * _MOST_CLASSES):
            some, rest = ("one outcome", "other's") if task == "binary" else ("some classes", "others'")
            message = (
                f"{share:.0%} of the rows checked of {some} have a near copy, against {usual:.0%} or fewer of the "
                f"{rest}, as jitter or SMOTE leaves them. Validation rewards that, so fit on the original rows alone."
            )
            return [Finding("copies", [], message)]
    share = min(np.mean(side.nearest < _TWIN * np.minimum(side.further, side.other)) for side in both)
    # With no outcome to judge by, it takes a third number for closeness to be unnatural.
    if measured < 3 or share < _TWO_SIDED_SHARE:
        return []
    alike = "a like value of the target" if task == "regression" else "the same outcome"
    message = (
        f"{share:.0%} of the rows checked have a near copy with {alike}, which validation rewards. "
        "Fit on the original rows alone, or name the column that ties them together as the entity (--entity)."
    )
    return [Finding("copies", [], message)]


def _cell(columns: list[np.ndarray], y: np.ndarray) -> np.ndarray:
    """Take some similar rows, by halving on one column after another. A random sample would part the twins."""
    rows = np.arange(len(y))
    for values in columns * 20:
        if len(rows) <= _CELL_ROWS:
            break
        inside = np.nan_to_num(values[rows], nan=-1e300)
        middle = np.median(inside[:: len(inside) // 2000])
        lower = min(inside < middle, inside <= middle, key=lambda half: abs(half.mean() - 0.5))
        if 0.2 < lower.mean() < 0.8:
            rows = max(rows[lower], rows[~lower], key=lambda half: rarer_count(y[half]))
    return rows[: 2 * _CELL_ROWS]


def _distances(
    points: np.ndarray, members: np.ndarray, units: np.ndarray | None, random: np.random.RandomState
) -> _Distances:
    """Measure from a sample of the members. Rows of one unit are held out together, and so are no neighbours."""
    side = points[members]
    asked = random.permutation(len(side))[:_ASKED_ROWS]
    inside, outside = (
        np.square(side[asked]).sum(axis=1)[:, None] + (np.square(others).sum(axis=1) - 2 * side[asked] @ others.T)
        for others in (side, points[~members])
    )
    inside[np.arange(len(asked)), asked] = 1e30
    if units is not None:
        inside[(units[members][asked, None] == units[members]) & (units[members] >= 0)] = 1e30
    further = np.partition(inside, _NEIGHBOUR - 1, axis=1)[:, _NEIGHBOUR - 1]
    return _Distances(
        *(np.sqrt(np.maximum(squares, 1e-6)) for squares in (inside.min(axis=1), further, outside.min(axis=1)))
    )
