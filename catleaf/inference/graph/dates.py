"""Dates in a graph, as seconds since 1970 on the local clock. tables/ and prepare/calendar.py have the rules."""

import math

from catleaf.core.errors import quote
from catleaf.core.graph import (
    Node,
    Value,
    after,
    among,
    as_node,
    equal,
    field,
    filled,
    floor,
    folded,
    if_missing,
    in_any_case,
    matches,
    number_in,
    position_among,
    required,
    where,
)
from catleaf.prepare.calendar import (
    ANY_YEAR,
    DAY_SECONDS,
    DAYS,
    DAYS_BELOW,
    FIELD_RANGES,
    MONTHS_BELOW,
    SECONDS_BELOW,
    YEAR_AND_MONTH,
)
from catleaf.tables.types.dates import CLOCK_LIMITS, MONTHS, PLACEHOLDER_TEXT, PLACEHOLDER_YEARS, YEAR
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.keys import fixed_offset

_DIGITS = "[0-9]{1,99}"
_CLOCK = "[ T][0-9][0-9]?:[0-9][0-9](?::[0-9][0-9](?:[.][0-9]+)?)?"
_OFFSET = "(?:Z|[+-][0-9][0-9](?::[0-9][0-9])?)?"
# A count since 1970 is divided by a thousand up to this many times.
_THOUSANDS = 9
# From 1 March of the year 0 to 1 January 1970.
_EPOCH = 719468


def _days(year: Node, month: Node, day: Value) -> Node:
    """Days since 1970. Years begin in March here, so that a leap day is the last of its year."""
    year, month = where(month < 3, year - 1, year), (month + 9) % 12
    return year * 365 + year // 4 - year // 100 + year // 400 + (month * 153 + 2) // 5 + day - (_EPOCH + 1)


