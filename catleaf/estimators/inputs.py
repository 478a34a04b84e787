"""X, y and weights as scikit-learn users pass them, checked by its rules and turned into a table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError, quote, warn
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Dataset, ReadOptions, Settings
from catleaf.tables.frames import as_column, as_table, is_frame, simplest
from catleaf.tables.read import load_table
from catleaf.tables.table import Table
from catleaf.tasks import Target, Task
from catleaf.tasks.inference import fit_labels, task_of
from catleaf.tasks.labels import Labels, is_labelled
from catleaf.tasks.quantity import Quantity


class TableEstimator(BaseEstimator):
    """Takes pandas, polars, Arrow and numpy input, with text and missing values."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _training_table(self, X: Any, options: ReadOptions | None = None) -> Table:
        X = _checked(X, min_rows=1)
        validate_data(self, _for_names(X), skip_check_array=True)
        return as_table(X, self._input_names(), options)

    def _new_table(self, X: Any, options: ReadOptions | None = None) -> Table:
        check_is_fitted(self)
        X = _checked(X, min_rows=0)
        validate_data(self, _for_names(X), reset=False, skip_check_array=True)
        return as_table(X, self._input_names(), options)

    def _input_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))

    def _given_names(self, input_features: Sequence[str] | None) -> dict[str, str]:
        """For get_feature_names_out: our name for each input column, and the caller's."""
        check_is_fitted(self)
        ours = self._input_names()
        given = ours if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and given != ours:
            raise CatleafError("input_features is not equal to feature_names_in_")
        if len(given) != len(ours):
            raise CatleafError(
                f"input_features should have length equal to number of features ({len(ours)}), got {len(given)}"
            )
        return dict(zip(ours, given, strict=True))


