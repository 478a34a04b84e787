"""Refreshing a model with newly labelled rows. The trees stay as they are."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import log, quiet
from catleaf.core.errors import CatleafError, plural, quote, warn
from catleaf.features.encoder import Inputs
from catleaf.model.blend import Blend
from catleaf.model.conformal import MOST_ROWS, unbroken
from catleaf.model.fitted import Model, ids_of, predictions
from catleaf.model.label_checks import Forecast, rare_errors
from catleaf.model.online import has_leaf_weights, refreshed
from catleaf.model.preparation import Learnt, entities_of, labelled_rows, some_columns
from catleaf.model.recalibration import Check
from catleaf.model.update_loss import Losses, bystanders
from catleaf.prepare.periods import as_times
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Seen
from catleaf.tables.table import Table, match
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Target
from catleaf.temporal.guards import learnt, warn_of_gaps

# Fewer rows may equal earlier ones by chance, and cannot test an update.
TELLING_ROWS = 20
_NEARLY_ALL = 0.9
_PARTS = 4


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
        if (level := model.encoder.level) and level.key:
            keys = [*keys, level.key]
        keyed = {column for key in keys for column in key.columns}
        linked = any(key.index is None for key in keys)
        preparer = preparer.extended(columns, keyed, linked, model.settings.prepare.max_key_rows)
        after = replace(before, rows=preparer.rows(columns))
        record = Learnt(table.origin.name, len(y), preparer.digest(columns, y), _checksum(ids_of(model, table)))
        return cls(model, table, columns, before, after, preparer, record)

    @classmethod
    def of_table(cls, model: Model, table: Table, labels: Target, weight: np.ndarray | None = None) -> "Update":
        """Prepare a table's labelled rows. A history gets all its rows as events, with no outcomes yet."""
        related = model.preparation.related
        if related and (time := related.rows.time) and not match(time, table.names, table.origin.name):
            raise CatleafError(
                f"{table.origin.name} has no column {quote(time)}, so its rows would see the events that made their "
                "labels. Add each row's time."
            )
        table = model.joined(table)
        if model.preparation.history:
            model = model.told(table.with_blank([table.find(labels.target, "the target")]))
        return cls.of(model, *labelled_rows(labels, table, model.preparation.weights, weight))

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
        return self.without(found.suspects)

    def without(self, left_out: np.ndarray) -> "Update":
        """Leave out the marked rows. The model will still know the whole file again."""
        return replace(self._part(np.flatnonzero(~left_out)), record=self.record)

    def place(self, rows: np.ndarray) -> str:
        """Where some of the rows lie in their file, in words."""
        if len(rows) == len(self.table):
            return f"its {plural(len(rows), 'row')}"
        first, last = (self.table.origin.locate(int(self.table.records[row])) for row in (rows.min(), rows.max()))
        return f"{len(rows):,} of its rows, from {first} to {last}"

    def tested(self, rate: float, insist: str, forecast: Forecast) -> Model | None:
        """The updated model, unless it would be worse. Then only a history changes, and without one this is None."""
        if history := self.model.preparation.history:
            warn_of_gaps(history, history.events(self.table, self.before.y), self.table.origin.name)
        updated, (trial, newest, columns) = self.applied(rate), self._trial(rate)
        if not (harm := self._harm(forecast, trial, updated)):
            return _recalibrated(updated, trial, newest, columns)
        warn(
            f"The update would take the {harm}, so the model stays as it was{', but for its history' * bool(history)}. "
            f"Check the rows, fit it again on all rows, lower the rate, or insist with {insist}."
        )
        if (check := _check(self.model, newest, columns)) and not check.passes:
            warn(f"As it is, {check}. Fit the model again to calibrate them.")
        # What has happened is so whether or not the weights should move.
        preparation = replace(self.model.preparation, history=updated.preparation.history)
        return replace(self.model, preparation=preparation) if history else None

    def _harm(self, forecast: Forecast, trial: Model, updated: Model) -> str | None:
        """Say which loss would rise: that of the newest rows, or that of a part which the others contradict."""
        newest, old = self._split()[1], self.model.predictions(self.before.rows)
        # By the new weights alone, since the new statistics hold these rows' own labels.
        new = predictions(self.model.encoder, updated.blend, self.before.rows)
        tried = trial.predictions(_rows(trial, self.before.take(newest), _cells(self.columns, newest)))
        # The second has learnt these rows too, and fails only if its steps overshoot.
        on_newest = [Losses.of(forecast.take(newest), old[newest], each) for each in (tried, new[newest])]
        where = f"the newest {len(newest):,} rows"
        rare = rare_errors(forecast)
        # Whether a moved level suits the next few rows is luck, so errors of the usual size are followed untried.
        for losses in on_newest[bool(self.model.encoder.level) and not rare.any() :]:
            if losses.have_risen:
                return losses.on(where)
        for part in np.array_split(self.order(), _PARTS):
            if (losses := Losses.of(forecast.take(part), old[part], new[part])).have_risen_far(forecast.leeway):
                return losses.on(f"{self.place(part)},")
        # Only the trial shows what the statistics and a level have learnt.
        for among, after in (np.arange(len(old)), new), (newest, tried):
            rows, before = forecast.take(among), old[among]
            if len(usual := bystanders(rows, rare[among], before, after)):
                losses = Losses.of(rows.take(usual), before[usual], after[usual])
                if losses.have_risen_far(forecast.leeway):
                    return losses.on(f"{plural(len(usual), 'row')} whose labels are as expected")
        log.info("learning the earlier rows takes the %s", on_newest[0].on(where))
        return None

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
        blend = replace(blend, bounds=blend.bounds and unbroken(blend.bounds, self.before.y))
        if intervals := blend.intervals:
            blend.intervals = replace(intervals, bounds=unbroken(intervals.bounds, self.before.y), unchecked=True)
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
        earlier, newest = self._split()
        return self._part(earlier).applied(rate, remember=False), self.before.take(newest), _cells(self.columns, newest)

    def _split(self) -> list[np.ndarray]:
        """The earlier rows, and the newest."""
        count = len(self.before)
        return list(map(np.sort, np.split(self.order(), [count - max(count // 4, min(count // 2, 50))])))

    def _part(self, rows: np.ndarray) -> "Update":
        with quiet():
            return Update.of(self.model, self.table.take(rows), self.before.y[rows], self.before.weight[rows])

    def order(self) -> np.ndarray:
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


def _cells(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: values.take(rows) for name, values in columns.items()}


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
    if check is None or updated.blend.intervals is None:
        return updated
    intervals = replace(check.recalibrated(), bounds=updated.blend.intervals.bounds)
    return replace(updated, blend=replace(updated.blend, intervals=intervals))


def _require_updatable(model: Model) -> None:
    if any(statistic.lookup is not None for statistic in model.encoder.statistics.fitted):
        raise CatleafError(f"A model with loo.encoder={model.settings.loo.encoder} cannot be updated. Fit it again.")
    encoder = model.encoder
    if not (encoder.statistics.keys or encoder.level or has_leaf_weights(model.blend) or model.preparation.history):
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
