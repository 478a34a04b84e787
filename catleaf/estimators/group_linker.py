"""Linking rows into groups as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Dataset, Prepare
from catleaf.estimators.inputs import TableEstimator
from catleaf.prepare.groups import ALONE, Groups
from catleaf.tables.types.schema import Schema


class GroupLinker(TransformerMixin, TableEstimator):
    """Number the groups of rows that are linked, directly or through others, by a shared key.

    A missing key links nothing. ``transform`` gives new rows the fitted group that they share a key
    with, or -1 if there is none.

    Parameters
    ----------
    keys : list of str or of lists of str, optional
        Each is a column, or several that must all agree. By default every column is a key.
    max_key_rows : int, optional
        A key value in more rows than this links nothing and is reported. By default that is a value
        far more common than all others, such as a phone number of 0000.

    Attributes
    ----------
    labels_ : ndarray
        The fitted rows' groups, for ``GroupKFold``. Here each row without a key has a number of its own.
    n_groups_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"card": ["a", "a", "b", "c"], "phone": [None, "1", "1", None]})
    >>> GroupLinker().fit(X).labels_.tolist()
    [0, 0, 0, 1]
    """

    def __init__(self, keys: Sequence[str | Sequence[str]] | None = None, *, max_key_rows: int | None = None) -> None:
        self.keys = keys
        self.max_key_rows = max_key_rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        table = self._training_table(X)
        limit = check(Prepare, {"max_key_rows": self.max_key_rows}, "GroupLinker").max_key_rows
        asked = check(Dataset, {"groups": self.keys}, "GroupLinker").groups or [[name] for name in table.names]
        keys = [[table.find(name, "a key") for name in key] for key in asked]
        self._schema, columns = Schema.for_keys(table, [name for key in keys for name in key])
        self._groups, self.labels_ = Groups.fit(columns, keys, limit, sort=False)
        self.n_groups_ = len(self._groups)
        self.labels_[self.labels_ == ALONE] = np.arange(len(self._groups.sizes), self.n_groups_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        table = self._new_table(X)
        return self._groups.assign(self._schema.convert(table))[:, None]

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        self._given_names(input_features)
        return np.array(["group"], object)
