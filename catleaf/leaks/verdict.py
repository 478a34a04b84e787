"""Telling a column that follows from the outcome from one that is merely strong, by how it stands to the others."""

import math

import numpy as np

from catleaf.leaks.measures import GIVEAWAY_AUC, missing_in, rarer_count
from catleaf.leaks.quick_trial import QuickTrial
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Feature
from catleaf.tasks import Scored
from catleaf.validation.split import middle_ranks

# One test, of columns that already look like leaks, needs fewer standard errors than a search does.
_TELLING_ERRORS = 2.5
# More strong columns than this are a table's measurements.
_MOST_DOUBTFUL = 3
_VARIED = 64
_NEAR_THE_LABEL = 0.1
# A cause is about as related to the other columns within each outcome as they are to the outcome, and a copy not at
# all. Halfway between those correlations is a quarter of the variance.
_HALFWAY = 0.25


def recorded_afterwards(suspects: list[Suspect], trial: QuickTrial) -> list[bool]:
    """Decide for each suspect whether it meets what its `Grade` asks."""
    doubtful = [suspect for suspect in suspects if suspect.grade > Grade.MARK]
    others = trial.without({name for suspect in suspects for name in suspect.at_fault}) if doubtful else None
    auc = others.auc if others else None
    # Each of several classes may well have a symptom of its own. Two outcomes have no need of many.
    many = [suspect for suspect in doubtful if suspect.grade > Grade.SIGN or trial.sample.task.name != "binary"]
    is_easy = len(many) > _MOST_DOUBTFUL or bool(auc and auc.value >= GIVEAWAY_AUC)
    they_tell = bool(auc and auc.value - 0.5 > _TELLING_ERRORS * auc.error)
    met = Grade.MARK if is_easy else Grade.FIT if they_tell else Grade.SIGN

    def is_copy(suspect: Suspect) -> bool:
        if suspect.grade == Grade.STRENGTH or others is None or is_easy:
            return False
        own = [pair for pair in trial.sample.rows.by_feature if pair[0].sources == suspect.columns]
        if they_tell:
            return not any(_related_within_outcomes(feature, values[others.records], others) for feature, values in own)
        is_alone = len(doubtful) == 1 and trial.sample.task.name == "binary"
        return is_alone and any(_centres_on_the_label(feature, values, trial.sample.y) for feature, values in own)

    return [suspect.grade <= met or is_copy(suspect) for suspect in suspects]


def _centres_on_the_label(feature: Feature, values: np.ndarray, y: np.ndarray) -> bool:
    """Whether a varied number lies around 0 for one outcome and around 1 for the other.

    Nothing less will do where no other column tells anything, since a model without its one cause is useless.
    """
    values, y = values[known := np.isfinite(values)], y[known]
    if feature.kind == "code" or len(np.unique(values)) <= _VARIED or not rarer_count(y):
        return False
    return np.allclose(sorted(np.median(values[y == outcome]) for outcome in (0, 1)), [0, 1], atol=_NEAR_THE_LABEL)


def _related_within_outcomes(feature: Feature, values: np.ndarray, others: Scored) -> bool:
    """Whether the feature tells what the other columns predict, among rows of the same class.

    What is made from the label and noise cannot. A cause does: of two rows with the same outcome, the one with less of
    it needed more of the other causes. So does a measurement that shares its causes with the other columns.
    """
    predicted, outcome = others.prediction.reshape(len(values), -1), others.y.astype(int)
    # Each fold's model has a level of its own.
    predicted = _centred(predicted, others.fold.astype(int))
    within = _centred(predicted, outcome)
    spread = float(np.square(within).sum())
    by_outcome = float(np.square(predicted).sum()) - spread
    known = ~missing_in(feature, values)
    if feature.kind != "code" and len(np.unique(values[known])) > _VARIED:
        explained, terms = _by_slopes(middle_ranks(values[known]), within[known], outcome[known])
    else:
        explained, terms = _by_levels(np.unique(values, return_inverse=True)[1], within, outcome)
    chance = spread / len(values)
    excess, error = explained - terms * chance, math.sqrt(2 * terms) * chance
    return excess > max(_HALFWAY * by_outcome, _TELLING_ERRORS * error)


def _by_slopes(ranks: np.ndarray, within: np.ndarray, outcome: np.ndarray) -> tuple[float, int]:
    """The sum of squares that a line in each class explains, and the number of lines."""
    ranks = _centred(ranks[:, None], outcome)[:, 0]
    squares = np.bincount(outcome, ranks**2)
    products = np.array([np.bincount(outcome, ranks * column) for column in within.T])
    return float((products[:, squares > 0] ** 2 / squares[squares > 0]).sum()), int(np.count_nonzero(squares))


def _by_levels(levels: np.ndarray, within: np.ndarray, outcome: np.ndarray) -> tuple[float, int]:
    """The sum of squares that the levels explain in each class, and its degrees of freedom."""
    distinct, cells = np.unique(outcome * (levels.max() + 1) + levels, return_inverse=True)
    return float(np.square(within - _centred(within, cells)).sum()), len(distinct) - len(np.unique(outcome))


def _centred(matrix: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Take each group's mean from its rows."""
    sums = np.array([np.bincount(groups, column) for column in matrix.T]).T
    return np.asarray(matrix - sums[groups] / np.bincount(groups)[groups, None])
