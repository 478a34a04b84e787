"""Which windows, entities, pairs and numbers a log's history follows. No outcome has a say in it."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import named_like_id
from catleaf.core.errors import CatleafError, listing, quote
from catleaf.core.settings.durations import DAY, HOUR, MINUTE, read_duration, span_in_words
from catleaf.core.settings.sections import Dataset
from catleaf.prepare.hashing import draws
from catleaf.prepare.periods import as_times
from catleaf.prepare.preparer import with_derived
from catleaf.prepare.roles import original_columns, with_sources
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import Table
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Target, Task
from catleaf.tasks.inference import task_of
from catleaf.tasks.labels import Labels
from catleaf.temporal.events import Events
from catleaf.temporal.guards import require_no_outlying_times, warn_of_gaps
from catleaf.temporal.means import Means
from catleaf.temporal.state import History
from catleaf.temporal.tracks import Clock, Track

_LADDER = [1, 10, MINUTE, 10 * MINUTE, HOUR, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY]
# A model keeps the events inside its longest window, so only a log of weeks or months gets one beyond this.
_USUAL_LONGEST = 30 * DAY
_HORIZONS = 4
_NUMBERS = 3
_MIN_DISTINCT_NUMBERS = 20
_PAIRS = 6
_SAMPLE_ROWS = 20_000


def times_for(data: Dataset, values: pa.Array) -> np.ndarray:
    """Read the time column in the unit of the delay."""
    delay, has_unit = read_duration(data.label_delay or "0")
    dates, column = as_times(values), listing(original_columns([str(data.time)], data.derived))
    if not has_unit and dates.null_count > values.null_count:
        return numbers_of(values)
    if delay and not has_unit:
        raise CatleafError(f"label_delay is {data.label_delay}, but {column} holds dates. Add a unit, as in 7d or 6mo.")
    if dates.null_count > values.null_count:
        raise CatleafError(
            f"label_delay is {data.label_delay}, but {column} holds neither dates nor seconds since 1970. "
            "Give the delay as a bare number, in that column's own unit."
        )
    return numbers_of(dates)


def start_history(
    data: Dataset, labels: Target, table: Table, schema: Schema, columns: Columns, y: np.ndarray, **chosen: Any
) -> tuple[History, Events]:
    """Plan a history, which has taken in no event yet. Also return the rows as its events."""
    assert data.time
    # The time or an entity may have been found among the dropped columns.
    lacking = [name for name in original_columns([data.time, *data.entity], data.derived) if name not in columns]
    more, read = Schema.fit(table, lacking, data.categorical)
    rules = {name: data.derived[name] for name in [data.time] if name in data.derived and name not in columns}
    schema, columns = replace(schema, types=schema.types + more.types), with_derived(columns | read, rules)
    sample = np.flatnonzero(draws(np.arange(len(y)), 0) < _SAMPLE_ROWS / len(y))
    glance = {name: values.take(sample) for name, values in columns.items()}
    history = _plan_history(
        data, labels, task_of(labels, y), schema, glance, times_for(data, columns[data.time]), **chosen
    )
    events = history.events_of(columns, y, table.column(history.id) if history.id else None)
    warn_of_gaps(history, events, table.origin.name)
    return history, events


def _plan_history(
    data: Dataset,
    labels: Target,
    task: Task,
    schema: Schema,
    sample: Columns,
    times: np.ndarray,
    numbers: list[str] | None = None,
    horizons: list[float] | None = None,
    ahead: float = 0.0,
) -> History:
    """Choose a history's windows and tracks from a `sample` of the columns, and all the rows' `times`.

    A model that predicts so far `ahead` reads no outcome that is newer than that, since it will then have none.
    """
    assert data.time and data.label_delay
    delay, has_unit = read_duration(data.label_delay)
    dated = has_unit or not as_times(sample[data.time].drop_null()).null_count
    distinct_times = np.unique(times[~np.isnan(times)])
    if len(distinct_times) < 2 or delay >= np.ptp(distinct_times):
        span = span_in_words(np.ptp(distinct_times) if len(distinct_times) else 0, dated)
        raise CatleafError(
            f"label_delay is {data.label_delay}, but {quote(data.time)} spans only {span}, so no row could know "
            "another's outcome. Shorten the delay, or give a longer log."
        )
    require_no_outlying_times(times, data.time, dated, 0)
    roles = {data.id, *data.drop, *data.entity, *with_sources([data.time], data.derived)}
    distinct = {name: pc.count_distinct(values).as_py() for name, values in sample.items() if name not in roles}
    others = sorted(distinct, key=lambda name: -distinct[name])
    if numbers is None:
        numbers = [name for name in others if pa.types.is_floating(sample[name].type) and not named_like_id(name)]
        numbers = [name for name in numbers if distinct[name] >= _MIN_DISTINCT_NUMBERS][:_NUMBERS]
    rows = len(sample[data.time])
    categories = [name for name in others if is_text(sample[name]) and 2 < distinct[name] < rows / 10]
    # A pair's count of earlier rows is 0 just when the category is new for the entity.
    pairs = [
        *list(combinations(data.entity, 2))[:_PAIRS],
        *[(entity, name) for name in categories for entity in data.entity[:2]][:_PAIRS],
    ]
    keys = list(dict.fromkeys([*data.entity, *(name for pair in pairs for name in pair)]))
    needed = [data.time, *keys, *numbers]
    return History(
        schema.only(original_columns(needed, data.derived)),
        {name: rule for name, rule in data.derived.items() if name in with_sources(needed, data.derived)},
        data.time,
        None if data.id in data.entity else data.id,
        keys,
        numbers,
        labels.target,
        labels.positive if isinstance(labels, Labels) else "",
        Clock(dated, max(delay, ahead), horizons or _horizons(distinct_times, dated)),
        [Track(list(map(keys.index, names))) for names in (*zip(data.entity), *pairs)] or [Track([])],
        float(np.diff(distinct_times).max()),
        means=Means.of(task),
    )


def _horizons(distinct_times: np.ndarray, dated: bool) -> list[float]:
    """Choose windows from the log's finest step up to a fifth of its span, so that most rows have theirs full."""
    step, longest = np.diff(distinct_times).min(), np.ptp(distinct_times) / 5
    ladder = _LADDER if dated else (10.0 ** np.floor(np.log10(step)) * 4.0 ** np.arange(20)).tolist()
    possible = [float(horizon) for horizon in ladder if horizon >= step] or [float(step)]
    fitting = [horizon for horizon in possible if horizon <= longest] or possible[:1]
    usual = [horizon for at, horizon in enumerate(fitting) if at < 3 or not dated or horizon <= _USUAL_LONGEST]
    return usual[-_HORIZONS:]
