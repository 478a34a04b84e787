"""Columns that follow from the outcome: a number's ranges, the classes' families, or a blank for just some of them."""

import numpy as np

from catleaf.prepare.rows import Feature

# Of the rows that a column's commonest value misses, the share that the outcome may miss.
_TOLERATED = 0.1
_MIN_ROWS = 30
_ROWS_PER_OUTCOME = 3
_FEW_RANGES = 12
_MOST_RANGES = 200


def missing_in(feature: Feature, values: np.ndarray) -> np.ndarray:
    return np.asarray(values < 0 if feature.kind == "code" else np.isnan(values))


def follows_from(values: np.ndarray, y: np.ndarray, ordered: bool) -> bool:
    """Whether the outcome tells the value. If outcomes are `ordered`, each value must stand for one range of them."""
    _, levels, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(y) - sizes.max() < _MIN_ROWS or len(sizes) > min(_MOST_RANGES, len(y) / 5):
        return False
    outcomes, own = np.unique(y, return_inverse=True)
    cells, counts = np.unique(own * len(sizes) + levels, return_counts=True)
    usual, order = np.empty(len(outcomes), int), np.argsort(counts, kind="stable")
    usual[cells[order] // len(sizes)] = cells[order] % len(sizes)  # the last assignment stands
    if np.count_nonzero(usual[own] != levels) > _TOLERATED * (len(y) - sizes.max()):
        return False
    if not ordered:
        return len(y) >= _ROWS_PER_OUTCOME * len(outcomes)
    # Where each entity has a value of its own, that tells all its other columns too, but not in ranges.
    shares = np.bincount(usual) / len(usual)
    used, by_chance = np.count_nonzero(shares), len(usual) * (1 - shares @ shares)
    changes = np.count_nonzero(np.diff(usual))
    return bool(used <= max(_FEW_RANGES, len(usual) / 5) and changes <= used - 1 + _TOLERATED * by_chance)
