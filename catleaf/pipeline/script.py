"""What surrounds a step when it runs as a stage's script."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from catleaf.core.console import program
from catleaf.core.errors import CatleafError
from catleaf.core.imports import import_lightly, start_quickly
from catleaf.core.settings import workspace
from catleaf.core.settings.params import settings_of
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.core.version import VERSION


@contextmanager
def stage() -> Iterator[dict[str, Any]]:
    """Run a script as a stage, and give it the content of params.yaml.

    Messages go to stderr, and bad input ends the script with one message and the exit status 1.
    """
    start_quickly()
    with program():
        _require_recorded_version()
        params = read_yaml(workspace.PARAMS)
        if settings_of(params, workspace.PARAMS).engine.kind == "local":
            import_lightly()
        yield params


def recorded_version() -> str | None:
    """The version of catleaf that the project in this folder runs with."""
    return str(read_yaml(workspace.VERSION).get("version")) if workspace.VERSION.is_file() else None


def _require_recorded_version() -> None:
    """Refuse another version, which dvc.lock would not name, and whose stages would read what this one wrote."""
    if (recorded := recorded_version()) not in (None, VERSION):
        raise CatleafError(
            f"{workspace.VERSION} says that this project runs with catleaf {recorded}, but {VERSION} is installed. "
            f"Run `catleaf upgrade`, or install {recorded}."
        )
