"""The statistics of history: what each is called, and how it follows from an entity's past."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from catleaf.temporal.past import Past
from catleaf.temporal.timeline import Spans

# The weight, in rows, of the mean over all entities.
_SMOOTHING = 3.0


class Statistic(NamedTuple):
    name: str
    kind: Literal["count", "number", "rate"]
    # Takes the rows, the place of a number or a mean, and that of a window.
    value: Callable[["Described", int, int], np.ndarray]


@dataclass
class Described:
    """Rows, which are the questions to their entities' past."""

    past: Past
    # The rows' own numbers, and the means over all entities at their times. Shapes (numbers, rows) and (rows, means).
    numbers: np.ndarray
    prior: np.ndarray
    # Lengths of time, as a clock has them.
    horizons: list[float]
    outcome_horizons: list[float]
    unit: float

    def values(self, statistics: list[tuple[Statistic, int, int]]) -> np.ndarray:
        """Compute these statistics, each of a number or mean and in a window. Shape (rows, statistics)."""
        values = np.empty((len(statistics), len(self.prior)), np.float32)
        with np.errstate(all="ignore"):
            for at, (statistic, k, w) in enumerate(statistics):
                values[at] = statistic.value(self, k, w)
        return values.T

    def since(self, then: np.ndarray) -> np.ndarray:
        return np.asarray((self.past.time - then) / self.unit)

    def window(self, w: int) -> Spans:
        return self.past.line.since(self.past.happened, self.past.time - self.horizons[w])

    @cached_property
    def outcome_windows(self) -> list[Spans]:
        past = self.past
        return [past.line.since(past.settled, past.time - past.delay - horizon) for horizon in self.outcome_horizons]

    @cached_property
    def known_in_windows(self) -> list[np.ndarray]:
        return [self.past.known_in(spans) for spans in self.outcome_windows]

    def mean(self, k: int) -> np.ndarray:
        return self._smoothed(self.past.sums(k), self.past.known, k, _SMOOTHING)

    def window_mean(self, k: int, w: int) -> np.ndarray:
        # A window of one price says much, and one of one class little.
        weight = _SMOOTHING if self.past.means.classes else 0.0
        return self._smoothed(self.past.sums_in(k, self.outcome_windows[w]), self.known_in_windows[w], k, weight)

    def ratio(self, k: int) -> np.ndarray:
        _, mean, _ = self.past.moments[k]
        return _bounded(self.numbers[k] / mean)

    def distance(self, k: int) -> np.ndarray:
        count, mean, squares = self.past.moments[k]
        return _bounded((self.numbers[k] - mean) / np.sqrt(squares / (count - 1)))

    def _smoothed(self, sums: np.ndarray, known: np.ndarray, k: int, weight: float) -> np.ndarray:
        return np.asarray((sums + weight * self.prior[:, k]) / (known + weight))


def _bounded(quotients: np.ndarray) -> np.ndarray:
    """Blank what comes of dividing by zero or next to it."""
    return np.where(abs(quotients) < 1e30, quotients, np.nan)


ROWS = Statistic("earlier rows for {who}", "count", lambda rows, k, w: rows.past.rows())
SINCE_LAST = Statistic(
    "{unit} since the last row for {who}", "number", lambda rows, k, w: rows.since(rows.past.last_time())
)
SINCE_FIRST = Statistic(
    "{unit} since the first row for {who}", "number", lambda rows, k, w: rows.since(rows.past.first_time())
)
WINDOW_ROWS = Statistic("rows for {who} {when}", "count", lambda rows, k, w: rows.window(w).sizes)
RATIO = Statistic("{number} over its mean for {who}", "number", lambda rows, k, w: rows.ratio(k))
DISTANCE = Statistic(
    "{number} in standard deviations from its mean for {who}", "number", lambda rows, k, w: rows.distance(k)
)
MEAN = Statistic("{average} for {who} so far", "rate", lambda rows, k, w: rows.mean(k))
SINCE_OUTCOME = Statistic(
    "{unit} since the last known row with {outcome} for {who}",
    "number",
    lambda rows, k, w: rows.since(rows.past.last_added(k)),
)
WINDOW_MEAN = Statistic("{average} for {who}, {when}", "rate", Described.window_mean)
WINDOW_COUNT = Statistic(
    "rows with {outcome} for {who}, {when}", "count", lambda rows, k, w: rows.past.sums_in(k, rows.outcome_windows[w])
)
LAST_OUTCOME = Statistic("last known {target} for {who}{coded}", "number", lambda rows, k, w: rows.past.latest()[0])
RUN = Statistic("latest run of rows with {outcome} for {who}", "count", lambda rows, k, w: rows.past.run())
SINCE_NEGATIVE = Statistic(
    "{unit} since the last known row without {outcome} for {who}",
    "number",
    lambda rows, k, w: rows.since(rows.past.last_negative),
)
