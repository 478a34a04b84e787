"""The kinds of learner, one to a file. `train.model=NAME` fits the one in NAME.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.graph import Node
from catleaf.core.settings.sections import Settings
from catleaf.features.encoder import Encoder, Inputs
from catleaf.features.encoding import Encoding
from catleaf.tasks import Link

# Gives raw scores, as `Learner.score` does.
Scorer = Callable[[Inputs], np.ndarray]


class Learner(ABC):
    # Whether it honours monotone constraints. If not, it is not used under them.
    supports_monotone: ClassVar[bool] = False
    # Whether it fits a number by squared error, whichever objective validated best.
    squared_error_only: ClassVar[bool] = False

    @property
    def link(self) -> Link | None:
        """The link of its raw scores, where None stands for the task's."""
        return None

    @property
    def weight_count(self) -> float:
        """How many numbers it has fitted. With few of them, it scores its training rows as it does new ones."""
        return np.inf

    @classmethod
    @abstractmethod
    def fit(cls, encoding: Encoding, settings: Settings) -> tuple["Learner", str]:
        """Fit on the training rows, and say in a line what was fitted."""

    @abstractmethod
    def score(self, inputs: Inputs) -> np.ndarray:
        """The raw scores, of shape (rows,) or (rows, classes)."""

    @abstractmethod
    def contributions(self, inputs: Inputs, exact: bool, mix: np.ndarray | None = None) -> np.ndarray:
        """Each feature's share of each raw score, then the baseline, on one more axis than the scores have.

        With several classes, `mix` may have a weight for each row and class. The one score is then their weighted sum.
        """

    def graph(self, encoder: Encoder, features: list[Node]) -> list[Node]:
        """`score` in the graph's operations, from which it is exported: one node, or one for each class."""
        raise CatleafError(
            f"This model cannot be exported, since the learner {type(self).__name__} has no graph. "
            "Fit it again with another train.model, or score it with catleaf."
        )

    def edges(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Features, and for each a value at which the score jumps or bends. An export is checked at these."""
        return []

    def compiled(self) -> Scorer:
        """A quicker `score` with the same results, which may be slow to set up. Its matrix is stored by feature."""
        return self.score

    @classmethod
    def candidate(cls, encoding: Encoding, settings: Settings) -> "Candidate | None":
        """Offer a fit to be tried in the automatic model's blend."""
        return None


@dataclass
class Candidate:
    summary: str
    # Raw scores for the folds' validation rows, end to end.
    scores: np.ndarray
    # Fits it on all training rows, once it has earned a weight.
    finish: Callable[[], Learner]
    # It costs time at every prediction, so it must lower the loss by this share of it.
    worth_keeping: float = 3e-4


def squeezed(by_class: np.ndarray) -> np.ndarray:
    """Drop the second axis, that of the classes, if a row has a single score."""
    return by_class if by_class.shape[1] > 1 else by_class[:, 0]
