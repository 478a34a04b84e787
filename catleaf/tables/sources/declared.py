"""The tables that `related` and `tables` in the settings stand for."""

import tempfile
from functools import cache
from pathlib import Path

from catleaf.core.errors import CatleafError
from catleaf.core.settings.passwords import is_http
from catleaf.core.settings.sections import Settings, Source
from catleaf.tables.formats.unpack import Scratch
from catleaf.tables.sources.fetch import fetch, local_path, require_tracked_folders, shown
from catleaf.tables.sources.related import StoredTable, relinked, table_among, table_at, tables_at

# Files from the web lie here until the process ends, since a table may be loaded at any time.
_DOWNLOADS = Scratch()


def declared_tables(settings: Settings, input_dir: Path, tracked: bool = False) -> dict[str, StoredTable]:
    """Find the tables under `tables`, or if there are none, all those in the places under `related`.

    A relative path is looked for in `input_dir`, and then in the current folder. With `tracked`, a path is refused if
    DVC would not notice edits to it.
    """
    options = settings.data.read

    @cache
    def located(place: str) -> str:
        return _located(place, input_dir, tracked)

    @cache
    def related() -> dict[str, StoredTable]:
        return tables_at(list(map(located, settings.related)), options)

    if not settings.tables:
        return related()
    found = {}
    for name, table in settings.tables.items():
        if table.place is None and not settings.related:
            raise CatleafError(f"tables.{name} has no place. Give it a from, or name its database under related.")
        try:
            if table.place is None:
                found[name] = table_among(related(), table.table or name, "related")
            else:
                found[name] = table_at(located(table.place), name, table.table, options)
        except CatleafError as error:
            raise CatleafError(f"tables.{name}: {error}") from None
    return relinked(found)


def _located(place: str, input_dir: Path, tracked: bool) -> str:
    """A database's URL, or the path at which the place can be read."""
    if is_http(place):
        folder = Path(tempfile.mkdtemp(dir=_DOWNLOADS.folder))
        return str(fetch(Source.model_validate({"from": place}), input_dir, folder)[0])
    if "://" in place or not place:
        return place
    if not (tracked or place.startswith("package:")):
        return str(input_dir / place) if (input_dir / place).exists() else place
    try:
        path = local_path(place, input_dir)
        require_tracked_folders(path, input_dir)
    except CatleafError as error:
        raise CatleafError(f"{shown(place)}: {error}") from None
    return str(path)
