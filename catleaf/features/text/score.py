"""A text's score: a ridge regression of each outcome on its terms, cross-fitted.

Least squares ranks texts as well as logistic regression does, and the learners after it set the scale. It also lets
the rows of one text be summed, and every fold and outcome be solved in the same passes over the matrix. Each is a
column of its own that starts from zero, so none sees a label that it should not.

With X the centred terms, W the rows' weights and S a diagonal of scales, a column solves

    (S X' W X S + penalty I) b = S X' W y

by a few steps of conjugate gradients, and a term's weight is S b. A term's scale rises with its rarity, and with how
clearly it goes with the outcome by itself in that column's rows.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from catleaf.features.schemes import CrossFit
from catleaf.features.text.bag import Bag, TermWeights
from catleaf.prepare.rows import Examples
from catleaf.prepare.texts import Texts
from catleaf.validation.split import Fold

_PENALTIES = (1.0, 2.5, 6.0, 20.0)
_FEW_ROWS = 4000
_FITTED_TERMS, _SAVED_TERMS = 100_000, 20_000
_STEPS, _STEP_CELLS = (10, 20), 4e6
# Columns are solved in batches of at most this many cells.
_BATCH_CELLS = 10_000_000
_TINY = 1e-20


def fit_score(texts: Texts, examples: Examples, penalty: float, seed: int) -> tuple[TermWeights, np.ndarray]:
    """The score of new rows, and the training rows' own, of the shape (rows, outcomes)."""
    plan = _plan(examples, seed)

    def work() -> tuple[TermWeights, np.ndarray]:
        ridge, folds = _Ridge(texts, plan), list(plan.visible_rows())
        *solved, whole = ridge.solve([*((visible, penalty) for _, visible in folds), (slice(None), penalty)])
        values = np.empty(ridge.outcomes.shape)
        for (rows, _), solution in zip(folds, solved, strict=True):
            values[rows] = solution.scores[ridge.text[rows]]
        return ridge.to_save(whole), values

    # The choice of features, the encoder and each booster's refit all ask for the same rows.
    given = b"".join(array.tobytes() for array in (texts.places, examples.y, examples.weight, plan.folds))
    return texts.corpus.once((hashlib.sha256(given).digest(), examples.split_by, plan.scheme, penalty), work)


def choose_penalty(texts: Texts, examples: Examples, seed: int) -> float:
    """The penalty whose scores correlate best with the outcomes of rows that they were not fitted on."""
    plan = _plan(examples, seed)
    ridge, folds = _Ridge(texts, plan), list(plan.visible_rows())
    tried: list[Fold] = folds[-1:] if len(examples) > _FEW_ROWS else folds[-5:]
    rows = np.concatenate([rows for rows, _ in tried])
    weight = examples.weight[rows, None] * (ridge.text[rows, None] >= 0)
    y = ridge.outcomes[rows] - (weight * ridge.outcomes[rows]).sum(axis=0) / (weight.sum() + _TINY)
    solved = iter(ridge.solve([(visible, penalty) for penalty in _PENALTIES for _, visible in tried]))
    explained = []
    for _ in _PENALTIES:
        scores = np.nan_to_num(np.concatenate([next(solved).scores[ridge.text[held]] for held, _ in tried]))
        slope = np.maximum(0, (weight * scores * y).sum(axis=0))
        explained.append((slope**2 / ((weight * scores**2).sum(axis=0) + _TINY)).sum())
    return _PENALTIES[int(np.argmax(explained))]


def _plan(examples: Examples, seed: int) -> CrossFit:
    """Plan the cross-fitting, always in folds, whichever scheme the statistics use.

    In time, the first fold has nothing to learn from.
    """
    folds = 10 if len(examples) <= _FEW_ROWS or examples.split_by == "time" else 5
    return CrossFit.in_folds(examples, seed, folds)


@dataclass
class _Solution:
    # Each has a column for each outcome. The scores have a row for each text, and a last one for a missing text.
    weights: np.ndarray
    offsets: np.ndarray
    scores: np.ndarray


