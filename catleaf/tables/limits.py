"""Limits far above real use, so that a wrong or hostile file is refused before it fills the machine."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import CatleafError, quote
from catleaf.tables.text import is_text

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 1 << 20
MAX_LINE_BYTES = 4 << 20
MAX_UNPACKED_BYTES = 100 << 30
MAX_SHEET_BYTES = 4 << 30
MAX_SHEET_CELLS = 200_000_000
# Tables pack about 10 to 1 and bombs about 1,000 to 1. Small files may pack as well as they like.
MAX_PACKING_RATIO = 300
_ANY_RATIO_BYTES = 256 << 20
# The least that a cell takes in a text file: a digit and a delimiter.
_CELL_BYTES = 2
_PIECE_BYTES = 64 << 20


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise CatleafError(f"{name} has {count:,} columns; the limit is {MAX_COLUMNS:,}. Remove some.")


def check_unpacked(name: str, unpacked: int, packed: int, most: int = MAX_UNPACKED_BYTES) -> None:
    if unpacked > most or (unpacked > _ANY_RATIO_BYTES and unpacked > MAX_PACKING_RATIO * packed):
        raise CatleafError(
            f"{name} unpacks beyond the limit of {most >> 30} GB or {MAX_PACKING_RATIO} times its size. "
            "If you trust it, save it as a plain CSV file."
        )


def check_cells(name: str, cells: int, packed: int) -> None:
    check_unpacked(name, _CELL_BYTES * cells, packed)


@dataclass
class Meter:
    """Holds a file of stored columns to the limits of a text file with the same cells, as its rows are read."""

    name: str
    packed: int
    columns: list[str]
    rows: int = 0
    unpacked: int = 0

    def pieces(self, batch: list[pa.Array], spelt_out: Collection[str] = ()) -> Iterator[list[pa.Array]]:
        """The batch, cut up if it would be large once the values of its dictionaries are spelt out.

        That is done here for the columns `spelt_out`, whose dictionaries only save room and mark no categories.
        Text that a file stores as a repeat of other text, as Stata's strL does, is counted only once it is in memory.
        """
        rows = len(batch[0])
        size = _CELL_BYTES * rows * len(batch) + sum(map(self._text_bytes, self.columns, batch))
        self.rows, self.unpacked = self.rows + rows, self.unpacked + size
        check_unpacked(self.name, self.unpacked, self.packed)
        step = max(1, rows // (size // _PIECE_BYTES + 1))
        for start in range(0, rows, step):
            piece = [cells.slice(start, step) for cells in batch]
            yield [
                cells.dictionary_decode() if name in spelt_out else cells
                for name, cells in zip(self.columns, piece, strict=True)
            ]

    def _text_bytes(self, column: str, cells: pa.Array) -> int:
        values = cells.dictionary if pa.types.is_dictionary(cells.type) else cells
        if pa.types.is_string_view(values.type):
            lengths = _view_lengths(values)
        elif is_text(values) or pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type):
            lengths = pc.binary_length(values)
        else:
            return 0
        lengths = lengths if values is cells else lengths.take(cells.indices)
        # Pictures and the like are bytes, and no column to learn from.
        if "string" in str(values.type) and (pc.max(lengths).as_py() or 0) > MAX_CELL_BYTES:
            row = self.rows + pc.index(lengths, pc.max(lengths)).as_py() + 1
            raise CatleafError(
                f"{self.name}, row {row:,}, column {quote(column)}: beyond the limit of {MAX_CELL_BYTES >> 20} MB "
                "a cell. Shorten the text, or save the file without the column."
            )
        return int(pc.sum(lengths).as_py() or 0)


def _view_lengths(values: pa.Array) -> pa.Array:
    """The lengths of polars' text views, whose 16 bytes begin with the length. Many may show the same bytes."""
    views = np.frombuffer(values.buffers()[1], np.int32)[4 * values.offset :: 4][: len(values)]
    return pa.array(views, mask=values.is_null().to_numpy(zero_copy_only=False))


def too_long(place: str) -> CatleafError:
    return CatleafError(
        f"{place}: beyond the limit of {MAX_CELL_BYTES >> 20} MB a cell or {MAX_LINE_BYTES >> 20} MB a line. "
        "Look for a quote that is never closed, or shorten the text."
    )
