"""A linear model on the leaves of boosted trees: logistic, softmax or ridge regression, as the task asks.

The penalty pulls toward the booster's own leaf values. Strong regularisation then gives the trees
alone, not a constant, so a validated penalty cannot fall far below them however many there are.
"""

from collections.abc import Sequence

import numpy as np

from catleaf.core.settings.sections import Train
from catleaf.features.encoder import Encoded
from catleaf.features.encoding import ValidationFold
from catleaf.learners.solvers.fixed_coefficients import FixedCoefficients
from catleaf.learners.solvers.leaf_design import design_of
from catleaf.learners.solvers.newton import Loss, Problem, RowsLoss
from catleaf.learners.solvers.penalty import choose_penalty
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble

_PATH = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_UNVALIDATED_C = 0.01


def loss_on_leaves(task: Task, trees: Ensemble, rows: Encoded) -> Loss:
    if rows.partitions:
        partitioned: Loss = rows.partitions.loss_on_leaves(task, trees)
        return partitioned
    assert rows.leaves is not None
    return RowsLoss(task, design_of(trees, rows.leaves), rows.y, rows.weight)


def fit_leaf_weights(
    task: Task,
    trees: Ensemble,
    rows: Encoded,
    folds: Sequence[ValidationFold],
    train: Train,
    monotone: Sequence[int] = (),
) -> tuple[Ensemble, str]:
    """Return the trees with their new leaf values, and what was done.

    A tree that splits on a monotone feature keeps its values.
    """
    # Squared-error leaves are not log odds, so they are no centre for a logistic model.
    to_trees = train.shrink_to == "trees" and trees.link == task.link
    width, name = task.width, f"{linear_model_name(task)} on the leaves"

    def problem(ensemble: Ensemble, fit: Encoded) -> Problem:
        centre = np.append(ensemble.leaf_values, ensemble.intercept)
        if not to_trees:
            centre[:-width] = 0
            centre[-width:] = ensemble.intercept if width > 1 else task.constant_score(fit.base_rate)
        if any(monotone):
            fixed = np.append(np.repeat(ensemble.splitting_on(monotone), ensemble.leaf_counts), False)
            # Near one half, log odds move four times as fast as a probability.
            centre[fixed] = ensemble.leaf_values[fixed[:-1]] * (1 if ensemble.link == task.link else 4)
            return Problem(FixedCoefficients(loss_on_leaves(task, ensemble, fit), fixed), centre)
        return Problem(loss_on_leaves(task, ensemble, fit), centre, indicators=width == 1, intercepts=width)

    c, how = train.C, "as set"
    if c is None and folds:
        c = choose_penalty(
            [problem(fold.trees, fold.fit) for fold in folds if fold.trees],
            [loss_on_leaves(task, fold.trees, fold.valid) for fold in folds if fold.trees],
            (0.0,) * to_trees + _PATH,
        ).c
        how = "chosen on training rows"
    elif c is None:
        c, how = _UNVALIDATED_C, "too few rows to choose it"
    if not c:
        return trees, f"{name}: the trees' own values validated best, and are kept"
    solution = problem(trees, rows).solve(c)
    summary = f"{name}, C={c:g} ({how}), shrunk toward {'the trees' if to_trees else 'zero'}"
    return trees.with_leaf_values(solution[:-width], solution[-width:], task.link), summary


def linear_model_name(task: Task) -> str:
    names = {"logit": "logistic", "softmax": "softmax", "identity": "ridge", "log": "log-linear"}
    return f"{names[task.link]} regression"
