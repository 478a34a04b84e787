"""Some of the rows' history features. They look only backward, so one value serves training and new rows alike."""

from dataclasses import dataclass

from catleaf.core.graph import Node, refused
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.prepare.rows import Feature, Rows


@saved("past")
@dataclass
class Past(Block):
    features: list[Feature]

    def transform(self, rows: Rows) -> Outputs:
        if rows.history is None:
            assert not self.features
            return []
        return [rows.history[:, rows.history_features.index(feature)] for feature in self.features]

    def graph(self, row: RowNodes) -> list[Node]:
        return [refused("number", "the history of earlier events", "no --label-delay")] * len(self.features)
