"""Dates from numbers: seconds since 1970, digits such as 20240131, or a year, a month and a day."""

import re

import numpy as np
import pyarrow as pa

from catleaf.tables.text import is_text
from catleaf.tables.types.dates import DATE

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# For a month and a day with no year. It has a 29 February.
_ANY_YEAR = 2000
_YEARS = (1900, 2200)


def as_dates(parts: list[pa.Array]) -> pa.Array:
    """From one column, or from a year, month, day and hour with some left off either end. Null where it is no date."""
    if pa.types.is_timestamp(parts[0].type):
        return parts[0]
    numbers = [_as_numbers(part) for part in parts]
    seconds = _from_one(numbers[0]) if len(parts) == 1 else _from_parts(numbers)
    return pa.array(np.nan_to_num(seconds).astype(np.int64), DATE, mask=np.isnan(seconds))


def _as_numbers(values: pa.Array) -> np.ndarray:
    if is_text(values):
        encoded = values.dictionary_encode()
        values = pa.array(map(_spelt, encoded.dictionary.to_pylist()), pa.float64()).take(encoded.indices)
    return np.asarray(values.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _spelt(text: str) -> float | None:
    """Digits, a month's name, or 2024-01, which gives 202401."""
    if text.isascii() and text.isdigit():
        return float(text)
    if found := re.fullmatch(r"(\d{4})[-/](\d\d?)", text, re.ASCII):
        return 100.0 * int(found[1]) + int(found[2])
    return _MONTHS.index(name) + 1 if text.isalpha() and (name := text[:3].lower()) in _MONTHS else None


def _from_one(numbers: np.ndarray) -> np.ndarray:
    """A number's size tells 202401 and 20240131 from seconds, and those from milli-, micro- and nanoseconds."""
    with np.errstate(all="ignore"):
        seconds = np.floor(numbers / 1000 ** np.floor(np.log10(numbers / 1e8) / 3))
        days = np.where(numbers < 1e6, 100 * numbers + 1, numbers)
        written = _from_parts([days // 10_000, days // 100 % 100, days % 100])
    return np.where(numbers < 1e8, written, np.where(seconds < 7e9, seconds, np.nan))


def _from_parts(parts: list[np.ndarray]) -> np.ndarray:
    zeros = np.zeros(len(parts[0]))
    with_year = np.array([*parts, zeros + 1, zeros][:4] if len(parts) == 2 else [*parts, zeros][:4])
    without = np.array([zeros + _ANY_YEAR, *parts, zeros][:4])
    fields = np.where(parts[0] > 12, with_year, without)
    low, high = np.array([[_YEARS[0], 1, 1, 0], [_YEARS[1], 12, 31, 24]])[:, :, None]
    valid = ((low <= fields) & (fields <= high) & (fields == np.floor(fields))).all(axis=0)
    year, month, day, hour = np.where(valid, fields, low).astype(np.int64)
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid &= days.astype("datetime64[M]") == months
    return np.where(valid, 86400 * days.astype(np.int64) + 3600 * hour, np.nan)
