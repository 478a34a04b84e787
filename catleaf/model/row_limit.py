"""The rows to learn from under prepare.max_rows: the latest of a log, and of any other table a random sample."""

import numpy as np
import pyarrow as pa

from catleaf.core.console import quiet, tell
from catleaf.core.settings.sections import Dataset, Settings
from catleaf.model.preparation import columns_in_use
from catleaf.prepare.preparer import with_derived
from catleaf.prepare.roles import original_columns, with_sources
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import Table
from catleaf.tables.types.inference import numbers_the_rows
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Task
from catleaf.validation.dependence import DependenceSearch
from catleaf.validation.time_columns import time_columns
from catleaf.validation.times import read_times

_GLANCE_CELLS = 400_000


def limited_rows(table: Table, y: np.ndarray, task: Task, data: Dataset, settings: Settings) -> np.ndarray:
    """Choose among labelled rows, in the table's order. A class that would be left out keeps one row."""
    order = np.random.RandomState(settings.split.seed).permutation(len(y))
    with quiet():
        times = _times(table, y, task, data, order) if data.time or settings.split.by in ("auto", "time") else None
    if times is not None:
        order = np.argsort(times, kind="stable")[::-1]
    kept = order[: settings.prepare.max_rows]
    if task.name != "regression":
        kept = np.union1d(kept, order[np.unique(y[order], return_index=True)[1]])
    which = "a random" if times is None else "the latest"
    tell("learning from %s %s of the %s labelled rows", which, f"{len(kept):,}", f"{len(y):,}")
    return np.sort(kept)


def row_numbers(table: Table, columns: Columns) -> list[str]:
    """Which of a sample's columns number the rows of the whole `table`, though the sample's gaps hide that."""

    def numbers(name: str, columns: Columns, among: int = 0) -> bool:
        is_number = pa.types.is_floating(columns[name].type) or pa.types.is_integer(columns[name].type)
        return is_number and numbers_the_rows("", numbers_of(columns[name]), among)

    own = [name for name in columns if name in table.names]
    likely = [name for name in own if numbers(name, columns, len(table)) and not numbers(name, columns)]
    with quiet():
        _, whole = Schema.fit(table, likely)
    return [name for name in likely if numbers(name, whole)]


def _times(table: Table, y: np.ndarray, task: Task, data: Dataset, shuffled: np.ndarray) -> np.ndarray | None:
    """Every row's time, if the table is a log. A sample tells which column that is, so the others are not read."""
    if data.time:
        return read_times(_columns(table, data, [data.time])[data.time], table, data.time)
    some = np.sort(shuffled[: max(1000, _GLANCE_CELLS // len(table.names))])
    glance = table.take(some)
    columns = _columns(glance, data, columns_in_use(data, table.names)[0])
    if not (found := DependenceSearch(data, glance, columns, y[some], task).time()):
        return None
    whole = time_columns(_columns(table, data, found.sources))
    return next((time.filled for time in whole if time.name == found.name), None)


def _columns(table: Table, data: Dataset, names: list[str]) -> Columns:
    _, columns = Schema.fit(table, original_columns(names, data.derived), [*data.categorical, *data.text])
    needed = with_sources(names, data.derived)
    return with_derived(columns, {name: rule for name, rule in data.derived.items() if name in needed})
