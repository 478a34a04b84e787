"""What the classifiers and the regressor share: fitting, refreshing and explaining a whole model."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from catleaf.core.errors import CatleafError, warn
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import ReadOptions, Refresh, Settings
from catleaf.database.linked import Database
from catleaf.estimators.inputs import Labelled, TableEstimator, labelled, log_table
from catleaf.estimators.related import checked_places, with_related_state
from catleaf.inference.explain import class_asked_for, shares_of_rows
from catleaf.inference.records import FEW_RECORDS, RecordScorer
from catleaf.inference.score import drift_of, options_for, with_related
from catleaf.model.drift.findings import Drift
from catleaf.model.fitted import Interface, Model
from catleaf.model.update import TELLING_ROWS, AlreadyLearntError, Update
from catleaf.pipeline.local.fit import fit_table
from catleaf.pipeline.local.update import updated_safely
from catleaf.prepare.rows import Rows
from catleaf.tables.frames import as_table, rows_of
from catleaf.tables.table import Table


class WholeModel(TableEstimator):
    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _interface(self, given: Labelled) -> Interface:
        return Interface(self._input_names(), hasattr(self, "feature_names_in_"), weight_scale=given.weight_scale)

    def _fit(self, X: Any, y: Any, sample_weight: Any, unlabelled: Any = None, related: Any = None) -> Self:
        if related is not None:
            raise CatleafError(f"{type(self).__name__} takes no related tables. Use CatLeafClassifier.")
        return self._learn(self._settings(), X, y, sample_weight, unlabelled)

    def _learn(
        self, settings: Settings, X: Any, y: Any, sample_weight: Any, unlabelled: Any, database: Database | None = None
    ) -> Self:
        data = settings.data
        table = self._training_table(X, data.read)
        given = labelled(table, y, sample_weight, data.positive, task=data.task or "classes")
        settings = settings.model_copy(update={"datasets": {settings.dataset: given.described(data)}})
        others = None if unlabelled is None else as_table(unlabelled, options=data.read, name="unlabelled")
        interface = self._interface(given)
        model = fit_table(given.table, settings, unlabelled=others, weight=given.weight, database=database).model
        model.interface = interface
        return self._adopt(model)

    def _refresh(self, X: Any, y: Any, sample_weight: Any, rate: float, force: bool, related: Any) -> Self:
        rate = check(Refresh, {"rate": rate}, "partial_fit").rate
        if not self.__sklearn_is_fitted__():
            return self._fit(X, y, sample_weight, related=related)
        model = self._informed(related)
        assert model.interface is not None
        table = self._scoring_table(X, options_for(model, ReadOptions()))
        given = labelled(table, y, sample_weight, None, model.preparation.labels, model.interface.weight_scale)
        update = Update.of_table(model, given.table, given.labels, given.weight)
        # A stream of single rows must not grow the model's record.
        remember = len(given.y) >= TELLING_ROWS
        if force:
            return self._adopt_update(update.forced(rate, remember))
        try:
            update = update.without_repeats() if remember else update
        except AlreadyLearntError:
            warn("partial_fit was given rows that the model has already learnt, and has passed over them.")
            return self
        return self._adopt_update(updated_safely(update, rate, "force=True", remember)[0] or model)

    def _adopt_update(self, updated: Model) -> Self:
        """Tables that were given for one call are not kept."""
        own = self._model.preparation.related
        return self._adopt(with_related_state(updated, database=own and own.database))

    def _adopt(self, model: Model) -> Self:
        self._model: Model = model
        self._records = RecordScorer(model)
        validation = filter(None, [model.preparation.validation.reason, model.budget])
        self.decisions_, self.leaks_ = [*model.encoder.decisions, *validation, model.blend.summary], model.leaks
        return self

    def predict_records(
        self,
        records: Sequence[Mapping[str, Any]],
        *,
        interval: float | None = None,
        reasons: int = 0,
        related: Any = None,
    ) -> list[dict[str, Any]]:
        """Score a list of dicts from column name to value, with no data frame. This is the quick way for one row.

        Each answer is a dict with the columns and the numbers of ``catleaf predict``. None is a missing value.
        A record that cannot be read raises a ``RecordError``, which has its ``index`` and the ``field``.

        Parameters
        ----------
        interval : float, optional
            For a number: add the ends of the prediction interval that covers this share.
        reasons : int
            Add ``explanation``, a dict with this many reasons, in the columns of ``catleaf explain``.
        related : optional
            A later copy of the related tables, which is read for this call.
        """
        model = self._informed(related)
        scorer = self._records if related is None else RecordScorer(model, self._records.compiled)
        return scorer.score(records, interval, reasons)

    def drift(self, X: Any, history: Any = None, *, related: Any = None) -> Drift:
        """Compare new rows with the training rows, as ``catleaf drift`` does. ``predict`` does not.

        The result has ``drifted``, and ``findings``, each with a ``column``, a ``kind`` and a ``message``.
        """
        model, table = self._told(X, history, related)
        return drift_of(model, [table])

    def _scoring_table(self, X: Any, options: ReadOptions) -> Table:
        return self._new_table(X, options)

    def _takes_columns(self, names: list[Any]) -> bool:
        """Whether a data frame's columns are read by these names, with nothing to check or to warn of."""
        return hasattr(self, "feature_names_in_") and names == self.feature_names_in_.tolist()

    def _predictions(self, X: Any, history: Any, related: Any) -> np.ndarray:
        asked_before = self.__sklearn_is_fitted__() and self._records.compiled.was_asked
        as_it_is = history is None and related is None
        if asked_before and as_it_is and isinstance(X, pd.DataFrame) and 0 < len(X) <= FEW_RECORDS:
            names, cells = X.columns.tolist(), rows_of(X)
            if self._takes_columns(names) and (few := self._records.of_cells(names, cells, "X")) is not None:
                return few
        rows = self._rows(X, history, related)
        return self._records.compiled.if_worthwhile(rows)

    def _rows(self, X: Any, history: Any = None, related: Any = None) -> Rows:
        model, table = self._told(X, history, related)
        return model.rows(table)

    def _told(self, X: Any, history: Any, related: Any) -> tuple[Model, Table]:
        model = self._informed(related)
        options = options_for(model, ReadOptions())
        model = model if history is None else model.told(log_table(history, options))
        return model, model.joined(self._scoring_table(X, options))

    def _informed(self, related: Any) -> Model:
        """The model with these related tables, or else with its own."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if related is None:
            return self._own_model()
        return with_related(self._model, checked_places(related), ReadOptions())

    def _own_model(self) -> Model:
        return self._model

    def _explain(self, X: Any, history: Any, related: Any, label: Any = None) -> pd.DataFrame:
        rows, model = self._rows(X, history, related), self._model
        shares = shares_of_rows(model, rows, class_asked_for(model, None if label is None else str(label), "label"))
        index = X.index if hasattr(X, "iloc") else None
        return pd.DataFrame(shares, columns=[*model.reasons.wholes, "(baseline)"], index=index)