class _Ridge:
    def __init__(self, texts: Texts, plan: CrossFit) -> None:
        bag, codes, examples = Bag.of(texts), texts.codes, plan.examples
        used = np.unique(codes[codes >= 0])
        self.text = np.where(codes < 0, -1, np.searchsorted(used, codes))
        self.outcomes, self.weight = np.column_stack(examples.task.outcomes(examples.y)), examples.weight
        # A term of one text says nothing about another.
        with_piece = bag.rows_with(used)
        with_term = np.minimum(bag.spelling.sign().T @ with_piece, len(used))
        kept = np.sort(np.argsort(-with_term, kind="stable")[: min(_FITTED_TERMS, np.count_nonzero(with_term > 1))])
        spelling = bag.spelling[:, kept]
        pieces = np.flatnonzero(np.diff(spelling.indptr) * with_piece)
        self.counts, self.spelling = (
            factor.astype(np.float32) for factor in (bag.counts[used][:, pieces], spelling[pieces])
        )
        self.squares = self.counts.power(2), self.spelling.power(2)
        self.terms, self.texts_with = bag.terms.take(kept), with_term[kept]
        self.isolated = bool(plan.isolated.any())

    def solve(self, problems: list[tuple[np.ndarray | slice, float]]) -> list[_Solution]:
        """Solve for each pair of some rows to fit and a penalty."""
        size = max(1, _BATCH_CELLS // (self.outcomes.shape[1] * (1 + max(*self.counts.shape, len(self.terms)))))
        return [
            solution
            for start in range(0, len(problems), size)
            for solution in self._together(problems[start : start + size])
        ]

    def _together(self, problems: list[tuple[np.ndarray | slice, float]]) -> list[_Solution]:
        width = self.outcomes.shape[1]
        sums = zip(*(self._sums(rows) for rows, _ in problems), strict=True)
        weight, residual, variance = (np.hstack(parts).astype(np.float32) for parts in sums)
        total, penalty = (
            weight.sum(axis=0) + _TINY,
            np.repeat([strength for _, strength in problems], width).astype(np.float32),
        )
        gradient, squares = self._transposed(residual), self.squares[1].T @ (self.squares[0].T @ weight)
        scale = self._rarity(weight) * np.sqrt(0.5 + np.abs(gradient) / np.sqrt(squares * variance + _TINY))
        # So that the average text has length one, and a penalty means the same on every column.
        scale *= np.sqrt(total / (_dots(scale**2, squares) + _TINY))

        def centred(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scores = self.counts @ (self.spelling @ (scale * coefficients))
            offsets = -_dots(weight, scores) / total
            return scores + offsets, offsets

        solution, left = np.zeros_like(gradient), scale * gradient
        # Terms overlap so much that the diagonal's root is a better preconditioner than the diagonal.
        easing = (scale**2 * squares + penalty) ** -0.5
        direction = easing * left
        size = _dots(left, direction)
        for _ in range(int(np.clip(_STEP_CELLS / (self.counts.nnz + self.spelling.nnz + 1), *_STEPS))):
            product = scale * self._transposed(weight * centred(direction)[0]) + penalty * direction
            length = size / (_dots(direction, product) + _TINY)
            solution += length * direction
            left -= length * product
            before, size = size, _dots(left, eased := easing * left)
            direction = eased + size / (before + _TINY) * direction
        scores, offsets = centred(solution)
        parts = scale * solution, offsets, np.vstack([scores, np.full(len(offsets), np.nan, np.float32)])
        return list(map(_Solution, *(np.split(part, len(problems), axis=-1) for part in parts)))

    def _rarity(self, weight: np.ndarray) -> np.ndarray:
        """Each term's scale by its rarity, from the texts' weights in each column. It is 0 for a term of one text."""
        texts, with_term = np.array(len(weight)), self.texts_with[:, None]
        if self.isolated:
            texts = np.count_nonzero(weight, axis=0)
            with_term = np.minimum(self.spelling.sign().T @ (self.counts.sign().T @ np.sign(weight)), texts)
        rarity = np.sqrt(1 + np.log(np.maximum(texts, 1) / np.maximum(with_term, 1)))
        return np.asarray(rarity * (with_term > 1), np.float32)

    def _sums(self, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each text's weight and summed deviation from the mean outcome, and the variance. A column an outcome."""
        slot, slots = self.text[rows] + 1, self.counts.shape[0] + 1
        weight = self.weight[rows, None] * (slot[:, None] > 0)
        share = weight / (weight.sum() + _TINY)
        deviations = self.outcomes[rows] - (share * self.outcomes[rows]).sum(axis=0)
        sums = np.column_stack(
            [np.bincount(slot, amounts, slots)[1:] for amounts in (*weight.T, *(weight * deviations).T)]
        )
        return np.broadcast_to(sums[:, :1], sums[:, 1:].shape), sums[:, 1:], (share * deviations**2).sum(axis=0)

    def _transposed(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.spelling.T @ (self.counts.T @ values))

    def to_save(self, solution: _Solution) -> TermWeights:
        """The terms that move the scores most."""
        worth = np.square(solution.weights).sum(axis=1) * self.texts_with
        kept = np.argsort(-worth, kind="stable")[:_SAVED_TERMS]
        return TermWeights.to_save(self.terms.take(kept), solution.weights[kept], solution.offsets)


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->j", left, right))
