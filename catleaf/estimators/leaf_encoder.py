"""The leaves of boosted trees as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Dataset, Settings
from catleaf.estimators.inputs import SupervisedEstimator, labelled, seed_of
from catleaf.features.encoding import encode
from catleaf.model.prepare import prepare
from catleaf.trees.ensemble import indicators


@dataclass(eq=False, repr=False)
class TreeParameters:
    n_estimators: int = 100
    _: KW_ONLY
    max_leaves: int | None = 12
    max_depth: int | None = None
    learning_rate: float = 0.1
    subsample: float = 1.0
    colsample: float = 0.5
    engine: str = "xgboost"
    random_state: Any = None

    def _leaf_settings(self, data: dict[str, Any], **sections: Any) -> Settings:
        trees = {field.name: getattr(self, field.name) for field in fields(TreeParameters)}
        seed = {"seed": seed_of(trees.pop("random_state")) or 0}
        values = {
            "dataset": "X",
            "datasets": {"X": data},
            "gb": trees | seed,
            "loo": seed,
            "audit": {"on_leak": "ignore"},
        }
        return check(Settings, values | sections, type(self).__name__)


@dataclass(eq=False, repr=False)
class LeafEncoder(TreeParameters, TransformerMixin, SupervisedEstimator):
    """Fit boosted trees, and mark the leaf that each row reaches in each of them.

    Parameters
    ----------
    n_estimators, max_leaves, max_depth, learning_rate, subsample, colsample, engine
        The trees, as under ``gb`` in docs/parameters.md.
    sparse_output : bool
        Return a CSR matrix. Set it to False to use ``set_output`` with data frames.
    task : {"binary", "multiclass", "regression"}, optional
        What y is. By default it is inferred, as by ``catleaf fit``.
    random_state : int or RandomState, optional

    Attributes
    ----------
    n_leaves_ : ndarray
        The number of leaves in each tree. With several classes, each round grows one tree for each class.

    Examples
    --------
    >>> X = [[x] for x in range(40)]
    >>> LeafEncoder(n_estimators=2, max_leaves=2).fit(X, [x >= 20 for (x,) in X]).transform([[3]]).toarray()
    array([[1., 0., 1., 0.]])
    """

    _: KW_ONLY
    sparse_output: bool = True
    task: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = labelled(self._training_table(X), y, sample_weight, task=self.task)
        settings = self._leaf_settings(given.described(Dataset()).model_dump())
        preparation, examples, _ = prepare(given.table, settings, weight=given.weight)
        self._preparer, self._encoder = preparation.preparer, encode(examples, settings, with_folds=False).encoder
        assert self._encoder.trees is not None
        self._trees = self._encoder.trees
        self.n_leaves_ = self._trees.leaf_counts
        return self

    def apply(self, X: Any) -> np.ndarray:
        """The compact form: for each row and tree, the leaf's number within its tree."""
        table = self._new_table(X)
        return self._trees.leaves(self._encoder.transform(self._preparer.transform(table)))

    def transform(self, X: Any) -> Any:
        """One column of 0 and 1 for each leaf."""
        matrix = indicators(self.apply(X), self.n_leaves_, np.float64)
        return matrix if self.sparse_output else matrix.toarray()

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        self._given_names(input_features)
        return np.array(
            [f"tree{tree}_leaf{leaf}" for tree, count in enumerate(self.n_leaves_) for leaf in range(count)],
            object,
        )
