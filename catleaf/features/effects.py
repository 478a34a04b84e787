"""How far each column moves a feature that is made from several, by which the feature's contribution is shared.

A column's effect is what it does when it comes first, plus what it does when it comes last. For two columns that is
twice its Shapley value. Effects have the shape (columns, rows).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.prepare.vocabulary import KeyIndex

# This bounds the memory. Rarer levels lie near the prior, which stands in for them.
_MOST_LEVELS = 100_000


def fractions(effects: np.ndarray) -> np.ndarray:
    """Each column's fraction of a contribution, by its effect's size, since signed effects may sum to nothing."""
    size = np.abs(effects).sum(axis=0)
    return np.asarray(np.divide(np.abs(effects), size, np.full(effects.shape, 1 / len(effects)), where=size > 0))


def formula_effects(
    formula: Callable[[list[np.ndarray]], np.ndarray], operands: Sequence[np.ndarray], typical: Sequence[float]
) -> np.ndarray:
    """The effects against each operand's typical value. A missing result is the work of the operands that cause it."""
    own, usual = list(operands), [np.full(len(operands[0]), value) for value in typical]
    result, start = formula(own), formula(usual)
    first = np.array([formula([*usual[:at], own[at], *usual[at + 1 :]]) for at in range(len(own))])
    last = np.array([formula([*own[:at], usual[at], *own[at + 1 :]]) for at in range(len(own))])
    return np.where(np.isnan(result), np.isnan(first), np.nan_to_num(first - start) + np.nan_to_num(result - last))


def typical_value(values: np.ndarray) -> float:
    """The mean of the middle half, which no outlier moves and which is no single row's value."""
    known = np.sort(values[np.isfinite(values)])
    return float(known[len(known) // 4 : len(known) - len(known) // 4].mean()) if len(known) else 0.0


@dataclass
class Margin:
    """The mean values of a key's levels, for each combination of only some of its columns."""

    columns: list[int]
    index: KeyIndex
    # Shape (values, combinations + 1). The last is for a combination that training did not have.
    means: np.ndarray

    @classmethod
    def of(cls, columns: list[int], parts: np.ndarray, values: np.ndarray, weights: np.ndarray) -> "Margin":
        """`parts` has the shape (columns, levels), and `values` the shape (values, levels + 1)."""
        index, codes = KeyIndex.fit([pa.array(parts[at]) for at in columns], missing_is_level=False, sort=False)
        totals = np.bincount(codes, weights, len(index) + 1)
        sums = np.array([np.bincount(codes, weights * value[:-1], len(index) + 1) for value in values])
        return cls(columns, index, np.where(totals > 0, sums / np.where(totals > 0, totals, 1), values[:, -1:]))

    def at(self, parts: np.ndarray) -> np.ndarray:
        return np.asarray(self.means[:, self.index.codes([pa.array(parts[at]) for at in self.columns])])


class KeyEffects:
    """The effects of a key's columns on its values, from the key's own table, so that no training row is needed."""

    def __init__(self, index: KeyIndex, values: np.ndarray, weights: np.ndarray) -> None:
        """`values` has the shape (values, levels + 1), with those of an unseen level last."""
        self.index, self.values = index, values
        self.mean = values[:, :-1] @ weights / (weights.sum() or 1)
        common = np.argsort(-weights, kind="stable")[:_MOST_LEVELS]
        parts, values, weights = index.parts_of(common), values[:, np.append(common, -1)], weights[common]
        every = range(len(parts))
        self.alone = [Margin.of([at], parts, values, weights) for at in every]
        self.without = [Margin.of([other for other in every if other != at], parts, values, weights) for at in every]

    def of(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Shape (values, columns, rows)."""
        parts = np.array([self.index.part_codes(at, column) for at, column in enumerate(columns)])
        own = self.values[:, self.index.codes(columns)]
        pairs = zip(self.alone, self.without, strict=True)
        return np.stack([alone.at(parts) - self.mean[:, None] + own - without.at(parts) for alone, without in pairs], 1)
