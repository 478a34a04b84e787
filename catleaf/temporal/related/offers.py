"""Which aggregates a table's events could give, and over which windows. No outcome has a say in it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import quantity_and_price
from catleaf.core.settings.durations import DAY, HOUR, MINUTE
from catleaf.database.frame import Frame
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database
from catleaf.tables.table import loosely
from catleaf.tables.types.keys import as_keys
from catleaf.temporal.label_rule import LabelRule
from catleaf.temporal.related.aggregates import Aggregate, Value, Window
from catleaf.temporal.related.routes import Route
from catleaf.temporal.related.streams import Stream
from catleaf.temporal.related.wording import name_of
from catleaf.temporal.timeline import Timeline

_LADDER = [10 * MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY, 3 * 365 * DAY]
_WINDOWS = 4
_EVER, _LAST, _LAST_FEW, _LAST_MANY = Window(), Window(latest=1), Window(latest=3), Window(latest=10)
_SAMPLE_EVENTS = 20_000
_COMMON_LEVELS, _LEAST_SHARE = 4, 0.02


def streams_of(database: Database, route: Route, rule: LabelRule | None, ahead: float) -> list[Stream]:
    """A route's events with all that they offer, and the same rows under the labels' filter and by each later date.

    `ahead` is how long an outcome takes, or 0 if that is not known.
    """
    frame, stream = database[route.table], Stream(route, [])
    if not len(events := stream.events(database)[1]):
        return []
    some, lengths = slice(None, None, len(events) // _SAMPLE_EVENTS + 1), []
    if np.isfinite(events.time[0]):
        span = float(np.ptp(np.quantile(events.time[some], [0.01, 0.99])))
        stream.unit = 1 if not database.dated else DAY if span >= 14 * DAY else HOUR
        lengths = _lengths(events, span, database.dated, ahead)
    offer = _Offer(database, stream, [Window(length) for length in lengths], events.order[some])
    expression, where = (rule.expression, rule.where) if rule and rule.events == route.table else (None, None)
    outcome = [Value(expression, expression)] if expression else []
    values = {loosely(value.name): value for value in [*outcome, *_values(database, route)]}
    streams = [offer.whole(list(values.values()))]
    if where:
        streams.append(replace(offer, stream=replace(stream, where=where)).whole(outcome))
    for date in _other_dates(database, frame, offer.sample):
        lag = Value(f"{stream.unit_name}s to {date}", None)
        streams.append(replace(offer, stream=replace(stream, date=date)).whole([lag]))
    return streams


def _other_dates(database: Database, frame: Frame, sample: np.ndarray) -> list[str]:
    """A timed table's dates, but for those that only repeat its time, as a year does."""
    others = [name for name in frame.layout.grains if name not in frame.layout.clocks]
    if not others or (happened := database.happened(frame.name)) is None:
        return []
    periods = {name: [times[sample] for times in database.dates(frame.name, name)] for name in others}
    happened = happened[sample]
    return [name for name, (start, end) in periods.items() if np.mean((start <= happened) & (happened <= end)) < 0.99]


def _lengths(events: Timeline, span: float, dated: bool, ahead: float) -> list[float]:
    """Windows from about an entity's usual gap up to half the table's span, around the time that an outcome takes."""
    first = events.of_entities(np.arange(min(_SAMPLE_EVENTS, len(events.starts) - 1)))
    gaps = np.diff(first.time)[np.diff(first.entity) == 0]
    gap = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else span / 10
    ladder = _LADDER if dated else (3.0 ** np.arange(20)).tolist()
    fitting = [length for length in ladder if length <= span / 2] or ladder[:1]
    lengths = fitting[min(sum(length < 0.9 * gap for length in fitting), max(0, len(fitting) - 2)) :]
    middle = 2 * ahead or np.sqrt(lengths[0] * lengths[-1])
    return sorted(map(float, sorted(lengths, key=lambda length: abs(np.log(length / middle)))[:_WINDOWS]))


