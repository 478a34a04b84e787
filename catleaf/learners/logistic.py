"""The task's linear model: on the leaves if there are any, or else on standardised numbers and on indicators."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catleaf.core.graph import (
    Node,
    as_node,
    dense,
    items,
    packed,
    sums,
    total,
)
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.encoder import Encoded, Encoder, Inputs
from catleaf.features.encoding import Encoding
from catleaf.features.terms import Term
from catleaf.learners import Candidate, Learner, Scorer, squeezed
from catleaf.learners.compiled.linear import CompiledLinear
from catleaf.learners.solvers.fixed_coefficients import FixedCoefficients
from catleaf.learners.solvers.leaf_weights import fit_leaf_weights, linear_model_name
from catleaf.learners.solvers.newton import Problem, RowsLoss, SparseDesign
from catleaf.learners.solvers.penalty import ChosenPenalty, choose_penalty
from catleaf.learners.xgboost import Trees
from catleaf.tasks.shares import mixed

_PATH = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_UNVALIDATED_C = 1.0


@saved("linear")
@dataclass
class Linear(Learner):
    supports_monotone = True
    terms: list[Term]
    # The intercept comes last. With several classes, each is as many side by side.
    coefficients: np.ndarray

    @property
    def width(self) -> int:
        return len(self.coefficients) // (sum(term.width for term in self.terms) + 1)

    @property
    def weight_count(self) -> float:
        return len(self.coefficients)

    @classmethod
    def fit(cls, encoding: Encoding, settings: Settings) -> tuple[Learner, str]:
        if trees := encoding.encoder.trees:
            trees, summary = fit_leaf_weights(
                encoding.task,
                trees,
                encoding.training,
                encoding.folds,
                settings.train,
                monotone=encoding.encoder.monotone,
            )
            return Trees([trees]), summary
        fit = _LinearFit(encoding, ("number", "code", "rate", "mean", "count", "flag"))
        c, start, how = settings.train.C, None, "as set"
        if c is None and encoding.folds:
            choice = fit.validate()
            c, start, how = choice.c, choice.solutions[0], "chosen on training rows"
        elif c is None:
            c, how = _UNVALIDATED_C, "too few rows to choose it"
        return fit.finish(c, start), f"{linear_model_name(encoding.task)}, C={c:g} ({how})"

    @classmethod
    def candidate(cls, encoding: Encoding, settings: Settings) -> Candidate | None:
        """Offer a fit on the raw indicators, which the boosters see only through statistics and flags."""
        # On a log the trees stop early, so it also gets the rates, which add up well on the scale of log odds.
        kinds = ("level", "rate", "mean") if encoding.in_time else ("level",)
        # Under the log link, slopes multiply. One row that is large in every way would get a wild prediction.
        fit = _LinearFit(encoding, kinds if encoding.task.link == "log" else ("number", *kinds))
        if not fit.terms:
            return None
        choice = fit.validate()
        pairs = zip(choice.solutions, encoding.folds, strict=True)
        return Candidate(
            f"a {linear_model_name(encoding.task)} on the raw indicators (C={choice.c:g})",
            np.concatenate(
                [fit.clipped(solution).score(Inputs(encoding.encoder, fold.valid.matrix)) for solution, fold in pairs]
            ),
            lambda: fit.finish(choice.c, choice.solutions[0], tolerance=1e-3),
        )

    def score(self, inputs: Inputs) -> np.ndarray:
        """The design's product with the coefficients, term by term, so that scoring need not import scipy."""
        scores = sum(self._products(inputs), np.zeros((len(inputs.matrix), self.width)))
        return squeezed(scores + self.coefficients[-self.width :])

    def _products(self, inputs: Inputs) -> Iterator[np.ndarray]:
        """Each term's part of the scores, of shape (rows, classes)."""
        by_class, start = self.coefficients.reshape(-1, self.width), 0
        for term in self.terms:
            columns, values = term.entries(inputs.matrix)
            yield values[:, None] * by_class.take(start + columns, axis=0)
            start += term.width

    def contributions(self, inputs: Inputs, exact: bool, mix: np.ndarray | None = None) -> np.ndarray:
        baseline = mixed(np.tile(self.coefficients[-self.width :], (len(inputs.matrix), 1)), mix)
        shares = np.dstack([np.zeros((*baseline.shape, inputs.matrix.shape[1])), baseline])
        for term, products in zip(self.terms, self._products(inputs), strict=True):
            shares[..., term.feature] = mixed(products, mix)
        return squeezed(shares)

    def graph(self, encoder: Encoder, features: list[Node]) -> list[Node]:
        coefficients = np.asarray(self.coefficients, np.float64).reshape(-1, self.width)
        levels, numbers, of_numbers, start = [], [], [], 0
        for term in self.terms:
            if term.kind == "levels":
                levels.append(term.level_graph(features) + start)
            else:
                numbers += term.number_graph(features)
                of_numbers += [start, start + 1]
            start += term.width
        parts = [list(map(as_node, coefficients[-1]))]
        if numbers:
            parts = [items(dense(packed(numbers), coefficients[of_numbers], coefficients[-1]))]
        if levels:
            parts.append(items(sums(packed(levels), coefficients[:-1])))
        return [total(of_class) for of_class in zip(*parts, strict=True)]

    def edges(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        return [(np.full(3, term.feature), term.centre + term.scale * np.arange(-1, 2)) for term in self.terms]

    def compiled(self) -> Scorer:
        loop = CompiledLinear(self.terms, self.coefficients.reshape(-1, self.width))
        return lambda inputs: squeezed(loop.scores(inputs.by_feature))


class _LinearFit:
    """A linear model on some of an encoding's features, to validate and then to finish."""

    def __init__(self, encoding: Encoding, kinds: tuple[str, ...]) -> None:
        self.encoding = encoding
        features = enumerate(encoding.encoder.features)
        self.terms = [Term.fit(at, feature, encoding.training) for at, feature in features if feature.kind in kinds]

    def validate(self) -> ChosenPenalty:
        folds = self.encoding.folds
        valid = [self._loss(fold.valid) for fold in folds]
        return choose_penalty([self._problem(fold.fit) for fold in folds], valid, _PATH)

    def finish(self, c: float, start: np.ndarray | None = None, tolerance: float = 1e-6) -> Linear:
        """Fit on all training rows. A slope against its constraint is fixed at zero, and the others fitted again."""
        problem = self._problem(self.encoding.training)
        solution, fixed = problem.solve(c, start, tolerance), np.zeros(len(problem.centre), bool)
        while (wrong := self._against_constraint(solution)).any():
            fixed |= wrong
            solution = replace(problem, loss=FixedCoefficients(problem.loss, fixed)).solve(
                c, np.where(fixed, 0, solution), tolerance
            )
        return Linear(self.terms, self._centred(solution))

    def _centred(self, solution: np.ndarray) -> np.ndarray:
        """Move each category's mean effect into the intercept, or its usual level would be a reason in every row."""
        rows, start = self.encoding.training, 0
        by_class = solution.reshape(-1, self.encoding.task.width).copy()
        for term in self.terms:
            if term.kind == "levels":
                shares = np.bincount(term.entries(rows.matrix)[0], rows.weight, term.width) / rows.weight.sum()
                of_levels = by_class[start : start + term.width]
                of_levels -= (mean := shares @ of_levels)
                by_class[-1] += mean
            start += term.width
        return by_class.ravel()

    def clipped(self, solution: np.ndarray) -> Linear:
        return Linear(self.terms, np.where(self._against_constraint(solution), 0, solution))

    def _against_constraint(self, solution: np.ndarray) -> np.ndarray:
        signs, starts = np.zeros(len(solution)), np.cumsum([0, *(term.width for term in self.terms)])[:-1]
        signs[starts] = [self.encoding.encoder.features[term.feature].direction for term in self.terms]
        return np.asarray(signs * solution < 0)

    def _problem(self, rows: Encoded) -> Problem:
        task = self.encoding.task
        zeros = np.zeros(task.width * sum(term.width for term in self.terms))
        centre = np.append(zeros, task.constant_score(task.mean(rows.y, rows.weight)))
        return Problem(self._loss(rows), centre, intercepts=task.width)

    def _loss(self, rows: Encoded) -> RowsLoss:
        task = self.encoding.task
        return RowsLoss(task, _design(self.terms, rows.matrix, task.width), rows.y, rows.weight)


def _design(terms: list[Term], matrix: np.ndarray, width: int) -> SparseDesign:
    from scipy.sparse import csr_array

    columns = np.empty((len(matrix), len(terms)), np.int32)
    values: Any = np.empty(columns.shape)
    start = 0
    for at, term in enumerate(terms):
        column, values[:, at] = term.entries(matrix)
        columns[:, at] = column + start
        start += term.width
    starts = np.arange(len(matrix) + 1, dtype=np.int32 if columns.size < 2**31 else np.int64) * len(terms)
    return SparseDesign(csr_array((values.ravel(), columns.ravel(), starts), shape=(len(matrix), start)), width)
