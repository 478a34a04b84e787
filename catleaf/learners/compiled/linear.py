"""The linear model with no sparse matrix in between. It adds its terms in the same order."""

import numpy as np

from catleaf.core.threads import compiled
from catleaf.features.terms import MAX_DEVIATIONS, Term, straightened


class CompiledLinear:
    def __init__(self, terms: list[Term], coefficients: np.ndarray) -> None:
        """`coefficients` has the shape (the terms' columns + 1, classes)."""
        self.features = np.array([term.feature for term in terms], np.intp)
        # The terms that take a logarithm, which numba would round otherwise than numpy.
        kinds = {term.kind for term in terms} & {"rate", "count"}
        self.logged = {kind: [at for at, term in enumerate(terms) if term.kind == kind] for kind in kinds}
        table = [(term.kind == "levels", term.width, term.centre, term.scale) for term in terms]
        self.terms, self.coefficients = np.array(table, float).reshape(-1, 4), np.asarray(coefficients, float)

    def scores(self, by_feature: np.ndarray) -> np.ndarray:
        """The raw scores, of shape (rows, classes), from the shape (features, rows)."""
        values = by_feature.take(self.features, axis=0).astype(np.float64)
        for kind, terms in self.logged.items():
            values[terms] = straightened(values[terms], kind)
        scores = np.zeros((values.shape[1], self.coefficients.shape[1]))
        compiled(_add_terms)(values, self.terms, self.coefficients, MAX_DEVIATIONS, scores)
        return scores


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
            for output in range(scores.shape[1]):
                scores[row, output] += value * coefficients[start + column, output]
        start += width
    for row in range(len(scores)):
        for output in range(scores.shape[1]):
            scores[row, output] += coefficients[start, output]
