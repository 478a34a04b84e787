"""The whole model as a scikit-learn regressor."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from catleaf.estimators.arguments import CatLeafArguments


@dataclass(eq=False, repr=False)
class CatLeafRegressor(RegressorMixin, CatLeafArguments):
    """From a raw table to a number, exactly as ``catleaf fit --task regression`` and the pipeline do it.

    It takes the parameters of ``CatLeafClassifier``, without those that need classes: ``threshold``, ``positive``,
    ``keep_negatives`` and ``task``. The model "logistic" is a ridge regression here. A skewed target gets the
    objective that validates best, and predictions are always means on the scale of y.

    Attributes
    ----------
    n_features_in_, feature_names_in_, validation_, feature_importances_, decisions_, leaks_
        As in ``CatLeafClassifier``.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"plan": ["basic", "pro"] * 50})
    >>> CatLeafRegressor().fit(X, [0, 20, 20, 40] * 25).predict(X[:2]).round().tolist()
    [10.0, 30.0]
    """

    threshold: None = field(default=None, init=False)
    positive: None = field(default=None, init=False)
    keep_negatives: None = field(default=None, init=False)
    task: str = field(default="regression", init=False)

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, rate: float = 0.1, force: bool = False, related: Any = None
    ) -> Self:
        """Refresh the model with newly labelled rows, as ``CatLeafClassifier.partial_fit`` does."""
        return self._refresh(X, y, sample_weight, rate, force, related)

    def predict(self, X: Any, *, history: Any = None, related: Any = None) -> np.ndarray:
        """Each row's expected value. ``history`` and ``related`` are as in ``CatLeafClassifier.predict_proba``."""
        return self._predictions(X, history, related)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, history: Any = None, related: Any = None
    ) -> np.ndarray:
        """Low and high ends, of shape (rows, 2), between which this share of the true values should lie.

        They are calibrated on rows held out in fitting, and are further apart where the model is less sure.
        """
        rows = self._rows(X, history, related)
        return self._model.intervals(rows, coverage)

    def explain(self, X: Any, *, history: Any = None, related: Any = None) -> pd.DataFrame:
        """Each column's contribution in the unit of y, then ``(baseline)``. A row sums to its prediction."""
        return self._explain(X, history, related)
