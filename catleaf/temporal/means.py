"""An entity's past outcomes where there are more than two: each class's rate, or the number's mean."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.tasks import Task
from catleaf.tasks.multiclass import Multiclass
from catleaf.temporal.scan import SMOOTHING

# Each has up to six features for each entity, and one for each pair.
MAX_FOLLOWED = 8
# An entity's totals. Each mean then has two: its sum, and the last time that anything was added to that.
KNOWN, LATEST, LATEST_TIME, LATEST_ROWS, SUMS = range(5)


@saved("means")
@dataclass
class Means:
    # The classes that are followed, by position and by name. A number has none.
    classes: list[int]
    names: list[str]
    # One for each mean, of the events in the totals, over all entities.
    sums: list[float]

    @classmethod
    def of(cls, task: Task) -> "Means | None":
        if not isinstance(task, Multiclass):
            return cls([], [], [0.0]) if task.name == "regression" else None
        followed = sorted(task.followed[:MAX_FOLLOWED])
        return cls(followed, [task.classes[at] for at in followed], [0.0] * len(followed))

    def amounts(self, outcome: np.ndarray) -> np.ndarray:
        """What each event adds to each sum. Shape (events, means)."""
        return np.asarray(outcome[:, None] == self.classes if self.classes else np.nan_to_num(outcome)[:, None])

    def plus(self, outcome: np.ndarray) -> "Means":
        return replace(self, sums=(self.amounts(outcome).sum(axis=0) + self.sums).tolist())

    def prior(self, outcome: np.ndarray, visible: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Over the totals and so many `visible` events, which have so many `known` outcomes between them."""
        sums = np.pad(np.cumsum(self.amounts(outcome), axis=0, dtype=float), ((1, 0), (0, 0)))[visible] + self.sums
        if self.classes:
            return np.asarray((sums + 1 / len(self.classes)) / (known[:, None] + 1))
        # Any guess at a number that has never been seen would come from later rows.
        return np.asarray(sums / np.where(known, known, np.nan)[:, None])

    def no_totals(self, levels: int) -> np.ndarray:
        return np.tile([0, np.nan, np.nan, 0] + [0, np.nan] * len(self.sums), (levels, 1))


def scan_means(
    level: np.ndarray,
    time: np.ndarray,
    outcome: np.ndarray,
    prior: np.ndarray,
    classes: np.ndarray,
    place: np.ndarray,
    delay: float,
    horizons: np.ndarray,
    unit: float,
    totals: np.ndarray,
    values: np.ndarray,
) -> None:
    """As `scan` does for two outcomes, and with its arguments."""
    count, windows, means = len(time), len(horizons), max(1, len(classes))
    # For each level and window: its known outcomes, and for each mean their sum and how many of them were not 0.
    rows = np.zeros((len(totals), windows), np.int32)
    sums, terms = np.zeros((len(totals), windows, means)), np.zeros((len(totals), windows, means), np.int32)
    # A window of one price says much, and one of one class little.
    smoothing = SMOOTHING if len(classes) else 0.0
    left, known = np.zeros(windows, np.int64), 0
    for i in range(count + 1):
        now = time[i] if i < count else np.inf
        while known < i and time[known] < now and time[known] <= now - delay:
            who, y = level[known], float(outcome[known])
            if not np.isnan(y):
                own = totals[who]
                own[KNOWN] += 1
                if own[LATEST_TIME] != time[known]:
                    own[LATEST], own[LATEST_TIME], own[LATEST_ROWS] = y, time[known], 0
                # Rows of one moment give the same in any order.
                own[LATEST_ROWS] += 1
                own[LATEST] = (
                    max(own[LATEST], y) if len(classes) else own[LATEST] + (y - own[LATEST]) / own[LATEST_ROWS]
                )
                for w in range(windows):
                    rows[who, w] += 1
                for k in range(means):
                    amount = (1.0 if y == classes[k] else 0.0) if len(classes) else y
                    if amount != 0:
                        own[SUMS + 2 * k] += amount
                        own[SUMS + 2 * k + 1] = time[known]
                        for w in range(windows):
                            sums[who, w, k] += amount
                            terms[who, w, k] += 1
            known += 1
        if i == count or place[i] < 0:
            continue
        for w in range(windows):
            while time[left[w]] < now - delay - horizons[w]:
                who, y = level[left[w]], float(outcome[left[w]])
                left[w] += 1
                if np.isnan(y):
                    continue
                rows[who, w] -= 1
                for k in range(means):
                    amount = (1.0 if y == classes[k] else 0.0) if len(classes) else y
                    if amount != 0:
                        terms[who, w, k] -= 1
                        # Rounding must not leave a trace of what has gone.
                        sums[who, w, k] = sums[who, w, k] - amount if terms[who, w, k] else 0.0

        who = level[i]
        own, row = totals[who], values[place[i]]
        for k in range(means):
            row[k] = (own[SUMS + 2 * k] + SMOOTHING * prior[i, k]) / (own[KNOWN] + SMOOTHING)
        if len(row) == means:
            continue
        row[means] = own[LATEST]
        for k in range(means):
            row[means + 1 + k] = (now - own[SUMS + 2 * k + 1]) / unit
            for w in range(windows):
                weight = rows[who, w] + smoothing
                mean = (sums[who, w, k] + smoothing * prior[i, k]) / weight if weight else np.nan
                row[1 + (2 + w) * means + k] = mean
