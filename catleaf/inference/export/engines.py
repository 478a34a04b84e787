"""Loading an export into its own engine. Each gives a function from a table of inputs to one of outputs."""

import json
from typing import Protocol

import numpy as np
import pyarrow as pa

from catleaf.core.threads import thread_count
from catleaf.inference.export.postgres_server import Server
from catleaf.inference.export.sql import identifier
from catleaf.inference.export.sql_types import TEXT, SqlType

_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
# Settings of a connection that must not change an answer.
_ZONE = "SET TimeZone = 'Asia/Kathmandu';"
_POSTGRES_SETTINGS = f"{_ZONE} SET DateStyle = 'SQL, DMY';"


class Scorer(Protocol):
    def __call__(self, rows: pa.Table, types: dict[str, SqlType] | None = None) -> pa.Table:
        """The rows' outputs. SQL first casts the columns to their `types`, if any are given."""


def in_onnxruntime(model: bytes) -> Scorer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def score(rows: pa.Table, types: dict[str, SqlType] | None = None) -> pa.Table:
        results = session.run(None, {port.name: _as_onnx_input(rows[port.name]) for port in session.get_inputs()})
        return pa.table([result.ravel() for result in results], [port.name for port in session.get_outputs()])

    return score


def _as_onnx_input(cells: pa.ChunkedArray) -> np.ndarray:
    return np.asarray((cells if pa.types.is_floating(cells.type) else cells.fill_null("")).to_numpy()[:, None])


def in_duckdb(script: bytes, name: str) -> Scorer:
    import duckdb

    connection = duckdb.connect(":memory:", config={"autoinstall_known_extensions": False, "threads": thread_count()})
    # The model lies in a database of its own, as it may for its users.
    connection.execute(f"ATTACH ':memory:' AS models; USE models;\n{script.decode()}USE memory; {_ZONE}")

    def score(rows: pa.Table, types: dict[str, SqlType] | None = None) -> pa.Table:
        connection.register("given_rows", rows)
        connection.execute(
            f"CREATE OR REPLACE VIEW typed_rows AS SELECT {_cast(types, ' COLLATE nocase')} FROM given_rows"
        )
        result = connection.sql(f"FROM models.{name}_predict('typed_rows')").to_arrow_table()
        return result.select(range(rows.num_columns, result.num_columns))

    return score


def in_postgres(server: Server, script: bytes, name: str) -> Scorer:
    """Loads the script into our own server, in place of any earlier model."""
    server.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n" + script.decode())

    def score(rows: pa.Table, types: dict[str, SqlType] | None = None) -> pa.Table:
        # A table's row and a subquery's are read in different ways.
        source = f"(SELECT {name}_row, {_cast(types)} FROM given_rows)" if types else "given_rows"
        answers = f"LATERAL (SELECT * FROM {name}_predict(t.*)) AS answer"
        query = f"{_POSTGRES_SETTINGS} SELECT to_json(answer.*) FROM {source} AS t, {answers} ORDER BY t.{name}_row;"
        lines = server.query(_postgres_table(rows, f"{name}_row") + query).split("\n")[:-1]
        return pa.Table.from_pylist([json.loads(line, parse_int=float) for line in lines])

    return score


def _cast(types: dict[str, SqlType] | None, collation: str = "") -> str:
    casts = (
        f"CAST({identifier(name)} AS {kind.name}){collation * (kind is TEXT)} AS {identifier(name)}"
        for name, kind in (types or {}).items()
    )
    return ", ".join(casts) or "*"


def _postgres_table(rows: pa.Table, order: str) -> str:
    """Statements that make the table given_rows, with the rows' numbers in the column `order`."""
    kinds = ["float8" if pa.types.is_floating(column.type) else "text" for column in rows.columns]
    columns = "".join(f", {identifier(name)} {kind}" for name, kind in zip(rows.column_names, kinds, strict=True))
    cells = [
        ["\\N" if cell is None else str(cell).translate(_ESCAPES) for cell in column.to_pylist()]
        for column in rows.columns
    ]
    lines = "".join("\t".join([str(at), *row]) + "\n" for at, row in enumerate(zip(*cells, strict=True)))
    return f"CREATE TEMP TABLE given_rows ({order} int4{columns});\nCOPY given_rows FROM STDIN;\n{lines}\\.\n"
