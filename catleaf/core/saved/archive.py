"""Fitted state on disk: a zip file of one JSON manifest, arrays and native xgboost files.

format.toml says what the manifest may hold.
"""

import hashlib
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar, cast

from catleaf.core.atomic import atomic_write
from catleaf.core.errors import CatleafError
from catleaf.core.saved.format1 import kind_of
from catleaf.core.saved.records import FORMAT, FORMAT_VERSION, NewerError, pack, unpack
from catleaf.core.version import VERSION

_MANIFEST = "manifest.json"
_MAX_UNPACKED_BYTES = 64 << 30

T = TypeVar("T")


def write_archive(state: Any, path: str | os.PathLike[str], compress: bool = True) -> None:
    files: dict[str, bytes] = {}
    body = pack(state, state.record, files)
    checksums = {name: _sha256(data) for name, data in files.items()}
    manifest = {
        "format": "catleaf",
        "format_version": FORMAT_VERSION,
        "written_by": VERSION,
        "checksum": _checksum([body, checksums]),
        "files": checksums,
        "state": body,
    }
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    if Path(path).resolve() == Path(os.devnull):  # it claims to seek and never moves, which zipfile cannot bear
        return
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in {_MANIFEST: json.dumps(manifest, indent=1).encode(), **files}.items():
            # A bare ZipInfo has a fixed date, so equal state gives equal bytes and DVC's cache hits.
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Tell an archive by its first member's name, so that one cut short is still reported as a damaged model."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        start = file.read(30 + len(_MANIFEST))
    return start.startswith(b"PK\x03\x04") and start.endswith(_MANIFEST.encode())


def read_archive(kind: type[T], path: str | os.PathLike[str]) -> T:
    try:
        file = open(path, "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise CatleafError(f"Cannot open {path}: {error.strerror}. Give a saved model's path.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_UNPACKED_BYTES >> 30} GB")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format_version"] > FORMAT_VERSION:
                raise NewerError(f"format version {manifest['format_version']}; this one reads {FORMAT_VERSION}")
            if _checksum([manifest["state"], manifest["files"]]) != manifest["checksum"]:
                raise ValueError(f"{_MANIFEST} fails its checksum")
            files = {name: archive.read(name) for name in manifest["files"]}
        for name, data in files.items():
            if _sha256(data) != manifest["files"][name]:
                raise ValueError(f"{name} fails its checksum")
        found, wanted = kind_of(manifest["state"]), cast(Any, kind).record
        if found != wanted and found in FORMAT:
            raise ValueError(f"it holds the record {found!r}, not {wanted!r}")
        return cast(T, unpack(manifest["state"], wanted, files, manifest["format_version"]))
    except NewerError as error:
        raise CatleafError(f"{path} was saved by a newer catleaf ({error}). Upgrade catleaf.") from None
    except _DAMAGE as error:
        raise CatleafError(
            f"{path} is damaged or is not a catleaf model ({error}). Restore it or fit the model again."
        ) from error


_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _checksum(value: Any) -> str:
    return _sha256(json.dumps(value, sort_keys=True).encode())
