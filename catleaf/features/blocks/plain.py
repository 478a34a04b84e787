"""Prepared columns as they are."""

from dataclasses import dataclass, replace

from catleaf.features.blocks import Block, Outputs
from catleaf.prepare.rows import Feature, Rows
from catleaf.saved.records import saved


@saved("plain")
@dataclass
class Plain(Block):
    columns: list[int]
    features: list[Feature]

    @classmethod
    def of(cls, rows: Rows, columns: list[int], as_levels: bool = False) -> "Plain":
        features = [rows.features[at] for at in columns]
        return cls(columns, [replace(one, kind="level") for one in features] if as_levels else features)

    def transform(self, rows: Rows) -> Outputs:
        return [rows.columns[at] for at in self.columns]
