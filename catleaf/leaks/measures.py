"""The samples that the checks take, and their measures of how well a column predicts."""

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.features.sums import LevelSums, smoothed
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks.auc import Estimate, auc_estimate
from catleaf.validation.split import middle_ranks

MIN_AUDIT_ROWS = 50
GIVEAWAY_AUC = 0.95
SAMPLE_ROWS = 20_000
# Enough to see a large effect.
GLANCE_ROWS = 5000
# An outcome with fewer rows shows nothing, and among several classes it takes twice as many.
MIN_OUTCOME_ROWS = 10
_MIN_RANKED_ROWS = 30
_RANGES = 32


def random_glance(examples: Examples) -> Examples:
    return examples.take(np.random.RandomState(0).permutation(len(examples))[:GLANCE_ROWS])


def balanced_sample(y: np.ndarray, rows: int = SAMPLE_ROWS) -> np.ndarray:
    """Draw rows in random order, with as many of the rarer of two outcomes as there is room for."""
    order = np.random.RandomState(0).permutation(len(y))
    place = np.where(y[order] == 1, np.cumsum(y[order] == 1), np.cumsum(y[order] == 0))
    return np.asarray(order[place <= rows // 2])


def rarer_count(y: np.ndarray) -> int:
    """How many rows have the rarer of two outcomes."""
    return int(np.bincount(y, minlength=2).min())


def missing_in(feature: Feature, values: np.ndarray) -> np.ndarray:
    return np.asarray(values < 0 if feature.kind == "code" else np.isnan(values))


def ranges(values: np.ndarray, among: np.ndarray | None = None, count: int | None = None) -> np.ndarray:
    """Number each value by its quantile `among` others. A missing one gets 0."""
    among = values if among is None else among
    known, count = among[~np.isnan(among)], count or min(_RANGES, len(among) // 20)
    edges = np.unique(known)
    if len(edges) > count:
        edges = np.unique(np.quantile(known, np.arange(1, count) / count, method="lower"))
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values, side="right"))


def level_means(levels: np.ndarray, y: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The smoothed mean outcome of each level in `asked`."""
    sums = LevelSums.of(levels, y, np.ones(len(y)), int(levels.max()) + 1)
    return smoothed(*sums.at(asked), sums.prior, 1.0)


def lookup_auc(levels: np.ndarray, y: np.ndarray) -> Estimate:
    """How well the levels alone predict."""
    return auc_estimate(y, looked_up(levels, y), np.arange(len(y)) % 2)


def looked_up(levels: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Score every other row by the means of its level among the rest, and the other way round."""
    fold = np.arange(len(y)) % 2
    score = np.empty(len(y))
    for half in (fold == 0, fold == 1):
        score[half] = level_means(levels[~half], y[~half], levels[half])
    return score


def reaches(auc: Estimate, level: float) -> bool:
    """Whether an AUC is this high, and above a half beyond chance."""
    return auc.value >= level and beyond_chance(normal_surprise(auc.value - 0.5, auc.error))


def rank_correlation(values: np.ndarray, y: np.ndarray) -> float:
    """Spearman's correlation, over the rows that have a value."""
    values, y = values[known := ~np.isnan(values)], y[known]
    if len(y) < _MIN_RANKED_ROWS or not np.ptp(values) or not np.ptp(y):
        return 0.0
    return float(np.corrcoef(middle_ranks(values), middle_ranks(y))[0, 1])


def standardised(matrix: np.ndarray) -> np.ndarray:
    """Scale each row of a matrix of shape (columns, rows). A missing value takes the mean."""
    known = ~np.isnan(matrix)
    means = np.nansum(matrix, axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = np.where(known, matrix - means, 0)
    # A constant column leaves nothing but its mean's rounding error.
    spread = centred.std(axis=1, keepdims=True)
    return np.asarray(centred / np.where(spread > 1e-14 * np.abs(means), np.maximum(spread, 1e-300), np.inf))
