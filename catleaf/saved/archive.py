"""Fitted state on disk: a zip file of one JSON manifest, arrays and native xgboost files.

Fitted steps are dataclasses, and their type annotations are the format. Loading builds only the
classes that those annotations name, so a file cannot make us run its code. A field may be added if
it has a default; to rename or reinterpret one, raise FORMAT_VERSION and migrate the older manifests.
"""

import dataclasses
import hashlib
import io
import json
import os
import types
import typing
import zipfile
import zlib
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pydantic

from catleaf.runtime.atomic import atomic_write
from catleaf.runtime.errors import CatleafError
from catleaf.runtime.version import VERSION

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_MAX_UNPACKED_BYTES = 64 << 30

T = TypeVar("T")


def write_archive(state: Any, path: str | os.PathLike[str], compress: bool = True) -> None:
    files: dict[str, bytes] = {}
    body = _pack(state, files)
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
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in {_MANIFEST: json.dumps(manifest, indent=1).encode(), **files}.items():
            # A bare ZipInfo has a fixed date, so equal state gives equal bytes and DVC's cache hits.
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)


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
                raise _NewerError(f"format version {manifest['format_version']}; this one reads {FORMAT_VERSION}")
            if _checksum([manifest["state"], manifest["files"]]) != manifest["checksum"]:
                raise ValueError(f"{_MANIFEST} fails its checksum")
            files = {name: archive.read(name) for name in manifest["files"]}
        for name, data in files.items():
            if _sha256(data) != manifest["files"][name]:
                raise ValueError(f"{name} fails its checksum")
        if manifest["state"]["type"] != kind.__name__:
            raise ValueError(f"it holds a {manifest['state']['type']}, not a {kind.__name__}")
        return typing.cast(T, _unpack(kind, manifest["state"], files))
    except _NewerError as error:
        raise CatleafError(f"{path} was saved by a newer catleaf ({error}). Upgrade catleaf.") from None
    except _DAMAGE as error:
        raise CatleafError(
            f"{path} is damaged or is not a catleaf model ({error}). Restore it or fit the model again."
        ) from error


class _NewerError(Exception):
    pass


_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _checksum(value: Any) -> str:
    return _sha256(json.dumps(value, sort_keys=True).encode())


def _pack(value: Any, files: dict[str, bytes]) -> Any:
    def store(suffix: str, data: bytes) -> dict[str, str]:
        name = f"{len(files):04d}.{suffix}"
        files[name] = data
        return {"file": name}

    buffer = io.BytesIO()
    if isinstance(value, np.ndarray):
        np.save(buffer, value, allow_pickle=False)
        return store("npy", buffer.getvalue())
    if isinstance(value, pa.Array):
        table = pa.table({"values": value})
        with pa.ipc.new_file(buffer, table.schema) as writer:
            writer.write_table(table)
        return store("arrow", buffer.getvalue())
    if isinstance(value, bytes):
        return store("ubj", value)
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value):
        fields = {field.name: _pack(getattr(value, field.name), files) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    if isinstance(value, dict):
        return {key: _pack(item, files) for key, item in value.items()}
    if isinstance(value, list):
        return [_pack(item, files) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(kind: Any, value: Any, files: dict[str, bytes]) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):
        options = [option for option in arguments if option is not types.NoneType]
        if len(options) > 1 and isinstance(value, dict):
            options = [option for option in options if option.__name__ == value["type"]]
            if not options:
                raise _NewerError(f"it holds a {value['type']}")
        return _unpack(options[0], value, files)
    if origin is list:
        return [_unpack(arguments[0], item, files) for item in value]
    if origin is dict:
        return {key: _unpack(arguments[1], item, files) for key, item in value.items()}
    if kind is np.ndarray:
        return np.load(io.BytesIO(files[value["file"]]), allow_pickle=False)
    if kind is pa.Array:
        array = pa.ipc.open_file(files[value["file"]]).read_all().column(0).combine_chunks()
        array.validate(full=True)
        return array
    if kind is bytes:
        return files[value["file"]]
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        return kind.model_validate(value)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        if unknown := sorted(value.keys() - hints.keys() - {"type"}):
            raise _NewerError(f"it has {kind.__name__}.{unknown[0]}")
        return kind(**{name: _unpack(hints[name], value[name], files) for name in value if name != "type"})
    return value
