"""A model's predictions by kernels, and when those are worth setting up."""

from copy import copy
from functools import cache, cached_property
from typing import Any

import numpy as np

from catleaf.core.threads import in_threads
from catleaf.features.encoder import Inputs
from catleaf.inference.compiled.encoder import CompiledEncoder
from catleaf.learners import Learner
from catleaf.model.fitted import Model, in_batches
from catleaf.prepare.rows import Rows

# Compiling the kernels and packing the trees take about as long as scoring so many rows without them.
_WORTH_COMPILING = 50_000
_BLOCK_ROWS = 4096


def _compiled(learner: Learner) -> Learner:
    """A copy that scores by its kernel, which is set up when it first scores."""
    twin, scorer = copy(learner), cache(learner.compiled)
    vars(twin)["score"] = lambda inputs: scorer()(inputs)
    return twin


class Compiled:
    """A model that predicts by kernels. Nothing is set up until it is used."""

    def __init__(self, model: Model) -> None:
        self.model, self.was_asked = model, False
        self._blend = model.blend.with_each_learner(_compiled)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.model,)

    @cached_property
    def encoder(self) -> CompiledEncoder:
        return CompiledEncoder(self.model.encoder, [maker.feature for maker in self.model.preparation.preparer.makers])

    def if_worthwhile(self, rows: Rows) -> np.ndarray:
        """Predicts, and compiles only for a large job or for a second one, after which more are likely."""
        worthwhile, self.was_asked = self.was_asked or len(rows) >= _WORTH_COMPILING, True
        return (self if worthwhile else self.model).predictions(rows)

    def predictions(self, rows: Rows) -> np.ndarray:
        """Exactly the model's own predictions."""
        parts = []
        # Text is read in large batches, since each one looks up all of the column's terms.
        for features in map(self.encoder.by_feature, in_batches(self.model.encoder, rows)):
            first, *others = np.split(features, range(_BLOCK_ROWS, features.shape[1], _BLOCK_ROWS), axis=1)
            # The first block packs the learners, which the threads then share.
            parts += [self.of_features(first), *in_threads(self.of_features, others, len(others) > 1)]
        return np.concatenate(parts)

    def of_features(self, by_feature: np.ndarray) -> np.ndarray:
        return self._blend.predictions(Inputs(self.model.encoder, np.ascontiguousarray(by_feature).T))
