"""A penalised linear model by Newton's method with conjugate gradients.

The loss is the task's. For two outcomes the objective is scikit-learn's, divided by C, with a centre of the
caller's choice:

    sum_i w_i [log(1 + exp(z_i)) - y_i z_i] + |b - centre|^2 / (2 C),    z = X b + intercept.

With p = sigmoid(z), its gradient is X'(w (p - y)) + (b - centre) / C and its Hessian is
X' diag(w p (1 - p)) X + I / C. Each Newton step is solved roughly, using only products with X and X',
so X may be any linear map, and the rows may lie in many partitions whose sums are added up.
With several classes z has a column for each, and a row's Hessian is w (diag(p) - p p'). The intercepts, one for each
column, are the last coefficients and have no penalty.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from catleaf.core.errors import warn
from catleaf.features.sampling import spaced_rows
from catleaf.learners.solvers.sketch import HessianSketch, products_worth_a_sketch, sketch_rows
from catleaf.tasks import Task

_MAX_NEWTON_STEPS = 100
_MAX_CG_STEPS = 250


class Design(Protocol):
    @property
    def width(self) -> int:
        """The scores of one row. Above 1, scores and `values` have the shape (rows, width)."""

    def times(self, coefficients: np.ndarray) -> np.ndarray: ...

    def transposed_times(self, values: np.ndarray) -> np.ndarray: ...

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        """The transposed product with every entry squared: the Hessian's diagonal."""

    def rows(self, chosen: np.ndarray) -> Any:
        """These rows as a sparse matrix."""


@dataclass
class SparseDesign:
    """With several classes, each column has a coefficient for each class, side by side."""

    matrix: Any
    width: int = 1

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix @ (coefficients.reshape(-1, self.width) if self.width > 1 else coefficients))

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix.T @ values).ravel()

    @cached_property
    def _squares(self) -> Any:
        return type(self.matrix)(
            (np.square(self.matrix.data), self.matrix.indices, self.matrix.indptr), self.matrix.shape
        )

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._squares.T @ values).ravel()

    def rows(self, chosen: np.ndarray) -> Any:
        return self.matrix[chosen]


@dataclass
class Point:
    """The rows' summed loss around some coefficients, to second order."""

    value: float
    gradient: np.ndarray
    diagonal: np.ndarray
    hessian_times: Callable[[np.ndarray], np.ndarray]
    # Rows of the design, one for each such amount of Hessian.
    sample: Callable[[float], Any]


class Loss(Protocol):
    def __len__(self) -> int: ...

    def at(self, coefficients: np.ndarray) -> Point: ...

    def total(self, coefficients: np.ndarray) -> float: ...


@dataclass
class RowsLoss:
    task: Task
    design: Design
    y: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def at(self, coefficients: np.ndarray) -> Point:
        z = scores(self.design, coefficients)
        derivatives, weight = self.task.derivatives(self.y, z), self.weight if z.ndim == 1 else self.weight[:, None]
        hessians, p = weight * derivatives.hessian, derivatives.probabilities

        def hessian_times(direction: np.ndarray) -> np.ndarray:
            moved = scores(self.design, direction)
            if p is None:
                return self._transposed(hessians * moved)
            return self._transposed(weight * p * (moved - np.einsum("ik,ik->i", p, moved)[:, None]))

        return Point(
            _dot(self.weight, self.task.losses(self.y, z)),
            self._transposed(weight * derivatives.gradient),
            np.append(self.design.squares_times(hessians), hessians.sum(axis=0)),
            hessian_times,
            lambda spacing: self.design.rows(spaced_rows(hessians, spacing)),
        )

    def total(self, coefficients: np.ndarray) -> float:
        return _dot(self.weight, self.task.losses(self.y, scores(self.design, coefficients)))

    def __sizeof__(self) -> int:
        """The bytes of its arrays, which Dask asks for to leave large results where they are."""
        return self.y.nbytes + self.weight.nbytes + getattr(self.design, "codes", self.y).nbytes

    def _transposed(self, values: np.ndarray) -> np.ndarray:
        return np.append(self.design.transposed_times(values), values.sum(axis=0))


