"""numba's cache of compiled functions, as a convenience whose failure costs only the time to compile again."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


class OptionalCache(FunctionCache):
    """numba's own raises for a full disk or a damaged file, and so fails the call."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Damaged bytes can raise anything.
            self._forget()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:
            # The index is written first, and must not name a file that still holds older code.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()
