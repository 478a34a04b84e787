"""The kinds of feature, one to a file. A file that is added here is found, and offered every table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from catleaf.core.graph import Node, refused
from catleaf.core.settings.sections import Settings
from catleaf.prepare.rows import Examples, Feature, Rows

# One array of shape (rows,) for each feature.
Outputs = Sequence[np.ndarray] | np.ndarray


class RowNodes(Protocol):
    """One prepared row in a graph, with the features and the group that `Rows` has."""

    @property
    def features(self) -> list[Node]: ...

    @property
    def group(self) -> Node: ...


@dataclass
class ShownColumn:
    """A prepared column that an output repeats: as it is, as its rank among `knots`, or as a flag for one `code`."""

    column: int
    knots: np.ndarray | None = None
    code: int | None = None
    # Of a category: the codes that the output has for an unseen value and for a missing one, if not their own.
    fallback: list[int] | None = None


class Block(ABC):
    # One for each output, with the user's columns that it is made from.
    features: list[Feature]

    @classmethod
    def offer(cls, examples: Examples, settings: Settings) -> Self | None:
        """An unfitted block to add to those of the method, if it has something to give on this table."""
        return None

    def fit(self, examples: Examples, settings: Settings) -> tuple[Self, Outputs]:
        """A fitted copy, and the training rows' values, in which a row's own label must not show.

        Nor may anything of a later row under a split by time, or of the row's own entity under a split by group.
        `CrossFit` says which rows may.
        """
        return self, self.transform(examples.rows)

    @abstractmethod
    def transform(self, rows: Rows) -> Outputs:
        """The values of new rows."""

    def updated(self, examples: Examples) -> Self:
        """A copy that has also seen these rows. Its features stay as they are."""
        return self

    def graph(self, row: RowNodes) -> list[Node]:
        """`transform` in the graph's operations, from which the block is exported and compiled.

        Without one, the block scores by `transform`, and a model that uses its features cannot be exported.
        """
        what = f"the features of {type(self).__name__}, made from"
        return [refused("number", what, "--drop", feature.sources) for feature in self.features]

    def shown_column(self, output: int) -> ShownColumn | None:
        """The column that an output only repeats, if any. Rules and exports then speak of the column itself."""
        return None

    def made_from(self, output: int) -> list[int]:
        """The prepared columns that an output is made from. With none, only its feature's sources are known."""
        return [shown.column] if (shown := self.shown_column(output)) else []

    def effects(self, rows: Rows) -> dict[int, np.ndarray]:
        """For outputs made from several columns, how far each moves it, in the shape (columns, rows).

        The output's contribution is shared accordingly, or else equally.
        """
        return {}

    def title(self, output: int) -> str:
        """What the report's rules call an output."""
        return self.features[output].name


def as_matrix(outputs: Outputs) -> np.ndarray:
    """Stack outputs into the shape (rows, features), in the precision that trees work in."""
    return np.ascontiguousarray(np.asarray(outputs, np.float32).T)
