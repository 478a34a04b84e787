"""A fitted model of any kind: an average of tree ensembles, a linear model, or a blend of both."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.encode.encoder import Encoder
from catleaf.models.linear import Linear
from catleaf.trees.ensemble import Ensemble, Link, indicators


@dataclass
class Predictor:
    summary: str
    ensembles: list[Ensemble]
    linear: Linear | None = None
    linear_share: float = 0.0
    # The ensembles were grown on the encoder's leaf indicators, not on its features.
    on_leaves: bool = False

    @property
    def link(self) -> Link:
        return self.ensembles[0].link if self.ensembles else "logit"

    def score(self, encoder: Encoder, matrix: np.ndarray) -> np.ndarray:
        """Log odds, or under the identity link a probability."""
        score = self.linear_share * self.linear.score(matrix) if self.linear else np.zeros(len(matrix))
        if self.ensembles and len(matrix):
            inputs = tree_inputs(encoder, matrix, self._leaves(encoder, matrix))
            score += (1 - self.linear_share) * np.mean([one.score(inputs) for one in self.ensembles], axis=0)
        return score

    def contributions(self, encoder: Encoder, matrix: np.ndarray, exact: bool) -> np.ndarray:
        """Each of the encoder's features' share of each score, then the baseline."""
        shares = np.zeros((len(matrix), matrix.shape[1] + 1))
        if self.linear:
            shares += self.linear_share * self.linear.contributions(matrix)
        if self.ensembles and len(matrix):
            inputs = tree_inputs(encoder, matrix, self._leaves(encoder, matrix))
            own = (1 - self.linear_share) * sum(one.contributions(inputs, exact) for one in self.ensembles)
            own = np.asarray(own) / len(self.ensembles)
            by_feature = own[:, :-1] @ _features_of_leaves(encoder) if self.on_leaves else own[:, :-1]
            shares[:, : by_feature.shape[1]] += by_feature
            shares[:, -1] += own[:, -1]
        return shares

    def _leaves(self, encoder: Encoder, matrix: np.ndarray) -> np.ndarray | None:
        return encoder.trees.leaves(matrix) if self.on_leaves and encoder.trees else None


def tree_inputs(encoder: Encoder, matrix: np.ndarray, leaves: np.ndarray | None = None) -> Any:
    """The leaf indicators if leaves are given, or else the features that trees can use."""
    if leaves is not None and encoder.trees:
        return indicators(leaves, encoder.trees.leaf_counts)
    return np.ascontiguousarray(matrix[:, : sum(feature.kind != "level" for feature in encoder.features)])


def _features_of_leaves(encoder: Encoder) -> np.ndarray:
    """A leaf's share goes in equal parts to the splits on the way to it."""
    assert encoder.trees is not None
    paths = [
        [tree.feature[node] for node, _ in tree.path(leaf)] for tree in encoder.trees.trees for leaf in tree.leaves
    ]
    return np.array(
        [np.bincount(np.array(path, int), minlength=len(encoder.features)) / max(1, len(path)) for path in paths]
    )
