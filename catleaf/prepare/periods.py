"""Times that the reader leaves as text: weeks, quarters and months, and dates in other languages."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.prepare.calendar import FIELD_RANGES, as_dates, as_numbers
from catleaf.prepare.months import month_numbers
from catleaf.tables.text import is_text
from catleaf.tables.types.dates import DATE

_LONGEST = 48
_CLOCK = re.compile(r"(?<!\d)(\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)?")
_WORD = re.compile(r"[^\s\d,./_'()-]+")
# The months in a period, by the first letter of its word. With any other word it is a week.
_MONTHS_IN = {"m": 1, "月": 1, "월": 1, "q": 3, "t": 3, "季": 3, "분": 3, "h": 6}


@dataclass
class _Spelling:
    """The parts of one text."""

    year: int | None
    others: list[int]
    words: list[str]
    clock: timedelta

    @classmethod
    def of(cls, text: str) -> "_Spelling":
        text = text.casefold() if len(text) <= _LONGEST else ""
        hour, minute = map(int, found.groups()) if (found := _CLOCK.search(text)) else (0, 0)
        text = _CLOCK.sub("", text)
        numbers, (first, last) = list(map(int, re.findall(r"\d+", text))), FIELD_RANGES[0]
        year = next((number for number in numbers if first <= number <= last), None)
        others = [number for number in numbers if number != year]
        return cls(year, others, _WORD.findall(text), timedelta(hours=hour, minutes=minute))

    @property
    def name(self) -> str | None:
        """The word that may be its month's name, beside fillers such as `de`."""
        fits = len(self.others) <= 1 if self.year else 1 <= len(self.others) <= 2 and max(self.others) < 100
        return max((word for word in self.words if fits and len(word) >= 3), key=len, default=None)

    def date(self, months: dict[str, int], bare_weeks: bool) -> datetime | None:
        year, others = self.year, self.others
        try:
            if month := months.get(self.name or ""):
                if year is None:
                    year, others = datetime.strptime(f"{others[-1]:02}", "%y").year, others[:-1]
                return datetime(year, month, others[0] if others else 1) + self.clock
            if year and len(others) == 2 and len(self.words) == 3:
                return datetime(year, others[0], others[1]) + self.clock  # as in 2024년 1월 31일
            if not year or len(others) != 1:
                return None
            length = _MONTHS_IN.get(self.words[-1][0]) if self.words else None if bare_weeks else 1
            if length:
                return datetime(year, (others[0] - 1) * length + 1, 1)
            # Calendars other than ISO's have a week 0, and a week 53 in any year.
            return datetime.fromisocalendar(year, 1, 1) + timedelta(weeks=others[0] - 1) if others[0] <= 53 else None
        except ValueError:
            return None


def ending_in_year(values: pa.Array) -> pa.Array:
    """Read digits such as 31012024 as dates, with the month first if more are dates that way."""
    if pa.types.is_timestamp(values.type):
        return values
    numbers = as_numbers(values)
    with np.errstate(invalid="ignore"):
        first, second, year = (pa.array(part) for part in (numbers // 10**6, numbers // 10**4 % 100, numbers % 10**4))
    # With a smaller year, the parts would be read as a month, a day and an hour.
    year = pc.if_else(pc.greater_equal(year, FIELD_RANGES[0][0]), year, np.nan)
    return min(as_dates([year, second, first]), as_dates([year, first, second]), key=lambda read: read.null_count)


def as_times(values: pa.Array) -> pa.Array:
    """Read a time column as dates, with null for any other cell. A period is read as its first day."""
    dates = as_dates([values])
    if dates.null_count > values.null_count:
        dates = min(dates, ending_in_year(values), key=lambda read: read.null_count)
    if not is_text(values) or dates.null_count == values.null_count:
        return dates
    encoded = values.dictionary_encode()
    spellings = list(map(_Spelling.of, encoded.dictionary.to_pylist()))
    names = [spelling.name for spelling in spellings if spelling.name]
    # Trying every language takes a moment, which a few stray words are not worth.
    months = month_numbers(set(names)) if 2 * len(names) > len(spellings) else {}
    bare_weeks = any(max(spelling.others, default=0) > 12 for spelling in spellings if spelling.year)
    read = pa.array([spelling.date(months, bare_weeks) for spelling in spellings], DATE).take(encoded.indices)
    return read if read.null_count < dates.null_count else dates
