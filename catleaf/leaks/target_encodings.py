"""Columns that someone computed from the labels of this very table, as a target encoding before the split is."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from catleaf.core.chance import beyond_chance, binomial_surprise, normal_surprise
from catleaf.core.errors import quote
from catleaf.leaks.measures import GIVEAWAY_AUC
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks.auc import auc

_MIN_LEVELS = 30
# Over larger levels, a row's own label hardly moves the rate.
_MAX_ROWS_PER_LEVEL = 100
_MOST_DISTINCT = 0.9
# Even a mean that leaves each row out has half its variance between levels of two rows.
_EXPLAINED = 0.4
# Beyond this, squares overflow.
_LARGEST = 1e100
_MOST_TRIES = 40
_GLANCE_ROWS = 2000
_MOST_CLASSES = 8
_MIN_ROWS_PER_LEVEL = 4
# The median of a squared normal deviate.
_HALF_OF_CHANCE = 0.455


class _Candidate(NamedTuple):
    feature: Feature
    values: np.ndarray
    # The scales of the target that it may be a mean of.
    averaged: list[np.ndarray]
    key: str | None
    levels: np.ndarray


def target_encodings(training: Examples) -> Iterator[Suspect]:
    """Find numbers that follow the outcomes of a key's levels, or of their own values, too closely for forecasts."""
    task, y = training.task.name, training.y
    halves = [] if task == "regression" else [half for _, half in islice(training.task.contrasts(y), _MOST_CLASSES)]
    # The mean of the classes' numbers is a common mistake, and the mean of a price's logarithm a common choice.
    scales = [] if task == "binary" else [y.astype(float)]
    scales += [np.log1p(y)] if task == "regression" and y.min() >= 0 else []
    for feature, values, averaged, key, levels in islice(_candidates(training, bool(halves), scales), _MOST_TRIES):
        values, levels = values[known := np.isfinite(values)], levels[known]
        if any(_holds_own_label(values, levels, half[known]) for half in halves) or any(
            _holds_own_value(values, levels, scale[known]) for scale in averaged
        ):
            among = f"rows with the same {quote(key)}" if key else "rows that share its value"
            evidence = (
                f"The column {quote(feature.name)} follows the outcomes of the {among} more closely than any "
                "forecast could, so it was computed from them."
            )
            yield Suspect(evidence, feature.sources, Grade.MARK)


def _candidates(training: Examples, has_rates: bool, scales: list[np.ndarray]) -> Iterator[_Candidate]:
    moments, keys = [(scale, scale.mean(), scale.std()) for scale in scales], _keys(training)
    for feature, values in training.rows.numbers:
        known = np.isfinite(values)
        if known.mean() < 0.5 or np.abs(present := values[known]).max() > _LARGEST:
            continue
        is_whole = _is_whole(present)
        averaged = [
            scale for scale, mean, std in moments if abs(present.mean() - mean) < std / 4 and present.std() < 1.1 * std
        ]
        may_be_mean = not is_whole and ((has_rates and present.min() >= 0 and present.max() <= 1) or bool(averaged))
        if may_be_mean:
            yield _Candidate(feature, values, averaged, None, _levels(values))
        few = np.flatnonzero(known)[:_GLANCE_ROWS]
        for name, levels in keys:
            if may_be_mean and _share_explained(present, levels[known]) >= _EXPLAINED:
                yield _Candidate(feature, values, averaged, name, levels)
            # On another scale, such as log odds or a count of positives, it must be the same throughout each level.
            elif has_rates and name != feature.name and _same_within(values[few], levels[few]):
                if not is_whole:
                    yield _Candidate(feature, values, averaged, name, levels)
                elif 0 <= (rates := values / np.bincount(levels)[levels])[known].mean() < 1:
                    yield _Candidate(feature, rates, [], name, levels)


def _keys(training: Examples) -> list[tuple[str, np.ndarray]]:
    """The names and levels of the categories and whole numbers that have many values, and whose values recur."""
    each = [
        (feature.name, values + 1 if feature.kind == "code" else _levels(values))
        for feature, values in training.rows.by_feature
        if feature.kind == "code" or (_is_whole(values) and len(np.unique(values[:_GLANCE_ROWS])) >= _MIN_LEVELS)
    ]
    return [(name, levels) for name, levels in each if _MIN_LEVELS <= levels.max() <= _MOST_DISTINCT * len(levels)]


