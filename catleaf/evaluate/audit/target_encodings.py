"""Columns that someone computed from the labels of this very table, as a target encoding before the split is."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from catleaf.core.errors import listing, quote
from catleaf.evaluate.audit.finding import SIGMAS, Finding, in_halves
from catleaf.prepare.rows import Examples
from catleaf.prepare.seen import surprise
from catleaf.tables.types.inference import named_like_id
from catleaf.tasks.auc import auc

_MIN_LEVELS = 30
# Over larger levels, a row's own label hardly moves the rate.
_MAX_ROWS_PER_LEVEL = 100
_MOST_TRIES = 40
_GLANCE_ROWS = 2000
_GIVEAWAY_AUC = 0.95
_MOST_CLASSES = 8
_MIN_ROWS_PER_LEVEL = 4
# The median of a squared normal deviate.
_HALF_OF_CHANCE = 0.455
_SURPRISE = 12


def precomputed_rates(training: Examples) -> list[Finding]:
    """Fractions are tried against each key of many small levels, and those up to 1 against their own values too."""
    named, found = list(zip(training.rows.features, training.rows.columns, strict=True)), {}
    keys = [(one.name, codes + 1) for one, codes in named if one.kind == "code" and one.levels >= _MIN_LEVELS]
    keys += [(one.name, _levels(values)) for one, values in named if one.kind == "number" and named_like_id(one.name)]

    task, y = training.task.name, training.y
    halves = [] if task == "regression" else [one for _, one in in_halves(training, _MOST_CLASSES)]
    # The mean of the classes' numbers is a common mistake, and the mean of a price's logarithm a common choice.
    scales = (
        [] if task == "binary" else [y.astype(float), *([np.log1p(y)] if task == "regression" and y.min() >= 0 else [])]
    )
    ranges = [(scale, scale.mean(), scale.std()) for scale in scales]

    def like(values: np.ndarray) -> list[np.ndarray]:
        return [
            one
            for one, mean, spread in ranges
            if abs(values.mean() - mean) < spread / 4 and values.std() < 1.1 * spread
        ]

    def tries() -> Iterator[tuple[int, str | None, np.ndarray]]:
        for at, (feature, values) in enumerate(named):
            few = values[:_GLANCE_ROWS]
            if feature.kind != "number" or not (np.floor(few) < few).any() or np.isnan(values).any():
                continue
            if may_be_mean := (halves and values.min() >= 0 and values.max() <= 1) or like(values):
                yield at, None, _levels(values)
            for name, levels in keys:
                # On another scale, such as log odds, it must be the same throughout each level.
                if may_be_mean or (halves and _same_within(few, levels[:_GLANCE_ROWS])):
                    yield at, name, levels

    for at, key, levels in islice(tries(), _MOST_TRIES):
        feature, values = named[at]
        if any(_holds_own_label(values, levels, half) for half in halves) or any(
            _holds_own_value(values, levels, one) for one in like(values)
        ):
            among = f"rows with the same {quote(key)}" if key else "rows that share its value"
            message = (
                f"The column {quote(feature.name)} follows the outcomes of the {among} more closely than any "
                f"forecast could, so it was computed from them. List {listing(feature.sources)} under drop (--drop); "
                f"catleaf computes such {'means' if task == 'regression' else 'rates'} without a row's own label."
            )
            found[at] = Finding("column", feature.sources, message)
    return list(found.values())


def _levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _same_within(values: np.ndarray, levels: np.ndarray) -> bool:
    last = np.empty(levels.max() + 1)
    last[levels] = values
    return bool((last[levels] == values).all())


def _holds_own_label(values: np.ndarray, levels: np.ndarray, y: np.ndarray) -> bool:
    sizes = np.bincount(levels)
    used = np.count_nonzero(sizes)
    if used < _MIN_LEVELS / 3 or used > 0.9 * len(y):
        return False
    means, rates = (np.bincount(levels, one) / np.maximum(sizes, 1) for one in (values, y))
    deviation, mixed = values - means[levels], (rates > 0) & (rates < 1)
    if np.abs(deviation).max() > 1e-9 * np.abs(values).max():
        # Leaving the row out lowers the rate for just the positive rows of a level.
        rows = mixed[levels]
        return bool(mixed.sum() >= _MIN_LEVELS and auc(y[rows], -deviation[rows]) >= _GIVEAWAY_AUC)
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
    return chi_square < 0.5 and 1 - chi_square ** (1 / 3) > SIGMAS * (2 / 9 / count) ** 0.5


def _holds_own_value(values: np.ndarray, levels: np.ndarray, y: np.ndarray) -> bool:
    """The same for a number. Each level casts one vote, so that a long tail cannot decide."""
    sizes = np.bincount(levels)
    means, observed = (np.bincount(levels, one) / np.maximum(sizes, 1) for one in (values, y))
    deviation, spread = values - means[levels], np.bincount(levels, (y - observed[levels]) ** 2)
    if np.abs(deviation).max() > 1e-9 * np.abs(values).max():
        # Leaving the row out moves the mean just against the row's own value.
        together, own = np.bincount(levels, deviation * y), np.bincount(levels, deviation**2)
        telling = (sizes >= _MIN_ROWS_PER_LEVEL) & (spread > 0) & (own > 0)
        votes = (together < -0.999 * np.sqrt(own * spread))[telling]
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
    return bool(votes.mean() >= 0.75 and surprise(int(votes.sum()), len(votes), 0.55) > _SURPRISE)
