"""Which aggregates a table's events could give, over which windows, and what each is called. No outcome has a say."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import quantity_and_price
from catleaf.core.settings.durations import DAY, HOUR, MINUTE, in_words
from catleaf.database.frame import Frame, Link
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database
from catleaf.tables.types.keys import as_keys
from catleaf.temporal.labels import LabelRule
from catleaf.temporal.related.aggregates import Aggregate, Value
from catleaf.temporal.related.routes import Route
from catleaf.temporal.related.streams import Stream

_LADDER = [10 * MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY, 3 * 365 * DAY]
_WINDOWS = 4
_LATEST = (1, 3, 10)
_SAMPLE_EVENTS = 20_000
_COMMON_LEVELS, _LEAST_SHARE = 4, 0.02
_NAMES = {
    "count": "number of {events}{window}",
    "days": "{unit}s with {events}{window}",
    "since_last": "{unit}s since the last of {events}",
    "since_first": "{unit}s since the first of {events}",
    "gap": "usual {unit}s between {events}{window}",
    "overdue": "time since the last of {events}, over the usual gap",
    "rate": "share of {unit}s with {events}, since the first",
    "recent": "share of the {unit}s with {events} that fall in the{window}",
    "sum": "sum of {value} in {events}{window}",
    "mean": "mean of {value} in {events}{window}",
    "highest": "highest {value} in {events}{window}",
    "lowest": "lowest {value} in {events}{window}",
    "blank": "share of {events} with no {value}{window}",
    "per_day": "{value} in {events} per {unit}, since the first",
    "trend": "mean of {value} in {events}{window}, less its mean so far",
    "distinct": "different {value} in {events}{window}",
    "share": "share of {events} with {value} = {level}{window}",
}


def streams_of(database: Database, route: Route, rule: LabelRule | None, hidden: Collection[str]) -> list[Stream]:
    """A route's events with all that they offer, and the same rows by each later date and under the labels' filter.

    `hidden` has the columns of the route's last table that may give no feature.
    """
    frame, stream = database[route.table], Stream(route, [])
    _, events = stream.events(database)
    if not len(events):
        return []
    timed = bool(np.isfinite(events.time[0]))
    span = float(np.ptp(np.quantile(events.time[:: len(events) // _SAMPLE_EVENTS + 1], [0.01, 0.99]))) if timed else 0
    stream.unit = 1 if not database.dated else DAY if span >= 14 * DAY or not timed else HOUR
    lengths = _lengths(events.time, events.starts, span, database.dated, rule and rule.horizon) if timed else []
    offer = _Offer(database, stream, lengths, events.order[:: len(events) // _SAMPLE_EVENTS + 1])
    of_labels = rule if rule and rule.events == route.table else None
    outcome = [Value(text, text) for text in [of_labels and of_labels.expression] if text]
    values = {
        value.name.replace(" ", "").casefold(): value for value in [*_values(frame, route, database, hidden), *outcome]
    }
    streams = [offer.whole(list(values.values()))]
    if of_labels and of_labels.where:
        streams.append(replace(offer, stream=replace(stream, where=of_labels.where)).whole(outcome))
    for date in (name for name in frame.layout.grains if timed and name not in (*hidden, *frame.layout.clocks)):
        if database.known(route.table) is not None and _is_another_time(database, frame, date, offer.sample):
            lag = Value(f"{stream.unit_name}s to {date}", None)
            streams.append(replace(offer, stream=replace(stream, date=date)).whole([lag]))
    return streams


def _is_another_time(database: Database, frame: Frame, date: str, sample: np.ndarray) -> bool:
    """False for a column such as the year, which only repeats the time."""
    happened = np.asarray(database.happened(frame.name))[sample]
    return bool(np.mean((frame.starts(date)[sample] <= happened) & (happened <= frame.ends(date)[sample])) < 0.99)


def _lengths(time: np.ndarray, starts: np.ndarray, span: float, dated: bool, horizon: float | None) -> list[float]:
    """Windows from about an entity's usual gap up to half the table's span, and the horizon."""
    gaps = np.diff(time[: 50 * _SAMPLE_EVENTS])
    gaps = np.delete(gaps, starts[(starts > 0) & (starts <= len(gaps))] - 1)
    gap = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else span / 10
    ladder = _LADDER if dated else (3.0 ** np.arange(20)).tolist()
    fitting = [length for length in ladder if length <= span / 2] or ladder[:1]
    lengths = [length for length in fitting if length >= 0.9 * gap][-_WINDOWS:]
    lengths = lengths if len(lengths) > 1 else fitting[-2:]
    if horizon:
        lengths = [horizon, *(length for length in lengths if not 0.6 < length / horizon < 1.6)]
    return sorted(map(float, lengths))


def _values(frame: Frame, route: Route, database: Database, hidden: Collection[str]) -> Iterator[Value]:
    """The events' own columns, their amount if they have a quantity and a price, and their parents' columns."""

    def columns(of: Frame, but: Collection[str]) -> list[str]:
        own_key = of.layout.key * (len(of.layout.key) == 1)
        return [name for name in of.columns if name not in (*of.layout.grains, *own_key, *but)]

    came_by = route.steps[-1].columns
    own = columns(frame, [*hidden, *came_by * (len(route.downward(database)) == 1)])
    yield from (Value(name, name) for name in own)
    # The entity's own columns are the same in all its events.
    links: list[Link] = [link for link in frame.layout.links if link.columns != came_by and link.table != frame.name]
    numbers = [name for name in own if not frame.is_category(name)]
    for link in links:
        parent, twice = database[link.table], sum(other.table == link.table for other in links) > 1
        theirs = columns(parent, parent.layout.key)
        yield from (Value(f"{link.name if twice else parent.name}.{name}", name, link) for name in theirs)
        numbers += [name for name in theirs if not parent.is_category(name) and name not in frame.columns and not twice]
    if pair := quantity_and_price(numbers):
        yield Value(" * ".join(pair), " * ".join(pair))


@dataclass
class _Offer:
    database: Database
    stream: Stream
    # Rising. There are none if the events have no time.
    lengths: list[float]
    # Some events' rows.
    sample: np.ndarray

    def whole(self, values: list[Value]) -> Stream:
        aggregates = self._of_activity() + [one for value in values for one in self._of_value(value)]
        return replace(self.stream, aggregates=[replace(one, name=self._name(one)) for one in aggregates])

    def _over(
        self,
        statistic: str,
        value: Value | None,
        lengths: list[float],
        latest: tuple[int, ...] = (),
        ever: bool = True,
        level: str | None = None,
    ) -> list[Aggregate]:
        windows: list[tuple[float | None, int | None]] = [(length, None) for length in lengths]
        windows += [(None, moments) for moments in latest if self.lengths] + [(None, None)] * ever
        return [Aggregate("", statistic, value, *window, level) for window in windows]

    def _of_activity(self) -> list[Aggregate]:
        lengths, counts = self.lengths, self._over("count", None, self.lengths, (1,))
        if not lengths:
            return counts
        single = [Aggregate("", name) for name in ("since_last", "since_first", "gap", "overdue", "rate")]
        single += self._over("gap", None, [], (4,), ever=False) + self._over("recent", None, lengths[-2:], ever=False)
        return single + counts + self._over("days", None, [length for length in lengths if length > self.stream.unit])

    def _of_value(self, value: Value) -> list[Aggregate]:
        """The first two are those by which a wide table's columns are screened."""
        home = self.database[value.link.table if value.link else self.stream.route.table]
        if value.column in home.columns and home.is_category(str(value.column)):
            return self._of_category(value, home)
        numbers, lengths = self.stream.numbers(self.database, value, self.sample), self.lengths
        blank = np.isnan(numbers)
        blanks = self._over("blank", value, lengths[-1:], _LATEST[1:]) * bool(
            _LEAST_SHARE < blank.mean() < 1 - _LEAST_SHARE
        )
        if blank.all() or np.ptp(numbers[~blank]) == 0:
            return blanks
        # A parent's column describes the event, and is no amount of it.
        sums = (
            []
            if value.link
            else self._over("sum", value, lengths) + self._over("per_day", value, [], ever=bool(lengths))
        )
        extremes = [
            one for name in ("highest", "lowest") for one in self._over(name, value, lengths[-1:], ever=not lengths)
        ]
        trend = self._over("trend", value, [], _LATEST[1:2], ever=False)
        return self._over("mean", value, lengths[-2:], _LATEST) + sums + extremes + trend + blanks

    def _of_category(self, value: Value, home: Frame) -> list[Aggregate]:
        codes = self.stream.codes(self.database, value, self.sample)
        levels, sizes = np.unique(codes[codes != NO_KEY], return_counts=True)
        commonest = np.argsort(-sizes, kind="stable")[: min(_COMMON_LEVELS, len(levels) - (sizes.sum() == len(codes)))]
        common = [levels[at] for at in commonest if _LEAST_SHARE <= sizes[at] / len(codes) <= 1 - _LEAST_SHARE]
        keys = home.keys([str(value.column)])
        cells = home.columns[str(value.column)].take(pa.array([np.argmax(keys == code) for code in common], pa.int64()))
        shares = [
            one
            for level in as_keys(cells).to_pylist()
            for one in self._over("share", value, self.lengths[-1:], _LATEST[::2], level=level)
        ]
        # Nearly every row has its own text, and to count those is to count the rows.
        varied = 2 < len(levels) < 0.9 * int(sizes.sum())
        return shares + self._over("distinct", value, self.lengths[-2:]) * varied

    def _name(self, aggregate: Aggregate) -> str:
        window = ""
        if aggregate.length:
            window = f", last {in_words(aggregate.length, dated=self.database.dated).removeprefix('1 ')}"
        elif aggregate.latest:
            window = ", last time" if aggregate.latest == 1 else f", last {aggregate.latest} times"
        return _NAMES[aggregate.statistic].format(
            events=self.stream.name,
            window=window.removeprefix("," * (aggregate.statistic == "recent")),
            unit=self.stream.unit_name,
            value=aggregate.value and aggregate.value.name,
            level=aggregate.level,
        )
