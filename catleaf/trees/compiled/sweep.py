"""Small trees on many rows, with no branch: every split is tested on every row, a byte to a row.

A value is first replaced by the number of thresholds that it reaches, as in Dorogush, Ershov and Gulin's CatBoost.
Leaves are numbered from left to right, and every row starts at leaf 0. A split moves the rows that stand at the first
leaf of its left side, and that go right, to the first leaf of its right side. Taken from the root down, the splits
leave each row at its own leaf. The processor does that for dozens of rows at once.
"""

from dataclasses import dataclass

import numpy as np

from catleaf.core.threads import compiled
from catleaf.trees.compiled.walk import Walk

_BYTE = 255
# Bytes are signed and count from here, since the processor compares those in one step.
_LOWEST = -128
# The loops take this many thresholds, splits or trees in each pass over the rows.
_AT_ONCE = 4
_ROWS = 1024


@dataclass
class Sweep:
    # For each column of bytes: the `column` of its nodes, and where its thresholds end.
    columns: np.ndarray
    threshold_ends: np.ndarray
    thresholds: np.ndarray
    # For each split: its column of bytes, and then as bytes its rank there, and the first leaves of its two sides.
    split_columns: np.ndarray
    splits: np.ndarray
    split_ends: np.ndarray
    # Shape (trees, leaves).
    values: np.ndarray
    # The tree at which each sum ends.
    ends: np.ndarray

    @classmethod
    def of(cls, walk: Walk, ends: np.ndarray) -> "Sweep | None":
        """Lay out the trees, or return None if a tree has too many leaves.

        What is added as padding moves no row, and adds 0.
        """
        packed, trees = walk.packed, walk.levels[1]
        is_leaf = packed["left"] == np.arange(len(packed))
        if (most := np.bincount(walk.tree[is_leaf]).max()) > _BYTE + 1:
            return None
        first, (places, ends) = _first_leaves(walk, is_leaf), _padded(np.diff(ends, prepend=0))
        values = np.zeros((ends[-1], most), np.float32)
        values[places[walk.tree[is_leaf]], first[is_leaf]] = packed["value"][is_leaf]
        order = np.flatnonzero(~is_leaf)
        order = order[np.argsort(walk.tree[order], kind="stable")]
        columns, threshold_ends, thresholds, column, rank = _ranked(packed[order])
        at, split_ends = _padded(np.bincount(places[walk.tree[order]], minlength=max(trees, ends[-1])))
        split_columns, splits = np.zeros(split_ends[-1], np.uint32), np.zeros((split_ends[-1], 3), np.int8)
        split_columns[at] = column
        splits[at] = np.column_stack([rank + _LOWEST, first[order], first[packed["left"][order] + 1]])
        return cls(columns, threshold_ends, thresholds, split_columns, splits, split_ends, values, ends)

    def sums(self, by_feature: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The trees' sums, of shape (sums, rows), from the shape (features, rows)."""
        totals = starts[:, None].repeat(by_feature.shape[1], axis=1)
        ranks = np.empty((len(self.columns), _ROWS), np.int8)
        rank, sweep = compiled(_rank), compiled(_sweep)
        for start in range(0, by_feature.shape[1], _ROWS):
            rank(by_feature, start, self.columns, self.threshold_ends, self.thresholds, ranks)
            sweep(ranks, self.split_columns, self.splits, self.split_ends, self.values, self.ends, totals, start)
        return totals


def _first_leaves(walk: Walk, is_leaf: np.ndarray) -> np.ndarray:
    """For each node, the number of the leftmost leaf below it."""
    left, leaves, first = walk.packed["left"], np.ones(len(is_leaf), int), np.zeros(len(is_leaf), int)
    levels = [low + np.flatnonzero(~is_leaf[low:high]) for low, high in zip(walk.levels, walk.levels[1:], strict=False)]
    for splits in reversed(levels):
        leaves[splits] = leaves[left[splits]] + leaves[left[splits] + 1]
    for splits in levels:
        first[left[splits]], first[left[splits] + 1] = first[splits], first[splits] + leaves[left[splits]]
    return first


def _padded(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups end to end, each filled up to whole passes: each item's new place, and each group's end."""
    padding = -sizes % _AT_ONCE
    return np.arange(sizes.sum()) + np.repeat(np.cumsum(padding) - padding, sizes), np.cumsum(sizes + padding)


def _ranked(splits: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first three fields of `Sweep`, and each split's column and rank. Too many thresholds take several columns."""
    distinct, value = np.unique(splits["threshold"], return_inverse=True)
    pairs, pair = np.unique(splits["column"].astype(np.int64) * len(distinct) + value, return_inverse=True)
    of_nodes, value = np.divmod(pairs, max(len(distinct), 1))
    rank = (np.arange(len(pairs)) - np.searchsorted(of_nodes, of_nodes)) % _BYTE
    column = np.cumsum(rank == 0) - 1
    at, ends = _padded(np.bincount(column))
    thresholds = np.full(ends.max(initial=0), np.nan, np.float32)
    thresholds[at] = distinct[value]
    return of_nodes[rank == 0], ends, thresholds, column[pair], rank[pair]


def _rank(
    by_feature: np.ndarray, start: int, columns: np.ndarray, ends: np.ndarray, thresholds: np.ndarray, ranks: np.ndarray
) -> None:
    values, counts, first = np.zeros(_ROWS, np.float32), np.empty(_ROWS, np.int32), 0
    for column in range(len(columns)):
        stretch = by_feature[columns[column] // 2, start : start + _ROWS]
        missing = np.float32(np.inf if columns[column] % 2 else np.nan)
        for row in range(len(stretch)):
            values[row], counts[row] = stretch[row] if stretch[row] == stretch[row] else missing, _LOWEST
        for at in range(first, ends[column], _AT_ONCE):
            a, b, c, d = thresholds[at], thresholds[at + 1], thresholds[at + 2], thresholds[at + 3]
            for row in range(_ROWS):
                value = values[row]
                counts[row] += np.int32(value >= a) + np.int32(value >= b) + np.int32(value >= c) + np.int32(value >= d)
        for row in range(_ROWS):
            ranks[column, row] = counts[row]
        first = ends[column]


def _sweep(
    ranks: np.ndarray,
    columns: np.ndarray,
    splits: np.ndarray,
    split_ends: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
    start: int,
) -> None:
    leaves, tree, split = np.empty((_AT_ONCE, _ROWS), np.int8), 0, 0
    reached = leaves.view(np.uint8)
    # Whole stretches of 64 rows leave the vectorised loops no remainder.
    rows = min(_ROWS, (totals.shape[1] - start + 63) // 64 * 64)
    for group in range(len(ends)):
        total = totals[group, start : start + _ROWS]
        while tree < ends[group]:
            for lane in range(_AT_ONCE):
                for row in range(rows):
                    leaves[lane, row] = 0
                while split < split_ends[tree + lane]:
                    # An unsigned index needs no check for a negative one.
                    i, j, k, m = np.uint64(split), np.uint64(split + 1), np.uint64(split + 2), np.uint64(split + 3)
                    a, rank_a, left_a, right_a = columns[i], splits[i, 0], splits[i, 1], splits[i, 2]
                    b, rank_b, left_b, right_b = columns[j], splits[j, 0], splits[j, 1], splits[j, 2]
                    c, rank_c, left_c, right_c = columns[k], splits[k, 0], splits[k, 1], splits[k, 2]
                    d, rank_d, left_d, right_d = columns[m], splits[m, 0], splits[m, 1], splits[m, 2]
                    for row in range(rows):
                        leaf = leaves[lane, row]
                        leaf = right_a if (leaf == left_a) & (ranks[a, row] > rank_a) else leaf
                        leaf = right_b if (leaf == left_b) & (ranks[b, row] > rank_b) else leaf
                        leaf = right_c if (leaf == left_c) & (ranks[c, row] > rank_c) else leaf
                        leaves[lane, row] = right_d if (leaf == left_d) & (ranks[d, row] > rank_d) else leaf
                    split += _AT_ONCE
            for row in range(len(total)):
                # One tree after another, as xgboost rounds.
                subtotal = total[row] + values[tree, reached[0, row]] + values[tree + 1, reached[1, row]]
                total[row] = subtotal + values[tree + 2, reached[2, row]] + values[tree + 3, reached[3, row]]
            tree += _AT_ONCE
