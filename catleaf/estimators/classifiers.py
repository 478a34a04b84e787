"""The whole model as scikit-learn classifiers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings.sections import Settings
from catleaf.estimators.arguments import CatLeafArguments
from catleaf.estimators.inputs import Labelled, labelled
from catleaf.estimators.leaf_encoder import TreeParameters
from catleaf.estimators.whole_model import WholeModel
from catleaf.model.fitted import Interface, Model
from catleaf.tables.frames import as_table
from catleaf.tasks.labels import Labels


class _Classifier(ClassifierMixin, WholeModel):
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        rate: float = 0.1,
        force: bool = False,
        related: Any = None,
    ) -> Self:
        """Refresh the model with newly labelled rows, as ``catleaf update`` does. The trees stay as they are.

        On an unfitted model this is ``fit``, which needs every class and enough rows to grow the trees from.
        A batch whose labels or columns look wrong is not learnt. In one of 20 rows or more, rows that the model has
        learnt are passed over, and if the update would make it worse, it stays as it was. All come with a warning.

        Parameters
        ----------
        classes : array, optional
            Checked against ``classes_``. scikit-learn's tools pass it.
        rate : float
            Alpha in each leaf weight's rate. With 0, only the target statistics change.
        force : bool
            Learn every row, without these checks.
        related : optional
            A later copy of the related tables, which must reach these rows' times.
        """
        fitted = self.__sklearn_is_fitted__()
        known = self.classes_ if fitted else np.unique(np.asarray(y))
        if classes is not None and set(np.asarray(classes).tolist()) != set(known.tolist()):
            have = "the model has" if fitted else "the first rows, which need every class, have"
            raise CatleafError(f"classes is {listing(classes)}, but {have} {listing(known)}.")
        return self._refresh(X, y, sample_weight, rate, force, related)

    def _interface(self, given: Labelled) -> Interface:
        if given.task.name == "regression":
            raise CatleafError("The task is regression, which a classifier cannot do. Use CatLeafRegressor.")
        return super()._interface(given).with_classes(given.classes())

    def _adopt(self, model: Model) -> Self:
        assert model.interface is not None
        self._outcomes = model.interface.outcomes
        self._order = np.argsort(self._outcomes)
        self.classes_ = self._outcomes[self._order]
        self.threshold_ = model.threshold if model.task.name == "binary" else None
        return super()._adopt(model)

    def predict_proba(self, X: Any, *, history: Any = None, related: Any = None) -> np.ndarray:
        """Probabilities, in the order of ``classes_``.

        For a model with a ``label_delay``, ``history`` is a data frame or a file of the events since its last.
        Their outcomes, where known, go in a column named as y was, or ``target`` if it had no name.
        For a model with related tables, ``related`` is a later copy of them, which is read for this call.
        """
        chances = self._predictions(X, history, related)
        return (chances if chances.ndim > 1 else np.column_stack([1 - chances, chances])).take(self._order, axis=1)

    def predict(self, X: Any, *, history: Any = None, related: Any = None) -> np.ndarray:
        """The likeliest class or, of two, the positive one where its probability is above ``threshold_``."""
        chances = self._predictions(X, history, related)
        return self._outcomes.take(chances.argmax(axis=1) if self.threshold_ is None else chances > self.threshold_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. Where one class is predicted against the rest, the rest count as one."""
        labels = self._model.preparation.labels if self.__sklearn_is_fitted__() else None
        if isinstance(labels, Labels) and labels.others:
            y = self._outcomes.take(labelled(as_table(np.zeros((len(y), 1))), y, None, known=labels).y)
        return float(super().score(X, y, sample_weight))

    def explain(self, X: Any, *, history: Any = None, label: Any = None, related: Any = None) -> pd.DataFrame:
        """Each column's contribution to each row's score for one class, then ``(baseline)``.

        Of two classes that is the positive one, and a row sums to its log odds. Of several it is ``label``, or
        else the class predicted for the row, and a row sums to that class's log probability less the mean of all
        classes'. For a forest or a single tree, a row sums to the probability.
        """
        return self._explain(X, history, related, label)


