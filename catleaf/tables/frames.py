"""Tables that are already in memory (pandas, polars, Arrow, numpy), and cells that already have a type."""

import datetime
import numbers
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import CatleafError, listing, quote
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.table import Origin, Table, in_one_piece
from catleaf.tables.text import TEXT, is_text
from catleaf.tables.types.float32 import as_written
from catleaf.tables.types.keys import as_keys, local_times, numbers_among, tidy

# The missing values of pandas, by name so that it need not be imported.
BLANK_TYPES = ("NAType", "NaTType")


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__")


def as_table(
    data: Any, names: Sequence[str] | None = None, options: ReadOptions | None = None, name: str = "X"
) -> Table:
    """A data frame or an array as a table. `names` replaces its own column names, by position."""
    if hasattr(data, "iloc"):
        given = list(map(str, data.columns.tolist()))
        columns = [as_column(column) for _, column in data.items()]
    elif is_frame(data):
        arrow = pa.table(data)
        given, columns = arrow.column_names, list(map(in_one_piece, arrow.columns))
    else:
        given = [f"x{index}" for index in range(data.shape[1])]
        columns = [as_column(column) for column in data.T]
    origin = Origin(name, options or ReadOptions())
    return typed_table(list(given if names is None else names), columns, origin, np.arange(len(data)))


def rows_of(frame: Any) -> list[list[Any]]:
    """The cells of a short pandas frame, row by row. A float32 stays one, though pandas would widen it."""
    # pandas takes one row out several times faster than it converts every column.
    rows = [frame.iloc[0].tolist()] if len(frame) == 1 else frame.to_numpy(object).tolist()
    for at, dtype in enumerate(frame.dtypes.tolist()):
        for row in rows if dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8 else ():
            row[at] = np.float32(row[at]) if type(row[at]) is float else row[at]
    return rows


def typed_table(names: list[str], columns: list[pa.Array], origin: Origin, records: np.ndarray) -> Table:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CatleafError(f"{origin.name} has more than one column named {listing(repeated)}. Rename them.")
    origin.categories.update(
        name for name, cells in zip(names, columns, strict=True) if pa.types.is_dictionary(cells.type)
    )
    return Table(pa.table([simplest(cells, origin.options.missing) for cells in columns], names), origin, records)


def end_to_end(parts: list[Table]) -> Table:
    records = np.concatenate([part.records for part in parts])
    return Table(joined([part.cells for part in parts]), parts[0].origin, records)


def joined(parts: list[pa.Table]) -> pa.Table:
    """Parts of one table, end to end. A column whose type differs among them gets one that loses nothing."""
    columns = {}
    for name in parts[0].column_names:
        chunks = [chunk for part in parts for chunk in part[name].chunks]
        kinds = {chunk.type for chunk in chunks if chunk.null_count < len(chunk)} or {parts[0][name].type}
        kind = _common_type(name, kinds, chunks)
        columns[name] = pa.chunked_array([_as_type(chunk, kind) for chunk in chunks], kind)
    return pa.table(columns)


def _common_type(name: str, kinds: set[pa.DataType], chunks: list[pa.Array]) -> pa.DataType:
    if len(kinds) == 1:
        return next(iter(kinds))
    if all(map(pa.types.is_timestamp, kinds)):
        zones = [chunk.type.tz for chunk in chunks if chunk.type in kinds]
        return pa.timestamp("us", zones[0] if all(zones) else None)
    if TEXT in kinds and any(map(_has_fractions, chunks)):
        # As text, the number 1.234 could be taken for a thousand and more.
        raise CatleafError(
            f"The column {quote(name)} is stored as decimal numbers in some files and as text in others. "
            "Store it one way in all."
        )
    kinds = {pa.int8() if pa.types.is_boolean(kind) else kind for kind in kinds}
    if all(pa.types.is_integer(kind) and kind != pa.uint64() for kind in kinds):
        return pa.int64()
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds):
        ends = [pc.min_max(chunk).as_py().values() for chunk in chunks if pa.types.is_integer(chunk.type)]
        if all(abs(end or 0) < 2**53 for pair in ends for end in pair):
            return pa.float64()
    return TEXT


