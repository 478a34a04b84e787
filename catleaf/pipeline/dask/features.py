"""Encoded rows as folders of Parquet parts. Leaves are not stored: finding them again is quicker than reading them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from catleaf.core.atomic import atomic_write
from catleaf.core.saved.records import saved
from catleaf.features.encoder import Encoded, Encoder
from catleaf.tasks import Mean, Task
from catleaf.trees.ensemble import Ensemble


@saved("stored")
@dataclass
class Stored:
    """One set of encoded rows, in a folder of this name under the encode stage's."""

    name: str
    rows: int
    base_rate: Mean

    def paths(self, folder: Path) -> list[Path]:
        return sorted((folder / self.name).absolute().glob("part-*.parquet"))


@saved("stored_trial")
@dataclass
class StoredFold:
    fit: Stored
    valid: Stored
    trees: Ensemble | None


@saved("stored_encoding", trials="folds")
@dataclass
class StoredEncoding:
    task: Task
    encoder: Encoder
    training: Stored
    folds: list[StoredFold]


def write_features(rows: Encoded, path: Path) -> None:
    columns = {f"f{at}": column for at, column in enumerate(rows.matrix.T)}
    with atomic_write(path) as file:
        pq.write_table(pa.table(columns | {"y": rows.y, "weight": rows.weight}), file, use_dictionary=False)


def read_features(path: Path) -> Encoded:
    *features, y, weight = (column.to_numpy() for column in pq.ParquetFile(path).read(use_threads=False).columns)
    return Encoded(np.column_stack(features), None, y, weight)
