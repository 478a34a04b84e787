"""A whole fitted model, from raw columns to a prediction."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, warn
from catleaf.core.saved.archive import read_archive, write_archive
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.database.opening import Stored
from catleaf.features.encoder import Encoder, Inputs
from catleaf.model.blend import Blend
from catleaf.model.conformal import ConformalIntervals
from catleaf.model.drift.profile import Profile
from catleaf.model.preparation import Preparation
from catleaf.model.reasons import Reasons
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples, Rows
from catleaf.tables.table import Table, match
from catleaf.tasks import Figures, Mean, Scored, Task
from catleaf.temporal.guards import told
from catleaf.temporal.related.scoring import as_of, opened

_BATCH_CELLS = 8_000_000
# Of the prediction interval that evaluation checks.
COVERAGE = 0.9


@saved("interface")
@dataclass
class Interface:
    """What a scikit-learn estimator was given, so that it loads with the same classes and columns."""

    columns: list[str]
    named: bool
    # Two are sorted, several are in the model's order, and a number has none.
    classes: list[str | int | float | bool] = field(default_factory=list)
    classes_dtype: str = "|O"
    positive_index: int = 1
    # What the sample weights were multiplied by, which later rows' must be too.
    weight_scale: float = 1.0

    def with_classes(self, outcomes: np.ndarray) -> "Interface":
        order = np.argsort(outcomes) if len(outcomes) == 2 else np.arange(len(outcomes))
        plain = [label if isinstance(label, int | float) else str(label) for label in outcomes[order].tolist()]
        return replace(self, classes=plain, classes_dtype=outcomes.dtype.str, positive_index=int(order.argmax()))

    @property
    def outcomes(self) -> np.ndarray:
        """The caller's label for each of the model's outcomes."""
        return np.array(self.classes if self.positive_index else self.classes[::-1], self.classes_dtype)


@saved("model")
@dataclass
class Model:
    settings: Settings
    preparation: Preparation
    encoder: Encoder
    blend: Blend
    base_rate: Mean
    threshold: float
    # On the features that the model was trained on, so that a leak into them shows.
    train_auc: float
    interface: Interface | None = None
    # What the audit found, if it ran before the model was saved.
    leaks: list[str] = field(default_factory=list)
    # How many rows' worth of evidence chose the threshold, if its goal is a share.
    threshold_rows: float | None = None
    # Its figures on rows that were held out, in words, if they were known when it was saved.
    quality: str | None = None
    # Of its training rows, to notice drift by. An older model has none, nor has one of very few rows.
    profile: Profile | None = None
    # Those of the train stage, for the report.
    warnings: list[str] = field(default_factory=list)
    # What auto.minutes chose, in words. The settings hold that choice in its place.
    budget: str | None = None
    # The numbers behind `quality`, if its own training table was validated in folds.
    figures: Figures | None = None
    # Each column's share of how far the training rows' scores move. An older model has only its profile's reliance.
    column_shares: dict[str, float] | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        return read_archive(cls, path)

    @property
    def task(self) -> Task:
        return self.blend.task

    @property
    def columns(self) -> list[str]:
        """The user's columns that training read."""
        return self.preparation.preparer.schema.names

    @cached_property
    def unused(self) -> set[str]:
        """The columns that made no feature, such as constants and row numbers. New rows may lack them."""
        preparer = self.preparation.preparer
        keys = [*(preparer.groups.columns if preparer.groups else []), *filter(None, [self.preparation.data.time])]
        used = {name for feature in self.encoder.features for name in feature.sources}
        used |= set(self.preparation.history.schema.names if self.preparation.history else [])
        used |= set(self.preparation.related.rows.schema.names if self.preparation.related else [])
        return set(self.columns) - used - set(original_columns(keys, preparer.derived))

    def completed(self, table: Table) -> Table:
        """Add the absent unused columns as blanks.

        Labelled rows are known again by all their cells, so the rest stay.
        """
        return table.with_blank([name for name in self.unused if not match(name, table.names, table.origin.name)])

    def rows(self, table: Table) -> Rows:
        return self.preparation.with_history(self.preparation.preparer.transform(table.with_blank(self.unused)), table)

    def told(self, log: Table) -> "Model":
        """A copy that knows the log's events, and their outcomes if the log has the target."""
        history, labels = self.preparation.history, self.preparation.labels
        if history is None:
            raise CatleafError(
                f"This model has no history features, so {log.origin.name} would change nothing. "
                "Leave the history out, or fit with a label delay (--label-delay)."
            )
        return replace(self, preparation=replace(self.preparation, history=told(history, log, labels)))

    def given(self, stored: Stored, at: str | None = None) -> "Model":
        """A copy that has read its related tables. Rows with no time are then as of `at`, or of the tables' end."""
        if (related := self.preparation.related) is None:
            raise CatleafError(
                "This model was fitted without related tables. Leave --related out, or fit it with them."
            )
        return replace(self, preparation=replace(self.preparation, related=opened(related, stored, at)))

    def joined(self, table: Table) -> Table:
        """Add what new rows take from their parents in related tables. Every table to score goes through this."""
        related = self.preparation.related
        return related.joined(as_of(related, table)) if related else table

    @cached_property
    def reasons(self) -> Reasons:
        return Reasons(self.preparation.preparer, self.encoder)

    def predictions(self, rows: Rows) -> np.ndarray:
        return predictions(self.encoder, self.blend, rows)

    def calibrated(self, coverage: float) -> ConformalIntervals:
        """The model's conformal intervals, or an error that says why it has none."""
        if self.task.name != "regression":
            raise CatleafError("A prediction interval (--interval) is for a number, and this model predicts classes.")
        if not 0 < coverage < 1:
            raise CatleafError(f"An interval cannot cover {coverage:g} of the rows. Give a share, such as 0.9.")
        if (intervals := self.blend.intervals) is None:
            raise CatleafError("This model had too few rows to calibrate prediction intervals. Fit it on more.")
        if intervals.unchecked:
            warn(
                "The model was updated with too few rows to check its prediction intervals, so they may cover less "
                "than asked. Update it with 100 rows or more at once, or fit it again."
            )
        return intervals

    def intervals(self, rows: Rows, coverage: float) -> np.ndarray:
        """Each row's prediction interval, of shape (rows, 2)."""
        intervals, batches = self.calibrated(coverage), _batches(self.encoder, rows)
        return np.concatenate([intervals.interval(batch, self.blend.predictions(batch), coverage) for batch in batches])

    def scored(self, examples: Examples) -> Scored:
        return scored_rows(self.encoder, self.blend, examples)

    def contributions(self, rows: Rows, exact: bool = True) -> np.ndarray:
        """Each whole column's share of each row's score, then the baseline, on the last axis."""
        batches = (
            (batch, Inputs(self.encoder, self.encoder.transform(batch))) for batch in in_batches(self.encoder, rows)
        )
        return self.reasons.by_whole(np.concatenate([self.contributions_of(*batch, exact) for batch in batches]))

    def contributions_of(self, rows: Rows, inputs: Inputs, exact: bool = True) -> np.ndarray:
        """Each reason's share, and then the baseline. `inputs` has the features of these rows."""
        return self.reasons.credited(self.blend.contributions(inputs, exact), rows)

    def importance(self, contributions: np.ndarray) -> dict[str, float]:
        """From some rows' contributions: each whole column's share of how far their scores move, largest first."""
        shares = contributions[..., :-1]
        movement = np.abs(shares - shares.mean(axis=0)).reshape(-1, shares.shape[-1]).mean(axis=0)
        movement /= movement.sum() or 1
        return {self.reasons.wholes[at]: float(movement[at]) for at in np.argsort(-movement, kind="stable")}


