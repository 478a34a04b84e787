"""The linear model with no sparse matrix in between. It adds its terms in the same order."""

import numpy as np

from catleaf.core.kernels import kernel
from catleaf.core.kernels.control import Variable, cases, loop
from catleaf.core.kernels.values import Array, Span, as_value, at_least, at_most, where
from catleaf.features.terms import MAX_DEVIATIONS, Term, straightened


class CompiledLinear:
    def __init__(self, terms: list[Term], coefficients: np.ndarray) -> None:
        """`coefficients` has the shape (the terms' columns + 1, classes)."""
        self.features = np.array([term.feature for term in terms], np.intp)
        # The terms that take a logarithm, which no other library would round as numpy does.
        kinds = {term.kind for term in terms} & {"rate", "count"}
        self.logged = {kind: [at for at, term in enumerate(terms) if term.kind == kind] for kind in kinds}
        table = [(term.kind == "levels", term.width, term.centre, term.scale) for term in terms]
        coefficients = np.ascontiguousarray(coefficients, float)
        self.intercepts = coefficients[-1]
        self._add = _add_terms(np.array(table, float).reshape(-1, 4), coefficients, classes=len(self.intercepts))

    def scores(self, by_feature: np.ndarray) -> np.ndarray:
        """The raw scores, of shape (rows, classes), from the shape (features, rows)."""
        values = by_feature.take(self.features, axis=0).astype(np.float64)
        for kind, terms in self.logged.items():
            values[terms] = straightened(values[terms], kind)
        scores = np.zeros((values.shape[1], len(self.intercepts)))
        self._add(values, scores)
        return np.asarray(scores + self.intercepts)


@kernel
def _add_terms(terms: Array, coefficients: Array, values: Array, scores: Array, *, classes: int) -> None:
    start, every = Variable(0), Span(0, classes)
    for at in loop(0, terms.shape[0]):
        (of_levels, width, centre, scale), own = terms[at].first(4), values[at]
        for is_level in cases(of_levels, (False, True)):
            for row in loop(0, scores.shape[0]):
                value, missing = own[row], own[row].is_nan()
                if is_level:
                    column = as_value(at_most(at_least(where(missing, -1, value), -1), width - 2)) + 1
                    term = coefficients[start + column, every]
                else:
                    deviations = at_most(at_least((value - centre) / scale, -MAX_DEVIATIONS), MAX_DEVIATIONS)
                    term = where(missing, 1, deviations) * coefficients[start + missing, every]
                scores[row, every] += term
        start.set(start + as_value(width))
