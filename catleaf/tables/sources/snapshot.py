"""Copying the related tables into one folder, which DVC versions and `tables_at` reads."""

import json
import re
import shutil
from contextlib import ExitStack
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from catleaf.core.atomic import atomic_folder
from catleaf.core.console import log
from catleaf.core.errors import plural
from catleaf.core.settings.sections import Settings
from catleaf.tables.sources.declared import declared_tables
from catleaf.tables.sources.fetch import size_of
from catleaf.tables.sources.related import INDEX, InDatabase, InFile


def snapshot(settings: Settings, folder: Path) -> Path:
    """Copy the declared tables' files, and write each database's tables as Parquet from one transaction."""
    tables = declared_tables(settings, Path(settings.input_dir), tracked=True)
    index, copies = {}, {}
    connections: dict[str, Any] = {}
    with atomic_folder(folder) as built, ExitStack() as stack:
        for name, table in tables.items():
            source, sheet = table.source, None
            if isinstance(source, InDatabase):
                database, file = source.database, _free_path(built, f"{name}.parquet")
                if database.place not in connections:
                    connections[database.place] = stack.enter_context(database.connected())
                database.write(connections[database.place], source.relation, source.place, file)
            elif isinstance(source, InFile):
                if source.path not in copies:  # A workbook's sheets share one copy.
                    copies[source.path] = _copy(source.path, _free_path(built, source.path.name))
                file, sheet = copies[source.path], source.sheet
            links = list(map(asdict, table.foreign_keys))
            index[name] = {"file": file.name, "sheet": sheet, "key": table.key, "foreign_keys": links}
        (built / INDEX).write_text(json.dumps(index, indent=2) + "\n")
    log.info("related: %s, %s bytes", plural(len(tables), "table"), f"{size_of(folder):,}")
    return folder


def _free_path(folder: Path, name: str) -> Path:
    """A path much like that name which any file system takes, also one that ignores case."""
    safe = re.sub(r"[^\w.-]", "_", name)[-60:].lstrip(".") or "table"
    taken = {INDEX, *(path.name.casefold() for path in folder.iterdir())}
    names = (f"{number}_{safe}" if number > 1 else safe for number in count(1))
    return folder / next(name for name in names if name.casefold() not in taken)


def _copy(original: Path, copy: Path) -> Path:
    if original.is_dir():
        return Path(shutil.copytree(original, copy, copy_function=shutil.copyfile))
    return Path(shutil.copyfile(original, copy))
