"""Thresholds by which to judge a goal on the very rows that chose the model's."""

from dataclasses import replace

import numpy as np

from catleaf.core.settings.goals import Goal
from catleaf.prepare.hashing import draws
from catleaf.tasks import Scored
from catleaf.tasks.cuts import best_threshold

_PARTS = 5


def with_own_thresholds(scored: Scored, goal: float | str) -> Scored:
    """Give each fold the threshold that the others would choose, since the model's is the best on these very rows."""
    if isinstance(goal, float):
        return scored
    if scored.known and len(scored.known.y):
        # The model chose it for known entities, and new ones must live with that choice.
        return replace(scored, known=with_own_thresholds(scored.known, goal))
    parts = scored.fold
    if not parts.any():
        alone = -1 - np.arange(len(parts))
        units = alone if scored.cluster is None else np.where(scored.cluster < 0, alone, scored.cluster)
        parts = (draws(units, 0) * _PARTS).astype(int)
    thresholds = np.full(len(parts), 0.5)
    for members in (parts == part for part in np.unique(parts)):
        if not members.all():
            thresholds[members] = best_threshold(scored.take(~members), Goal.of(goal))
    return replace(scored, thresholds=thresholds)
