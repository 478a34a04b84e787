"""Where the stages run. Each engine has a module for each stage, with one function of that name and signature.

Rows stay in the workspace, where each engine reads and writes them in its own way. Everything else is passed.
"""

from importlib import import_module
from typing import Any

from catleaf.core.imports import import_lightly
from catleaf.core.settings import workspace


def engine_for(stage: str, kind: str | None = None, xgboost: bool = True) -> Any:
    """Later stages follow the engine that prepared the rows. Only the one module is imported."""
    kind = kind or ("dask" if workspace.TRAINING_ROWS.is_dir() else "local")
    if kind == "local":
        import_lightly(xgboost)
    return import_module(f"catleaf.pipeline.{kind}.{stage}")
