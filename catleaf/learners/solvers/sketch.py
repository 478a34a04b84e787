"""A Hessian of indicators estimated from a sample of the rows, to precondition conjugate gradients.

Leaves are collinear: each tree's add up to one, and trees repeat one another's splits. Along those directions
the Hessian is the penalty alone, so scaling by the diagonal needs a thousand steps where this needs dozens:
any sample of the rows has the same collinearities.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.core.threads import one_blas_thread

_MAX_COEFFICIENTS = 6500
_CHUNK_ROWS = 1024


def sketch_rows(rows: int) -> int:
    """The number of rows to sample.

    A leaf too rare for the sample costs steps, and the more rows there are, the more such a leaf weighs.
    """
    return min(max(rows // 64, 4096), 60_000)


def products_worth_a_sketch(rows: int, coefficients: int) -> float:
    """About as many products with the design as take half the time that the sketch takes."""
    if coefficients > _MAX_COEFFICIENTS:
        return np.inf
    return (coefficients * (sketch_rows(rows) + coefficients) + 5e6) / (4 * rows)


@dataclass
class HessianSketch:
    # How many sampled rows have each pair of indicators, the intercept among them.
    counts: np.ndarray
    spacing: float

    @classmethod
    def of(cls, sample: Any, spacing: float) -> "HessianSketch":
        from scipy.linalg.blas import ssyrk

        size = sample.shape[1] + 1
        counts = np.zeros((size, size), np.float32, order="F")
        for start in range(0, sample.shape[0], _CHUNK_ROWS):
            chunk = sample[start : start + _CHUNK_ROWS].astype(np.float32).toarray()
            # Whole numbers add up exactly, in whatever order BLAS's threads take them.
            ssyrk(1, np.column_stack([chunk, np.ones(len(chunk), np.float32)]).T, 1, counts, overwrite_c=True)
        return cls(counts.astype(np.min_scalar_type(sample.shape[0])), spacing)

    def inverse(self, penalty: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        from scipy.linalg import cholesky
        from scipy.linalg.blas import dtrsv

        hessian = np.multiply(self.counts, self.spacing, dtype=np.float64)
        # The floor keeps the factorisation standing under a penalty too weak for floating point.
        np.fill_diagonal(hessian, hessian.diagonal() + np.maximum(penalty, 1e-6 * self.spacing))
        with one_blas_thread():
            upper = cholesky(hessian, overwrite_a=True, check_finite=False)
        return lambda residual: np.asarray(dtrsv(upper, dtrsv(upper, residual, trans=1)))
