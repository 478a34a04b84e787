"""How far ahead a model of a log will predict."""

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings.durations import DAY, read_duration, span_in_words
from catleaf.core.settings.sections import Dataset
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.periods import as_times
from catleaf.prepare.roles import original_columns
from catleaf.prepare.vocabulary import numbers_of

# By default a tenth of the log, but no more than the longer of these.
_SHARE, _USUAL_DAYS, _USUAL_STEPS = 0.1, 90, 52
# In a series this share of the rows are alone at their times, and this share of the times have a row.
ALONE, _FILLED = 0.98, 0.2
# The fewest different times that show a level.
MIN_TIMES = 20


def are_dates(values: pa.Array, times: np.ndarray) -> bool:
    """Whether a column's `times` are seconds since 1970, and not its own count of periods."""
    if not pa.types.is_floating(values.type) or as_times(values).null_count == values.null_count:
        return True
    return bool(np.nanmax(times) != np.nanmax(numbers_of(values)))


def are_evenly_spaced(times: np.ndarray) -> bool:
    """Whether most of the distinct times follow one another by one step, as days or months do and events do not."""
    steps = np.diff(np.unique(times))
    return len(steps) > 0 and bool(np.mean(np.isclose(steps, np.median(steps), rtol=0.11)) >= 0.5)


def are_series(times: np.ndarray, keys: list[np.ndarray]) -> bool:
    """Whether the rows of each key are a series: one to a time, at a good share of all the evenly spaced times."""
    series = fingerprints([np.zeros(len(times)), *keys])
    if len(times) < _FILLED * len(np.unique(series)) * len(np.unique(times)) or not are_evenly_spaced(times):
        return False
    return len(np.unique(fingerprints([times, *keys]))) >= ALONE * len(times)


def horizon_of(data: Dataset, times: np.ndarray, dated: bool) -> float:
    """The horizon that was set, or else the default. It is in seconds if the `times` are, and else in their unit."""
    if data.horizon:
        length, has_unit = read_duration(data.horizon)
        column = listing(original_columns([str(data.time)], data.derived))
        if not length:
            raise CatleafError("The horizon is 0. Give how far ahead the model will predict, or remove it.")
        if has_unit != dated:
            remedy = (
                "holds dates. Add a unit, as in 30d" if dated else "holds no dates. Give a bare number of its own units"
            )
            raise CatleafError(f"The horizon is {data.horizon}, but {column} {remedy}.")
        if length > (span := float(np.nanmax(times) - np.nanmin(times))) / 2:
            spanned = span_in_words(span, dated)
            raise CatleafError(
                f"The horizon is {data.horizon}, but {column} spans only {spanned}, so no forecast that far can be "
                "validated. Give at most half of that. The model will still answer for later rows."
            )
        return length
    if len(distinct := np.unique(times[np.isfinite(times)])) < 2:
        return 0.0
    step = float(np.median(np.diff(distinct)))
    length = min(
        _SHARE * step * len(distinct) if are_evenly_spaced(distinct) else _SHARE * float(np.ptp(distinct)),
        max(_USUAL_DAYS * DAY * dated, _USUAL_STEPS * step),
    )
    unit = DAY if dated and length >= max(2 * DAY, step) and step <= DAY else step
    return max(1, round(length / unit)) * unit
