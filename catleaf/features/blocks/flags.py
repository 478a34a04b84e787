"""A column of 0 and 1 for one level of a category."""

from dataclasses import dataclass

from catleaf.core.graph import Node, equal, where
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block, Outputs, RowNodes, ShownColumn
from catleaf.prepare.rows import Feature, Rows


@saved("flags")
@dataclass
class Flags(Block):
    # Each is a prepared column and one of its codes.
    flags: list[list[int]]
    features: list[Feature]

    @classmethod
    def of(cls, rows: Rows, flags: list[list[int]]) -> "Flags":
        of = rows.features
        return cls(flags, [Feature(f"{of[at].name} #{code}", of[at].sources, "flag") for at, code in flags])

    def transform(self, rows: Rows) -> Outputs:
        return [rows.columns[at] == code for at, code in self.flags]

    def graph(self, row: RowNodes) -> list[Node]:
        return [where(equal(row.features[at], code), 1, 0) for at, code in self.flags]

    def shown_column(self, output: int) -> ShownColumn:
        column, code = self.flags[output]
        return ShownColumn(column, code=code)
