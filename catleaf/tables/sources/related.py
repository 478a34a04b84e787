"""Finding the tables of a database in folders, files, database servers and data frames."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, quote, suggest
from catleaf.core.settings.passwords import is_http, is_postgres, without_password
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.formats.unpack import Scratch, unpack
from catleaf.tables.formats.workbook import filled_sheets
from catleaf.tables.frames import as_table
from catleaf.tables.read import FilePath, load_table
from catleaf.tables.sources import folders
from catleaf.tables.sources.databases.database import Database, ForeignKey, Relation
from catleaf.tables.sources.databases.postgres import Postgres
from catleaf.tables.sources.fetch import shown
from catleaf.tables.table import Table, match

# One place or several, or else each table's data frame or file by its name.
Places = FilePath | Sequence[FilePath] | Mapping[str, Any]
# In a snapshot's folder, this lists each table's name, file and constraints.
INDEX = "catleaf_tables.json"
# The options that hold for any file of one user, unlike a header's line.
_SHARED_OPTIONS = {"encoding", "decimal", "date_order", "missing", "last_year", "time_zone", "short_rows"}
_WANTED = "Name a folder of tables, a table's file, an SQLite or DuckDB file, or a PostgreSQL URL."


@dataclass
class InFile:
    """A table's file, or the folder of its parts."""

    path: Path
    sheet: str | None = None


@dataclass
class InDatabase:
    database: Database
    name: str
    relation: Relation

    @property
    def place(self) -> str:
        return f"table {quote(self.name)} of {self.database.place}"


@dataclass
class StoredTable:
    """A table that has been found, and what its database declares of it. Nothing is read until it is loaded."""

    # Without any password.
    place: str
    load: Callable[[], Table]
    key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    # None for a data frame.
    source: InFile | InDatabase | None = None


def shared_options(options: ReadOptions) -> ReadOptions:
    return ReadOptions(**options.model_dump(include=_SHARED_OPTIONS))


def tables_at(places: Places, options: ReadOptions) -> dict[str, StoredTable]:
    """Find every table in these places, by its name."""
    options = shared_options(options)
    if isinstance(places, Mapping):
        return relinked({str(name): _given(str(name), table, options) for name, table in places.items()})
    listed = [places] if isinstance(places, str | os.PathLike) else places
    if isinstance(listed, Sequence) and all(isinstance(place, str | os.PathLike) for place in listed):
        return _by_name(pair for place in listed for pair in _tables_at(os.fspath(place), options).items())
    raise CatleafError("related should be paths, URLs, or data frames by their names, as in {'orders': frame}.")


def table_at(place: str, name: str, inner: str | None, options: ReadOptions) -> StoredTable:
    """Find the table that is to be called `name`. Of several in that place, it is `inner` or else that name."""
    options = shared_options(options)
    path = Path(place)
    is_database = "://" in place or folders.database_in(path) is not None
    if inner is None and not is_database and path.exists() and not folders.is_workbook(path):
        return _file(InFile(path), options)
    if inner is not None and folders.is_workbook(path):
        return _file(InFile(path, inner), options)
    found = _tables_at(place, options)
    if inner is None and not is_database and match(name, found, place) is None:
        return _file(InFile(path), options)
    return table_among(found, inner or name, without_password(place))


def table_among(found: dict[str, StoredTable], name: str, where: str) -> StoredTable:
    if (spelt := match(name, found, where)) is None:
        raise CatleafError(f"{where} has no table {quote(name)}. {suggest(name, found)}")
    return found[spelt]


def relinked(tables: dict[str, StoredTable]) -> dict[str, StoredTable]:
    """The chosen tables, with foreign keys that use their names here. Those to any other table are dropped."""
    names: dict[tuple[str, str], str] = {}
    for name, table in tables.items():
        if isinstance(source := table.source, InDatabase):
            names.setdefault((source.database.place, source.name), name)

    def links(table: StoredTable) -> list[ForeignKey]:
        if not isinstance(table.source, InDatabase):
            return [link for link in table.foreign_keys if link.table in tables]
        parents = [(link, names.get((table.source.database.place, link.table))) for link in table.foreign_keys]
        return [replace(link, table=parent) for link, parent in parents if parent is not None]

    return {name: replace(table, foreign_keys=links(table)) for name, table in tables.items()}


