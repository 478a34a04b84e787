"""The past of one entity, or of a pair of columns: its totals, its features and their names."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY, HOUR, in_words
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Feature
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.temporal import statistics as of
from catleaf.temporal.events import Events
from catleaf.temporal.means import Means
from catleaf.temporal.past import Layout, Past
from catleaf.temporal.statistics import Described, Statistic
from catleaf.temporal.timeline import Timeline
from catleaf.validation.entities import NOBODY


@saved("clock")
@dataclass
class Clock:
    """A history's delay and windows, in seconds if the log is `dated`, and otherwise in the time column's units."""

    dated: bool
    delay: float
    horizons: list[float]

    @property
    def outcome_horizons(self) -> list[float]:
        """The windows that are long enough for the delay: an hour's outcomes are no news after a week."""
        return [horizon for horizon in self.horizons if 7 * horizon >= self.delay] or self.horizons[-1:]

    @property
    def unit(self) -> tuple[str, float]:
        return ("periods", 1) if not self.dated else ("days", DAY) if self.horizons[-1] >= DAY else ("hours", HOUR)

    def window(self, at: int, of_outcomes: bool) -> str:
        """Describe a window. One of outcomes ends a delay ago."""
        horizon = (self.outcome_horizons if of_outcomes else self.horizons)[at]
        if of_outcomes and self.delay:
            return f"{in_words(self.delay, self.delay + horizon, dated=self.dated)} before"
        return f"in the last {in_words(horizon, dated=self.dated).removeprefix('1 ')}"


