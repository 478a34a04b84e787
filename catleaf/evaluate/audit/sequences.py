"""Leaks that show only when each entity's rows are read in the order of time."""

from collections.abc import Iterator

import numpy as np

from catleaf.core.errors import listing, quote
from catleaf.evaluate.audit.finding import Finding, balanced_sample, beyond, in_halves, lookup_auc, ranges
from catleaf.evaluate.audit.quantities import rank_correlation
from catleaf.model.preparation import Preparation
from catleaf.prepare.rows import Examples, Feature
from catleaf.validation.entities import comparable, persistence_of, successions

_MIN_PAIRS = 100
_PERSISTENT = 0.6
_STEP_AUC = 0.85
_STEP_GAIN = 0.05
_STEP_CORRELATION = 0.97
_MOST_CLASSES = 8


def in_sequence(preparation: Preparation, training: Examples) -> list[Finding]:
    rows = training.rows
    if training.split_by != "time" or rows.entities is None or rows.time is None:
        return []
    order, entity = np.argsort(rows.time, kind="stable"), quote(preparation.data.entity[0])
    earlier, later = (order[own] for own in successions(rows.entities[order]))
    if np.bincount(training.contrasted.y[later], minlength=2).min() < _MIN_PAIRS / 5:
        return []
    found = []
    persistence, pairs = persistence_of(rows.entities[order], comparable(training.task, training.y[order]))
    # That a number stays near its last value is the rule.
    if not rows.delay and pairs >= _MIN_PAIRS and persistence > _PERSISTENT and training.task.name != "regression":
        message = (
            f"The outcome mostly repeats that of the last row with the same {entity} (correlation {persistence:.2f}), "
            "and the figures take that one to be known. If an outcome takes time to be known, as churn within six "
            "months does, set --label-delay (label_delay) to that time; if not, list delay under audit.allow."
        )
        found.append(Finding("delay", [], message))
    steps = _steps_of_a_number if training.task.name == "regression" else _steps
    for feature, evidence in {one.name: (one, how) for one, how in steps(training, earlier, later)}.values():
        message = (
            f"How {quote(feature.name)} changes from the last row with the same {entity} nearly gives {evidence}, "
            "as a running sum or mean does that includes the row's own outcome. "
            f"Shift it by the delay, or list {listing(feature.sources)} under drop or audit.allow."
        )
        found.append(Finding("column", feature.sources, message))
    return found


def _steps(training: Examples, earlier: np.ndarray, later: np.ndarray) -> Iterator[tuple[Feature, str]]:
    for name, halves in in_halves(training, _MOST_CLASSES):
        sample = balanced_sample(halves[later])
        before, now = earlier[sample], later[sample]
        if np.bincount(halves[now], minlength=2).min() < _MIN_PAIRS / 5:
            continue
        for feature, values in training.rows.numbers:
            by_step, by_value = (
                lookup_auc(ranges(one), halves[now]) for one in (values[now] - values[before], values[now])
            )
            if beyond(by_step, max(_STEP_AUC, by_value.value + _STEP_GAIN)):
                yield feature, f"{name} away (AUC {by_step.value:.3f})"


def _steps_of_a_number(training: Examples, earlier: np.ndarray, later: np.ndarray) -> Iterator[tuple[Feature, str]]:
    sample = balanced_sample(training.contrasted.y[later])
    earlier, later, y = earlier[sample], later[sample], training.y
    for feature, values in training.rows.numbers:
        steps = values[later] - values[earlier]
        by_step, by_value = (abs(rank_correlation(one, y[later])) for one in (steps, values[later]))
        # A running mean moves part of the way to each new value. A slow count below the target does too, but only up.
        toward = _between(values[earlier], values[later], y[later])
        both_ways = (toward[moved].mean() if moved.sum() >= _MIN_PAIRS / 2 else 0 for moved in (steps > 0, steps < 0))
        if by_step >= max(_STEP_CORRELATION, by_value + _STEP_GAIN):
            yield feature, f"the target away (rank correlation {by_step:.3f})"
        elif min(both_ways) >= _STEP_CORRELATION:
            yield feature, "away whether the target is above it"


def _between(start: np.ndarray, middle: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.asarray((np.minimum(start, end) < middle) & (middle < np.maximum(start, end)))
