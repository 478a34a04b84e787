"""What entities' pasts come to at given times: the totals that a model has saved, carried on along a timeline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.temporal.means import Means
from catleaf.temporal.timeline import Spans, Timeline, counts, first, last


class Layout:
    """The columns of an entity's saved totals. Each is named after the member of `Past` that it holds."""

    rows, first_time, last_time = range(3)
    # These serve two outcomes alone.
    run, last_negative = 5, 7

    def __init__(self, numbers: int, means: Means) -> None:
        self.moments = [slice(8 + 3 * k, 11 + 3 * k) for k in range(numbers)]
        # The totals of an entity that has no past.
        self.empty = [0, np.nan, np.nan, 0, 0, 0, np.nan, np.nan] + [0, 0, 0] * numbers
        # Two outcomes have these among the first columns. The other tasks leave those empty, and add their own.
        self.known, self.sums, self.last_added = 3, [4], [6]
        if not means.is_binary:
            end = len(self.empty)
            self.known, self.latest, self.latest_time, self.latest_rows = range(end, end + 4)
            self.empty += [0, np.nan, np.nan, 0] + [0, np.nan] * len(means.sums)
            self.sums, self.last_added = (list(range(at, len(self.empty), 2)) for at in (end + 4, end + 5))


@dataclass
class Past:
    """Each member has a value for each question. `k` is the place of a number, or of one of the means."""

    line: Timeline
    # Of the events, in the timeline's order.
    outcome: np.ndarray
    numbers: np.ndarray
    # Each entity's totals of the events before the timeline's first.
    carried: np.ndarray
    layout: Layout
    means: Means
    delay: float
    # The questions, in order of entity and time.
    entity: np.ndarray
    time: np.ndarray

    @cached_property
    def happened(self) -> Spans:
        return self.line.before(self.entity, self.time)

    @cached_property
    def settled(self) -> Spans:
        """The events whose outcomes could be known, which is so from the very moment that the delay ends."""
        return self.line.before(self.entity, np.minimum(self.time, np.nextafter(self.time - self.delay, np.inf)))

    def rows(self) -> np.ndarray:
        return np.asarray(self._carried(self.layout.rows) + self.happened.sizes)

    def first_time(self) -> np.ndarray:
        return np.asarray(np.fmin(self._carried(self.layout.first_time), first(self.line.time, self.happened)))

    def last_time(self) -> np.ndarray:
        return np.asarray(np.fmax(self._carried(self.layout.last_time), last(self.line.time, self.happened)))

    @cached_property
    def moments(self) -> list[np.ndarray]:
        """For each number, how many values it had, their mean, and their summed squared deviations."""
        pairs = zip(self.numbers, self.layout.moments, strict=True)
        return [self.line.moments(values, self.carried[:, columns], self.happened) for values, columns in pairs]

    def known_in(self, spans: Spans) -> np.ndarray:
        return counts(~np.isnan(self.outcome), [spans])[0]

    @cached_property
    def known(self) -> np.ndarray:
        return np.asarray(self._carried(self.layout.known) + self.known_in(self.settled))

    def sums_in(self, k: int, spans: Spans) -> np.ndarray:
        amounts = self.means.amounts(self.outcome, k)
        return (counts if self.means.classes else self.line.sums)(amounts, [spans])[0]

    def sums(self, k: int) -> np.ndarray:
        return np.asarray(self._carried(self.layout.sums[k]) + self.sums_in(k, self.settled))

    def last_added(self, k: int) -> np.ndarray:
        """The time of the last known outcome that added anything to a mean's sum."""
        return self._last_settled(self.means.amounts(self.outcome, k) != 0, self.layout.last_added[k])

    @cached_property
    def last_negative(self) -> np.ndarray:
        return self._last_settled(self.outcome == 0, self.layout.last_negative)

    def run(self) -> np.ndarray:
        """Count the positives after the last negative. Those of its own moment have no order, so they do not count."""
        after = self.line.since(self.settled, np.nextafter(self.last_negative, np.inf))
        unbroken = after.start == self.settled.start
        return np.asarray(unbroken * self._carried(self.layout.run) + self.sums_in(0, after))

    def latest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The last known outcome, its time, and how many share that time. Those give their mean or highest class."""
        time = self._last_settled(~np.isnan(self.outcome), self.layout.latest_time)
        tied = self.line.since(self.settled, time)
        rows = self.known_in(tied)
        value = self.line.highest(self.outcome, tied) if self.means.classes else self.sums_in(0, tied) / rows.clip(1)
        value = np.where(rows, value, self._carried(self.layout.latest))
        return value, time, np.where(rows, rows, self._carried(self.layout.latest_rows))

    def totals(self) -> np.ndarray:
        """All of these as a model saves them. Shape (questions, columns)."""
        totals, at = self.carried[self.entity], self.layout
        totals[:, at.rows], totals[:, at.known] = self.rows(), self.known
        totals[:, at.first_time], totals[:, at.last_time] = self.first_time(), self.last_time()
        for columns, moments in zip(at.moments, self.moments, strict=True):
            totals[:, columns] = moments.T
        for k in range(len(at.sums)):
            totals[:, at.sums[k]], totals[:, at.last_added[k]] = self.sums(k), self.last_added(k)
        if self.means.is_binary:
            totals[:, at.run], totals[:, at.last_negative] = self.run(), self.last_negative
        else:
            totals[:, at.latest], totals[:, at.latest_time], totals[:, at.latest_rows] = self.latest()
        return np.asarray(totals)

    def _carried(self, column: int) -> np.ndarray:
        return np.asarray(self.carried[:, column][self.entity])

    def _last_settled(self, marked: np.ndarray, column: int) -> np.ndarray:
        times = self.line.highest(np.where(marked, self.line.time, np.nan), self.settled)
        return np.asarray(np.fmax(self._carried(column), times))
