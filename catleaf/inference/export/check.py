"""Comparing an export's answers with catleaf's."""

import numpy as np
import pyarrow as pa

from catleaf.core.console import quiet
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.export.odd_cells import with_odd_cells
from catleaf.inference.export.probes import probe_rows
from catleaf.inference.graph.cells import dressed_numbers
from catleaf.inference.graph.columns import ColumnNodes
from catleaf.inference.score import options_for, predicted
from catleaf.model.fitted import Model
from catleaf.tables.frames import as_table
from catleaf.tables.table import Table
from catleaf.tasks.regression import Regression

TOLERANCE = 1e-5


def check_rows(model: Model, columns: ColumnNodes, inputs: dict[str, str], count: int) -> pa.Table:
    """Made-up rows that an export must score: `count` probes, and more with odd cells."""
    rows = with_odd_cells(probe_rows(model, columns, inputs, count), columns)
    with quiet():
        typed = columns.preparer.columns(_as_input(model, rows))
    # An export stops at an unseen number such as $7 within a text, as it should.
    readable = np.ones(len(rows), bool)
    for rule in (rule for rule in columns.preparer.derived.values() if rule.kind == "number"):
        known = columns.known_numbers(rule)
        readable &= [text is None or text in known for text in dressed_numbers(rule, typed)[0]]
    return rows.filter(readable)


def own_answers(model: Model, rows: pa.Table, coverage: float | None) -> pa.Table:
    with quiet():
        return predicted(model, _as_input(model, rows), {}, coverage)


def _as_input(model: Model, rows: pa.Table) -> Table:
    """The rows with blanks for the columns that they lack, so that an export which needed one of those would differ."""
    table = as_table(rows, options=options_for(model, ReadOptions()))
    return table.with_blank(set(model.columns) - set(table.names))


def differences(model: Model, expected: pa.Table, exported: pa.Table) -> np.ndarray:
    """Each row's largest difference among its outputs: relative for a number, and infinite for another label."""
    numbers = [at for at, column in enumerate(expected.columns) if pa.types.is_floating(column.type)]
    ours, theirs = (
        np.column_stack([np.asarray(table[at].to_numpy(), float) for at in numbers]) for table in (expected, exported)
    )
    apart = np.nan_to_num(np.abs(ours - theirs), nan=np.inf)
    if isinstance(task := model.task, Regression):
        # Beside a zero, any difference would be infinite.
        return np.asarray((apart / np.maximum(np.abs(ours), 1e-6 * task.scale)).max(axis=1))
    # A row that lies on the threshold, or between two classes, may fall either way.
    nearest = np.sort(ours)[:, -2] if len(numbers) > 1 else model.threshold
    clear = np.abs(ours.max(axis=1) - nearest) > 2 * apart.max(axis=1)
    other = np.array(expected.columns[-1].to_pylist(), object) != np.array(exported.columns[-1].to_pylist(), object)
    return np.where(other & (clear | (apart.max(axis=1) == 0)), np.inf, apart.max(axis=1))
