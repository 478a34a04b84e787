"""The code that each step of the pipeline runs, found by following its imports."""

import hashlib
import re
from functools import cache
from pathlib import Path

from catleaf.core.imports import files_of

_ROOT = Path(__file__).parents[3]
# Parsing every module would take longer than the rest of the check stage. A test compares this with a real parser.
_IMPORT = re.compile(r"^ *from (catleaf[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_FOUND_BY_PLACE = re.compile(r'classes_by_file\("([\w.]+)"')


def checksum(script: Path, engine: str) -> str:
    sources = [path for name in modules_of(script, engine) if (path := _file_of(name))]
    others = [path for folder in {source.parent for source in sources} for path in _resources(folder)]
    return hashlib.sha256(b"".join(map(_content, [script, *sorted(sources + others)]))).hexdigest()


def modules_of(script: Path, engine: str) -> set[str]:
    found: set[str] = set()
    waiting = {*_named_in(script), f"catleaf.pipeline.{engine}.{script.stem}"}
    while waiting:
        name = waiting.pop()
        # The top package imports its public names only when they are used.
        if name not in found and name != "catleaf" and (path := _file_of(name)):
            found.add(name)
            waiting |= {name.rpartition(".")[0], *_named_in(path)}
    return found


@cache
def _named_in(path: Path) -> set[str]:
    """Modules, and names that may be modules."""
    text, names = _content(path).decode(), set()
    for module, imported in _IMPORT.findall(text):
        names |= {module, *(f"{module}.{name}" for name in re.findall(r"\w+", imported))}
    return names | {f"{package}.{name}" for package in _FOUND_BY_PLACE.findall(text) for name in files_of(package)}


def _file_of(module: str) -> Path | None:
    return _modules().get(module)


@cache
def _modules() -> dict[str, Path]:
    names = {path: ".".join(path.relative_to(_ROOT).with_suffix("").parts) for path in _ROOT.glob("catleaf/**/*.py")}
    return {name.removesuffix(".__init__"): path for path, name in names.items()}


@cache
def _resources(folder: Path) -> list[Path]:
    return [*folder.glob("*.toml"), *folder.glob("templates/[!.]*.*")]


_content = cache(Path.read_bytes)
