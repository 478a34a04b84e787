"""Predict a class or a number from a table of categories and IDs, without leaking labels.

The names in ``__all__`` are public, and so are those of ``catleaf.pipeline``. All else is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catleaf.core.version import VERSION

if TYPE_CHECKING:
    from catleaf.core.errors import CatleafError, CatleafWarning, RecordError
    from catleaf.estimators.classifiers import CatLeafClassifier, LeafLogisticClassifier
    from catleaf.estimators.group_linker import GroupLinker
    from catleaf.estimators.history_encoder import HistoryEncoder
    from catleaf.estimators.leaf_encoder import LeafEncoder
    from catleaf.estimators.persistence import export_model, load, save
    from catleaf.estimators.regressor import CatLeafRegressor
    from catleaf.estimators.related import make_labels
    from catleaf.estimators.target_stats_encoder import TargetStatsEncoder
    from catleaf.tables.read import read_table

__version__ = VERSION
__all__ = [
    "CatLeafClassifier",
    "CatLeafRegressor",
    "CatleafError",
    "CatleafWarning",
    "GroupLinker",
    "HistoryEncoder",
    "LeafEncoder",
    "LeafLogisticClassifier",
    "RecordError",
    "TargetStatsEncoder",
    "export_model",
    "load",
    "make_labels",
    "read_table",
    "save",
]

# Imported on first use: scikit-learn takes seconds, which `catleaf --help` and most stages should not pay.
_HOMES = {
    "CatLeafClassifier": "estimators.classifiers",
    "CatLeafRegressor": "estimators.regressor",
    "CatleafError": "core.errors",
    "CatleafWarning": "core.errors",
    "GroupLinker": "estimators.group_linker",
    "HistoryEncoder": "estimators.history_encoder",
    "LeafEncoder": "estimators.leaf_encoder",
    "LeafLogisticClassifier": "estimators.classifiers",
    "RecordError": "core.errors",
    "TargetStatsEncoder": "estimators.target_stats_encoder",
    "export_model": "estimators.persistence",
    "load": "estimators.persistence",
    "make_labels": "estimators.related",
    "read_table": "tables.read",
    "save": "estimators.persistence",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'catleaf' has no attribute {name!r}")
    return getattr(import_module(f"catleaf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
