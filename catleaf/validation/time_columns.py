"""Every column, or set of columns, that can be read as a time. Which one says when a row happened is for times.py."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import date_part, may_be_time, named_like_id
from catleaf.core.settings.sections import Derived
from catleaf.prepare.calendar import DAY_SECONDS, DAYS_BELOW, as_dates, date_of
from catleaf.prepare.derive import derive
from catleaf.prepare.periods import as_times, ending_in_year
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Columns
from catleaf.validation.split import middle_ranks

Form = Literal["spelt", "serial", "count", "order"]
YEAR_SECONDS = 365.25 * DAY_SECONDS
_FIRST_YEAR, _LAST_YEAR = 1980, 2050
# The day number of 1 January 1970 in a spreadsheet.
_SERIAL_OF_1970 = 25569
# The rank correlation with the place in the file.
_IN_ORDER = 0.95
# The span of an outer quarter of the values over that of the middle half: 0.5 if they are even, and 1.2 if normal.
_SHORT_TAIL = 0.85
_GLANCE_ROWS = 200
_READABLE = 0.9
# The other parts of a date lie within so many columns of its year.
_REACH = 3
# How many of each part's values it takes to tell it from a rating or a count.
_MANY_MONTHS, _MANY_DAYS, _MANY_WEEKS = 10, 25, 40


@dataclass
class TimeColumn:
    """A column that may be the rows' time."""

    name: str
    # Seconds since 1970, or a count's own periods, with NaN where the cell is empty.
    values: np.ndarray
    # A date is `spelt` as nothing else is. An amount may look like a `serial` day, and any number like a `count`.
    # For some numbers only the file's `order` speaks.
    form: Form = "spelt"
    # How the column is made, if the table does not hold it as it stands.
    rule: Derived | None = None

    @property
    def sources(self) -> list[str]:
        return self.rule.sources if self.rule else [self.name]

    @property
    def is_dated(self) -> bool:
        return self.form in ("spelt", "serial")

    @cached_property
    def known(self) -> np.ndarray:
        return np.asarray(self.values[~np.isnan(self.values)])

    @property
    def filled(self) -> np.ndarray:
        """The values, with a missing time as the earliest, so that its row is learnt from and never validated on."""
        return np.nan_to_num(self.values, nan=self.known.min())

    def of(self, cells: pa.Array) -> np.ndarray:
        """Read other rows of the same column, or of the one that `rule` makes, as `filled` has these."""
        if self.rule or self.form == "spelt":
            values = numbers_of(as_times(cells))
        else:
            values = _from_serial(numbers_of(cells)) if self.form == "serial" else numbers_of(cells)
        return np.nan_to_num(values, nan=self.known.min())

    @cached_property
    def in_order(self) -> bool:
        """Whether the whole file follows it, forward or backward. A time of day that starts again each day does not."""
        ranks = middle_ranks(self.known)
        return bool(np.ptp(ranks) and abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= _IN_ORDER)

    @cached_property
    def has_edge(self) -> bool:
        """Whether it starts or ends sharply, as a log does. Birth dates and amounts thin out on both sides."""
        low, lower, upper, high = np.quantile(self.known, [0.01, 0.25, 0.75, 0.99])
        return bool(min(lower - low, high - upper) <= _SHORT_TAIL * (upper - lower))


def time_columns(columns: Columns) -> Iterator[TimeColumn]:
    rows = len(next(iter(columns.values()), []))
    # Some rows of each column that have a value, from all over the table.
    glances = {name: _glance(values) for name, values in columns.items() if values.null_count < rows}
    for name, glance in glances.items():
        if pa.types.is_timestamp(glance.type):
            yield TimeColumn(name, numbers_of(columns[name]))
        elif not named_like_id(name):
            yield from _alone(name, columns[name], glance)
    yield from _from_named_parts(columns)
    yield from _from_neighbours(columns, glances)


def _glance(values: pa.Array) -> pa.Array:
    known = values.drop_null()
    return known.take(np.linspace(0, len(known) - 1, min(_GLANCE_ROWS, len(known))).astype(int))


def _are_likely(seconds: np.ndarray) -> bool:
    years = 1970 + seconds / YEAR_SECONDS
    return bool(np.mean((years >= _FIRST_YEAR - 1) & (years <= _LAST_YEAR)) >= _READABLE)


