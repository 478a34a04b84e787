"""The encoder's blocks in the graph's operations."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from catleaf.core.graph import Node, clipped, equal, float32, if_missing, lookup, mapped, picked, refused, where
from catleaf.features.blocks import Block
from catleaf.features.blocks.arithmetic import Arithmetic
from catleaf.features.blocks.flags import Flags
from catleaf.features.blocks.history import Past
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.relative import Relative
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.blocks.text import Text
from catleaf.features.encoder import Encoder
from catleaf.features.keys import Key
from catleaf.features.statistic import Statistic
from catleaf.inference.graph.columns import free_text, key_codes
from catleaf.prepare.preparer import LARGEST_NUMBER
from catleaf.trees.ranges import range_of


class Prepared(Protocol):
    """As in `Rows`."""

    @property
    def features(self) -> list[Node]: ...

    @property
    def group(self) -> Node: ...


def features_of(encoder: Encoder, prepared: Prepared) -> list[Node]:
    """The columns of the encoder's matrix."""
    outputs = [_BLOCKS.get(type(block), _unknown)(block, prepared) for block in encoder.blocks]
    return [float32(outputs[number][at]) for number, at in encoder.origins]


def _plain(block: Plain, prepared: Prepared) -> list[Node]:
    return [
        prepared.features[at] if knots is None else _rank(prepared.features[at], knots)
        for at, knots in block.with_knots
    ]


def _rank(number: Node, knots: np.ndarray) -> Node:
    """As numpy's interp."""
    below = lookup(range_of(number, knots[1:]), np.arange(len(knots)), np.arange(len(knots)), 0)
    rise = (clipped(number, knots[0], knots[-1]) - picked(below, knots)) * picked(
        below, np.append(1 / np.diff(knots), 0)
    )
    return rise + below


def _applied(operator: str, left: Node, right: Node) -> Node:
    if operator == "/":
        right = where(equal(right, 0), math.nan, right)
    function = {"+": Node.__add__, "-": Node.__sub__, "*": Node.__mul__, "/": Node.__truediv__}[operator]
    return clipped(function(left, right), -LARGEST_NUMBER, LARGEST_NUMBER)


def _arithmetic(block: Arithmetic, prepared: Prepared) -> list[Node]:
    results = []
    for formula in block.formulas:
        result, *others = (prepared.features[at] for at in formula.columns)
        for operator, other in zip(formula.operators, others, strict=True):
            result = _applied(operator, result, other)
        results.append(result)
    return results


def _flags(block: Flags, prepared: Prepared) -> list[Node]:
    return [where(equal(prepared.features[at], code), 1, 0) for at, code in block.flags]


def _levels(key: Key, prepared: Prepared) -> Node:
    if key.index is None:
        return lookup(prepared.group, np.arange(key.size), np.arange(key.size), -1)
    values = []
    for part in key.parts:
        value = prepared.features[part.feature]
        values.append(value if part.edges is None else if_missing(value, -1, range_of(value, part.edges)))
    return key_codes(key.index, values)


def _relative(block: Relative, prepared: Prepared) -> list[Node]:
    results = []
    for comparison in block.comparisons:
        value, level = prepared.features[comparison.column], _levels(comparison.key, prepared)
        mean = picked(level, comparison.means)
        results.append(
            _applied(comparison.operator, value, mean) if comparison.operator else where(level < 0, value, mean)
        )
    return results


def _statistics(block: Statistics, prepared: Prepared) -> list[Node]:
    def of_levels(level: Node, statistic: Statistic, which: int) -> Node:
        return mapped(level, lambda own: statistic.for_new_rows(own.astype(np.int64))[which])

    levels, outcomes, results = [_levels(key, prepared) for key in block.keys], len(block.task.outcome_names), []
    for at, level in enumerate(levels):
        own = block.fitted[at * outcomes : (at + 1) * outcomes]
        results += [of_levels(level, own[0], 1)] * block.counts + [of_levels(level, one, 0) for one in own]
    return results + levels * block.levels


def _text(block: Text, prepared: Prepared) -> list[Node]:
    return [free_text(feature.sources) for feature in block.features]


def _past(block: Past, prepared: Prepared) -> list[Node]:
    return [refused("number", "the history of earlier events", "no --label-delay")] * len(block.features)


def _unknown(block: Block, prepared: Prepared) -> list[Node]:
    return [
        refused("number", f"the features of {type(block).__name__}, made from", "--drop", feature.sources)
        for feature in block.features
    ]


_BLOCKS: dict[type, Callable[[Any, Prepared], list[Node]]] = {
    Plain: _plain,
    Arithmetic: _arithmetic,
    Flags: _flags,
    Relative: _relative,
    Statistics: _statistics,
    Text: _text,
    Past: _past,
}
