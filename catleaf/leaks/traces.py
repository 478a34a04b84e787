"""Columns that follow from the target: its ranges or families, a blank for some of them, or a copy on another scale.

Honest columns follow a number closely too, as a diamond's weight does its price, so a copy must be all but exact.
"""

from collections.abc import Iterator

import numpy as np

from catleaf.core.column_names import PAST, says
from catleaf.core.errors import quote
from catleaf.leaks.measures import GIVEAWAY_AUC, missing_in, random_glance, rank_correlation, rarer_count
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks.auc import auc
from catleaf.validation.split import middle_ranks

# Of the rows that a column's commonest value misses, the share that the target may miss.
_TOLERATED = 0.1
_MIN_ROWS = 30
_ROWS_PER_OUTCOME = 3
_FEW_RANGES = 12
_MOST_RANGES = 200
_COPY = 0.9975
# A balance may hardly move in a month, so a column that is named as the past must be the very same.
_VERY_SAME = 0.999995


def traces_of_the_target(training: Examples) -> Iterator[Suspect]:
    glance = random_glance(training)
    for feature, values in glance.rows.by_feature:
        for evidence, grade in _traces(feature, values, glance.y, ordered=training.task.name == "regression"):
            yield Suspect(evidence, feature.sources, grade)


def _traces(feature: Feature, values: np.ndarray, y: np.ndarray, ordered: bool) -> Iterator[tuple[str, Grade]]:
    name, missing = quote(feature.name), missing_in(feature, values)
    if _follows_from(missing, y, ordered):
        yield f"Whether {name} is missing follows from the target.", Grade.MARK
    if _follows_from(values, y, ordered):
        like, grade = ("a binned copy", Grade.FIT) if ordered else ("a coarser name", Grade.COPY)
        yield f"The column {name} follows from the target, as {like} does.", grade
    if not ordered:
        return
    if feature.kind == "number":
        # A few values that most rows share would make any two columns agree.
        usual = (values == _commonest(values)) & (y == _commonest(y))
        likeness = min((_likeness(values, y), _likeness(values[~usual], y[~usual])), key=abs)
        if abs(likeness) >= (_VERY_SAME if says(feature.name, PAST) else _COPY):
            subject = f"Where it is filled in, {name}" if missing.mean() > 0.1 else f"The column {name}"
            grade = Grade.MARK if abs(likeness) >= _VERY_SAME else Grade.FIT
            yield f"{subject} is nearly the target on another scale: their rank correlation is {likeness:.4f}.", grade
    apart = abs(auc(missing, y) - 0.5) + 0.5
    if rarer_count(missing) >= max(_MIN_ROWS, len(y) / 50) and apart >= GIVEAWAY_AUC:
        yield f"Whether {name} is missing tells high values of the target from low ones (AUC {apart:.3f}).", Grade.SIGN


def _follows_from(values: np.ndarray, y: np.ndarray, ordered: bool) -> bool:
    """Whether the outcome tells the value. If outcomes are `ordered`, each value must stand for one range of them."""
    distinct, sizes = np.unique(values, return_counts=True)
    if len(y) - sizes.max() < _MIN_ROWS or len(sizes) > min(_MOST_RANGES, len(y) / 5):
        return False
    levels, (outcomes, outcome) = np.searchsorted(distinct, values), np.unique(y, return_inverse=True)
    cells, counts = np.unique(outcome * len(sizes) + levels, return_counts=True)
    usual, order = np.empty(len(outcomes), int), np.argsort(counts, kind="stable")
    usual[cells[order] // len(sizes)] = cells[order] % len(sizes)  # the last assignment stands
    if np.count_nonzero(usual[outcome] != levels) > _TOLERATED * (len(y) - sizes.max()):
        return False
    if not ordered:
        return len(y) >= _ROWS_PER_OUTCOME * len(outcomes)
    # Where each entity has a value of its own, that tells all its other columns too, but not in ranges.
    shares = np.bincount(usual) / len(usual)
    used, by_chance = np.count_nonzero(shares), len(usual) * (1 - shares @ shares)
    changes = np.count_nonzero(np.diff(usual))
    return bool(used <= max(_FEW_RANGES, len(usual) / 5) and changes <= used - 1 + _TOLERATED * by_chance)


def _likeness(values: np.ndarray, y: np.ndarray) -> float:
    """The rank correlation, with the ties of a rating or a count put back where noise has broken them."""
    if not (plain := rank_correlation(values, y)):
        return 0.0
    values, y, sign = values[known := ~np.isnan(values)], y[known], np.sign(plain)
    tied = np.sort(y)[(middle_ranks(sign * values) * len(y)).astype(int)]
    return float(sign * max(abs(plain), rank_correlation(tied, y)))


def _commonest(values: np.ndarray) -> float:
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()])
