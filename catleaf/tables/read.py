"""Reading any supported file, whole or in batches."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import tell
from catleaf.core.errors import plural, warn
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import ReadOptions
from catleaf.core.threads import MANY_ROWS, in_threads
from catleaf.tables.filler import without_filler
from catleaf.tables.formats.decode import as_utf8
from catleaf.tables.formats.delimited import DelimitedFile
from catleaf.tables.formats.feather import read_feather
from catleaf.tables.formats.folder import Folder
from catleaf.tables.formats.header import unnamed
from catleaf.tables.formats.headers_and_footers import TOTAL
from catleaf.tables.formats.json_records import is_json, read_records
from catleaf.tables.formats.parquet import read_parquet
from catleaf.tables.formats.statistical import read_statistical
from catleaf.tables.formats.stored import Batches
from catleaf.tables.formats.unpack import Format, Scratch, unpack
from catleaf.tables.formats.workbook import read_workbook
from catleaf.tables.frames import cell_text, end_to_end, typed_table
from catleaf.tables.table import Hints, Origin, Table, as_mask, require
from catleaf.tables.text import TEXT, TextBytes, is_text
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.numbers import NumberSpellings, as_plain_integers
from catleaf.tables.types.schema import Schema

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]


def read_batches(
    source: FilePath, options: ReadOptions, hints: Hints | None = None, name: str | None = None
) -> Iterator[Table]:
    """A file's or a folder's rows in at least one batch, so that a table with no rows still has its columns."""
    name, hints = name or ("standard input" if source == "-" else str(source)), hints or Hints()
    if source != "-" and Path(source).is_dir():
        return Folder(Path(source), name, options, hints, read_file).batches()
    return read_file(source, options, hints, name)


def read_file(source: FilePath, options: ReadOptions, hints: Hints, name: str) -> Iterator[Table]:
    origin = Origin(name, options, hints)
    scratch = Scratch()
    names, batches, is_grid = _opened(*unpack(source, origin.name, scratch), origin, scratch)
    done = blanks = headers = 0
    table = None
    for columns in batches:
        table = typed_table(names, list(map(_unwrapped, columns)), origin, np.arange(done, done + len(columns[0])))
        done += len(table)
        if is_grid:
            blank, header = _blank_rows(table), _header_rows(table)
            blanks, headers = blanks + blank.sum(), headers + header.sum()
            table = table.take(np.flatnonzero(~(blank | header))) if (blank | header).any() else table
            if _ends_in_its_sum(table):
                table = table.take(np.arange(len(table) - 1))
                origin.notes.append("skipped a total of the rows above it")
        yield table
    if table is None:
        yield typed_table(names, [pa.nulls(0)] * len(names), origin, np.arange(0))
    elif _ends_in_a_total(table):
        warn(f"{origin.name}: the last row looks like a total, and is read as a row. If it is one, remove it.")
    origin.notes += [
        f"skipped {plural(n, what)}" for n, what in ((blanks, "blank row"), (headers, "repeated header")) if n
    ]
    for note in origin.notes:
        tell("%s: %s", origin.name, note)


def _opened(path: Path, form: Format, origin: Origin, scratch: Scratch) -> tuple[list[str], Batches, bool]:
    """The names, the batches, and whether they are a grid that people lay out, with blank rows and the like."""
    if form == "workbook":
        names, columns = read_workbook(path, origin)
        return names, iter([columns]), True
    if form == "text":
        path = as_utf8(path, origin, scratch)
        if is_json(path):
            return *read_records(path, scratch, origin), False
        file = DelimitedFile.open(path, scratch, origin)
        return file.names, file.batches(), True
    if form == "parquet":
        return *read_parquet(path, origin), False
    return *(read_feather(path, origin) if form == "feather" else read_statistical(path, origin, form)), False


def load_table(
    source: FilePath, options: ReadOptions, hints: Hints | None = None, name: str | None = None, as_text: bool = False
) -> Table:
    stream = read_batches(source, options, hints, name)
    batches = list(islice(stream, 2))
    large = len(batches) > 1 and not as_text
    batches = list(in_threads(_compacted, chain(batches, stream))) if large else [*batches, *stream]
    table = end_to_end(batches)
    cells = table.cells
    # A delimiter at the end of every line leaves a column with no name and no values.
    names = [
        name
        for index, name in enumerate(cells.column_names)
        if name != unnamed(index) or cells[name].null_count < len(cells)
    ]
    table = replace(table, cells=cells.select(names))
    return table if as_text else without_filler(table)


def _compacted(batch: Table) -> Table:
    """The batch with plain digits as integers. As text they take several times the memory."""
    if batch.origin.delimiter is None:
        return batch
    return replace(batch, cells=pa.table([as_plain_integers(batch.column(name)) for name in batch.names], batch.names))


def read_table(
    path: FilePath, *, categorical: Sequence[str] = (), as_text: bool = False, **options: Any
) -> "pd.DataFrame":
    """Read a table as the command line does: a file in any format of docs/tables.md, or a folder of them.

    Parameters
    ----------
    path : str or path
    categorical : list of str
        Columns to keep as categories, though they are written in digits.
    as_text : bool
        Leave the cells as they are written. Use this for rows to score: the model then applies the
        types, the decimal mark and the date order of its training table.
    **options
        ``names``, ``header_row``, ``data_row``, ``delimiter``, ``short_rows``, ``backslash_quotes``,
        ``encoding``, ``decimal``, ``date_order``, ``last_year``, ``time_zone``, ``missing`` and ``sheet``,
        for what the file leaves ambiguous.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates, and categories (as text, or as ``category`` where they are digits).
        Numbers with words among them are text, in one spelling.
    """
    import pandas as pd

    table = load_table(path, check(ReadOptions, options, "read_table"), as_text=as_text)
    if as_text:
        return table.cells.to_pandas(
            types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
        )
    listed = [categorical] if isinstance(categorical, str) else categorical
    schema = Schema.infer(
        table, table.names, [require(name, table.names, "categorical", table.origin.name) for name in listed]
    )
    # Integers without gaps are what pandas should get already.
    numbers = {column.name: table.cells[column.name] for column in schema.types if column.kind == "number"}
    ready = {name: cells for name, cells in numbers.items() if pa.types.is_integer(cells.type) and not cells.null_count}
    columns, large = ready | schema.only(set(table.names) - ready.keys()).settled(table)[1], len(table) > MANY_ROWS
    del table, numbers, ready  # the text is several times the size of the result
    for column in (column for column in schema.types if column.words):
        written = pa.array(map(cell_text, columns[column.name].to_pylist()), TEXT)
        columns[column.name] = columns[column.word_column].fill_null(written)
    series = in_threads(lambda column: _for_pandas(column, columns.pop(column.name)), schema.types, large)
    return pd.DataFrame(dict(zip(schema.names, series, strict=True)), copy=False)


def _for_pandas(column: ColumnType, values: pa.Array | pa.ChunkedArray) -> Any:
    """A copy of the column for pandas, which could not write to Arrow's memory."""
    if isinstance(values, pa.ChunkedArray):
        return np.concatenate([np.zeros(0, np.int64), *values.chunks], dtype=np.int64, casting="unsafe")
    if column.kind == "number" and not column.words:
        numbers = values.to_numpy(zero_copy_only=False)
        return numbers.astype(np.int64 if _all_whole(numbers) else np.float64)
    if column.digits:
        values = values.dictionary_encode()
    elif column.kind == "category" and _all_boolean(values[:100]) and _all_boolean(values):
        values = values.cast(pa.bool_())
    return values.to_pandas().copy()


