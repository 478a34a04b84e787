"""How a column of each of PostgreSQL's types is selected. DuckDB has the same types and functions."""

from typing import Any

import pyarrow as pa

from catleaf.tables.sources.databases.database import MAX_ID_BYTES, Column, Relation, identifier
from catleaf.tables.text import TEXT

_PLAIN = {
    "smallint": pa.int64(),
    "integer": pa.int64(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
}
_TIMES = {
    "date": pa.date32(),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}


def typed_column(connection: Any, relation: Relation, name: str, kind: str, hexadecimal: str) -> Column:
    """The column of that type. `hexadecimal` is the database's expression for bytes as text, with {} for them."""
    cell = f"source.{identifier(name)}"

    def ask(aggregates: str) -> Any:
        return connection.execute(f"SELECT {aggregates} FROM {relation.sql} AS source").fetchall()[0]

    if kind in _PLAIN:
        return Column(name, cell, _PLAIN[kind])
    if kind in _TIMES:
        # Infinity stands for no date.
        return Column(name, f"CASE WHEN extract(year FROM {cell}) BETWEEN 1 AND 9999 THEN {cell} END", _TIMES[kind])
    if kind == "interval":
        return Column(name, f"CAST(extract(epoch FROM {cell}) AS FLOAT8)", pa.float64())
    if kind in ("numeric", "money"):
        # PostgreSQL's NaN is larger than any number.
        number = f"CAST({cell} AS NUMERIC)" if kind == "money" else f"CASE WHEN abs({cell}) < 1e300 THEN {cell} END"
        whole, small = ask(f"bool_and({number} = trunc({number})), bool_and(abs({number}) < 9e18)")
        if not whole:
            return Column(name, f"CAST({number} AS FLOAT8)", pa.float64())
        # Whole numbers may be IDs, which must keep every digit.
        if small:
            return Column(name, f"CAST({number} AS BIGINT)", pa.int64())
        return Column(name, f"CAST(trunc({number}) AS TEXT)")
    if kind == "bytea":
        (longest,) = ask(f"max(octet_length({cell}))")
        return Column(name, hexadecimal.format(cell) if (longest or 0) <= MAX_ID_BYTES else None)
    return Column(name, None if kind in ("json", "jsonb") or kind.endswith("]") else f"CAST({cell} AS TEXT)", TEXT)