def _has_fractions(cells: pa.Array) -> bool:
    return pa.types.is_floating(cells.type) and bool(pc.not_equal(cells, pc.floor(cells)).true_count)


def _as_type(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if cells.type == kind:
        return cells
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if kind == TEXT:
        return mixed_column(cells.to_pylist()) if pa.types.is_nested(cells.type) else as_keys(cells)
    if pa.types.is_timestamp(kind) and not kind.tz:
        cells = local_times(cells)
    return as_written(cells) if kind == pa.float64() else cells.cast(kind, safe=False)


def as_column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        array = values
    elif hasattr(type(values), "to_arrow"):
        array = values.to_arrow()
    else:
        dtype = getattr(values, "dtype", None)
        if type(dtype).__name__ == "SparseDtype":
            values = np.asarray(values)
        if getattr(dtype, "kind", "") == "c":
            raise CatleafError("Complex data not supported. Pass real numbers.")
        # pyarrow's many questions to a Series take longer than converting a short one.
        values = getattr(values, "values", values) if hasattr(type(values), "iloc") and _is_simple(dtype) else values
        try:
            array = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            return mixed_column(list(values))
    return in_one_piece(array)


def _is_simple(dtype: Any) -> bool:
    return type(dtype).__name__ == "StringDtype" or (isinstance(dtype, np.dtype) and dtype.kind in "iufb")


def simplest(cells: pa.Array, missing: list[str]) -> pa.Array:
    """Reduce Arrow's many types to text, integers, floats, booleans and timestamps."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return simplest(cells.dictionary, missing).take(cells.indices)
    if pa.types.is_decimal(kind):
        return simplest(_from_decimals(cells), missing)
    if pa.types.is_timestamp(kind):
        return cells
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("s"), safe=False)
    if pa.types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        if pa.types.is_floating(kind):
            # float32 stays so: widened, the key 0.1 would be 0.10000000149.
            cells = cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells
            cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)
        if not (markers := numbers_among(missing)):
            return cells
        return pc.if_else(np.isin(as_written(cells).to_numpy(zero_copy_only=False), markers), None, cells)
    if pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        return cells
    try:
        return tidy(cells if is_text(cells) else cells.cast(TEXT), missing)
    except pa.ArrowException:
        return tidy(mixed_column(cells.to_pylist()), missing)


def _from_decimals(cells: pa.Array) -> pa.Array:
    """Decimals as numbers, by way of text, which rounds as a CSV file of the same numbers would."""
    text = cells.cast(TEXT)
    if cells.type.scale == 0:
        return text.cast(pa.int64()) if cells.type.precision < 19 else text
    numbers = text.cast(pa.float64())
    if (pc.max(pc.abs(numbers)).as_py() or 0) >= 2.0**53:
        # Databases export an ID as a decimal with ten zeros after the point.
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.decimal256(76, 0)).cast(TEXT)
    return numbers


def mixed_column(cells: list[Any]) -> pa.Array:
    """Python objects as an array: of numbers if all are floats, and otherwise of text."""
    present = [None if _is_blank(cell) else cell for cell in cells]
    if all(cell is None or isinstance(cell, float) for cell in present):
        return pa.array(present, pa.float64())
    return pa.array([cell_text(cell) for cell in present], TEXT)


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    return cell is None or type(cell).__name__ in BLANK_TYPES or (isinstance(cell, numbers.Real) and cell != cell)


def cell_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating):
        text = str(int(cell)) if float(cell).is_integer() else str(cell)
        # 1.234 would read as ambiguous text, though the cell was a number and left no doubt.
        return text + "0" if len(text.partition(".")[2]) == 3 else text
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
