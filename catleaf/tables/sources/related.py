"""Finding the tables of a database in folders, files and data frames."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.frames import as_table
from catleaf.tables.read import FilePath, load_table
from catleaf.tables.table import Table

# One place or several, or else each table's data frame or file by its name.
Places = FilePath | Sequence[FilePath] | Mapping[str, Any]
# The options that hold for any file of one user, unlike a header's line.
_SHARED_OPTIONS = {"encoding", "decimal", "date_order", "missing", "last_year", "time_zone"}


@dataclass
class ForeignKey:
    columns: list[str]
    table: str
    # That table's columns, or none for its primary key.
    references: list[str]


@dataclass
class StoredTable:
    """A table that has been found, and what its database declares of it. Nothing is read until it is loaded."""

    # Without any password.
    place: str
    load: Callable[[], Table]
    key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


def tables_at(places: Places, options: ReadOptions) -> dict[str, StoredTable]:
    """Find every table in these places, by its name."""
    options = ReadOptions(**options.model_dump(include=_SHARED_OPTIONS))
    if isinstance(places, Mapping):
        return {str(name): _given(str(name), table, options) for name, table in places.items()}
    found: dict[str, StoredTable] = {}
    for place in [places] if isinstance(places, str | os.PathLike) else places:
        for name, table in _tables_at(os.fspath(place), options):
            if name in found:
                raise CatleafError(
                    f"{found[name].place} and {table.place} both have a table {quote(name)}. Rename or remove one."
                )
            found[name] = table
    return found


def _given(name: str, table: Any, options: ReadOptions) -> StoredTable:
    if isinstance(table, str | os.PathLike):
        return _file(Path(table), options)
    return StoredTable(name, partial(as_table, table, options=options, name=name))


def _tables_at(place: str, options: ReadOptions) -> Iterator[tuple[str, StoredTable]]:
    path = Path(place)
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        yield file.name.partition(".")[0], _file(file, options)


def _file(path: Path, options: ReadOptions) -> StoredTable:
    return StoredTable(str(path), partial(load_table, path, options))
