"""Finding the columns that say nothing of the outcome. Where there are many, every learner fits their noise.

A column has three chances: against the outcome, by what a quick booster makes of it in rows that it has not seen, which
shows interactions, and against the errors of a booster on the columns that have passed. The cut-off is that of
Benjamini and Hochberg, with Storey's estimate of how many columns are useless. So a table whose columns mostly matter
keeps its doubtful ones, and a table full of noise does not.
"""

from collections.abc import Callable, Collection

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.features.association import Errors
from catleaf.features.blocks import Block
from catleaf.features.quick import QuickModel
from catleaf.prepare.rows import Examples
from catleaf.validation.split import folds

_FALSE_DISCOVERIES = 0.05
# Fewer do little harm, and among so few the learners may find an interaction that no test here would.
_MIN_IRRELEVANT = 10
_CHANCES = 3
_FOLDS = 3
_ENOUGH_UNSEEN_ROWS = 10_000


def irrelevant_columns(
    examples: Examples,
    numbers: Collection[int],
    categories: Collection[int],
    blocks_without: Callable[[list[int]], list[Block]],
    settings: Settings,
) -> list[int]:
    """Find the irrelevant ones among these prepared columns.

    `blocks_without` gives the features of all but some of them.
    """
    columns, task = np.array([*numbers, *categories], int), examples.task

    def against(errors: np.ndarray, among: np.ndarray) -> list[float]:
        weighted = Errors(errors * examples.weight)
        return [weighted.p_value(examples.rows.columns[at], at in categories) for at in among]

    if len(columns) <= _MIN_IRRELEVANT:
        return []
    outcomes = np.array(task.outcomes(examples.y), float)
    p = np.array(against(outcomes - np.average(outcomes, 1, examples.weight, keepdims=True), columns))
    if (doubtful := ~_discoveries(p)).sum() < _MIN_IRRELEVANT:
        return []
    p[doubtful] = np.minimum(p[doubtful], _when_shuffled(examples, columns[doubtful], blocks_without([]), settings))
    if (doubtful := ~_discoveries(p)).sum() < _MIN_IRRELEVANT or doubtful.all():
        return []
    quick = QuickModel(blocks_without(columns[doubtful].tolist()), examples, settings)
    errors = np.atleast_2d(task.derivatives(examples.y, quick.score(quick.matrix)).gradient.T)
    p[doubtful] = np.minimum(p[doubtful], against(errors, columns[doubtful]))
    found = columns[~_discoveries(p)].tolist()
    return sorted(found) if len(found) >= _MIN_IRRELEVANT else []


def _discoveries(least: np.ndarray) -> np.ndarray:
    """Which columns pass, from the least of each one's p-values."""
    p = 1 - (1 - least) ** _CHANCES
    useless, ordered = min(len(p), 2 * int(np.count_nonzero(p > 0.5)) + 1), np.sort(p)
    passing = ordered[ordered <= _FALSE_DISCOVERIES * np.arange(1, len(p) + 1) / useless]
    return np.asarray(p <= passing.max(initial=-1))


def _when_shuffled(examples: Examples, columns: np.ndarray, blocks: list[Block], settings: Settings) -> np.ndarray:
    """For each column, the p-value of the rise in unseen rows' loss when its values are shuffled."""
    from scipy.special import ndtr

    sums, squares = np.zeros((2, len(columns)))
    parts = folds(examples, _FOLDS, settings.auto.seed)[: -(-_ENOUGH_UNSEEN_ROWS * _FOLDS // len(examples))]
    for fit, valid in (map(examples.take, fold) for fold in parts):
        quick = QuickModel(blocks, fit, settings)
        features, order = quick.features(valid.rows), np.random.RandomState(settings.auto.seed).permutation(len(valid))
        losses = examples.task.losses(valid.y, quick.score(features))
        for place, at in enumerate(columns):
            if used := quick.used_features(examples.rows.features[at]):
                features[:, used] = (unshuffled := features[:, used])[order]
                rise = (examples.task.losses(valid.y, quick.score(features)) - losses) * valid.weight
                features[:, used] = unshuffled
                sums[place] += rise.sum()
                squares[place] += np.square(rise).sum()
    return np.where(squares > 0, ndtr(-sums / np.sqrt(squares + 1e-300)), 1)
