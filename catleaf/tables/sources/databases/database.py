"""What every database gives: its tables' constraints, and their rows as Parquet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, quote
from catleaf.tables.limits import MAX_CELL_BYTES
from catleaf.tables.text import TEXT

BATCH_CELLS = 1_000_000
# Bytes up to this length are IDs or digests, and are read as hexadecimal text. Longer ones are pictures and the like.
MAX_ID_BYTES = 64


@dataclass
class ForeignKey:
    columns: list[str]
    table: str
    # That table's columns, or none for its primary key.
    references: list[str]


@dataclass
class Relation:
    """A table or a view."""

    # Its name as a query gives it.
    sql: str
    is_view: bool = False
    key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


@dataclass
class Column:
    name: str
    # The expression that selects it, or None if it is left out.
    sql: str | None
    type: pa.DataType = TEXT


def identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def selection(relation: Relation, columns: Sequence[Column]) -> str:
    return f"SELECT {', '.join(str(column.sql) for column in columns)} FROM {relation.sql} AS source"


def spelt_as_declared(found: dict[str, Relation], columns_of: Callable[[Relation], list[str]]) -> dict[str, Relation]:
    """Mend the foreign keys of a database that ignores case and keeps them as typed. Those to nothing are dropped."""
    tables = {name.lower(): name for name in found}

    def spelt(names: list[str], relation: Relation) -> list[str]:
        known = {name.lower(): name for name in columns_of(relation)}
        return [known[name.lower()] for name in names if name.lower() in known]

    for relation in found.values():
        links = []
        for link in relation.foreign_keys:
            if table := tables.get(link.table.lower()):
                references = spelt(link.references or found[table].key, found[table])
                links.append(ForeignKey(spelt(link.columns, relation), table, references))
        relation.key = relation.key and spelt(relation.key, relation)
        relation.foreign_keys = [link for link in links if len(link.columns) == len(link.references)]
    return found


class Database(ABC):
    """A database that is only read. It holds no connection, so it can be kept, copied and used in any thread."""

    # Without any password.
    place: str
    # What to do when it cannot be opened.
    remedy: ClassVar[str]

    @property
    @abstractmethod
    def error(self) -> type[Exception]:
        """The base of the driver's errors."""

    @abstractmethod
    def _connect(self) -> AbstractContextManager[Any]:
        """Open a read-only connection, which sees one state of the database for as long as it lasts."""

    @abstractmethod
    def _relations(self, connection: Any) -> dict[str, Relation]: ...

    @abstractmethod
    def _columns(self, connection: Any, relation: Relation) -> list[Column]: ...

    @abstractmethod
    def _batches(self, connection: Any, relation: Relation, columns: list[Column]) -> Iterator[list[Any]]:
        """Give the rows as Arrow's columns, in an order that depends only on what the database holds."""

    @contextmanager
    def connected(self) -> Iterator[Any]:
        with self._reporting(self.place, self.remedy), self._connect() as connection:
            yield connection

    def relations(self) -> dict[str, Relation]:
        with self.connected() as connection:
            return dict(sorted(self._relations(connection).items()))

    def write(self, connection: Any, relation: Relation, name: str, path: Path) -> None:
        """Stream a table to a Parquet file. `name` is for messages."""
        import pyarrow.parquet as pq

        with self._reporting(name, "Mend it, or list only the tables that you need under tables in params.yaml."):
            every = self._columns(connection, relation)
            if unread := [column.name for column in every if column.sql is None]:
                tell("%s: left out %s, which hold lists, JSON or bytes", name, listing(unread))
            # One empty column keeps the count of rows.
            columns = [column for column in every if column.sql] or [Column(every[0].name, "CAST(NULL AS TEXT)")]
            schema = pa.schema([(column.name, column.type) for column in columns])
            with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
                for batch in self._batches(connection, relation, columns):
                    arrays = [_short(cells.cast(kind)) for cells, kind in zip(batch, schema.types, strict=True)]
                    writer.write_table(pa.table(arrays, schema=schema))

    @contextmanager
    def _reporting(self, what: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except (self.error, pa.ArrowInvalid) as error:
            reason = " ".join(str(error).strip().partition("\n")[0].split())
            raise CatleafError(f"Cannot read {what}: {quote(reason, 300)[1:-1].rstrip('.')}. {remedy}") from None


def _short(cells: Any) -> Any:
    """The cells, cut to what the reader takes, so that one long document does not cost the table."""
    if cells.type != TEXT or (pc.max(pc.binary_length(cells)).as_py() or 0) <= MAX_CELL_BYTES:
        return cells
    too_long = pc.greater(pc.binary_length(cells), MAX_CELL_BYTES)
    return pc.if_else(too_long, pc.utf8_slice_codeunits(cells, 0, MAX_CELL_BYTES // 4), cells)
