"""The arguments of CatLeafClassifier and CatLeafRegressor, and the settings that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError, listing, quote, warn
from catleaf.core.settings.params import input_dir, settings_for_fit
from catleaf.core.settings.sections import Dataset, Labelling, ReadOptions, Settings
from catleaf.core.settings.values import date_as_text
from catleaf.database.linked import Database
from catleaf.estimators.discreet import discreet
from catleaf.estimators.inputs import seed_of
from catleaf.estimators.related import (
    Config,
    Length,
    as_frame,
    opened_database,
    rows_from_events,
    with_related_state,
)
from catleaf.estimators.whole_model import WholeModel
from catleaf.inference.records import RecordScorer
from catleaf.inference.score import identifiers, predicted, table_for
from catleaf.model.fitted import Model
from catleaf.tables.frames import as_table, is_frame
from catleaf.tables.sources.declared import declared_tables
from catleaf.tables.sources.related import Places
from catleaf.tables.table import Table
from catleaf.temporal.labels import LABEL


@dataclass(eq=False, repr=False)
class CatLeafArguments(WholeModel):
    """CatLeafClassifier's docstring describes them."""

    method: str | None = None
    _: KW_ONLY
    model: str | None = None
    effort: int | None = None
    minutes: float | None = None
    max_rows: int | None = None
    n_estimators: int | None = None
    max_leaves: int | None = None
    learning_rate: float | None = None
    C: float | None = None
    threshold: float | str | None = None
    positive: Any = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None
    entity: str | Sequence[str] | None = None
    label_delay: Length | None = None
    horizon: Length | None = None
    drop: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    text: str | Sequence[str] | None = None
    increasing: str | Sequence[str] | None = None
    decreasing: str | Sequence[str] | None = None
    derived: Mapping[str, Mapping[str, Any]] | None = None
    groups: Sequence[str | Sequence[str]] | None = None
    split: str | None = None
    on_leak: str | None = None
    allow: str | Sequence[str] | None = None
    validate: bool | None = None
    config: Config = None
    strict_columns: bool = False
    keep_negatives: float | None = None
    level: str | None = None
    random_state: Any = None
    task: str | None = None
    related: Places | None = None
    tables: Mapping[str, Mapping[str, Any]] | None = None
    events: str | None = None
    outcome: str | None = None
    where: str | None = None
    active: Length | None = None
    every: Length | None = None
    at: Any = None

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, discreet(value) if name in ("related", "tables", "config") else value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle reads the related tables again when it needs them."""
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__() and self._model.preparation.related:
            model = with_related_state(self._model, database=None)
            state |= {"_model": model, "_records": RecordScorer(model), "_places_read": None}
        return state

    def fit(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """Fit the model. With ``events`` it needs no X and y, and any that it is given are rows of ``make_labels``.

        ``unlabelled`` rows take part in linking groups, as the pipeline's test and score files do.
        """
        return self._fit(X, y, sample_weight, unlabelled)

    def predict_active(self, at: Any = None, *, related: Any = None, interval: float | None = None) -> pd.DataFrame:
        """Score every entity that is active at a time, which by default is the end of the related tables.

        The result has the columns of ``catleaf predict``, and can be passed as X to ``explain`` and ``drift``.
        For a number, ``interval`` adds the ends of the prediction interval that covers this share.
        """
        model = self._informed(related)
        if model.preparation.related is None:
            raise CatleafError("This model has no related tables by which to tell who is active. Pass X to predict.")
        model = with_related_state(model, at=None if at is None else str(date_as_text(at)))
        table = table_for(model, None, ReadOptions())
        return as_frame(predicted(model, table, identifiers(model, table, first=False), interval))

    def _fit(self, X: Any, y: Any, sample_weight: Any, unlabelled: Any = None, related: Any = None) -> Self:
        settings = self._settings()
        if X is None and not (settings.labels.events and y is None):
            raise CatleafError("fit was given no X. Pass X and y, or neither, and set events to make the labels.")
        if settings.labels.events and settings.data.task is None:
            _require_two_outcomes(settings.labels)
        database = self._database(settings, related)
        if X is None:
            X, y = rows_from_events(database, settings)
        if settings.labels.events and y is not None:
            if LABEL in getattr(X, "column_names", getattr(X, "columns", ())):
                raise CatleafError(f"X has the labels' column {quote(LABEL)}. Take it out, and pass it as y.")
            y = pd.Series(np.ravel(y), name=LABEL)
        self._learn(settings, X, y, sample_weight, unlabelled, database)
        if database:
            self._places_read = self.related
        return self

    def _database(self, settings: Settings, related: Any) -> Database | None:
        return opened_database(settings, self.related if related is None else related, self.config)

    def _own_model(self) -> Model:
        """Read the tables once, and again only if `related` has been set to others."""
        model = self._model
        if (state := model.preparation.related) is None or (state.database and self._places_read is self.related):
            return model
        if self.related is not None:
            model = self._informed(self.related)
        else:
            with quiet():
                settings = self._settings()
            if settings.related or any(table.place for table in settings.tables.values()):
                model = model.given(declared_tables(settings, input_dir(settings, self.config)))
            elif state.layouts and not state.database:
                raise CatleafError(
                    f"The model's features come from the related tables {listing(one.name for one in state.layouts)}. "
                    "Give them as related, to load or to this call."
                )
            else:
                return model
        self._adopt(model)
        self._places_read = self.related
        return model

    def _settings(self) -> Settings:
        seed = {"seed": seed_of(self.random_state)}
        trees = {name: getattr(self, name) for name in ("n_estimators", "max_leaves", "learning_rate")}
        data = {field.name: getattr(self, field.name) for field in fields(self) if field.name in Dataset.model_fields}
        changes = {
            "split": {"by": self.split, **seed},
            "encode": {"method": self.method, "keep_negatives": self.keep_negatives, "level": self.level},
            "gb": trees | seed,
            "loo": seed,
            "prepare": {"max_rows": self.max_rows},
            "auto": {"effort": self.effort, "minutes": self.minutes, **seed},
            "train": {"model": self.model, "C": self.C, "threshold": self.threshold, **seed},
            "audit": {"on_leak": self.on_leak, "allow": self.allow},
            "labels": {name: getattr(self, name) for name in Labelling.model_fields},
            "tables": self.tables,
        }
        settings = settings_for_fit(self.config, data, changes, type(self).__name__)
        unused = [name for name, value in (trees | {"C": self.C}).items() if value is not None]
        if unused and settings.encode.method == "auto" and settings.train.model is None:
            warn(f"The automatic model chooses {' and '.join(unused)} itself. Set method='leaf' to use yours.")
        return settings

    @property
    def _matches_by_name(self) -> bool:
        return hasattr(self, "feature_names_in_") and not self.strict_columns

    def _takes_columns(self, names: list[Any]) -> bool:
        return self._matches_by_name or super()._takes_columns(names)

    def _scoring_table(self, X: Any, options: ReadOptions) -> Table:
        return as_table(X, options=options) if is_frame(X) and self._matches_by_name else self._new_table(X, options)


def _require_two_outcomes(labelling: Labelling) -> None:
    if labelling.outcome and labelling.outcome.partition(":")[0] not in ("any", "none"):
        raise CatleafError(
            f"The outcome {quote(labelling.outcome)} is a number. Use CatLeafRegressor, or set task to multiclass."
        )
