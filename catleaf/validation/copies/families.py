"""What the searches for copies share. A family is a row together with its copies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.tasks import Task
from catleaf.validation.split import middle_ranks

MIN_ROWS = 50
LEAST_SHARE = 0.02
MANY_FAMILIES = 20
# How many times more likeness than chance, or than the other outcome has, it takes.
EXCESS = 3
# How many times less the outcomes of copies differ than those of other neighbours.
AGREEMENT = 4
# Chance is measured by shuffling each of this many columns, those with most different values.
SHUFFLED_COLUMNS = 8
_MOSTLY = 0.5


@dataclass
class Outcomes:
    y: np.ndarray
    task: Task

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.y[rows], self.task)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's class. The rows of a regression have one."""
        return np.zeros(len(self), int) if self.task.name == "regression" else self.y.astype(int)

    @cached_property
    def _ranks(self) -> np.ndarray:
        return middle_ranks(self.y)

    def differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How much the outcomes of these rows differ, from 0 to 1."""
        if self.task.name == "regression":
            return np.asarray(np.abs(self._ranks[first] - self._ranks[second]))
        return np.asarray(self.y[first] != self.y[second], float)


def oversampled_classes(families: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Return the classes in which most rows have been copied, while a class with more rows of its own is spared.

    Rows that honestly recur, as bursts of fraud do, leave many others single.
    """
    _, first, sizes = np.unique(families, return_index=True, return_counts=True)
    labels = outcomes.labels[first]
    originals, repeated = np.bincount(labels), np.bincount(labels, sizes > 1)
    # A row of placeholders, repeated without end, must not decide it.
    extra = np.bincount(labels, np.minimum(sizes, 20) - 1) / np.maximum(originals, 1)
    spared = originals.argmax()
    if repeated[spared] >= _MOSTLY * originals[spared]:
        return labels[:0]
    return np.flatnonzero((repeated > _MOSTLY * originals) & (extra > EXCESS * extra[spared]))
