"""Deciding which column, if any, says when each row happened."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import event_time_score, may_be_time
from catleaf.core.errors import CatleafError, listing, quote, warn
from catleaf.prepare.calendar import DAY_SECONDS
from catleaf.prepare.periods import as_times
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import Table, first_true
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Columns
from catleaf.validation.horizon import MIN_TIMES, are_series
from catleaf.validation.probe import Probe, is_clear
from catleaf.validation.split import MIN_ROWS_TO_VALIDATE, middle_ranks
from catleaf.validation.time_columns import YEAR_SECONDS, TimeColumn, time_columns

_MIN_DISTINCT = 4
_FEW_BLANKS, _SOME_BLANKS, _MOST_BLANKS = 0.05, 0.25, 0.5
# Blanks that follow the outcome this closely mark a date that is filled in afterwards.
_TELLING_BLANKS = 0.15
# Birth dates mostly spread further than this or end sooner, and few logs do.
_LONGEST_LOG, _ADULTS_BORN_BY = 20 * YEAR_SECONDS, (2008 - 1970) * YEAR_SECONDS
# The AUC that shuffled folds must gain over forward ones, and over a steady effect.
_OVER_FORWARD, _OVER_STEADY = 0.01, 0.02
_MOST_PROBED = 4


def find_time(columns: Columns, y: np.ndarray, probe: Probe | None) -> TimeColumn | None:
    """Find the rows' time. With a `probe`, measure it where the column alone leaves doubt."""
    if len(y) < MIN_ROWS_TO_VALIDATE:
        return _of_short_series(columns, y)
    found = sorted((time for time in time_columns(columns) if _is_filled(time, y)), key=_merit, reverse=True)
    plain = next(filter(_is_plainly_the_time, found), None)
    if plain and not _leaves_both_outcomes(plain, y):
        warn(
            f"In the order of {listing(plain.sources)}, the earlier or the later rows have one outcome only, so it is "
            "not used as the time. If it is recorded after the outcome, list it under drop (--drop)."
        )
        found, plain = [time for time in found if time.sources != plain.sources], None
    if probe is None or (plain and (plain.in_order or event_time_score(plain.sources[0]) > 0)):
        return plain
    # A date that only its span speaks for yields to one along which the outcomes really move.
    gains = {}
    probed = [time for time in found if _leaves_both_outcomes(time, y)][:_MOST_PROBED]
    for at, time in enumerate(probed if len(probed) > bool(plain) else []):
        if is_clear(gain := probe.over_steady(time.values, time.sources, _may_be_a_key(time)), _OVER_STEADY):
            gains[at] = gain.value
    if gains:
        return probed[max(gains, key=gains.__getitem__)]
    for time in filter(_looks_like_a_log, [] if plain else probed):
        gain = probe.over_forward(time.values, time.sources, _may_be_a_key(time))
        if gain.value > _OVER_FORWARD + gain.error:
            return time
    return plain


def _of_short_series(columns: Columns, y: np.ndarray) -> TimeColumn | None:
    """Too few rows to measure anything are still a series of numbers, if they are dated at even steps."""
    if len(y) < MIN_TIMES or y.dtype.kind != "f":
        return None
    dates = (time for time in time_columns(columns) if time.form == "spelt" and len(time.known) == len(y))
    return next((time for time in dates if time.in_order and are_series(time.values, [])), None)


def _is_filled(time: TimeColumn, y: np.ndarray) -> bool:
    """Whether enough rows have a time, whatever their outcome."""
    blank = np.isnan(time.values)
    if blank.mean() > _MOST_BLANKS or not np.isfinite(time.known).all() or len(np.unique(time.known)) < _MIN_DISTINCT:
        return False
    return bool(blank.mean() <= _FEW_BLANKS or abs(np.corrcoef(blank, middle_ranks(y))[0, 1]) < _TELLING_BLANKS)


def _merit(time: TimeColumn) -> tuple[bool, int, bool, float, int]:
    """Rank by form, an event's name, the file's order, and then the narrower span.

    A log is cut out by a window on its own time, and any other date spills over that window's edges.
    """
    weeks = np.ptp(time.known) // (7 * DAY_SECONDS)
    finest = len(np.unique(time.known)) - bool(time.rule)
    return time.is_dated, event_time_score(time.sources[0]), time.in_order, -weeks, finest


def _is_plainly_the_time(time: TimeColumn) -> bool:
    """Whether to validate forward on it even if the outcomes have not moved so far, which costs little."""
    name = time.sources[0]
    if (hint := event_time_score(name)) < 0:
        return False
    if not time.is_dated:
        # Only the file's order tells a count of steps from a duration.
        return time.rule is None and may_be_time(name) and time.in_order
    if time.form == "serial":
        return (hint > 0 and may_be_time(name)) or (
            time.in_order and bool(time.rule) and np.ptp(time.known) > 2 * len(time.known)
        )
    mostly_known = len(time.known) >= (1 - _SOME_BLANKS) * len(time.values)
    return hint > 0 or (mostly_known and (time.in_order or _is_a_window(time)))


def _looks_like_a_log(time: TimeColumn) -> bool:
    """Whether a steady effect of it is a trend."""
    return time.form != "order" and _is_a_window(time) and (time.in_order or time.form != "count")


def _may_be_a_key(time: TimeColumn) -> bool:
    """Whether equal values may mean one customer: its number, or its birth date."""
    return not _is_a_window(time) or (time.form != "spelt" and len(time.sources) == 1)


def _is_a_window(time: TimeColumn) -> bool:
    """Whether its values lie as a log's do, and not as birth dates do."""
    early, late = np.quantile(time.known, [0.05, 0.95])
    old = time.is_dated and late < _ADULTS_BORN_BY
    return bool(late - early < _LONGEST_LOG and not old and time.has_edge and event_time_score(time.sources[0]) >= 0)


def _leaves_both_outcomes(time: TimeColumn, y: np.ndarray) -> bool:
    """False if it sorts the rows by outcome, as each customer's last bill does, which leaves nothing to validate."""
    late = middle_ranks(time.filled) >= 0.6
    return all(part.any() and y[part].min() < y[part].max() for part in (late, ~late))


def read_times(values: pa.Array, table: Table, name: str) -> np.ndarray:
    """Read the time column that the user has named, as seconds or periods."""
    if is_text(values):
        dates = as_times(values)
        if (row := first_true(pc.and_(dates.is_null(), values.is_valid()))) is not None:
            raise CatleafError(
                f"{table.origin.name}: the time column {quote(name)} holds text, not dates or numbers, such as "
                f"{quote(values[row])}. Write dates as 2024-12-31; `catleaf inspect` shows how it is read."
            )
        values = dates
    elif (dates := as_times(values)).null_count == values.null_count:
        values = dates
    if (row := first_true(values.is_null(nan_is_null=True))) is not None:
        raise CatleafError(f"{table.place(row, name)}: the time is missing. Fill it in or remove the row.")
    return numbers_of(values)
