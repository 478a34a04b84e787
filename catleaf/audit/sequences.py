"""Leaks that show only when each entity's rows are read in the order of time."""

import numpy as np

from catleaf.audit.finding import Finding, balanced_sample, beyond, lookup_auc, ranges
from catleaf.prepare.entities import persistence_of, successions
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.rows import Examples
from catleaf.runtime.errors import listing, quote

_MIN_PAIRS = 100
_PERSISTENT = 0.6
_STEP_AUC = 0.85
_STEP_GAIN = 0.05


def in_sequence(preparation: Preparation, training: Examples) -> list[Finding]:
    rows = training.rows
    if training.split_by != "time" or rows.entities is None or rows.time is None:
        return []
    order, entity = np.argsort(rows.time, kind="stable"), quote(preparation.data.entity[0])
    earlier, later = (order[own] for own in successions(rows.entities[order]))
    if np.bincount(training.y[later], minlength=2).min() < _MIN_PAIRS / 5:
        return []
    found = []
    persistence, pairs = persistence_of(rows.entities[order], training.y[order])
    if not rows.delay and pairs >= _MIN_PAIRS and persistence > _PERSISTENT:
        message = (
            f"The outcome mostly repeats that of the last row with the same {entity} (correlation {persistence:.2f}), "
            "and the figures take that one to be known. If an outcome takes time to be known, as churn within six "
            "months does, set --label-delay (label_delay) to that time; if not, list delay under audit.allow."
        )
        found.append(Finding("delay", [], message))
    sample = balanced_sample(training.y[later])
    earlier, later = earlier[sample], later[sample]
    y = training.y[later]
    for feature, values in zip(rows.features, rows.columns, strict=True):
        if feature.kind == "number":
            steps, own = values[later] - values[earlier], values[later]
            by_step, by_value = (lookup_auc(ranges(one), y) for one in (steps, own))
            if beyond(by_step, max(_STEP_AUC, by_value.value + _STEP_GAIN)):
                message = (
                    f"How {quote(feature.name)} changes from the last row with the same {entity} nearly gives the "
                    f"label away (AUC {by_step.value:.3f}), as a running sum or mean does that includes the row's own "
                    f"outcome. Shift it by the delay, or list {listing(feature.sources)} under drop or audit.allow."
                )
                found.append(Finding("column", feature.sources, message))
    return found
