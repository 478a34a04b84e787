"""One table of a database with its columns typed, and its layout, by which a later copy is read alike."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import may_be_key, may_be_time, named_like_id
from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing
from catleaf.core.saved.records import saved
from catleaf.database.keys import joined_codes, key_codes
from catleaf.database.times import Grain, ends, grain_of, starts
from catleaf.prepare.distinct import encoded
from catleaf.tables.table import Origin, Table, match
from catleaf.tables.text import is_text
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.numbers import plain_numbers
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tables.types.steps import blank_where

_LARGE_ROWS = 2_000_000


@saved("foreign_key")
@dataclass
class Link:
    """Columns that hold the key of another table's row, or of another row of the same table."""

    columns: list[str]
    table: str
    # Whether the rows, which have no time of their own, take that of the row that they link to.
    gives_time: bool = False

    @property
    def name(self) -> str:
        return ", ".join(self.columns)


@saved("layout")
@dataclass
class Layout:
    name: str
    schema: Schema
    # Of each column that holds a time.
    grains: dict[str, Grain]
    key: list[str] = field(default_factory=list)
    time: str | None = None
    known: str | None = None
    links: list[Link] = field(default_factory=list)
    # The name of its file, or its name in its database, if it was declared under another.
    alias: str | None = None

    @property
    def clocks(self) -> list[str]:
        return [name for name in (self.time, self.known) if name]

    @property
    def is_timed(self) -> bool:
        return bool(self.clocks) or any(link.gives_time for link in self.links)

    @property
    def key_columns(self) -> list[str]:
        """Those of its own key and of its links."""
        return list(dict.fromkeys([*self.key, *(name for link in self.links for name in link.columns)]))

    def only(self, names: Collection[str]) -> "Layout":
        """Keep these columns, and the links that they make. The key and the time always stay."""
        kept = {*names, *self.key, *self.clocks}
        kept |= {name for link in self.links if link.gives_time for name in link.columns}
        grains = {name: grain for name, grain in self.grains.items() if name in kept}
        # The reason for a column's type may quote one of its values.
        schema = replace(self.schema, types=[replace(one, reason="") for one in self.schema.types if one.name in kept])
        return replace(self, schema=schema, grains=grains, links=[to for to in self.links if kept >= set(to.columns)])


@dataclass
class Frame:
    layout: Layout
    # Numbers as float64, dates as timestamps, and categories in a dictionary.
    columns: Columns
    origin: Origin
    records: np.ndarray
    # The keys that have been asked for.
    coded: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(
        cls, name: str, table: Table, without: Collection[str], categorical: Collection[str], free: bool = False
    ) -> "Frame":
        """Settle a table's types, and with `free` empty it. Its key, time and links are still to be set."""
        kinds = {column.name: column.type for column in table.cells.schema if column.name not in without}
        if odd := [column for column, kind in kinds.items() if pa.types.is_nested(kind) or pa.types.is_binary(kind)]:
            tell("%s: passed over %s, as lists and bytes give no features", table.origin.name, listing(odd))
        types, columns = list[ColumnType](), Columns()
        for part in _in_parts(
            table if free else replace(table), [column for column in kinds if column not in odd], categorical
        ):
            schema, typed = Schema.fit(part, part.names, [*categorical, *_lettered_keys(part)])
            types, columns = types + schema.types, columns | _compact(schema, typed)
        grains = {column: grain for column, values in columns.items() if (grain := grain_of(column, values))}
        return cls(Layout(name, Schema(types, table.origin.delimiter), grains), columns, table.origin, table.records)

    @classmethod
    def read(cls, layout: Layout, table: Table, free: bool = False) -> "Frame":
        """Read a later copy of a table, and with `free` empty it."""
        spelt = {found: name for name in layout.schema.names if (found := match(name, table.names, table.origin.name))}
        if missing := [name for name in layout.schema.names if name not in spelt.values()]:
            raise CatleafError(
                f"{table.origin.name} lacks {listing(missing)}, which the model was trained on. Add or rename it."
            )
        # Keys that were all numbers may since have gained letters.
        keys = set(layout.key_columns) - layout.grains.keys()
        columns, texts = Columns(), [found for found, name in spelt.items() if name not in layout.grains]
        for part in _in_parts(table if free else replace(table), list(spelt), texts):
            lettered = {spelt[name] for name in part.names if spelt[name] in keys and _has_letters(part, name)}
            schema = layout.schema.only([spelt[name] for name in part.names])
            schema.types = [
                replace(column, kind="category", digits=True)
                if column.name in lettered and column.kind == "number"
                else column
                for column in schema.types
            ]
            columns |= _compact(schema, schema.convert(part))
        return cls(layout, columns, table.origin, table.records)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def name(self) -> str:
        return self.layout.name

    def keys(self, columns: list[str]) -> np.ndarray:
        """The code of each row's value in one column, or in several together."""
        if (names := tuple(columns)) not in self.coded:
            self.coded[names] = joined_codes([key_codes(self._as_key(name)) for name in names])
        return self.coded[names]

    def _as_key(self, name: str) -> pa.Array:
        """A date is the same key whichever way it is written."""
        return pa.array(self.starts(name)) if name in self.layout.grains else self.columns[name]

    def starts(self, column: str) -> np.ndarray:
        return starts(self.columns[column], self.layout.grains[column])

    def ends(self, column: str) -> np.ndarray:
        return ends(self.starts(column), self.layout.grains[column])

    def is_category(self, column: str) -> bool:
        """Whether a column's values are labels, and neither amounts nor times."""
        is_key = column in self.layout.key_columns or named_like_id(column)
        return column not in self.layout.grains and (is_key or pa.types.is_dictionary(self.columns[column].type))

    def place(self, row: int) -> str:
        return self.origin.locate(int(self.records[row]))

    def with_layout(self, layout: Layout) -> "Frame":
        return replace(self, layout=layout, columns={name: self.columns[name] for name in layout.schema.names})


def _in_parts(table: Table, names: list[str], no_dates: Collection[str]) -> Iterator[Table]:
    """Yield a large table column by column, and let go of each, since text takes several times its values' memory."""
    for part in [[name] for name in names] if len(table) > _LARGE_ROWS else [names]:
        cells, table.cells = table.cells.select(part), table.cells.drop_columns(part)
        if len(table) > _LARGE_ROWS and part[0] not in no_dates and is_text(cells[0]):
            # The general reader of dates takes 200 bytes a row. Arrow takes just the ISO dates that state no zone.
            with suppress(pa.ArrowInvalid):
                cells = pa.table([cells[0].cast(pa.timestamp("us"))], part)
        yield replace(table, cells=cells)
        del cells
        if len(table) > _LARGE_ROWS:
            pa.default_memory_pool().release_unused()


def _has_letters(table: Table, name: str) -> bool:
    return is_text(table.cells[name]) and plain_numbers(table, name) is None


def _lettered_keys(table: Table) -> list[str]:
    """An invoice's number may well have a letter, which so needs no warning."""
    return [name for name in table.names if may_be_key(name) and not may_be_time(name) and _has_letters(table, name)]


def _compact(schema: Schema, columns: Columns) -> Columns:
    """Put texts into dictionaries. A database's dump writes a missing one as \\N."""
    return {
        name: encoded(blank_where(values, pc.equal(values, "\\N"))) if is_text(values := columns.pop(name)) else values
        for name in schema.names
    }
