"""Columns that number the rows of a file that was put in order by its outcome."""

from collections.abc import Iterator

import numpy as np

from catleaf.core.column_names import named_like_id
from catleaf.core.errors import quote
from catleaf.leaks.measures import MIN_AUDIT_ROWS, balanced_sample, lookup_auc, ranges, rank_correlation, reaches
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples

_ID_AUC = 0.6
_IN_TIME_ORDER = 0.9
_IN_FILE_ORDER = 0.99
# A sorted file passes from one outcome to another at most this often, as a share of what a shuffled one does.
_SORTED_CHANGES = 0.05


def running_numbers(training: Examples) -> Iterator[Suspect]:
    """Find the features that count the rows, with or without gaps, and predict the outcome."""
    halves, in_order = training.contrasted, np.argsort(training.records, kind="stable")
    is_sorted = _is_sorted(halves.y[in_order])
    for feature, values in training.rows.numbers:
        runs_on = is_sorted and _runs_on(values[in_order])
        if not (runs_on or feature.name in training.rows.id_ranks) or not (reached := auc_of_order(halves, values)):
            continue
        # A number may have a trend along a count of periods, and so may any outcome along the days of a date.
        may_have_trend = training.task.name == "regression" or not (runs_on or feature.sources == [feature.name])
        in_file_order = runs_on or _follows(values, training.records, _IN_FILE_ORDER)
        name = quote(feature.name)
        if named_like_id(feature.name) or (in_file_order and not may_have_trend):
            evidence = f"The column {name} numbers the rows, and their order predicts the label (AUC {reached:.3f})."
            yield Suspect(evidence, feature.sources, Grade.MARK, "id")
        else:
            evidence = f"The column {name} ranks the rows, and predicts the label (AUC {reached:.3f})."
            yield Suspect(evidence, feature.sources, Grade.STRENGTH, "id")


def auc_of_order(halves: Examples, values: np.ndarray) -> float | None:
    """How well a numbering predicts two outcomes, if it clearly does. A split in time already measures its drift."""
    time, sample = halves.rows.time, balanced_sample(halves.y)
    # One row for each number, since an ID that repeats would predict its own label.
    once = sample[np.sort(np.unique(values[sample], return_index=True)[1])]
    if len(once) < MIN_AUDIT_ROWS or not reaches(estimate := lookup_auc(ranges(values[once]), halves.y[once]), _ID_AUC):
        return None
    in_time = halves.split_by == "time" and time is not None and _follows(values, time, _IN_TIME_ORDER)
    return None if in_time else estimate.value


def _follows(values: np.ndarray, order: np.ndarray, closely: float) -> bool:
    return abs(rank_correlation(values, order)) > closely


def _is_sorted(y: np.ndarray) -> bool:
    """Whether two outcomes come in a few long runs."""
    return bool(np.count_nonzero(np.diff(y)) <= _SORTED_CHANGES * 2 * len(y) * y.mean() * (1 - y.mean()))


def _runs_on(values: np.ndarray) -> bool:
    """Whether whole numbers only rise or only fall, or count up in ones and now and then start again."""
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < MIN_AUDIT_ROWS or (np.floor(steps) < steps).any():
        return False
    counts_up = np.mean(steps > 0) >= _IN_FILE_ORDER and np.median(steps) == 1
    return bool(counts_up or _follows(values, np.arange(len(values)), _IN_FILE_ORDER))
