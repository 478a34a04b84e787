"""How much of some columns is left unexplained by smooth curves of others, or by the order that one of them gives."""

import numpy as np

from catleaf.validation.split import middle_ranks

# A column is suspect if what came later explains this share of it.
SUSPECT = 0.1
_KNOTS = np.linspace(0, 1, 6)


def ranked(values: np.ndarray) -> np.ndarray:
    """Ranks between 0 and 1. A blank counts as the lowest value, as a total of nothing is often left blank."""
    blank = np.isnan(values)
    return middle_ranks(np.where(blank, values[~blank].min(initial=np.inf), values))


def curves(ranks: np.ndarray) -> np.ndarray:
    """The terms of a piecewise linear curve, of shape (rows, terms)."""
    return np.asarray(np.maximum(0, 1 - np.abs(ranks[:, None] - _KNOTS) / _KNOTS[1]))


def residuals(targets: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """What least squares leaves of each target, of shape (rows, targets), with each row left out of its own fit."""
    solved = terms @ np.linalg.inv(terms.T @ terms + 0.01 * np.eye(terms.shape[1]))
    leverage = np.einsum("ij,ij->i", solved, terms)
    return np.asarray((targets - solved @ (terms.T @ targets)) / (1 - leverage)[:, None])


def neighbour_errors(targets: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Half the squared difference from the next row in the order of `by`.

    Its mean is the variance that no function of `by` explains, however sharp its steps (Rice's estimator).
    """
    # Rows come in order of age, which must not break the ties.
    shuffled = np.random.default_rng(0).permutation(len(by))
    return np.asarray(np.diff(targets[shuffled[np.argsort(by[shuffled])]], axis=0) ** 2 / 2)


def correlations_at_one_age(first: np.ndarray, second: np.ndarray, age: np.ndarray) -> np.ndarray:
    """The correlation of each of some columns with each of some others, beyond what age explains of both."""
    terms = curves(ranked(age))
    left, right = (residuals(part - part.mean(axis=0), terms) for part in (first, second))
    return np.asarray(left.T @ right / (np.outer(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0)) + 1e-9))
