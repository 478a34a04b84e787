"""One tree as arrays, and its translations from scikit-learn and to xgboost's JSON."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

_NO_PARENT = 2**31 - 1


@dataclass
class Tree:
    """A row goes left if its float32 value is below `threshold`. In a leaf, `threshold` holds the value."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    cover: np.ndarray
    gain: np.ndarray

    @cached_property
    def parents(self) -> np.ndarray:
        parents = np.full(len(self.left), _NO_PARENT)
        splits = np.flatnonzero(self.left >= 0)
        parents[self.left[splits]] = parents[self.right[splits]] = splits
        return parents

    @cached_property
    def leaves(self) -> np.ndarray:
        """Leaf nodes. Pruning leaves dead nodes behind, which have no parent."""
        attached = (self.parents != _NO_PARENT) | (np.arange(len(self.left)) == 0)
        return np.flatnonzero((self.left < 0) & attached)

    def path(self, node: int) -> list[tuple[int, bool]]:
        """From the root down: each split on the way to `node`, and whether the way goes left."""
        steps = []
        while node:
            steps.append((int(self.parents[node]), bool(self.left[self.parents[node]] == node)))
            node = steps[-1][0]
        return steps[::-1]

    def with_leaf_values(self, values: np.ndarray) -> "Tree":
        threshold = self.threshold.copy()
        threshold[self.leaves] = values
        return replace(self, threshold=threshold)

    @classmethod
    def from_xgboost(cls, tree: dict[str, Any]) -> "Tree":
        return cls(**{field: np.array(tree[key], kind) for field, (key, kind) in _XGBOOST_KEYS.items()})

    def to_xgboost(self, position: int, n_features: int) -> dict[str, Any]:
        nodes = len(self.left)
        return {
            **{key: getattr(self, field).astype(kind).tolist() for field, (key, kind) in _XGBOOST_KEYS.items()},
            **{key: [] for key in ("categories", "categories_nodes", "categories_segments", "categories_sizes")},
            "id": position,
            "base_weights": np.where(self.left < 0, self.threshold, 0.0).tolist(),
            "parents": self.parents.tolist(),
            "split_type": [0] * nodes,
            "tree_param": {
                "num_deleted": "0",
                "num_feature": str(n_features),
                "num_nodes": str(nodes),
                "size_leaf_vector": "1",
            },
        }

    def renumbered(self) -> "Tree":
        """Breadth first and without dead nodes: xgboost takes a right child to follow the left one."""
        order = [0]
        for node in order:
            if self.left[node] >= 0:
                order += [self.left[node], self.right[node]]
        new = np.full(len(self.left) + 1, -1)
        new[order] = np.arange(len(order))
        moved = Tree(**{field: getattr(self, field)[order] for field in _XGBOOST_KEYS})
        return replace(moved, left=new[moved.left], right=new[moved.right])

    @classmethod
    def from_sklearn(cls, tree: Any, values: np.ndarray, missing_as: float | None = None) -> "Tree":
        """`missing_as` is the number that stood for a missing or absent value in training."""
        leaf = tree.children_left < 0
        # scikit-learn goes left at x <= t, which for a float32 x is x < the next float32 above t.
        bound = np.minimum(tree.threshold, np.finfo(np.float32).max / 2)
        rounded = bound.astype(np.float32)
        above = np.where(rounded > bound, rounded, np.nextafter(rounded, np.float32(np.inf)))
        loss = tree.impurity * tree.weighted_n_node_samples
        return cls(
            left=tree.children_left,
            right=tree.children_right,
            feature=np.where(leaf, 0, tree.feature),
            threshold=np.where(leaf, values, above).astype(np.float32),
            missing_left=tree.missing_go_to_left if missing_as is None else missing_as <= tree.threshold,
            cover=tree.weighted_n_node_samples,
            gain=np.where(leaf, 0, loss - loss[tree.children_left] - loss[tree.children_right]),
        )


_XGBOOST_KEYS = {
    "left": ("left_children", np.int32),
    "right": ("right_children", np.int32),
    "feature": ("split_indices", np.int32),
    "threshold": ("split_conditions", np.float32),
    "missing_left": ("default_left", np.uint8),
    "cover": ("sum_hessian", np.float32),
    "gain": ("loss_changes", np.float32),
}
