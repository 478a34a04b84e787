"""Reading params.yaml and dvc.yaml."""

import os
from pathlib import Path
from typing import Any

from catleaf.core.errors import CatleafError


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read as DVC does, by YAML 1.2: `1e-05` is a number and `no` is text."""
    from ruamel.yaml import YAML, YAMLError

    try:
        content = YAML(typ="safe").load(Path(path).read_bytes())
    except OSError as error:
        raise CatleafError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", None) or error
        raise CatleafError(
            f"{path}{where} is not valid YAML: {problem}. Save it as UTF-8, indent with spaces, "
            "and quote values such as '>50K'."
        ) from error
    if not isinstance(content, dict | None):
        raise CatleafError(f"{path} should hold 'name: value' lines, as params.yaml does.")
    return content or {}
