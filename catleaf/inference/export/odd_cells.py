"""Rows for an export's check whose cells each step of reading must change: markers, errors, padding and respellings."""

import numpy as np
import pyarrow as pa

from catleaf.inference.graph.columns import ColumnNodes
from catleaf.tables.types.dates import PLACEHOLDER_YEARS
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.keys import KEY_STEPS, MARKERS, fixed_offset, numbers_among, tidying_steps

_KEYS = 4


def with_odd_cells(rows: pa.Table, columns: ColumnNodes) -> pa.Table:
    """These rows, and then copies of them in which every column holds each of its odd cells twice."""
    odd = {name: _odd_cells(columns.types[name], columns) for name in rows.column_names}
    random, count = np.random.default_rng(0), 3 * max(map(len, odd.values()))
    copies = rows.take(np.arange(count) % len(rows)).to_pydict()
    for name, cells in odd.items():
        for row, cell in zip(random.permutation(count), cells * 2, strict=False):
            copies[name][row] = cell
    return pa.concat_tables([rows, pa.table(copies, rows.schema)])


def _odd_cells(column: ColumnType, columns: ColumnNodes) -> list:
    steps = [*tidying_steps(columns.missing), MARKERS]
    if column.words:
        return [cell for step in steps for key in ("12", *column.words) for cell in step.examples(key)]
    if column.kind == "number":
        return numbers_among(columns.missing)
    if column.kind == "date":
        return [*_odd_dates(column), *(cell for step in steps for cell in step.examples("2024-02-29"))]
    spellings = [key for vocabulary in columns.vocabularies(column.name) for key in vocabulary.spellings]
    # Keys with accents come first, and then the shortest, with their respellings.
    keys = sorted(spellings, key=lambda key: (key.isascii(), len(key)))[:_KEYS]
    cells = (cell for step in [*steps, *KEY_STEPS] for key in keys or ["1"] for cell in step.examples(key))
    return [cell for cell in dict.fromkeys([*keys, *cells]) if "\0" not in cell]


def _odd_dates(column: ColumnType) -> list[str]:
    dates = [f"{year:04}-01-01" for year in PLACEHOLDER_YEARS]
    dates += ["0000-00-00 00:00:00", "1900-01-00", "-Infinity", "2024/2/29 24:00", "2016-12-31T23:59:60.5"]
    dates += {"dmy": ["01.02.2024"], "mdy": ["1/2/2024 3:04"]}.get(column.convention or "", [])
    if not column.zone or fixed_offset(column.zone) is not None:
        dates += ["2024-02-29T23:30:00Z", "2024-03-01 00:30-05:45", "2024-01-01 01:00:00+09"]
    return dates
