"""Small trees on many rows, with no branch: every split is tested on every row, a bit to a row.

A tree's leaves are numbered from left to right, so a split divides a range of them, `low` to `high`, at some `middle`.
A row ends at or beyond `middle` if it ends at or beyond `high`, or if it ends at or beyond `low` and goes right. From
the root down, that gives a mask of rows for each `middle`, in two steps for hundreds of rows. The Gray code of a leaf's
number differs from its neighbour's in one bit, so each mask flips one bit of the rows' codes. Only the last step, which
adds the value at each code, goes row by row.
"""

from functools import reduce
from operator import or_

import numpy as np

from catleaf.core.kernels import aligned_zeros, kernel
from catleaf.core.kernels.control import loop
from catleaf.core.kernels.values import Array, Span, Value, as_value, vector, where
from catleaf.trees.compiled.teams import TEAM, Teams

# A leaf's code is a byte.
MAX_LEAVES = 256
# Row r of a block is bit r // _WORDS of a mask's word r % _WORDS.
_WORDS = 16
_ROWS = 32 * _WORDS


class Sweep:
    def __init__(self, teams: Teams) -> None:
        self.teams, counts = teams, teams.leaf_counts
        self.bits = max(int(counts.max()) - 1, 1).bit_length()
        values, levels = np.zeros((teams.roots.size, 1 << self.bits), np.float32), []
        tree = np.arange(teams.roots.size)
        low = np.zeros_like(tree)
        for nodes in teams.levels:
            leaf = counts[nodes] == 1
            values[tree[leaf], _gray(low[leaf])] = teams.values[nodes[leaf], 0]
            nodes, tree, low = nodes[~leaf], tree[~leaf], low[~leaf]
            middle = low + counts[teams.children[nodes, 0]]
            levels.append([nodes, tree, low, middle])
            tree, low = tree.repeat(2), np.column_stack([low, middle]).ravel()
        found = np.hstack(levels)
        nodes, tree, low, middle = found[:, np.argsort(found[1] // TEAM, kind="stable")]
        self.values = values.reshape(len(teams.roots), -1)
        self.first_splits = np.searchsorted(tree // TEAM, np.arange(len(teams.roots) + 1))
        # Each distinct test is made once. They are sorted by column.
        keys, test = np.unique(teams.column[nodes] << 32 | teams.threshold[nodes].view(np.uint32), return_inverse=True)
        self.thresholds = keys.astype(np.uint32).view(np.float32)
        self.first_tests = np.searchsorted(keys >> 32, np.arange(2 * teams.features + 1))
        # A team's masks: for each tree, one for each leaf, one of no rows, and one for each bit of the codes.
        none = 1 << self.bits
        high = np.where(low + counts[nodes] < counts[teams.roots.take(tree)], low + counts[nodes], none)
        flipped = none + 1 + np.log2(_gray(middle) ^ _gray(middle - 1)).astype(int)
        masks = np.column_stack([low, middle, high, flipped]) + (tree % TEAM * _masks_of_a_tree(self.bits))[:, None]
        self.tests, self.masks = (test * _WORDS).astype(np.uint32), (masks * _WORDS).astype(np.uint16).ravel()

    def sums(self, by_feature: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """As `Walk.sums`, for one output in float32."""
        by_feature, rows = self.teams.checked(by_feature), by_feature.shape[1]
        totals = starts.repeat(rows + -rows % _ROWS, axis=1)
        right, codes = aligned_zeros(len(self.thresholds) * _WORDS, np.uint32), aligned_zeros(TEAM * _ROWS, np.uint8)
        masks = aligned_zeros(TEAM * _masks_of_a_tree(self.bits) * _WORDS, np.uint32)
        masks.reshape(TEAM, -1)[:, :_WORDS] = 2**32 - 1
        test = _test(self.first_tests, self.thresholds, right)
        trees = self.first_splits, self.tests, self.masks, self.values, self.teams.sums
        sweep = _sweep(*trees, right, masks, codes, bits=self.bits)
        for start in range(0, rows, _ROWS):
            block, subtotals = by_feature[:, start : start + _ROWS], totals[:, start : start + _ROWS]
            block = np.pad(block, [(0, 0), (0, lacking)]) if (lacking := _ROWS - block.shape[1]) else block
            test(block)
            sweep(subtotals)
        # The codes came out by the bit within a byte, then by the word, and then by the byte within the word.
        in_order = totals.reshape(len(starts), -1, 8, _WORDS, 4).transpose(0, 1, 4, 2, 3)
        return in_order.reshape(len(starts), -1, 1)[:, :rows]


def _gray(numbers: np.ndarray) -> np.ndarray:
    return np.asarray(numbers ^ numbers >> 1)


def _masks_of_a_tree(bits: int) -> int:
    return (1 << bits) + 1 + bits


@kernel
def _test(first_tests: Array, thresholds: Array, right: Array, block: Array) -> None:
    """Write each test's mask of the rows that go right."""
    for column in loop(0, first_tests.shape[0] - 1):
        values = block[column >> 1]
        missing = where((column & 1) > 0, _reaching(values, as_value(-np.inf, np.float32)) ^ -1, 0)
        for at in loop(first_tests[column], first_tests[column + 1]):
            right[Span(at * _WORDS, _WORDS)] = _reaching(values, thresholds[at]) | missing


def _reaching(values: Array, threshold: Value) -> Value:
    mask = as_value(0, np.uint32)
    for bit in range(32):
        mask = mask | where(values[Span(bit * _WORDS, _WORDS)] >= threshold, as_value(1 << bit, np.uint32), 0)
    return mask


@kernel
def _sweep(
    first_splits: Array,
    tests: Array,
    places: Array,
    values: Array,
    sums: Array,
    right: Array,
    masks: Array,
    codes: Array,
    totals: Array,
    *,
    bits: int,
) -> None:
    for team in loop(0, sums.shape[0]):
        for split in loop(first_splits[team], first_splits[team + 1]):
            low, middle, high, flipped = (Span(places[4 * split + at], _WORDS) for at in range(4))
            masks[middle] = beyond = masks[high] | masks[low] & right[Span(tests[split], _WORDS)]
            masks[flipped] ^= beyond
        for each in loop(0, TEAM):
            _take_codes(masks, (each + 1) * _masks_of_a_tree(bits) - bits, bits, codes, each * _ROWS)
        total, own = totals[sums[team]], values[team]
        for row in loop(0, _ROWS, 4):
            subtotal = total[Span(row, 4)]
            # One tree after another, as xgboost rounds.
            for tree in range(TEAM):
                word = as_value(codes[Span(row + tree * _ROWS, 4)].view(np.uint32))
                subtotal = subtotal + vector([own[(word >> 8 * at & 255) + (tree << bits)] for at in range(4)])
            total[Span(row, 4)] = subtotal


def _take_codes(masks: Array, first: Value, bits: int, codes: Array, start: Value) -> None:
    """Turn these masks, one for each bit, into a byte for each row, and clear them."""
    of_bits = []
    for place in (Span((first + bit) * _WORDS, _WORDS) for bit in range(bits)):
        of_bits.append(masks[place])
        masks[place] = 0
    for shift in range(8):
        words = reduce(or_, [(mask >> shift & 0x01010101) << bit for bit, mask in enumerate(of_bits)])
        codes[Span(start + shift * 4 * _WORDS, 4 * _WORDS)] = words.view(np.uint8)
