"""The threshold that serves a goal best on some scored rows. Rows above it are flagged."""

import numpy as np

from catleaf.core.settings.goals import Goal
from catleaf.tasks import Scored
from catleaf.tasks.auc import above_each_score
from catleaf.tasks.averages import Average, Share, wilson

# The precision of fewer rows is luck.
_FEWEST_FLAGGED = 10
_ROUND_OFF = 1e-9


def best_threshold(scored: Scored, goal: Goal) -> float:
    if goal.kind != "cost":
        return _best_cut(scored, goal)
    # Calibrated probabilities are best cut where the two errors cost the same, which has none of these rows' luck.
    # It gives way only if the best cut of either half of the rows clearly does better on the other half.
    even, odd = break_even(goal), np.arange(len(scored.y)) % 2 == 1
    if len(odd) < 2:
        return even
    cuts = np.where(odd, _best_cut(scored.take(~odd), goal), _best_cut(scored.take(odd), goal))
    saved = costs(scored, scored.prediction > even, goal) - costs(scored, scored.prediction > cuts, goal)
    return _best_cut(scored, goal) if Average.of(saved, scored.weights, scored.cluster).interval()[0] > 0 else even


def _best_cut(scored: Scored, goal: Goal) -> float:
    values, *sums = above_each_score(scored.y, scored.prediction, scored.weights)
    # The first cut flags no row, and the last all.
    hits, alarms = (np.append(0, running) for running in sums)
    edges = np.concatenate([[1.0], values, [0.0]])
    cuts, flagged, share = (edges[:-1] + edges[1:]) / 2, hits + alarms, goal.share or 0
    if goal.kind == "recall":
        return float(cuts[np.argmax(hits >= (share - _ROUND_OFF) * hits[-1])])
    if goal.kind == "top":
        return float(cuts[np.flatnonzero(flagged <= (share + _ROUND_OFF) * flagged[-1])[-1]])
    if goal.kind == "precision":
        rows = sum(above_each_score(scored.y, scored.prediction)[1:])
        return float(cuts[1 + _most_at_precision(hits[1:] / flagged[1:], np.asarray(rows), share)])
    if goal.kind == "f1":
        return float(cuts[np.argmax(hits / np.maximum(flagged + hits[-1], 1e-300))])
    return float(cuts[np.argmax(goal.miss_cost * hits - goal.false_alarm_cost * alarms)])


def _most_at_precision(precision: np.ndarray, rows: np.ndarray, wanted: float) -> int:
    """Find the cut that flags most rows at this precision, or else the one that is most surely near it."""
    reached = np.flatnonzero((precision >= wanted - _ROUND_OFF) & (rows >= _FEWEST_FLAGGED))
    return int(reached[-1] if len(reached) else np.argmax(wilson(precision, rows)[0]))


def break_even(goal: Goal) -> float:
    return goal.false_alarm_cost / (goal.false_alarm_cost + goal.miss_cost)


def costs(scored: Scored, flagged: np.ndarray, goal: Goal) -> np.ndarray:
    return np.where(scored.y == 1, goal.miss_cost * ~flagged, goal.false_alarm_cost * flagged)


def shares(scored: Scored, flagged: np.ndarray) -> dict[str, Share]:
    """The recall, precision and share flagged, under the names of the goals that ask for them."""
    positive = scored.y == 1
    return {
        "recall": scored.share(flagged, positive),
        "precision": scored.share(positive, flagged),
        "top": scored.share(flagged),
    }
