"""What a model keeps of a log: each entity's totals, and the events that are still inside a window or the delay."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Derived
from catleaf.prepare.periods import as_times
from catleaf.prepare.preparer import LARGEST_NUMBER, with_derived
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Feature
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import Table, match
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks.labels import UNLABELLED, is_labelled
from catleaf.temporal.events import Events
from catleaf.temporal.means import Means
from catleaf.temporal.tracks import Clock, Track
from catleaf.validation.entities import entity_codes


@saved("history")
@dataclass
class History:
    schema: Schema
    derived: dict[str, Derived]
    # Columns, by name.
    time: str
    id: str | None
    keys: list[str]
    numbers: list[str]
    target: str
    positive: str
    clock: Clock
    tracks: list[Track]
    # The longest time without an event in the training log, beyond which a silence means that events are missing.
    pause: float
    recent: Events | None = None
    # Events before the first are in the totals alone. The second is the time of the last labelled event learnt.
    since: float | None = None
    until: float | None = None
    # Of the events in the totals, over all entities.
    known: int = 0
    positives: int = 0
    # In place of `positive` and `positives`, for several classes or a number.
    means: Means | None = None

    @property
    def averaged(self) -> Means:
        """What is averaged, in any task."""
        return self.means or Means([1], [self.positive], [self.positives])

    @cached_property
    def features_by_track(self) -> list[list[Feature]]:
        time = original_columns([self.time], self.derived)[0]
        return [
            track.features(time, self.keys, self.numbers, self.clock, self.target, self.averaged)
            for track in self.tracks
        ]

    @property
    def features(self) -> list[Feature]:
        return [feature for features in self.features_by_track for feature in features]

    def events(self, table: Table, outcome: np.ndarray | None = None) -> Events:
        """Read a table's rows as events. `outcome` is as a target reads it, and so may have rows with no label."""
        id_column = self.id and match(self.id, table.names, table.origin.name)
        columns = with_derived(self.schema.convert(table), self.derived)
        return self.events_of(columns, outcome, table.column(id_column) if id_column else None)

    def events_of(self, columns: Columns, outcome: np.ndarray | None, ids: pa.Array | None) -> Events:
        time = numbers_of(as_times(columns[self.time]) if self.clock.dated else columns[self.time])
        y = np.full(len(time), UNLABELLED) if outcome is None else outcome
        # Features are float32, which a number's mean must fit.
        known = np.clip(y, -LARGEST_NUMBER, LARGEST_NUMBER) if y.dtype.kind == "f" else y.astype(np.float32)
        numbers = np.array([numbers_of(columns[name]) for name in self.numbers]).reshape(len(self.numbers), len(time))
        numbers[np.isinf(numbers)] = np.nan
        return Events(
            time,
            np.where(is_labelled(y), known, np.nan),
            np.array([entity_codes(columns[name]) for name in self.keys], np.int64).reshape(len(self.keys), len(time)),
            numbers,
            None if ids is None or pa.types.is_nested(ids.type) or ids.null_count else entity_codes(ids),
        )

    def with_events(self, events: Events) -> "History":
        """Add events. Those before `since` are in the totals already, or have come too late."""
        usable = events.time >= (-np.inf if self.since is None else self.since)
        events = events if usable.all() else events.take(np.flatnonzero(usable))
        return replace(self, recent=self.recent.merged(events)[0] if self.recent else events)

    def folded(self) -> "History":
        """Move the events that no later row's windows can reach into the totals."""
        assert self.recent is not None
        labelled = self.recent.time[~np.isnan(self.recent.outcome)]
        if not len(labelled):
            return self
        old = in_order(self.recent, self.recent.time < self.since_for(labelled.max()))[0]
        tracks = [track.with_totals(*track.totals_after(old, self.clock, self.averaged)) for track in self.tracks]
        return self.after(tracks, self.recent)

    def since_for(self, until: float) -> float:
        return float(until - self.clock.delay - self.clock.horizons[-1])

    def after(self, tracks: list[Track], events: Events) -> "History":
        """Return the state after these events. `tracks` have taken in those that are old enough."""
        until = float(events.time[~np.isnan(events.outcome)].max())
        old = events.time < self.since_for(until)
        outcome = events.outcome[old]
        return replace(
            self,
            tracks=tracks,
            recent=in_order(events, ~old)[0],
            since=self.since_for(until),
            until=until,
            known=self.known + int(np.count_nonzero(~np.isnan(outcome))),
            positives=0 if self.means else self.positives + int(np.count_nonzero(outcome == 1)),
            means=self.means and self.means.plus(outcome),
        )

    def only(self, names: set[str]) -> "History":
        """Leave out the tracks that make none of these features."""
        used = [any(feature.name in names for feature in features) for features in self.features_by_track]
        return replace(self, tracks=[track for track, wanted in zip(self.tracks, used, strict=True) if wanted])

    def values(self, rows: Events) -> np.ndarray:
        """Compute the features, of shape (rows, features). The rows are events too, which later ones among them see."""
        # Before this, the totals may hold outcomes that were not known yet.
        earliest = -np.inf if self.since is None else self.since + self.clock.delay
        events, asked, places = rows, np.arange(len(rows)), None
        if self.recent:
            events, places = self.recent.merged(rows if rows.named_once else replace(rows, ids=None))
            asked, places = np.unique(places, return_inverse=True)
        place = np.full(len(events), -1)
        place[asked] = np.where(events.time[asked] >= earliest, np.arange(len(asked)), -1)
        events, order = in_order(events, events.time >= earliest - self.clock.delay)
        place, prior = place[order], self.prior(events.time, events.outcome)
        values, start = np.full((len(asked), len(self.features)), np.nan, np.float32), 0
        for track, features in zip(self.tracks, self.features_by_track, strict=True):
            track.fill(values[:, start : start + len(features)], place, events, prior, self.clock, self.averaged)
            start += len(features)
        return values if places is None else values[places]

    def prior(self, time: np.ndarray, outcome: np.ndarray) -> np.ndarray:
        """The mean outcome over all entities, as far as it was known at each of these times, which are in order."""
        visible = np.searchsorted(time, time - self.clock.delay, side="right" if self.clock.delay else "left")
        known = self.known + np.append(0, np.cumsum(~np.isnan(outcome)))[visible]
        return self.averaged.prior(outcome, visible, known)


def in_order(events: Events, kept: np.ndarray) -> tuple[Events, np.ndarray | slice]:
    """Sort the kept events by time. Also return their places."""
    if kept.all() and (events.time[1:] >= events.time[:-1]).all():
        return events, slice(None)
    rows = np.flatnonzero(kept)
    order = rows[np.argsort(events.time[rows], kind="stable")]
    return events.take(order), order
