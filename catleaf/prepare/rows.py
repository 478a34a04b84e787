"""Prepared rows: what the encoders take."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from catleaf.saved.records import saved
from catleaf.settings.sections import SplitBy
from catleaf.tasks import Scored, Task
from catleaf.tasks.binary import BINARY


@saved("feature")
@dataclass
class Feature:
    name: str
    # The user's own columns behind it.
    sources: list[str]
    # A `level` is a code that only a linear model's indicators use.
    kind: Literal["number", "code", "rate", "count", "flag", "level"]
    # For codes: how many are known. That number itself stands for unseen, and -1 for missing.
    levels: int = 0
    # Cut from structured text without being asked for; only the automatic model uses these.
    optional: bool = False


@dataclass
class Rows:
    features: list[Feature]
    # float64 numbers or int32 codes, one array for each feature.
    columns: list[np.ndarray]
    group: np.ndarray | None = None
    group_sources: list[str] | None = None
    time: np.ndarray | None = None
    # For the leak audit: the sort order of the ID column, and of any other that numbers the rows.
    id_ranks: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0] if self.group is None else self.group)

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            group=None if self.group is None else self.group[rows],
            time=None if self.time is None else self.time[rows],
            id_ranks={name: ranks[rows] for name, ranks in self.id_ranks.items()},
        )


@dataclass
class Examples:
    """Labelled rows, and how any part of them must be held out."""

    rows: Rows
    y: np.ndarray
    weight: np.ndarray
    # Each row's place in its file, by which two runs know that they scored the same rows.
    records: np.ndarray
    split_by: SplitBy = "random"
    task: Task = BINARY

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Examples":
        y, weight, records = self.y[rows], self.weight[rows], self.records[rows]
        return replace(self, rows=self.rows.take(rows), y=y, weight=weight, records=records)

    def scored(self, prediction: np.ndarray) -> Scored:
        cluster = self.rows.group if self.split_by == "group" else None
        return Scored(self.task, self.records, self.y, prediction, np.zeros(len(self), np.int8), cluster)

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        def whole(arrays: Iterable[Any]) -> Any:
            pieces = list(arrays)
            return None if pieces[0] is None else np.concatenate(pieces)

        first, each = parts[0], [part.rows for part in parts]
        rows = replace(
            first.rows,
            columns=list(map(whole, zip(*(one.columns for one in each), strict=True))),
            group=whole(one.group for one in each),
            time=whole(one.time for one in each),
            id_ranks={name: whole(one.id_ranks[name] for one in each) for name in first.rows.id_ranks},
        )
        y, weight, records = (whole(getattr(part, name) for part in parts) for name in ("y", "weight", "records"))
        return cls(rows, y, weight, records, first.split_by, first.task)

    @property
    def base_rate(self) -> float:
        return float(np.average(self.y, weights=self.weight))