def predictions(encoder: Encoder, blend: Blend, rows: Rows) -> np.ndarray:
    return np.concatenate([blend.predictions(inputs) for inputs in _batches(encoder, rows)])


def scored_rows(encoder: Encoder, blend: Blend, examples: Examples) -> Scored:
    predicted, intervals = [], []
    for inputs in _batches(encoder, encoder.held_out(examples).rows):
        predicted.append(blend.predictions(inputs))
        if blend.intervals:
            with suppress(CatleafError):  # calibrated on too few rows
                intervals.append(blend.intervals.interval(inputs, predicted[-1], COVERAGE))
    return examples.scored(np.concatenate(predicted), np.concatenate(intervals) if intervals else None)


def in_batches(encoder: Encoder, rows: Rows) -> Iterator[Rows]:
    """Cut the rows into batches, so that the features of each fit in memory."""
    step = _BATCH_CELLS // len(encoder.features) + 1
    return (rows.take(slice(start, start + step)) for start in range(0, max(len(rows), 1), step))


def _batches(encoder: Encoder, rows: Rows) -> Iterator[Inputs]:
    return (Inputs(encoder, encoder.transform(batch)) for batch in in_batches(encoder, rows))


def ids_of(model: Model, table: Table) -> pa.Array | None:
    wanted = model.preparation.data.id
    name = wanted and match(wanted, table.names, table.origin.name)
    return table.column(name) if name else None
