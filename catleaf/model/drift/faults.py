"""Telling a broken column from one that has merely shifted.

One segment or one day of honest rows has values that training had too. So a change of unit, sign, place or value counts
as a fault only where the training rows leave hardly any room for a segment with such values.
"""

import re
from collections.abc import Callable
from enum import IntEnum

import numpy as np

from catleaf.features.time_proxies import rises_with_time
from catleaf.model.drift.column_sample import MIN_ROWS, ColumnSample
from catleaf.model.drift.evidence import SURE, shares
from catleaf.model.drift.findings import Change
from catleaf.model.drift.histograms import CROWD, Levels, cumulative_change, step_of
from catleaf.tables.types.keys import MISSING_MARKERS


class Fault(IntEnum):
    NO = 0
    # A rare segment could look like this, but would differ in other columns too.
    IF_ALONE = 1
    SURE = 2


# The largest segment of the training rows that counts as none, and as rare.
_NO_ROOM, _LITTLE_ROOM = 0.002, 0.03
# The least factors that are taken for another unit: at all, at another time, and in a column with a trend.
_SMALL_FACTOR, _LARGE_FACTOR, _HUGE_FACTOR = 1.55, 5.0, 50.0
# The distance at which two columns still have one shape, if it is more than luck.
_SAME_SHAPE = 0.1
_FEW_ROWS, _MOST, _NEARLY_ALL = 0.05, 0.85, 0.95
_NINES = re.compile(r"-9+(\.9+)?|9{2,}|9{3,}\.9+|-1")
_PLACEHOLDERS = {*MISSING_MARKERS, "unknown", "missing", "undefined", "default"}


def fault_of(column: ColumnSample, change: Change) -> Fault:
    """How sure it is that this change of the column is a fault in the data."""
    judge = _JUDGES.get(change.kind)
    return judge(column, change) if judge and len(column.values) >= CROWD else Fault.NO


def _other_unit(column: ColumnSample, change: Change) -> Fault:
    values = column.values[~np.isnan(column.values) & (column.values != 0)]
    if len(values) < CROWD:
        return Fault.NO
    size, room = max(abs(change.factor), 1 / abs(change.factor)), _room(column, values)
    if _has_a_trend(column) and size < _HUGE_FACTOR:
        return Fault.NO
    fits, many = _fits(column, (values - change.offset) / change.factor), len(values) >= MIN_ROWS
    # Arithmetic leaves digits that training's values lacked.
    finer = step_of(values, 0.5) < column.numbers.step
    if change.kind == "sign":
        known = shares(np.delete(column.known[:-1], column.numbers.zero))[: column.numbers.zero].sum()
        crossed = abs(np.mean(values < 0) - known)
        # Values of both signs, such as temperatures, can also cross zero by a mere shift.
        large, enough = crossed >= _NEARLY_ALL, crossed >= _MOST or not _fits(column, values - 2 * np.median(values))
    else:
        large = size >= (_LARGE_FACTOR if many else _HUGE_FACTOR)
        enough = size >= (_LARGE_FACTOR if column.later and not finer else _SMALL_FACTOR) or change.offset != 0
    # In a small table, even the outermost bin holds more than a rare segment.
    little = np.clip(1.2 * CROWD / column.known[:-1].sum(), _LITTLE_ROOM, 3 * _LITTLE_ROOM)
    rare, huge = room <= little or finer, size >= _HUGE_FACTOR
    if (room <= _NO_ROOM and large) or (rare and fits and huge and many):
        return Fault.SURE
    return Fault.IF_ALONE if many and ((rare and fits and enough) or (huge and (rare or fits))) else Fault.NO


def _stand_in(column: ColumnSample, change: Change) -> Fault:
    if change.pile is None:
        return Fault.NO
    (value, share, before), many = change.pile, len(column.values) >= MIN_ROWS
    if isinstance(value, str):
        if column.view.measure == "number":  # a word that training had among the numbers
            return Fault.IF_ALONE if share >= _NEARLY_ALL and before < 0.5 and many else Fault.NO
        if share >= 0.5 and (value.lower() in _PLACEHOLDERS or _NINES.fullmatch(value)):
            return Fault.SURE
        return Fault.IF_ALONE if share >= 0.5 and value == "0" else Fault.NO
    edges = column.numbers.edges
    if abs(value) <= 1 and column.swing >= 0.5:  # such as one day's temperature
        return Fault.NO
    if not (value == 0 or _NINES.fullmatch(f"{value:.12g}") or abs(value) > 10 * max(-edges[0], edges[-1])):
        return Fault.NO
    # Zero is also an honest value, such as that of a new, free product.
    if share < (0.5 if value == 0 else _FEW_ROWS):
        return Fault.NO
    if value and before <= _NO_ROOM * share:
        return Fault.SURE
    # A value between two edges shares its bin with many others, if the steps are fine.
    above = int(np.clip(np.searchsorted(edges, value), 1, len(edges) - 1))
    one_of_many = value not in edges and edges[above] - edges[above - 1] >= CROWD * column.numbers.step
    return Fault.IF_ALONE if many and (before <= _LITTLE_ROOM * share or one_of_many) else Fault.NO


def _swapped(column: ColumnSample, change: Change) -> Fault:
    if isinstance(histogram := column.view.histogram, Levels):
        foreign = column.counts[-2] > column.present / 2 and histogram.novelty < _FEW_ROWS
        return Fault.SURE if foreign else Fault.NO
    values = column.values[~np.isnan(column.values)]
    if _room(column, values, zeros=True) <= _NO_ROOM:
        return Fault.SURE
    # Two flags trade their shares in any batch of one segment.
    return Fault.IF_ALONE if len(np.unique(values)) > CROWD else Fault.NO


_JUDGES: dict[str, Callable[[ColumnSample, Change], Fault]] = {
    "scale": _other_unit,
    "sign": _other_unit,
    "swapped": _swapped,
    **dict.fromkeys(["constant", "sentinel", "unseen"], _stand_in),
}


def _room(column: ColumnSample, values: np.ndarray, zeros: bool = False) -> float:
    """The largest share of the training rows that a segment with these values can have been.

    A segment that has half of its rows in a tail where training had 1% of its own was at most 2% of training.
    """
    counts, known = column.numbers.count(values)[:-1], column.known[:-1].copy()
    known[column.numbers.zero] *= zeros
    room = 1.0
    for order in (slice(None), slice(None, None, -1)):
        new, old = np.cumsum(counts[order]), np.cumsum(shares(known[order]))
        telling = new >= max(CROWD, _FEW_ROWS * len(values))
        room = (old[telling] * len(values) / new[telling]).min(initial=room)
    return float(room)


def _fits(column: ColumnSample, values: np.ndarray) -> bool:
    """Whether values that are not zero are spread as training's were."""
    histogram = column.numbers
    counts = histogram.count(histogram.on_steps(values))
    distance, proof = cumulative_change(*(np.delete(each[:-1], histogram.zero) for each in (counts, column.known)))
    return bool(distance <= _SAME_SHAPE or proof < SURE / 4)


def _has_a_trend(column: ColumnSample) -> bool:
    return column.view.role == "dated" or rises_with_time(column.values, np.arange(len(column.values), dtype=float))
