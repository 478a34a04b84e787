"""Groups across partitions: the keys' dictionaries merge, and then their distinct combinations are linked."""

from typing import Any

import numpy as np

from catleaf.core.settings.sections import Dataset, Prepare
from catleaf.model.preparation import some_columns
from catleaf.pipeline.dask.dictionaries import Distinct, distinct, indexes_of, merged_distinct
from catleaf.pipeline.dask.frames import as_frame, frame_of, sums_by
from catleaf.pipeline.dask.pieces import Piece
from catleaf.pipeline.dask.session import Cluster, Future
from catleaf.prepare.groups import Groups, linking_values
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.types.schema import Schema


def link(cluster: Cluster, pieces: list[Piece], schema: Schema, data: Dataset, settings: Prepare) -> Future:
    values = cluster.merge(merged_distinct, cluster.map(_distinct, pieces, schema, data))
    indexes = cluster.submit(indexes_of, values, False, settings.factorize == "sorted")
    keys = [f"key{at}" for at in range(len(data.groups))]
    codes = frame_of(cluster.map(_codes, pieces, schema, data, indexes), dict.fromkeys([*keys, "rows"], np.int32))
    return cluster.submit(_linked, sums_by(cluster, codes, keys, ["rows"]), data, indexes, settings.max_key_rows)


def _keys(piece: Piece, schema: Schema, data: Dataset) -> list[list[Any]]:
    columns = some_columns(piece.read(), schema, data, [name for key in data.groups for name in key])
    return [linking_values(columns, key) for key in data.groups]


def _distinct(piece: Piece, schema: Schema, data: Dataset) -> Distinct:
    return distinct(_keys(piece, schema, data))


def _codes(piece: Piece, schema: Schema, data: Dataset, indexes: list[KeyIndex]) -> Any:
    codes = [index.codes(key).astype(np.int32) for index, key in zip(indexes, _keys(piece, schema, data), strict=True)]
    return as_frame({f"key{at}": code for at, code in enumerate(codes)} | {"rows": np.ones(len(codes[0]), np.int32)})


def _linked(combinations: Any, data: Dataset, indexes: list[KeyIndex], max_key_rows: int | None) -> Groups:
    codes = [combinations.index.get_level_values(at).to_numpy() for at in range(len(indexes))]
    return Groups.of_codes(data.groups, indexes, codes, max_key_rows, combinations["rows"].to_numpy())[0]
