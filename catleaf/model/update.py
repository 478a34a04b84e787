"""Refreshing a model with newly labelled rows. The trees stay as they are."""

import hashlib
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import log, quiet
from catleaf.core.errors import CatleafError, listing, plural, warn
from catleaf.features.encoder import Inputs
from catleaf.model.blend import Blend
from catleaf.model.conformal import MOST_ROWS
from catleaf.model.fitted import Model, ids_of, predictions
from catleaf.model.label_checks import doubt_about
from catleaf.model.online import has_leaf_weights, refreshed
from catleaf.model.preparation import Learnt, entities_of, some_columns
from catleaf.model.recalibration import Check
from catleaf.prepare.periods import as_times
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Seen
from catleaf.tables.table import Table
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks.classes import Classes
from catleaf.tasks.labels import Labels
from catleaf.tasks.quantity import in_unit
from catleaf.temporal.guards import learnt, warn_of_gaps

# Fewer rows may equal earlier ones by chance, and cannot test an update.
TELLING_ROWS = 20
_NEARLY_ALL = 0.9
# A loss that rises by less than the first share is no worse. Beyond the second it is, however few the rows.
_TOLERATED_RISE = (0.002, 0.05)
_SIGMAS = 2
# A batch with no row of an outcome of which the model expects this many has been filtered.
_MISSING_ROWS = 14


class AlreadyLearntError(CatleafError):
    """Its argument says where the rows came from, if that is known."""


