"""Limits far above real use, so that a wrong or hostile file is refused before it fills the machine."""

from catleaf.runtime.errors import CatleafError

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 1 << 20
MAX_LINE_BYTES = 4 << 20
MAX_UNPACKED_BYTES = 100 << 30
MAX_SHEET_BYTES = 4 << 30
MAX_SHEET_CELLS = 200_000_000
# Tables pack about 10 to 1 and bombs about 1,000 to 1. Small files may pack as well as they like.
MAX_PACKING_RATIO = 300
_ANY_RATIO_BYTES = 256 << 20


def check_columns(name: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise CatleafError(f"{name} has {count:,} columns; the limit is {MAX_COLUMNS:,}. Remove some.")


def check_unpacked(name: str, unpacked: int, packed: int, most: int = MAX_UNPACKED_BYTES) -> None:
    if unpacked > most or (unpacked > _ANY_RATIO_BYTES and unpacked > MAX_PACKING_RATIO * packed):
        raise CatleafError(
            f"{name} unpacks beyond the limit of {most >> 30} GB or {MAX_PACKING_RATIO} times its size. "
            "If you trust it, save it as a plain CSV file."
        )


def too_long(place: str) -> CatleafError:
    return CatleafError(
        f"{place}: beyond the limit of {MAX_CELL_BYTES >> 20} MB a cell or {MAX_LINE_BYTES >> 20} MB a line. "
        "Look for a quote that is never closed, or shorten the text."
    )
