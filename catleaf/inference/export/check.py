"""Comparing an export's answers with catleaf's."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import quiet
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.export.odd_cells import with_odd_cells
from catleaf.inference.export.probes import probe_rows
from catleaf.inference.export.sql_types import SqlType
from catleaf.inference.export.typed_cells import with_other_types
from catleaf.inference.graph.cells import dressed_numbers
from catleaf.inference.graph.columns import ColumnNodes
from catleaf.inference.graph.length import uncountable
from catleaf.inference.score import options_for, predicted
from catleaf.model.fitted import Model
from catleaf.tables.frames import as_table
from catleaf.tables.table import Table, as_mask
from catleaf.tasks.regression import Regression

TOLERANCE = 1e-5


def check_rows(
    model: Model, columns: ColumnNodes, inputs: dict[str, str], count: int
) -> Iterator[tuple[pa.Table, dict[str, SqlType] | None]]:
    """Made-up tables that an export must score, with the SQL types of their columns, if not text and doubles.

    The first has `count` probes, and more with odd cells.
    """
    probes = probe_rows(model, columns, inputs, count)
    yield _readable(model, columns, with_odd_cells(probes, columns)), None
    for rows, types in with_other_types(probes[: count // 4], columns) if columns.engine != "onnx" else ():
        yield _readable(model, columns, rows), types


def _readable(model: Model, columns: ColumnNodes, rows: pa.Table) -> pa.Table:
    """Without the rows at which an export stops, as it should."""
    with quiet():
        typed = columns.preparer.columns(_as_input(model, rows))
    readable = np.ones(len(rows), bool)
    for maker in columns.preparer.makers if columns.engine == "onnx" else ():
        if maker.length and maker.column in rows.column_names:
            readable &= ~as_mask(pc.match_substring_regex(rows[maker.column].combine_chunks(), uncountable()))
    # Such as an unseen $7 within a text.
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
    if len(exported) != len(expected):
        return np.full(len(expected), np.inf)
    numbers = [at for at, column in enumerate(expected.columns) if pa.types.is_floating(column.type)]
    ours, theirs = (
        np.column_stack([np.asarray(table[at].to_numpy(), float) for at in numbers]) for table in (expected, exported)
    )
    apart = np.nan_to_num(np.abs(ours - theirs), nan=np.inf)
    if isinstance(task := model.task, Regression):
        # A sum that comes near zero keeps the rounding of its terms. An interval's end is one, of which the prediction
        # is a term, and so is a prediction without a log link.
        least = task.scale * (1e-2 if model.blend.link == "identity" else 1e-6)
        return np.asarray((apart / np.maximum(np.abs(ours), np.abs(ours[:, :1]).clip(least))).max(axis=1))
    # A row that lies on the threshold, or between two classes, may fall either way.
    nearest = np.sort(ours)[:, -2] if len(numbers) > 1 else model.threshold
    clear = np.abs(ours.max(axis=1) - nearest) > 2 * apart.max(axis=1)
    other = np.array(expected.columns[-1].to_pylist(), object) != np.array(exported.columns[-1].to_pylist(), object)
    return np.where(other & (clear | (apart.max(axis=1) == 0)), np.inf, apart.max(axis=1))
