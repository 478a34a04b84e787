"""Changing a YAML file and keeping its comments and its layout."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from catleaf.core.atomic import write_text


def _yaml() -> YAML:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes, yaml.width = True, 120
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def parsed(source: str | Path) -> Any:
    """The content of a text or a file, which remembers its comments, quotes and lines."""
    return _yaml().load(source)


def dumped(content: Any) -> str:
    text = io.StringIO()
    _yaml().dump(content, text)
    return text.getvalue()


def write_yaml(path: Path, content: Any) -> None:
    write_text(path, dumped(content))
