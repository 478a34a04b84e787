"""Rows for the check of an SQL export whose columns are in the other types that it allows."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from catleaf.inference.export.sql_types import DOUBLE, INSTANT, REAL, TEXT, TIMESTAMP, Input, SqlType, known_texts
from catleaf.inference.graph.columns import ColumnNodes

_INSTANTS = ["2024-03-31 01:30:00+00", "2024-06-30 23:30:00-07", "2023-12-31 23:59:59+05:45", "1999-01-01 00:00:00+00"]


def with_other_types(probes: pa.Table, columns: ColumnNodes) -> Iterator[tuple[pa.Table, dict[str, SqlType]]]:
    """Copies of the probes, each with the types to which the engine is to cast its columns."""
    tried = {name: _worth_trying(Input.of(columns, name)) for name in probes.column_names}
    for turn in range(max(map(len, tried.values()))):
        types = {name: kinds[turn % len(kinds)] for name, kinds in tried.items()}
        yield pa.table({name: _cells(probes[name], name, kind, columns) for name, kind in types.items()}), types


def _worth_trying(given: Input) -> list[SqlType]:
    """Each turn takes a query, so this leaves out the types that are read as a narrower one is."""
    if given.column.kind == "number":
        return [TEXT if given.column.words else REAL]
    return [kind for kind in given.types if kind not in (TEXT, DOUBLE)] or [TEXT]


def _cells(probes: pa.ChunkedArray, name: str, kind: SqlType, columns: ColumnNodes) -> pa.Array | pa.ChunkedArray:
    if kind is TEXT:
        return probes
    if pa.types.is_floating(probes.type):
        sizes = np.abs(numbers := probes.to_numpy())
        fit = (sizes == 0) | ((sizes > 1e-30) & (sizes < min(1e30, 0.99 * columns.types[name].largest)))
        return pa.array(np.where(fit, numbers, np.nan).astype(np.float32), from_pandas=True)
    if kind is TIMESTAMP:
        return pa.array([text if text and text[0].isdigit() else None for text in probes.to_pylist()], pa.string())
    texts = _INSTANTS if kind is INSTANT else known_texts(columns, name)
    # A bigint holds 18 digits.
    taken = [text for text in texts if re.fullmatch(kind.takes, text) and not re.fullmatch("-?[0-9]{19,}", text)]
    cells = pa.array([*taken[:: len(taken) // len(probes) + 1], None], pa.string())
    return cells.take(np.random.default_rng(0).integers(len(cells), size=len(probes)))
