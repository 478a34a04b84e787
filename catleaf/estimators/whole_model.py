"""What the classifiers and the regressor share: fitting, refreshing and explaining a whole model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, column_or_1d

from catleaf.core.console import quiet, recorded_warnings
from catleaf.core.errors import CatleafError, warn
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import ReadOptions, Refresh, Settings
from catleaf.database.linked import Database
from catleaf.estimators.held_rows import HeldRows
from catleaf.estimators.inputs import Labelled, TableEstimator, labelled, log_table
from catleaf.estimators.insight import NOT_VALIDATED, importances, model_card, quality_of, report_of, report_of_held
from catleaf.estimators.related import checked_places, rows_from_events, with_related_state
from catleaf.evaluate.report.notebook import Quality, Report, ShownDrift
from catleaf.inference.explain import class_asked_for, shares_of_rows
from catleaf.inference.records import FEW_RECORDS, RecordScorer
from catleaf.inference.score import drift_of, options_for, with_related
from catleaf.model.drift.findings import Drift
from catleaf.model.fitted import Interface, Model
from catleaf.model.update import TELLING_ROWS, AlreadyLearntError, Update
from catleaf.pipeline.local.fit import Fit, fit_table
from catleaf.pipeline.local.update import updated_safely
from catleaf.prepare.rows import Rows
from catleaf.tables.frames import as_table, rows_of
from catleaf.tables.table import Table

_NO_ROWS = "does not hold its training rows: it was loaded, copied or updated, or validate was False"


class WholeModel(TableEstimator):
    validate: bool | None
    _held: HeldRows | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The training rows get into no pickle and no copy."""
        return {name: value for name, value in super().__getstate__().items() if name != "_held"}

    def __dir__(self) -> list[str]:
        """scikit-learn reads every attribute to list them, and again for its diagram, which must not validate."""
        measured = self.__sklearn_is_fitted__() and bool(self._model.quality)
        return [name for name in object.__dir__(self) if (measured if name == "validation_" else hasattr(self, name))]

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
        settings = given.described_in(settings)
        others = None if unlabelled is None else as_table(unlabelled, options=data.read, name="unlabelled")
        interface = self._interface(given)
        model, held = self._fitted(given.table, settings, unlabelled=others, weight=given.weight, database=database)
        model.interface, self._held = interface, held
        self._adopt(model)
        if self.validate:
            self._measure_or_warn()
            if held and not held.failure and not model.quality:
                warn("There are too few rows to validate the model.")
        return self

    def _fitted(self, table: Table, settings: Settings, **for_prepare: Any) -> tuple[Model, HeldRows | None]:
        if not isinstance(self.validate, bool | np.bool_ | None):
            raise CatleafError(f"validate is {self.validate!r}. Make it True, False or None.")
        fits: list[Fit] = []
        failure = None
        try:
            with recorded_warnings() as said:
                fit_table(table, settings, validate=bool(self.validate), keep=fits.append, **for_prepare)
        except CatleafError as error:
            if not fits:
                raise
            failure = str(error)
        if self.validate is not None and not self.validate:
            return fits[0].model, None
        held = HeldRows.of(fits[0], settings, said)
        held.tried, held.failure = bool(self.validate), failure
        return fits[0].model, held

    def _measure_or_warn(self) -> None:
        try:
            if self._held:
                self._held.measure(self._model)
        except CatleafError as error:
            warn(str(error))
        except Exception as error:  # such as a lack of memory, which is no reason to lose the model
            warn(f"The model could not be validated. {error!r}")

    def _measure_for_saving(self) -> None:
        """Under a time budget, which the fit has spent, the folds are refitted only if the user asks."""
        if not self._model.budget:
            self._measure_or_warn()

    @property
    def validation_(self) -> Quality:
        """The validated figures, under the keys of ``catleaf fit --json``. They print as a few lines.

        The first reading refits the model in folds, unless ``validate=True``, ``report`` or ``save`` has done so.
        """
        check_is_fitted(self)
        try:
            if self._held:
                self._held.measure(self._model)
        except CatleafError as error:
            raise AttributeError(f"This model has no validation_. {error}") from None
        if self._model.quality:
            return quality_of(self._model)
        if self._held:
            raise AttributeError("This model has no validation_, as it was fitted on too few rows.")
        raise AttributeError(f"This model has no validation_, and {_NO_ROWS}. {NOT_VALIDATED}.")

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far the training rows' scores move, in the order of ``feature_names_in_``."""
        check_is_fitted(self)
        if (shares := importances(self._model, self._input_names())) is None:
            raise AttributeError("This model's file has no record of feature_importances_. Fit it again.")
        return shares

    def report(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, history: Any = None, related: Any = None
    ) -> Report:
        """Make the page of ``catleaf fit --report``. A notebook shows it, and its ``write_html`` saves it.

        With no X and y, it reports on the training rows: it refits in folds and fits the baselines, which takes longer
        than ``fit`` did. A model that no longer holds those rows, such as a loaded one, needs them as X and y.
        Given other labelled rows, it measures the model on those that it has not learnt, as ``catleaf evaluate`` does.
        The result also has the figures, as ``validation_`` does. ``history`` and ``related`` are as in ``predict``.
        """
        check_is_fitted(self)
        held = self._held
        of_held_rows = (lambda: report_of_held(self._model, held)) if held else None
        if X is None and y is not None:
            raise CatleafError("report was given y but no X. Pass both, or neither for the training rows.")
        if X is None and related is None and of_held_rows:
            return of_held_rows()
        model, options = self._informed(related), options_for(self._model, ReadOptions())
        model = model if history is None else model.told(log_table(history, options))
        assert model.interface is not None
        with quiet():
            settings = self._settings()
        if X is None:
            if not settings.labels.events:
                why = "was given related tables but no rows" if self._held else _NO_ROWS
                raise CatleafError(f"This model {why}. Give report the training X and y, or new ones.")
            X, y = rows_from_events(self._database(settings, related), settings)
        table, labels = self._scoring_table(X, options), model.preparation.labels
        table = replace(table, cells=table.cells.select([name for name in table.names if name != labels.target]))
        y = None if y is None else pd.Series(column_or_1d(np.asarray(y), warn=True), name=labels.target)
        given = labelled(table, y, sample_weight, None, labels, model.interface.weight_scale)
        database = partial(self._database, settings, related)
        return report_of(model, given, given.described_in(settings), database, of_held_rows)

    def _database(self, settings: Settings, related: Any) -> Database | None:
        return None

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """scikit-learn's diagram and, once fitted, the model's quality and strongest columns."""
        diagram = super()._repr_html_
        return lambda: str(diagram()) + self._card()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        forms: dict[str, str] = super()._repr_mimebundle_(**options)
        return {kind: form + self._card() if kind == "text/html" else form for kind, form in forms.items()}

    def _card(self) -> str:
        can_be_validated = self._held is not None and not self._held.tried
        return model_card(self._model, can_be_validated) if self.__sklearn_is_fitted__() else ""

    def _refresh(self, X: Any, y: Any, sample_weight: Any, rate: float, force: bool, related: Any) -> Self:
        rate = check(Refresh, {"rate": rate}, "partial_fit").rate
        if not self.__sklearn_is_fitted__():
            return self._fit(X, y, sample_weight, related=related)
        model = self._informed(related)
        assert model.interface is not None
        table = self._scoring_table(X, options_for(model, ReadOptions()))
        given = labelled(table, y, sample_weight, None, model.preparation.labels, model.interface.weight_scale)
        update = Update.of_table(model, given.table, given.labels, given.weight)
        self._held = None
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
        It prints as a few lines, and a notebook shows it as a table.
        """
        model, table = self._told(X, history, related)
        return ShownDrift(**vars(drift_of(model, [table])))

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
