"""From flags to settings, and the checks that several commands share."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from catleaf.runtime.errors import CatleafError
from catleaf.settings.params import check
from catleaf.settings.sections import ReadOptions
from catleaf.tables.table import Table, match


def read_flags(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ReadOptions.model_fields if getattr(options, name) is not None}
    if len(given.get("names", [])) == 1:
        given["names"] = [name.strip() for name in given["names"][0].split(",")]
    return given


def read_options(options: Namespace) -> ReadOptions:
    return check(ReadOptions, read_flags(options), "the flags")


def role_flags(options: Namespace, table: Table | None = None) -> dict[str, Any]:
    """`--drop a b` and `--drop a,b` are the same, unless the table has a column named `a,b`."""
    roles = ("target", "positive", "id", "time", "entity", "label_delay", "drop", "categorical")
    given: dict[str, Any] = {name: getattr(options, name, None) for name in roles}
    for name in ("entity", "drop", "categorical"):
        if given[name]:
            whole = [one for one in given[name] if table is not None and match(one, table.names, table.origin.name)]
            given[name] = [part.strip() for one in given[name] for part in ([one] if one in whole else one.split(","))]
    return {name: value for name, value in given.items() if value is not None}


def check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Before any work: each output can be written, and would destroy no input or other output."""
    taken = [Path(path).resolve() for path in inputs if path and path != "-"]
    for output in (path for path in outputs if path and path != "-"):
        path = Path(output).resolve()
        if path in taken:
            raise CatleafError(f"Writing {output} would overwrite a file that this command uses. Choose another name.")
        if folder := next((one for one in taken if one in path.parents and one.is_dir()), None):
            raise CatleafError(f"{output} would lie inside the folder {folder} and be read as data. Put it elsewhere.")
        if path.is_dir():
            raise CatleafError(f"{output} is a folder. Give the name of a file to write.")
        parent = next(folder for folder in path.parents if folder.exists())
        if not parent.is_dir() or not (path.exists() or os.access(parent, os.W_OK)):
            raise CatleafError(f"Cannot write {output}: {parent} is not a writable folder. Choose another place.")
        taken.append(path)
