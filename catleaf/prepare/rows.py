"""Prepared rows: what the encoders take."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import HeldOut
from catleaf.prepare.texts import Texts
from catleaf.tasks import Mean, Scored, Task
from catleaf.tasks.binary import BINARY

# The arrays of Rows that are no features, and that a table may lack.
MARKS = ("group", "time", "entities", "known", "duplicates", "history", "level")


@saved("feature")
@dataclass
class Feature:
    name: str
    # The user's own columns behind it.
    sources: list[str]
    # A `level` is a code that only a linear model's indicators use, and no learner reads an `offset`.
    kind: Literal["number", "code", "rate", "mean", "count", "flag", "level", "offset"]
    # For codes: how many are known. That number itself stands for unseen, and -1 for missing.
    levels: int = 0
    # Made without being asked for; only the automatic model uses these.
    optional: bool = False
    # A part of a structured code, which it uses only if that helps.
    part: bool = False
    # 1 if the prediction may only rise with it, and -1 if it may only fall.
    direction: int = 0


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
    # Who or what each row belongs to, or -1. None if rows are independent.
    entities: np.ndarray | None = None
    entity_name: str | None = None
    # Among rows held out by a mixed split: whether the training rows have the row's entity.
    known: np.ndarray | None = None
    # A number that a row shares with its duplicates, or -1. None if none need keeping together.
    duplicates: np.ndarray | None = None
    # Shape (rows, history features), from the log itself and from related tables. A row's values come from earlier
    # events alone, so they hold in any split by time.
    history: np.ndarray | None = None
    history_features: list[Feature] = field(default_factory=list)
    # How long after its time a row's outcome is known.
    delay: float = 0.0
    # Under a split by time: the time's column, and how far ahead the model will predict, in the unit of `time`.
    time_name: str | None = None
    horizon: float = 0.0
    # Shape (rows, 2): labelled rows' level and distance ahead, as forecast from the earlier ones' outcomes.
    level: np.ndarray | None = None
    # The columns that may be read by their words, by name.
    texts: dict[str, Texts] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0] if self.columns else next(iter(self.marks.values())))

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return replace(
            self,
            columns=[column[rows] for column in self.columns],
            id_ranks={name: ranks[rows] for name, ranks in self.id_ranks.items()},
            texts={name: texts.take(rows) for name, texts in self.texts.items()},
            **{name: values[rows] for name, values in self.marks.items()},
        )

    @property
    def marks(self) -> dict[str, Any]:
        return {name: values for name in MARKS if (values := getattr(self, name)) is not None}

    def with_past(self, values: np.ndarray, features: list[Feature]) -> "Rows":
        """Add features to `history`."""
        if not features:
            return self
        values = values if self.history is None else np.hstack([self.history, values])
        return replace(self, history=values, history_features=self.history_features + features)

    def without(self, sources: Collection[str]) -> "Rows":
        """Leave out the features that are made from any of these columns."""
        kept = [at for at, feature in enumerate(self.features) if set(feature.sources).isdisjoint(sources)]
        return replace(self, features=[self.features[at] for at in kept], columns=[self.columns[at] for at in kept])

    def is_constant(self, at: int) -> bool:
        values = self.columns[at]
        return bool((values == values[0]).all() or np.isnan(values).all())

    @property
    def entity_column(self) -> int | None:
        """The feature that names the entity, unless it was left out."""
        return next((at for at, feature in enumerate(self.features) if feature.name == self.entity_name), None)

    def with_new_entities(self) -> "Rows":
        """A copy in which the entity's feature is unseen in every row or, if it is a number, missing."""
        if (at := self.entity_column) is None:
            return self
        columns, feature = list(self.columns), self.features[at]
        columns[at] = np.full_like(columns[at], feature.levels if feature.kind == "code" else np.nan)
        return replace(self, columns=columns)

    @property
    def by_feature(self) -> list[tuple[Feature, np.ndarray]]:
        return list(zip(self.features, self.columns, strict=True))

    @property
    def numbers(self) -> list[tuple[Feature, np.ndarray]]:
        return [(feature, values) for feature, values in self.by_feature if feature.kind == "number"]

    @property
    def together(self) -> np.ndarray | None:
        """What a group split keeps whole."""
        return self.group if self.entities is None else self.entities


@dataclass
class Examples:
    """Labelled rows, and how any part of them must be held out."""

    rows: Rows
    y: np.ndarray
    weight: np.ndarray
    # Each row's place in its file, by which two runs know that they scored the same rows.
    records: np.ndarray
    split_by: HeldOut = "random"
    task: Task = BINARY

    def __len__(self) -> int:
        return len(self.y)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.rows.columns)

    def take(self, rows: np.ndarray) -> "Examples":
        y, weight, records = self.y[rows], self.weight[rows], self.records[rows]
        return replace(self, rows=self.rows.take(rows), y=y, weight=weight, records=records)

    @property
    def inside(self) -> "Examples":
        """The rows as split for the model's own choices. Under a mixed split they are made for known entities."""
        return replace(self, split_by="random") if self.split_by == "mixed" else self

    @property
    def as_new_entities(self) -> "Examples":
        """The rows with their entities hidden, and held out whole."""
        return replace(self, rows=self.rows.with_new_entities(), split_by="group")

    @property
    def originals(self) -> "Examples":
        """One row for each family of duplicates, which would otherwise pass for a pattern in any fine key."""
        if (copies := self.rows.duplicates) is None:
            return self
        return self.take(np.union1d(np.flatnonzero(copies < 0), np.unique(copies, return_index=True)[1]))

    def scored(self, prediction: np.ndarray, interval: np.ndarray | None = None) -> Scored:
        cluster = self.rows.together if self.split_by == "group" else self.rows.entities
        cluster = self.rows.duplicates if cluster is None else cluster
        scored = Scored(self.task, self.records, self.y, prediction, np.zeros(len(self), np.int8), cluster)
        scored.weight, scored.interval = None if (self.weight == 1).all() else self.weight, interval
        known = self.rows.known
        return scored if known is None else replace(scored.take(~known), known=scored.take(known))

    @classmethod
    def joined(cls, parts: list["Examples"]) -> "Examples":
        first, each = parts[0], [part.rows for part in parts]
        marks: Any = {name: np.concatenate([part.marks[name] for part in each]) for name in first.rows.marks}
        rows = replace(
            first.rows,
            columns=list(map(np.concatenate, zip(*(part.columns for part in each), strict=True))),
            id_ranks={name: np.concatenate([part.id_ranks[name] for part in each]) for name in first.rows.id_ranks},
            texts={name: Texts.joined([part.texts[name] for part in each]) for name in first.rows.texts},
            **marks,
        )
        y, weight, records = map(
            np.concatenate, zip(*((part.y, part.weight, part.records) for part in parts), strict=True)
        )
        return cls(rows, y, weight, records, first.split_by, first.task)

    @property
    def base_rate(self) -> Mean:
        return self.task.mean(self.y, self.weight)

    @property
    def contrasted(self) -> "Examples":
        """The same rows, with two outcomes in place of the task's own."""
        return replace(self, y=self.task.contrast(self.y), task=BINARY)
