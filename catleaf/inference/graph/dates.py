"""Dates, as seconds since 1970 on the local clock: tables/dates.py and prepare/calendar.py in arithmetic."""

import math
import re

from catleaf.core.graph import (
    Node,
    Value,
    after,
    as_node,
    equal,
    field,
    filled,
    floor,
    folded,
    if_missing,
    matches,
    number_in,
    required,
    total,
    where,
)
from catleaf.inference.graph.cells import among, in_any_case
from catleaf.prepare.preparer import DAYS
from catleaf.tables.types.inference import ColumnType

_DAY = 86400
_DIGITS = "[0-9]{1,19}"
_CLOCK = "(?:[ T][0-9][0-9]?:[0-5][0-9](?::[0-5][0-9](?:[.][0-9]+)?)?{zone})?"
_OFFSET = "(?:Z|[+-][0-2][0-9](?::[0-5][0-9])?)"
_NO_DATE = "|-?infinity|0000-00-00(?:[ T][0:.]+)?"
_STAND_IN_YEARS = [1, 3000, 4712, 8888, 9998, 9999]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# From 1 March of the year 0 to 1 January 1970.
_EPOCH = 719468


def _days(year: Node, month: Node, day: Value) -> Node:
    """Years begin in March here, so that a leap day is the last of its year."""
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
    days = seconds // _DAY
    if part == DAYS:
        # Arrow divides whole numbers toward zero.
        return where(seconds < 0, (seconds + (_DAY - 1)) // _DAY, days)
    month, day = _month_and_day(days)
    return {"month": month, "day of month": day, "weekday": (days + 3) % 7, "hour": seconds % _DAY // 3600}[part]


def minutes_east(zone: str | None) -> int | None:
    """Of a zone that has one offset all year."""
    if found := re.fullmatch(r"([+-])(\d\d):(\d\d)", zone or ""):
        return int(found[1] + "1") * (60 * int(found[2]) + int(found[3]))
    return 0 if zone == "UTC" else None


def date_cell(text: Node, column: ColumnType, zone: str | None, message: str) -> Node:
    """Year first, or in the column's own order with a year of four digits. Any other spelling stops the engine."""
    east, year_first = minutes_east(zone), "[0-9]{4}[-/.][0-9][0-9]?[-/.][0-9][0-9]?"
    year_last = "|[0-9][0-9]?[-/.][0-9][0-9]?[-/.][0-9]{4}" * (column.convention in ("dmy", "mdy"))
    written = matches(
        text, f"(?:{year_first}{year_last}){_CLOCK.format(zone='' if zone and east is None else _OFFSET + '?')}"
    )
    date, clock = field(field(text, " ", 0), "T", 0), where(matches(text, "[^T]*"), after(text, " "), after(text, "T"))
    fields = []
    for _ in range(3):
        fields.append(number_in(_before(date, "-/."), _DIGITS, 0))
        date = _after_any(date, "-/.")
    year, month, day = fields
    if year_last:
        first, (own_month, own_day) = (
            matches(text, "[0-9]{4}.*"),
            (month, year) if column.convention == "dmy" else (year, month),
        )
        year, month, day = where(first, year, day), where(first, month, own_month), where(first, day, own_day)
    hour, minute, second = _clock(_before(clock, "Z+-."), 3)
    seconds = _days(year, month, day) * _DAY + (hour * 3600 + minute * 60 + second)
    if east is not None:
        hours, minutes = _clock(where(matches(clock, ".*-.*"), after(clock, "-"), after(clock, "+")), 2)
        stated = (hours * 60 + minutes) * where(matches(clock, ".*-.*"), -1, 1)
        seconds = where(matches(clock, ".*[Z+-].*"), seconds + (as_node(east) - stated) * 60, seconds)
    absent = matches(text, _NO_DATE) | (written & among(year, _STAND_IN_YEARS))
    valid = written & _is_real(year, month, day) & (hour < 25) & (year > 999) & (year < 3000)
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


def from_numbers(parts: list[Node]) -> Node:
    numbers = [_spelt(part) if part.kind == "text" else part for part in parts]
    # Nothing this large is a date, and the arithmetic below must not overflow.
    numbers = [where((number > -1e30) & (number < 1e30), number, math.nan) for number in numbers]
    return _from_one(numbers[0]) if len(numbers) == 1 else _from_parts(numbers)


def _spelt(text: Node) -> Node:
    names = [
        where(matches(text, in_any_case([name]) + "[A-Za-zÀ-ÖØ-öø-ž]*"), at, 0) for at, name in enumerate(_MONTHS, 1)
    ]
    year, month = number_in(_before(text, "-/"), _DIGITS), number_in(_after_any(text, "-/"), _DIGITS)
    named = where(total(names) > 0, total(names), math.nan)
    return number_in(text, _DIGITS, where(matches(text, "[0-9]{4}[-/][0-9][0-9]?"), year * 100 + month, named))


def _from_one(number: Node) -> Node:
    seconds = number
    for power in (1, 2, 3):
        seconds = where(number < 1e8 * 1000**power, seconds, number / 1000**power)
    days = where(number < 1e6, number * 100 + 1, number)
    written = _from_parts([days // 10_000, days // 100 % 100, days % 100])
    return where(number < 1e8, written, where(seconds < 7e9, floor(seconds), math.nan))


def _from_parts(parts: list[Node]) -> Node:
    with_year: list[Value] = [*parts, 1, 0] if len(parts) == 2 else [*parts, 0]
    without: list[Value] = [2000, *parts, 0]
    fields = [filled(where(parts[0] > 12, *pair), -1) for pair in zip(with_year[:4], without[:4], strict=True)]
    year, month, day, hour = fields
    whole = folded([equal(floor(field), field) for field in fields], Node.__and__)
    valid = whole & (year > 1899) & (year < 2201) & _is_real(year, month, day) & (hour > -1) & (hour < 25)
    return if_missing(parts[0], math.nan, where(valid, _days(year, month, day) * _DAY + hour * 3600, math.nan))
