"""The prepared rows: one file from the local engine, or a folder of parts and a sample from Dask."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from catleaf.core.settings import workspace
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples


@dataclass
class Prepared:
    sample: Examples
    parts: list[Path]
    rows: int

    @classmethod
    def of(cls, path: Path, sample: Path) -> "Prepared":
        parts = partitions_of(path) if path.is_dir() else [sample := path]
        return cls(read_examples(sample), parts, sum(pq.read_metadata(part).num_rows for part in parts))

    @property
    def share(self) -> float:
        return len(self.sample) / self.rows

    @property
    def is_whole(self) -> bool:
        return len(self.sample) == self.rows


def training_rows() -> Prepared:
    return Prepared.of(workspace.TRAINING_ROWS, workspace.TRAINING_SAMPLE)


def held_out_rows() -> Prepared:
    return Prepared.of(workspace.TEST_ROWS, workspace.TEST_SAMPLE)


def partitions_of(folder: Path) -> list[Path]:
    return sorted(folder.absolute().glob("part-*"))
