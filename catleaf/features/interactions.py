"""Finding the features that people make by hand: arithmetic on numbers, and numbers against their category's mean.

A candidate is cut into ranges, and its gain is how much of a quick model's residuals their means explain. That takes a
few passes over the rows. The best of hundreds is flattered, so it is kept only if the same means also explain the
residuals of rows that took no part in the search. Its part is then taken out of the residuals, and the search goes on.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations, product

import numpy as np

from catleaf.features.association import Errors
from catleaf.features.blocks import Block
from catleaf.features.blocks.arithmetic import OPERATORS, Arithmetic, Formula
from catleaf.features.blocks.relative import Relative, ToMean
from catleaf.features.keys import Key
from catleaf.features.sampling import spaced_rows
from catleaf.features.schemes import CrossFit
from catleaf.prepare.rows import Rows
from catleaf.validation.split import Fold, middle_ranks

_RANGES = 16
_EDGE_ROWS = 2000
_SEARCH_ROWS = 12_000
_RIDGE = 2.0
# In nats, beyond what chance gives. It is low, since a pair may show only a trace of a longer formula.
_MIN_GAIN = 0.5
# In standard errors. One candidate in 160 would pass by chance.
_CONFIRMED = 2.5
_MAX_REFUSALS = 8
_MAX_TERMS = 4
# One more term must raise the gain by this factor.
_LONGER = 1.2
# A sum of numbers whose standard deviations are further apart than this is just the larger one.
_LIKE_SCALES = 15.0
_STEP = 0.7
# How much of a number's own effect is taken out first. What is left lets a sum beat a product of the same numbers.
_ALONE = 0.6
# A number that is zero more often than this divides nothing.
_MAX_ZEROS = 0.2
# The p-value under which a number is taken to differ between the levels of a category.
_DIFFERENT = 1e-4
# Trees can tell so few levels apart by their flags.
_FEW_LEVELS = 32

Interaction = Formula | ToMean


@dataclass
class _Steps:
    """A function that is constant on each range of a candidate, and on its missing values."""

    edges: np.ndarray
    # Shape (scores, ranges).
    heights: np.ndarray
    gain: float


def _ranges(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's range. With so few edges, comparing with each is quicker than a binary search."""
    ranges = (values > edges[:, None]).sum(axis=0, dtype=np.uint8)
    ranges[np.isnan(values)] = len(edges) + 1
    return np.asarray(ranges)


