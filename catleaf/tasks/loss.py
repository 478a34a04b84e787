"""The log loss of probabilities."""

import numpy as np

# A forest can answer exactly 0 or 1, and one such miss must not make the loss infinite.
_EPSILON = 1e-15


def log_loss(y: np.ndarray, probability: np.ndarray, weight: np.ndarray | None = None) -> float:
    losses = -np.log(np.clip(np.where(y == 1, probability, 1 - probability), _EPSILON, 1))
    return float(np.average(losses, weights=weight))
