"""Sums by level: all that a target statistic needs, and they merge by adding."""

from dataclasses import dataclass

import numpy as np

_DEFAULT_SMOOTHING = 10.0
_SMOOTHING_RANGE = (1.0, 1000.0)


@dataclass
class LevelSums:
    """Slot 0 holds the rows with no level, which count toward the prior alone; level k is in slot k + 1."""

    positives: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, levels: np.ndarray, y: np.ndarray, weight: np.ndarray, size: int) -> "LevelSums":
        slots = levels + 1
        return cls(np.bincount(slots, y * weight, size + 1), np.bincount(slots, weight, size + 1))

    def __len__(self) -> int:
        return len(self.weights) - 1

    def __add__(self, other: "LevelSums") -> "LevelSums":
        short, long = sorted((self, other), key=len)
        padding = (0, len(long) - len(short))
        return LevelSums(
            np.pad(short.positives, padding) + long.positives, np.pad(short.weights, padding) + long.weights
        )

    def __sub__(self, part: "LevelSums") -> "LevelSums":
        return LevelSums(self.positives - part.positives, without_dust(self.weights - part.weights, self.weights))

    @property
    def prior(self) -> float:
        total = self.weights.sum()
        return float(self.positives.sum() / total) if total else 0.5

    def at(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        known = (levels >= 0) & (levels < len(self))
        return self.positives.take(levels + 1, mode="clip") * known, self.weights.take(levels + 1, mode="clip") * known

    def natural_smoothing(self) -> float:
        """The prior's weight, in rows, under a beta-binomial model of the levels.

        Pearson's statistic over k levels of n rows in all has the mean (k - 1) + r (n - sum(n_l^2) / n - (k - 1)),
        where r = 1 / (smoothing + 1) is the correlation of two labels in one level. Solve that for r.
        """
        seen = np.flatnonzero(self.weights[1:]) + 1
        positives, weights = self.positives[seen], self.weights[seen]
        total, freedom = weights.sum(), len(seen) - 1
        if freedom < 1:
            return _DEFAULT_SMOOTHING
        rate = positives.sum() / total
        pairs = total - np.square(weights).sum() / total - freedom
        if pairs < 1 or not 1e-12 < rate < 1 - 1e-12:
            return _DEFAULT_SMOOTHING
        pearson = ((np.square(positives) / weights).sum() - total * rate**2) / (rate * (1 - rate))
        return float(np.clip(pairs / max(pearson - freedom, 1e-9) - 1, *_SMOOTHING_RANGE))


def without_dust(rest: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Subtracting fractional weights leaves 1e-17 where nothing should be, and that would be divided by."""
    return np.asarray(rest * (rest > 1e-9 * whole))


def smoothed(
    positives: np.ndarray, weights: np.ndarray, prior: np.ndarray | float, smoothing: np.ndarray | float
) -> np.ndarray:
    """The mean label, drawn toward the prior as if by `smoothing` more rows; the prior where there are no rows."""
    seen = weights > 0
    return np.where(seen, (positives + smoothing * prior) / np.where(seen, weights + smoothing, 1), prior)
