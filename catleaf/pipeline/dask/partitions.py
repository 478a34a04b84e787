"""Prepared rows as a folder of Parquet parts, and the narrow view of them all from which folds are drawn."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from catleaf.core.settings.sections import HeldOut
from catleaf.prepare.hashing import draws
from catleaf.prepare.rows import MARKS, Examples, Rows
from catleaf.prepare.store import about, read_examples, task_in
from catleaf.tasks import Mean, Task

_SAMPLE_ROWS = 300_000
_SAMPLE_CELLS = 10_000_000
# Any but the usual seeds, so that the sample owes nothing to the negatives that down-sampling keeps.
_SAMPLE_SEED = 2**40


@dataclass
class Partition:
    path: Path
    # Its rows' places among all the folder's.
    span: slice

    def read(self) -> Examples:
        return read_examples(self.path)


def part_name(number: int) -> str:
    return f"part-{number:06d}.parquet"


def partitions_of(folder: Path) -> list[Partition]:
    paths = sorted(folder.absolute().glob("part-*.parquet"))
    return list(map(Partition, paths, spans([pq.read_metadata(path).num_rows for path in paths])))


def spans(sizes: list[int]) -> list[slice]:
    ends = np.cumsum([0, *sizes]).tolist()
    return list(map(slice, ends, ends[1:]))


def outcomes(parts: list[Partition], split_by: HeldOut) -> Examples:
    """Every row's label and marks, and nothing else. One worker holds these, to draw the local engine's folds."""
    schema = pq.read_schema(parts[0].path)
    names = [name for name in ("y", *MARKS) if name in schema.names]
    columns: dict[str, Any] = {
        name: np.concatenate([pq.ParquetFile(part.path).read([name])[name].to_numpy() for part in parts])
        for name in names
    }
    y, facts = columns.pop("y"), about(schema)
    return bare_examples(y, Rows([], [], delay=facts.get("delay", 0.0), **columns), split_by, task_in(facts))


def bare_examples(y: np.ndarray, marks: Rows, split_by: HeldOut, task: Task) -> Examples:
    ones, zeros = (np.broadcast_to(value, len(y)) for value in (1.0, 0))
    return Examples(marks, y, ones, zeros, split_by, task)


def outcome_sums(task: Task, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """What `mean_outcome` needs of some rows."""
    sums = np.bincount(y, weight, task.width) if task.width > 1 else np.sum(y * weight)
    return np.asarray(sums), float(weight.sum())


def mean_outcome(parts: list[tuple[np.ndarray, float]]) -> Mean:
    sums, weights = zip(*parts, strict=True)
    return (np.sum(sums, axis=0) / (sum(weights) or 1)).tolist()


def sample_share(rows: int, features: int) -> float:
    """The share of the rows that the audit, the baselines and the report work on, which is all of a small table."""
    return min(1.0, _SAMPLE_ROWS / rows, _SAMPLE_CELLS / rows / max(1, features))


def sampled(numbers: np.ndarray, share: float) -> np.ndarray:
    return np.flatnonzero(draws(numbers, _SAMPLE_SEED) < share)