def _alone(name: str, values: pa.Array, glance: pa.Array) -> Iterator[TimeColumn]:
    numbers = numbers_of(glance)
    if _are_likely(numbers_of(as_dates([glance]))):
        # A phone number can be as large as a count of seconds, but few numbers spell a day of the calendar.
        spelt = is_text(values) or np.nanmax(numbers) < DAYS_BELOW or may_be_time(name)
        rule = Derived(column=name, kind="date")
        yield TimeColumn(date_of(name), numbers_of(as_dates([values])), "spelt" if spelt else "serial", rule)
    elif _are_likely(numbers_of(ending_in_year(glance))):
        yield TimeColumn(name, numbers_of(ending_in_year(values)))
    elif is_text(values):
        if _have_digits(glance) and _are_likely(numbers_of(as_times(glance))):
            yield TimeColumn(name, numbers_of(as_times(values)))
    elif _are_likely(_from_serial(numbers)):
        yield TimeColumn(name, _from_serial(numbers_of(values)), "serial")
    elif may_be_time(name) or any(_are_years(np.floor(numbers / 10**digits)) for digits in (0, 1, 2, 3, 6, 8, 10)):
        # A step or a week since some start, or a year with finer digits after it.
        yield TimeColumn(name, numbers_of(values), "count")
    elif TimeColumn(name, numbers).in_order:
        yield TimeColumn(name, numbers_of(values), "order")


def _from_serial(days: np.ndarray) -> np.ndarray:
    return (days - _SERIAL_OF_1970) * DAY_SECONDS


def _have_digits(texts: pa.Array) -> bool:
    return bool(pc.match_substring_regex(texts, r"\d\d").true_count >= _READABLE * len(texts))


def _are_years(numbers: np.ndarray) -> bool:
    return bool((numbers == np.floor(numbers)).all()) and _are_likely((numbers - 1970) * YEAR_SECONDS)


def _joined(rule: Derived, columns: Columns, form: Form) -> Iterator[TimeColumn]:
    """Yield the time that the parts give, if nearly every row that has them all has one."""
    whole = np.flatnonzero(
        np.all([columns[name].is_valid().to_numpy(zero_copy_only=False) for name in rule.sources], 0)
    )
    some = whole[:: len(whole) // _GLANCE_ROWS + 1]
    if len(some) and _are_likely(
        numbers_of(as_times(derive(rule, {name: columns[name].take(some) for name in rule.sources})))
    ):
        yield TimeColumn(f"date of {', '.join(rule.sources)}", numbers_of(as_times(derive(rule, columns))), form, rule)


def _from_named_parts(columns: Columns) -> Iterator[TimeColumn]:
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
        for time in _joined(Derived(join=[family[at] for at in range(first, last)], kind="date"), columns, "spelt"):
            # With no year, only a file that keeps each day's rows together shows that it holds one year.
            days = time.values // DAY_SECONDS
            if first and not np.count_nonzero(np.diff(days)) < 2 * len(np.unique(days)) < len(days):
                time.form = "count"
            yield time


def _from_neighbours(columns: Columns, glances: Columns) -> Iterator[TimeColumn]:
    """Yield dates from a column of years and those beside it that hold months and days, or weeks."""
    names = [name for name, glance in glances.items() if not pa.types.is_timestamp(glance.type)]
    for at, year in enumerate(names):
        if is_text(glances[year]) or not _are_years(numbers_of(glances[year])):
            continue
        near = sorted(names[max(0, at - _REACH) : at + _REACH + 1], key=lambda name: abs(names.index(name) - at - 0.1))[
            1:
        ]
        counts = {name: _counting(columns[name], glances[name]) for name in near}
        day = [name for name in near if len(counts[name]) >= _MANY_DAYS and max(counts[name]) <= 31][:1]
        for name in near:
            if (levels := len(counts[name])) >= (2 if day else _MANY_MONTHS) and max(counts[name]) <= 12:
                yield from _joined(Derived(join=[year, name, *day], kind="date"), columns, "serial" if day else "count")
            elif levels >= _MANY_WEEKS and max(counts[name]) <= 53:
                yield from _joined(Derived(join=[year, name], separator=" W"), columns, "count")
            elif is_text(glances[name]) and len(glances[name].unique()) in range(2 if day else _MANY_MONTHS, 13):
                yield from _joined(Derived(join=[year, name, *day], separator=" "), columns, "spelt")


def _counting(values: pa.Array, glance: pa.Array) -> list[float]:
    """The distinct values of a column of small whole numbers, and otherwise none."""
    levels = values.drop_null().unique() if len(glance.unique()) <= 54 else pa.array([])
    if is_text(levels):
        # Months and days are often padded with a zero, and then read as text.
        return [float(text) for text in levels.to_pylist()] if pc.all(pc.ascii_is_decimal(levels)).as_py() else []
    numbers = levels.to_pylist()
    return numbers if all(number >= 0 and number % 1 == 0 for number in numbers) else []