def _given(name: str, table: Any, options: ReadOptions) -> StoredTable:
    if isinstance(table, str | os.PathLike):
        return table_at(os.fspath(table), name, None, options)
    if not hasattr(table, "columns"):
        raise CatleafError(f"The related table {quote(name)} is a {type(table).__name__}. Give a data frame or a path.")
    return StoredTable(name, partial(as_table, table, options=options, name=name))


def _by_name(tables: Iterable[tuple[str, StoredTable]]) -> dict[str, StoredTable]:
    pairs = list(tables)
    counts = Counter(name for name, _ in pairs)
    found: dict[str, StoredTable] = {}
    for name, table in pairs:
        # Many workbooks have a sheet called Data.
        if counts[name] > 1 and isinstance(table.source, InFile) and table.source.sheet:
            name = f"{folders.table_name(table.source.path)}.{name}"
        if name in found:
            raise CatleafError(
                f"Two tables are named {quote(name)}: {found[name].place} and {table.place}. Rename or remove one."
            )
        found[name] = table
    return found


def _tables_at(place: str, options: ReadOptions) -> dict[str, StoredTable]:
    path = Path(place)
    if is_postgres(place):
        found = _in_database(Postgres(place), options)
    elif is_http(place):
        raise CatleafError(f"{shown(place)} is on the web. Download it first, or name it in a project's params.yaml.")
    elif "://" in place or not place or not path.exists():
        problem = "is no kind of database that catleaf reads" if "://" in place else "does not exist"
        raise CatleafError(f"{without_password(place) or quote(place)} {problem}. {_WANTED}")
    elif (path / INDEX).is_file():
        found = _in_snapshot(path, options)
    elif path.is_dir() and not folders.is_partitioned(path):
        found = _in_folder(path, options)
    else:
        found = {} if path.is_file() and not path.stat().st_size else _in_entry(path, options)
    if not found:
        raise CatleafError(f"{without_password(place)} holds no table that can be read. {_WANTED}")
    return found


def _in_folder(folder: Path, options: ReadOptions) -> dict[str, StoredTable]:
    entries = folders.entries(folder)
    wanted = [path for path in entries if folders.holds_rows(path) or folders.database_in(path)]
    if others := [path.name for path in entries if path not in wanted]:
        tell("%s: passed over %s", folder, listing(others))
    return _by_name(pair for path in wanted for pair in _in_entry(path, options).items())


def _in_entry(path: Path, options: ReadOptions) -> dict[str, StoredTable]:
    if database := folders.database_in(path):
        return _in_database(database, options)
    # People give a text file the ending .xls, and the reader goes by the content.
    is_workbook = folders.is_workbook(path) and unpack(path, str(path), Scratch())[1] == "workbook"
    if is_workbook and len(sheets := filled_sheets(path)) > 1:
        return {sheet: _file(InFile(path, sheet), options) for sheet in sheets}
    return {folders.table_name(path): _file(InFile(path), options)}


def _in_snapshot(folder: Path, options: ReadOptions) -> dict[str, StoredTable]:
    try:
        return {
            name: replace(
                _file(InFile(folder / Path(entry["file"]).name, entry["sheet"]), options),
                key=entry["key"],
                foreign_keys=[ForeignKey(**link) for link in entry["foreign_keys"]],
            )
            for name, entry in json.loads((folder / INDEX).read_bytes()).items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CatleafError(f"{folder / INDEX} is damaged. Run `dvc repro -f download`.") from None


def _in_database(database: Database, options: ReadOptions) -> dict[str, StoredTable]:
    found = {}
    for name, relation in database.relations().items():
        source = InDatabase(database, name, relation)
        load = partial(_load_from_database, source, options)
        found[name] = StoredTable(source.place, load, relation.key, relation.foreign_keys, source)
    return found


def _load_from_database(source: InDatabase, options: ReadOptions) -> Table:
    """Read a table by way of Parquet, so that it is the same table as its snapshot gives."""
    with tempfile.TemporaryDirectory(prefix="catleaf-") as folder:
        path = Path(folder, "table.parquet")
        with source.database.connected() as connection:
            source.database.write(connection, source.relation, source.place, path)
        return load_table(path, options, name=source.place)


def _file(source: InFile, options: ReadOptions) -> StoredTable:
    place = str(source.path) if source.sheet is None else f"sheet {quote(source.sheet)} of {source.path}"
    load = partial(load_table, source.path, options.model_copy(update={"sheet": source.sheet}), name=place)
    return StoredTable(place, load, source=source)
