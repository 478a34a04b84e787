"""Rows of blanks and zeros, which a spreadsheet's formulas leave where they were filled down beyond the data."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import plural, warn
from catleaf.tables.table import Table, as_mask, in_one_piece
from catleaf.tables.types.keys import as_keys, without_markers

_ZERO = r"^[^\pL\pN]*0[^\pL1-9]*$|^(?:false|\p{Sc} *-)$"
# How many times longer than by chance the runs of such rows are.
_BUNCHED = 3


def without_filler(table: Table) -> Table:
    """The table without its filler rows. Real rows may hold only blanks and zeros too, but lie among the others."""
    if not (gappy := [cells for cells in table.cells.columns if cells.null_count]):
        return table
    rows = np.flatnonzero(as_mask(in_one_piece(reduce(pc.or_, map(pc.is_null, gappy)))))
    for cells in table.cells.columns:
        if not len(rows := rows[_blank_or_zero(in_one_piece(cells.take(rows)))]):
            return table
    others, runs = len(table) - len(rows), 1 + np.count_nonzero(np.diff(rows) > 1)
    if len(rows) * others < _BUNCHED * runs * len(table):
        return table
    # They also lack something that most other rows have.
    if not any(cells.take(rows).null_count == len(rows) > cells.null_count - others / 2 for cells in gappy):
        return table
    first = table.origin.locate(int(table.records[rows[0]]))
    warn(
        f"{table.origin.name}: skipped {plural(len(rows), 'filler row')} of blanks and zeros, from {first}. "
        "If they are real, fill in their empty cells."
    )
    return table.take(np.delete(np.arange(len(table)), rows))


def _blank_or_zero(cells: pa.Array) -> np.ndarray:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return ~as_mask(pc.not_equal(cells, 0))
    if pa.types.is_nested(cells.type):
        return as_mask(cells.is_null())
    encoded = cells.dictionary_encode()
    filled = pc.invert(pc.match_substring_regex(without_markers(as_keys(encoded.dictionary)), _ZERO))
    return ~as_mask(filled.take(encoded.indices))
