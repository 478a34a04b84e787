"""The objective that a task is fitted with, and the settings that mean nothing for it."""

from dataclasses import replace

import numpy as np

from catleaf.core.console import log
from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block
from catleaf.features.quick import validation_loss
from catleaf.prepare.rows import Examples
from catleaf.tasks import Task
from catleaf.tasks.regression import POWERS, Regression
from catleaf.validation.split import validation_folds

_SKEWED = 0.75
_SAMPLE_ROWS = 20_000


def require_two_outcomes(task: Task, setting: str, default: float) -> None:
    if task.name != "binary":
        kind = "a number" if task.name == "regression" else "several classes"
        raise CatleafError(f"{setting} needs two outcomes, not {kind}. Set it to {default}.")


def require_meaning(task: Task, settings: Settings) -> None:
    objective = settings.gb.objective
    if settings.encode.keep_negatives < 1:
        require_two_outcomes(task, "encode.keep_negatives (--keep-negatives)", 1)
    if objective in POWERS and task.name != "regression" and (objective, task.name) != ("squared", "binary"):
        raise CatleafError(f"gb.objective={objective} is for a number, and the target has classes. Set it to auto.")


def with_objective(blocks: list[Block], examples: Examples, settings: Settings, lowest: float | None = None) -> Task:
    """For a skewed number that is never negative, the deviance under which quick models have the least error.

    `lowest` is the least value that the learners may meet, if that is not the least of the examples.
    """
    task, y, asked = examples.task, examples.y, settings.gb.objective
    if not isinstance(task, Regression):
        return task
    lowest = y.min() if lowest is None else lowest
    possible = list(POWERS)[: 1 if lowest < 0 else 3 if lowest == 0 else 4]
    if asked in POWERS and asked not in possible:
        raise CatleafError(f"gb.objective={asked} cannot fit the target, which goes down to {lowest:g}. Use auto.")
    if asked in POWERS:
        return task.with_deviance(asked)
    if len(possible) == 1 or settings.gb.engine != "xgboost" or np.mean(task.fitted(y) ** 3) < _SKEWED:
        return task
    sample = examples.take(np.sort(np.random.RandomState(0).permutation(len(y))[:_SAMPLE_ROWS]))
    if not (folds := validation_folds(sample, settings.loo.seed)):
        return task
    tasks = [task.with_deviance(name) for name in possible]
    losses = [validation_loss(blocks, replace(sample, task=task), folds, settings) for task in tasks]
    chosen = tasks[int(np.argmin(losses))]
    log.info("the target is skewed, and the %s objective validated best of %d", chosen.deviance, len(tasks))
    return chosen
