"""Events in order of entity and time, and what a span of one entity's events comes to.

Every feature of the past is made from these few operations. Each takes time in proportion to the events and the spans,
and reads nothing of another entity, or from beyond a span's end.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from catleaf.core.threads import compiled
from catleaf.temporal import loops

# Below this many events and spans, loading numba takes longer than running a loop as Python.
_COMPILED_FROM = 2000
_SHARE = 32_768


class Spans(NamedTuple):
    """For each question, its entity, and the positions of its first event and of the one after its last.

    Neither position may fall from one question to the next, which holds if they are in order of entity and time.
    """

    entity: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.asarray(self.stop - self.start)


@dataclass
class Timeline:
    # Each event's place among those that were given, and its time.
    order: np.ndarray
    time: np.ndarray
    # The position of each entity's first event, and lastly the number of events.
    starts: np.ndarray
    # How many events it was made from. Once those have paid for loading numba, a small part of them runs compiled too.
    given: int = 0

    @classmethod
    def of(cls, entity: np.ndarray, time: np.ndarray, entities: int) -> "Timeline":
        """Sort events whose entities are numbered from 0. Those with the entity -1 or with no time are left out."""
        entity = np.where(np.isnan(time), -1, entity).astype(np.int32)
        starts = np.append(0, np.cumsum(np.bincount(entity + 1, minlength=entities + 1)[1:]))
        order = np.empty(starts[-1], np.int64)
        _run(loops.gather, len(time), entity, np.argsort(time, kind="stable"), starts[:-1].copy(), order)
        return cls(order, time[order], starts, len(time))

    def __len__(self) -> int:
        return len(self.order)

    def of_entities(self, entities: np.ndarray) -> "Timeline":
        """The events of these entities alone, which are numbered anew. The entity -1 has none."""
        sizes = np.where(entities < 0, 0, self.starts[entities + 1] - self.starts[entities])
        starts = np.append(0, np.cumsum(sizes))
        kept = np.repeat(self.starts[entities] - starts[:-1], sizes) + np.arange(starts[-1])
        return Timeline(self.order[kept], self.time[kept], starts, self.given)

    def shares(self, entities: np.ndarray) -> Iterator[tuple[np.ndarray, "Timeline"]]:
        """Yield these entities a few at a time, with their events, so that work on them stays in the cache."""
        share = np.cumsum(self.starts[entities + 1] - self.starts[entities]) // _SHARE
        for some in np.split(entities, np.flatnonzero(np.diff(share)) + 1) if len(entities) else []:
            yield some, self.of_entities(some)

    @property
    def entity(self) -> np.ndarray:
        """Each event's entity."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def before(self, entity: np.ndarray, time: np.ndarray) -> Spans:
        """The entities' events that lie strictly before these times."""
        stop = np.empty(len(entity), np.int64)
        self._run(loops.search, len(entity), self.time, self.starts, entity, np.asarray(time, float), stop)
        return Spans(entity, self.starts[entity], stop)

    def since(self, spans: Spans, time: np.ndarray) -> Spans:
        """The parts of the spans that lie at or after these times."""
        return spans._replace(start=np.clip(self.before(spans.entity, time).stop, spans.start, spans.stop))

    def sums(self, values: np.ndarray, windows: list[Spans]) -> list[np.ndarray]:
        """Sum the events' values over each of several sets of spans. NaN adds nothing."""
        running = np.empty((len(self) + len(self.starts) - 1, 2))
        self._run(loops.accumulate, len(self), np.asarray(values, float), self.starts, running)
        sums = [np.empty(len(spans.entity)) for spans in windows]
        for spans, found in zip(windows, sums, strict=True):
            self._run(loops.subtract, len(found), running, *spans, found)
        return sums

    def highest(self, values: np.ndarray, spans: Spans) -> np.ndarray:
        """The highest value in each span, or NaN if it has none."""
        found = np.empty(len(spans.entity))
        self._run(loops.highest, len(self) + len(found), np.asarray(values, float), spans.start, spans.stop, found)
        return found

    def distinct(self, codes: np.ndarray, spans: Spans) -> np.ndarray:
        """How many different codes each span has, not counting -1."""
        found, counts = np.empty(len(spans.entity)), np.zeros(codes.max(initial=0) + 1, np.int32)
        self._run(
            loops.distinct, len(self) + len(found), codes.astype(np.int32), spans.start, spans.stop, counts, found
        )
        return found

    def moments(self, values: np.ndarray, carried: np.ndarray, spans: Spans) -> np.ndarray:
        """The count, mean and summed squared deviations of each span's values. Shape (3, spans).

        An entity's spans must start at one event, and they go on from its row of `carried`, of shape (entities, 3).
        """
        found, inputs = np.empty((3, len(spans.entity))), (np.ascontiguousarray(of, float) for of in (values, carried))
        self._run(loops.moments, len(self) + len(spans.entity), *inputs, *spans, found)
        return found

    def _run(self, loop: Callable[..., None], size: int, *arrays: Any) -> None:
        _run(loop, max(size, self.given), *arrays)


def counts(marked: np.ndarray, windows: list[Spans]) -> list[np.ndarray]:
    """Count the marked events in each of several sets of spans."""
    running = np.zeros(len(marked) + 1, np.int64)
    np.cumsum(marked, out=running[1:])
    return [running[spans.stop] - running[spans.start] for spans in windows]


def first(values: np.ndarray, spans: Spans) -> np.ndarray:
    """The value of each span's first event, or NaN if it has none."""
    return np.asarray(np.append(values, np.nan)[np.where(spans.sizes > 0, spans.start, -1)])


def last(values: np.ndarray, spans: Spans) -> np.ndarray:
    return np.asarray(np.append(values, np.nan)[np.where(spans.sizes > 0, spans.stop - 1, -1)])


def _run(loop: Callable[..., None], size: int, *arrays: Any) -> None:
    (compiled(loop) if size >= _COMPILED_FROM else loop)(*arrays)
