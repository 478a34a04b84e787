"""Choosing the penalty on the folds' validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.core.console import progress
from catleaf.core.threads import stop_if_unwanted
from catleaf.learners.solvers.newton import Loss, Problem

# A choice among penalties a factor of three apart needs no exact optimum.
_TOLERANCE = 1e-2


@dataclass
class ChosenPenalty:
    c: float
    loss: float
    # One for each fold.
    solutions: list[np.ndarray]


def choose_penalty(problems: list[Problem], valid: Sequence[Loss], path: Sequence[float]) -> ChosenPenalty:
    """Walk from the strongest penalty to weaker ones, each fit starting from the last, until the loss turns up.

    C = 0 stands for the centre itself.
    """
    solutions = [problem.centre for problem in problems]
    best: ChosenPenalty | None = None
    for c in progress(path, "choosing the penalty"):
        stop_if_unwanted()
        if c:
            solutions = [
                problem.solve(c, start, _TOLERANCE) for problem, start in zip(problems, solutions, strict=True)
            ]
        losses = [rows.total(solution) for rows, solution in zip(valid, solutions, strict=True)]
        choice = ChosenPenalty(c, sum(losses), solutions)
        if best is not None and choice.loss >= best.loss:
            break
        best = choice
    assert best is not None
    return best
