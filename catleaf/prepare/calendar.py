"""The parts of a date, and dates from numbers: a count since 1970, digits such as 20240131, or year, month and day."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.text import is_text
from catleaf.tables.types.dates import DATE, MONTHS

DAY_SECONDS = 86400
DAYS = "days since 1970"
# For a month and a day with no year. It has a 29 February.
ANY_YEAR = 2000
# The lowest and highest year, month, day and hour.
FIELD_RANGES = [(1900, 2200), (1, 12), (1, 31), (0, 24)]
YEAR_AND_MONTH = "[0-9]{4}[-/][0-9][0-9]?"
# By its size, a single number is a month such as 202401, a day such as 20240131, or else a count since 1970.
MONTHS_BELOW, DAYS_BELOW, SECONDS_BELOW = 1e6, 1e8, 7e9
_EPOCH = datetime(1970, 1, 1)


class DatePart(NamedTuple):
    of_column: Callable[[pa.Array], pa.Array]
    of_value: Callable[[datetime], float]


DATE_PARTS = {
    DAYS: DatePart(
        lambda dates: pc.divide(dates.cast(pa.int64()), DAY_SECONDS),
        lambda moment: math.trunc((moment - _EPOCH).total_seconds() / DAY_SECONDS),
    ),
    "month": DatePart(pc.month, lambda moment: moment.month),
    "day of month": DatePart(pc.day, lambda moment: moment.day),
    "weekday": DatePart(pc.day_of_week, datetime.weekday),
    "hour": DatePart(pc.hour, lambda moment: moment.hour),
}


def date_of(column: str) -> str:
    """The name of the date that is made from a column."""
    return f"date of {column}"


def as_dates(parts: list[pa.Array]) -> pa.Array:
    """Dates from one column, or from a year, month, day and hour with some left off either end; null for no date."""
    if pa.types.is_timestamp(parts[0].type):
        return parts[0]
    numbers = [as_numbers(part) for part in parts]
    seconds = _from_one(numbers[0]) if len(parts) == 1 else _from_parts(numbers)
    return pa.array(np.nan_to_num(seconds).astype(np.int64), DATE, mask=np.isnan(seconds))


def as_numbers(values: pa.Array) -> np.ndarray:
    if is_text(values):
        encoded = values.dictionary_encode()
        values = pa.array(map(_spelt, encoded.dictionary.to_pylist()), pa.float64()).take(encoded.indices)
    return np.asarray(values.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _spelt(text: str) -> float | None:
    """Digits, a month's name, or 2024-01, which gives 202401."""
    if text.isascii() and text.isdigit():
        return float(text)
    if re.fullmatch(YEAR_AND_MONTH, text):
        return 100.0 * int(text[:4]) + int(text[5:])
    return MONTHS.index(name) + 1 if text.isalpha() and (name := text[:3].lower()) in MONTHS else None


def _from_one(numbers: np.ndarray) -> np.ndarray:
    """Seconds since 1970. A count is in seconds or in a power of a thousand less, whichever gives a likely date."""
    with np.errstate(all="ignore"):
        seconds = np.floor(numbers / 1000 ** np.floor(np.log10(numbers / DAYS_BELOW) / 3))
        days = np.where(numbers < MONTHS_BELOW, 100 * numbers + 1, numbers)
        written = _from_parts([days // 10_000, days // 100 % 100, days % 100])
    return np.where(numbers < DAYS_BELOW, written, np.where(seconds < SECONDS_BELOW, seconds, np.nan))


def _from_parts(parts: list[np.ndarray]) -> np.ndarray:
    zeros = np.zeros(len(parts[0]))
    with_year = np.array([*parts, zeros + 1, zeros][:4] if len(parts) == 2 else [*parts, zeros][:4])
    without = np.array([zeros + ANY_YEAR, *parts, zeros][:4])
    fields = np.where(parts[0] > 12, with_year, without)
    low, high = np.array(FIELD_RANGES).T[:, :, None]
    valid = ((low <= fields) & (fields <= high) & (fields == np.floor(fields))).all(axis=0)
    year, month, day, hour = np.where(valid, fields, low).astype(np.int64)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid &= days.astype("datetime64[M]") == months
    return np.where(valid, DAY_SECONDS * days.astype(np.int64) + 3600 * hour, np.nan)
