"""What a feature makes of an entity's events before a row's time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.database.frame import Link
from catleaf.temporal.timeline import Spans, Timeline, counts, first, last


@saved("event_value")
@dataclass
class Value:
    """Something that each event has: a column, its parent's column, or an expression."""

    name: str
    # None stands for the time from the event itself to the stream's later date.
    column: str | None
    link: Link | None = None


@saved("window")
@dataclass(frozen=True)
class Window:
    """A length of time, or so many of the latest moments with events. With neither, it is all the past."""

    length: float | None = None
    latest: int | None = None


@saved("aggregate")
@dataclass
class Aggregate:
    name: str
    statistic: str
    window: Window = Window()
    value: Value | None = None
    # The category whose share is taken.
    level: str | None = None


class Visible:
    """The events that some rows can see. The rows are in order of entity and time.

    Events of one moment, such as an order's lines, stay together in every window, so their order never matters.
    """

    def __init__(self, events: Timeline, entity: np.ndarray, time: np.ndarray, unit: float) -> None:
        self.events, self.time, self.unit = events, time, unit
        self.all = events.before(entity, time)
        self._spans = {Window(): self.all}

    def window(self, of: Aggregate) -> Spans:
        if (window := of.window) not in self._spans:
            self._spans[window] = (
                self.events.since(self.all, self.time - window.length)
                if window.length
                else self._latest(window.latest or 0)
            )
        return self._spans[window]

    def _latest(self, moments: int) -> Spans:
        opening = np.append(np.flatnonzero(self._opens_moment), len(self.events))
        earlier = np.maximum(np.searchsorted(opening, self.all.stop) - moments, 0)
        return self.all._replace(start=np.maximum(opening[earlier], self.all.start))

    def _opens(self, periods: np.ndarray) -> np.ndarray:
        """Which events are their entity's first in a period."""
        opens = np.append(True, periods[1:] != periods[:-1])[: len(periods)]
        opens[self.events.starts[self.events.starts < len(periods)]] = True
        return opens

    @cached_property
    def _opens_moment(self) -> np.ndarray:
        return self._opens(self.events.time)

    @cached_property
    def _days(self) -> np.ndarray:
        return np.floor(self.events.time / self.unit)

    def _active_days(self, spans: Spans) -> np.ndarray:
        # A window may begin in the middle of a day.
        later = spans._replace(start=np.minimum(spans.start + 1, spans.stop))
        return np.asarray(counts(self._opens(self._days), [later])[0] + (spans.sizes > 0))

    @cached_property
    def since_first(self) -> np.ndarray:
        return np.asarray((self.time - first(self.events.time, self.all)) / self.unit)

    @cached_property
    def since_last(self) -> np.ndarray:
        return np.asarray((self.time - last(self.events.time, self.all)) / self.unit)

    def _gap(self, spans: Spans) -> np.ndarray:
        """The mean time between active days."""
        return _over(last(self._days, spans) - first(self._days, spans), np.maximum(self._active_days(spans) - 1, 0))

    def _per_day(self, total: np.ndarray) -> np.ndarray:
        """Spread a total over the time since the first event, and one day more, which keeps a newcomer's in bounds."""
        return np.asarray(total / (self.since_first + 1))

    def of_activity(self, aggregate: Aggregate) -> np.ndarray:
        spans = self.window(aggregate)
        match aggregate.statistic:
            case "count":
                return spans.sizes
            case "days":
                return self._active_days(spans)
            case "since_last":
                return self.since_last
            case "since_first":
                return self.since_first
            case "gap":
                return self._gap(spans)
            case "overdue":
                return _over(self.since_last, self._gap(spans))
            case "rate":
                return self._per_day(self._active_days(spans))
            case "recent":
                return _over(self._active_days(spans), self._active_days(self.all))
        raise KeyError(aggregate.statistic)

    def of_numbers(self, values: np.ndarray, aggregates: list[Aggregate]) -> list[np.ndarray]:
        """Work out several aggregates of one number, which share its running sums."""
        windows = [self.all, *map(self.window, aggregates)]
        (total, *sums), (filled, *sizes) = self.events.sums(values, windows), counts(~np.isnan(values), windows)

        def one(statistic: str, spans: Spans, summed: np.ndarray, size: np.ndarray) -> np.ndarray:
            match statistic:
                case "sum":
                    return summed
                case "mean":
                    return _over(summed, size)
                case "highest":
                    return self.events.highest(values, spans)
                case "lowest":
                    return -self.events.highest(-values, spans)
                case "blank":
                    return 1 - _over(size, spans.sizes)
                case "per_day":
                    return self._per_day(summed)
                case "trend":
                    return np.asarray(_over(summed, size) - _over(total, filled))
            raise KeyError(statistic)

        return list(map(one, [aggregate.statistic for aggregate in aggregates], windows[1:], sums, sizes))

    def distinct(self, codes: np.ndarray, aggregate: Aggregate) -> np.ndarray:
        return self.events.distinct(codes, self.window(aggregate))

    def share(self, marked: np.ndarray, aggregate: Aggregate) -> np.ndarray:
        spans = self.window(aggregate)
        return _over(counts(marked, [spans])[0], spans.sizes)


def _over(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(above / np.where(below == 0, np.nan, below))
