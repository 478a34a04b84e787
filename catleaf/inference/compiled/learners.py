"""Each learner, with a compiled loop behind its `score`. They are quickest on a matrix that is stored by feature."""

from functools import cached_property

import numpy as np

from catleaf.features.encoder import Inputs
from catleaf.learners import Learner
from catleaf.learners.compiled.linear import CompiledLinear
from catleaf.learners.compiled.network import CompiledNetwork
from catleaf.learners.extra_trees import ExtraTrees
from catleaf.learners.logistic import Linear
from catleaf.learners.network import Network
from catleaf.learners.xgboost import Trees
from catleaf.trees.compiled.packed import Packed
from catleaf.trees.compiled.walk import Walk


class CompiledTrees(Trees):
    @cached_property
    def _packed(self) -> Packed:
        return Packed.of(self.ensembles)

    def score(self, inputs: Inputs) -> np.ndarray:
        if self.on_leaves:
            return super().score(inputs)
        scores = self._packed.mean(inputs.by_feature)
        return scores if scores.shape[1] > 1 else scores[:, 0]


class CompiledExtraTrees(ExtraTrees):
    @cached_property
    def _walk(self) -> Walk:
        return Walk.of(self.trees, self.trees.roots)

    def _means(self, inputs: Inputs) -> np.ndarray:
        return self.trees.mean_of(self._walk.source.take(self._walk.run(inputs.by_feature)[0]))


_COMPILED: dict[type, type] = {
    Trees: CompiledTrees,
    ExtraTrees: CompiledExtraTrees,
    Linear: CompiledLinear,
    Network: CompiledNetwork,
}


def compiled_learner(learner: Learner) -> Learner:
    """A kind that has no compiled loop stays as it is."""
    return _COMPILED[type(learner)](**vars(learner)) if type(learner) in _COMPILED else learner
