"""The arguments of CatLeafClassifier and CatLeafRegressor, and the settings that they stand for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import timedelta
from typing import Any, Self

from catleaf.core.errors import warn
from catleaf.core.settings.params import settings_for_fit
from catleaf.core.settings.sections import Dataset, ReadOptions, Settings
from catleaf.estimators.inputs import seed_of
from catleaf.estimators.whole_model import WholeModel
from catleaf.tables.frames import as_table, is_frame
from catleaf.tables.table import Table


@dataclass(eq=False, repr=False)
class CatLeafArguments(WholeModel):
    """CatLeafClassifier's docstring describes them."""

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
    weight: str | None = None
    time: str | None = None
    entity: str | Sequence[str] | None = None
    label_delay: str | float | timedelta | None = None
    horizon: str | float | timedelta | None = None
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
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None
    strict_columns: bool = False
    keep_negatives: float | None = None
    level: str | None = None
    random_state: Any = None
    task: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """Fit the model. ``unlabelled`` rows take part in linking groups, as the pipeline's test and score files do."""
        return self._fit(X, y, sample_weight, unlabelled)

    def _settings(self) -> Settings:
        seed = {"seed": seed_of(self.random_state)}
        trees = {name: getattr(self, name) for name in ("n_estimators", "max_leaves", "learning_rate")}
        data = {field.name: getattr(self, field.name) for field in fields(self) if field.name in Dataset.model_fields}
        changes = {
            "split": {"by": self.split, **seed},
            "encode": {"method": self.method, "keep_negatives": self.keep_negatives, "level": self.level},
            "gb": trees | seed,
            "loo": seed,
            "auto": {"effort": self.effort, **seed},
            "train": {"model": self.model, "C": self.C, "threshold": self.threshold, **seed},
            "audit": {"on_leak": self.on_leak, "allow": self.allow},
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
