"""A model's predictions by compiled loops, and when those are worth setting up."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from catleaf.features.encoder import Inputs
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Rows
from catleaf.runtime.threads import in_threads
from catleaf.scoring.encoder import CompiledEncoder
from catleaf.scoring.learners import compiled_learner

# Loading numba and packing the trees take about as long as scoring so many rows without them.
_WORTH_COMPILING = 50_000
_BLOCK_ROWS = 4096


class Compiled:
    """Nothing is set up until it is used."""

    def __init__(self, model: Model) -> None:
        self.model, self.was_asked = model, False
        self._blend = replace(model.blend, learners=list(map(compiled_learner, model.blend.learners)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.model,)

    @cached_property
    def encoder(self) -> CompiledEncoder:
        return CompiledEncoder(self.model.encoder, [one.feature for one in self.model.preparation.preparer.makers])

    def if_worthwhile(self, rows: Rows) -> np.ndarray:
        """A model that is asked twice is likely to be asked again. A first small job is done without compiling."""
        worthwhile, self.was_asked = self.was_asked or len(rows) >= _WORTH_COMPILING, True
        return (self if worthwhile else self.model).predictions(rows)

    def predictions(self, rows: Rows) -> np.ndarray:
        """Exactly those of the model."""
        encoder = self.encoder

        def of_block(start: int) -> np.ndarray:
            return self.of_features(encoder.by_feature(rows.take(slice(start, start + _BLOCK_ROWS))))

        starts = range(0, max(len(rows), 1), _BLOCK_ROWS)
        # The first block packs the learners, which the threads then share.
        return np.concatenate([of_block(0), *in_threads(of_block, starts[1:], len(starts) > 2)])

    def of_features(self, by_feature: np.ndarray) -> np.ndarray:
        return self._blend.predictions(Inputs(self.model.encoder, by_feature.T))
