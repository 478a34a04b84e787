"""The linear model with no sparse matrix in between. It adds its terms in the same order."""

from functools import cached_property

import numpy as np

from catleaf.core.threads import compiled
from catleaf.features.encoder import Inputs
from catleaf.learners.logistic import MAX_DEVIATIONS, Linear, straightened


class CompiledLinear(Linear):
    @cached_property
    def _features(self) -> np.ndarray:
        return np.array([term.feature for term in self.terms], np.intp)

    @cached_property
    def _bent(self) -> dict[str, list[int]]:
        """The terms that take a logarithm, which numba would round otherwise than numpy."""
        kinds = {term.kind for term in self.terms} & {"rate", "count"}
        return {kind: [at for at, term in enumerate(self.terms) if term.kind == kind] for kind in kinds}

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        terms = [(term.kind == "levels", term.width, term.centre, term.scale) for term in self.terms]
        return np.array(terms, float).reshape(-1, 4), np.asarray(self.coefficients, float).reshape(-1, self.width)

    def score(self, inputs: Inputs) -> np.ndarray:
        values = inputs.by_feature.take(self._features, axis=0).astype(np.float64)
        for kind, terms in self._bent.items():
            values[terms] = straightened(values[terms], kind)
        scores = np.zeros((values.shape[1], self._tables[1].shape[1]))
        compiled(_add_terms)(values, *self._tables, MAX_DEVIATIONS, scores)
        return scores if scores.shape[1] > 1 else scores[:, 0]


def _add_terms(
    values: np.ndarray, terms: np.ndarray, coefficients: np.ndarray, most: float, scores: np.ndarray
) -> None:
    start = 0
    for at in range(len(terms)):
        of_levels, width, centre, scale = terms[at, 0], int(terms[at, 1]), terms[at, 2], terms[at, 3]
        for row in range(len(scores)):
            if of_levels:
                column, value = min(max(int(values[at, row]) + 1, 0), width - 1), 1.0
            elif np.isnan(values[at, row]):
                column, value = 1, 1.0
            else:
                column, value = 0, min(max((values[at, row] - centre) / scale, -most), most)
            for own in range(scores.shape[1]):
                scores[row, own] += value * coefficients[start + column, own]
        start += width
    for row in range(len(scores)):
        for own in range(scores.shape[1]):
            scores[row, own] += coefficients[start, own]
