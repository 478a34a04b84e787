"""A whole learner, as it would lie in catleaf/learners/: the one feature that goes most with the outcome."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import filled
from catleaf.core.saved.records import saved
from catleaf.features.encoder import Inputs
from catleaf.learners import Candidate, Learner


@saved("slope", {"feature": "json", "slope": "json"})
@dataclass
class Slope(Learner):
    feature: int
    slope: float

    @classmethod
    def of(cls, rows):
        correlations = np.array([np.corrcoef(column, rows.y)[0, 1] for column in rows.matrix.T])
        best = int(np.nanargmax(abs(correlations)))
        return cls(best, float(10 * correlations[best]))

    @classmethod
    def fit(cls, encoding, settings):
        return cls.of(encoding.training), "one slope"

    @classmethod
    def candidate(cls, encoding, settings):
        scores = [cls.of(fold.fit).score(Inputs(encoding.encoder, fold.valid.matrix)) for fold in encoding.folds]
        return Candidate("one slope", np.concatenate(scores), lambda: cls.of(encoding.training))

    def score(self, inputs):
        return self.slope * np.nan_to_num(inputs.matrix[:, self.feature].astype(float))

    def contributions(self, inputs, exact, mix=None):
        shares = np.zeros((len(inputs.matrix), inputs.matrix.shape[1] + 1))
        shares[:, self.feature] = self.score(inputs)
        return shares

    def graph(self, encoder, features):
        return [filled(features[self.feature], 0) * self.slope]
