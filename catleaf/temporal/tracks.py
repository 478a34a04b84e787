"""The past of one entity, or of a pair of columns: its totals, its features and their names."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY, HOUR, in_words
from catleaf.core.threads import compiled
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Feature
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.temporal.events import Events
from catleaf.temporal.means import Means, scan_means
from catleaf.temporal.scan import activity, no_totals, scan, scan_width
from catleaf.validation.entities import NOBODY

_COMPILED_FROM_ROWS = 2000


@saved("clock")
@dataclass
class Clock:
    """Lengths are in seconds if the log is `dated`, and otherwise in the time column's own units."""

    dated: bool
    delay: float
    horizons: list[float]

    @property
    def outcome_horizons(self) -> list[float]:
        """An hour's outcomes are no news after a week."""
        return [horizon for horizon in self.horizons if 7 * horizon >= self.delay] or self.horizons[-1:]

    @property
    def unit(self) -> tuple[str, float]:
        return ("periods", 1) if not self.dated else ("days", DAY) if self.horizons[-1] >= DAY else ("hours", HOUR)

    def last(self, horizon: float, delay: float = 0) -> str:
        if delay:
            return f"{in_words(delay, delay + horizon, dated=self.dated)} before"
        return f"in the last {in_words(horizon, dated=self.dated).removeprefix('1 ')}"