@saved("track")
@dataclass
class Track:
    # Places among the events' keys. With none, the whole table is one series.
    keys: list[int]
    # For each level that has been folded in, in the order of their hashes.
    levels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    totals: np.ndarray | None = None

    @property
    def is_pair(self) -> bool:
        """Whether it follows two columns. Pairs are sparse, so they get no windows and no numbers."""
        return len(self.keys) > 1

    def statistics(self, numbers: int, clock: Clock, means: Means) -> list[tuple[Statistic, int, int]]:
        """Each feature's statistic, its number or mean, and its window, in the order that saved models rely on."""

        def each(*statistics: Statistic, count: int = 1, windows: int = 1) -> list[tuple[Statistic, int, int]]:
            return [(statistic, k, w) for w in range(windows) for k in range(count) for statistic in statistics]

        averages, windows = len(means.sums), len(clock.outcome_horizons)
        if self.is_pair:
            return each(of.ROWS, of.SINCE_LAST) + each(of.MEAN, count=averages)
        activity = each(of.WINDOW_ROWS, windows=len(clock.horizons))
        relative = each(of.RATIO, of.DISTANCE, count=numbers)
        if means.is_binary:
            so_far = each(of.ROWS, of.SINCE_LAST, of.MEAN, of.SINCE_FIRST)
            latest = each(of.RUN, of.SINCE_OUTCOME, of.SINCE_NEGATIVE)
            return so_far + latest + activity + each(of.WINDOW_COUNT, of.WINDOW_MEAN, windows=windows) + relative
        outcomes = each(of.MEAN, count=averages) + each(of.LAST_OUTCOME) + each(of.SINCE_OUTCOME, count=averages)
        in_windows = each(of.WINDOW_MEAN, count=averages, windows=windows)
        return each(of.ROWS, of.SINCE_LAST, of.SINCE_FIRST) + activity + relative + outcomes + in_windows

    def features(
        self, time: str, keys: list[str], numbers: list[str], clock: Clock, target: str, means: Means
    ) -> list[Feature]:
        """Name each of the statistics in the user's words."""
        sources, classes = [keys[at] for at in self.keys], [f"{target} = {name}" for name in means.names]
        who, sources = (f"this {' and '.join(sources)}", sources) if sources else ("the whole table", [time])
        words = {"who": who, "unit": clock.unit[0], "target": target}
        words["coded"] = ", as a class number" if classes else ""
        features = []
        for statistic, k, w in self.statistics(len(numbers), clock, means):
            template, kind, _ = statistic
            if of_a_number := statistic in (of.RATIO, of.DISTANCE):
                words["number"] = numbers[k]
            else:
                words["outcome"] = classes[k] if classes else f"{target} other than 0"
                words["average"] = f"rate of {classes[k]}" if classes else f"mean {target}"
                words["when"] = clock.window(w, of_outcomes=statistic != of.WINDOW_ROWS)
            kind = "number" if kind == "rate" and not classes else kind
            features.append(Feature(template.format(**words), [*sources, numbers[k]] if of_a_number else sources, kind))
        return features

    def hashes(self, events: Events) -> np.ndarray:
        if not self.keys:
            return np.zeros(len(events), np.int64)
        if not self.is_pair:
            return np.asarray(events.keys[self.keys[0]])
        parts = events.keys[self.keys]
        return np.where((parts == NOBODY).any(axis=0), NOBODY, (fingerprints(list(parts)) >> 1).astype(np.int64))

    def fill(
        self, values: np.ndarray, place: np.ndarray, events: Events, prior: np.ndarray, clock: Clock, means: Means
    ) -> None:
        """Write event i's features to `values[place[i]]`, unless that place is -1, or it has no entity or no time."""
        statistics = self.statistics(len(events.numbers), clock, means)
        for _, whole in self._pasts(events, place >= 0, clock, means):
            line, places = whole.line, place[whole.line.order]
            asked = np.flatnonzero(places >= 0)
            past = replace(whole, entity=line.entity[asked], time=line.time[asked])
            own = past.numbers.take(asked, 1), prior.take(line.order[asked], 0)
            rows = Described(past, *own, clock.horizons, clock.outcome_horizons, clock.unit[1])
            values[places[asked]] = rows.values(statistics)

    def totals_after(self, events: Events, clock: Clock, means: Means) -> tuple[np.ndarray, np.ndarray]:
        """Return the levels that the events have, and those levels' new totals."""
        levels, totals = [self.levels[:0]], [np.zeros((0, len(self._layout(events, means).empty)))]
        for some, past in self._pasts(events, np.ones(len(events), bool), clock, means):
            levels.append(some)
            totals.append(past.totals())
        return np.concatenate(levels), np.concatenate(totals)

    def _layout(self, events: Events, means: Means) -> Layout:
        return Layout(0 if self.is_pair else len(events.numbers), means)

    def _pasts(
        self, events: Events, asked: np.ndarray, clock: Clock, means: Means
    ) -> Iterator[tuple[np.ndarray, Past]]:
        """Yield the levels of the asked events, a share at a time, and each level's past when all is over."""
        hashes, layout = self.hashes(events), self._layout(events, means)
        vocabulary, entity = Vocabulary.fit(pa.array(hashes))
        levels = vocabulary.levels.to_numpy()
        wanted = np.zeros(len(levels), bool)
        wanted[entity[asked & ~np.isnan(events.time)]] = True
        wanted &= levels != NOBODY
        timeline = Timeline.of(np.where(wanted[entity], entity, -1), events.time, len(levels))
        for some, line in timeline.shares(np.flatnonzero(wanted)):
            carried = np.tile(layout.empty, (len(some), 1))
            if self.totals is not None and len(self.levels):
                at = np.searchsorted(self.levels, levels[some]).clip(max=len(self.levels) - 1)
                found = self.levels[at] == levels[some]
                carried[found] = self.totals[at[found]]
            columns = events.outcome[line.order], events.numbers[: len(layout.moments)].take(line.order, 1)
            at_the_end = np.arange(len(some)), np.full(len(some), np.inf)
            yield levels[some], Past(line, *columns, carried, layout, means, clock.delay, *at_the_end)

    def with_totals(self, levels: np.ndarray, totals: np.ndarray) -> "Track":
        """Add these totals, in place of any that the same levels had."""
        if self.totals is not None:
            levels, totals = np.concatenate([levels, self.levels]), np.concatenate([totals, self.totals])
        levels, first = np.unique(levels, return_index=True)
        return replace(self, levels=levels, totals=totals[first])
