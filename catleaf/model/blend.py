"""A fitted model of any kind: an average of tree ensembles, a linear model, or a blend of both."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.features.encoder import Encoder
from catleaf.features.sampling import corrected
from catleaf.learners.logistic import Linear
from catleaf.trees.ensemble import Ensemble, Link, indicators, to_probability


@dataclass
class Predictor:
    summary: str
    ensembles: list[Ensemble]
    linear: Linear | None = None
    linear_share: float = 0.0
    # The ensembles were grown on the encoder's leaf indicators, not on its features.
    on_leaves: bool = False
    # For each leaf, once the model has been updated: see online.py.
    squared_gradients: np.ndarray | None = None

    @property
    def link(self) -> Link:
        return self.ensembles[0].link if self.ensembles else "logit"

    def score(self, encoder: Encoder, matrix: np.ndarray) -> np.ndarray:
        """Log odds, or under the identity link a probability."""
        score = self.linear_share * self.linear.score(matrix) if self.linear else np.zeros(len(matrix))
        if self.ensembles and len(matrix):
            inputs = self.inputs(encoder, matrix)
            score += (1 - self.linear_share) * np.mean([one.score(inputs) for one in self.ensembles], axis=0)
        return self._corrected(score, encoder)

    def contributions(self, encoder: Encoder, matrix: np.ndarray, exact: bool) -> np.ndarray:
        """Each of the encoder's features' share of each score, then the baseline."""
        shares = np.zeros((len(matrix), matrix.shape[1] + 1))
        if self.linear:
            shares += self.linear_share * self.linear.contributions(matrix)
        if self.ensembles and len(matrix):
            inputs = self.inputs(encoder, matrix)
            own = (1 - self.linear_share) * sum(one.contributions(inputs, exact) for one in self.ensembles)
            own = np.asarray(own) / len(self.ensembles)
            by_feature = own[:, :-1] @ _features_of_leaves(encoder) if self.on_leaves else own[:, :-1]
            shares[:, : by_feature.shape[1]] += by_feature
            shares[:, -1] += own[:, -1]
        if encoder.kept_negatives < 1:
            # The correction moves the baseline, and stretches each row's other shares alike to keep their sum.
            whole, baseline = (self._corrected(one, encoder) for one in (shares.sum(axis=1), shares[:, -1]))
            moved = shares[:, :-1].sum(axis=1)
            shares[:, :-1] *= np.divide(whole - baseline, moved, np.ones(len(moved)), where=abs(moved) > 1e-9)[:, None]
            shares[:, -1] = baseline
        return shares

    def _corrected(self, score: np.ndarray, encoder: Encoder) -> np.ndarray:
        """For down-sampling."""
        if self.link == "logit" or encoder.kept_negatives == 1:
            return score + math.log(encoder.kept_negatives)
        return corrected(to_probability(score, self.link), encoder.kept_negatives)

    def inputs(self, encoder: Encoder, matrix: np.ndarray) -> Any:
        return tree_inputs(encoder, matrix, encoder.trees.leaves(matrix) if self.on_leaves and encoder.trees else None)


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
