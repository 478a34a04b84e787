"""Choosing the threshold for a goal, on the folds' validation rows."""

from collections.abc import Callable

import numpy as np

from catleaf.core.console import log
from catleaf.core.errors import warn
from catleaf.core.settings.goals import Goal
from catleaf.features.encoding import Encoding
from catleaf.tasks import Scored
from catleaf.tasks.cuts import best_threshold, break_even, shares
from catleaf.validation.split import middle_ranks


def choose_threshold(
    asked: float | str, encoding: Encoding, validated: Callable[[], np.ndarray]
) -> tuple[float, float | None]:
    """Choose the threshold. For a goal that is a share, also return how many rows' worth of evidence it rests on.

    `validated` gives the predictions for the folds' validation rows, end to end.
    """
    if isinstance(asked, float):
        return asked, None
    goal = Goal.of(asked)
    if not encoding.folds or not np.ptp(encoding.validation_labels[0]):
        if goal.kind != "cost":
            warn(f"There are too few rows to choose the threshold for {asked}, so it stays at 0.5.")
        return break_even(goal), None
    y, weight = encoding.observed_labels
    # Each negative that down-sampling kept stands for several.
    weight = weight / np.where(y, 1, encoding.encoder.kept_negatives)
    predicted = validated()
    if by_latest := encoding.in_time and goal.by_rank:
        predicted = on_latest_scale(np.split(predicted, np.cumsum([len(fold.valid.y) for fold in encoding.folds])[:-1]))
    scored = Scored(encoding.task, np.arange(len(y)), y, predicted, np.zeros(len(y), np.int8), None, weight=weight)
    threshold = best_threshold(scored, goal)
    log.info("threshold %.4g, chosen for %s on %s training rows held out in folds", threshold, asked, f"{len(y):,}")
    reached = shares(scored, predicted > threshold).get(goal.kind)
    if reached is None or goal.share is None:
        return threshold, None
    if goal.kind == "precision" and reached.value < goal.share - 1e-9:
        warn(f"No threshold reaches {asked}. This one comes nearest, with {reached.value:.1%}. Ask for less.")
    return threshold, reached.rows / (len(encoding.folds) if by_latest else 1)


def on_latest_scale(folds: list[np.ndarray]) -> np.ndarray:
    """Replace each fold's predictions by those of the same rank in the first fold, which is the latest in time.

    An earlier fold's model had fewer rows and another rate of positives, so its scores are not the saved model's.
    """
    latest = np.sort(folds[0])
    return latest[(np.concatenate([middle_ranks(fold) for fold in folds]) * len(latest)).astype(int)]
