"""Keeping a stage or a command from importing what it does not use.

xgboost imports scikit-learn, and pyarrow imports pandas, to see whether they are installed. That takes longer
than most stages' work, and both do without. Only a process of our own may be treated so: the library never is.
"""

import sys
from typing import Any


class _Absent:
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in ("pandas", "sklearn"):
            raise ModuleNotFoundError(name, name=name)


def import_lightly(xgboost: bool) -> None:
    """Afterwards both packages can be imported as usual, but xgboost's scikit-learn classes and Dask module fail."""
    sys.meta_path.insert(0, absent := _Absent())
    try:
        import pyarrow

        pyarrow.array([0])
        if xgboost:
            import xgboost as _  # noqa: F401
    finally:
        sys.meta_path.remove(absent)
