"""Refreshing a model with newly labelled rows. The trees stay as they are."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from catleaf.model.fitted import Model
from catleaf.model.online import has_leaf_weights, refreshed
from catleaf.prepare.preparation import Learnt
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Examples
from catleaf.runtime.errors import CatleafError
from catleaf.tables.keys import as_keys
from catleaf.tables.table import Table, match

_RECORDS_HESSIANS = ("xgboost", "logistic")


@dataclass
class Update:
    """Some rows, prepared for one model. Nothing changes that model."""

    model: Model
    # As the model sees the rows now, and as it will once it knows their new levels and groups.
    before: Examples
    after: Examples
    grown: Preparer
    record: Learnt

    @classmethod
    def of(cls, model: Model, table: Table, y: np.ndarray, weight: np.ndarray) -> "Update":
        _require_updatable(model)
        preparer, keys = model.preparation.preparer, model.encoder.statistics.keys
        table = table.with_blank([name for name in model.unused if not match(name, table.names, table.origin.name)])
        columns = preparer.columns(table)
        before = Examples(preparer.transform(table, columns), y, weight, table.records, task=model.task)
        keyed = {part.feature for key in keys for part in key.parts}
        linked = any(key.index is None for key in keys)
        preparer = preparer.extended(columns, keyed, linked, model.settings.prepare.max_key_rows)
        after = replace(before, rows=preparer.rows(columns))
        record = Learnt(table.origin.name, len(y), preparer.digest(columns, y), _ids(model, table))
        return cls(model, before, after, preparer, record)

    @property
    def repeats(self) -> Learnt | None:
        """The earlier batch with just these rows, in whatever order and format."""
        new = self.record
        same = (old for old in self.model.preparation.learnt if (old.rows, old.digest) == (new.rows, new.digest))
        return next((old for old in same if None in (old.ids, new.ids) or old.ids == new.ids), None)

    def applied(self, rate: float, remember: bool = True) -> Model:
        """The weights learn first, on statistics that hold none of these rows' labels. Then the rows join those."""
        model, blend = self.model, self.model.blend
        if rate and has_leaf_weights(blend):
            blend = refreshed(blend, model.encoder, self.before, rate, _hessian_per_cover(model))
        learnt = model.preparation.learnt + [self.record] * remember
        preparation = replace(model.preparation, preparer=self.grown, learnt=learnt)
        return replace(model, preparation=preparation, encoder=model.encoder.updated(self.after), blend=blend)


def _require_updatable(model: Model) -> None:
    if any(statistic.lookup is not None for statistic in model.encoder.statistics.fitted):
        raise CatleafError(f"A model with loo.encoder={model.settings.loo.encoder} cannot be updated. Fit it again.")
    if not model.encoder.statistics.keys and not has_leaf_weights(model.blend):
        raise CatleafError(
            f"This model ({model.blend.summary}) has neither leaf weights nor target statistics to update. "
            "Fit it again on all rows, or use encode.method=leaf."
        )


def _hessian_per_cover(model: Model) -> float:
    gb, trees = model.settings.gb, model.blend.trees
    of_rows = model.encoder.trees and trees and not trees.on_leaves and (gb.engine, gb.objective) != _RECORDS_HESSIANS
    return float(model.task.hessian(model.base_rate)) if of_rows else 1.0


def _ids(model: Model, table: Table) -> str | None:
    wanted = model.preparation.data.id
    if not wanted or not (own := match(wanted, table.names, table.origin.name)):
        return None
    return hashlib.sha256("\n".join(as_keys(table.column(own)).fill_null("").sort().to_pylist()).encode()).hexdigest()
