"""The kinds of learner, one to a file. `train.model=NAME` fits the one in NAME.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.features.encoder import Inputs
from catleaf.features.encoding import Encoding
from catleaf.tasks import Link


class Learner(ABC):
    # Whether its score moves only the way that each feature's `direction` allows. Others are not used with those.
    keeps_directions: ClassVar[bool] = False
    # Whether it fits a number by squared error, whichever objective validated best.
    squared_error_only: ClassVar[bool] = False

    @property
    def link(self) -> Link | None:
        """None stands for the task's own."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, encoding: Encoding, settings: Settings) -> tuple["Learner", str]:
        """Also say in a line what was fitted."""

    @abstractmethod
    def score(self, inputs: Inputs) -> np.ndarray:
        """The raw scores, of shape (rows,) or (rows, classes)."""

    @abstractmethod
    def contributions(self, inputs: Inputs, exact: bool) -> np.ndarray:
        """The scores' shape with one more axis: each feature's share of each raw score, then the baseline."""

    @classmethod
    def candidate(cls, encoding: Encoding, settings: Settings) -> "Candidate | None":
        """Return one to be tried in the automatic model's blend."""
        return None


@dataclass
class Candidate:
    summary: str
    # Raw scores for the trials' validation rows, end to end.
    scores: np.ndarray
    # Fits it on all training rows, once it has earned a weight.
    finish: Callable[[], Learner]
    # It costs time at every prediction, so it must lower the loss by this share of it.
    worth_keeping: float = 3e-4
