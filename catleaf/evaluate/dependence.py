"""Partial dependence: the mean prediction of some rows when one of the user's columns is set to one value in all.

Every feature that comes from the column is made again, so its statistics, its pairs and its parts move with it.
A feature from the events of related tables is set as a column is, and the other features of those events stay.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from catleaf.core.saved.records import saved
from catleaf.evaluate.raw_values import DAY, as_numbers, commonest, raw_columns, related_columns
from catleaf.model.drift.histograms import CROWD
from catleaf.model.fitted import Model
from catleaf.prepare.preparer import Preparer, with_derived
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.texts import Texts
from catleaf.tables.types.schema import Columns

_COLUMNS = 6
_LEAST_IMPORTANCE = 0.01
_POINTS = 12
_ROWS_FOR_POINTS, _ROWS_AVERAGED = 2000, 150
_CLASSES = 4


@saved("dependence")
@dataclass
class Dependence:
    column: str
    kind: Literal["number", "date", "category"]
    # A date is in seconds since 1970.
    values: list[Any]
    # The mean prediction at each value, under the target's name or for each of the classes that move most.
    means: dict[str, list[float]]


def dependences(model: Model, training: Examples, importance: dict[str, float]) -> list[Dependence]:
    """The curves of the strongest columns that can be set: not free text, a group's key or a history feature."""
    preparer, found = model.preparation.preparer, list[Dependence]()
    sample = training.take(np.random.RandomState(0).permutation(len(training))[:_ROWS_FOR_POINTS])
    columns, (some, weight) = raw_columns(preparer, sample.rows), _typical(model, sample)
    related = related_columns(model.preparation, sample.rows)
    for name, share in importance.items():
        if len(found) == _COLUMNS or share < _LEAST_IMPORTANCE:
            break
        can_be_set = name in related or _can_be_set(preparer, sample.rows, columns, name)
        if not can_be_set or len(points := _points((columns | related)[name])) < 2:
            continue
        rows = sample.rows.take(each := np.tile(some, len(points)))
        wanted = points.take(np.arange(len(points)).repeat(len(some)))
        if name in related:
            assert rows.history is not None
            rows.history[:, [feature.name for feature in rows.history_features].index(name)] = as_numbers(wanted)
        else:
            changed = {other: values.take(each) for other, values in columns.items()}
            rows = _remade(preparer, rows, changed | {name: _set_to(wanted, changed[name])}, name)
        predicted = model.predictions(rows)
        means = np.average(predicted.reshape(len(points), len(some), -1), axis=1, weights=weight).T
        found.append(_dependence(model, name, points, means))
    return _classes_that_move_most(found)


def _typical(model: Model, sample: Examples) -> tuple[np.ndarray, np.ndarray]:
    """A few rows and their weights. Evenly spaced by their predictions, they have nearly the whole sample's mean."""
    if len(sample) <= _ROWS_AVERAGED:
        return np.arange(len(sample)), sample.weight
    predicted = model.predictions(sample.rows)
    order = np.argsort(predicted.argmax(axis=1) + predicted.max(axis=1) if predicted.ndim > 1 else predicted)
    passed = np.cumsum(sample.weight[order]) / sample.weight.sum()
    return order[np.searchsorted(passed, (np.arange(_ROWS_AVERAGED) + 0.5) / _ROWS_AVERAGED)], np.ones(_ROWS_AVERAGED)


def _set_to(wanted: pa.Array, current: pa.Array) -> pa.Array:
    """The values to set. Dates far apart move by whole weeks or days, or weekdays and hours would hide the trend."""
    if not pa.types.is_timestamp(current.type):
        return wanted
    goal, start = (np.nan_to_num(np.asarray(as_numbers(dates))) for dates in (wanted, current))
    step = next((size for size in (7 * DAY, DAY) if np.ptp(goal) >= _POINTS * size), 1)
    return pa.array((start + np.round((goal - start) / step) * step).astype(np.int64), current.type)


def _can_be_set(preparer: Preparer, rows: Rows, columns: Columns, name: str) -> bool:
    """Whether a column is at hand, with all others that share a feature with it, and is no group's key."""
    needed = {source for maker in preparer.makers if name in maker.feature.sources for source in maker.feature.sources}
    return {name, *needed} <= columns.keys() and name not in (rows.group_sources or [])


def _points(values: pa.Array) -> pa.Array:
    if (numbers := as_numbers(values)) is None:
        return commonest(values, _POINTS, CROWD)[0]
    known = np.flatnonzero(~np.isnan(numbers))
    distinct, first, sizes = np.unique(numbers[known], return_index=True, return_counts=True)
    if len(distinct) > _POINTS:
        # Quantiles, but a heap of zeros must not take them all.
        passed = np.cumsum(np.minimum(sizes, np.ceil((len(known) - sizes.max()) / _POINTS)))
        first = first[np.unique(np.searchsorted(passed, passed[-1] * np.linspace(0.02, 0.98, _POINTS)))]
    return values.take(known[first])


def _remade(preparer: Preparer, rows: Rows, columns: Columns, name: str) -> Rows:
    derived = preparer.derived
    columns = with_derived(
        columns, {column: derived[column] for column in derived if name in original_columns([column], derived)}
    )
    made = [
        maker.make(columns) if name in maker.feature.sources else old
        for maker, old in zip(preparer.makers, rows.columns, strict=True)
    ]
    texts = {text.name: Texts.of(text, columns[text.name]) for text in preparer.texts if name in text.sources}
    return replace(rows, columns=made, texts=rows.texts | texts)


def _dependence(model: Model, name: str, points: pa.Array, means: np.ndarray) -> Dependence:
    labels = model.preparation.labels
    names = labels.names if model.task.width > 1 else [labels.target]
    moved = dict(zip(names, means.tolist(), strict=True))
    if (numbers := as_numbers(points)) is None:
        return Dependence(name, "category", points.to_pylist(), moved)
    return Dependence(name, "date" if pa.types.is_timestamp(points.type) else "number", numbers.tolist(), moved)


def _classes_that_move_most(found: list[Dependence]) -> list[Dependence]:
    """Keep the classes that move most. They are the same for every column, so that each keeps its colour."""
    names = sorted(found[0].means if found else [], key=lambda name: -sum(np.ptp(curve.means[name]) for curve in found))
    return [replace(curve, means={name: curve.means[name] for name in names[:_CLASSES]}) for curve in found]
