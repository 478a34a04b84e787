"""A kernel that walks rows down trees of any depth.

One step down a tree waits for the last, so it takes a step in each tree of a team before it takes the next.
"""

from functools import reduce
from operator import add

import numpy as np

from catleaf.core.kernels import kernel
from catleaf.core.kernels.control import Variable, loop, repeat
from catleaf.core.kernels.values import Array, Span, Value, as_value, at_most, where
from catleaf.trees.compiled.teams import TEAM, Teams

# So many rows go down one team while its nodes are in the processor's cache.
_ROWS = 128


class Walk:
    """Trees laid out level by level, so that a right child follows the left one."""

    def __init__(self, teams: Teams) -> None:
        source = np.concatenate(teams.levels)
        splits = teams.children[source, 0] != source
        left = np.where(splits, teams.roots.size + 2 * (np.cumsum(splits) - 1), np.arange(len(source)))
        fields = teams.column[source], teams.threshold[source].view(np.uint32), left
        nodes, values = np.column_stack(fields).astype(np.uint32).ravel(), teams.values[source]
        self.teams = teams
        self._walk = _walk(nodes, values, teams.sums, depth=len(teams.levels) - 1, outputs=values.shape[1])

    def sums(self, by_feature: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Add the leaves' values to `starts`, one tree after another and in the type of `starts`.

        The shapes are (features, rows) and (sums, outputs), and the result's is (sums, rows, outputs).
        """
        by_feature, totals = self.teams.checked(by_feature), starts[:, None].repeat(by_feature.shape[1], axis=1)
        columns = np.empty((min(_ROWS, by_feature.shape[1]), 2 * len(by_feature)), np.float32)
        self._walk(by_feature, columns, totals)
        return totals


@kernel
def _walk(
    nodes: Array,
    values: Array,
    sums: Array,
    by_feature: Array,
    columns: Array,
    totals: Array,
    *,
    depth: int,
    outputs: int,
) -> None:
    for start in loop(0, by_feature.shape[1], _ROWS):
        rows = at_most(by_feature.shape[1] - start, _ROWS)
        for feature in loop(0, by_feature.shape[0]):
            for row in loop(0, rows):
                value = by_feature[feature, start + row]
                columns[row, 2 * feature], columns[row, 2 * feature + 1] = value, where(value.is_nan(), np.inf, value)
        for team in loop(0, sums.shape[0]):
            total = totals[sums[team]]
            for row in loop(0, rows):
                leaves = _leaves(nodes, team, columns[row], depth)
                place = start + row, Span(0, outputs)
                total[place] = sum((values[leaf, Span(0, outputs)] for leaf in leaves), total[place])


def _leaves(nodes: Array, team: Value, columns: Array, depth: int) -> list[Variable]:
    places, levels_left = [Variable(team * TEAM + tree) for tree in range(TEAM)], Variable(depth)
    for _ in repeat(lambda: levels_left > 0):
        before = reduce(add, places)
        for place in places:
            column, threshold, left = (nodes[3 * place + field] for field in range(3))
            place.set(as_value(left) + (columns[column] >= threshold.view(np.float32)))
        # A child comes after its parent, so the sum grows until every tree is at a leaf.
        levels_left.set(where(reduce(add, places) > before, levels_left - 1, 0))
    return places
