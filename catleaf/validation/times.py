"""Finding the column that says when each row happened."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import CLOCK, EVENT, date_part, event_time_score, may_be_time, named_like_id, says
from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import Derived
from catleaf.prepare.calendar import as_dates
from catleaf.tables.table import Table, first_true
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Columns
from catleaf.validation.split import middle_ranks

_MIN_DISTINCT = 4
_MAX_MISSING = 0.05
# The rank correlation with the place in the file.
_IN_ORDER = 0.95
_DAY = 86400
# Birth dates spread further than this, and few logs do.
_LONGEST_LOG = 20 * 365 * _DAY
# From 1980 to 2050.
_LIKELY_SECONDS = (3.2e8, 2.5e9)
_GLANCE_ROWS = 200


@dataclass
class TimeColumn:
    """A column that may be the rows' time."""

    name: str
    # Seconds since 1970, or else periods of the table's own, with NaN where the cell is empty.
    values: np.ndarray
    # How the column is made, if the table does not hold it as it stands.
    rule: Derived | None = None

    @property
    def sources(self) -> list[str]:
        return self.rule.sources if self.rule else [self.name]

    @property
    def filled(self) -> np.ndarray:
        """The values, with a missing time as the earliest, so that its row is learnt from and never validated on."""
        return np.nan_to_num(self.values, nan=np.nanmin(self.values))

    @property
    def in_order(self) -> bool:
        """Whether the whole file follows it, forward or backward. A time of day that starts again each day does not."""
        known = self.values[~np.isnan(self.values)]
        if len(known) < _MIN_DISTINCT or known.min() == known.max():
            return False
        return bool(abs(np.corrcoef(middle_ranks(known), np.arange(len(known)))[0, 1]) >= _IN_ORDER)


def find_time(columns: Columns) -> TimeColumn | None:
    """Find the rows' time, by an event's name, then the file's order, then the narrower span.

    A log is cut out by a window on its own time, and any other date spills over that window's edges.
    """
    found = [time for time in (*_dates(columns), *_from_parts(columns), *_periods(columns)) if _is_usable(time)]
    if any(time.rule or pa.types.is_timestamp(columns[time.name].type) for time in found):
        found = [time for time in found if time.rule or pa.types.is_timestamp(columns[time.name].type)]

    def merit(time: TimeColumn) -> tuple[int, bool, float, int]:
        span = (np.nanmax(time.values) - np.nanmin(time.values)) // (7 * _DAY)
        return event_time_score(time.sources[0]), time.in_order, -span, len(np.unique(time.values)) - bool(time.rule)

    return max(found, key=merit, default=None)


def _is_usable(time: TimeColumn) -> bool:
    known = time.values[~np.isnan(time.values)]
    if len(known) < (1 - _MAX_MISSING) * len(time.values) or len(np.unique(known)) < _MIN_DISTINCT:
        return False
    score = event_time_score(time.sources[0])
    if score or time.in_order:
        return score >= 0
    return bool(np.ptp(np.quantile(known, [0.05, 0.95])) < _LONGEST_LOG)


def read_times(values: pa.Array, table: Table, name: str) -> np.ndarray:
    """Read the time column that the user has named, as seconds or periods."""
    if is_text(values):
        dates = as_dates([values])
        if (row := first_true(pc.and_(dates.is_null(), values.is_valid()))) is not None:
            raise CatleafError(
                f"{table.origin.name}: the time column {quote(name)} holds text, not dates or numbers, such as "
                f"{quote(values[row])}. Write dates as 2024-12-31; `catleaf inspect` shows how it is read."
            )
        values = dates
    if (row := first_true(values.is_null(nan_is_null=True))) is not None:
        raise CatleafError(f"{table.place(row, name)}: the time is missing. Fill it in or remove the row.")
    return seconds_of(values)


def seconds_of(values: pa.Array) -> np.ndarray:
    numbers = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False), np.float64)


def _read_as_dates(names: list[str], columns: Columns) -> Iterator[TimeColumn]:
    """The dates that these columns give, if a glance finds that nearly every row has one."""
    parts = [columns[name] for name in names]
    glance = np.linspace(0, len(parts[0]) - 1, _GLANCE_ROWS).astype(int)
    seconds = seconds_of(as_dates([part.take(glance) for part in parts]))
    if np.mean((_LIKELY_SECONDS[0] < seconds) & (seconds < _LIKELY_SECONDS[1])) >= 1 - 2 * _MAX_MISSING:
        rule = Derived(column=names[0], kind="date") if len(names) == 1 else Derived(join=names, kind="date")
        yield TimeColumn(f"date of {', '.join(names)}", seconds_of(as_dates(parts)), rule)


def _dates(columns: Columns) -> Iterator[TimeColumn]:
    for name, values in columns.items():
        if pa.types.is_timestamp(values.type):
            yield TimeColumn(name, seconds_of(values))
        elif says(name, CLOCK) or (is_text(values) and says(name, EVENT) and not named_like_id(name)):
            yield from _read_as_dates([name], columns)
        elif not is_text(values) and not named_like_id(name):
            # Amounts and phone numbers can be as large, but a file does not follow them.
            yield from (
                time
                for time in _read_as_dates([name], columns)
                if time.in_order and np.ptp(time.values) > 2 * len(values)
            )


def _from_parts(columns: Columns) -> Iterator[TimeColumn]:
    """Yield dates from columns whose names differ in the part alone, as sale_year and sale_month do."""
    families: dict[tuple[str, ...], dict[int, str]] = {}
    for name in columns:
        if part := date_part(name):
            rest, place = part
            families.setdefault(rest, {}).setdefault(place, name)
    for family in families.values():
        first = 0 if 0 in family else 1
        last = next(at for at in range(first, 5) if at not in family)
        if last - first < 2:
            continue
        for time in _read_as_dates([family[at] for at in range(first, last)], columns):
            # With no year, only a file that keeps each day's rows together shows that it holds one year.
            days = time.values // _DAY
            if not first or np.count_nonzero(np.diff(days)) < 2 * len(np.unique(days)) < len(days):
                yield time


def _periods(columns: Columns) -> Iterator[TimeColumn]:
    """Yield counts of steps, weeks or seconds from some start. Only the file's order tells them from durations."""
    for name, values in columns.items():
        numbered = pa.types.is_floating(values.type) and may_be_time(name)
        if numbered and (time := TimeColumn(name, seconds_of(values))).in_order:
            yield time
