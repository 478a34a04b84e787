"""The moments at which labels are made. A window that the data does not cover gives no label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.settings.durations import DAY, HOUR, MINUTE, in_whole_months, span_in_words
from catleaf.core.settings.sections import Labelling, ReadOptions
from catleaf.database.frame import Frame
from catleaf.database.linked import Database
from catleaf.database.opening import zone_of
from catleaf.database.times import PERIOD_LENGTHS, Grain, period_start, span_of, time_in_words
from catleaf.tables.frames import typed_table
from catleaf.tables.table import Origin
from catleaf.temporal.label_rule import LabelRule, length_of

# Validation on later rows needs about this many.
_ENOUGH = 8
# Left to themselves, the cut-offs stop at so many rows, or at the fewest that can be validated.
ENOUGH_ROWS, _FEWEST = 1_000_000, 4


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
        database.warn_of_trail(table)
        return cls(table, start, last + 1 - float(lag), grain, zone_of(database.layouts))

    @property
    def dated(self) -> bool:
        return self.grain != "step"

    def __str__(self) -> str:
        return (
            f"{quote(self.table)} runs from {' to '.join(time_in_words(t, self.dated) for t in (self.start, self.end))}"
        )


def cutoffs_of(
    calendar: Calendar, labelling: Labelling, rule: LabelRule, rows_at: Callable[[float], int]
) -> np.ndarray:
    """The cut-offs that were asked for, or else evenly spaced ones back from the data's end."""
    if labelling.at:
        return _asked_for(calendar, labelling, rule)
    # The first cut-off needs a past too, but not at the price of most of the data.
    start = period_start(np.array(calendar.start), "day" if calendar.dated and rule.horizon >= DAY else "second")
    earliest = float(start) + min(rule.active, (calendar.end - calendar.start) / 4)
    cutoffs = _spaced(calendar, earliest, rule, labelling.every)[::-1]
    if not len(cutoffs := cutoffs[(cutoffs >= earliest) & (rule.ends(cutoffs) <= calendar.end)]):
        span, words = (
            span_in_words(calendar.end - calendar.start, calendar.dated),
            rule.horizon_in_words(calendar.dated),
        )
        raise CatleafError(f"{calendar}, and {span} leave no room for a past and a horizon of {words}. Shorten it.")
    if labelling.every:
        return cutoffs
    kept = rows = 0
    while kept < len(cutoffs) and (kept < _FEWEST or rows < ENOUGH_ROWS):
        kept, rows = kept + 1, rows + rows_at(cutoffs[-1 - kept])
    if kept < len(cutoffs):
        tell("the last %d of %s give enough rows; --every takes them all", kept, plural(len(cutoffs), "cut-off"))
    return cutoffs[-kept:]


def _asked_for(calendar: Calendar, labelling: Labelling, rule: LabelRule) -> np.ndarray:
    if labelling.every:
        raise CatleafError("labels.at (--at) lists the cut-offs, and labels.every (--every) spaces them. Give one.")
    asked = np.unique(read_moments(labelling.at, calendar.dated, calendar.zone))
    covered = (rule.ends(asked) <= calendar.end) & (asked > calendar.start)
    if not covered.all():
        beyond = listing(time_in_words(time, calendar.dated) for time in asked[~covered])
        window = f"the {rule.horizon_in_words(calendar.dated)} from {beyond}"
        problem = f"{calendar}, so it does not cover {window} and the time before"
        if not covered.any():
            raise CatleafError(f"{problem}. Give other cut-offs (--at).")
        warn(f"{problem}. No label is made there.")
    return np.asarray(asked[covered])


def _spaced(calendar: Calendar, earliest: float, rule: LabelRule, every: str | None) -> np.ndarray:
    """Evenly spaced times, from the latest possible cut-off back to about the earliest."""
    latest = calendar.end - rule.horizon
    step = length_of(every, "every", calendar.dated) if every else rule.horizon
    if not every and (latest - earliest) / step < _ENOUGH - 1:
        step = max((latest - earliest) / (_ENOUGH - 1), rule.horizon / _ENOUGH)
    by_months = in_whole_months(every) if every else rule.period and step >= PERIOD_LENGTHS["month"]
    if calendar.grain in PERIOD_LENGTHS or by_months:
        period: Grain = calendar.grain if calendar.grain in PERIOD_LENGTHS else "month"
        length, starts = PERIOD_LENGTHS[period], np.array([latest])
        # The calendar's months may be shorter than 30 days, and leave room for one more.
        following = period_start(starts, period, later=1)
        starts = following if rule.ends(following) <= calendar.end else starts
        back = np.arange(0, (latest - earliest) / length + 2, max(1, round(step / length)))
        return period_start(starts, period, later=-back.astype(int))
    units = [DAY] if calendar.grain == "day" else [DAY, HOUR, MINUTE, 1] if calendar.dated else [1]
    unit = next((unit for unit in units if step >= unit), units[-1])
    step = step if every else max(1, step // unit) * unit
    return np.asarray(latest // unit * unit - step * np.arange(max(0, (latest - earliest) // step + 1)))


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
