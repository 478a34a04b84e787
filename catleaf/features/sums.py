"""Sums by level: all that a target statistic needs, and they merge by adding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.core.threads import slices

_DEFAULT_SMOOTHING = 10.0
_SMOOTHING_RANGE = (1.0, 1000.0)


@saved("level_sums")
@dataclass
class LevelSums:
    """Weighted sums of outcomes by level.

    Slot 0 holds the rows with no level, which count toward the prior alone; level k is in slot k + 1.
    """

    positives: np.ndarray
    weights: np.ndarray
    # Of a standardised number, over the rows that have a level. `positives` then sums that number.
    squares: float | None = None

    @classmethod
    def of(cls, levels: np.ndarray, y: np.ndarray, weight: np.ndarray, size: int) -> "LevelSums":
        positives, weights, squares = np.zeros(size + 1), np.zeros(size + 1), 0.0
        for rows in slices(len(levels)):
            slots, row_weights = np.add(levels[rows], 1, dtype=np.intp), np.asarray(weight[rows], np.float64)
            np.add.at(positives, slots, weighted := y[rows] * row_weights)
            np.add.at(weights, slots, row_weights)
            if y.dtype.kind == "f":
                squares += float(np.einsum("i,i->", weighted, y[rows] * (slots > 0)))
        return cls(positives, weights, squares if y.dtype.kind == "f" else None)

    def __len__(self) -> int:
        return len(self.weights) - 1

    def __add__(self, other: "LevelSums") -> "LevelSums":
        short, long = sorted((self, other), key=len)
        padding = (0, len(long) - len(short))
        return LevelSums(
            np.pad(short.positives, padding) + long.positives,
            np.pad(short.weights, padding) + long.weights,
            self._squares_with(other, 1),
        )

    def rest_of(self, whole: "LevelSums") -> "LevelSums":
        """What the whole has beyond this part. It takes over the part's arrays, which may be large."""
        return LevelSums(
            np.subtract(whole.positives, self.positives, out=self.positives),
            without_round_off(np.subtract(whole.weights, self.weights, out=self.weights), whole.weights),
            whole._squares_with(self, -1),
        )

    def _squares_with(self, other: "LevelSums", sign: int) -> float | None:
        return None if self.squares is None else self.squares + sign * (other.squares or 0)

    @property
    def first_guess(self) -> float:
        return 0.5 if self.squares is None else 0.0

    @cached_property
    def prior(self) -> float:
        total = self.weights.sum()
        return float(self.positives.sum() / total) if total else self.first_guess

    def at(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positives, weights = np.empty(len(levels), self.positives.dtype), np.empty(len(levels), self.weights.dtype)
        for block in slices(len(levels)):
            slots = np.add(levels[block], 1, dtype=np.intp)
            self.positives.take(slots, out=positives[block], mode="clip")
            self.weights.take(slots, out=weights[block], mode="clip")
        if len(levels) and not 0 <= levels.min() <= levels.max() < len(self):
            unknown = (levels < 0) | (levels >= len(self))
            positives[unknown] = weights[unknown] = 0
        return positives, weights

    def natural_smoothing(self) -> float:
        """The prior's weight, in rows, under a beta-binomial model of the levels.

        Pearson's statistic over k levels of n rows in all has the mean (k - 1) + r (n - sum(n_l^2) / n - (k - 1)),
        where r = 1 / (smoothing + 1) is the correlation of two labels in one level. Solve that for r.
        For a number the same holds with its variance in place of p (1 - p).
        """
        positives, weights = self.positives[1:], self.weights[1:]
        total, freedom, squares = weights.sum(), -1, 0.0
        for block in slices(len(weights)):
            unseen = weights[block] == 0
            freedom += len(unseen) - int(np.count_nonzero(unseen))
            squares += np.einsum("i,i->", positives[block], positives[block] / (weights[block] + unseen))
        if freedom < 1:
            return _DEFAULT_SMOOTHING
        rate = positives.sum() / total
        pairs = total - np.einsum("i,i->", weights, weights) / total - freedom
        variance = rate * (1 - rate) if self.squares is None else self.squares / total - rate**2
        if pairs < 1 or variance < 1e-12:
            return _DEFAULT_SMOOTHING
        pearson = (squares - total * rate**2) / variance
        return float(np.clip(pairs / max(pearson - freedom, 1e-9) - 1, *_SMOOTHING_RANGE))


def without_round_off(rest: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Zero what is only round-off, in place.

    Subtracting fractional weights leaves 1e-17 where nothing should be, and that would be divided by.
    """
    for block in slices(len(rest)):
        rest[block] *= rest[block] > 1e-9 * whole[block]
    return rest


def without_last_bits(rest: np.ndarray) -> np.ndarray:
    """Round away the lowest bits.

    They still show which weight was subtracted, and a tree can split on them. Whole numbers stay as they are.
    """
    mantissa, exponent = np.frexp(rest)
    return np.asarray(np.ldexp(np.round(mantissa * 2.0**36), exponent - 36))


def smoothed(
    positives: np.ndarray, weights: np.ndarray, prior: np.ndarray | float, smoothing: np.ndarray | float
) -> np.ndarray:
    """The mean label, drawn toward the prior as if by `smoothing` more rows; the prior where there are no rows."""
    unseen, rates, evidence = weights <= 0, positives + smoothing * prior, weights + smoothing
    evidence += unseen
    rates /= evidence
    np.copyto(rates, prior, where=unseen)
    return np.asarray(rates)
