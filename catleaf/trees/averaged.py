"""An average of deep trees. As an xgboost model, each class would need its own copy of every tree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.tasks.shares import mixed
from catleaf.trees.nodes import Nodes


@saved("averaged_trees")
@dataclass
class AveragedTrees(Nodes):
    # Shape (nodes, outcomes): the mean of the training rows that reach the node.
    means: np.ndarray

    @classmethod
    def from_sklearn(cls, forest: Any, columns: np.ndarray) -> "AveragedTrees":
        """Convert a regressor that was fitted on these columns."""
        fitted = (estimator.tree_ for estimator in forest.estimators_)
        trees = cls.joined([cls.of_sklearn_tree(tree, means=tree.value[..., 0].astype(np.float32)) for tree in fitted])
        return replace(trees, feature=columns[trees.feature].astype(np.int32))

    @cached_property
    def baseline(self) -> np.ndarray:
        return np.asarray(self.means[self.roots].mean(axis=0, dtype=np.float64))

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The mean outcomes, of shape (rows, outcomes)."""
        totals = np.zeros((len(features), self.means.shape[1]))
        # One tree after another, as the kernel and the exports add them.
        for leaves in self.reached(features).T:
            totals += self.means.take(leaves, axis=0)
        return totals / len(self.roots)

    def contributions(self, features: np.ndarray, mix: np.ndarray | None = None) -> np.ndarray:
        """Credit each split on a row's path with the change in the mean. Shape (rows, outcomes, features).

        With `mix`, of shape (rows, outcomes), each row has one weighted sum in place of the outcomes.
        """
        shares = np.zeros((self.means.shape[1] if mix is None else 1, features.size))
        for pairs, nodes, after in self.steps(features):
            rows = pairs // len(self.roots)
            cells = rows * features.shape[1] + self.feature[nodes]
            changes = mixed(self.means[after].astype(np.float64) - self.means[nodes], mix if mix is None else mix[rows])
            for of_outcome, change in zip(shares, changes.T, strict=True):
                of_outcome += np.bincount(cells, change, features.size)
        return shares.reshape(len(shares), *features.shape).transpose(1, 0, 2) / len(self.roots)