@dataclass
class Update:
    """Some rows, prepared for one model. Nothing changes that model."""

    model: Model
    table: Table
    columns: Columns
    # As the model sees the rows now, and as it will once it knows their new levels and groups.
    before: Examples
    after: Examples
    grown: Preparer
    record: Learnt

    @classmethod
    def of(cls, model: Model, table: Table, y: np.ndarray, weight: np.ndarray) -> "Update":
        _require_updatable(model)
        preparer, keys = model.preparation.preparer, model.encoder.statistics.keys
        columns = preparer.columns(table := model.completed(table))
        rows = preparer.transform(table, columns)
        rows.entities = entities_of(table, model.preparation.data, columns)
        with quiet():  # the rows that it is about to leave out would pass for old ones
            rows = model.preparation.with_history(rows, table, y)
        before = Examples(rows, y, weight, table.records, task=model.task)
        keyed = {part.feature for key in keys for part in key.parts}
        linked = any(key.index is None for key in keys)
        preparer = preparer.extended(columns, keyed, linked, model.settings.prepare.max_key_rows)
        after = replace(before, rows=preparer.rows(columns))
        record = Learnt(table.origin.name, len(y), preparer.digest(columns, y), _checksum(ids_of(model, table)))
        return cls(model, table, columns, before, after, preparer, record)

    def without_repeats(self) -> "Update":
        """Drop the rows that the model has learnt, in whatever order and format. Another ID makes another row."""
        new, preparation = self.record, self.model.preparation
        for old in preparation.learnt:
            if (old.rows, old.digest) == (new.rows, new.digest) and (None in (old.ids, new.ids) or old.ids == new.ids):
                raise AlreadyLearntError(f", from {old.source}")
        if preparation.seen is None:
            return self
        found = preparation.seen.overlap(self.columns, self.before.y, ids_of(self.model, self.table), False)
        if found.share >= (_NEARLY_ALL if found.rows is None else 1):
            raise AlreadyLearntError("")
        if found.suspects is None:
            return self
        said = f"The model has already learnt {found} of {new.source}."
        # Leaving out new rows for having an old row's outcome would teach the model the opposite.
        if not found.fair or found.suspects.all():
            warn(f"{said} It cannot tell which, so they count twice and flatter the figures below. Give only new rows.")
            return self
        warn(f"{said} {found.left_out}")
        return replace(self._part(np.flatnonzero(~found.suspects)), record=new)

    def tested(self, rate: float, insist: str) -> Model:
        """The updated model, or the old one if learning the earlier rows makes it worse on the newest."""
        if history := self.model.preparation.history:
            warn_of_gaps(history, history.events(self.table, self.before.y), self.table.origin.name)
        count, updated = len(self.before), self.applied(rate)
        if count < TELLING_ROWS:
            log.info("%s cannot test an update, which takes %d", plural(count, "row"), TELLING_ROWS)
            return updated
        if doubt := doubt_about(self.model.scored(self.before)):
            warn(
                f"The model stays as it was, and learns nothing from the rows of {self.table.origin.name}: {doubt}. "
                f"Correct them, or insist with {insist}."
            )
            return self.model
        self._warn_of_missing_outcomes()
        trial, newest, columns = self._trial(rate)
        # The second has learnt these rows too, and fails only if its steps overshoot.
        for number, model in enumerate((trial, updated)):
            old, new, worse = _losses(self.model, model, newest, columns)
            change = f"log loss on the newest {len(newest):,} rows from {old:.4f} to {new:.4f}"
            if model.task.name == "regression":
                change = f"RMSE on the newest {len(newest):,} rows from {in_unit(old**0.5)} to {in_unit(new**0.5)}"
            if worse:
                but = ", but for its history" * bool(history)
                warn(
                    f"The update would take the {change}, so the model stays as it was{but}. "
                    f"Fit it again on all rows, lower the rate, or insist with {insist}."
                )
                if (check := _check(self.model, newest, columns)) and not check.passes:
                    warn(f"As it is, {check}. Fit the model again to calibrate them.")
                if not history:
                    return self.model
                # What has happened is so whether or not the weights should move.
                preparation = replace(self.model.preparation, history=updated.preparation.history)
                return replace(self.model, preparation=preparation)
            if not number:
                log.info("learning the earlier rows takes the %s", change)
        return _recalibrated(updated, trial, newest, columns)

    def forced(self, rate: float, remember: bool = True) -> Model:
        """The updated model, untested. A number's intervals are still checked."""
        updated = self.applied(rate, remember)
        checkable = updated.blend.intervals and len(self.before) >= TELLING_ROWS
        return _recalibrated(updated, *self._trial(rate)) if checkable else updated

    def applied(self, rate: float, remember: bool = True) -> Model:
        """Learn the rows: first the weights, on statistics that hold none of their labels, and then the statistics."""
        model, blend = self.model, self.model.blend
        if rate and has_leaf_weights(blend):
            blend = _with_moved_leaves(model, self.before, rate)
        blend = replace(blend, intervals=blend.intervals and replace(blend.intervals, unchecked=True))
        preparation = replace(model.preparation, preparer=self.grown)
        if history := preparation.history:
            preparation.history = learnt(history, history.events(self.table, self.before.y))
        if remember:
            known = preparation.seen
            names = known.columns if known else self.grown.schema.names
            more = Seen.of(names, self.columns, self.before.y, ids_of(model, self.table))
            preparation.learnt, preparation.seen = [*preparation.learnt, self.record], known + more if known else more
        encoder, profile = model.encoder.updated(self.after), model.profile
        if profile:
            # The old statistics hold none of these rows' labels, so these scores are like those of later rows.
            old, new = (predictions(model.encoder, scorer, self.before.rows) for scorer in (model.blend, blend))
            profile = profile.plus(self.columns, self.grown, old, new)
        return replace(model, preparation=preparation, encoder=encoder, blend=blend, profile=profile)

    def _trial(self, rate: float) -> tuple[Model, Examples, Columns]:
        """A model that has learnt the earlier rows, and the newest rows."""
        count = len(self.before)
        earlier, newest = map(np.sort, np.split(self._order(), [count - max(count // 4, min(count // 2, 50))]))
        columns = {name: values.take(newest) for name, values in self.columns.items()}
        return self._part(earlier).applied(rate, remember=False), self.before.take(newest), columns

    def _warn_of_missing_outcomes(self) -> None:
        model, y = self.model, self.before.y
        if not isinstance(labels := model.preparation.labels, Labels | Classes):
            return
        if (present := np.bincount(y, minlength=len(labels.names)) > 0).all():
            return
        expected = model.predictions(self.before.rows).sum(axis=0)
        expected = expected if model.task.width > 1 else np.array([len(y) - expected, expected])
        if missing := [labels.names[at] for at in np.flatnonzero(~present & (expected > _MISSING_ROWS))]:
            have = "have one outcome" if present.sum() == 1 else "are of other classes"
            warn(
                f"All {len(y):,} new rows {have}, so the update leans the model away from {listing(missing)}, and its "
                "test cannot show that. If such rows were left out, go back to the old model and add them."
            )

    def _part(self, rows: np.ndarray) -> "Update":
        with quiet():
            return Update.of(self.model, self.table.take(rows), self.before.y[rows], self.before.weight[rows])

    def _order(self) -> np.ndarray:
        """The rows, oldest first: by the time column, or else as in the file, unless that is sorted by the outcome."""
        y, times = self.before.y, self._times()
        steps = np.diff(y)[y[1:] != y[:-1]]
        in_blocks = y.dtype.kind != "f" and len(steps) == len(np.unique(y)) - 1
        by_outcome = len(steps) and (in_blocks or (steps > 0).all() or (steps < 0).all())
        order = np.random.RandomState(0).permutation(len(y)) if by_outcome else np.arange(len(y))
        if times is not None and is_text(times):
            times = as_times(times)
        return order if times is None else np.asarray(order[pc.sort_indices(times.take(order)).to_numpy()])

    def _times(self) -> pa.Array | None:
        data = self.model.preparation.data
        if not data.time or data.time in self.columns:
            return self.columns.get(data.time or "")
        # The model does not learn from it, so the new rows may lack it.
        with quiet(), suppress(CatleafError):
            schema, _ = Schema.fit(self.table, original_columns([data.time], data.derived))
            return some_columns(self.table, schema, data, [data.time])[data.time]
        return None


def _rows(model: Model, newest: Examples, columns: Columns) -> Rows:
    """The newest rows in this model's codes. It may know more levels than the one that prepared them."""
    rows = model.preparation.preparer.rows(columns)
    return replace(rows, history=newest.rows.history, history_features=newest.rows.history_features)


def _check(model: Model, newest: Examples, columns: Columns) -> Check | None:
    if (intervals := model.blend.intervals) is None:
        return None
    some = np.random.RandomState(0).permutation(len(newest))[:MOST_ROWS]
    inputs = Inputs(model.encoder, model.encoder.transform(_rows(model, newest, columns).take(some)))
    y, predicted = newest.y[some], model.blend.predictions(inputs)
    return Check(intervals, y, (y - predicted) / intervals.sizes(inputs, predicted))


def _recalibrated(updated: Model, trial: Model, newest: Examples, columns: Columns) -> Model:
    check = _check(trial, newest, columns)
    return replace(updated, blend=replace(updated.blend, intervals=check.recalibrated())) if check else updated


def _losses(old: Model, new: Model, newest: Examples, columns: Columns) -> tuple[float, float, bool]:
    """Each model's loss, and whether the new one's is higher by more than the luck of the rows."""
    predicted = (model.predictions(_rows(model, newest, columns)) for model in (old, new))
    before, after = (old.task.row_losses(newest.y, prediction) for prediction in predicted)
    weight = newest.weight / newest.weight.sum()
    loss, rise = float(weight @ before), float(weight @ (after - before))
    error = math.sqrt(np.square(weight * (after - before - rise)).sum())
    least, most = (share * loss for share in _TOLERATED_RISE)
    return loss, loss + rise, rise > np.clip(_SIGMAS * error, least, most)


def _require_updatable(model: Model) -> None:
    if any(statistic.lookup is not None for statistic in model.encoder.statistics.fitted):
        raise CatleafError(f"A model with loo.encoder={model.settings.loo.encoder} cannot be updated. Fit it again.")
    if not (model.encoder.statistics.keys or has_leaf_weights(model.blend) or model.preparation.history):
        raise CatleafError(
            f"This model ({model.blend.summary}) has neither leaf weights nor target statistics to update. "
            "Fit it again on all rows, or use encode.method=leaf."
        )


def _with_moved_leaves(model: Model, examples: Examples, rate: float) -> Blend:
    """The blend, in which each row has moved the trees that score it."""
    blend, encoder = model.blend, model.encoder
    if blend.newcomers and encoder.newcomer:
        (new,) = encoder.newcomer.transform(examples.rows)
        # Under the leaf method they are xgboost's own boosters, whichever engine grew the leaves.
        blend = replace(blend, newcomers=refreshed(blend.newcomers, encoder, examples.take(new), rate, 1.0))
        examples = examples.take(~new)
    return refreshed(blend, encoder, examples, rate, _hessian_per_cover(model))


def _hessian_per_cover(model: Model) -> float:
    gb, trees = model.settings.gb, model.blend.trees
    covers_count_rows = gb.engine == "sklearn" or gb.objective == "squared"
    of_rows = model.encoder.trees and trees and not trees.on_leaves and covers_count_rows
    return model.task.typical_hessian(model.base_rate) if of_rows else 1.0


def _checksum(ids: pa.Array | None) -> str | None:
    if ids is None:
        return None
    return hashlib.sha256("\n".join(as_keys(ids).fill_null("").sort().to_pylist()).encode()).hexdigest()
