"""When a row happened, and when it was known. A date without a clock, or a bare year, is known at its end."""

from typing import Literal

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import may_be_time, named_like_year
from catleaf.core.settings.durations import DAY
from catleaf.prepare.periods import as_times
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.types.dates import DATE

# How finely a column tells the time. A step is a plain number, such as a week's in a trial.
Grain = Literal["second", "day", "week", "month", "quarter", "year", "step"]
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
PERIOD_LENGTHS = {"week": 7 * DAY, "month": 30 * DAY, "quarter": 90 * DAY, "year": 360 * DAY}
_YEARS = (1500, 2200)
# A spreadsheet's days, from 1980 to 2050.
_SERIALS, _SERIAL_OF_1970 = (29_221, 54_789), 25_569
_A_MONDAY = 4 * DAY
# Some feeds have lost the clock in part of their rows. An hourly log has far fewer at midnight.
_SHARE_AT_MIDNIGHT = 0.3
_MIN_PERIODS = 3
_GLANCE_ROWS = 100_000
_TELLING_ROWS, _OUTLYING_GAP = 100, 0.25
# A trail has at most this share of the rows and lasts at least as much of the time. Every earlier stretch of its
# length has so many times its rows.
_TRAIL, _THINNER, _WINDOWS_TRIED = 0.02, 5, 200


def grain_of(name: str, values: pa.Array) -> Grain | None:
    """How finely a column tells the date, or None if it holds no dates."""
    known = values[:: len(values) // _GLANCE_ROWS + 1].drop_null()
    if not len(known):
        return None
    if not pa.types.is_timestamp(values.type):
        if named_like_year(name) and _are_years(known):
            return "year"
        if not may_be_time(name) or _as_dates(known[:100]).null_count or _as_dates(known).null_count:
            return None
    seconds = starts(known, "second")
    if np.mean(seconds % DAY == 0) < _SHARE_AT_MIDNIGHT:
        return "second"
    # A summary that is dated on the first day of its period holds all of that period.
    if len(distinct := np.unique(seconds)) >= _MIN_PERIODS:
        coarse: list[Grain] = ["year", "quarter", "month", "week"]
        return next((grain for grain in coarse if (period_start(distinct, grain) == distinct).all()), "day")
    return "day"


def starts(values: pa.Array, grain: Grain) -> np.ndarray:
    """Each time as seconds since 1970, or as the number of its step. It is NaN if blank."""
    if grain == "step":
        return numbers_of(values)
    if grain == "year" and _are_years(values.drop_null()):
        return _seconds_of_month(12 * (numbers_of(values) - 1970))
    return numbers_of(_as_dates(values))


def ends(times: np.ndarray, grain: Grain) -> np.ndarray:
    """The last second of each time's day or period, which is when it counts as known."""
    if grain in ("second", "step"):
        return times
    if grain == "day":
        return np.where(times % DAY == 0, times + DAY - 1, times)
    return period_start(times, grain, later=1) - 1


def period_start(times: np.ndarray, grain: Grain, later: int | np.ndarray = 0) -> np.ndarray:
    """The start of each time's day or period, or of one so many `later`."""
    if grain not in _MONTHS:
        length, first = {"day": (DAY, 0), "week": (7 * DAY, _A_MONDAY)}.get(grain, (1, 0))
        return np.asarray(((times - first) // length + later) * length + first)
    months = np.nan_to_num(times).astype("M8[s]").astype("M8[M]").astype(np.int64)
    return _seconds_of_month(np.where(np.isnan(times), np.nan, months // _MONTHS[grain] + later) * _MONTHS[grain])


def span_of(times: np.ndarray) -> tuple[float, float]:
    """The first and last time, without a thin trail of rows at either end, such as mistyped years or pre-orders."""
    times = times[~np.isnan(times)]
    if len(times) < _TELLING_ROWS:
        return (float(times.min()), float(times.max())) if len(times) else (np.nan, np.nan)
    few = int(_TRAIL * len(times))
    times = np.partition(times, [few, len(times) - 1 - few])
    early, late = np.sort(times[: few + 1]), np.sort(times[len(times) - 1 - few :])
    # A log may well begin slowly, so only a long gap sets its first rows apart.
    jumps = np.flatnonzero(np.diff(early) > (_OUTLYING_GAP * (late[0] - early[-1]) or np.inf))
    return float(early[jumps.max(initial=-1) + 1]), _end_before_trail(times, late)


def _end_before_trail(times: np.ndarray, late: np.ndarray) -> float:
    """Where the rows thin out for longer and further than they ever did. `late` has the last few, in order."""
    step = len(times) // _GLANCE_ROWS + 1
    usual = np.sort(times[::step])
    usual = usual[len(usual) // 4 : np.searchsorted(usual, late[0], side="right")]
    if len(usual) < 2 or not (span := usual[-1] - usual[0]):
        return float(late[-1])
    after = len(late) - np.searchsorted(late, late, side="right")
    at = np.argmax((late[-1] - late) * len(usual) * step / span - _THINNER * after)
    length = late[-1] - late[at]
    starts = np.linspace(usual[0], max(usual[0], usual[-1] - length), _WINDOWS_TRIED)
    quietest = step * (np.searchsorted(usual, starts + length, side="right") - np.searchsorted(usual, starts)).min()
    return float(late[at if length > _TRAIL * span and quietest > _THINNER * (after[at] + 2) else -1])


def as_column(times: np.ndarray, dated: bool) -> pa.Array:
    return pa.array(times.astype(np.int64), DATE) if dated else pa.array(times)


def time_in_words(time: float, dated: bool) -> str:
    return str(np.datetime64(int(time), "s")).replace("T", " ").removesuffix(" 00:00:00") if dated else f"{time:,.10g}"


def _as_dates(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return as_times(values.dictionary).take(values.indices)
    if pa.types.is_floating(values.type) and values.null_count < len(values):
        days = numbers_of(values)
        if _SERIALS[0] <= np.nanmin(days) and np.nanmax(days) <= _SERIALS[1]:
            return pa.array(np.round((days - _SERIAL_OF_1970) * DAY), from_pandas=True).cast(pa.int64()).cast(DATE)
    return as_times(values)


def _are_years(values: pa.Array) -> bool:
    if not pa.types.is_floating(values.type):
        return False
    years = numbers_of(values)
    return bool(((years >= _YEARS[0]) & (years <= _YEARS[1]) & (years == np.floor(years))).all())


def _seconds_of_month(months: np.ndarray) -> np.ndarray:
    """From months since 1970."""
    seconds = np.nan_to_num(months).astype("M8[M]").astype("M8[s]").astype(np.int64)
    return np.where(np.isnan(months), np.nan, seconds)
