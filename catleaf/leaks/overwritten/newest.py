"""Values that the newest rows have not had the time to get: a large total, or a status such as delivered."""

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.settings.durations import DAY
from catleaf.leaks.overwritten.sample import MIN_LEVEL_ROWS, Aspect, Sample

# The share of the usual mean that the newest rows must lack.
_LACKING, _LACKING_IF_SUSPECT = 0.6, 0.45
# The table's span is cut into so many periods. The newest is compared with some that come before it.
_PERIODS, _COMPARED = (5, 10, 20, 40, 80, 160, 320, 640), 8
# With fewer different times, the newest period may just be a season that is not over.
_MIN_TIMES = 3
# A total is still growing in the periods next to the newest, so these are no precedent.
_GROWING = 3
_PRECEDENT, _CLEAR_Z = 0.75, 3.0
# Over longer periods a drift alone can take most of a value away.
_LONGEST_PERIOD = 365 * DAY
# A row may wait a fixed time for its value. A step further back than this share of the span, or this time, is no wait.
_LONG_AGO, _LONGEST_WAIT = 0.05, 90 * DAY


def newest_rows_lack(sample: Sample, aspect: Aspect, is_suspect: bool) -> bool:
    """Whether the newest rows fall far short of those before them, and no season, drift or change explains it.

    A column that goes with what came later `is_suspect`, and needs less of a shortfall.
    """
    known = ~np.isnan(aspect.values)
    values, age, span = aspect.values[known].astype(float), sample.age[known], sample.age[-1]
    if not span or not (values > 0).any():
        return False
    # What rows get with time, the oldest have too. A past campaign is not of that kind.
    if not aspect.is_amount and values[len(values) // 2 :].mean() < values.mean() / 3:
        return False
    values = np.clip(values, 0, np.quantile(values[values > 0], 0.9))
    values /= values.max()
    sums = np.zeros((3, len(values) + 1))
    sums[:, 1:] = np.arange(1, len(values) + 1), np.cumsum(values), np.cumsum(values**2)
    times = np.flatnonzero(np.diff(age))
    fewest = max(MIN_LEVEL_ROWS, times[_MIN_TIMES - 2] + 2) if len(times) >= _MIN_TIMES else np.inf
    longest_wait = min(_LONG_AGO * span, _LONGEST_WAIT if sample.dated else np.inf)
    # Those who are first seen late are the less active, which over a long period would pass for youth.
    for periods in _PERIODS if sample.has_own_time else _PERIODS[1:]:
        edges = np.searchsorted(age, np.linspace(0, span * (1 + 1e-9), periods + 1))
        if edges[1] < fewest or (sample.dated and not is_suspect and span / periods > _LONGEST_PERIOD):
            continue
        if _shortfall(sums[:, edges]) > (_LACKING_IF_SUSPECT if is_suspect and periods > _COMPARED else _LACKING):
            near = slice(edges[min(periods, 1 + _COMPARED)])
            if _age_of_change(values[near], age[near]) < longest_wait:
                return True
    return False


def _shortfall(sums: np.ndarray) -> float:
    """From the running count, sum and sum of squares at the edges of the periods."""
    periods = np.arange(sums.shape[1] - 2)
    own = sums[:, periods + 1] - sums[:, periods]
    before = sums[:, np.minimum(periods + 1 + _COMPARED, sums.shape[1] - 1)] - sums[:, periods + 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        rows, total, squares = own + before
        usual, variance = before[1] / before[0], squares / rows - (total / rows) ** 2
        lack = usual - own[1] / own[0]
        shortfall, z = lack / usual, np.nan_to_num(lack / np.sqrt(variance * (1 / own[0] + 1 / before[0]) + 1e-12))
    # Rows that come in batches vary more between periods than chance says.
    earlier = z[_COMPARED:]
    spread = max(1, earlier.std()) if len(earlier) >= _COMPARED else 1
    has_precedent = ((shortfall > _PRECEDENT * shortfall[0]) & (z > min(z[0], _CLEAR_Z)))[_GROWING:].any()
    return float(shortfall[0]) if beyond_chance(normal_surprise(z[0], spread), 3) and not has_precedent else 0.0


def _age_of_change(values: np.ndarray, age: np.ndarray) -> float:
    """When the values changed at one stroke, as when a plan is withdrawn. It is 0 if steady growth fits as well."""
    centred, newer = values - values.mean(), np.arange(1, len(values))
    by_step = np.cumsum(centred)[:-1] ** 2 * len(values) / (newer * (len(values) - newer))
    ramps = (1 - np.exp(-age / (time * age[-1])) for time in np.geomspace(0.002, 4, 12))
    by_growth = max((centred @ ramp) ** 2 / (len(ramp) * ramp.var()) for ramp in ramps)
    return float(age[by_step.argmax()]) if by_step.max() > by_growth + 4 * values.var() else 0.0
