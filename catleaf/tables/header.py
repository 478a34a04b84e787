"""Finding the header among a file's first rows, below any title."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from catleaf.runtime.errors import CatleafError, listing, plural, quote
from catleaf.tables.keys import tidy
from catleaf.tables.limits import check_columns
from catleaf.tables.numbers import NumberSpellings
from catleaf.tables.table import Origin, as_mask, loosely
from catleaf.tables.text import TEXT

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30


@dataclass
class Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_header(rows: list[Row], origin: Origin) -> tuple[list[str], int]:
    """The column names, and how many of `rows` come before the data."""
    if not any(row.filled for row in rows):
        raise CatleafError(f"{origin.name} is empty. Export the table again.")
    check_columns(origin.name, max(len(row.cells) for row in rows))
    given, expected = origin.options.names, origin.hints.columns
    at = _stated(rows, origin) or _naming(rows, given or expected) or _first_full(rows)
    start = rows.index(at)
    if titles := [row for row in rows[:start] if row.filled]:
        title = quote(next(filter(None, titles[0].cells)), 40)
        origin.notes.append(f"skipped {plural(len(titles), 'line')} above the table, from {title}")
    if given and _matches(at, given) * 2 < min(len(given), at.filled):
        origin.details.append("columns named by names")
        if len(at.cells) == len(given) - 1:
            given = [name for name in given if loosely(name) != loosely(origin.hints.optional or "")]
        return _unique(list(given), origin), start + (origin.options.header_row is not None)
    if origin.options.header_row is None and _looks_like_data(at, rows[start + 1 :]) and _matches(at, expected) == 0:
        raise CatleafError(
            f"{origin.name}: line {at.line} looks like data, not a header. Give the columns' names in names "
            f"(--names), or set header_row (--header-row) to the header's line."
        )
    origin.details.append(f"header on line {at.line}")
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in at.cells]
    return _unique([name or unnamed(index) for index, name in enumerate(names)], origin), start + 1


def unnamed(index: int) -> str:
    return f"unnamed_{index + 1}"


def _stated(rows: list[Row], origin: Origin) -> Row | None:
    line = origin.options.header_row
    row = next((row for row in rows if row.line == line and row.filled), None)
    if line and row is None:
        raise CatleafError(f"{origin.name} has no header on line {line}. Correct header_row (--header-row).")
    return row


def _matches(row: Row, names: Sequence[str]) -> int:
    return len({loosely(cell) for cell in row.cells if cell} & set(map(loosely, names)))


def _naming(rows: list[Row], names: Sequence[str]) -> Row | None:
    """A header that names most of what we expect, wherever the rule of thumb would have looked."""
    top = rows[:_MAX_TITLE_ROWS]
    best = max(top, key=lambda row: _matches(row, names))
    at = top.index(best)
    set_apart = at > 0 and not top[at - 1].filled and not any(_are_numbers(best.cells))
    return best if _matches(best, names) >= max(1 if set_apart else 2, len(names) / 2) else None


def _first_full(rows: list[Row]) -> Row:
    most = max(row.filled for row in rows)
    usual = Counter(len(row.cells) for row in rows if row.filled * 2 > most).most_common(1)[0][0]
    filled = [row for row in rows if row.filled]
    for row, below in zip(filled[:_MAX_TITLE_ROWS], [*filled[1:], None], strict=False):
        # pandas leaves the first name empty, above its index.
        if row.filled == len(row.cells) - 1 == usual - 1 and not row.cells[0]:
            return row
        words_below = below is not None and below.filled == most and not any(_are_numbers(below.cells))
        if row.filled * 2 > most and not (row.filled <= 2 and row.filled < most and words_below):
            return row
    return filled[0]


def _are_numbers(cells: list[str]) -> list[bool]:
    numbers = NumberSpellings.of(tidy(pa.array(cells, TEXT), []))
    return list(as_mask(numbers.per_row(numbers.numbers)))


def _looks_like_data(header: Row, body: list[Row]) -> bool:
    numeric = _are_numbers(header.cells)
    below = next((row for row in body if row.filled), None)
    if not any(numeric) or below is None:
        return False
    if any(
        lower and cell and not upper
        for cell, upper, lower in zip(header.cells, numeric, _are_numbers(below.cells), strict=False)
        if cell not in ("?", "NA")
    ):
        return False
    # Years, and the 0, 1, 2 of an array, are names.
    digits = [cell for cell, number in zip(header.cells, numeric, strict=True) if number]
    counting = (
        len(digits) > 1
        and digits[0].isdecimal()
        and digits == [str(int(digits[0]) + step) for step in range(len(digits))]
    )
    return not counting


def _unique(names: list[str], origin: Origin) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CatleafError(
            f"{origin.name} has more than one column named {listing(repeated)}. Rename them; "
            "if the file has no header, give the columns' names in names (--names)."
        )
    return names
