"""Running sums and means that hold the row's own outcome. They show when an entity's rows are read in order."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from catleaf.core.errors import quote
from catleaf.leaks.measures import balanced_sample, lookup_auc, ranges, rank_correlation, rarer_count, reaches
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples, Feature
from catleaf.validation.entities import successions

MIN_PAIRS = 100
_STEP_AUC = 0.85
_STEP_GAIN = 0.05
_STEP_CORRELATION = 0.97
_MOST_CLASSES = 8


def running_totals(training: Examples, entity: list[str]) -> Iterator[Suspect]:
    """Find numbers whose change from the entity's last row gives the outcome away."""
    if not (pairs := successive_rows(training)):
        return
    steps = _steps_of_a_number if training.task.name == "regression" else _steps
    for feature, given in steps(training, *pairs):
        evidence = (
            f"How {quote(feature.name)} changes from the last row with the same {quote(entity[0])} nearly gives "
            f"{given}, as a running sum or mean does that includes the row's own outcome."
        )
        yield Suspect(evidence, feature.sources, Grade.MARK)


def successive_rows(training: Examples) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row of a log that has a later one of its entity, and that next row. None if there are too few."""
    rows = training.rows
    if training.split_by != "time" or rows.entities is None or rows.time is None:
        return None
    order = np.argsort(rows.time, kind="stable")
    earlier, later = (order[places] for places in successions(rows.entities[order]))
    return (earlier, later) if rarer_count(training.contrasted.y[later]) >= MIN_PAIRS / 5 else None


def _steps(training: Examples, earlier: np.ndarray, later: np.ndarray) -> Iterator[tuple[Feature, str]]:
    for name, y in islice(training.task.contrasts(training.y), _MOST_CLASSES):
        sample = balanced_sample(y[later])
        before, now = earlier[sample], later[sample]
        if rarer_count(y[now]) < MIN_PAIRS / 5:
            continue
        for feature, values in training.rows.numbers:
            by_step, by_value = (
                lookup_auc(ranges(column), y[now]) for column in (values[now] - values[before], values[now])
            )
            if reaches(by_step, max(_STEP_AUC, by_value.value + _STEP_GAIN)):
                yield feature, f"{name} away (AUC {by_step.value:.3f})"


def _steps_of_a_number(training: Examples, earlier: np.ndarray, later: np.ndarray) -> Iterator[tuple[Feature, str]]:
    sample = balanced_sample(training.contrasted.y[later])
    earlier, later, y = earlier[sample], later[sample], training.y
    for feature, values in training.rows.numbers:
        steps = values[later] - values[earlier]
        by_step, by_value = (abs(rank_correlation(column, y[later])) for column in (steps, values[later]))
        # A running mean moves part of the way to each new value. A slow count below the target does too, but only up.
        toward = _between(values[earlier], values[later], y[later])
        both_ways = (toward[moved].mean() if moved.sum() >= MIN_PAIRS / 2 else 0 for moved in (steps > 0, steps < 0))
        if by_step >= max(_STEP_CORRELATION, by_value + _STEP_GAIN):
            yield feature, f"the target away (rank correlation {by_step:.3f})"
        elif min(both_ways) >= _STEP_CORRELATION:
            yield feature, "away whether the target is above it"


def _between(start: np.ndarray, middle: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.asarray((np.minimum(start, end) < middle) & (middle < np.maximum(start, end)))
