"""On a log, the columns that mostly say when a row happened. Their levels will not come again, so they are no keys."""

import numpy as np

from catleaf.core.column_names import named_like_id
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block
from catleaf.features.quick import sample_to_choose_on, validation_loss
from catleaf.prepare.rows import Examples
from catleaf.validation.entities import may_be_entity
from catleaf.validation.split import folds, middle_ranks

_SAMPLE_ROWS = 50_000
_RANK_CORRELATION, _RANK_CORRELATION_BESIDE_A_LEVEL = 0.9, 0.995
# A season must come round this often before its rate says more than how those few days went.
_MIN_VISITS = 6
_MIN_ROWS_A_VISIT = 5
_MANY_LEVELS = 32
_RECURRING_SHARE = 0.03
_NEARLY_CONSTANT = 0.99
_FOLDS = 3


def time_proxies(examples: Examples, beside_a_level: bool = False) -> set[int]:
    """Find the columns that mostly tell the time.

    Examples are the date itself, a running number, a batch's name, or the month in a log of one year. A price
    that creeps up is one too, but not beside a level, which follows the drift and leaves the price its own moves.
    """
    time = examples.rows.time
    if examples.split_by != "time" or time is None:
        return set()
    least = _RANK_CORRELATION_BESIDE_A_LEVEL if beside_a_level or examples.rows.level is not None else _RANK_CORRELATION
    order = np.argsort(time, kind="stable")[:: len(time) // _SAMPLE_ROWS + 1]
    ranks, found = middle_ranks(time[order]), set()
    for at, feature in enumerate(examples.rows.features):
        values = examples.rows.columns[at][order]
        # Among a few levels, being missing is one more.
        known = (values >= 0) | (feature.levels <= _MANY_LEVELS) if feature.kind == "code" else ~np.isnan(values)
        values, when = values[known], ranks[known]
        levels, level = np.unique(values, return_inverse=True)
        if len(levels) < 2 or np.ptp(when) == 0:
            continue
        if len(levels) > _MANY_LEVELS and (
            feature.kind == "code" or named_like_id(feature.name) or may_be_entity(feature.name)
        ):
            # Customers come in bursts too, but some return.
            late = when > 0.8
            is_proxy = late.any() and np.isin(values[late], values[~late]).mean() < _RECURRING_SHARE
        else:
            visits = np.bincount(level[np.append(True, level[1:] != level[:-1])])
            in_long_visits = visits.sum() * _MIN_ROWS_A_VISIT <= len(values)
            mostly_filled = len(values) > len(order) / 2
            varies = np.bincount(level).max() < _NEARLY_CONSTANT * len(values)
            is_proxy = visits[level].mean() < _MIN_VISITS and in_long_visits and mostly_filled and varies
            is_proxy |= feature.kind != "code" and rises_with_time(values, when, least)
        if is_proxy:
            found.add(at)
    return found


def proxies_help(examples: Examples, with_them: list[Block], without: list[Block], settings: Settings) -> bool:
    """Whether the blocks with the time proxies have a lower loss on later rows.

    With them, trees follow a drift up to its latest level. They may also learn single days by heart, and then give
    every later row the luck of the last one.
    """
    # Where a level has been taken out of the target, they could only learn its past errors.
    if examples.rows.level is not None:
        return False
    sample = sample_to_choose_on(examples, settings)
    if not (parts := folds(sample, 5, 0)[:_FOLDS]):
        return False
    return validation_loss(with_them, sample, parts, settings) < validation_loss(without, sample, parts, settings)


def rises_with_time(values: np.ndarray, time: np.ndarray, least: float = _RANK_CORRELATION) -> bool:
    """Whether the values rise steadily with time, or fall with it."""
    known = np.flatnonzero(~np.isnan(values))[:: len(time) // _SAMPLE_ROWS + 1]
    ranks = np.array([middle_ranks(column[known]) for column in (values, time)])
    return len(known) > 1 and all(map(np.ptp, ranks)) and bool(abs(np.corrcoef(ranks)[0, 1]) > least)
