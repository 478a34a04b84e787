"""Choosing the logistic penalty on the trials' validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.features.encoding import Trial
from catleaf.runtime.console import progress
from catleaf.solver.newton import Loss, Problem, row_losses

# A choice among penalties a factor of three apart needs no exact optimum.
_ROUGH = 1e-2


@dataclass
class Choice:
    c: float
    loss: float
    # One for each trial.
    solutions: list[np.ndarray]


def validation_loss(z: np.ndarray, trials: Sequence[Trial]) -> float:
    y, weight = (np.concatenate([getattr(trial.valid, name) for trial in trials]) for name in ("y", "weight"))
    return float(np.average(row_losses(z, y), weights=weight))


def choose_penalty(problems: list[Problem], valid: Sequence[Loss], path: Sequence[float]) -> Choice:
    """Walk from the strongest penalty to weaker ones, each fit starting from the last, until the loss turns up.

    C = 0 stands for the centre itself.
    """
    solutions = [problem.centre for problem in problems]
    best: Choice | None = None
    for c in progress(path, "choosing the penalty"):
        if c:
            solutions = [problem.solve(c, start, _ROUGH) for problem, start in zip(problems, solutions, strict=True)]
        losses = [rows.total(solution) for rows, solution in zip(valid, solutions, strict=True)]
        choice = Choice(c, sum(losses), solutions)
        if best is not None and choice.loss >= best.loss:
            break
        best = choice
    assert best is not None
    return best


def zero_centre(size: int, rate: float) -> np.ndarray:
    rate = min(max(rate, 1e-9), 1 - 1e-9)
    return np.append(np.zeros(size), np.log(rate / (1 - rate)))
