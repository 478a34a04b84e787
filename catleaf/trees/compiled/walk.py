"""Many trees in one array, and a compiled loop that walks a row down them all.

One step down a tree waits for the last, so the loop takes a step in each of many trees before it takes the next.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.threads import compiled
from catleaf.trees.nodes import Nodes

# A leaf is its own `left`, and nothing reaches its threshold. A right child follows the left one.
# `column` is twice the feature, plus one if a missing value goes right.
_NODE = np.dtype([("column", "u4"), ("threshold", "f4"), ("left", "u4"), ("value", "f4")])
_ABREAST = 64
_NO_SUMS = np.zeros(0, np.int64), np.zeros(0, np.float32)


@dataclass
class Walk:
    """Trees laid out level by level: all roots, then all their children, and so on."""

    # Shape (nodes,), of _NODE.
    packed: np.ndarray
    # Where each level starts, and the last one ends.
    levels: np.ndarray
    # For each node, its tree, and its place in the table of `Nodes`.
    tree: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, nodes: Nodes, roots: np.ndarray) -> "Walk":
        """Lay out the trees with these roots, in this order. Their values are left at zero."""
        levels, tree = nodes.levels(roots)
        source = np.concatenate(levels)
        splits, packed = nodes.children[source, 0] >= 0, np.zeros(len(source), _NODE)
        packed["column"] = (2 * nodes.feature[source] + ~nodes.missing_left[source]) * splits
        packed["threshold"] = np.where(splits, nodes.threshold[source], np.nan)
        packed["left"] = np.where(splits, len(roots) + 2 * (np.cumsum(splits) - 1), np.arange(len(source)))
        return cls(packed, np.cumsum([0, *map(len, levels)]), tree, source)

    @cached_property
    def features(self) -> int:
        """How many features a row must have. The compiled loops check no index."""
        return int(self.packed["column"].max()) // 2 + 1

    def leaves(self, by_feature: np.ndarray) -> np.ndarray:
        """Shape (rows, trees): the leaves reached, by their places in the table of `Nodes`."""
        return self.source.take(self.run(by_feature)[0])

    def run(
        self, by_feature: np.ndarray, sums: tuple[np.ndarray, np.ndarray] = _NO_SUMS
    ) -> tuple[np.ndarray, np.ndarray]:
        """The leaves reached, of shape (rows, trees), and their values' sums, of shape (sums, rows).

        `by_feature` has the shape (features, rows). `sums` has the tree at which each ends, and its first value.
        """
        rows, (ends, starts) = by_feature.shape[1], sums
        reached, totals = np.empty((rows, self.levels[1]), np.uint32), np.empty((len(ends), rows), np.float32)
        if len(by_feature) < self.features:
            raise IndexError(f"The trees read {self.features} features, and the rows have {len(by_feature)}.")
        compiled(_walk)(by_feature, self.features, self.packed, len(self.levels) - 2, ends, starts, reached, totals)
        return reached, totals


def _walk(
    by_feature: np.ndarray,
    features: int,
    nodes: np.ndarray,
    depth: int,
    ends: np.ndarray,
    starts: np.ndarray,
    reached: np.ndarray,
    totals: np.ndarray,
) -> None:
    rows, trees = reached.shape
    columns = np.empty(2 * features, np.float32)
    for row in range(rows):
        for feature in range(features):
            value = by_feature[feature, row]
            columns[2 * feature], columns[2 * feature + 1] = value, value if value == value else np.inf
        for first in range(0, trees, _ABREAST):
            at = reached[row, first : first + _ABREAST]
            for tree in range(len(at)):
                at[tree] = first + tree
            for _ in range(depth):
                moved = np.uint32(0)
                for tree in range(len(at)):
                    node = nodes[at[tree]]
                    after = np.uint32(node["left"] + (columns[node["column"]] >= node["threshold"]))
                    moved |= after ^ at[tree]
                    at[tree] = after
                if not moved:
                    break
        first = 0
        for group in range(len(ends)):
            total, at = starts[group], reached[row, first : ends[group]]
            for tree in range(len(at)):
                total += nodes[at[tree]]["value"]
            totals[group, row], first = total, ends[group]
