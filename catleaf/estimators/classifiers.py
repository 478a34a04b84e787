"""The whole model as scikit-learn classifiers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from catleaf.engines.local.fit import fit_table
from catleaf.estimators.inputs import TableEstimator, labelled, log_table, seed_of
from catleaf.estimators.leaf_encoder import TreeParameters
from catleaf.model.fitted import Interface, Model
from catleaf.model.score import options_for
from catleaf.model.update import TELLING_ROWS, AlreadyLearntError, Update
from catleaf.prepare.rows import Rows
from catleaf.runtime.errors import CatleafError, listing, warn
from catleaf.settings.params import check, settings_for_fit
from catleaf.settings.sections import ReadOptions, Refresh, Settings
from catleaf.tables.frames import as_table, is_frame
from catleaf.tables.table import Table


class _Classifier(ClassifierMixin, TableEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, unlabelled: Any = None) -> Self:
        settings = self._settings()
        data = settings.data
        given = labelled(self._training_table(X, data.read), y, sample_weight, data.positive)
        roles = {"target": given.labels.target, "positive": data.positive and given.labels.positive}
        data = data.model_copy(update=roles)
        settings = settings.model_copy(update={"datasets": {settings.dataset: data}})
        others = None if unlabelled is None else as_table(unlabelled, options=data.read, name="unlabelled")
        fit = fit_table(given.table, settings, unlabelled=others, weight=given.weight)
        order = np.argsort(given.classes)
        classes = given.classes[order]
        plain = [label if isinstance(label, int | float) else str(label) for label in classes.tolist()]
        named = hasattr(self, "feature_names_in_")
        positive = int(order.argmax())
        fit.model.interface = Interface(
            self._input_names(), named, plain, classes.dtype.str, positive, given.weight_scale
        )
        return self._adopt(fit.model, classes)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, rate: float = 0.1, force: bool = False
    ) -> Self:
        """Refresh the model with newly labelled rows, as ``catleaf update`` does. The trees stay as they are.

        On an unfitted model this is ``fit``, which needs both labels and enough rows to grow the trees from.
        In a batch of 20 rows or more, rows that the model has already learnt are passed over, and if the update
        would make the model worse on the newest rows, it stays as it was. Both come with a warning.

        Parameters
        ----------
        classes : array, optional
            Checked against ``classes_``. scikit-learn's tools pass it.
        rate : float
            Alpha in each leaf weight's rate. With 0, only the target statistics change.
        force : bool
            Learn every row, without either check.
        """
        rate = check(Refresh, {"rate": rate}, "partial_fit").rate
        fitted = self.__sklearn_is_fitted__()
        known = self.classes_ if fitted else np.unique(np.asarray(y))
        if classes is not None and set(np.asarray(classes).tolist()) != set(known.tolist()):
            have = "the model has" if fitted else "the first rows, which need both labels, have"
            raise CatleafError(f"classes is {listing(classes)}, but {have} {listing(known)}.")
        if not fitted:
            return self._fit(X, y, sample_weight)
        model = self._model
        assert model.interface is not None
        table = self._scoring_table(X, options_for(model, ReadOptions()))
        given = labelled(table, y, sample_weight, None, model.preparation.labels, model.interface.weight_scale)
        update = Update.of(model, given.table, given.y, given.weight)
        if force or len(given.y) < TELLING_ROWS:
            # A stream of single rows must not grow the model's record.
            return self._adopt(update.applied(rate, remember=len(given.y) >= TELLING_ROWS), self.classes_)
        try:
            return self._adopt(update.without_repeats().tested(rate, "force=True"), self.classes_)
        except AlreadyLearntError:
            warn("partial_fit was given rows that the model has already learnt, and has passed over them.")
            return self

    def _adopt(self, model: Model, classes: np.ndarray) -> Self:
        assert model.interface is not None
        self._model, self._positive = model, model.interface.positive_index
        self.classes_, self.threshold_, self.leaks_ = classes, model.threshold, model.leaks
        validation = filter(None, [model.preparation.validation.reason])
        self.decisions_ = [*model.encoder.decisions, *validation, model.blend.summary]
        return self

    def _scoring_table(self, X: Any, options: ReadOptions) -> Table:
        return self._new_table(X, options)

    def _rows(self, X: Any, history: Any = None) -> Rows:
        check_is_fitted(self)
        model, options = self._model, options_for(self._model, ReadOptions())
        model = model if history is None else model.told(log_table(history, options))
        return model.rows(self._scoring_table(X, options))

    def predict_proba(self, X: Any, *, history: Any = None) -> np.ndarray:
        """Probabilities, in the order of ``classes_``.

        For a model with a ``label_delay``, ``history`` is a data frame or a file of the events since its last.
        Their outcomes, where known, go in a column named as y was, or ``target`` if it had no name.
        """
        rows = self._rows(X, history)
        positive = self._model.predictions(rows)
        return np.column_stack([1 - positive, positive] if self._positive else [positive, 1 - positive])

    def predict(self, X: Any, *, history: Any = None) -> np.ndarray:
        """The positive label where its probability is above ``threshold_``."""
        positive = self.predict_proba(X, history=history)[:, self._positive] > self.threshold_
        return np.asarray(self.classes_[np.where(positive, self._positive, 1 - self._positive)])

    def explain(self, X: Any, *, history: Any = None) -> pd.DataFrame:
        """Each column's contribution to each row's score for the positive label, then ``(baseline)``.

        A row sums to its log odds or, for a forest or a single tree, to its probability.
        """
        rows = self._rows(X, history)
        columns = [*self._model.reasons, "(baseline)"]
        return pd.DataFrame(
            self._model.contributions(rows), columns=columns, index=X.index if hasattr(X, "iloc") else None
        )


@dataclass(eq=False, repr=False)
class CatLeafClassifier(_Classifier):
    """From a raw table to a probability, exactly as ``catleaf fit`` and the pipeline do it.

    A parameter left at None takes its value from ``config``, or else the default in docs/parameters.md.

    Parameters
    ----------
    method : {"auto", "leaf", "loo", "none"}, default: "auto"
        ``encode.method``.
    model : {"logistic", "forest", "xgboost", "tree"}
        ``train.model``; by default the method's usual one.
    effort : int, 1 to 5
        How much time the automatic model may spend.
    n_estimators, max_leaves, learning_rate
        The ``gb`` trees, of the leaf method and the xgboost model.
    C : float
        The logistic penalty; by default it is chosen on the training rows.
    threshold : float, "accuracy" or "f1"
        For ``predict``: fixed, or chosen on the training rows.
    positive, id, time, entity, label_delay, drop, categorical, text, derived, groups
        As under ``datasets.NAME``. The columns of an array are named x0, x1 and so on.
    split : {"auto", "random", "stratified", "group", "time"}, default: "auto"
        How rows are held out in cross-fitting and validation. "auto" follows the time and the entities,
        which it finds unless ``time`` and ``entity`` name them.
    on_leak : {"warn", "fail", "ignore"}
    config : path or dict
        Any other settings, laid out as in params.yaml.
    strict_columns : bool
        Require the training columns in their order, as scikit-learn does. By default a data frame's
        columns are matched by name and extra ones are ignored.
    keep_negatives : float, above 0 and up to 1
        Train on this share of the negatives. The probabilities are corrected for it.
    random_state : int or RandomState
        Replaces every seed. With None the default seeds apply, so fits repeat.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_, threshold_
    decisions_ : list of str
        What was chosen, in words.
    leaks_ : list of str
        The findings of the leak audit.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"plan": ["basic", "pro", "team", "basic"] * 10, "months": range(40)})
    >>> y = ["yes", "no", "no", "yes"] * 10
    >>> CatLeafClassifier().fit(X, y).predict(pd.DataFrame({"months": [3], "plan": ["basic"]})).tolist()
    ['yes']
    """

    method: str | None = None
    _: KW_ONLY
    model: str | None = None
    effort: int | None = None
    n_estimators: int | None = None
    max_leaves: int | None = None
    learning_rate: float | None = None
    C: float | None = None
    threshold: float | str | None = None
    positive: Any = None
    id: str | None = None
    time: str | None = None
    entity: str | Sequence[str] | None = None
    label_delay: str | float | timedelta | None = None
    drop: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    text: str | Sequence[str] | None = None
    derived: Mapping[str, Mapping[str, Any]] | None = None
    groups: Sequence[str | Sequence[str]] | None = None
    split: str | None = None
    on_leak: str | None = None
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None
    strict_columns: bool = False
    keep_negatives: float | None = None
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """``unlabelled`` rows take part in linking groups, as the pipeline's test and score files do."""
        return self._fit(X, y, sample_weight, unlabelled)

    def _settings(self) -> Settings:
        seed = {"seed": seed_of(self.random_state)}
        trees = {name: getattr(self, name) for name in ("n_estimators", "max_leaves", "learning_rate")}
        roles = ("positive", "id", "time", "entity", "label_delay", "drop", "categorical", "text", "derived", "groups")
        data = {name: getattr(self, name) for name in roles}
        changes = {
            "split": {"by": self.split, **seed},
            "encode": {"method": self.method, "keep_negatives": self.keep_negatives},
            "gb": trees | seed,
            "loo": seed,
            "auto": {"effort": self.effort, **seed},
            "train": {"model": self.model, "C": self.C, "threshold": self.threshold, **seed},
            "audit": {"on_leak": self.on_leak},
        }
        settings = settings_for_fit(self.config, data, changes, type(self).__name__)
        unused = [name for name, value in (trees | {"C": self.C}).items() if value is not None]
        if unused and settings.encode.method == "auto" and settings.train.model is None:
            warn(f"The automatic model chooses {' and '.join(unused)} itself. Set method='leaf' to use yours.")
        return settings

    def _scoring_table(self, X: Any, options: ReadOptions) -> Table:
        by_name = is_frame(X) and hasattr(self, "feature_names_in_") and not self.strict_columns
        return as_table(X, options=options) if by_name else self._new_table(X, options)


