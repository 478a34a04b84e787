"""The kinds of feature, one to a file. A file that is added here is found, and offered every table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.prepare.rows import Examples, Feature, Rows

# One array of shape (rows,) for each feature.
Outputs = Sequence[np.ndarray] | np.ndarray


class Block(ABC):
    # One for each output, with the user's columns that it is made from.
    features: list[Feature]

    @classmethod
    def offer(cls, examples: Examples, settings: Settings) -> Self | None:
        """An unfitted block to add to those of the method, if it has something to give on this table."""
        return None

    def fit(self, examples: Examples, settings: Settings) -> tuple[Self, Outputs]:
        """A fitted copy, and the training rows' values, in which a row's own label must not show."""
        return self, self.transform(examples.rows)

    @abstractmethod
    def transform(self, rows: Rows) -> Outputs:
        """The values of new rows."""

    def updated(self, examples: Examples) -> Self:
        """A copy that has also seen these rows. Its features stay as they are."""
        return self


def as_matrix(outputs: Outputs) -> np.ndarray:
    """Shape (rows, features), in the precision that trees work in."""
    return np.ascontiguousarray(np.asarray(outputs, np.float32).T)
