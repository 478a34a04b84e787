"""The encoder's blocks, compiled from their graph. Those that the loop cannot run, such as text, run as they are."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import Node, as_node, column, in_order
from catleaf.features.blocks import Block
from catleaf.features.encoder import Encoder
from catleaf.inference.compiled.arithmetic import Instructions
from catleaf.prepare.rows import Feature, Rows


@dataclass
class _Prepared:
    features: list[Node]
    group: Node


class CompiledEncoder:
    """An encoder as compiled instructions, whose inputs are the prepared features, and then the group."""

    def __init__(self, encoder: Encoder, prepared: list[Feature]) -> None:
        inputs = [column(str(at), "number").missing_if(feature.kind == "number") for at, feature in enumerate(prepared)]
        features = encoder.graph(_Prepared(inputs, column(str(len(inputs)), "number").missing_if(False)))
        # The other blocks, each with the places of its outputs among the features.
        self.others: list[tuple[Block, list[int]]] = []
        place_of = {origin: at for at, origin in enumerate(encoder.origins)}
        for number, block in enumerate(encoder.blocks):
            places = [place_of[number, output] for output in range(len(block.features))]
            if not Instructions.can_run([features[at] for at in places]):
                self.others.append((block, places))
                for at in places:
                    features[at] = as_node(0)
        self.read = {int(node.data[0]) for node in in_order(features) if node.op == "input"}
        self.arithmetic = Instructions(features)

    def by_feature(self, rows: Rows) -> np.ndarray:
        """`Encoder.transform`, transposed."""
        inputs = np.empty((len(rows.columns) + 1, len(rows)))
        for at in self.read:
            inputs[at] = rows.columns[at] if at < len(rows.columns) else rows.group
        features = self.arithmetic.run(inputs)
        for block, places in self.others:
            features[places] = block.transform(rows)
        return features
