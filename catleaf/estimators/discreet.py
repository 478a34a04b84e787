"""Arguments that print without a database's password or rows.

The value itself must be discreet, since a Pipeline or a search prints an estimator without asking it.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from catleaf.core.errors import plural
from catleaf.core.settings.passwords import without_password
from catleaf.tables.frames import is_frame


class _Place(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return repr(without_password(str(self)))


class _Frames(Mapping[str, Any]):
    """A view of the user's data frames, which clones share."""

    def __init__(self, tables: Mapping[str, Any]) -> None:
        self._tables = tables

    def __getitem__(self, name: str) -> Any:
        return discreet(self._tables[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        shown = (f"<{plural(len(table), 'row')}>" if is_frame(table) else repr(table) for table in self.values())
        return "{" + ", ".join(f"{name!r}: {table}" for name, table in zip(self, shown, strict=True)) + "}"


def discreet(value: Any) -> Any:
    """An equal value that is safe to print. One that is so already stays the same object, as `clone` requires."""
    if isinstance(value, _Place | _Frames):
        return value
    if isinstance(value, str):
        return value if without_password(value) == value else _Place(value)
    if isinstance(value, Mapping):
        if any(map(is_frame, value.values())):
            return _Frames(value)
        items = {name: discreet(item) for name, item in value.items()}
        return value if all(items[name] is item for name, item in value.items()) else items
    if isinstance(value, list | tuple) and any(discreet(item) is not item for item in value):
        return list(map(discreet, value))
    return value
