"""Sums of trees in the form that both kernels start from: in teams of eight, whose work the processor overlaps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.trees.nodes import Nodes

TEAM = 8


@dataclass
class Teams:
    # Shape (teams, TEAM): the trees' roots. A lone leaf of 0 fills up the last team of each sum.
    roots: np.ndarray
    # Shape (teams,): the sum that each adds to.
    sums: np.ndarray
    # The rest is by node. A leaf is both of its own children, and nothing reaches its threshold.
    children: np.ndarray
    threshold: np.ndarray
    # Twice the feature, plus one if a missing value goes right.
    column: np.ndarray
    # Shape (nodes, outputs).
    values: np.ndarray

    @classmethod
    def of(cls, nodes: Nodes, values: np.ndarray, sums: list[np.ndarray]) -> "Teams":
        """`sums` has the roots of each sum's trees, in the order in which they are added."""
        filler, children = len(values), np.vstack([nodes.children, [-1, -1]], dtype=np.int32)
        roots = [np.append(trees, np.full(-len(trees) % TEAM, filler)).reshape(-1, TEAM) for trees in sums]
        is_leaf = children[:, 0] < 0
        children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        return cls(
            roots=np.concatenate(roots),
            sums=np.repeat(np.arange(len(sums)), list(map(len, roots))),
            children=children,
            threshold=np.where(is_leaf, np.nan, np.append(nodes.threshold, 0)).astype(np.float32),
            column=np.where(is_leaf, 0, np.append(2 * nodes.feature + ~nodes.missing_left, 0)),
            values=np.vstack([values, np.zeros_like(values[:1])]),
        )

    @cached_property
    def features(self) -> int:
        return int(self.column.max()) // 2 + 1

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The roots, then the children of all splits among them, and so on."""
        levels = [self.roots.ravel()]
        while len(splits := levels[-1][self.children[levels[-1], 0] != levels[-1]]):
            levels.append(self.children[splits].ravel())
        return levels

    @cached_property
    def leaf_counts(self) -> np.ndarray:
        """For each node, the number of leaves from it down."""
        counts = np.ones(len(self.children), np.int64)
        for above, level in zip(self.levels[-2::-1], self.levels[:0:-1], strict=True):
            counts[above[self.children[above, 0] != above]] = counts[level[::2]] + counts[level[1::2]]
        return counts

    def checked(self, by_feature: np.ndarray) -> np.ndarray:
        """The features that the trees read, of shape (features, rows). The kernels check no index."""
        if len(by_feature) < self.features:
            raise IndexError(f"The trees read {self.features} features, and the rows have {len(by_feature)}.")
        return by_feature[: self.features]
