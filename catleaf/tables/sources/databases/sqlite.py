"""An SQLite file, whose columns may hold values of any type."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from catleaf.core.errors import CatleafError
from catleaf.tables.frames import cell_text
from catleaf.tables.sources.databases.database import (
    BATCH_CELLS,
    MAX_ID_BYTES,
    Column,
    Database,
    ForeignKey,
    Relation,
    identifier,
    selection,
    spelt_as_declared,
)
from catleaf.tables.text import TEXT

# The tables in which a text or spatial index keeps itself.
_SHADOW = re.compile("_(config|content|data|docsize|idx|node|parent|rowid|segdir|segments|stat)$")
# How SQLite and its drivers write a time as a number: its range, its value in 1970, and microseconds in its unit.
# The ranges exclude a year, and digits such as 20240131.
_CLOCKS = [(2.3e6, 2.6e6, 2440587.5, 86_400e6), (1e8, 1e10, 0, 1e6), (3e11, 1e13, 0, 1e3)]


class SQLite(Database):
    remedy = "Wait until no program writes to it, or copy the file again."

    def __init__(self, path: Path) -> None:
        self.place, self._path = str(path), path.resolve()

    @property
    def error(self) -> type[Exception]:
        return sqlite3.Error

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(sqlite3.connect(self._read_only_uri(stack), uri=True)))
            connection.text_factory = partial(str, errors="replace")
            connection.execute("BEGIN")
            yield connection

    def _read_only_uri(self, stack: ExitStack) -> str:
        """A way in that leaves nothing behind. Even a reader creates the -wal and -shm files of write-ahead logging."""
        path = self._path
        log, index = (path.with_name(path.name + end) for end in ("-wal", "-shm"))
        with path.open("rb") as file:
            has_log = file.read(19)[18:] == b"\2"
        if not has_log or (log.exists() and index.exists()):
            return f"{path.as_uri()}?mode=ro&readonly_shm=1"
        if log.exists():  # The two were copied here, and the last commits are in the log.
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="catleaf-")))
            for original in (path, log):
                shutil.copyfile(original, folder / original.name)
            return f"{(folder / path.name).as_uri()}?mode=ro"
        stack.callback(self._require_unchanged, path.stat().st_mtime_ns)
        return f"{path.as_uri()}?immutable=1"

    def _require_unchanged(self, modified: int) -> None:
        if self._path.stat().st_mtime_ns != modified:
            raise CatleafError(f"{self.place} changed while it was read. Try again.")

    def _relations(self, connection: Any) -> dict[str, Relation]:
        listed = connection.execute("SELECT name, type, rootpage FROM sqlite_master WHERE type IN ('table', 'view')")
        kinds = {name: kind if page or kind == "view" else "virtual" for name, kind, page in listed}
        found = {
            name: Relation(identifier(name), True) if kind == "view" else _table(connection, name)
            for name, kind in kinds.items()
            if not name.startswith("sqlite_") and kinds.get(_SHADOW.sub("", name)) != "virtual" and kind != "virtual"
        }
        return spelt_as_declared(found, lambda relation: list(_declared_types(connection, relation)))

    def _columns(self, connection: Any, relation: Relation) -> list[Column]:
        declared = _declared_types(connection, relation)
        # The shell's import leaves empty text where a number is missing.
        cells = [f"nullif({identifier('source', name)}, '')" for name in declared]

        def ask(*aggregates: str) -> Any:
            return connection.execute(f"SELECT {', '.join(aggregates)} FROM {relation.sql} AS source").fetchone()

        columns = []
        stored = ask(*(f"group_concat(DISTINCT typeof({cell}))" for cell in cells))
        for (name, kind), cell, listed in zip(declared.items(), cells, stored, strict=True):
            held = set((listed or "null").split(",")) - {"null"}
            if "blob" in held:
                (longest,) = ask(f"max(CASE typeof({cell}) WHEN 'blob' THEN length({cell}) END)")
                text = rf"CASE typeof({cell}) WHEN 'blob' THEN '\x' || lower(hex({cell})) ELSE {cell} END"
                columns.append(Column(name, text if longest <= MAX_ID_BYTES else None))
            elif not held or "text" in held:
                columns.append(Column(name, cell))
            elif len(held) == 1 and not _is_time(kind):
                columns.append(Column(name, cell, pa.int64() if held == {"integer"} else pa.float64()))
            else:
                columns.append(_numbers(name, cell, kind, held, *ask(f"min({cell})", f"max({cell})")))
        return columns

    def _batches(self, connection: Any, relation: Relation, columns: list[Column]) -> Iterator[list[Any]]:
        # An index that holds every column would give the rows in its own order.
        cursor = connection.execute(selection(relation, columns) + " NOT INDEXED" * (not relation.is_view))
        while rows := cursor.fetchmany(max(1, BATCH_CELLS // len(columns))):
            yield [_array(cells, column.type) for cells, column in zip(zip(*rows, strict=True), columns, strict=True)]


def _table(connection: Any, name: str) -> Relation:
    key = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name])
    pairs = connection.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq', [name]
    )
    links = []
    for _, rows in groupby(pairs, lambda row: row[0]):
        _, parents, columns, references = zip(*rows, strict=True)
        links.append(ForeignKey(list(columns), parents[0], list(filter(None, references))))
    return Relation(identifier(name), False, [column for (column,) in key], links)


def _declared_types(connection: Any, relation: Relation) -> dict[str, str]:
    """Each column's declared type, generated columns included."""
    return {row[1]: row[2] for row in connection.execute(f"PRAGMA table_xinfo({relation.sql})")}


def _is_time(declared: str) -> bool:
    return declared.upper().startswith(("DATE", "TIMESTAMP"))


def _numbers(name: str, cell: str, declared: str, held: set[str], least: float, most: float) -> Column:
    """A column of numbers that may be times, or that are integers and reals both."""
    for low, high, zero, unit in _CLOCKS if _is_time(declared) else ():
        if low <= least and most < high:
            # A Julian day is exact to the millisecond only.
            return Column(name, f"1000 * CAST(round(({cell} - {zero}) * {unit / 1e3}) AS INTEGER)", pa.timestamp("us"))
    if held == {"integer"}:
        return Column(name, cell, pa.int64())
    if any(isinstance(end, int) and abs(end) >= 2**53 for end in (least, most)):
        return Column(name, cell)
    return Column(name, f"CAST({cell} AS REAL)", pa.float64())


def _array(cells: tuple[Any, ...], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(cells, kind)
    except pa.ArrowTypeError:  # numbers among text
        return pa.array(map(cell_text, cells), TEXT)
