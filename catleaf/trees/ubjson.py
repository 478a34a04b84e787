"""Values by their key from Universal Binary JSON, as xgboost writes it: every length is `L` and eight bytes.

Nothing else is parsed. A whole parse in Python takes ten times as long, and xgboost takes longer to import.
"""

import numpy as np

_DTYPES = {ord(marker): np.dtype(f">{code}") for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_LENGTH_BYTES = 8
# A typed array's items follow their marker, `#L`, and their count.
_ITEMS = 3 + _LENGTH_BYTES


def text(data: bytes, key: str) -> str:
    """The last string under this key."""
    start = data.rindex(head := _key(key) + b"SL") + len(head) + _LENGTH_BYTES
    return data[start : start + int.from_bytes(data[start - _LENGTH_BYTES : start])].decode()


def lengths(data: bytes, key: str) -> list[int]:
    """The length of each typed array under this key."""
    return [int.from_bytes(piece[_ITEMS - _LENGTH_BYTES : _ITEMS]) for piece in _pieces(data, key)]


def arrays(data: bytes, key: str, counts: list[int]) -> np.ndarray:
    """All typed arrays under this key, which have these lengths, end to end."""
    pieces = _pieces(data, key)
    dtype = _DTYPES[pieces[0][0]]
    ends = (_ITEMS + dtype.itemsize * np.array(counts)).tolist()
    items = b"".join([piece[_ITEMS:end] for piece, end in zip(pieces, ends, strict=True)])
    return np.frombuffer(items, dtype).astype(dtype.newbyteorder("="))


def _pieces(data: bytes, key: str) -> list[bytes]:
    return data.split(_key(key) + b"[$")[1:]


def _key(key: str) -> bytes:
    return b"L" + len(key).to_bytes(_LENGTH_BYTES) + key.encode()
