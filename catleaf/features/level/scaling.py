"""Between a target with a level and what the learners fit.

A number is learnt as it would be at the usual level. Two outcomes are weighted so that their odds are the usual ones.
A row's `value` is its level over the usual one, if that multiplies, or else their difference in deviations.
"""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.graph import Node, as_node, where
from catleaf.prepare.rows import Examples

# A rate of positives stays this share of the usual one's distance away from 0 and from 1.
_RATE_MARGIN = 0.02


@dataclass
class Scaling:
    multiplied: bool
    # The target's usual value and its deviation, and whether it is a rate of positives.
    centre: float
    scale: float
    of_rate: bool

    def removed(self, y: np.ndarray, value: np.ndarray) -> np.ndarray:
        """Numbers as they would be at the usual level."""
        return y / value if self.multiplied else y - self.scale * value.astype(np.float64)

    def removed_graph(self, y: Node, value: Node) -> Node:
        return y / value if self.multiplied else y - value * self.scale

    def restored(self, prediction: np.ndarray, value: np.ndarray) -> np.ndarray:
        if self.of_rate:
            odds = self.odds_ratio(value)
            return np.asarray(prediction * odds / (prediction * odds + 1 - prediction))
        return prediction * value if self.multiplied else prediction + self.scale * value.astype(np.float64)

    def restored_graph(self, prediction: Node, value: Node) -> Node:
        if not self.of_rate:
            return prediction * value if self.multiplied else prediction + value * self.scale
        low, high = self._rate_bounds
        rate = value * self.centre if self.multiplied else value * self.scale + self.centre
        rate = where(rate < low, low, where(rate > high, high, rate))
        odds = prediction * rate * (1 - self.centre)
        return odds / (odds + (as_node(1) - prediction) * (as_node(1) - rate) * self.centre)

    def odds_ratio(self, value: np.ndarray) -> np.ndarray:
        rate = self._rate(value)
        return np.asarray(rate / (1 - rate) * (1 - self.centre) / self.centre)

    def weights(self, y: np.ndarray, value: np.ndarray) -> np.ndarray:
        """What each row's weight is multiplied by. A ratio to a small level says little."""
        if self.of_rate:
            return np.where(y, self.centre / self._rate(value), (1 - self.centre) / (1 - self._rate(value)))
        return value.astype(np.float64) if self.multiplied else np.ones(len(y))

    def levelled(self, examples: Examples, value: np.ndarray) -> Examples:
        """The rows as the learners fit them."""
        value = value.astype(np.float32)  # as the matrix will hold it
        y = examples.y if self.of_rate else self.removed(examples.y, value)
        return replace(examples, y=y, weight=examples.weight * self.weights(examples.y, value))

    @property
    def _rate_bounds(self) -> tuple[float, float]:
        return _RATE_MARGIN * self.centre, 1 - _RATE_MARGIN * (1 - self.centre)

    def _rate(self, value: np.ndarray) -> np.ndarray:
        return np.clip(
            self.centre * value.astype(np.float64)
            if self.multiplied
            else self.centre + self.scale * value.astype(np.float64),
            *self._rate_bounds,
        )

    def _relative(self, y: np.ndarray) -> np.ndarray:
        return np.maximum(y, 0) / self.centre if self.multiplied else (y - self.centre) / self.scale

    def _departures(self, value: np.ndarray, weight: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far values lie from those expected, as a share or as a difference, and what each is worth."""
        return (value / expected - 1, weight * expected) if self.multiplied else (value - expected, weight)