def _month_and_day(days: Node) -> tuple[Node, Node]:
    of_era = (days + _EPOCH) % 146097
    year = (of_era - of_era // 1460 + of_era // 36524 - of_era // 146096) // 365
    of_year = of_era - (year * 365 + year // 4 - year // 100)
    month = (of_year * 5 + 2) // 153
    return (month + 2) % 12 + 1, of_year - (month * 153 + 2) // 5 + 1


def _is_real(year: Node, month: Node, day: Node) -> Node:
    next_month = _days(where(month > 11, year + 1, year), month % 12 + 1, 1)
    return (month > 0) & (month < 13) & (day > 0) & (_days(year, month, day) < next_month)


def date_part(seconds: Node, part: str) -> Node:
    days = seconds // DAY_SECONDS
    if part == DAYS:
        # Arrow divides whole numbers toward zero.
        return where(seconds < 0, (seconds + (DAY_SECONDS - 1)) // DAY_SECONDS, days)
    month, day = _month_and_day(days)
    return {"month": month, "day of month": day, "weekday": (days + 3) % 7, "hour": seconds % DAY_SECONDS // 3600}[part]


def date_cell(text: Node, column: ColumnType) -> Node:
    """Reads a date with its year first, or last if the column has such an order. Other spellings stop the engine."""
    east, year_last = fixed_offset(column.zone), column.convention in ("dmy", "mdy")
    two_fields = "[0-9][0-9]?[-/.][0-9][0-9]?"
    orders = f"{YEAR}[-/.]{two_fields}" + f"|{two_fields}[-/.]{YEAR}" * year_last
    # A zone with summer time has no one offset to move a time to.
    written = matches(text, f"(?:{orders})(?:{_CLOCK}{'' if column.zone and east is None else _OFFSET})?")
    date, time = field(field(text, " ", 0), "T", 0), where(matches(text, "[^T]*"), after(text, " "), after(text, "T"))
    fields = []
    for _ in range(3):
        fields.append(number_in(_before(date, "-/."), _DIGITS, 0))
        date = _after_any(date, "-/.")
    if year_last:
        turned = fields[::-1] if column.convention == "dmy" else [fields[2], *fields[:2]]
        fields = [where(matches(text, "[0-9]{4}.*"), *pair) for pair in zip(fields, turned, strict=True)]
    year, month, day = fields
    west = matches(time, ".*-.*")
    hour, minute, second, east_hours, east_minutes = clock = [
        *_clock(_before(time, "Z+-."), 3),
        *_clock(where(west, after(time, "-"), after(time, "+")), 2),
    ]
    seconds = _days(year, month, day) * DAY_SECONDS + (hour * 3600 + minute * 60 + second)
    if east is not None:
        stated = (east_hours * 3600 + east_minutes * 60) * where(west, -1, 1)
        seconds = where(matches(time, ".*[Z+-].*"), seconds + (as_node(east.total_seconds()) - stated), seconds)
    absent = matches(text, f"|{PLACEHOLDER_TEXT}") | (written & among(year, PLACEHOLDER_YEARS))
    in_range = [value < limit + 1 for value, limit in zip(clock, CLOCK_LIMITS.values(), strict=True)]
    valid = folded([written, _is_real(year, month, day), *in_range], Node.__and__)
    message = f"column {quote(column.name)} holds something other than a date such as 2024-12-31 23:59:00"
    return required(where(absent, math.nan, seconds), absent | valid, message)


def _before(text: Node, marks: str) -> Node:
    for mark in marks:
        text = field(text, mark, 0)
    return text


def _after_any(text: Node, marks: str) -> Node:
    """What follows the digits at the start and one of the marks."""
    rest = after(text, marks[0])
    for mark in marks[1:]:
        rest = where(matches(text, f"[0-9]*[{mark}].*"), after(text, mark), rest)
    return rest


def _clock(text: Node, count: int) -> list[Node]:
    return [number_in(field(text, ":", at), _DIGITS, 0) for at in range(count)]


def from_numbers(parts: list[Node], name: str) -> Node:
    """The graph's form of `as_dates`, for the derived column `name`."""
    numbers = [_spelt(part) if part.kind == "text" else part for part in parts]
    largest = DAYS_BELOW * 1000 ** (_THOUSANDS + 1)
    if len(numbers) == 1:
        too_large = (numbers[0] > largest) & (numbers[0] < math.inf)
        message = f"the derived column {quote(name)} is made from a number that is too large for a date"
        numbers = [required(numbers[0], ~too_large, message)]
    # The arithmetic below must not overflow.
    numbers = [where((number > -largest) & (number < largest), number, math.nan) for number in numbers]
    return _from_one(numbers[0]) if len(numbers) == 1 else _from_parts(numbers)


def _spelt(text: Node) -> Node:
    position = position_among(text, [in_any_case([month]) + ".*" for month in MONTHS])
    named = where(matches(text, r"[\p{L}]+") & (position > 0), position, math.nan)
    year, month = number_in(_before(text, "-/"), _DIGITS), number_in(_after_any(text, "-/"), _DIGITS)
    return number_in(text, _DIGITS, where(matches(text, YEAR_AND_MONTH), year * 100 + month, named))


def _from_one(number: Node) -> Node:
    seconds = number
    for power in range(1, _THOUSANDS + 1):
        seconds = where(number / DAYS_BELOW < 1000.0**power, seconds, number / 1000.0**power)
    days = where(number < MONTHS_BELOW, number * 100 + 1, number)
    written = _from_parts([days // 10_000, days // 100 % 100, days % 100])
    return where(number < DAYS_BELOW, written, where(seconds < SECONDS_BELOW, floor(seconds), math.nan))


def _from_parts(parts: list[Node]) -> Node:
    with_year: list[Value] = [*parts, 1, 0] if len(parts) == 2 else [*parts, 0]
    without: list[Value] = [ANY_YEAR, *parts, 0]
    fields = [filled(where(parts[0] > 12, *pair), -1) for pair in zip(with_year[:4], without[:4], strict=True)]
    year, month, day, hour = fields
    in_range = [
        equal(floor(value), value) & (value > low - 1) & (value < high + 1)
        for value, (low, high) in zip(fields, FIELD_RANGES, strict=True)
    ]
    valid = folded([*in_range, _is_real(year, month, day)], Node.__and__)
    seconds = _days(year, month, day) * DAY_SECONDS + hour * 3600
    return if_missing(parts[0], math.nan, where(valid, seconds, math.nan))
