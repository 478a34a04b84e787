"""A whole block, as it would lie in catleaf/features/blocks/: the product of the first two numbers."""

from dataclasses import dataclass

from catleaf.core.graph import clipped
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block
from catleaf.prepare.rows import Feature

# Features are float32.
LARGEST = 1e30


@saved("product", {"columns": "json", "features": "[feature]"})
@dataclass
class Product(Block):
    columns: list[int]
    features: list[Feature]

    @classmethod
    def offer(cls, examples, settings):
        numbers = {at: feature for at, feature in enumerate(examples.rows.features) if feature.kind == "number"}
        if len(numbers) < 2:
            return None
        (left, first), (right, second), *_ = numbers.items()
        return cls([left, right], [Feature(f"{first.name} * {second.name}", first.sources + second.sources, "number")])

    def transform(self, rows):
        return [(rows.columns[self.columns[0]] * rows.columns[self.columns[1]]).clip(-LARGEST, LARGEST)]

    def graph(self, row):
        return [clipped(row.features[self.columns[0]] * row.features[self.columns[1]], -LARGEST, LARGEST)]
