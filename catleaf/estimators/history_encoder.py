"""Features from each entity's history as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.durations import read_duration
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Dataset
from catleaf.estimators.inputs import SupervisedEstimator, labelled, log_table
from catleaf.prepare.roles import resolve_roles
from catleaf.tables.types.schema import Schema
from catleaf.temporal.guards import learnt, told, warn_of_gaps
from catleaf.temporal.plan import start_history
from catleaf.temporal.state import History

Duration = str | float | timedelta


@dataclass(eq=False, repr=False)
class HistoryEncoder(TransformerMixin, SupervisedEstimator):
    """Describe each row by what its entities did before it, and by the outcomes known at its time.

    ``fit_transform`` gives the training rows' values, and ``transform`` those of later rows. The columns of X are not
    passed through. Validate it on later rows only, as ``TimeSeriesSplit`` does. docs/history.md lists the features.

    Parameters
    ----------
    time : str
        The column that says when each row happened.
    entity : str or list of str
        The columns that say who or what recurs.
    label_delay : str, number or timedelta
        How long until an outcome is known, such as "7d". A bare number is in the time column's own unit.
    numbers : list of str, optional
        Columns to compare with the entity's own past. By default, up to three that have many values.
    horizons : list of str, numbers or timedeltas, optional
        The windows. By default they follow the log's time scale.
    positive : optional
        The label whose rate is taken. By default the one that ``catleaf fit`` would choose.
    task : {"binary", "multiclass", "regression"}, optional
        Inferred from y by default. Several classes give the rates of the eight commonest, and a number its means.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"day": [1, 2, 3, 9], "card": ["a", "b", "a", "a"]})
    >>> encoder = HistoryEncoder("day", "card", label_delay=2).set_output(transform="pandas")
    >>> encoder.fit_transform(X, [1, 0, 0, 0])["periods since the last row for this card"].tolist()
    [nan, nan, 2.0, 6.0]
    """

    time: str | None = None
    entity: str | Sequence[str] | None = None
    label_delay: Duration | None = None
    _: KW_ONLY
    numbers: Sequence[str] | None = None
    horizons: Sequence[Duration] | None = None
    positive: Any = None
    task: str | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_history")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self._fit(X, y)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add later events and their outcomes for good. One that it has already counts once."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        given = labelled(self._new_table(X), y, None, known=self._labels)
        self._history: History = learnt(self._history, self._history.events(given.table, given.y))
        return self

    def transform(self, X: Any, history: Any = None) -> np.ndarray:
        """Values for later rows, which also see one another as events.

        ``history`` is a data frame or a file of other events since the last one fitted. Their outcomes,
        where known, go in a column with the name that y had, or ``target`` if it had none.
        """
        table, state = self._new_table(X), self._history
        if history is not None:
            state = told(state, log_table(history), self._labels)
        events = state.events(table)
        warn_of_gaps(state, events, table.origin.name)
        return state.values(events)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        self._given_names(input_features)
        return np.array([feature.name for feature in self._history.features], object)

    def _fit(self, X: Any, y: Any) -> np.ndarray:
        table = self._training_table(X)
        roles = {name: getattr(self, name) for name in ("time", "entity", "label_delay")}
        if unset := [name for name, value in roles.items() if value is None or not np.size(value)]:
            raise CatleafError(
                f"HistoryEncoder needs {' and '.join(unset)}. Set {'it' if len(unset) == 1 else 'them'}."
            )
        data = resolve_roles(check(Dataset, roles, "HistoryEncoder"), table)
        numbers = None if self.numbers is None else [table.find(name, "a number") for name in self.numbers]
        given = labelled(table, y, None, self.positive, task=self.task)
        schema, columns = Schema.fit(given.table, table.names)
        if text := [
            column.name for column in schema.types if column.name in (numbers or []) and column.kind != "number"
        ]:
            raise CatleafError(f"numbers has {quote(text[0])}, which does not hold numbers. Remove it there.")
        self._labels = given.labels
        history, events = start_history(
            data, given.labels, given.table, schema, columns, given.y, numbers=numbers, horizons=self._horizons()
        )
        self._history = history.with_events(events).folded()
        return history.values(events)

    def _horizons(self) -> list[float] | None:
        texts = [check(Dataset, {"label_delay": horizon}, "horizons").label_delay for horizon in self.horizons or []]
        return sorted({read_duration(str(text))[0] for text in texts}) or None
