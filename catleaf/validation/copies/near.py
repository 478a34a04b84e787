"""Finding rows that are far closer than their neighbours and share an outcome, as jitter or a second reading leaves.

How a copy differs from its original is learnt from a sample: by how much in each column, and in which columns freely,
as in an ID or a date. The outcome says where copies end, since rows within that radius agree and the next rows do not.
So it misses copies whose outcomes disagree a quarter as often as their neighbours' do, or more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.prepare.components import components
from catleaf.validation.copies.families import AGREEMENT, EXCESS, LEAST_SHARE, MANY_FAMILIES, SHUFFLED_COLUMNS, Outcomes
from catleaf.validation.copies.space import MISSING, Column, Space, distances, gaps, similar_rows

# The sample is some rows of a few cells, each with its nearest rows in its cell.
_CELL_ROWS, _CELLS, _ASKED_ROWS, _NEIGHBOURS = 3000, 4, 400, 160
_NEXT_NEIGHBOURS = 3
_RADII = 24
# A column's tolerance is in standard deviations. One in which copies differ by more than the largest is free.
_FIRST_TOLERANCE, _LEAST_TOLERANCE, _LARGEST_TOLERANCE = 0.05, 0.01, 1.5
_ROUNDS = 3
# Where the next rows agree ten times as well as strangers, a copy gives nothing away.
_LEAST_SURPRISE = 0.1
_MOST_CLASSES = 6
_ORDERS, _WINDOW, _TREE_WIDTH = 40, 8, 8
_LARGEST_FAMILY = 4
_ROUND_OFF = 1e-4


@dataclass
class _Radius:
    """A distance, and what the sample's rows have within it."""

    distance: float
    # The class whose rows were asked, or None for all rows.
    label: int | None
    # Shape (2, pairs): each row that has a neighbour so close, and one such neighbour.
    pairs: np.ndarray
    # How much those rows' outcomes differ from their neighbours' within the radius, and from the next ones'.
    inside: float
    outside: float
    largest_family: int

    @property
    def gain(self) -> float:
        return (self.outside - 2 * self.inside) * self.pairs.shape[1]


def near_copies(columns: Sequence[Column], outcomes: Outcomes) -> np.ndarray | None:
    """Give each row the number of its family, alone or with its near copies. None if there are none to speak of."""
    random, space = np.random.RandomState(0), Space.fit(columns)
    if len(space.columns) < 2:
        return None
    cells = _cells(space, outcomes, random)
    tolerances = np.full(len(space.columns), _FIRST_TOLERANCE)
    for attempt in range(_ROUNDS):
        radius = _best_radius(*_neighbours(space, cells, tolerances), outcomes, random)
        # The first tolerances are a guess, which takes in some strangers.
        if radius is None or radius.inside * (AGREEMENT if attempt else 2) > radius.outside:
            return None
        if attempt < _ROUNDS - 1:
            tolerances = _tolerances(space, radius.pairs)
    assert radius is not None
    points = space.points(np.arange(len(outcomes)))[np.isfinite(tolerances)]
    tolerances = tolerances[np.isfinite(tolerances)]
    families = _families(points, tolerances, radius, outcomes, random)
    sampled = np.unique(np.concatenate([rows for rows, _ in cells]))
    sides = (sampled[side] for label, side in _sides(outcomes.labels[sampled]) if radius.label in (None, label))
    copied = any(_beyond_shuffling(points[:, rows], tolerances, radius, families[rows], random) for rows in sides)
    return families if copied else None


