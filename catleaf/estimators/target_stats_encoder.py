"""Target statistics as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from catleaf.core.errors import CatleafError
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import MANY_ROWS, in_threads
from catleaf.estimators.inputs import SupervisedEstimator, labelled, seed_of
from catleaf.features.schemes import CrossFit
from catleaf.features.statistic import feature_columns, fit_statistics, warn_if_greedy
from catleaf.features.sums import LevelSums
from catleaf.prepare.groups import Groups
from catleaf.prepare.roles import resolve_roles
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks.regression import Regression
from catleaf.validation.choice import named_split
from catleaf.validation.times import read_times


@dataclass(eq=False, repr=False)
class TargetStatsEncoder(TransformerMixin, SupervisedEstimator):
    """Replace each key by the smoothed rate of the positive label among its rows, or by a number's smoothed mean.

    With several classes a key has a rate for each, or for the 32 commonest if there are more.

    ``fit_transform`` keeps each row's own label out of its value, so it differs on purpose from
    ``fit`` followed by ``transform``. Use the first on training rows, as a Pipeline does.

    Parameters
    ----------
    keys : list of str or of lists of str, optional
        Each is a column, or several taken together. By default, every column not named in ``groups``
        or ``time``. Other columns are not passed through.
    scheme : {"guarded", "loo", "kfold", "ordered", "greedy"}
    smoothing : "auto" or float
    folds, counts, noise, encoder
        As under ``loo`` in docs/parameters.md.
    groups : list of str or of lists of str, optional
        Keys that link rows, as in ``GroupLinker``. The linked group becomes the first key.
    time : str, optional
        The column that orders the rows under ``scheme="ordered"`` or ``split="time"``.
    split : {"auto", "random", "group", "time"}
        Keep groups together in the folds, or let each row see the past alone. "auto" is "time" if ``time``
        is given, and otherwise "random".
    positive : optional
        The label whose rate is taken. By default the one that ``catleaf fit`` would choose.
    random_state : int or RandomState, optional
    task : {"binary", "multiclass", "regression"}, optional
        What y is. By default it is inferred, as by ``catleaf fit``.

    Examples
    --------
    >>> X, y = [["a"], ["a"], ["a"], ["b"]], [1, 1, 0, 0]
    >>> encoder = TargetStatsEncoder(scheme="loo", smoothing=0)
    >>> encoder.fit_transform(X, y).ravel().tolist()
    [0.5, 0.5, 1.0, 0.5]
    >>> encoder.transform([["b"], ["new"]]).ravel().tolist()
    [0.0, 0.5]
    """

    keys: Sequence[str | Sequence[str]] | None = None
    _: KW_ONLY
    scheme: str = "guarded"
    smoothing: float | str = "auto"
    folds: int = 10
    counts: bool = False
    noise: float = 0.0
    encoder: str | None = None
    groups: Sequence[str | Sequence[str]] | None = None
    time: str | None = None
    split: str = "auto"
    positive: Any = None
    random_state: Any = None
    task: str | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_statistics")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(X, y, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the training rows' cross-fitted values."""
        values, kept = self._fit(X, y, sample_weight)
        if len(kept) == len(X if hasattr(X, "__len__") else np.asarray(X)):
            return values
        # Rows of weight zero are in no sum, so they are encoded as new rows are.
        everyone = self._encode_new(X)
        everyone[kept] = values
        return everyone

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to the sums. To learn from them without a leak, ``transform`` them first.

        The first call needs every class. Later rows join the groups of the first, and form no new ones.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        if self.encoder:
            raise CatleafError(f"encoder={self.encoder!r} cannot be updated. Fit it again on all rows.")
        given = labelled(self._new_table(X), y, sample_weight, known=self._labels, weight_scale=self._weight_scale)
        columns = self._schema.convert(given.table)
        self._indexes: list[KeyIndex] = [
            index.extended([columns[name] for name in key])
            for index, key in zip(self._indexes, self._keys, strict=True)
        ]
        keys = zip(self._levels(columns), self._sizes(), strict=True)
        pairs = product(keys, self._task.outcomes(given.y))
        for statistic, ((levels, size), outcome) in zip(self._statistics, pairs, strict=True):
            statistic.add(LevelSums.of(levels, outcome, given.weight, size))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Values for new rows, from all the training rows. An unseen key gets the overall rate or mean."""
        return self._encode_new(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        given = self._given_names(input_features)
        keys = ["group"] * bool(self._groups) + ["_".join(given[name] for name in key) for key in self._keys]
        kinds = ["count"] * bool(self.counts) + [name.replace(" ", "_", 1) for name in self._task.outcome_names]
        return np.array([f"{key}_{kind}" for key in keys for kind in kinds], object)

    def _settings(self) -> Settings:
        loo = {
            name: getattr(self, name) for name in ("keys", "scheme", "smoothing", "folds", "counts", "noise", "encoder")
        }
        values = {
            "dataset": "X",
            "datasets": {"X": {"groups": self.groups, "time": self.time}},
            "split": {"by": self.split},
            "loo": loo | {"seed": seed_of(self.random_state) or 0},
        }
        return check(Settings, values, "TargetStatsEncoder")

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> tuple[np.ndarray, np.ndarray]:
        settings, table = self._settings(), self._training_table(X)
        warn_if_greedy(settings.loo)
        data = resolve_roles(settings.data, table)
        split_by = named_split(settings.split.by, data)
        linking = [name for key in data.groups for name in key]
        others = [[name] for name in table.names if name not in (*linking, data.time)]
        asked = others if self.keys is None else settings.loo.keys
        self._keys = [[table.find(name, "a key") for name in key] for key in asked]
        if not self._keys and not linking:
            raise CatleafError("TargetStatsEncoder has no key to encode. Name some in keys or groups.")
        given = labelled(table, y, sample_weight, self.positive, task=self.task)
        self._labels, self._task, self._weight_scale = given.labels, given.task, given.weight_scale
        self._schema, columns = Schema.for_keys(given.table, [*linking, *(name for key in self._keys for name in key)])
        self._groups: Groups | None
        self._groups, group = Groups.fit(columns, data.groups, sort=False) if data.groups else (None, None)
        large = len(table) > MANY_ROWS
        fitted = list(
            in_threads(lambda key: KeyIndex.fit([columns[name] for name in key], True, sort=False), self._keys, large)
        )
        self._indexes = [index for index, _ in fitted]

        rows = Rows([], [], group)
        if data.time:
            rows.time = read_times(Schema.fit(given.table, [data.time])[1][data.time], given.table, data.time)
        plan = CrossFit(Examples(rows, given.y, given.weight, given.kept, split_by, self._task), settings.loo)
        levels = ([] if rows.group is None else [rows.group]) + [codes for _, codes in fitted]
        linked = [level is group for level in levels]
        self._statistics, values = fit_statistics(plan, list(zip(levels, self._sizes(), linked, strict=True)))
        return self._matrix(values), given.kept

    def _sizes(self) -> list[int]:
        return ([len(self._groups.sizes)] if self._groups else []) + list(map(len, self._indexes))

    def _levels(self, columns: Columns) -> list[np.ndarray]:
        keyed = [
            index.codes([columns[name] for name in key]) for index, key in zip(self._indexes, self._keys, strict=True)
        ]
        return ([self._groups.assign(columns)] if self._groups else []) + keyed

    def _encode_new(self, X: Any) -> np.ndarray:
        table = self._new_table(X)
        levels = [codes for codes in self._levels(self._schema.convert(table)) for _ in self._task.outcome_names]
        return self._matrix(
            [statistic.for_new_rows(level) for statistic, level in zip(self._statistics, levels, strict=True)]
        )

    def _matrix(self, values: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        if isinstance(task := self._task, Regression):
            values = [(task.centre + task.scale * means, counts) for means, counts in values]
        return np.array(feature_columns(values, self.counts, len(task.outcome_names))).T
