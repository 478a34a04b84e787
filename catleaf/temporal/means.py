"""What a history averages: the rate of positives, that of each common class, or a number."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.tasks import Task
from catleaf.tasks.multiclass import Multiclass

# Each has up to six features for each entity, and one for each pair.
MAX_FOLLOWED = 8


@saved("means")
@dataclass
class Means:
    # The classes that are followed, by position and by name. Two outcomes have the positive, and a number none.
    classes: list[int]
    names: list[str]
    # One for each mean, of the events in the totals, over all entities.
    sums: list[float]

    @classmethod
    def of(cls, task: Task) -> "Means | None":
        """Choose what to average. Two outcomes give None, since a saved history keeps their rate itself."""
        if not isinstance(task, Multiclass):
            return cls([], [], [0.0]) if task.name == "regression" else None
        followed = sorted(task.followed[:MAX_FOLLOWED])
        return cls(followed, [task.classes[at] for at in followed], [0.0] * len(followed))

    def adds_to(self, outcome: np.ndarray) -> np.ndarray:
        """The mean whose sum each outcome adds to, or -1."""
        places = np.full(len(outcome), -1, np.int8)
        for at, amounts in enumerate(self._amounts(outcome).T):
            places[amounts != 0] = at
        return places

    def _amounts(self, outcome: np.ndarray) -> np.ndarray:
        """What each event adds to each sum. Shape (events, means)."""
        return np.asarray(outcome[:, None] == self.classes if self.classes else np.nan_to_num(outcome)[:, None])

    def plus(self, outcome: np.ndarray) -> "Means":
        return replace(self, sums=(self._amounts(outcome).sum(axis=0) + self.sums).tolist())

    def prior(self, outcome: np.ndarray, visible: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The means over the totals and so many `visible` events, which have so many `known` outcomes in all."""
        sums = np.pad(np.cumsum(self._amounts(outcome), axis=0, dtype=float), ((1, 0), (0, 0)))[visible] + self.sums
        if self.classes:
            return np.asarray((sums + 1 / max(len(self.classes), 2)) / (known[:, None] + 1))
        # Any guess at a number that has never been seen would come from later rows.
        return np.asarray(sums / np.where(known, known, np.nan)[:, None])
