"""Whether two samples differ by more than luck. Drift needs that, and also a difference large enough to matter."""

import numpy as np
from numpy.typing import ArrayLike

# Luck gives this much evidence with a chance below exp(-18), about 1e-8, whatever the number of rows. That leaves room
# for many cuts of many columns in thousands of batches.
SURE = 18.0


def evidence(hits: ArrayLike, rows: ArrayLike, known_hits: ArrayLike, known_rows: ArrayLike) -> np.ndarray:
    """The log likelihood ratio of two binomial samples having their own rates, against one that they share."""
    hits, rows, known_hits, known_rows = map(np.asarray, (hits, rows, known_hits, known_rows))
    pooled = _fit(hits + known_hits, rows + known_rows)
    return np.asarray(_fit(hits, rows) + _fit(known_hits, known_rows) - pooled)


def evidence_of_mix(counts: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The evidence for several bins on the last axis, brought to the scale of two by Laurent and Massart's bound."""

    def fit(some: np.ndarray) -> np.ndarray:
        return np.asarray(_x_log_x(some).sum(axis=-1) - _x_log_x(some.sum(axis=-1)))

    ratio, freedom = fit(counts) + fit(known) - fit(counts + known), max(int(np.count_nonzero(known)) - 2, 0)
    # It solves ratio = freedom / 2 + sqrt(freedom x) + x.
    return np.asarray(np.maximum(np.sqrt(np.maximum(ratio - freedom / 4, 0)) - freedom**0.5 / 2, 0) ** 2)


def shares(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1))


def rose(hits: float, rows: float, known_hits: float, known_rows: float, least: float) -> bool:
    """Whether a share is surely higher than it was, and by `least` or more."""
    if not rows or not known_rows or hits / rows - known_hits / known_rows < least:
        return False
    return bool(evidence(hits, rows, known_hits, known_rows) >= SURE)


def _fit(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.asarray(_x_log_x(hits) + _x_log_x(rows - hits) - _x_log_x(rows))


def _x_log_x(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts * np.log(np.maximum(counts, 1e-300)))
