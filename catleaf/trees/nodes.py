"""Trees as one table of nodes. Scores, leaves, rules, the compiled loops and the exports all read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from catleaf.core.graph import FAR, Forest, Node, filled, leaves, packed


@dataclass
class Nodes:
    """All trees' nodes, tree after tree. A row goes left if its float32 value is below the threshold.

    A subclass adds what the nodes predict, as arrays whose first axis is the node.
    """

    # Shape (trees,): each tree's first node.
    roots: np.ndarray
    # Shape (nodes, 2): left and right, or -1 in a leaf.
    children: np.ndarray
    # Each of shape (nodes,). They mean nothing in a leaf.
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        arrays = {field.name: np.concatenate([getattr(table, field.name) for table in tables]) for field in fields(cls)}
        sizes = np.array([len(table.children) for table in tables])
        starts = np.cumsum(sizes) - sizes
        arrays["roots"] += np.repeat(starts, [len(table.roots) for table in tables])
        arrays["children"] += (arrays["children"] >= 0) * np.repeat(starts, sizes)[:, None]
        return cls(**arrays)

    @classmethod
    def of_sklearn_tree(cls, tree: Any, missing_as: float | None = None, **predicted: np.ndarray) -> Self:
        """Convert a fitted `tree_`. `missing_as` is the number that stood for a missing or absent value in training."""
        is_leaf = tree.children_left < 0
        # scikit-learn goes left at x <= t, which for a float32 x is x < the next float32 above t.
        bound = np.minimum(tree.threshold, np.finfo(np.float32).max / 2)
        rounded = bound.astype(np.float32)
        above = np.where(rounded > bound, rounded, np.nextafter(rounded, np.float32(np.inf)))
        return cls(
            roots=np.zeros(1, np.int64),
            children=np.column_stack([tree.children_left, tree.children_right]).astype(np.int32),
            feature=np.where(is_leaf, 0, tree.feature).astype(np.int32),
            threshold=np.where(is_leaf, 0, above),
            missing_left=tree.missing_go_to_left > 0 if missing_as is None else missing_as <= tree.threshold,
            **predicted,
        )

    @cached_property
    def splits(self) -> np.ndarray:
        return np.flatnonzero(self.children[:, 0] >= 0)

    @cached_property
    def parents(self) -> np.ndarray:
        """Each node's parent, or -1 for a root and for the dead nodes that xgboost's pruning leaves behind."""
        parents = np.full(len(self.children), -1)
        parents[self.children[self.splits]] = self.splits[:, None]
        return parents

    @cached_property
    def leaves(self) -> np.ndarray:
        """The leaves that a row can reach. Whatever is kept by leaf is in this order."""
        alive = self.parents >= 0
        alive[self.roots] = True
        return np.flatnonzero(alive & (self.children[:, 0] < 0))

    @property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each split's feature and threshold."""
        return self.feature[self.splits], self.threshold[self.splits]

    def count_by_tree(self, nodes: np.ndarray) -> np.ndarray:
        """Shape (trees,): how many of these rising nodes each tree has."""
        return np.diff(nodes.searchsorted(self.roots), append=len(nodes))

    def by_tree(self, nodes: np.ndarray) -> list[np.ndarray]:
        """Divide some rising nodes among their trees."""
        return np.split(nodes, nodes.searchsorted(self.roots[1:]))

    def path(self, node: int) -> list[tuple[int, bool]]:
        """From the root down: each split on the way to `node`, and whether the way goes left."""
        steps = []
        while (parent := int(self.parents[node])) >= 0:
            steps.append((parent, bool(self.children[parent, 0] == node)))
            node = parent
        return steps[::-1]

    def levels(self, roots: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """These roots, then all their children, and so on. Also return each such node's root, by its position."""
        levels, trees = [roots], [np.arange(len(roots), dtype=np.int32)]
        while (is_split := self.children[levels[-1], 0] >= 0).any():
            levels.append(self.children[levels[-1][is_split]].ravel())
            trees.append(trees[-1][is_split].repeat(2))
        return levels, np.concatenate(trees)

    def steps(self, features: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Level by level: the pairs of a row and a tree not yet in a leaf, their nodes, and their next ones."""
        pairs, nodes = np.arange(len(features) * len(self.roots)), np.tile(self.roots, len(features))
        cells, children, is_split = features.ravel(), self.children.astype(np.intp).ravel(), self.children[:, 0] >= 0
        while len(moving := np.flatnonzero(is_split.take(nodes))):
            pairs, nodes = pairs.take(moving), nodes.take(moving)
            values = cells.take(pairs // len(self.roots) * features.shape[1] + self.feature.take(nodes))
            right, missing = values >= self.threshold.take(nodes), np.flatnonzero(np.isnan(values))
            right[missing] = ~self.missing_left[nodes[missing]]
            yield pairs, nodes, (nodes := children.take(2 * nodes + right))

    def reached(self, features: np.ndarray) -> np.ndarray:
        """Shape (rows, trees): the node in which each row ends."""
        reached = np.tile(self.roots, len(features))
        for pairs, _, nodes in self.steps(features):
            reached[pairs] = nodes
        return reached.reshape(-1, len(self.roots))

    def leaves_graph(self, features: Sequence[Node]) -> Node:
        """A list of the leaf that the row reaches in each tree, by its position in `leaves`.

        A missing value becomes the lowest number for a split that sends it left, and the highest for the others.
        """
        splits, number = self.splits, np.zeros(len(self.children), np.int64)
        number[np.append(splits, self.leaves)] = np.arange(len(splits) + len(self.leaves))
        sides = 2 * self.feature[splits].astype(np.int64) + self.missing_left[splits]
        sides, side_of = np.unique(sides, return_inverse=True)
        values = [filled(features[side // 2], -FAR if side % 2 else FAR) for side in sides.tolist()]
        position = {value: at for at, value in enumerate(dict.fromkeys(values))}
        read = np.array([position[value] for value in values], np.int64)[side_of]
        forest = Forest(number[self.roots], read, self.threshold[splits], number[self.children[splits]])
        return leaves(packed(list(position)), forest)
