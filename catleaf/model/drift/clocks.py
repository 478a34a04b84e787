"""Time moving on is not drift: which columns tell the time, and how far each other one moves with it."""

import re

import numpy as np

from catleaf.features.time_proxies import rises_with_time
from catleaf.model.drift.evidence import evidence
from catleaf.model.drift.histograms import Histogram

# Each part of the calendar, with the most values that it has. More years than these are of births or of buildings.
_CALENDAR = {
    **dict.fromkeys(["year", "yr"], 6),
    **dict.fromkeys(["quarter", "qtr", "season"], 4),
    **dict.fromkeys(["month", "mo", "mnth"], 12),
    **dict.fromkeys(["week", "wk", "period"], 53),
    **dict.fromkeys(["weekday", "weekend", "dow", "dayofweek"], 7),
    **dict.fromkeys(["day", "dayofmonth"], 31),
    **dict.fromkeys(["hour", "hr"], 25),
}
_MOMENT = {"time", "timestamp", "ts", "epoch", "unix", "date", "datetime", "dt", "at"}
_COUNT = {"step", "tick", "seq", "sequence", "batch", "index", "counter"}
_COUNTER_LEVELS = 100
_STRETCHES = 24
_MOST_GROUPS = 4000
# For one of some hundred groups of rows to count as unlike the rest.
_TELLING = 12.0


def tells_the_time(name: str, values: np.ndarray, records: np.ndarray, is_number: bool) -> bool:
    """Whether a column is a part of the calendar, seconds or digits of a date, or a counter. NaN is missing."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]
    present = values[~np.isnan(values)]
    if len(present) < 2 or "per" in words:
        return False
    whole, levels = bool((present == np.rint(present)).all()), len(np.unique(present))
    only_calendar = words != ["of"] and set(words) <= {*_CALENDAR, "of"}
    if whole and (only_calendar or levels <= max(_CALENDAR.get(word, 0) for word in (words[0], words[-1]))):
        return True
    if not is_number:
        return False
    if set(words) & (_MOMENT | _COUNT | _CALENDAR.keys()):
        # Such as 202401, 20240131 or seconds since 1970: large, and all within a factor of two.
        return bool(1e5 < present.min() > present.max() / 2) or rises_with_time(values, records)
    dense = whole and levels >= _COUNTER_LEVELS and np.ptp(present) < 1.2 * levels
    return bool(dense and rises_with_time(values, records))


def stretches(time: np.ndarray) -> np.ndarray:
    """For each row, one of some equal stretches of the rows in time."""
    return np.searchsorted(np.sort(time), time) * _STRETCHES // len(time)


def groups_of(values: np.ndarray) -> np.ndarray:
    """Number the rows by their day, or by their value of a part of the calendar. Too many groups are run together."""
    levels, groups = np.unique(values, return_inverse=True)
    return np.asarray(groups * min(len(levels), _MOST_GROUPS) // len(levels))


def swing(histogram: Histogram, bins: np.ndarray, groupings: list[np.ndarray]) -> float:
    """The furthest that any group lies from the histogram, in its values or in its share of missing ones."""
    width, known, furthest = len(histogram.counts), histogram.known, 0.0
    for groups in groupings:
        sampled = groups[:: len(groups) // len(bins) + (len(groups) % len(bins) > 0)][: len(bins)]
        counts = np.bincount(sampled * width + bins[: len(sampled)], minlength=(sampled.max() + 1) * width).reshape(
            -1, width
        )
        counts = counts[counts.sum(axis=1) >= 4]
        distance, proof = histogram.change(counts)
        rows = counts.sum(axis=1)
        gaps = abs(counts[:, -1] / rows - known[-1] / known.sum())
        gaps *= evidence(counts[:, -1], rows, known[-1], known.sum()) >= _TELLING
        furthest = max(furthest, distance[proof >= _TELLING].max(initial=0), gaps.max(initial=0))
    return round(float(furthest), 3)


def follows_the_day(values: np.ndarray, day: np.ndarray) -> bool:
    """Whether rows of one day agree, as on a holiday or the day's weather, where rows of different days do not."""
    random = np.random.RandomState(0).permutation(len(day))
    order = random[np.argsort(day[random], kind="stable")]
    values, same_day = np.nan_to_num(values, nan=-1e300), day[order][1:] == day[order][:-1]
    within = np.count_nonzero((values[order][1:] != values[order][:-1]) & same_day)
    by_chance = np.mean(values[random][1:] != values[random][:-1]) * same_day.sum()
    return bool(by_chance >= 30 and within <= 0.05 * by_chance)
