"""The moments at which labels are made. A window that the data does not cover gives no label."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.settings.durations import DAY, HOUR, MINUTE, in_words, read_duration, span_in_words
from catleaf.core.settings.sections import Labelling, ReadOptions
from catleaf.database.frame import Frame
from catleaf.database.linked import Database
from catleaf.database.opening import zone_of
from catleaf.database.times import Grain, period_start, span_of, time_in_words
from catleaf.tables.frames import typed_table
from catleaf.tables.table import Origin

# Validation on later rows needs about this many.
_ENOUGH = 8
# Left to themselves, the cut-offs stop at so many rows, or at the fewest that can be validated.
ENOUGH_ROWS, _FEWEST = 1_000_000, 4
_PERIODS = {"week": 7 * DAY, "month": 30 * DAY, "quarter": 90 * DAY, "year": 360 * DAY}
_ONE_MONTH = read_duration("1mo")[0]


@dataclass
class Calendar:
    """What a table of events covers."""

    table: str
    start: float
    # The first moment that it does not cover.
    end: float
    grain: Grain
    zone: str | None

    @classmethod
    def of(cls, database: Database, table: str) -> "Calendar":
        happened, last = np.asarray(database.happened(table)), database.span(table)[1]
        start, grain = span_of(happened)[0], database.grain(table)
        if np.isnan(start):
            raise CatleafError(f"{database[table].origin.name} has no row with a time. Give it some events.")
        # Events that are reported late are still missing from the last stretch.
        lag = np.nanquantile(np.asarray(database.known(table)) - happened, 0.9) if database[table].layout.known else 0
        if stray := int((happened > last).sum()):
            warn(
                f"{database[table].origin.name} runs to {time_in_words(last, grain != 'step')}, and then has "
                f"{plural(stray, 'row')} far later, which the labels pass over. Correct them if they are mistyped."
            )
        return cls(table, start, last + 1 - float(lag), grain, zone_of(database.layouts))

    @property
    def dated(self) -> bool:
        return self.grain != "step"

    def __str__(self) -> str:
        return (
            f"{quote(self.table)} runs from {' to '.join(time_in_words(t, self.dated) for t in (self.start, self.end))}"
        )


def cutoffs_of(
    calendar: Calendar, labelling: Labelling, horizon: float, active: float, rows_at: Callable[[float], int]
) -> np.ndarray:
    """The cut-offs that were asked for, or else evenly spaced ones back from the data's end."""
    words = in_words(horizon, dated=calendar.dated)
    if horizon < _PERIODS.get(calendar.grain, DAY * (calendar.grain == "day")) * 0.9:
        raise CatleafError(
            f"The horizon is {words}, but {quote(calendar.table)} tells only the {calendar.grain}. Lengthen it."
        )
    if labelling.at:
        if labelling.every:
            raise CatleafError("labels.at (--at) lists the cut-offs, and labels.every (--every) spaces them. Give one.")
        asked = np.unique(read_moments(labelling.at, calendar.dated, calendar.zone))
        covered = (asked + horizon <= calendar.end) & (asked > calendar.start)
        if not covered.all():
            beyond = listing(time_in_words(time, calendar.dated) for time in asked[~covered])
            problem = f"{calendar}, so it does not cover the {words} from {beyond} and the time before"
            if not covered.any():
                raise CatleafError(f"{problem}. Give other cut-offs (--at).")
            warn(f"{problem}. No label is made there.")
        return np.asarray(asked[covered])
    # The first cut-off needs a past too, but not at the price of most of the data.
    earliest = period_start(np.array(calendar.start), "day" if calendar.dated and horizon >= DAY else "second")
    earliest = earliest + min(active, (calendar.end - calendar.start) / 4)
    cutoffs = _spaced(calendar, float(earliest), calendar.end - horizon, horizon, labelling.every)
    if not len(cutoffs):
        span = span_in_words(calendar.end - calendar.start, calendar.dated)
        raise CatleafError(f"{calendar}, and {span} leave no room for a past and a horizon of {words}. Shorten it.")
    if labelling.every:
        return cutoffs
    kept = rows = 0
    while kept < len(cutoffs) and (kept < _FEWEST or rows < ENOUGH_ROWS):
        kept, rows = kept + 1, rows + rows_at(cutoffs[-1 - kept])
    if kept < len(cutoffs):
        log.info("the last %d of %s give enough rows; --every takes them all", kept, plural(len(cutoffs), "cut-off"))
    return cutoffs[-kept:]


def _spaced(calendar: Calendar, earliest: float, latest: float, horizon: float, every: str | None) -> np.ndarray:
    step, has_unit = read_duration(every) if every else (horizon, calendar.dated)
    if not step or has_unit != calendar.dated:
        raise CatleafError(f"labels.every (--every) is {every}. Write it as the horizon is written, and above 0.")
    if not every and (latest - earliest) / step < _ENOUGH - 1:
        step = max((latest - earliest) / (_ENOUGH - 1), horizon / _ENOUGH)
    period: Grain | None = "month" if every and re.search("mo", every) and step >= _ONE_MONTH else None
    if period := calendar.grain if calendar.grain in _PERIODS else period:
        back = np.arange(0, (latest - earliest) / _PERIODS[period] + 2, max(1, round(step / _PERIODS[period])))
        cutoffs = period_start(np.array(latest), period, later=-back.astype(int))
    else:
        units = [DAY] if calendar.grain == "day" else [DAY, HOUR, MINUTE] if calendar.dated else []
        unit = next((unit for unit in units if step >= unit), units[0] if calendar.grain == "day" else 1)
        step = step if every else max(1, step // unit) * unit
        cutoffs = latest // unit * unit - step * np.arange(max(0, (latest - earliest) // step + 1))
    return np.asarray(cutoffs[cutoffs >= earliest][::-1])


def read_moments(texts: list[str], dated: bool, zone: str | None) -> np.ndarray:
    """Read times that the user has typed, as a column of them would be read."""
    moments = []
    for text in texts:
        origin = Origin("--at", ReadOptions(time_zone=zone))
        frame = Frame.fit("at", typed_table(["year"], [pa.array([text])], origin, np.arange(1)), [], [])
        if not dated and pa.types.is_floating(frame.columns["year"].type):
            frame.layout.grains["year"] = "step"
        if (frame.layout.grains.get("year", "step") != "step") != dated or not frame.layout.grains:
            raise CatleafError(f"--at is {quote(text)}. Write it as {'2024-12-31' if dated else 'a number of steps'}.")
        moments.append(frame.starts("year")[0])
    return np.array(moments)
