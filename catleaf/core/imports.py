"""Finding modules by their place, and keeping a stage or a command from importing what it does not use."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any


def files_of(package: str) -> list[str]:
    """The names of a subpackage's modules, without importing any."""
    folder = Path(__file__).parents[2].joinpath(*package.split("."))
    return [module.name for module in pkgutil.iter_modules([str(folder)]) if not module.ispkg]


def classes_by_file(package: str, base: type) -> dict[str, Any]:
    """The subclass of `base` that each of a subpackage's modules defines."""
    modules = {name: importlib.import_module(f"{package}.{name}") for name in files_of(package)}
    return {
        name: value
        for name, module in modules.items()
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__ and issubclass(value, base)
    }


def start_quickly() -> None:
    """Spare a process of our own the work that only a long-lived host program needs."""
    # Most objects are imported ones, which live to the end. Searching them for cycles takes a tenth of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # pydantic would read every installed package's metadata in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")


def import_lightly() -> None:
    """From now on, import xgboost without scikit-learn and pyarrow without pandas, which outlast most stages' work.

    Both can still be imported as usual, but xgboost's scikit-learn classes and Dask module fail. So only a process of
    our own may be treated this way.
    """
    sys.meta_path.insert(0, _LightFinder())


class _LightFinder:
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name not in ("pyarrow", "xgboost") or not (spec := PathFinder.find_spec(name)):
            return None
        spec.loader = _LightLoader(name, str(spec.origin))
        return spec


class _LightLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.meta_path.insert(0, absent := _Absent())
        try:
            super().exec_module(module)
            if module.__name__ == "pyarrow":
                module.array([0])  # It looks for pandas at its first array.
        finally:
            sys.meta_path.remove(absent)


class _Absent:
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in ("pandas", "sklearn"):
            raise ModuleNotFoundError(name, name=name)
