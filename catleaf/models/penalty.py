"""Choosing the logistic penalty on the trials' validation rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.core.console import progress
from catleaf.encode.step import Trial
from catleaf.models.solver import Design, Problem, row_losses, scores

# A choice among penalties a factor of three apart needs no exact optimum.
_ROUGH = 1e-2


@dataclass
class Choice:
    c: float
    loss: float
    # On the trials' validation rows, end to end.
    scores: np.ndarray
    solution: np.ndarray


def validation_loss(z: np.ndarray, trials: Sequence[Trial]) -> float:
    y, weight = (np.concatenate([getattr(trial.valid, name) for trial in trials]) for name in ("y", "weight"))
    return float(np.average(row_losses(z, y), weights=weight))


def choose_penalty(
    problems: list[Problem], valid: list[Design], trials: Sequence[Trial], path: Sequence[float]
) -> Choice:
    """Walk from the strongest penalty to weaker ones, each fit starting from the last, until the loss turns up.

    C = 0 stands for the centre itself.
    """
    solutions = [problem.centre for problem in problems]
    best: Choice | None = None
    for c in progress(path, "choosing the penalty"):
        if c:
            solutions = [problem.solve(c, start, _ROUGH) for problem, start in zip(problems, solutions, strict=True)]
        z = np.concatenate([scores(design, solution) for design, solution in zip(valid, solutions, strict=True)])
        choice = Choice(c, validation_loss(z, trials), z, solutions[0])
        if best is not None and choice.loss >= best.loss:
            break
        best = choice
    assert best is not None
    return best


def zero_centre(size: int, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    rate = np.clip(np.average(y, weights=weight), 1e-9, 1 - 1e-9)
    return np.append(np.zeros(size), np.log(rate / (1 - rate)))
