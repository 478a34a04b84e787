"""Placing each labelled row on a side of the split, with its copies. One worker does this for the whole table."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from catleaf.core.settings.sections import Settings
from catleaf.leaks.copies import keep_together, rows_to_keep
from catleaf.leaks.finding import Finding
from catleaf.pipeline.dask.statistics import LEFT_OUT
from catleaf.prepare.rows import Examples
from catleaf.tables.types.schema import Columns
from catleaf.validation.copies.families import Outcomes
from catleaf.validation.copies.search import find_copies
from catleaf.validation.split import hold_out

TRAINING, HELD_OUT, ADDED = 0, 1, -2


@dataclass
class Placement:
    # For each row TRAINING, HELD_OUT, ADDED by oversampling, or LEFT_OUT in the gap of a label delay.
    sides: np.ndarray
    # The marks of `Rows` that copies have changed, for all rows.
    marks: dict[str, np.ndarray] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def place(parts: list[Examples], columns: list[Columns], settings: Settings, split: bool) -> Placement:
    """Place the rows of all pieces. Copies are sought in their `columns`, which are given for a small table alone."""
    examples = Examples.joined(parts)
    placed, kept = Placement(np.full(len(examples), ADDED, np.int8)), np.arange(len(examples))
    if columns:
        whole = {name: pa.concat_arrays([part[name] for part in columns]) for name in columns[0]}
        copies = find_copies(whole, Outcomes(examples.y, examples.task))
        examples = examples.take(kept := rows_to_keep(copies, settings.audit))
        placed.findings = keep_together(examples, copies, kept, settings)
        for name in ("duplicates", "time") if examples.rows.duplicates is not None else ():
            if (values := getattr(examples.rows, name)) is not None:
                placed.marks[name] = np.zeros(len(placed.sides), values.dtype)
                placed.marks[name][kept] = values
    placed.sides[kept] = LEFT_OUT if split else TRAINING
    if split:
        fit, valid = hold_out(examples, settings.split)
        placed.sides[kept[fit]], placed.sides[kept[valid]] = TRAINING, HELD_OUT
    return placed
