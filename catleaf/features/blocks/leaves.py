"""The leaf that a row reaches in each of some boosted trees.

Trees see their training rows' labels, and no cross-fitting can hide that, since leaves differ from fit to fit.
Whatever learns from them is validated in folds, whose trees never saw the rows that judge them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block, Outputs, as_matrix
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import boost


@saved("leaves")
@dataclass
class Leaves(Block):
    inputs: list[Feature]
    trees: Ensemble | None = None

    @cached_property
    def features(self) -> list[Feature]:  # type: ignore[override]
        if not self.trees:
            return []
        nodes, counts, features = self.trees.nodes, self.trees.leaf_counts.tolist(), []
        for tree, splits in enumerate(nodes.by_tree(nodes.splits)):
            sources = {name for at in nodes.feature[splits] for name in self.inputs[at].sources}
            features.append(Feature(f"tree{tree}", sorted(sources), "level", counts[tree]))
        return features

    def fit(self, examples: Examples, settings: Settings) -> tuple["Leaves", Outputs]:
        matrix, monotone = as_matrix(examples.rows.columns), [feature.direction for feature in examples.rows.features]
        trees = boost(matrix, examples.y, examples.weight, settings.gb, examples.task, monotone)
        fitted = Leaves(examples.rows.features, trees)
        return fitted, fitted.transform(examples.rows)

    def transform(self, rows: Rows) -> np.ndarray:
        assert self.trees
        return self.trees.leaves(as_matrix(rows.columns)).T

    def shares_of_inputs(self) -> np.ndarray:
        """Shape (leaves, inputs). A leaf's share of a score goes in equal parts to the splits on the way to it."""
        assert self.trees
        nodes = self.trees.nodes
        paths = [[nodes.feature[split] for split, _ in nodes.path(leaf)] for leaf in nodes.leaves]
        counts = np.array([np.bincount(np.array(path, int), minlength=len(self.inputs)) for path in paths])
        return np.asarray(counts / np.maximum(1, counts.sum(axis=1, keepdims=True)))