def _cells(space: Space, outcomes: Outcomes, random: np.random.RandomState) -> list[tuple[np.ndarray, np.ndarray]]:
    """Take a few sets of similar rows, each with the positions in it of the rows to ask."""
    count, cells = min(_CELLS, -(-len(outcomes) // _CELL_ROWS)), []
    for _ in range(count):
        rows = similar_rows([column.values for column in space.columns], _CELL_ROWS, random)
        # Each class is asked about as often, so that the copies of a rare one are seen.
        turns = random.rand(len(rows)) * np.bincount(labels := outcomes.labels[rows])[labels]
        cells.append((rows, np.argsort(turns)[: _ASKED_ROWS // count]))
    return cells


def _neighbours(
    space: Space, cells: list[tuple[np.ndarray, np.ndarray]], tolerances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the asked rows, their nearest rows in order, and the distances to those. Shape (asked, neighbours)."""
    count, parts = min(_NEIGHBOURS, *(len(rows) // 2 for rows, _ in cells)), []
    for rows, asked in cells:
        points = space.points(rows)
        apart = distances(points[:, asked, None], points[:, None], tolerances)
        apart[np.arange(len(asked)), asked] = np.inf
        nearest = np.argpartition(apart, count)[:, :count]
        nearest = np.take_along_axis(nearest, np.argsort(np.take_along_axis(apart, nearest, 1), kind="stable"), 1)
        parts.append((rows[asked], rows[nearest], np.take_along_axis(apart, nearest, 1)))
    asked, nearest, apart = map(np.concatenate, zip(*parts, strict=True))
    return asked, nearest, apart


def _best_radius(
    asked: np.ndarray, nearest: np.ndarray, apart: np.ndarray, outcomes: Outcomes, random: np.random.RandomState
) -> _Radius | None:
    """Find the radius within which outcomes agree best beside those of the next rows, for all rows or for one class."""
    differences = np.pad(outcomes.differences(asked[:, None], nearest).cumsum(axis=1), ((0, 0), (1, 0)))
    strangers = outcomes.differences(asked[:, None], random.randint(len(outcomes), size=(len(asked), 20))).mean(axis=1)
    sides, most = _sides(outcomes.labels[asked]), apart.shape[1] - _NEXT_NEIGHBOURS
    ranks = 2 ** np.arange(int(np.log2(most)) + 1) - 1
    found = []
    # Quantiles alone would step over the gap between copies and strangers.
    common = np.quantile(apart[:, ranks], np.linspace(0, 1, _RADII) ** 2)
    for distance in np.union1d(common, np.linspace(common[0], common[-1], _RADII))[::-1]:
        sizes = np.count_nonzero(apart <= distance, axis=1)
        for label, side in sides:
            rows = np.flatnonzero(side & (sizes > 0) & (sizes <= most))
            # One class is judged by itself only if it has far more close neighbours than the others.
            if len(rows) < MANY_FAMILIES * 0.75 or (
                label is not None and sizes[side].mean() < EXCESS * sizes[~side].mean()
            ):
                continue
            within = differences[rows, sizes[rows]]
            inside = within / sizes[rows]
            outside = (differences[rows, sizes[rows] + _NEXT_NEIGHBOURS] - within) / _NEXT_NEIGHBOURS
            clear = (outside - inside).sum() > 3 * np.linalg.norm(outside - inside)
            if clear and outside.sum() > _LEAST_SURPRISE * strangers[rows].sum():
                pairs = np.array([asked[rows], nearest[rows, random.randint(sizes[rows])]])
                largest = int(np.quantile(sizes[rows], 0.9)) + 1
                found.append(_Radius(float(distance), label, pairs, inside.mean(), outside.mean(), largest))
    if not found:
        return None
    # Any radius in the gap between copies and strangers gains about as much, and its middle is safest.
    best = max(found, key=lambda radius: radius.gain)
    good = [radius for radius in found if radius.label == best.label and radius.gain >= best.gain - abs(best.gain) / 20]
    return min(good, key=lambda radius: abs(radius.distance - (good[0].distance + good[-1].distance) / 2))


def _sides(labels: np.ndarray) -> list[tuple[int | None, np.ndarray]]:
    """All rows, and then those of each common class, as masks."""
    count = min(_MOST_CLASSES, len(np.unique(labels))) if np.ptp(labels) else 0
    common = np.argsort(-np.bincount(labels))[:count]
    return [(None, np.ones(len(labels), bool)), *((int(label), labels == label) for label in common)]


def _tolerances(space: Space, pairs: np.ndarray) -> np.ndarray:
    """How far copies lie apart in each column, or infinity if it is about as far as strangers do."""
    first, second = map(space.points, pairs)
    usual = np.quantile(gaps(first, second), 0.7, axis=1)
    return np.where(3 * usual < _LARGEST_TOLERANCE, np.maximum(3 * usual, _LEAST_TOLERANCE), np.inf)


def _families(
    points: np.ndarray, tolerances: np.ndarray, radius: _Radius, outcomes: Outcomes, random: np.random.RandomState
) -> np.ndarray:
    """Link all rows within the radius. Where they are so dense that families chain, keep only the shorter links."""
    rows, links = len(outcomes), []
    families, stalled = np.arange(rows), 0
    for tails, heads in _candidates(points, tolerances, random):
        new = families[tails] != families[heads]
        if radius.label is not None:
            new &= outcomes.y[tails] == outcomes.y[heads]
        tails, heads = tails[new], heads[new]
        apart = distances((column[tails] for column in points), (column[heads] for column in points), tolerances)
        links.append([values[apart <= radius.distance] for values in (tails, heads, apart)])
        tails, heads, _ = links[-1]
        joined = components(families[tails], families[heads], families.max() + 1)[families]
        stalled = stalled + 1 if families.max() - joined.max() <= (rows - joined.max()) / 500 else 0
        families = joined
        if stalled == 3:
            break
    tails, heads, apart = map(np.concatenate, zip(*links, strict=True))
    while (chained := np.bincount(families)[families[tails]] > _LARGEST_FAMILY * radius.largest_family).any():
        kept = ~chained | (apart < np.quantile(apart[chained], 0.8))
        tails, heads, apart = tails[kept], heads[kept], apart[kept]
        families = components(tails, heads, rows)
    return families


def _candidates(
    points: np.ndarray, tolerances: np.ndarray, random: np.random.RandomState
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield pairs of rows that lie close in the order of a k-d tree, which is each time of another projection."""
    from scipy.spatial import KDTree

    points = np.where(points == MISSING, 0, points)
    for _ in range(_ORDERS):
        # A copy may differ widely in one column, as by a gap or a slip, so some sit out.
        weights = np.where(random.rand(len(points)) < 0.85, 1, 1e-4) / tolerances
        projected = points.T @ (weights[:, None] * random.randn(len(points), _TREE_WIDTH))
        order, steps = KDTree(projected, _WINDOW).indices, range(1, _WINDOW + 1)
        yield np.concatenate([order[:-step] for step in steps]), np.concatenate([order[step:] for step in steps])


def _beyond_shuffling(
    points: np.ndarray, tolerances: np.ndarray, radius: _Radius, families: np.ndarray, random: np.random.RandomState
) -> bool:
    """Whether far more families have several rows than come as close by chance, with any one column shuffled."""
    _, first, sizes = np.unique(families, return_index=True, return_counts=True)
    originals, asked = points[:, first], random.permutation(len(first))[:_ASKED_ROWS]
    if np.count_nonzero(sizes > 1) < max(MANY_FAMILIES, LEAST_SHARE * len(sizes)):
        return False
    apart = distances(originals[:, asked, None], originals[:, None], tolerances)
    apart[np.arange(len(asked)), asked] = np.inf
    for column, tolerance in zip(originals[:SHUFFLED_COLUMNS], tolerances, strict=False):
        own, other = (distances([column[rows, None]], [column], [tolerance]) for rows in (asked, np.roll(asked, 1)))
        nearest = (apart - own + other).min(axis=1)
        if np.mean(sizes > 1) < EXCESS * np.mean(nearest <= radius.distance + _ROUND_OFF):
            return False
    return True
