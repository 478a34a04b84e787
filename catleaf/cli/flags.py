"""From flags to settings."""

from argparse import Namespace
from typing import Any

from catleaf.core.errors import CatleafError
from catleaf.core.settings.params import check, settings_for_fit
from catleaf.core.settings.sections import ReadOptions, Settings
from catleaf.tables.table import Table, column_names


def read_flags(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ReadOptions.model_fields if getattr(options, name) is not None}
    if len(given.get("names", [])) == 1:
        given["names"] = [name.strip() for name in given["names"][0].split(",")]
    return given


def read_options(options: Namespace) -> ReadOptions:
    return check(ReadOptions, read_flags(options), "the flags")


def setting_flags(options: Namespace) -> dict[str, Any]:
    """The flags of setting_flags.py that were given, under their dotted names."""
    return {name: value for name, value in vars(options).items() if "." in name and value is not None}


def flagged_settings(options: Namespace, table: Table | None, same_table: bool = True) -> Settings:
    changes: dict[str, Any] = {"data": {"read": read_flags(options)}}
    for name, value in setting_flags(options).items():
        section, key = name.split(".")
        changes.setdefault(section, {})[key] = column_names(value, table) if isinstance(value, list) else value
    data = changes.pop("data")
    return settings_for_fit(options.config, data, changes, "the flags", same_table, options.command == "init")


def check_plot(path: str | None) -> None:
    if path and not path.lower().endswith(".svg"):
        raise CatleafError(f"The plot is an SVG picture, so give it a name that ends in .svg, not {path}.")
