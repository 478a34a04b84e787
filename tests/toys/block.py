"""A whole block, as it would lie in catleaf/features/blocks/: the product of the first two numbers."""

from dataclasses import dataclass

from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block
from catleaf.prepare.rows import Feature


@saved("product", {"columns": "json", "features": "[feature]"})
@dataclass
class Product(Block):
    columns: list[int]
    features: list[Feature]

    @classmethod
    def offer(cls, examples, settings):
        numbers = {at: one for at, one in enumerate(examples.rows.features) if one.kind == "number"}
        if len(numbers) < 2:
            return None
        (left, one), (right, other), *_ = numbers.items()
        return cls([left, right], [Feature(f"{one.name} * {other.name}", one.sources + other.sources, "number")])

    def transform(self, rows):
        return [rows.columns[self.columns[0]] * rows.columns[self.columns[1]]]
