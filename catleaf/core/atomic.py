"""Writes that leave either the old file or the whole new one."""

import json
import math
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError

# A cache names each object by its content's checksum: DVC's ab/cdef…, and git-annex's SHA256E-s12--abcdef….csv.
_CACHE_OBJECT = re.compile(r"(.+--)?[0-9a-f]{30,}(\..*)?")
_MOST_LINKS = 40


def destination(path: str | os.PathLike[str]) -> Path:
    """The file that writing `path` replaces. Links are followed, but a link into a cache is itself replaced."""
    file = Path(path)
    for _ in range(_MOST_LINKS):
        if not file.is_symlink():
            return Path(os.path.realpath(file))
        if _CACHE_OBJECT.fullmatch(file.readlink().name):
            return file.parent.resolve() / file.name
        file = file.parent / file.readlink()
    raise CatleafError(f"{path} is a link that leads back to itself. Remove it, or give another name.")


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` once it is whole. Other hard links keep the old content."""
    target = Path(path)
    if target.is_dir():
        raise CatleafError(f"{path} is a folder. Give the name of a file to write.")
    if target.exists() and not target.is_file():
        # A device or a pipe, such as /dev/null, must be written to and never replaced.
        with target.open("wb") as file:
            yield file
        return
    target = destination(path)
    if _CACHE_OBJECT.fullmatch(target.name) and target.exists() and not target.stat().st_mode & stat.S_IWUSR:
        raise CatleafError(f"{path} is a read-only object in a cache, and must stay as it is. Write to another file.")
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            old = target.stat()
            # A cache makes its objects read-only, and the new file is not the cache's.
            was_linked = target.is_symlink() or old.st_nlink > 1
            partial.chmod(stat.S_IMODE(old.st_mode) | (stat.S_IWUSR if was_linked else 0))
        partial.replace(target)
    except OSError as error:
        raise CatleafError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Make a hidden folder to build `beside` in. Its name lets the next run clear what a killed one left."""
    folder = beside.absolute().with_name(f".{beside.name}.partial")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / ".gitignore").write_text("*\n")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Make an empty folder that takes the place of `path` once it is whole. Its parent is scratch space."""
    with scratch_folder(path) as scratch:
        (built := scratch / path.name).mkdir()
        yield built
        for partial in built.rglob(".*.partial"):  # of a writer that was killed, and whose work was done again
            partial.unlink()
        if path.exists():
            path.rename(scratch / "old")
        built.rename(path)


@contextmanager
def one_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Lock `path` against others who read, change and write it. The system frees the lock of a killed process."""
    from filelock import FileLock, Timeout

    target = destination(path)
    if target.exists() and not target.is_file():  # a device or a pipe, which nobody reads back
        yield
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_lock_of(target))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        tell("waiting for another update or fit of %s", path)
        held = lock.acquire()
    with held:
        yield


def after_updates(path: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """Lock `path` for one who only writes it. A new file that nobody has locked needs no lock file beside it."""
    target = destination(path)
    return one_writer(path) if target.exists() or _lock_of(target).exists() else nullcontext()


def _lock_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.lock")


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def to_json(value: Any) -> str:
    """JSON for people and for diffs: six decimals, and null in place of NaN."""
    return json.dumps(_rounded(value), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        # An error in a small unit must not become zero.
        return round(value, 6) if abs(value) >= 1e-3 else float(f"{value:.4g}")
    return value
