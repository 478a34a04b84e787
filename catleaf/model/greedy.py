"""The blend's weights, by greedy selection with replacement from validation scores (Caruana et al. 2004)."""

from collections.abc import Callable

import numpy as np

_PICKS = 20


def greedy_weights(
    scores: list[np.ndarray], worth_keeping: list[float], loss: Callable[[np.ndarray], float], first: float
) -> list[float]:
    """Choose a weight for each learner's raw scores.

    They sum to 1. A learner that lowers the loss by too small a share gets 0.

    The first learner is the one that an update moves, so it has the share `first` at least.
    """
    offered = list(range(len(scores)))
    least, picks = _select(scores, offered, loss, first)
    for at in sorted(offered[1:], key=picks.count):
        offered = [learner for learner in offered if learner in picks]
        if at in offered:
            reached, others = _select(scores, [learner for learner in offered if learner != at], loss, first)
            if reached <= least * (1 + worth_keeping[at]):
                least, picks = reached, others
    return [picks.count(at) / _PICKS for at in range(len(scores))]


def _select(
    scores: list[np.ndarray], offered: list[int], loss: Callable[[np.ndarray], float], first: float
) -> tuple[float, list[int]]:
    picks = [0] * round(first * _PICKS)
    total = len(picks) * scores[0]
    while len(picks) < _PICKS:
        picks.append(min(offered, key=lambda at: loss((total + scores[at]) / (len(picks) + 1))))
        total = total + scores[picks[-1]]
    return loss(total / _PICKS), picks
