"""A reader of Universal Binary JSON, in which xgboost saves its models.

Asking xgboost for JSON text instead would make compiled scoring import it, and takes five times as long to parse.
py-ubjson 0.16 has no wheels, and where its extension is not built it cannot read these files; nor can bjdata 0.6 then.
"""

from struct import Struct
from typing import Any

import numpy as np

_FORMATS = {ord(marker): f">{code}" for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_NUMBERS = {marker: Struct(code) for marker, code in _FORMATS.items()}
_DTYPES = {marker: np.dtype(code) for marker, code in _FORMATS.items()}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}
_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _TYPED, _COUNTED, _STRING = b"{}[]$#S"


def parsed(data: bytes) -> Any:
    """Parse a document. An array whose items have one stated type becomes numpy's."""
    return _value(data, 0)[0]


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value that starts `at`, and where the next one does."""
    marker, at = data[at], at + 1
    if marker in _NUMBERS:
        return _NUMBERS[marker].unpack_from(data, at)[0], at + _NUMBERS[marker].size
    if marker == _STRING:
        return _string(data, at)
    if marker == _ARRAY:
        return _array(data, at)
    if marker != _OBJECT:
        return _CONSTANTS[marker], at
    members = {}
    while data[at] != _OBJECT_END:
        key, at = _string(data, at)
        members[key], at = _value(data, at)
    return members, at + 1


def _string(data: bytes, at: int) -> tuple[str, int]:
    length, at = _value(data, at)
    return data[at : at + length].decode(), at + length


def _array(data: bytes, at: int) -> tuple[Any, int]:
    if data[at] == _TYPED:
        dtype, (count, at) = _DTYPES[data[at + 1]], _value(data, at + 3)
        return np.frombuffer(data, dtype, count, at), at + count * dtype.itemsize
    count, at = _value(data, at + 1) if data[at] == _COUNTED else (None, at)
    items: list[Any] = []
    while data[at] != _ARRAY_END if count is None else len(items) < count:
        item, at = _value(data, at)
        items.append(item)
    return items, at + (count is None)
