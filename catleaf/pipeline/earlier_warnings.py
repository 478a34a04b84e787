"""Carrying a stage's warnings to the report. They may quote cells, so they lie beside the rows and not in the model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import recorded_warnings
from catleaf.core.settings import workspace


@contextmanager
def warnings_into(path: Path) -> Iterator[None]:
    with recorded_warnings() as said:
        yield
    write_text(path, to_json(said))


def earlier_warnings() -> list[str]:
    """Read the warnings of the prepare and encode stages."""
    paths = workspace.PREPARE_WARNINGS, workspace.ENCODE_WARNINGS
    return [said for path in paths if path.is_file() for said in json.loads(path.read_text(encoding="utf-8"))]
