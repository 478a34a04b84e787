"""Penalised logistic regression by Newton's method with conjugate gradients.

The objective is scikit-learn's, divided by C, with a centre of the caller's choice:

    sum_i w_i [log(1 + exp(z_i)) - y_i z_i] + |b - centre|^2 / (2 C),    z = X b + intercept.

With p = sigmoid(z), its gradient is X'(w (p - y)) + (b - centre) / C and its Hessian is
X' diag(w p (1 - p)) X + I / C. Each Newton step is solved roughly, using only products with X and X',
so X may be any linear map. The intercept is the last coefficient and has no penalty.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from catleaf.core.errors import warn
from catleaf.trees.ensemble import to_probability

_MAX_NEWTON_STEPS = 100
_MAX_CG_STEPS = 250


class Design(Protocol):
    def times(self, coefficients: np.ndarray) -> np.ndarray: ...

    def transposed_times(self, values: np.ndarray) -> np.ndarray: ...

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        """The transposed product with every entry squared: the Hessian's diagonal."""


@dataclass
class SparseDesign:
    matrix: Any

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix @ coefficients)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix.T @ values)

    @cached_property
    def _squares(self) -> Any:
        return type(self.matrix)(
            (np.square(self.matrix.data), self.matrix.indices, self.matrix.indptr), self.matrix.shape
        )

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._squares.T @ values)


@dataclass
class Problem:
    design: Design
    y: np.ndarray
    weight: np.ndarray
    # The coefficients that the penalty pulls toward, then a first guess at the intercept.
    centre: np.ndarray

    def solve(self, c: float, start: np.ndarray | None = None, tolerance: float = 1e-6) -> np.ndarray:
        """Stop when a step lowers the objective by less than `tolerance` of it."""
        penalty = np.append(np.full(len(self.centre) - 1, 1 / c), 0.0)
        b = (self.centre if start is None else start).copy()
        z = scores(self.design, b)
        value = self._objective(z, b, penalty)
        for _ in range(_MAX_NEWTON_STEPS):
            p = to_probability(z, "logit")
            gradient = self._transposed(self.weight * (p - self.y)) + penalty * (b - self.centre)
            step, change = self._newton_step(gradient, self.weight * p * (1 - p), penalty, tolerance**0.2)
            size, slope = 1.0, _dot(gradient, step)
            while (new := self._objective(z + size * change, b + size * step, penalty)) > value + 1e-4 * size * slope:
                size /= 2
                if size < 1e-10:
                    return b
            b, z, gain, value = b + size * step, z + size * change, value - new, new
            if gain <= tolerance * value:
                return b
        warn(f"The logistic regression did not converge in {_MAX_NEWTON_STEPS} steps at C={c:g}. Lower train.C.")
        return b

    def _objective(self, z: np.ndarray, b: np.ndarray, penalty: np.ndarray) -> float:
        return _dot(self.weight, row_losses(z, self.y)) + _dot(penalty, np.square(b - self.centre)) / 2

    def _transposed(self, values: np.ndarray) -> np.ndarray:
        return np.append(self.design.transposed_times(values), values.sum())

    def _newton_step(
        self, gradient: np.ndarray, curvature: np.ndarray, penalty: np.ndarray, roughness: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The step, and the change that it makes to the scores."""
        diagonal = np.append(self.design.squares_times(curvature), curvature.sum()) + penalty + 1e-12
        step, change, residual = np.zeros(len(gradient)), np.zeros(len(curvature)), -gradient
        direction = residual / diagonal
        size, gained = _dot(residual, direction), 0.0
        for count in range(1, _MAX_CG_STEPS + 1):
            moved = scores(self.design, direction)
            bent = self._transposed(curvature * moved) + penalty * direction
            if (bend := _dot(direction, bent)) <= 0:
                break
            length = size / bend
            step += length * direction
            change += length * moved
            residual -= length * bent
            gained += length * size
            # Nash's rule: stop once a step adds much less than the average step did.
            if count * length * size < roughness * gained:
                break
            scaled = residual / diagonal
            previous, size = size, _dot(residual, scaled)
            direction = scaled + size / previous * direction
        return step, change


def scores(design: Design, coefficients: np.ndarray) -> np.ndarray:
    return np.asarray(design.times(coefficients[:-1]) + coefficients[-1])


def row_losses(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - y * z)


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    # BLAS splits a long sum among its threads, and the result would then depend on their number.
    return float(np.einsum("i,i->", left, right))
