"""A DuckDB file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from catleaf.core.threads import thread_count
from catleaf.tables.formats.unpack import Scratch
from catleaf.tables.sources.databases.database import (
    BATCH_CELLS,
    Column,
    Database,
    ForeignKey,
    Relation,
    identifier,
    selection,
    spelt_as_declared,
)
from catleaf.tables.sources.databases.sql_types import typed_column

# One for the process, since its connections to one file must agree on their settings.
_SPILL = Scratch()
# DuckDB's names of types, where PostgreSQL's differ.
_TYPES = {
    **dict.fromkeys(["tinyint", "utinyint", "usmallint", "uinteger"], "bigint"),
    **dict.fromkeys(["decimal", "ubigint", "hugeint", "uhugeint"], "numeric"),
    **dict.fromkeys(["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], "timestamp without time zone"),
    **dict.fromkeys(["list", "array", "struct", "map", "union", "variant"], "json"),
    "float": "real",
    "double": "double precision",
    "blob": "bytea",
}
_TABLES = """
    SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables
    WHERE table_catalog = current_database()
"""
_CONSTRAINTS = """
    SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints()
    WHERE database_name = current_database() AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
    ORDER BY constraint_column_indexes, constraint_index
"""


class DuckDB(Database):
    remedy = "Close other connections to it, or copy the file again."

    def __init__(self, path: Path) -> None:
        self.place, self._path = str(path), path.absolute()

    @property
    def error(self) -> type[Exception]:
        import duckdb

        return duckdb.Error

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        import duckdb

        # A large sort would otherwise spill beside the database.
        spill = str(_SPILL.folder / "duckdb")
        settings: Any = {"autoinstall_known_extensions": False, "threads": thread_count(), "temp_directory": spill}
        with duckdb.connect(self._path, read_only=True, config=settings) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection

    def _relations(self, connection: Any) -> dict[str, Relation]:
        (catalog,) = connection.execute("SELECT current_database()").fetchall()[0]
        found = {
            _name(schema, table): Relation(identifier(catalog, schema, table), is_view)
            for schema, table, is_view in connection.execute(_TABLES).fetchall()
        }
        for schema, table, columns, parent, references in connection.execute(_CONSTRAINTS).fetchall():
            if parent is None:
                found[_name(schema, table)].key = columns
            else:  # DuckDB allows no foreign key to another schema.
                found[_name(schema, table)].foreign_keys.append(ForeignKey(columns, _name(schema, parent), references))
        return spelt_as_declared(found, lambda relation: connection.sql(f"FROM {relation.sql}").columns)

    def _columns(self, connection: Any, relation: Relation) -> list[Column]:
        rows = connection.sql(f"FROM {relation.sql}")
        kinds = ["json" if str(kind) == "JSON" else _TYPES.get(kind.id, kind.id) for kind in rows.types]
        return [
            typed_column(connection, relation, name, kind, r"'\x' || lower(hex({}))")
            for name, kind in zip(rows.columns, kinds, strict=True)
        ]

    def _batches(self, connection: Any, relation: Relation, columns: list[Column]) -> Iterator[list[Any]]:
        # A table's rows come as they were inserted, but those of a view's join or groups as the threads finish.
        rows = connection.sql(selection(relation, columns) + " ORDER BY ALL" * relation.is_view)
        # DuckDB 1.4 has only the second name.
        read = getattr(rows, "to_arrow_reader", None) or rows.fetch_arrow_reader
        for batch in read(max(1, BATCH_CELLS // len(columns))):
            yield batch.columns


def _name(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}.{table}"
