"""Whether a row's entity is new to the model. No learner reads it: it decides which learners score the row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from catleaf.core.graph import Node, where
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.features.keys import Key, KeyColumn
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.prepare.vocabulary import KeyIndex


@saved("newcomer")
@dataclass
class Newcomer(Block):
    key: Key
    # Whether an update makes its entities known, which takes a statistic that learns them.
    learns: bool = False

    @classmethod
    def of(cls, rows: Rows, column: int, keys: list[Key]) -> "Newcomer":
        """Know the entities of these rows. `keys` are those of the model's statistics."""
        learns = any(part.feature == column and part.edges is None for key in keys for part in key.parts)
        key = Key.of([KeyColumn(column)], rows)
        # A blank is new unless training had some.
        index, _ = KeyIndex.fit([values := key.parts[0].values(rows)], missing_is_level=values.null_count > 0)
        return cls(replace(key, index=index, size=len(index)), learns)

    @cached_property
    def features(self) -> list[Feature]:  # type: ignore[override]
        return [Feature(f"{self.key.name} is new", self.key.sources, "level", 2)]

    def transform(self, rows: Rows) -> Outputs:
        return [self.key.levels(rows) < 0]

    def made_from(self, output: int) -> list[int]:
        return self.key.columns

    def graph(self, row: RowNodes) -> list[Node]:
        return [where(self.key.graph(row) < 0, 1, 0)]

    def updated(self, examples: Examples) -> Self:
        return replace(self, key=self.key.extended(examples.rows)) if self.learns else self
