"""A PostgreSQL server, through psycopg."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa

from catleaf.core.errors import CatleafError
from catleaf.core.settings.passwords import HIDDEN, split_secrets
from catleaf.tables.sources.databases.database import Column, Database, ForeignKey, Relation, identifier, selection
from catleaf.tables.sources.databases.sql_types import typed_column

_BATCH_BYTES = 16 << 20
_CONNECT_SECONDS = 20
# How values are written must not depend on the user's or the server's settings.
_SETTINGS = "SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC; SET LOCAL extra_float_digits = 3"
# What the user may read, without the system's tables, those of extensions, and partitions, which their parent holds.
_TABLES = """
    SELECT c.oid, n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind = 'v'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relispopulated AND c.relnatts > 0
      AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
      AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
"""
_NAMES = """ARRAY(
    SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY AS k (number, position)
    JOIN pg_attribute ON attrelid = {table} AND attnum = number ORDER BY position
)"""
_CONSTRAINTS = f"""
    SELECT conrelid, {_NAMES.format(numbers="conkey", table="conrelid")},
           confrelid, {_NAMES.format(numbers="confkey", table="confrelid")}
    FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY conkey, conname
"""


class Postgres(Database):
    remedy = "Check the URL and the server, and give a password in PGPASSWORD or ~/.pgpass."

    def __init__(self, url: str) -> None:
        # The driver gets the secrets apart from the URL, since its errors quote the URL and parts of it.
        self.place, self._secrets = split_secrets(url)
        if self.place.endswith(HIDDEN):
            raise CatleafError(f"{self.place} is not a valid URL. Write postgresql://USER@HOST:PORT/DATABASE.")

    @property
    def error(self) -> type[Exception]:
        try:
            import psycopg
        except ImportError:
            raise CatleafError(
                f"Reading {self.place} needs catleaf's postgres extra. "
                'Install it, or run: pip install "psycopg[binary]"'
            ) from None
        return psycopg.Error

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        import psycopg

        options: dict[str, Any] = {"client_encoding": "UTF8", "fallback_application_name": "catleaf", **self._secrets}
        if "connect_timeout=" not in self.place and "PGCONNECT_TIMEOUT" not in os.environ:
            options["connect_timeout"] = _CONNECT_SECONDS
        with closing(psycopg.connect(f"postgresql://{self.place.partition('://')[2]}", **options)) as connection:
            connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            connection.execute(_SETTINGS)
            yield connection

    def _relations(self, connection: Any) -> dict[str, Relation]:
        names, found = {}, {}
        for oid, schema, table, on_search_path, is_view in connection.execute(_TABLES):
            names[oid] = table if on_search_path else f"{schema}.{table}"
            found[oid] = Relation(identifier(schema, table), is_view)
        for oid, columns, parent, references in connection.execute(_CONSTRAINTS):
            if oid in found and not parent:
                found[oid].key = columns
            elif oid in found and parent in found:
                found[oid].foreign_keys.append(ForeignKey(columns, names[parent], references))
        return {names[oid]: relation for oid, relation in found.items()}

    def _columns(self, connection: Any, relation: Relation) -> list[Column]:
        # A result describes a domain by the type beneath it.
        described = connection.execute(f"SELECT * FROM {relation.sql} LIMIT 0").description
        naming = "SELECT oid, format_type(oid, NULL) FROM pg_type WHERE oid = ANY(%s::oid[])"
        kinds = dict(connection.execute(naming, [[column.type_code for column in described]]).fetchall())
        hexadecimal = r"E'\\x' || encode({}, 'hex')"
        return [typed_column(connection, relation, one.name, kinds[one.type_code], hexadecimal) for one in described]

    def _batches(self, connection: Any, relation: Relation, columns: list[Column]) -> Iterator[list[Any]]:
        order = [identifier("source", name) for name in relation.key] or [str(at + 1) for at in range(len(columns))]
        query = f"COPY ({selection(relation, columns)} ORDER BY {', '.join(order)}) TO STDOUT (FORMAT CSV)"
        lines = bytearray()
        with connection.cursor().copy(query) as rows:
            for row in rows:
                lines += row
                if len(lines) >= _BATCH_BYTES:
                    yield _parsed(lines, columns)
                    lines = bytearray()
        if lines:
            yield _parsed(lines, columns)


def _parsed(lines: bytearray, columns: list[Column]) -> list[Any]:
    """Whole rows of COPY's CSV as columns. Arrow parses them several times faster than the driver makes objects."""
    from pyarrow import csv

    types = {str(at): column.type for at, column in enumerate(columns)}
    # Arrow would drop a byte-order mark that begins the first cell, so a line to skip comes first.
    table = csv.read_csv(
        pa.BufferReader(b"\n" + lines),
        csv.ReadOptions(column_names=list(types), skip_rows=1, block_size=len(lines) + 2, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return list(table.columns)
