"""The encoder's blocks, compiled from their graph. Those that have none, such as text, run as they are."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import Node, as_node, column, in_order
from catleaf.features.blocks import Block
from catleaf.features.encoder import Encoder
from catleaf.inference.compiled.arithmetic import Instructions
from catleaf.inference.graph.features import features_of
from catleaf.prepare.rows import Feature, Rows


@dataclass
class _Prepared:
    features: list[Node]
    group: Node


class CompiledEncoder:
    """Its inputs are the prepared features, and then the group."""

    def __init__(self, encoder: Encoder, prepared: list[Feature]) -> None:
        inputs = [column(str(at), "number").missing_if(one.kind == "number") for at, one in enumerate(prepared)]
        features = features_of(encoder, _Prepared(inputs, column(str(len(inputs)), "number").missing_if(False)))
        # The other blocks, each with the places of its outputs among the features.
        self.others: list[tuple[Block, list[int]]] = []
        for number, block in enumerate(encoder.blocks):
            places = sorted((own, at) for at, (of, own) in enumerate(encoder.origins) if of == number)
            if any(node.op == "refused" for node in in_order(features[at] for _, at in places)):
                self.others.append((block, [at for _, at in places]))
        for at in (at for _, own in self.others for at in own):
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
