"""The leaves of boosted trees as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from catleaf.estimators.inputs import SupervisedEstimator, labelled, seed_of
from catleaf.features.encoding import encode
from catleaf.prepare.preparation import prepare
from catleaf.settings.params import check
from catleaf.settings.sections import Settings
from catleaf.trees.ensemble import indicators

_TREE_PARAMETERS = (
    "n_estimators",
    "max_leaves",
    "max_depth",
    "learning_rate",
    "subsample",
    "colsample",
    "engine",
)


def leaf_settings(estimator: Any, target: str | None = None, **sections: Any) -> Settings:
    seed = {"seed": seed_of(estimator.random_state) or 0}
    trees = {name: getattr(estimator, name) for name in _TREE_PARAMETERS}
    values = {
        "dataset": "X",
        "datasets": {"X": {"target": target}},
        "gb": trees | seed,
        "loo": seed,
        **sections,
    }
    return check(Settings, values, type(estimator).__name__)


class LeafEncoder(TransformerMixin, SupervisedEstimator):
    """Fit boosted trees, and mark the leaf that each row reaches in each of them.

    Parameters
    ----------
    n_estimators, max_leaves, max_depth, learning_rate, subsample, colsample, engine
        The trees, as under ``gb`` in docs/parameters.md.
    sparse_output : bool
        Return a CSR matrix. Set it to False to use ``set_output`` with data frames.
    random_state : int or RandomState, optional

    Attributes
    ----------
    n_leaves_ : ndarray
        The number of leaves in each tree.

    Examples
    --------
    >>> X = [[x] for x in range(40)]
    >>> LeafEncoder(n_estimators=2, max_leaves=2).fit(X, [x >= 20 for (x,) in X]).transform([[3]]).toarray()
    array([[1., 0., 1., 0.]])
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_leaves: int | None = 12,
        max_depth: int | None = None,
        learning_rate: float = 0.1,
        subsample: float = 1.0,
        colsample: float = 0.5,
        engine: str = "xgboost",
        sparse_output: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_leaves = max_leaves
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.subsample = subsample
        self.colsample = colsample
        self.engine = engine
        self.sparse_output = sparse_output
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = labelled(self._training_table(X), y, sample_weight)
        settings = leaf_settings(self, given.labels.target)
        preparation, examples, _ = prepare(given.table, settings, weight=given.weight)
        self._preparer, self._encoder = (
            preparation.preparer,
            encode(examples, settings, with_trials=False).encoder,
        )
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
