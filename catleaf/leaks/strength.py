"""Columns that alone predict the outcome almost perfectly, in all rows or in those that have a value.

Such a column may be honest. A measurement often sets one class of several apart, as a petal's length does a species, so
a varied number must name nearly every row's class, or mark one class and say nothing of the others.
An honest test with an AUC of about 0.995, or 0.985 if it centres on zero for one outcome, passes for a noisy label.
"""

from collections.abc import Iterator

import numpy as np

from catleaf.core.errors import quote
from catleaf.leaks.measures import (
    GIVEAWAY_AUC,
    MIN_OUTCOME_ROWS,
    balanced_sample,
    looked_up,
    lookup_auc,
    missing_in,
    random_glance,
    ranges,
    rank_correlation,
    rarer_count,
    reaches,
)
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks import Task
from catleaf.tasks.auc import auc
from catleaf.tasks.averages import wilson
from catleaf.tasks.multiclass import Multiclass

_ROWS_FOR_FEW_LEVELS = 3000
_MIN_CLASS_ROWS = 2 * MIN_OUTCOME_ROWS
# The kappa that gives away every class, or one: among equal values, and among varied numbers.
_NAMES_ALL = (0.8, 0.95)
_NAMES_ONE = (0.9, 0.97)
_SAYS_NOTHING = 0.1
_FOLLOWS_CLOSELY = 0.95
_ROWS_PER_CODE = 20
# A column that names fewer of each outcome's rows rightly is a measurement, which overlaps, and no copy of the label.
_NAMES_THE_LABEL, _NAMES_IT_ON_ANY_SCALE = 0.935, 0.975
_NEAR_ZERO = 0.1
_WITHOUT_FAIL = 0.995


def strong_columns(training: Examples) -> Iterator[Suspect]:
    """Find them by AUC for two outcomes, by kappa for more, and by rank correlation for a number."""
    task = training.task
    sample = training.take(balanced_sample(training.y)) if task.name == "binary" else random_glance(training)
    for feature, values in sample.rows.by_feature:
        if task.name != "regression":
            for evidence, grade in _strengths(feature, values, sample.y, task):
                yield Suspect(evidence, feature.sources, grade)
        elif feature.kind == "number" and abs(likeness := rank_correlation(values, sample.y)) >= _FOLLOWS_CLOSELY:
            evidence = f"The column {quote(feature.name)} follows the target closely (rank correlation {likeness:.3f})."
            yield Suspect(evidence, feature.sources, Grade.STRENGTH, "strength")


def _strengths(feature: Feature, values: np.ndarray, y: np.ndarray, task: Task) -> Iterator[tuple[str, Grade]]:
    name, filled, several = quote(feature.name), ~missing_in(feature, values), task.width > 1
    varied = several and feature.kind != "code" and len(np.unique(values)) > 2 * task.width

    def figure(rows: np.ndarray | slice) -> tuple[str, Grade] | None:
        return _high_kappa(values[rows], y[rows], varied) if several else _high_auc(feature, values[rows], y[rows])

    if found := figure(slice(None)):
        by_absence = not several and abs(auc(y, filled) - 0.5) >= GIVEAWAY_AUC - 0.5
        subject, grade = (f"Whether {name} is missing", Grade.MARK) if by_absence else (f"The column {name}", found[1])
        yield f"{subject} nearly gives the label away: alone it reaches {found[0]}.", grade
    if (several or filled.mean() >= 0.1) and filled.mean() <= 0.9 and (found := figure(filled)):
        yield f"Where {name} is filled in, it nearly gives the label away: it reaches {found[0]}.", found[1]
    if isinstance(task, Multiclass):
        for at in _classes_named(values, y, varied):
            grade = Grade.FIT if varied else Grade.COPY
            yield f"The column {name} nearly gives the class {quote(task.classes[at])} away.", grade


def _high_auc(feature: Feature, values: np.ndarray, y: np.ndarray) -> tuple[str, Grade] | None:
    if rarer_count(y) < MIN_OUTCOME_ROWS:
        return None
    if feature.levels <= _ROWS_FOR_FEW_LEVELS / 100:
        values, y = values[few := balanced_sample(y, _ROWS_FOR_FEW_LEVELS)], y[few]
    distinct, levels = np.unique(values, return_inverse=True)
    # Numbers that each recur often may be codes, whose neighbours say nothing.
    is_coded = feature.kind == "code" or len(distinct) <= len(y) / _ROWS_PER_CODE
    if not reaches(estimate := lookup_auc(levels if is_coded else ranges(values), y), GIVEAWAY_AUC):
        return None
    named = _share_named(looked_up(levels, y) if is_coded else np.nan_to_num(values, nan=np.inf), y)
    if not is_coded:
        named = max(named, _share_named(looked_up(ranges(values), y), y))
    is_copy = named >= _NAMES_THE_LABEL and (
        is_coded or _starts_at_zero(values, y) or wilson(named, len(y))[0] >= _NAMES_IT_ON_ANY_SCALE
    )
    grade = _grade(named, len(distinct) == 2) if is_copy else Grade.STRENGTH
    return f"AUC {estimate.value:.3f}", grade


def _starts_at_zero(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether one outcome's values centre on zero, as the label's do when noise is added, and few measurements'."""
    known = np.isfinite(values)
    centres = [np.median(part) if len(part := values[known & (y == outcome)]) else 0.0 for outcome in (0, 1)]
    return bool(np.abs(centres).min() <= _NEAR_ZERO * np.ptp(centres))


def _share_named(score: np.ndarray, y: np.ndarray) -> float:
    """The balanced accuracy of the best threshold, in either direction."""
    levels = np.unique(score, return_inverse=True)[1]
    below = [np.cumsum(np.bincount(levels, y == outcome)) / np.count_nonzero(y == outcome) for outcome in (0, 1)]
    return float(1 + np.abs(below[0] - below[1]).max()) / 2


def _high_kappa(values: np.ndarray, y: np.ndarray, varied: bool) -> tuple[str, Grade] | None:
    if (kappa := _kappa(values, y, varied)) < _NAMES_ALL[varied]:
        return None
    return f"kappa {kappa:.2f}", _grade(kappa, len(np.unique(values)) == len(np.unique(y)))


def _grade(agreement: float, value_for_each_class: bool) -> Grade:
    """Grade a column that names the class of nearly every row."""
    if agreement < _WITHOUT_FAIL:
        return Grade.COPY
    return Grade.MARK if value_for_each_class else Grade.FIT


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
