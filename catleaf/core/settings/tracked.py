"""What a project's dvc.yaml says that DVC tracks. Asking DVC itself would cost each stage a second."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from catleaf.core.errors import CatleafError
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.core.settings.yaml_reader import read_yaml

_VARIABLE = re.compile(r"\$\{\s*([^}]*?)\s*\}")


def is_read_by_dvc(section: str, params: Path) -> bool:
    """Whether a dvc.yaml beside the file `params`, or up to two folders below it, reads a top-level name of it."""
    names: set[str] = set()
    for pattern in ("dvc.yaml", "*/dvc.yaml", "*/*/dvc.yaml"):
        for path in params.parent.glob(pattern):
            pipeline = read_yaml(path)
            names |= set(_VARIABLE.findall(str(pipeline)))
            for stage in _stages(pipeline):
                names |= set(_keys_read(stage, params.name))
    if "*" in names and not difflib.get_close_matches(section, Settings.model_fields, cutoff=0.75):
        return True
    return section in {re.split(r"[.\[]", name)[0] for name in names}


def inputs_of_download() -> list[Path]:
    """The files and folders whose edits rerun the download stage of the project in this folder."""
    if not workspace.PIPELINE.is_file():
        return []
    pipeline, variables = read_yaml(workspace.PIPELINE), read_yaml(workspace.PARAMS)
    for source in pipeline.get("vars", []):
        variables |= source if isinstance(source, dict) else read_yaml(source.partition(":")[0])

    stages = [stage for stage in _stages(pipeline) if workspace.RAW.as_posix() in map(name_of, stage.get("outs", []))]
    paths = [path for stage in stages for path in stage.get("deps", [])]
    return [Path(_VARIABLE.sub(lambda found: _value_of(found[1], variables), path)) for path in paths]


def _value_of(name: str, variables: dict[str, Any]) -> str:
    """Look up a name such as a.b[0]."""
    value: Any = variables
    try:
        for key in re.findall(r"[^.\[\]]+", name):
            value = value[int(key) if isinstance(value, list) else key]
    except (LookupError, TypeError, ValueError):
        raise CatleafError(f"{workspace.PIPELINE} uses ${{{name}}}, which is not set. Add it to params.yaml.") from None
    return str(value)


def name_of(entry: Any) -> str:
    """The path or key in a stage's list, where an entry with options is a mapping of that one name."""
    return str(next(iter(entry)) if isinstance(entry, dict) else entry)


def _stages(pipeline: dict[str, Any]) -> list[dict[str, Any]]:
    return [stage.get("do", stage) for stage in (pipeline.get("stages") or {}).values()]


def _keys_read(stage: dict[str, Any], file_name: str) -> Iterator[str]:
    """The keys that a stage lists of that file, with * for all of them."""
    for entry in stage.get("params", []):
        if not isinstance(entry, dict):
            yield entry
        elif Path(name_of(entry)).name == file_name:
            yield from entry[name_of(entry)] or "*"
    if any(Path(path).name == file_name for path in stage.get("deps", [])):
        yield "*"
