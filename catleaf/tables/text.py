"""Looking at a text column's bytes all at once. One scan of them can rule out work on every cell."""

from functools import cached_property

import numpy as np
import pyarrow as pa

TEXT = pa.large_string()


def is_text(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


def as_text(values: pa.Array) -> pa.Array:
    """Cast to TEXT. Arrow takes its time even over a cast that changes nothing."""
    return values if values.type == TEXT else values.cast(TEXT)


class TextBytes:
    """A text column's bytes. They are signed, so those beyond ASCII lie below the space, as control characters do."""

    def __init__(self, values: pa.Array) -> None:
        _, offsets, data = values.buffers()
        width = np.int64 if values.type == TEXT else np.int32
        self._offsets: np.ndarray = np.frombuffer(offsets, width)[values.offset : values.offset + len(values) + 1]
        self._data = np.frombuffer(data or b"", np.int8)
        self.all = self._data[self._offsets[0] : self._offsets[-1]] if len(values) else self._data[:0]

    @property
    def lowest(self) -> int:
        return int(self.all.min(initial=127))

    @property
    def starts(self) -> np.ndarray:
        """Where each cell starts in `all`, and the last one ends."""
        return np.asarray(self._offsets - self._offsets[0] if self._offsets[0] else self._offsets)

    @property
    def lengths(self) -> np.ndarray:
        return np.asarray(self._offsets[1:] - self._offsets[:-1])

    @cached_property
    def _bytes(self) -> bytes:
        """Python finds a byte many times faster than numpy does, and stops at the first."""
        return self.all.tobytes()

    def has(self, characters: str) -> bool:
        return any(map(self._bytes.__contains__, characters.encode()))

    def has_all(self, characters: str) -> bool:
        return all(map(self._bytes.__contains__, characters.encode()))

    def at(self, position: int) -> np.ndarray:
        """One byte of each cell, counted from the end if negative. A cell too short gives a neighbour's."""
        if len(self._data) <= max(position, 0):
            return np.zeros(len(self.lengths), np.int8)
        if position < 0:
            return np.asarray(self._data.take(self._offsets[1:] + position, mode="clip"))
        return np.asarray(self._data[position:].take(self._offsets[:-1], mode="clip"))
