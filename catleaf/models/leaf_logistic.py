"""Logistic regression on the leaves of boosted trees.

The penalty pulls toward the booster's own leaf values. Strong regularisation then gives the trees
alone, not a constant, so a validated penalty cannot fall far below them however many there are.
"""

import numpy as np

from catleaf.core.settings import Train
from catleaf.encode.step import Encoded, Encoding
from catleaf.models.leaf_design import LeafDesign
from catleaf.models.penalty import choose_penalty, zero_centre
from catleaf.models.solver import Design, Problem
from catleaf.trees.ensemble import Ensemble

_PATH = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_UNVALIDATED_C = 0.01


def fit_leaf_logistic(encoding: Encoding, train: Train) -> tuple[Ensemble, str]:
    """Return the trees with their new leaf values, and what was done."""
    trees = encoding.encoder.trees
    assert trees is not None
    # Squared-error leaves are not log odds, so they are no centre for a logistic model.
    to_trees = train.shrink_to == "trees" and trees.link == "logit"
    c, how = train.C, "as set"
    if c is None and encoding.trials:
        trials = encoding.trials
        problems = [_problem(trial.trees, trial.fit, to_trees) for trial in trials]
        valid = [_design(trial.trees, trial.valid) for trial in trials]
        c, how = (
            choose_penalty(problems, valid, trials, (0.0,) * to_trees + _PATH).c,
            "chosen on training rows",
        )
    elif c is None:
        c, how = _UNVALIDATED_C, "too few rows to choose it"
    if not c:
        return trees, "logistic regression on the leaves: the trees' own values validated best, and are kept"
    solution = _problem(trees, encoding.training, to_trees).solve(c)
    summary = f"logistic regression on the leaves, C={c:g} ({how}), shrunk toward {'the trees' if to_trees else 'zero'}"
    return trees.with_leaf_values(solution[:-1], float(solution[-1])), summary


def _design(trees: Ensemble | None, rows: Encoded) -> Design:
    assert trees is not None and rows.leaves is not None
    return LeafDesign.of(rows.leaves, trees.leaf_counts)


def _problem(trees: Ensemble | None, rows: Encoded, to_trees: bool) -> Problem:
    assert trees is not None
    centre = (
        np.append(trees.leaf_values, trees.intercept)
        if to_trees
        else zero_centre(trees.leaf_counts.sum(), rows.y, rows.weight)
    )
    return Problem(_design(trees, rows), rows.y, rows.weight, centre)
