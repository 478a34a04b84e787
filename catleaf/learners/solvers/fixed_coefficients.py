"""A loss in which some coefficients stay where they start."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.learners.solvers.newton import Loss, Point


@dataclass
class FixedCoefficients:
    """A loss with no gradient along the `fixed` coefficients.

    They must start at the penalty's centre, and the preconditioner must be diagonal: no sketch may serve.
    """

    loss: Loss
    fixed: np.ndarray

    def __len__(self) -> int:
        return len(self.loss)

    def at(self, coefficients: np.ndarray) -> Point:
        point, free = self.loss.at(coefficients), ~self.fixed
        return replace(
            point, gradient=point.gradient * free, hessian_times=lambda direction: point.hessian_times(direction) * free
        )

    def total(self, coefficients: np.ndarray) -> float:
        return self.loss.total(coefficients)
