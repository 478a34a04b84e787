"""A log's time as its level reads it from the prepared features."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.graph import Node
from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY, in_words
from catleaf.features.blocks import RowNodes
from catleaf.prepare.calendar import DAYS
from catleaf.prepare.rows import Rows
from catleaf.validation.horizon import MIN_TIMES

# Evenly spread times reach half the span of their middle half beyond it.
_REACH = 6


@saved("timeline")
@dataclass
class Timeline:
    """The rows' time, from their prepared features: days, and perhaps hours, or else a count of periods."""

    columns: list[int]
    dated: bool
    # The smoothers count horizons from the start. The horizon and the label delay are in days, or in periods.
    start: float
    horizon: float
    delay: float

    @property
    def horizon_in_words(self) -> str:
        return in_words(round(self.horizon * DAY) if self.dated else self.horizon, dated=self.dated)

    def of(self, rows: Rows) -> np.ndarray:
        days, *hours = (rows.columns[at] for at in self.columns)
        return days + hours[0] / 24 if hours else days

    def usual(self, rows: Rows) -> np.ndarray:
        """The times to learn from, with NaN for one that is as far from the rest as a mistyped year."""
        time = self.of(rows)
        if not len(distinct := np.unique(time[~np.isnan(time)])):
            return time
        early, late = np.quantile(distinct, [0.25, 0.75])
        reach = _REACH * (late - early + self.horizon)
        return np.where((time < early - reach) | (time > late + reach), np.nan, time)

    def graph(self, row: RowNodes) -> Node:
        days, *hours = (row.features[at] for at in self.columns)
        return days + hours[0] / 24 if hours else days

    def in_horizons(self, time: np.ndarray) -> np.ndarray:
        return (time - self.start) / self.horizon

    @property
    def lag(self) -> float:
        """How many horizons before a row an origin must lie for the row to know it: the delay, or else an instant."""
        return self.delay / self.horizon - 1e-7 if self.delay else 1e-7


def timeline_of(rows: Rows) -> Timeline | None:
    """Find the features that give the time, unless it was left out or takes too few values."""
    places = {feature.name: at for at, feature in enumerate(rows.features) if feature.kind == "number"}
    dated = [places[name] for part in (DAYS, "hour") if (name := f"{rows.time_name} ({part})") in places]
    is_dated = f"{rows.time_name} ({DAYS})" in places
    if rows.time is None or not (is_dated or rows.time_name in places):
        return None
    timeline = Timeline(dated if is_dated else [places[str(rows.time_name)]], is_dated, 0.0, 1.0, 0.0)
    time = timeline.of(rows)
    if len(distinct := np.unique(time[known := np.isfinite(time)])) < MIN_TIMES or np.isinf(time).any():
        return None
    # A spreadsheet's serial days are seconds in the split.
    unit = DAY if is_dated else float(np.ptp(rows.time[known]) / np.ptp(distinct))
    horizon = max(rows.horizon / unit, float(np.median(np.diff(distinct))))
    timeline = Timeline(timeline.columns, is_dated, 0.0, horizon, rows.delay / unit)
    return replace(timeline, start=float(np.nanmin(timeline.usual(rows))))
