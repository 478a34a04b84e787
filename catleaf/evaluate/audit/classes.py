"""Columns that give away the class, or one class of several.

A measurement often sets one class apart honestly, as a petal's length does a species. So a varied number must name
nearly every row's class, or mark one class and say nothing of the others.
"""

from collections.abc import Iterator

import numpy as np

from catleaf.core.errors import quote
from catleaf.evaluate.audit.columns import Marks, finer_digits
from catleaf.evaluate.audit.finding import Finding, balanced_sample, in_halves, leaking, random_rows
from catleaf.evaluate.audit.traces import follows_from, missing_in
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks.multiclass import Multiclass

_GLANCE_ROWS = 5000
_MOST_CLASSES = 32
_MIN_CLASS_ROWS = 20
# How far beyond chance neighbouring rows must share their class: among equal values, and among varied numbers.
_NAMES = (0.8, 0.95)
_NAMES_ONE = (0.9, 0.97)
_SAYS_NOTHING = 0.1
_COMMON_VALUES = 20


def class_giveaways(training: Examples) -> list[Finding]:
    glance = random_rows(training, _GLANCE_ROWS)
    found: dict[tuple[str, ...], Finding] = {}
    named = list(zip(training.rows.features, training.rows.columns, strict=True))
    for feature, values in zip(glance.rows.features, glance.rows.columns, strict=True):
        if evidence := next(_of_all_classes(feature, values, glance), None):
            found.setdefault(tuple(feature.sources), leaking(evidence, feature.sources))
    for name, own in in_halves(training, _MOST_CLASSES):
        rows = balanced_sample(own, _GLANCE_ROWS)
        marks = Marks(own[rows], float(own.mean()), must_decide=True)
        for feature, values in named if marks.sizes.min() >= _MIN_CLASS_ROWS else []:
            if tuple(feature.sources) not in found and (
                evidence := next(_of_one(feature, values[rows], marks, name), None)
            ):
                found[tuple(feature.sources)] = leaking(evidence, feature.sources)
    return list(found.values())


def _of_all_classes(feature: Feature, values: np.ndarray, rows: Examples) -> Iterator[str]:
    assert isinstance(rows.task, Multiclass)
    name, y, missing = quote(feature.name), rows.y, missing_in(feature, values)
    varied = bool(feature.kind != "code" and len(np.unique(values)) > 2 * rows.task.width)
    if (kappa := _agreement(values, y, varied)) >= _NAMES[varied]:
        yield f"The column {name} nearly gives the class away, as another name for it would (kappa {kappa:.2f})."
    if follows_from(missing, y, ordered=False):
        yield f"Whether {name} is missing follows from the class, and so rules some classes out."
    if not varied and follows_from(values, y, ordered=False):
        yield f"The column {name} follows from the class, as a coarser name for it does."
    if missing.mean() >= 0.1 and _agreement(values[~missing], y[~missing], varied) >= _NAMES[varied]:
        yield f"Where {name} is filled in, it nearly gives the class away."
    first, second, paired = _neighbours(values, y, varied)
    sizes = np.bincount(y)
    again = np.bincount(first[paired & (first == second)], minlength=len(sizes)) / np.maximum(sizes - 1, 1)
    beyond_chance = (again - sizes / len(y)) / np.maximum(1 - sizes / len(y), 1e-9)
    for at in np.flatnonzero((beyond_chance >= _NAMES_ONE[varied]) & (sizes >= _MIN_CLASS_ROWS)):
        if not varied or _agreement(values[y != at], y[y != at], varied) < _SAYS_NOTHING:
            yield f"The column {name} nearly gives the class {quote(rows.task.classes[at])} away."


def _neighbours(values: np.ndarray, y: np.ndarray, varied: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes of each two rows that are next in the column's order, and whether their values can be compared."""
    order = np.argsort(values, kind="stable")
    ordered = np.nan_to_num(values[order], nan=np.inf)
    return y[order[:-1]], y[order[1:]], (ordered[1:] == ordered[:-1]) | varied


def _agreement(values: np.ndarray, y: np.ndarray, varied: bool) -> float:
    """Cohen's kappa of each row's class with its neighbour's. The rows are in random order."""
    sizes = np.bincount(y)
    if len(y) - sizes.max(initial=0) < _MIN_CLASS_ROWS:
        return 0.0
    first, second, paired = _neighbours(values, y, varied)
    chance = sizes @ sizes / len(y) ** 2
    # Even a copy of the target passes once from each class to the next.
    agreeing = np.count_nonzero(paired & (first == second)) / (len(y) - np.count_nonzero(sizes))
    return float((agreeing - chance) / (1 - chance))


def _of_one(feature: Feature, values: np.ndarray, marks: Marks, own: str) -> Iterator[str]:
    """`marks` has one class against the rest, and a mark that the rest have says little about which of them it is."""
    name, missing = quote(feature.name), missing_in(feature, values)

    def only_there(marked: np.ndarray, share: float, times: float) -> str | None:
        there = marked[marks.y == 1].mean() > marked[marks.y == 0].mean()
        return marks.one_sided(marked, share, times) if there else None

    levels, counts = np.unique(values[~missing], return_counts=True)
    rows = only_there(~missing, 0.1, 15)
    if not rows and counts.max(initial=0) > len(values) / 2:  # a blank is often written as 0 or N/A
        rows = only_there(values != levels[counts.argmax()], 0.1, 100)
    if rows:
        yield f"Whether {name} is filled in gives {own} away: {rows} have it."
    if rows := only_there(missing, 0.2, 50):
        yield f"Whether {name} is missing gives {own} away: {rows} have it."
    common = np.argsort(-counts, kind="stable")[:_COMMON_VALUES]
    share = 0.1 if feature.kind != "code" and len(levels) > 50 else 0.5
    for level in levels[common[counts[common] >= share * marks.sizes[1]]]:
        if rows := only_there(values == level, share, 100):
            yield f"One value of {name} gives {own} away: {rows} have it."
    if feature.kind != "code" and len(levels) > 20 and finer_digits(values, marks):
        yield (
            f"The number of digits in {name} sets {own} apart. "
            "If oversampling made those rows, remove them; if they come from another source, round them alike."
        )
