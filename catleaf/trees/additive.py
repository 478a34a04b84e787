"""Trees whose leaves add up to a score, and their translation from and to xgboost's files."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from catleaf.trees.nodes import Nodes
from catleaf.trees.ubjson import arrays, lengths

_NO_PARENT = 2**31 - 1


@dataclass
class AdditiveTrees(Nodes):
    # Each of shape (nodes,), in float32: a leaf's score, the summed Hessian of a node's rows, and a split's gain.
    value: np.ndarray
    cover: np.ndarray
    gain: np.ndarray

    def with_leaf_values(self, values: np.ndarray) -> Self:
        value = self.value.copy()
        value[self.leaves] = values
        return replace(self, value=value)

    def shifted(self, intercepts: Any) -> Self:
        """Add a number to the first tree's leaves or, with several classes, one to each class's first tree's."""
        intercepts, value = np.atleast_1d(intercepts).astype(np.float32), self.value.copy()
        shifts = np.repeat(intercepts, self.count_by_tree(self.leaves)[: len(intercepts)])
        value[self.leaves[: len(shifts)]] += shifts
        return replace(self, value=value)

    def only_if(self, feature: int, threshold: float, below: bool) -> Self:
        """Put one split above each tree, so that it scores 0 for the rows on the other side."""
        count, at = len(self.roots), np.repeat(self.roots, 2)
        roots = self.roots + 2 * np.arange(count)
        # Each tree gains two nodes at its start: that split, and the leaf of 0.
        moved = 2 * self.roots.searchsorted(np.arange(len(self.children)), "right")
        added = np.full((2 * count, 2), -1)
        added[::2] = roots[:, None] + ([2, 1] if below else [1, 2])
        return type(self)(
            roots=roots,
            children=np.insert(np.where(self.children < 0, -1, self.children + moved[:, None]), at, added, axis=0),
            feature=np.insert(self.feature, at, feature),
            threshold=np.insert(self.threshold, at, threshold),
            missing_left=np.insert(self.missing_left, at, False),
            value=np.insert(self.value, at, 0),
            cover=np.insert(self.cover, at, self.cover[at] * np.tile([2, 1], count)),
            gain=np.insert(self.gain, at, 0),
        )

    @classmethod
    def from_sklearn(cls, tree: Any, values: np.ndarray, missing_as: float | None) -> Self:
        """Convert a fitted `tree_`, whose nodes are to predict `values`."""
        cover, left, right = tree.weighted_n_node_samples, tree.children_left, tree.children_right
        loss = tree.impurity * cover
        value, cover, gain = np.array([values, cover, np.where(left < 0, 0, loss - loss[left] - loss[right])], "f4")
        return cls.of_sklearn_tree(tree, missing_as, value=value, cover=cover, gain=gain)

    @classmethod
    def from_xgboost(cls, native: bytes) -> Self:
        """Read all trees of a model that xgboost saved as UBJSON."""
        sizes = lengths(native, "parents")
        read, roots = partial(arrays, native, counts=sizes), np.cumsum(sizes) - sizes
        children = np.column_stack([read("left_children"), read("right_children")])
        # xgboost keeps a split's threshold and a leaf's value in one array.
        conditions = read("split_conditions")
        return cls(
            roots=roots,
            children=np.where(children < 0, -1, children + roots.astype(np.int32).repeat(sizes)[:, None]),
            feature=read("split_indices").astype(np.int32),
            threshold=conditions,
            missing_left=read("default_left") > 0,
            value=conditions.copy(),
            cover=read("sum_hessian"),
            gain=read("loss_changes"),
        )

    def to_xgboost(self, n_features: int) -> list[dict[str, Any]]:
        """Write each tree breadth first, without dead nodes: xgboost takes a right child to follow the left one."""
        levels, tree_of = self.levels(self.roots)
        order = np.concatenate(levels)[np.argsort(tree_of, kind="stable")]
        # The last entry is what -1, the lack of a child or a parent, looks up.
        number, trees = np.full(len(self.children) + 1, -1), []
        for position, nodes in enumerate(np.split(order, np.cumsum(np.bincount(tree_of))[:-1])):
            number[nodes] = np.arange(len(nodes))
            left, right = number[self.children[nodes]].T
            by_key = {
                "left_children": left,
                "right_children": right,
                "parents": np.append(_NO_PARENT, number[self.parents[nodes[1:]]]),
                "split_indices": self.feature[nodes],
                "split_conditions": np.where(left < 0, self.value[nodes], self.threshold[nodes]),
                "split_type": np.zeros(len(nodes), int),
                "default_left": self.missing_left[nodes].astype(int),
                "base_weights": np.where(left < 0, self.value[nodes], 0),
                "sum_hessian": self.cover[nodes],
                "loss_changes": self.gain[nodes],
            }
            sizes = {"num_deleted": 0, "num_feature": n_features, "num_nodes": len(nodes), "size_leaf_vector": 1}
            trees.append(
                {key: values.tolist() for key, values in by_key.items()}
                | {key: [] for key in ("categories", "categories_nodes", "categories_segments", "categories_sizes")}
                | {"id": position, "tree_param": {key: str(size) for key, size in sizes.items()}}
            )
        return trees
