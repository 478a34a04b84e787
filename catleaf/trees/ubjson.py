"""Values by their key from Universal Binary JSON, as xgboost writes it: every length is `L` and eight bytes.

Nothing else is parsed. A whole parse in Python takes ten times as long, and xgboost takes longer to import.
"""

import numpy as np

_DTYPES = {ord(marker): np.dtype(f">{code}") for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_LENGTH_BYTES = 8


def text(data: bytes, key: str) -> str:
    """The last string under this key."""
    start = data.rindex(head := _key(key) + b"SL") + len(head) + _LENGTH_BYTES
    return data[start : start + int.from_bytes(data[start - _LENGTH_BYTES : start])].decode()


def arrays(data: bytes, key: str) -> tuple[np.ndarray, list[int]]:
    """All typed arrays under this key, end to end, and the length of each."""
    # Each piece starts with the items' marker, `#L`, and their count.
    pieces, start = data.split(_key(key) + b"[$")[1:], 3 + _LENGTH_BYTES
    dtype, counts = _DTYPES[pieces[0][0]], [int.from_bytes(piece[3:start]) for piece in pieces]
    size = dtype.itemsize
    items = b"".join([piece[start : start + count * size] for piece, count in zip(pieces, counts, strict=True)])
    return np.frombuffer(items, dtype).astype(dtype.newbyteorder("=")), counts


def _key(key: str) -> bytes:
    return b"L" + len(key).to_bytes(_LENGTH_BYTES) + key.encode()
