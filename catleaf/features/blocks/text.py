"""Free text, dirty categories and lists of tags, read by their parts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.graph import Node, refused
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.features.text.reading import TextFeatures
from catleaf.prepare.rows import Examples, Feature, Rows


@saved("text")
@dataclass
class Text(Block):
    readings: list[TextFeatures]

    @classmethod
    def offer(cls, examples: Examples, settings: Settings) -> "Text | None":
        """Offer every text column to the automatic model. The other methods read only what the user names."""
        read = [text for text in examples.rows.texts.values() if text.column.wanted or settings.encode.method == "auto"]
        return cls([TextFeatures.of(texts, examples, settings.loo.seed) for texts in read]) if read else None

    @cached_property
    def features(self) -> list[Feature]:  # type: ignore[override]
        return [feature for reading in self.readings for feature in reading.features]

    def fit(self, examples: Examples, settings: Settings) -> tuple["Text", Outputs]:
        fits = [reading.fit(examples.rows.texts[reading.column.name], examples) for reading in self.readings]
        return Text([reading for reading, _ in fits]), np.vstack([values for _, values in fits])

    def transform(self, rows: Rows) -> Outputs:
        return np.vstack([reading.transform(rows.texts[reading.column.name]) for reading in self.readings])

    def graph(self, row: RowNodes) -> list[Node]:
        return [free_text(feature.sources) for feature in self.features]


def free_text(sources: list[str]) -> Node:
    return refused("number", "the free text in", "--categorical", sources)