@saved("track")
@dataclass
class Track:
    # Places among the events' keys.
    keys: list[int]
    # For each level that has been folded in, in the order of their hashes.
    levels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    totals: np.ndarray | None = None

    @property
    def is_pair(self) -> bool:
        """Pairs are sparse, so they get only the first three features."""
        return len(self.keys) > 1

    def features(self, keys: list[str], numbers: list[str], clock: Clock, outcome: str) -> list[Feature]:
        """Those of `scan`."""
        sources, unit = [keys[at] for at in self.keys], clock.unit[0]
        own, positive = f"this {' and '.join(sources)}", f"rows with {outcome}"
        made = [
            Feature(f"earlier rows for {own}", sources, "count"),
            Feature(f"{unit} since the last row for {own}", sources, "number"),
            Feature(f"rate of {outcome} for {own} so far", sources, "rate"),
        ]
        if self.is_pair:
            return made
        made += [
            Feature(f"{unit} since the first row for {own}", sources, "number"),
            Feature(f"latest run of {positive} for {own}", sources, "count"),
            Feature(f"{unit} since the last known row with {outcome} for {own}", sources, "number"),
            Feature(f"{unit} since the last known row without {outcome} for {own}", sources, "number"),
            *(Feature(f"rows for {own} {clock.last(horizon)}", sources, "count") for horizon in clock.horizons),
        ]
        for when in (clock.last(horizon, clock.delay) for horizon in clock.outcome_horizons):
            made.append(Feature(f"{positive} for {own}, {when}", sources, "count"))
            made.append(Feature(f"rate of {outcome} for {own}, {when}", sources, "rate"))
        for name in numbers:
            made.append(Feature(f"{name} over its mean for {own}", [*sources, name], "number"))
            made.append(Feature(f"{name} in standard deviations from its mean for {own}", [*sources, name], "number"))
        return made

    def features_with_means(
        self, keys: list[str], numbers: list[str], clock: Clock, target: str, means: Means
    ) -> list[Feature]:
        """Those of `scan` that need no outcome, and then those of `scan_means`."""
        every = self.features(keys, numbers, clock, "")
        made = [every[at] for at in self._activity(clock, len(numbers))]
        sources, classes = made[0].sources, [f"{target} = {name}" for name in means.names]
        own, averages = f"this {' and '.join(sources)}", [f"rate of {one}" for one in classes] or [f"mean {target}"]
        kind: Literal["rate", "number"] = "rate" if classes else "number"
        made += [Feature(f"{average} for {own} so far", sources, kind) for average in averages]
        if self.is_pair:
            return made
        made.append(Feature(f"last known {target} for {own}{', as a class number' * bool(classes)}", sources, "number"))
        for one in classes or [f"{target} other than 0"]:
            made.append(Feature(f"{clock.unit[0]} since the last known row with {one} for {own}", sources, "number"))
        for when in (clock.last(horizon, clock.delay) for horizon in clock.outcome_horizons):
            made += [Feature(f"{average} for {own}, {when}", sources, kind) for average in averages]
        return made

    def _activity(self, clock: Clock, numbers: int) -> list[int]:
        """The places of those features of `scan` that need no outcome."""
        return [0, 1] if self.is_pair else activity(len(clock.horizons), len(clock.outcome_horizons), numbers)

    def hashes(self, events: Events) -> np.ndarray:
        if not self.is_pair:
            return np.asarray(events.keys[self.keys[0]])
        parts = events.keys[self.keys]
        return np.where((parts == NOBODY).any(axis=0), NOBODY, (fingerprints(list(parts)) >> 1).astype(np.int64))

    def scanned(
        self,
        events: Events,
        prior: np.ndarray,
        place: np.ndarray,
        clock: Clock,
        means: Means | None,
        values: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill `values` from events in time order. Returns the levels that they have, and those levels' new totals."""
        hashes = self.hashes(events)
        if (hashes == NOBODY).any():
            rows = np.flatnonzero(hashes != NOBODY)
            events, hashes, prior, place = events.take(rows), hashes[rows], prior[rows], place[rows]
        vocabulary, level = Vocabulary.fit(pa.array(hashes))
        levels, numbers = vocabulary.levels.to_numpy(), events.numbers[: 0 if self.is_pair else None]
        totals = no_totals(len(levels), len(numbers))
        split, totals = totals.shape[1], np.hstack([totals, means.no_totals(len(levels))]) if means else totals
        if self.totals is not None:
            _, new, old = np.intersect1d(levels, self.levels, assume_unique=True, return_indices=True)
            totals[new] = self.totals[old]
        windows = [np.array([] if self.is_pair else one, float) for one in (clock.horizons, clock.outcome_horizons)]

        def run(function: Any, inputs: list[np.ndarray], *rest: Any) -> None:
            arrays = map(np.ascontiguousarray, (level.astype(np.int32), events.time, *inputs, place))
            (compiled(function) if len(events) >= _COMPILED_FROM_ROWS else function)(*arrays, float(clock.delay), *rest)

        unit = float(clock.unit[1])
        if means is None:
            run(scan, [events.outcome, prior, numbers], *windows, unit, totals, values)
            return levels, totals
        kept, unknown = self._activity(clock, len(numbers)), np.full(len(events), np.nan, np.float32)
        every = np.full(
            (len(values), 3 if self.is_pair else scan_width(*map(len, (*windows, numbers)))), np.nan, np.float32
        )
        run(scan, [unknown, events.time, numbers], *windows, unit, totals[:, :split], every)
        outcome, classes = events.outcome.astype(float), np.array(means.classes, float)
        run(scan_means, [outcome, prior, classes], windows[1], unit, totals[:, split:], values[:, len(kept) :])
        if len(values):
            values[:, : len(kept)] = every[:, kept]
        return levels, totals

    def totals_after(self, events: Events, clock: Clock, means: Means | None) -> tuple[np.ndarray, np.ndarray]:
        no_prior, nowhere = events.time[:, None] if means else events.time, np.full(len(events), -1)
        return self.scanned(events, no_prior, nowhere, clock, means, np.zeros((0, 0), np.float32))

    def with_totals(self, levels: np.ndarray, totals: np.ndarray) -> "Track":
        """These take the place of the same levels' old ones."""
        if self.totals is not None:
            levels, totals = np.concatenate([levels, self.levels]), np.concatenate([totals, self.totals])
        levels, first = np.unique(levels, return_index=True)
        return replace(self, levels=levels, totals=totals[first])