def _all_boolean(values: pa.Array) -> bool:
    return set(values.unique()[:3].to_pylist()) <= {"true", "false"}


def _all_whole(numbers: np.ndarray) -> bool:
    blocks = (numbers[start : start + MANY_ROWS] for start in range(0, len(numbers), MANY_ROWS))
    return all(((np.abs(block) < 2.0**53) & (block == np.floor(block))).all() for block in blocks)


def _unwrapped(cells: pa.Array) -> pa.Array:
    """The cells without the ="007" that exports write to keep a spreadsheet from dropping the zeros."""
    if is_text(cells) and TextBytes(cells).lowest <= ord('"') and pc.starts_with(cells, '="').true_count:
        return pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")
    return cells


def _last_row(table: Table) -> list[Any]:
    return [cell for row in table.cells.slice(max(0, len(table) - 1)).to_pylist() for cell in row.values()]


def _ends_in_a_total(table: Table) -> bool:
    return None in (cells := _last_row(table)) and any(TOTAL.fullmatch(str(cell)) for cell in cells)


def _ends_in_its_sum(table: Table) -> bool:
    """Whether the last row is called a total, and has the sum of a column. A firm named Total does not."""
    if not any(TOTAL.fullmatch(str(cell)) for cell in _last_row(table)):
        return False
    for name, mark in product(table.names, ".,"):
        numbers = NumberSpellings.of(table.column(name).cast(TEXT)).values(mark).fill_null(0).to_numpy()
        terms, last = numbers[:-1], numbers[-1]
        # A sum that is no larger than a term proves nothing.
        if abs(last) > np.abs(terms).max(initial=0) and np.isclose(terms.sum(), last, rtol=1e-3, atol=0):
            return True
    return False


def _blank_rows(table: Table) -> np.ndarray:
    if not all(column.null_count for column in table.cells.columns):
        return np.zeros(len(table), bool)
    return as_mask(reduce(pc.and_, [table.column(name).is_null() for name in table.names]))


def _header_rows(table: Table) -> np.ndarray:
    """Which rows repeat the header, as in exports joined end to end. A byte-order mark may come first."""
    # The 0, 1, 2 above an array may as well be a row of it.
    same = np.full(len(table), len(table.names) > 1 and not all(name in set("0123456789") for name in table.names))
    for index, name in reversed(list(enumerate(table.names))):
        cells = table.column(name)
        if name != unnamed(index) and same.any():
            same &= is_text(cells) and as_mask(pc.ends_with(cells, name) if index == 0 else pc.equal(cells, name))
    return same & ~_blank_rows(table)
