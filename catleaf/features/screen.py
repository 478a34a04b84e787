"""Finding the combinations of columns that a quick model has missed.

A key earns a statistic if the quick model's errors repeat within its levels: each row's residual is
predicted from the other rows of its level, and the key's gain is the log likelihood that this adds.
That takes two passes over the rows, where fitting a model would take hundreds. The search is greedy:
the best key's part is taken out of the residuals, and its extensions by one more column join the queue.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, islice

import numpy as np
import pyarrow as pa

from catleaf.core.threads import in_threads
from catleaf.features.keys import KeyColumn
from catleaf.prepare.rows import Rows
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.validation.split import Fold

# Indexes into the list of parts.
Combination = tuple[int, ...]
# In nats. By chance alone a key's gain is about half a chi-square, which passes 10 once in 100,000 keys.
_MIN_GAIN = 10.0
_RIDGE = 2.0
_STEP = 0.5
_MAX_PARTS = 4
_EXTENSIONS = 16
# On fewer, the threads mostly wait for the interpreter.
_THREAD_ROWS = 30_000


@dataclass
class Crossings:
    """The level of each row under any combination of parts."""

    parts: list[KeyColumn]
    rows: Rows
    _kept: dict[Combination, tuple[np.ndarray, int]] = field(default_factory=dict)

    def levels(self, key: Combination, keep: bool = False) -> tuple[np.ndarray, int]:
        if key in self._kept:
            return self._kept[key]
        if len(key) == 1:
            vocabulary, codes = Vocabulary.fit(self.parts[key[0]].values(self.rows))
            found = codes.astype(np.intp) + 1, len(vocabulary) + 1
        else:
            (left, height), (right, width) = self.levels(key[:-1]), self.levels(key[-1:])
            found = left * width + right, height * width
            if found[1] > len(left):
                vocabulary, codes = Vocabulary.fit(pa.array(found[0]))
                found = codes.astype(np.intp), len(vocabulary)
        if keep or len(key) == 1:
            self._kept[key] = found
        return found

    def sizes(self, key: Combination) -> np.ndarray:
        sizes = np.bincount(self.levels(key)[0])
        return sizes[sizes > 0]

    def recurs(self, key: Combination, fold: Fold) -> bool:
        """Whether held-out rows meet its levels again. Under a split in time, a date never does."""
        levels, size = self.levels(key)
        seen = np.bincount(levels[fold[0]], minlength=size)
        return bool(np.mean(seen[levels[fold[1]]] > 0) >= 0.5 * np.mean(seen[levels[fold[0]]] > 1))


@dataclass
class Screen:
    crossings: Crossings
    # Shapes (scores, rows).
    residual: np.ndarray
    hessian: np.ndarray
    # On a log: the rows of each period, in order. A level's errors must then repeat from one period to the next.
    periods: list[np.ndarray] | None = None

    def gain(self, key: Combination) -> tuple[float, np.ndarray]:
        levels, size = self.crossings.levels(key)
        one_guess = self._from_the_past if self.periods else self._from_the_others
        guess = np.array(
            [one_guess(levels, size, *of_score) for of_score in zip(self.residual, self.hessian, strict=True)]
        )
        explained = self.hessian * guess
        slope = max(0.0, np.einsum("ki,ki", self.residual, guess))
        information = np.einsum("ki,ki", explained, guess) + 1e-12
        # Two surprising rows that happen to share a level are no pattern: the observed variance shows that.
        variance = max(information, np.square((self.residual * guess).sum(axis=0)).sum())
        # Every pair of rows is counted from both ends, which doubles the variance under chance.
        # On a log it is counted once, and the rows of one period are alike, which calls for as much caution.
        return float(slope**2 / variance / 2), explained * (slope / information)

    def _from_the_others(self, levels: np.ndarray, size: int, residual: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        sums, weights = np.bincount(levels, residual, size), np.bincount(levels, hessian, size)
        return np.asarray((sums[levels] - residual) / (weights[levels] - hessian + _RIDGE))

    def _from_the_past(self, levels: np.ndarray, size: int, residual: np.ndarray, hessian: np.ndarray) -> np.ndarray:
        guess, sums, weights = np.empty(len(levels)), np.zeros(size), np.full(size, _RIDGE)
        for rows in self.periods or []:
            level = levels[rows]
            guess[rows] = sums[level] / weights[level]
            np.add.at(sums, level, residual[rows])
            np.add.at(weights, level, hessian[rows])
        return guess

    def search(
        self, order: list[int], known: Iterable[Combination], fold: Fold, most_keys: int, most_tries: int
    ) -> list[Combination]:
        """Choose keys greedily by their gains.

        `order` lists the parts, likeliest first, so that a spent budget leaves out the least likely pairs.
        """
        tried = set(map(frozenset, known))
        most_tries += len(tried) + len(order)
        queue: list[tuple[float, Combination]] = []
        chosen: list[Combination] = []

        def offer(keys: Iterable[Combination]) -> None:
            new = []
            for key in keys:
                distinct = len({self.crossings.parts[at].feature for at in key}) == len(key)
                if distinct and frozenset(key) not in tried and len(tried) < most_tries:
                    tried.add(frozenset(key))
                    new.append(key)
            for entry in in_threads(lambda key: (-self.gain(key)[0], key), new, len(self.residual[0]) > _THREAD_ROWS):
                heapq.heappush(queue, entry)

        offer((at,) for at in order)
        pairs = ((order[first], order[second]) for second in range(len(order)) for first in range(second))
        offer(islice(pairs, (most_tries - len(tried)) // 2))
        while queue and len(chosen) < most_keys and -queue[0][0] >= _MIN_GAIN:
            key = heapq.heappop(queue)[1]
            gain, explained = self.gain(key)
            # Gains mostly fall as keys are chosen, so only the front of the queue is measured again.
            if gain < _MIN_GAIN or (queue and gain < -queue[0][0]):
                heapq.heappush(queue, (-gain, key))
            elif self.crossings.recurs(key, fold):
                chosen.append(key)
                self.residual = self.residual - _STEP * explained
                self.crossings.levels(key, keep=True)
                offer((*key, at) for at in order[:_EXTENSIONS] if len(key) < _MAX_PARTS)
        return chosen


def finer_combinations(crossings: Crossings, parts: list[int], most: int) -> list[Combination]:
    """Pairs, then triples, that cut the rows finer than their members do and still repeat."""
    distinct: dict[Combination, int] = {(at,): len(crossings.sizes((at,))) for at in parts}
    found: list[Combination] = []
    for key in islice((*combinations(parts, 2), *islice(combinations(parts, 3), 4 * most)), 4 * most):
        members = list(combinations(key, len(key) - 1))
        if len(found) < most and all(member in found or len(member) == 1 for member in members):
            sizes = crossings.sizes(key)
            distinct[key] = len(sizes)
            if (
                len(sizes) > 1.05 * max(distinct[member] for member in members)
                and sizes[sizes > 1].sum() > sizes.sum() / 4
            ):
                found.append(key)
    return found