@dataclass(eq=False, repr=False)
class CatLeafClassifier(_Classifier, CatLeafArguments):
    """From a raw table to the probabilities of two or more classes, exactly as ``catleaf fit`` and the pipeline do it.

    A parameter left at None takes its value from ``config``, or else the default in docs/parameters.md.

    Parameters
    ----------
    method : {"auto", "leaf", "loo", "none"}, default: "auto"
        ``encode.method``.
    model : {"logistic", "forest", "xgboost", "tree"}
        ``train.model``; by default the method's usual one.
    effort : int, 1 to 5
        How much time the automatic model may spend.
    minutes : float
        Choose ``effort`` and ``max_rows`` so that the fit ends in this time. ``decisions_`` says what they came to.
    max_rows : int
        Learn from only this many rows: the latest of a log, and otherwise a random sample.
    n_estimators, max_leaves, learning_rate
        The ``gb`` trees, of the leaf method and the xgboost model.
    C : float
        The logistic penalty; by default it is chosen on the training rows.
    threshold : float or str
        For ``predict`` with two classes: fixed, or chosen on the training rows for a goal: "accuracy", "f1",
        "recall:0.8", "precision:0.6", "top:0.05", or "cost:1:20" where a false alarm costs 1 and a miss 20.
    positive : optional
        Of two labels, the one to predict. Of several, the one to predict against the rest, which are named "not LABEL".
    id, weight, time, entity, label_delay, horizon, drop, categorical, text, increasing, decreasing, derived, groups
        As under ``datasets.NAME``. The columns of an array are named x0, x1 and so on.
    split : {"auto", "random", "stratified", "group", "time"}, default: "auto"
        How rows are held out in cross-fitting and validation. "auto" follows the time and the entities,
        which it finds unless ``time`` and ``entity`` name them.
    on_leak : {"drop", "warn", "fail", "ignore"}, default: "drop"
        "drop" leaves out a column that shows the marks of being recorded after the outcome, and warns of other leaks.
    allow : list of str
        Columns to keep all the same, or checks of the leak audit to pass over.
    validate : bool
        When to measure the model by refitting it in folds, as ``catleaf fit`` does. By default the estimator holds its
        training rows, and does so once, for the first of ``validation_``, ``report`` and ``save``. True does it in
        ``fit``, and within any ``minutes``. False never does it, and holds no rows.
    config : path or dict
        Any other settings, laid out as in params.yaml.
    strict_columns : bool
        Require the training columns in their order, as scikit-learn does. By default a data frame's
        columns are matched by name and extra ones are ignored.
    keep_negatives : float, above 0 and up to 1
        Train on this share of the negatives. The probabilities are corrected for it.
    level : {"auto", "none"}, default: "auto"
        On a log, "auto" follows the target's level, trend and seasons where that validates.
    random_state : int or RandomState
        Replaces every seed. With None the default seeds apply, so fits repeat.
    task : {"binary", "multiclass"}
        By default two labels with a few rare ones beside them are an error. "multiclass" makes those classes too.
    related : path, URL, list of those, or dict
        Related tables to make features from: a folder, files, an SQLite or DuckDB file, a PostgreSQL URL, or data
        frames by their names. A fitted model keeps them in memory, and reads others once this is set to those.
    tables : dict
        Their keys, times and links, laid out as under ``tables`` in params.yaml. By default they are found.
    events, outcome, where, active, every, at
        As under ``labels``. With ``entity`` and ``horizon`` they make the labels, so that ``fit`` needs no X and y.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
    validation_ : mapping
        The validated figures, such as ``validation_["auc"]``. It prints as a few lines. A loaded model has it too.
        It is worked out when it is first read. A pickle or a copy that was made before then cannot have it.
    feature_importances_ : ndarray
        Each column's share of how far the scores move. They sum to 1, unless every row gets the same score.
        What comes from related tables counts for the keys that lead to them.
    threshold_ : float, or None with several classes
    decisions_ : list of str
        What was chosen, in words.
    leaks_ : list of str
        The findings of the leak audit, with each column that it left out, kept or was told to allow.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"plan": ["basic", "pro", "team", "basic"] * 10, "months": range(40)})
    >>> y = ["yes", "no", "no", "yes"] * 10
    >>> CatLeafClassifier().fit(X, y).predict(pd.DataFrame({"months": [3], "plan": ["basic"]})).tolist()
    ['yes']
    """


@dataclass(eq=False, repr=False)
class LeafLogisticClassifier(TreeParameters, _Classifier):
    """Boosted trees, then a logistic or softmax regression on the leaves that each row reaches.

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
    task, validate
        As in ``CatLeafClassifier``.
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
    task: str | None = None
    validate: bool | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def _settings(self) -> Settings:
        train, encode = {"C": self.C, "shrink_to": self.shrink_to}, {"keep_negatives": self.keep_negatives}
        sections = {"split": {"by": self.split}, "encode": encode, "train": train}
        return self._leaf_settings({"time": self.time, "entity": self.entity, "task": self.task}, **sections)