@dataclass(eq=False, repr=False)
class LeafLogisticClassifier(TreeParameters, _Classifier):
    """Boosted trees, then a logistic regression on the leaves that each row reaches.

    Parameters
    ----------
    n_estimators, max_leaves, max_depth, learning_rate, subsample, colsample, engine
        The trees, as under ``gb`` in docs/parameters.md.
    C : float, optional
        The inverse strength of the penalty. None chooses it on rows that the trees never saw.
    shrink_to : {"trees", "zero"}
        What the penalty pulls the leaf weights toward.
    keep_negatives : float, above 0 and up to 1
        Train on this share of the negatives. The probabilities are corrected for it.
    split, time, entity
        How rows are held out to choose the penalty, as in ``CatLeafClassifier``.
    random_state : int or RandomState, optional

    Examples
    --------
    >>> X = [[x, x % 3] for x in range(40)]
    >>> LeafLogisticClassifier(n_estimators=20).fit(X, [x >= 20 for x, _ in X]).predict([[35, 0]])
    array([ True])
    """

    _: KW_ONLY
    C: float | None = None
    shrink_to: str = "trees"
    keep_negatives: float = 1.0
    split: str = "auto"
    time: str | None = None
    entity: str | Sequence[str] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def _settings(self) -> Settings:
        train, encode = {"C": self.C, "shrink_to": self.shrink_to}, {"keep_negatives": self.keep_negatives}
        sections = {"split": {"by": self.split}, "encode": encode, "train": train, "audit": {"on_leak": "ignore"}}
        return self._leaf_settings({"time": self.time, "entity": self.entity}, **sections)
