"""Sums, differences, products and ratios of numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add, mul, sub, truediv
from typing import Any, TypeVar

import numpy as np

from catleaf.core.graph import Node, clipped, equal, where
from catleaf.core.saved.records import saved
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.features.effects import formula_effects, typical_value
from catleaf.prepare.preparer import LARGEST_NUMBER
from catleaf.prepare.rows import Feature, Rows

T = TypeVar("T")
OPERATORS: dict[str, Any] = {"+": add, "-": sub, "*": mul, "/": truediv}


def applied(operator: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Apply the operator. A ratio to zero is missing."""
    if operator == "/":
        right = np.where(right == 0, np.nan, right)
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(OPERATORS[operator](left, right), -LARGEST_NUMBER, LARGEST_NUMBER))


def applied_graph(operator: str, left: Node, right: Node) -> Node:
    if operator == "/":
        right = where(equal(right, 0), np.nan, right)
    return clipped(OPERATORS[operator](left, right), -LARGEST_NUMBER, LARGEST_NUMBER)


@saved("formula")
@dataclass
class Formula:
    """Prepared columns, joined from left to right by the operators between them."""

    columns: list[int]
    operators: list[str]

    def then(self, operator: str, column: int) -> "Formula":
        return Formula([*self.columns, column], [*self.operators, operator])

    def values(self, rows: Rows) -> np.ndarray:
        return self.folded(rows.columns, applied)

    def effects(self, rows: Rows, typical: list[float]) -> np.ndarray:
        in_turn, operands = (
            Formula(list(range(len(typical))), self.operators),
            [rows.columns[at] for at in self.columns],
        )
        return formula_effects(lambda values: in_turn.folded(values, applied), operands, typical)

    def folded(self, columns: list[T], apply: Callable[[str, T, T], T]) -> T:
        """Work it out on arrays, or on the graph's nodes."""
        result = columns[self.columns[0]]
        for operator, at in zip(self.operators, self.columns[1:], strict=True):
            result = apply(operator, result, columns[at])
        return result

    def feature(self, rows: Rows) -> Feature:
        first, *others = parts = [rows.features[at] for at in self.columns]
        name, is_sum = operand(first), False
        for operator, other in zip(self.operators, others, strict=True):
            name = f"{f'({name})' if is_sum and operator in '*/' else name} {operator} {operand(other)}"
            is_sum = operator in "+-"
        return Feature(name, list(dict.fromkeys(source for part in parts for source in part.sources)), "number")


def operand(feature: Feature) -> str:
    """The feature's name, in brackets if it could pass for a formula."""
    return f"[{feature.name}]" if set(feature.name) & set("+-*/()") else feature.name


@saved("arithmetic")
@dataclass
class Arithmetic(Block):
    formulas: list[Formula]
    features: list[Feature]
    # For each formula, its operands' typical values. An older model has none.
    typical: list[list[float]] | None = None

    @classmethod
    def of(cls, rows: Rows, formulas: list[Formula]) -> "Arithmetic":
        typical = [[typical_value(rows.columns[at]) for at in formula.columns] for formula in formulas]
        return cls(formulas, [formula.feature(rows) for formula in formulas], typical)

    def transform(self, rows: Rows) -> Outputs:
        return [formula.values(rows) for formula in self.formulas]

    def made_from(self, output: int) -> list[int]:
        return self.formulas[output].columns

    def effects(self, rows: Rows) -> dict[int, np.ndarray]:
        pairs = enumerate(zip(self.formulas, self.typical or [], strict=False))
        return {output: formula.effects(rows, typical) for output, (formula, typical) in pairs}

    def graph(self, row: RowNodes) -> list[Node]:
        return [formula.folded(row.features, applied_graph) for formula in self.formulas]
