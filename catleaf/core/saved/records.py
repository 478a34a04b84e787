"""Between objects and the records of format.toml. Only classes bound to a record are ever built from a file."""

import dataclasses
import io
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from catleaf.core.saved.format1 import composed, upgraded
from catleaf.core.settings.sections import Dataset, Derived, Settings

T = TypeVar("T")
FORMAT: dict[str, Any] = tomllib.loads(Path(__file__).with_name("format.toml").read_text())
FORMAT_VERSION: int = FORMAT.pop("version")
_PARAMETERS: dict[str, Any] = {"params": Settings, "dataset": Dataset, "derived": dict[str, Derived]}
UNSAVED = {"saved": False}
_classes: dict[str, Any] = {}


class NewerError(Exception):
    """The file is whole, and holds something that this release does not know."""


def saved(kind: str, keys: dict[str, Any] | None = None, **attributes: str) -> Callable[[type[T]], type[T]]:
    """Bind a dataclass to a record. `attributes` names the field behind a key, where the two differ.

    `keys` declares a record that format.toml does not have. A field whose metadata is UNSAVED stays out of the file.
    """

    def bind(cls: Any) -> Any:
        cls.record = kind
        cls.record_fields = {key: attributes.get(key, key) for key in FORMAT.setdefault(kind, keys or {})}
        fields = {field.name for field in dataclasses.fields(cls) if field.metadata != UNSAVED}
        if odd := fields ^ set(cls.record_fields.values()):
            raise TypeError(f"{cls.__name__} and the saved record {kind!r} differ in {sorted(odd)}")
        _classes[kind] = cls
        return cls

    return bind


def pack(value: Any, holds: Any, files: dict[str, bytes]) -> Any:
    """Turn a value into JSON's types. `holds` is as in format.toml. Arrays and trees are added to `files`."""
    if value is None or holds == "json" or isinstance(holds, list):
        return value
    if holds.startswith("["):
        return [pack(item, holds[1:-1], files) for item in value]
    if holds in _PARAMETERS:
        return TypeAdapter(_PARAMETERS[holds]).dump_python(value, mode="json", by_alias=True)
    if holds in _FILES:
        name = f"{len(files):04d}.{holds}"
        files[name] = _FILES[holds][0](value)
        return {"file": name}
    keys, fields = FORMAT[value.record], value.record_fields
    return {"type": value.record} | {key: pack(getattr(value, fields[key]), keys[key], files) for key in keys}


def unpack(value: Any, holds: Any, files: dict[str, bytes], version: int = FORMAT_VERSION) -> Any:
    if value is None or holds == "json":
        return value
    if isinstance(holds, list):
        if value not in holds:
            raise NewerError(f"it has the unknown value {value!r}")
        return value
    if holds.startswith("["):
        return [unpack(item, holds[1:-1], files, version) for item in value]
    if holds in _PARAMETERS:
        try:
            return TypeAdapter(_PARAMETERS[holds]).validate_python(value)
        except ValidationError as error:
            raise NewerError(f"it has a parameter unknown here, in {[holds, *error.errors()[0]['loc']][-1]}") from None
    if holds in _FILES:
        content = _FILES[holds][1](files[value["file"]])
        return composed(content) if version == 1 and holds == "arrow" else content
    record = dict(upgraded(value) if version == 1 else value)
    if (kind := record.pop("type")) not in _classes:
        raise NewerError(f"it has the unknown {holds} {kind!r}")
    keys, cls = FORMAT[kind], _classes[kind]
    if unknown := sorted(record.keys() - keys.keys()):
        raise NewerError(f"it has the unknown key {kind}.{unknown[0]}")
    return cls(**{cls.record_fields[key]: unpack(item, keys[key], files, version) for key, item in record.items()})


def _write_npy(array: np.ndarray) -> bytes:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


def _write_arrow(array: pa.Array) -> bytes:
    table, buffer = pa.table({"values": array}), io.BytesIO()
    with pa.ipc.new_file(buffer, table.schema) as writer:
        writer.write_table(table)
    return buffer.getvalue()


def _read_arrow(data: bytes) -> pa.Array:
    array = pa.ipc.open_file(data).read_all().column(0).combine_chunks()
    array.validate(full=True)
    return array


# How each kind of member is written, and read.
_FILES: dict[str, Any] = {
    "npy": (_write_npy, lambda data: np.load(io.BytesIO(data), allow_pickle=False)),
    "arrow": (_write_arrow, _read_arrow),
    "ubj": (bytes, bytes),
}
