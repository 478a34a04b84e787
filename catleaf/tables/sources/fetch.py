"""Copying a source into a folder from the first of its places that has the right file."""

import hashlib
import importlib.metadata
import os
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

from catleaf.core.atomic import atomic_folder, atomic_write
from catleaf.core.console import log
from catleaf.core.errors import CatleafError, warn
from catleaf.core.settings.passwords import is_http, without_password
from catleaf.core.settings.sections import Settings, Source
from catleaf.core.settings.tracked import inputs_of_download

_PACKAGE = "package:"
_LINKED = (
    "is a link to a folder outside input_dir, and DVC would not notice edits behind it. "
    "Copy the folder there, link its files one by one, or set input_dir to a folder that really holds them."
)


def fetch_all(settings: Settings, folder: Path, roles: Sequence[str] = ("train", "test", "score")) -> dict[str, Path]:
    """Fetches the files that the data set names, each into a folder named for its role."""
    for parameter, what in (("train", "the file to learn from"), ("target", "the column to predict")):
        if getattr(settings.data, parameter) is None and settings.labels.events is None:
            raise CatleafError(f"params.yaml: datasets.{settings.dataset}.{parameter} is not set. Name {what}.")
    copies = {}
    for role in roles:
        if source := getattr(settings.data, role):
            copies[role], place = fetch(source, Path(settings.input_dir), folder / role)
            size = size_of(copies[role])
            checked = ", checksum verified" if source.sha256 else ""
            log.info("%s %s: %s bytes from %s%s", settings.dataset, role, f"{size:,}", place, checked)
    return copies


def size_of(copy: Path) -> int:
    return sum(path.stat().st_size for path in (copy, *copy.rglob("*")) if path.is_file())


def fetch(source: Source, input_dir: Path, folder: Path) -> tuple[Path, str]:
    """Return the copy, which keeps its file name, and the place that it came from."""
    failures: list[str] = []
    for place in source.places:
        try:
            copy = _fetch_place(place, source.sha256, input_dir, folder)
        except CatleafError as error:
            failures.append(f"{shown(place)}: {error}")
            continue
        for failure in failures:
            warn(f"Passed over {failure}")
        return copy, shown(place)
    raise CatleafError(failures[0] if len(failures) == 1 else "\n  ".join(["No source worked.", *failures]))


def shown(place: str) -> str:
    """A URL without its password and query, which may hold a token."""
    if not is_http(place):
        return without_password(place)
    scheme, _, rest = place.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def _fetch_place(place: str, sha256: str | None, input_dir: Path, folder: Path) -> Path:
    if is_http(place):
        from catleaf.tables.sources.http import download

        try:
            name = PurePosixPath(unquote(urlsplit(place).path).replace("\\", "/")).name.strip(".")
        except ValueError as error:
            raise CatleafError(f"not a valid URL ({error}). Check its spelling.") from error
        copy = folder / (name or "download")
        with atomic_write(copy) as file:
            download(place, file, has_checksum=bool(sha256))
            _verify(file, sha256)
        return copy
    original = local_path(place, input_dir)
    if original.is_dir():
        return _copy_folder(original, sha256, input_dir, folder)
    with original.open("rb") as content, atomic_write(folder / original.name) as file:
        shutil.copyfileobj(content, file)
        _verify(file, sha256)
    return folder / original.name


def local_path(place: str, input_dir: Path) -> Path:
    """Find a place in a package, or among what DVC tracks."""
    return package_file(place) if place.startswith(_PACKAGE) else _input_file(place, input_dir)


def require_tracked_folders(original: Path, input_dir: Path) -> None:
    """Refuse a folder with a link inside that DVC would not look behind, or that leads in a circle."""
    for parent, folders, _ in os.walk(original, followlinks=True):
        for path in (Path(parent, name) for name in folders):
            if not _is_tracked(path, input_dir):
                raise CatleafError(f"{path} {_LINKED}")
            if path.resolve() in (above.resolve() for above in path.parents):
                raise CatleafError(f"{path} is a link to a folder that holds it. Remove the link.")


def _copy_folder(original: Path, sha256: str | None, input_dir: Path, folder: Path) -> Path:
    if sha256:
        raise CatleafError("a folder has no checksum. Remove sha256; DVC notices edits under input_dir without it.")
    require_tracked_folders(original, input_dir)
    copy = folder / original.resolve().name
    with atomic_folder(copy) as built:
        shutil.copytree(original, built, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return copy


def package_file(place: str) -> Path:
    """Find `package:NAME/PATH` without importing the package, which would run its code."""
    relative = place.removeprefix(_PACKAGE)
    package = relative.split("/")[0]
    try:
        path = Path(str(importlib.metadata.distribution(package).locate_file(relative)))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        raise CatleafError(f"the package {package!r} is not installed. Install it with pip.") from None
    if ".." in Path(relative).parts or not path.is_file():
        raise CatleafError(f"the package {package!r} has no such file. Check the path and its version.")
    return path


def _input_file(place: str, input_dir: Path) -> Path:
    if "://" in place:
        raise CatleafError("only http and https URLs are supported. Copy the file into input_dir.")
    # People write both churn.csv and data/input/churn.csv.
    for path in (input_dir / place, Path(place)):
        if path.exists() and _is_tracked(path, input_dir):
            return path
    for path in (input_dir / place, Path(place)):
        links = [link for link in (path, *path.parents) if link.is_symlink() and _inside(link.parent, input_dir)]
        if links and path.exists():
            raise CatleafError(f"{links[0]} {_LINKED}")
    if (input_dir / place).exists() or Path(place).exists():
        raise CatleafError(
            f"it lies outside input_dir ({input_dir}), where DVC would not notice edits to it. "
            "Move it there, or add it to the deps of the download stage in dvc.yaml."
        )
    raise CatleafError(
        f"no such file in {input_dir}. Put it there, or correct the name. "
        "If a stage of yours writes it, add it to the deps of the download stage in dvc.yaml. "
        "Queued and --temp experiments need an absolute input_dir to see files that git ignores."
    )


def _is_tracked(path: Path, input_dir: Path) -> bool:
    """Whether an edit to this file or folder reruns the download stage."""
    return _inside(path, input_dir) or any(
        _inside(path, dependency) if dependency.is_dir() else dependency.exists() and path.samefile(dependency)
        for dependency in inputs_of_download()
    )


def _inside(path: Path, folder: Path) -> bool:
    # DVC follows a link to a file, so only the folder that holds the link matters. It follows none to a folder.
    return (path if path.is_dir() else path.parent).resolve().is_relative_to(folder.resolve())


def _verify(file: BinaryIO, expected: str | None) -> None:
    if expected is None:
        return
    file.flush()
    with Path(file.name).open("rb") as written:
        actual = hashlib.file_digest(written, "sha256").hexdigest()
    if actual != expected.lower():
        raise CatleafError(
            f"wrong checksum: expected sha256 {expected}, received {actual}. "
            "If the file was meant to change, update sha256 in params.yaml."
        )
