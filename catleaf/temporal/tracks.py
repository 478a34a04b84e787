"""The past of one entity, or of a pair of columns: its totals, its features and their names."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY, HOUR, in_words
from catleaf.core.threads import compiled
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Feature
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.temporal import scan
from catleaf.temporal.events import Events
from catleaf.temporal.means import Means
from catleaf.validation.entities import NOBODY

_COMPILED_FROM_ROWS = 2000
_FEATURES: dict[int, tuple[str, Literal["count", "number", "rate"]]] = {
    scan.ROWS: ("earlier rows for {who}", "count"),
    scan.SINCE_LAST: ("{unit} since the last row for {who}", "number"),
    scan.SINCE_FIRST: ("{unit} since the first row for {who}", "number"),
    scan.WINDOW_ROWS: ("rows for {who} {when}", "count"),
    scan.RATIO: ("{number} over its mean for {who}", "number"),
    scan.DISTANCE: ("{number} in standard deviations from its mean for {who}", "number"),
    scan.MEAN: ("{average} for {who} so far", "rate"),
    scan.SINCE_OUTCOME: ("{unit} since the last known row with {outcome} for {who}", "number"),
    scan.WINDOW_MEAN: ("{average} for {who}, {when}", "rate"),
    scan.WINDOW_COUNT: ("rows with {outcome} for {who}, {when}", "count"),
    scan.LAST_OUTCOME: ("last known {target} for {who}{coded}", "number"),
    scan.RUN: ("latest run of rows with {outcome} for {who}", "count"),
    scan.SINCE_NEGATIVE: ("{unit} since the last known row without {outcome} for {who}", "number"),
}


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

    def statistics(self, numbers: int, clock: Clock, means: Means) -> list[tuple[int, int, int]]:
        """Each feature's statistic, its number or mean, and its window, in the order that saved models rely on."""

        def each(*statistics: int, count: int = 1, windows: int = 1) -> list[tuple[int, int, int]]:
            return [(statistic, k, w) for w in range(windows) for k in range(count) for statistic in statistics]

        averages, windows = len(means.sums), len(clock.outcome_horizons)
        if self.is_pair:
            return each(scan.ROWS, scan.SINCE_LAST) + each(scan.MEAN, count=averages)
        activity = each(scan.WINDOW_ROWS, windows=len(clock.horizons))
        relative = each(scan.RATIO, scan.DISTANCE, count=numbers)
        if len(means.classes) == 1:
            so_far = each(scan.ROWS, scan.SINCE_LAST, scan.MEAN, scan.SINCE_FIRST)
            latest = each(scan.RUN, scan.SINCE_OUTCOME, scan.SINCE_NEGATIVE)
            return so_far + latest + activity + each(scan.WINDOW_COUNT, scan.WINDOW_MEAN, windows=windows) + relative
        outcomes = each(scan.MEAN, count=averages) + each(scan.LAST_OUTCOME) + each(scan.SINCE_OUTCOME, count=averages)
        in_windows = each(scan.WINDOW_MEAN, count=averages, windows=windows)
        return each(scan.ROWS, scan.SINCE_LAST, scan.SINCE_FIRST) + activity + relative + outcomes + in_windows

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
            template, kind = _FEATURES[statistic]
            if of_a_number := statistic in (scan.RATIO, scan.DISTANCE):
                words["number"] = numbers[k]
            else:
                words["outcome"] = classes[k] if classes else f"{target} other than 0"
                words["average"] = f"rate of {classes[k]}" if classes else f"mean {target}"
                words["when"] = clock.window(w, of_outcomes=statistic != scan.WINDOW_ROWS)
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

    def scanned(
        self, events: Events, prior: np.ndarray, place: np.ndarray, clock: Clock, means: Means, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill `values` from events in time order. Returns the levels that they have, and those levels' new totals."""
        hashes = self.hashes(events)
        if (hashes == NOBODY).any():
            rows = np.flatnonzero(hashes != NOBODY)
            events, hashes, prior, place = events.take(rows), hashes[rows], prior[rows], place[rows]
        vocabulary, level = Vocabulary.fit(pa.array(hashes))
        levels, numbers = vocabulary.levels.to_numpy(), events.numbers[: 0 if self.is_pair else None]
        totals = scan.no_totals(len(levels), len(numbers), len(means.classes))
        if self.totals is not None:
            _, new, old = np.intersect1d(levels, self.levels, assume_unique=True, return_indices=True)
            totals[new] = self.totals[old]
        inputs = level.astype(np.int32), events.time, events.outcome, means.adds_to(events.outcome), prior, numbers
        windows = [np.array([] if self.is_pair else spans, float) for spans in (clock.horizons, clock.outcome_horizons)]
        run: Callable[..., None] = compiled(scan.scan) if len(events) >= _COMPILED_FROM_ROWS else scan.scan
        run(
            *map(np.ascontiguousarray, (*inputs, place)),
            len(means.classes),
            float(clock.delay),
            *windows,
            float(clock.unit[1]),
            np.array(self.statistics(len(numbers), clock, means)),
            totals,
            values,
        )
        return levels, totals

    def totals_after(self, events: Events, clock: Clock, means: Means) -> tuple[np.ndarray, np.ndarray]:
        """Scan the events for their levels' totals alone."""
        no_prior, nowhere = np.zeros((len(events), 0)), np.full(len(events), -1)
        return self.scanned(events, no_prior, nowhere, clock, means, np.zeros((0, 0), np.float32))

    def with_totals(self, levels: np.ndarray, totals: np.ndarray) -> "Track":
        """Add these totals, in place of any that the same levels had."""
        if self.totals is not None:
            levels, totals = np.concatenate([levels, self.levels]), np.concatenate([totals, self.totals])
        levels, first = np.unique(levels, return_index=True)
        return replace(self, levels=levels, totals=totals[first])
