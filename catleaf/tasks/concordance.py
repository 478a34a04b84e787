"""The concordance index, which is AUC for a number: of the pairs of rows that differ, the share ranked rightly."""

import numpy as np

from catleaf.tasks.auc import Estimate


def concordance(y: np.ndarray, score: np.ndarray, weight: np.ndarray) -> Estimate:
    """Estimate one fold's concordance, with each row's influence as for any ratio of sums over pairs."""
    rank = np.unique(y, return_inverse=True)[1]
    pairs = weight * (weight.sum() - np.bincount(rank, weight)[rank])
    right = (pairs + weight * _agreements(rank, score, weight)) / 2
    value = float(np.clip(right.sum() / pairs.sum(), 0, 1))
    return Estimate(value, 2 * (right - value * pairs) / pairs.sum(), np.array([weight / weight.sum()], np.float32))


def _agreements(rank: np.ndarray, score: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each row, the weight of the rows that both orders put on the same side of it, less that on opposite sides.

    Two ranks first differ in one bit, so each bit settles the pairs that share all higher ones. A stable partition by
    that bit keeps such rows together and in the order of their scores.
    """
    order = np.argsort(score, kind="stable")
    result = np.zeros(len(rank))
    for bit in reversed(range(int(rank.max()).bit_length())):
        ranks, scores = rank[order], score[order]
        high = (ranks >> bit) & 1
        new_group = np.append(True, np.diff(ranks >> (bit + 1)) != 0)
        edges = [*_ends(new_group), *_ends(new_group | np.append(True, scores[1:] != scores[:-1]))]
        # Of the group's rows, and of its high ones: those scored lower less those scored higher.
        everyone, of_highs = (
            sums[edges[2]] + sums[edges[3]] - sums[edges[0]] - sums[edges[1]]
            for sums in (np.append(0, np.cumsum(weight[order] * counted)) for counted in (1, high))
        )
        result[order] += high * everyone - of_highs
        order = np.concatenate([order[high == 0], order[high == 1]])
    return result


def _ends(new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's run starts and stops."""
    starts, run = np.append(np.flatnonzero(new), len(new)), np.cumsum(new) - 1
    return starts[run], starts[run + 1]
