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

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 1

    def amounts(self, outcome: np.ndarray, k: int) -> np.ndarray:
        """What each event adds to one of the sums."""
        return np.asarray(outcome == self.classes[k] if self.classes else np.where(np.isnan(outcome), 0, outcome))

    def plus(self, outcome: np.ndarray) -> "Means":
        return replace(self, sums=[float(self.amounts(outcome, k).sum()) + old for k, old in enumerate(self.sums)])

    def prior(self, outcome: np.ndarray, visible: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The means over the totals and so many `visible` events, which have so many `known` outcomes in all."""
        amounts = np.column_stack([self.amounts(outcome, k) for k in range(len(self.sums))])
        sums = np.pad(np.cumsum(amounts, axis=0, dtype=float), ((1, 0), (0, 0)))[visible] + self.sums
        if self.classes:
            return np.asarray((sums + 1 / max(len(self.classes), 2)) / (known[:, None] + 1))
        # Any guess at a number that has never been seen would come from later rows.
        return np.asarray(sums / np.where(known, known, np.nan)[:, None])