class SupervisedEstimator(TableEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _checked(X: Any, min_rows: int) -> Any:
    if is_frame(X) and X.shape[1] and len(X) >= min_rows:
        return X
    # A list of mixed rows would otherwise become an array of text.
    dtype = object if isinstance(X, list | tuple) else None
    return check_array(X, dtype=dtype, ensure_all_finite=False, ensure_min_samples=min_rows)


def log_table(history: Any, options: ReadOptions | None = None) -> Table:
    if isinstance(history, str | os.PathLike):
        return load_table(history, options or ReadOptions())
    if not is_frame(history):
        raise CatleafError(f"history is a {type(history).__name__}, but should be a data frame or a file's path.")
    return as_table(history, options=options, name="history")


def _for_names(X: Any) -> Any:
    return pd.DataFrame(index=range(len(X)), columns=X.column_names) if hasattr(X, "column_names") else X


@dataclass
class Labelled:
    """X with y as one more column, without the rows of weight zero."""

    table: Table
    labels: Target
    y: np.ndarray
    weight: np.ndarray
    kept: np.ndarray
    # The kept rows' y as the caller gave it.
    original: np.ndarray
    weight_scale: float

    @property
    def task(self) -> Task:
        return task_of(self.labels, self.y, self.weight)

    def described(self, data: Dataset) -> Dataset:
        """`data` with what it takes for the prepare step to read the target as it was read here."""
        if isinstance(self.labels, Labels):
            positive = data.positive and self.labels.positive
            return data.model_copy(update={"target": self.labels.target, "positive": positive})
        return data.model_copy(update={"target": self.labels.target, "task": self.task.name})

    def described_in(self, settings: Settings) -> Settings:
        return settings.model_copy(update={"datasets": {settings.dataset: self.described(settings.data)}})

    def classes(self) -> np.ndarray:
        """The caller's own value for each outcome."""
        if isinstance(self.labels, Labels) and self.labels.others:
            return np.array(self.labels.names, object)
        classes = self.original[np.unique(self.y, return_index=True)[1]]
        if classes.dtype.kind not in "OS":
            return classes
        plain = [label.item() if isinstance(label, np.generic) else label for label in classes]
        if bytes in map(type, plain) or len({isinstance(label, str) for label in plain}) > 1:
            both = "both" if len(plain) == 2 else "all"
            raise CatleafError(f"y has the labels {plain[:8]}. Make {both} text or {both} numbers.")
        return np.array(plain, object if isinstance(plain[0], str) else None)


def labelled(
    table: Table,
    y: Any,
    sample_weight: Any,
    positive: Any = None,
    known: Target | None = None,
    weight_scale: float | None = None,
    task: str | None = None,
) -> Labelled:
    """Join y and weights to a table by position, never by index. The `task` "classes" is any but regression."""
    if y is None:
        raise CatleafError("This estimator requires y to be passed, but the target y is None.")
    target = y.name if isinstance(getattr(y, "name", None), str) and y.name else "target"
    while target in table.names:
        target += "_"
    y = column_or_1d(np.asarray(y), warn=True)
    check_consistent_length(table.records, y)
    if not len(y):
        raise CatleafError("X and y have no rows. Pass at least one.")
    weight = _weights(sample_weight, len(y))
    # Weights count as rows, so shares that sum to 1 would leave too little evidence for any split.
    weight_scale = weight_scale or 1 / min(1.0, float(weight[weight > 0].mean()))
    table = replace(table, cells=table.cells.append_column(target, simplest(as_column(y), [])))
    kept = np.flatnonzero(weight)
    table = table if len(kept) == len(y) else table.take(kept)
    labels = known.renamed(target) if known else _fit_labels(table, target, y, positive, task)
    outcome = labels.as_written(table) if isinstance(labels, Quantity) else labels.read(table)
    if not (has_label := is_labelled(outcome)).all():
        row = int(kept[has_label.argmin()])
        cell, remedy = y[row], "Remove the rows that have no label"
        shown, remedy = (quote(cell), f"{remedy}, or rename this one") if isinstance(cell, str) else ("NaN", remedy)
        raise CatleafError(f"y has a missing label ({shown}) at position {row}. {remedy}.")
    return Labelled(table, labels, outcome, weight[kept] * weight_scale, kept, y[kept], weight_scale)


def _fit_labels(table: Table, target: str, y: np.ndarray, positive: Any, task: str | None) -> Target:
    """Learn how to read y, with messages that begin as scikit-learn's checks expect."""
    fractions = y.dtype.kind == "f" and (np.isinf(y).any() or len(np.unique(y[y % 1 > 0])) > 2)
    if fractions and task in ("classes", "binary"):
        raise CatleafError("Unknown label type: y is continuous or infinite. For a number, use CatLeafRegressor.")
    roles = {"target": target, "task": None if task == "classes" else task, "positive": _positive(positive, y)}
    try:
        with quiet():  # the prepare step reads them again, and warns then
            return fit_labels(table, check(Dataset, roles, "The estimator"), classes_only=task == "classes")
    except CatleafError as error:
        alone = "y has 1 sample. " if len(y) == 1 else ""
        raise CatleafError(alone + str(error).replace("X: the target", "The target")) from None


def _positive(given: Any, y: np.ndarray) -> str | None:
    """The positive label as y has it. VotingClassifier and its like pass the labels on as 0 and 1."""
    if given is None or y.dtype.kind not in "iu" or set(np.unique(y)) != {0, 1}:
        return None if given is None else str(given)
    if str(given).lower() in ("0", "0.0", "false"):
        return "0"
    if str(given).lower() not in ("1", "1.0", "true"):
        warn(
            f"positive is {quote(given)}, but y holds 0 and 1, so 1 is taken as positive. A meta-estimator numbers "
            "the labels in sorted order: inside one, set positive to 0 or 1."
        )
    return "1"


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weight = np.asarray(sample_weight, np.float64)
    weight = np.full(rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (rows,):
        raise CatleafError(f"sample_weight has the shape {weight.shape}, but needs one number for each of {rows} rows.")
    if not np.isfinite(weight).all() or (weight < 0).any() or not weight.any():
        raise CatleafError("sample_weight must be finite, not negative, and not all zero.")
    return weight


def seed_of(random_state: Any) -> Any:
    """The seed for a `random_state`. None leaves the settings' own, so that results repeat by default."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return random_state
