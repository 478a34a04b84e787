"""Columns that alone predict the class almost perfectly, in all rows or in those that have a value.

Such a column may be honest. A measurement often sets one class of several apart, as a petal's length does a species, so
a varied number must name nearly every row's class, or mark one class and say nothing of the others.
"""

from collections.abc import Iterator

import numpy as np

from catleaf.core.errors import quote
from catleaf.leaks.finding import Finding, leaking
from catleaf.leaks.measures import (
    GIVEAWAY_AUC,
    MIN_OUTCOME_ROWS,
    balanced_sample,
    lookup_auc,
    missing_in,
    random_glance,
    ranges,
    rarer_count,
    reaches,
)
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks import Task
from catleaf.tasks.auc import auc
from catleaf.tasks.multiclass import Multiclass

_ROWS_FOR_FEW_LEVELS = 3000
_MIN_CLASS_ROWS = 2 * MIN_OUTCOME_ROWS
# The kappa that gives away every class, or one: among equal values, and among varied numbers.
_NAMES_ALL = (0.8, 0.95)
_NAMES_ONE = (0.9, 0.97)
_SAYS_NOTHING = 0.1


def strong_columns(training: Examples) -> Iterator[Finding]:
    """Find them by AUC for two outcomes, and by kappa for more. Honest columns follow a number too closely to tell."""
    task = training.task
    if task.name == "regression":
        return
    sample = random_glance(training) if task.width > 1 else training.take(balanced_sample(training.y))
    for feature, values in sample.rows.by_feature:
        for evidence in _strengths(feature, values, sample.y, task):
            yield leaking(evidence, feature.sources)


def _strengths(feature: Feature, values: np.ndarray, y: np.ndarray, task: Task) -> Iterator[str]:
    name, filled, several = quote(feature.name), ~missing_in(feature, values), task.width > 1
    varied = several and feature.kind != "code" and len(np.unique(values)) > 2 * task.width

    def figure(rows: np.ndarray | slice) -> str | None:
        if not several:
            return _high_auc(feature, values[rows], y[rows])
        return f"kappa {kappa:.2f}" if (kappa := _kappa(values[rows], y[rows], varied)) >= _NAMES_ALL[varied] else None

    if reached := figure(slice(None)):
        by_absence = not several and abs(auc(y, filled) - 0.5) >= GIVEAWAY_AUC - 0.5
        subject = f"Whether {name} is missing" if by_absence else f"The column {name}"
        yield f"{subject} nearly gives the label away: alone it reaches {reached}."
    if (several or filled.mean() >= 0.1) and filled.mean() <= 0.9 and (reached := figure(filled)):
        yield f"Where {name} is filled in, it nearly gives the label away: it reaches {reached}."
    if isinstance(task, Multiclass):
        for at in _classes_named(values, y, varied):
            yield f"The column {name} nearly gives the class {quote(task.classes[at])} away."


def _high_auc(feature: Feature, values: np.ndarray, y: np.ndarray) -> str | None:
    if rarer_count(y) < MIN_OUTCOME_ROWS:
        return None
    if feature.levels <= _ROWS_FOR_FEW_LEVELS / 100:
        values, y = values[few := balanced_sample(y, _ROWS_FOR_FEW_LEVELS)], y[few]
    estimate = lookup_auc(values + 1 if feature.kind == "code" else ranges(values), y)
    return f"AUC {estimate.value:.3f}" if reaches(estimate, GIVEAWAY_AUC) else None


def _kappa(values: np.ndarray, y: np.ndarray, varied: bool) -> float:
    """Cohen's kappa of each row's class with its neighbour's."""
    sizes = np.bincount(y)
    if len(y) - sizes.max(initial=0) < _MIN_CLASS_ROWS:
        return 0.0
    chance = sizes @ sizes / len(y) ** 2
    # Even a copy of the target passes once from each class to the next.
    agreeing = _agreements(values, y, varied).sum() / (len(y) - np.count_nonzero(sizes))
    return float((agreeing - chance) / (1 - chance))


def _classes_named(values: np.ndarray, y: np.ndarray, varied: bool) -> Iterator[int]:
    """The classes that have a high kappa of their own."""
    sizes = np.bincount(y)
    agreeing, chance = _agreements(values, y, varied) / np.maximum(sizes - 1, 1), sizes / len(y)
    kappas = (agreeing - chance) / np.maximum(1 - chance, 1e-9)
    for at in np.flatnonzero((kappas >= _NAMES_ONE[varied]) & (sizes >= _MIN_CLASS_ROWS)):
        if not varied or _kappa(values[y != at], y[y != at], varied) < _SAYS_NOTHING:
            yield int(at)


def _agreements(values: np.ndarray, y: np.ndarray, varied: bool) -> np.ndarray:
    """Count each class's rows that are followed by another of it in the column's order. Rows come in random order.

    Unless the values are `varied`, the two must also have the same value.
    """
    order = np.argsort(values, kind="stable")
    values, y = np.nan_to_num(values[order], nan=np.inf), y[order]
    agree = (y[1:] == y[:-1]) & ((values[1:] == values[:-1]) | varied)
    return np.bincount(y[1:][agree], minlength=y.max() + 1)
