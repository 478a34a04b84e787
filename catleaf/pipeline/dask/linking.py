"""Groups across partitions: the keys' dictionaries merge, and then their distinct combinations are linked."""

from typing import Any

import numpy as np
import pandas as pd

from catleaf.core.settings.sections import Dataset, Prepare
from catleaf.model.preparation import some_columns
from catleaf.pipeline.dask.dictionaries import Distinct, distinct, indexes_of, merged_distinct, merged_sums
from catleaf.pipeline.dask.pieces import Piece
from catleaf.pipeline.dask.session import Cluster
from catleaf.prepare.groups import Groups, linking_values
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.types.schema import Schema


def link(cluster: Cluster, pieces: list[Piece], schema: Schema, data: Dataset, settings: Prepare) -> Groups:
    values = cluster.merge(merged_distinct, cluster.map(_distinct, pieces, schema, data))
    indexes = cluster.submit(indexes_of, values, settings.factorize == "sorted")
    combinations = cluster.merge(merged_sums, cluster.map(_combinations, pieces, schema, data, indexes))
    groups: Groups = cluster.call(_linked, combinations, data, indexes, settings.max_key_rows)
    return groups


def _keys(piece: Piece, schema: Schema, data: Dataset) -> list[list[Any]]:
    columns = some_columns(piece.read(), schema, data, [name for key in data.groups for name in key])
    return [linking_values(columns, key) for key in data.groups]


def _distinct(piece: Piece, schema: Schema, data: Dataset) -> Distinct:
    return distinct(_keys(piece, schema, data))


def _combinations(piece: Piece, schema: Schema, data: Dataset, indexes: list[KeyIndex]) -> pd.DataFrame:
    codes = [index.codes(key).astype(np.int32) for index, key in zip(indexes, _keys(piece, schema, data), strict=True)]
    return merged_sums([pd.DataFrame({"rows": 1}, pd.MultiIndex.from_arrays(codes))])


def _linked(combinations: pd.DataFrame, data: Dataset, indexes: list[KeyIndex], max_key_rows: int | None) -> Groups:
    codes = [combinations.index.get_level_values(at).to_numpy() for at in range(len(indexes))]
    return Groups.of_codes(data.groups, indexes, codes, max_key_rows, combinations["rows"].to_numpy())[0]
