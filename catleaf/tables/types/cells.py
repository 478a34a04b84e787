"""Reading one record as the types settled at training.

A category, and a number or a date in its plainest spelling, is read here in Python. Any other cell goes to the schema's
reader, in a table of that one record, so that no other record has a say in what it means.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, CellError, RecordError, quote
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.formats.json_records import flattened
from catleaf.tables.frames import BLANK_TYPES, as_column, simplest
from catleaf.tables.table import Origin, Table, match
from catleaf.tables.text import TEXT
from catleaf.tables.types.dates import DATE, PLACEHOLDER_YEARS, YEAR
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.keys import fixed_offset, numbers_among, tidying_steps
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tables.types.steps import Step, through_text

Record = Mapping[str, Any]
# A float, NaN or one of its words for a number, text or None for a category, and a datetime or None for a date.
Values = list[Any]
NAME = "records"
_UNUSUAL: Any = object()
_EXACT = 2**53
# For each column, so many short texts are remembered with their keys, since categories come again.
_REMEMBERED, _SHORT = 1000, 100
# Not 1.234, which could be a thousand and more.
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(?:\.(?!\d{3}$)\d{1,20})?", re.ASCII).fullmatch
_ISO_DATE = re.compile(YEAR + r"-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:[0-5]\d)?)?", re.ASCII).fullmatch
_TYPES = {"number": pa.float64(), "date": DATE}


def as_array(values: Values, kind: str) -> pa.Array:
    return pa.array(values, _TYPES.get(kind, TEXT), from_pandas=True)


class RecordReader:
    def __init__(self, schema: Schema, options: ReadOptions) -> None:
        self.schema, self.options, self.names = schema, options, schema.names
        self._markers = set(numbers_among(options.missing))
        self._tidying = tidying_steps(options.missing)
        self._readers = [self._reader(column) for column in schema.types]
        self._word_columns = {column.name: column.word_column for column in schema.types if column.words}

    def values(self, record: Record, index: int) -> Values:
        """The record's values in the order of the schema. `index` is for the error."""
        cells = self._cells(record, index)
        values = [read(cell) for read, cell in zip(self._readers, cells, strict=True)]
        return self._read_closely(cells, values, index) if _UNUSUAL in values else values

    def columns(self, records: Sequence[Values]) -> Columns:
        kinds = {column.name: column.kind for column in self.schema.types}
        each = [self.by_name(values) for values in records]
        names = [*self.names, *self._word_columns.values()]
        return {name: as_array([values[name] for values in each], kinds.get(name, "category")) for name in names}

    def by_name(self, values: Values) -> dict[str, Any]:
        """A record's values under the names of a table's typed columns."""
        named = dict(zip(self.names, values, strict=True))
        for name, words in self._word_columns.items():
            named[name], named[words] = (math.nan, named[name]) if type(named[name]) is str else (named[name], None)
        return named

    def plain_values(self, cells: list[Any]) -> Values | None:
        """The values of cells in the order of the schema, or None if any needs the table's reader."""
        values = [read(cell) for read, cell in zip(self._readers, cells, strict=True)]
        return None if _UNUSUAL in values else values

    def _cells(self, record: Record, index: int) -> list[Any]:
        if type(record) is not dict:
            if not isinstance(record, Mapping):
                raise RecordError(index, None, f"{quote(record)} is not a record. Give fields by name, in a dict.")
            record = dict(record)  # a defaultdict would make up what it lacks
        try:
            return [record[name] for name in self.names]
        except KeyError:
            fields = {str(name): cell for name, cell in record.items()}
            fields |= flattened(fields)
        others = sorted(fields.keys() - self.names)
        return [fields[name] if name in fields else _respelt(name, fields, others, index) for name in self.names]

    def _reader(self, column: ColumnType) -> Callable[[Any], Any]:
        if column.kind == "date":
            return partial(self._date, fixed_offset(column.zone))
        of_text = partial(_text_key, [*self._tidying, *column.key_steps])
        key = partial(self._key, of_text, lru_cache(_REMEMBERED)(of_text))
        number = partial(self._number, column.largest, column.widens)
        number = partial(self._flag, number) if column.booleans else number
        if column.words:
            return lambda cell: word if (word := key(cell)) in column.words else number(cell)
        return number if column.kind == "number" else key

    def _flag(self, number: Callable[[Any], Any], cell: Any) -> Any:
        return float(cell) if type(cell) is bool else number(cell)

    def _number(self, largest: float, widens: bool, cell: Any) -> Any:
        """Reads a plain number. The table's reader decides on one beyond `largest`."""
        kind = type(cell)
        if kind is float or (kind is int and -_EXACT < cell < _EXACT):
            return math.nan if cell in self._markers else _UNUSUAL if abs(cell) > largest else float(cell)
        if kind is str:
            text = through_text(self._tidying, cell)
            if _PLAIN_NUMBER(text) and abs(number := float(text)) <= largest:
                return number
            return _UNUSUAL if text else math.nan
        if kind is np.float32 and not widens:
            return self._number(largest, widens, float(str(cell)))
        return math.nan if cell is None else _unwrapped(partial(self._number, largest, widens), cell)

    def _key(self, of_text: Callable[[str], Any], remembering: Callable[[str], Any], cell: Any) -> Any:
        kind = type(cell)
        if kind is str:
            return remembering(cell) if len(cell) < _SHORT else of_text(cell)
        if (kind is int or (kind is float and cell.is_integer())) and -_EXACT < cell < _EXACT:
            return None if cell in self._markers else str(int(cell))
        if cell is None or (kind is float and cell != cell):
            return None
        return str(cell).lower() if kind is bool else _unwrapped(partial(self._key, of_text, remembering), cell)

    def _date(self, east: timedelta | None, cell: Any) -> Any:
        """Reads an ISO date. `east` is the training zone's offset, if it has just one."""
        if cell is None or (type(cell) is float and cell != cell) or type(cell).__name__ in BLANK_TYPES:
            return None
        text = cell.isoformat() if isinstance(cell, date) else cell
        if type(text) is not str or not (found := _ISO_DATE(text := through_text(self._tidying, text))):
            return _UNUSUAL
        try:
            moment = datetime.fromisoformat(text).replace(microsecond=0)
        except ValueError:
            return _UNUSUAL
        if moment.year in PLACEHOLDER_YEARS:
            return _UNUSUAL
        if not found[1]:
            return moment
        return _UNUSUAL if east is None else moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta()) + east

    def _read_closely(self, cells: list[Any], values: Values, index: int) -> Values:
        """Reads the unusual cells as a table, with the other written numbers, which may show the decimal mark."""
        types = self.schema.types
        chosen = [at for at, value in enumerate(values) if value is _UNUSUAL]
        if any(types[at].kind == "number" for at in chosen):
            written = (at for at, cell in enumerate(cells) if types[at].kind == "number" and isinstance(cell, str))
            chosen = sorted({*chosen, *(at for at in written if values[at] not in types[at].words)})
        arrays = {self.names[at]: self._array(cells[at], self.names[at], index) for at in chosen}
        origin = Origin(NAME, self.options, locate=lambda record: f"record {record + 1:,}")
        try:
            columns = self.schema.only(arrays).convert(Table(pa.table(arrays), origin, np.array([index])))
        except CellError as error:
            raise RecordError(index, error.column, error.problem) from None
        for at in chosen:
            try:
                value = columns[self.names[at]][0].as_py()
            except OverflowError:
                raise RecordError(index, self.names[at], f"{quote(cells[at])} is out of range. Correct it.") from None
            values[at] = math.nan if value is None and types[at].kind == "number" else value
        return values

    def _array(self, cell: Any, name: str, index: int) -> pa.Array:
        if isinstance(cell, Mapping | list | tuple | set | frozenset | np.ndarray | bytes | bytearray):
            raise RecordError(index, name, f"a {type(cell).__name__} is not text, a number or a date. Give one value.")
        try:
            return simplest(as_column([cell]), self.options.missing)
        except ValueError:  # half of a surrogate pair, or a whole number of thousands of digits
            raise RecordError(index, name, "the value is not valid as text or as a number. Correct it.") from None


def _text_key(steps: list[Step], text: str) -> Any:
    # Half of a surrogate pair is not printable, and Arrow refuses it.
    return through_text(steps, text) or None if text.isascii() or text.isprintable() else _UNUSUAL


def _unwrapped(read: Callable[[Any], Any], cell: Any) -> Any:
    """Reads a scalar of numpy or pandas as the Python value that it holds."""
    if type(cell).__name__ in BLANK_TYPES:
        return read(None)
    return read(cell.item()) if isinstance(cell, np.integer | np.float64 | np.bool_ | np.str_) else _UNUSUAL


def _respelt(name: str, fields: dict[str, Any], others: list[str], index: int) -> Any:
    """The field under another case or spacing, as in a file. An object that is null has null in its own fields."""
    try:
        if (spelling := match(name, others, "the record")) is not None:
            others.remove(spelling)
            return fields[spelling]
    except CatleafError as error:
        raise RecordError(index, name, str(error).removeprefix("the record: ")) from None
    if any(fields[other] is None and name.startswith(f"{other}.") for other in others):
        return None
    raise RecordError(index, name, "the model needs this field. Add or rename it; its value may be null.")