def _values(database: Database, route: Route) -> list[Value]:
    """The events' own columns, their parents' columns, and their amount if they have a quantity and a price."""

    def columns(of: Frame, but: list[str]) -> list[str]:
        return [name for name in of.columns if name not in (*of.layout.grains, *but)]

    frame, came_by = database[route.table], route.steps[-1].columns
    # The entity's key and columns are the same in all its events, and an event's own key is in no two.
    own_key = frame.layout.key if len(frame.layout.key) == 1 else []
    own = columns(frame, own_key + (came_by if len(route.downward(database)) == 1 else []))
    links = [link for link in frame.layout.links if link.columns != came_by and link.table != frame.name]
    values, numbers = [Value(name, name) for name in own], [name for name in own if not frame.is_category(name)]
    for link in links:
        parent, twice = database[link.table], sum(other.table == link.table for other in links) > 1
        theirs = columns(parent, parent.layout.key)
        values += [Value(f"{link.name if twice else parent.name}.{name}", name, link) for name in theirs]
        numbers += [name for name in theirs if not (twice or parent.is_category(name) or name in frame.columns)]
    if pair := quantity_and_price(numbers):
        values.append(Value(product := " * ".join(pair), product))
    return values


@dataclass
class _Offer:
    database: Database
    stream: Stream
    # Of rising length. There are none if the events have no time, and then only all of them can be summed up.
    windows: list[Window]
    # Some events' rows.
    sample: np.ndarray

    def whole(self, values: list[Value]) -> Stream:
        aggregates = self._of_activity() + [aggregate for value in values for aggregate in self._of_value(value)]
        named = [replace(one, name=name_of(one, self.stream, self.database.dated)) for one in aggregates]
        return replace(self.stream, aggregates=named)

    def _made(self, value: Value | None, level: str | None = None, **windows: list[Window]) -> list[Aggregate]:
        """An aggregate for each statistic and each of its windows."""
        return [
            Aggregate("", statistic, window, value, level)
            for statistic in windows
            for window in windows[statistic]
            if self.windows or window == _EVER
        ]

    def _of_activity(self) -> list[Aggregate]:
        counts, steps = self._made(None, count=[*self.windows, _LAST, _EVER]), self.stream.route.downward(self.database)
        # An order's lines come just when the order does.
        if not self.windows or (
            len(steps) > 1 and not self.database[steps[-1].table].layout.clocks and not self.stream.date
        ):
            return counts
        days = [window for window in self.windows if (window.length or 0) > self.stream.unit]
        once = {name: [_EVER] for name in ("since_last", "since_first", "overdue", "rate")}
        return counts + self._made(
            None, None, **once, gap=[_EVER, _LAST_FEW], recent=self.windows[-2:], days=[*days, _EVER]
        )

    def _of_value(self, value: Value) -> list[Aggregate]:
        home = self.database[value.link.table if value.link else self.stream.route.table]
        if value.column in home.columns and home.is_category(str(value.column)):
            return self._of_category(value, home)
        numbers, longest = self.stream.numbers(self.database, value, self.sample), self.windows[-1:] or [_EVER]
        filled = numbers[~np.isnan(numbers)]
        offered: dict[str, list[Window]] = {}
        if len(filled) and np.ptp(filled):
            offered |= {"mean": [*self.windows[-2:], _LAST, _LAST_FEW, _LAST_MANY, _EVER], "trend": [_LAST_FEW]}
            offered |= {"highest": longest, "lowest": longest}
            # A parent's column describes the event, and is no amount of it.
            if not value.link:
                offered |= {"sum": [*self.windows, _EVER], "per_day": [_EVER] if self.windows else []}
        if _LEAST_SHARE < len(filled) / len(numbers) < 1 - _LEAST_SHARE:
            offered["blank"] = [*self.windows[-1:], _LAST_FEW, _LAST_MANY, _EVER]
        return self._made(value, None, **offered)

    def _of_category(self, value: Value, home: Frame) -> list[Aggregate]:
        codes = self.stream.codes(self.database, value, self.sample)
        levels, sizes = np.unique(codes[codes != NO_KEY], return_counts=True)
        # Of a few levels, the last one's share follows from the others'.
        commonest = np.argsort(-sizes, kind="stable")[: min(_COMMON_LEVELS, len(levels) - (sizes.sum() == len(codes)))]
        common = [levels[at] for at in commonest if _LEAST_SHARE <= sizes[at] / len(codes) <= 1 - _LEAST_SHARE]
        keys = home.keys([str(value.column)])
        cells = home.columns[str(value.column)].take(pa.array([np.argmax(keys == code) for code in common], pa.int64()))
        windows = [*self.windows[-1:], _LAST, _LAST_MANY, _EVER]
        offered = [one for level in as_keys(cells).to_pylist() for one in self._made(value, level, share=windows)]
        # Where nearly every row has its own text, to count those is to count the rows.
        if 2 < len(levels) < 0.9 * sizes.sum():
            offered += self._made(value, distinct=[*self.windows[-2:], _EVER])
        return offered