def _is_whole(values: np.ndarray) -> bool:
    few = values[:_GLANCE_ROWS]
    return not (np.floor(few) < few).any()


def _share_explained(values: np.ndarray, levels: np.ndarray) -> float:
    """The share of the values' variance that lies between the levels."""
    centred = values - values.mean()
    between = np.bincount(levels, centred) ** 2 / np.maximum(np.bincount(levels), 1)
    return float(between.sum() / max(centred @ centred, 1e-300))


def _levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _same_within(values: np.ndarray, levels: np.ndarray) -> bool:
    last = np.empty(levels.max() + 1)
    last[levels] = values
    return bool((last[levels] == values).all())


def _holds_own_label(values: np.ndarray, levels: np.ndarray, y: np.ndarray) -> bool:
    """Whether the values are rates of `y` within the levels, with each row's own label or with all but it."""
    sizes = np.bincount(levels)
    used = np.count_nonzero(sizes)
    if used < _MIN_LEVELS / 3 or used > _MOST_DISTINCT * len(y):
        return False
    means, rates = (np.bincount(levels, column) / np.maximum(sizes, 1) for column in (values, y))
    deviation, mixed = values - means[levels], (rates > 0) & (rates < 1)
    if np.abs(deviation).max() > 1e-9 * np.abs(values).max():
        # Leaving the row out lowers the rate for just the positive rows of a level.
        rows = mixed[levels]
        return bool(mixed.sum() >= _MIN_LEVELS and auc(y[rows], -deviation[rows]) >= GIVEAWAY_AUC)
    if mixed.sum() < _MIN_LEVELS / 3 or len(y) > _MAX_ROWS_PER_LEVEL * used or not np.ptp(values):
        return False
    # Even the true probabilities would leave binomial noise, and so a chi-square of one for each level.
    powers, root = np.vander((means - values.mean()) / values.std(), 4), sizes[mixed] ** 0.5
    curve = np.linalg.lstsq(powers[mixed] * root[:, None], rates[mixed] * root, rcond=None)[0]
    fitted = np.clip(powers @ curve, 0.01, 0.99)
    telling = sizes * fitted * (1 - fitted) >= 0.4
    if (count := int(telling.sum()) - 4) < _MIN_LEVELS / 3:
        return False
    chi_square = float((sizes * (rates - fitted) ** 2 / (fitted * (1 - fitted)))[telling].sum()) / count
    # Wilson and Hilferty: the cube root of a chi-square is nearly normal.
    return chi_square < 0.5 and beyond_chance(normal_surprise(1 - chi_square ** (1 / 3), (2 / 9 / count) ** 0.5))


def _holds_own_value(values: np.ndarray, levels: np.ndarray, y: np.ndarray) -> bool:
    """Whether the values are means of a number in that way. Each level has one vote, so a long tail cannot decide."""
    sizes = np.bincount(levels)
    means, observed = (np.bincount(levels, column) / np.maximum(sizes, 1) for column in (values, y))
    deviation, spread = values - means[levels], np.bincount(levels, (y - observed[levels]) ** 2)
    if np.abs(deviation).max() > 1e-9 * np.abs(values).max():
        # Leaving the row out moves the mean just against the row's own value.
        products, squares = np.bincount(levels, deviation * y), np.bincount(levels, deviation**2)
        telling = (sizes >= _MIN_ROWS_PER_LEVEL) & (spread > 0) & (squares > 0)
        votes = (products < -0.999 * np.sqrt(squares * spread))[telling]
        return bool(len(votes) >= _MIN_LEVELS / 3 and votes.mean() >= 0.75)
    telling = sizes >= _MIN_ROWS_PER_LEVEL
    if (
        telling.sum() < _MIN_LEVELS
        or len(y) > _MAX_ROWS_PER_LEVEL * np.count_nonzero(sizes)
        or not np.ptp(means[telling])
    ):
        return False
    # Even the true means would miss half the levels' own by two thirds of a standard error.
    sizes, means, observed, spread = sizes[telling], means[telling], observed[telling], spread[telling]
    misses = observed - np.polyval(np.polyfit(means - means.mean(), observed, 1, w=sizes**0.5), means - means.mean())
    votes = sizes * misses**2 < _HALF_OF_CHANCE * spread / (sizes - 1)
    return votes.mean() >= 0.75 and beyond_chance(binomial_surprise(int(votes.sum()), len(votes), 0.55), _MOST_TRIES)