class InteractionSearch:
    def __init__(self, plan: CrossFit, residual: np.ndarray, hessian: np.ndarray, fold: Fold) -> None:
        """`residual` and `hessian` have the shape (scores, rows). The fold's second part confirms."""
        rows = plan.examples.rows
        self.plan, self.rows, self.residual, self.hessian = plan, rows, residual.copy(), hessian
        self.searched, self.unseen = fold[0][:: len(fold[0]) // _SEARCH_ROWS + 1], fold[1]
        self.sample = Rows(rows.features, [column[self.searched] for column in rows.columns])
        self.levels: dict[str, np.ndarray] = {}
        self._take_searched()
        # Ranges hold equal Hessian, so they are narrow where the model is unsure.
        self.unsure = spaced_rows(doubt := self.of_sample[1].sum(axis=0), doubt.sum() / _EDGE_ROWS)

    def run(self, numbers: list[int], keys: list[Key], most: int) -> list[Block]:
        """Find the interactions among these prepared columns and these categories."""
        self.levels = {key.name: key.levels(self.rows) for key in keys}
        self.deviations = {at: _deviation(self.sample.columns[at]) for at in numbers}
        self.often_zero = {at for at in numbers if np.mean(self.sample.columns[at] == 0) > _MAX_ZEROS}
        # What a number explains alone would otherwise be credited to every formula that it is in.
        for alone in (Formula([at], []) for at in numbers):
            self._take_out(alone, self._steps(alone), _ALONE)
        offered: list[Interaction] = [*self._pairs(numbers), *self._comparisons(numbers, keys)]
        queue = [(-self._steps(candidate).gain, at) for at, candidate in enumerate(offered)]
        heapq.heapify(queue)
        kept: list[Interaction] = []
        refusals = 0
        while queue and -queue[0][0] >= _MIN_GAIN and len(kept) < most and refusals < _MAX_REFUSALS:
            at = heapq.heappop(queue)[1]
            steps = self._steps(offered[at])
            # Gains mostly fall as features are kept, so only the front of the queue is measured again.
            if steps.gain < _MIN_GAIN or (queue and steps.gain < -queue[0][0]):
                heapq.heappush(queue, (-steps.gain, at))
                continue
            interaction, steps = self._lengthened(offered[at], steps, numbers)
            if self._holds(interaction, steps) and not any(
                isinstance(earlier, Formula) and earlier == interaction for earlier in kept
            ):
                kept.append(interaction)
                self._take_out(interaction, steps, _STEP)
            else:
                refusals += 1
        blocks: list[Block] = [
            Arithmetic.of(self.rows, [formula for formula in kept if isinstance(formula, Formula)]),
            Relative.of(self.rows, [comparison for comparison in kept if isinstance(comparison, ToMean)]),
        ]
        return [block for block in blocks if block.features]

    def _pairs(self, numbers: list[int]) -> Iterator[Formula]:
        for pair in combinations(numbers, 2):
            # Trees make the same of a ratio and its inverse, so the number with fewer zeros divides.
            first, second = sorted(pair, key=lambda at: np.count_nonzero(self.sample.columns[at]))
            yield from self._extensions(Formula([first], []), self.deviations[first], [second])

    def _extensions(self, formula: Formula, deviation: float, numbers: list[int]) -> Iterator[Formula]:
        for at in numbers:
            alike = deviation / _LIKE_SCALES <= self.deviations[at] <= deviation * _LIKE_SCALES
            if at not in formula.columns:
                yield from (formula.then(operator, at) for operator in ("+-*/" if alike else "*/"))

    def _comparisons(self, numbers: list[int], keys: list[Key]) -> Iterator[ToMean]:
        for at, key in product(numbers, keys):
            if not set(self.rows.features[at].sources) & set(key.sources) and self._differs_by(at, key):
                signed = (self.sample.columns[at] < 0).any()
                # From earlier periods or other folds, the mean of a large level shows little but the period or fold.
                if key.size > _FEW_LEVELS or not self.plan.isolated.any():
                    yield ToMean(at, key, None)
                yield ToMean(at, key, "-" if signed else "/")

    def _differs_by(self, number: int, key: Key) -> bool:
        """Whether a number differs between a key's levels.

        Means that differ only by chance would be no more than new names for the key's levels.
        """
        values, levels = self.sample.columns[number], self.levels[key.name][self.searched]
        known = ~np.isnan(values)
        return known.any() and Errors(middle_ranks(values[known])[None]).p_value(levels[known], True) < _DIFFERENT

    def _lengthened(self, interaction: Interaction, steps: _Steps, numbers: list[int]) -> tuple[Interaction, _Steps]:
        while isinstance(interaction, Formula) and len(interaction.columns) < _MAX_TERMS:
            best = self._best(self._extensions(interaction, _deviation(interaction.values(self.sample)), numbers))
            if best is None or best[1].gain < _LONGER * steps.gain + _MIN_GAIN:
                break
            interaction, steps = best
            # The best pair need not be how the best longer formula begins.
            while (best := self._best(self._rearranged(interaction))) and best[1].gain > steps.gain:
                interaction, steps = best
        return interaction, steps

    def _rearranged(self, formula: Formula) -> Iterator[Formula]:
        """The formulas that end in any two of its columns, under any operators, and its columns' plain sum."""
        for order in permutations(formula.columns):
            if list(order[:-2]) == sorted(order[:-2]):
                for last in product(OPERATORS, repeat=2):
                    yield Formula(list(order), [*formula.operators[:-2], *last])
        yield Formula(formula.columns, ["+"] * len(formula.operators))

    def _best(self, formulas: Iterator[Formula]) -> tuple[Formula, _Steps] | None:
        return max(
            ((formula, self._steps(formula)) for formula in formulas), key=lambda pair: pair[1].gain, default=None
        )

    def _values(self, interaction: Interaction) -> np.ndarray:
        """The interaction's values in all rows."""
        if isinstance(interaction, Formula):
            return interaction.values(self.rows)
        return interaction.fit(self.rows.columns[interaction.column], self.levels[interaction.key.name], self.plan)[1]

    def _steps(self, interaction: Interaction) -> _Steps:
        if isinstance(interaction, Formula) and any(
            operator == "/" and at in self.often_zero
            for operator, at in zip(interaction.operators, interaction.columns[1:], strict=True)
        ):
            return _Steps(np.zeros(0), np.zeros(0), -np.inf)
        values = (
            interaction.values(self.sample)
            if isinstance(interaction, Formula)
            else self._values(interaction)[self.searched]
        )
        values = values.astype(np.float32)
        known = np.sort(values[self.unsure])
        known = known[~np.isnan(known)]
        edges = np.unique(known[np.arange(1, _RANGES) * len(known) // _RANGES]) if len(known) else known
        ranges = _ranges(values, edges).astype(np.intp)
        sums, weights = (
            np.array([np.bincount(ranges, of_score, len(edges) + 2) for of_score in amounts])
            for amounts in self.of_sample
        )
        heights = sums / (weights + _RIDGE)
        return _Steps(edges, heights, float((sums * heights).sum() - (weights / (weights + _RIDGE)).sum()) / 2)

    def _guess(self, interaction: Interaction, steps: _Steps) -> np.ndarray:
        return steps.heights[:, _ranges(self._values(interaction).astype(np.float32), steps.edges)]

    def _holds(self, interaction: Interaction, steps: _Steps) -> bool:
        guess, residual, hessian = (
            values[:, self.unseen] for values in (self._guess(interaction, steps), self.residual, self.hessian)
        )
        # A shift of all the unseen rows, as between two periods, is no credit to the feature.
        guess = guess - np.average(guess, axis=1, weights=hessian + 1e-300, keepdims=True)
        agreement = (residual * guess).sum(axis=0)
        return bool(agreement.sum() > _CONFIRMED * np.sqrt(np.square(agreement).sum()))

    def _take_out(self, interaction: Interaction, steps: _Steps, share: float = 1.0) -> None:
        self.residual -= share * self.hessian * self._guess(interaction, steps)
        self._take_searched()

    def _take_searched(self) -> None:
        self.of_sample = self.residual[:, self.searched], self.hessian[:, self.searched]


def _deviation(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.std()) if len(known) else 0.0
