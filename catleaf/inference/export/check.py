"""Comparing an export's answers with catleaf's."""

import numpy as np
import pyarrow as pa

from catleaf.core.console import quiet
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.score import options_for, predicted
from catleaf.model.fitted import Model
from catleaf.tables.frames import as_table
from catleaf.tables.text import TEXT
from catleaf.tasks.regression import Regression

TOLERANCE = 1e-5


def own_answers(model: Model, rows: pa.Table, coverage: float | None) -> pa.Table:
    """The columns that `rows` lacks are blank, so an export that needed one of them would differ."""
    for name in set(model.columns) - set(rows.column_names):
        rows = rows.append_column(name, pa.nulls(len(rows), TEXT))
    with quiet():
        return predicted(model, as_table(rows, options=options_for(model, ReadOptions())), {}, coverage)


def differences(model: Model, own: pa.Table, exported: pa.Table) -> np.ndarray:
    """For each row, the largest among its outputs: relative for a number, and infinite for another label."""
    numbers = [at for at, one in enumerate(own.columns) if pa.types.is_floating(one.type)]
    ours, theirs = (
        np.column_stack([np.asarray(table[at].to_numpy(), float) for at in numbers]) for table in (own, exported)
    )
    apart = np.nan_to_num(np.abs(ours - theirs), nan=np.inf)
    if isinstance(task := model.task, Regression):
        # Beside a zero, any difference would be infinite.
        return np.asarray((apart / np.maximum(np.abs(ours), 1e-6 * task.scale)).max(axis=1))
    # A row that lies on the threshold, or between two classes, may fall either way.
    nearest = np.sort(ours)[:, -2] if len(numbers) > 1 else model.threshold
    clear = np.abs(ours.max(axis=1) - nearest) > 2 * apart.max(axis=1)
    other = np.array(own.columns[-1].to_pylist(), object) != np.array(exported.columns[-1].to_pylist(), object)
    return np.where(other & (clear | (apart.max(axis=1) == 0)), np.inf, apart.max(axis=1))