@dataclass
class Problem:
    loss: Loss
    # The coefficients that the penalty pulls toward, then a first guess at the intercepts.
    centre: np.ndarray
    # The design holds only zeros and ones, so a sketch may serve.
    indicators: bool = False
    intercepts: int = 1
    _products: int = 0
    _sketch: HessianSketch | None = None

    def solve(self, c: float, start: np.ndarray | None = None, tolerance: float = 1e-6) -> np.ndarray:
        """Minimise the objective, and stop when a step lowers the objective by less than `tolerance` of it."""
        penalty = np.repeat([1 / c, 0.0], [len(self.centre) - self.intercepts, self.intercepts])

        def objective(b: np.ndarray) -> tuple[float, Point]:
            point = self.loss.at(b)
            return point.value + _dot(penalty, np.square(b - self.centre)) / 2, point

        b = (self.centre if start is None else start).copy()
        value, point = objective(b)
        inverse = None
        for _ in range(_MAX_NEWTON_STEPS):
            gradient = point.gradient + penalty * (b - self.centre)
            if inverse is None and (sketch := self._sketch_if_due(point)):
                inverse = sketch.inverse(penalty)
            step, products = _newton_step(point, gradient, penalty, tolerance**0.2, inverse)
            self._products += products
            size, slope = 1.0, _dot(gradient, step)
            while (reached := objective(b + size * step))[0] > value + 1e-4 * size * slope:
                size /= 2
                if size < 1e-10:
                    return b
            b, gain, (value, point) = b + size * step, value - reached[0], reached
            if gain <= tolerance * value:
                return b
        warn(f"The linear model did not converge in {_MAX_NEWTON_STEPS} steps at C={c:g}. Lower train.C.")
        return b

    def _sketch_if_due(self, point: Point) -> HessianSketch | None:
        """The Hessian's sketch, once it is due.

        Most problems are solved before a sketch would pay, so wait until going without has proved slow.
        """
        due = self.indicators and self._products >= products_worth_a_sketch(len(self.loss), len(self.centre))
        if due and self._sketch is None and (spacing := point.diagonal[-1] / sketch_rows(len(self.loss))) > 0:
            self._sketch = HessianSketch.of(point.sample(spacing), spacing)
        return self._sketch


def _newton_step(
    point: Point,
    gradient: np.ndarray,
    penalty: np.ndarray,
    tolerance: float,
    inverse: Callable[[np.ndarray], np.ndarray] | None,
) -> tuple[np.ndarray, int]:
    """The step, and how many products with the Hessian it took."""
    diagonal = point.diagonal + penalty + 1e-12
    precondition = inverse or (lambda residual: residual / diagonal)
    step, residual = np.zeros(len(gradient)), -gradient
    direction = precondition(residual)
    size, gained = _dot(residual, direction), 0.0
    for count in range(1, _MAX_CG_STEPS + 1):
        product = point.hessian_times(direction) + penalty * direction
        if (quadratic := _dot(direction, product)) <= 0:
            break
        length = size / quadratic
        step += length * direction
        residual -= length * product
        gained += length * size
        # Nash's rule: stop once a step adds much less than the average step did.
        if count * length * size < tolerance * gained:
            break
        scaled = precondition(residual)
        previous, size = size, _dot(residual, scaled)
        direction = scaled + size / previous * direction
    return step, count


def scores(design: Design, coefficients: np.ndarray) -> np.ndarray:
    return np.asarray(design.times(coefficients[: -design.width]) + coefficients[-design.width :])


def _dot(left: np.ndarray, right: np.ndarray) -> float:
    # BLAS splits a long sum among its threads, and the result would then depend on their number.
    return float(np.einsum("i,i->", left, right))
