"""Finding the header among a file's first rows, below any title."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.tables.limits import check_columns
from catleaf.tables.table import Origin, as_mask, loosely
from catleaf.tables.text import TEXT
from catleaf.tables.types.dates import DateSpellings
from catleaf.tables.types.keys import MISSING_MARKERS, tidy
from catleaf.tables.types.numbers import NumberSpellings

_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30


@dataclass
class Row:
    line: int
    cells: list[str]

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def sample_rows(origin: Origin) -> int:
    """How many of the first rows settle a file's layout."""
    return _SAMPLE_ROWS + max(origin.options.header_row or 0, origin.options.data_row or 0)


def find_header(rows: list[Row], origin: Origin) -> tuple[list[str], int]:
    """The column names, and how many of `rows` come before the data."""
    if not any(row.filled for row in rows):
        raise CatleafError(f"{origin.name} is empty. Export the table again.")
    check_columns(origin.name, max(len(row.cells) for row in rows))
    given, expected = origin.options.names, origin.hints.columns
    at = _stated(rows, origin) or _naming(rows, given or expected) or _first_full(_below_comments(rows))
    start = rows.index(at)
    # numpy and gnuplot write the header as a comment. Between spaces, its mark would be one more name.
    if (
        origin.delimiter == " "
        and at.cells[0] == "#"
        and all(len(row.cells) < len(at.cells) for row in rows[start + 1 :])
    ):
        at = Row(at.line, at.cells[1:])
    if titles := [row for row in rows[:start] if row.filled]:
        title = quote(next(filter(None, titles[0].cells)), 40)
        origin.notes.append(f"skipped {plural(len(titles), 'line')} above the table, from {title}")
    if given and _matches(at, given) * 2 < min(len(given), at.filled):
        origin.details.append("columns named by names")
        if len(at.cells) == len(given) - 1:
            given = [name for name in given if loosely(name) != loosely(origin.hints.optional or "")]
        return _unique(list(given), origin), start + (origin.options.header_row is not None)
    if origin.options.header_row is None and _matches(at, expected) == 0:
        _check_is_header(at, [row for row in rows[start + 1 :] if row.filled], origin)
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
    if not names:
        return None
    wanted, counts = set(map(loosely, names)), []
    for row in rows[:_MAX_TITLE_ROWS]:
        counts.append(len(wanted.intersection(map(loosely, filter(None, set(row.cells))))))
        if counts[-1] == len(wanted):
            break
    at = counts.index(max(counts))
    set_apart = at > 0 and not rows[at - 1].filled and not any(are_numbers(rows[at].cells))
    return rows[at] if counts[at] >= max(1 if set_apart else 2, len(names) / 2) else None


def _below_comments(rows: list[Row]) -> list[Row]:
    """The rows below any comments. A line such as "# of calls" may be a name, so a header must follow it."""
    rest = list(dropwhile(lambda row: not row.filled or row.cells[0].startswith(("# ", "##")), rows))
    if len(rest) < 2 or len(rest) == len(rows) or not rest[0].filled == len(rest[0].cells) == len(rest[1].cells):
        return rows
    is_words = not any(are_numbers(rest[0].cells)) and not any(
        cell.lower() in MISSING_MARKERS for cell in rest[0].cells
    )
    return rest if is_words and any(are_numbers(rest[1].cells)) else rows


def _first_full(rows: list[Row]) -> Row:
    most = max(row.filled for row in rows)
    usual = Counter(len(row.cells) for row in rows if row.filled * 2 > most).most_common(1)[0][0]
    filled = [row for row in rows if row.filled]
    for row, below in zip(filled[:_MAX_TITLE_ROWS], [*filled[1:], None], strict=False):
        # pandas leaves the first name empty, above its index.
        if row.filled == len(row.cells) - 1 == usual - 1 and not row.cells[0]:
            return row
        words_below = below is not None and below.filled == most and not any(are_numbers(below.cells))
        if row.filled * 2 > most and not (row.filled <= 2 and row.filled < most and words_below):
            return row
    return filled[0]


def are_numbers(cells: list[str]) -> list[bool]:
    numbers = NumberSpellings.of(tidy(pa.array(cells, TEXT), []))
    return list(as_mask(numbers.per_row(numbers.numbers)))


def _looks_like_data(header: Row, body: list[Row]) -> bool:
    numeric = are_numbers(header.cells)
    below = next((row for row in body if row.filled), None)
    if not any(numeric) or below is None:
        return False
    if any(
        lower and cell and not upper
        for cell, upper, lower in zip(header.cells, numeric, are_numbers(below.cells), strict=False)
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


def columns_of(rows: list[Row], width: int) -> list[list[str]]:
    return [list(column) for column in zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)]


def recurs(cells: list[str]) -> bool:
    return 3 * len(set(cells)) <= len(cells)


def _check_is_header(header: Row, body: list[Row], origin: Origin) -> None:
    remedy = "Give the columns' names in names (--names), or set header_row (--header-row) to the header's line."
    found, could = _found_below(header, body)
    if _looks_like_data(header, body) or (len(found) > 1 and 2 * len(found) > could) or _has_a_date(header, body):
        raise CatleafError(f"{origin.name}: line {header.line} looks like data, not a header. {remedy}")
    # A column named spam may well hold spam and ham.
    if found and 2 * len(found) >= could:
        warn(
            f"{origin.name}: line {header.line} is read as the header, though its {quote(found[0])} is also a value "
            f"below. If the file has no header, give the columns' names in names (--names)."
        )


def _found_below(header: Row, body: list[Row]) -> tuple[list[str], int]:
    """The header's cells that their columns hold too, and in how many columns a row's cell would be so."""
    # Exports joined end to end repeat the whole header, but never a part of it.
    others = [row for row in body if row.cells[1:] != header.cells[1:] or not row.cells[0].endswith(header.cells[0])]
    found, could = [], 0
    for cell, column in zip(header.cells, columns_of(others, len(header.cells)), strict=False):
        values = set(column) - {""}
        # A basket's column named milk holds milk or nothing.
        again = cell in values and (len(values) > 1 or "" not in column) and not cell.isdecimal()
        found += [cell] * again
        could += again or (bool(values) and recurs(column))
    return found, could


def _has_a_date(header: Row, body: list[Row]) -> bool:
    """Whether the header has a date above another date. Above numbers, dates are names."""
    below = next((row for row in body if row.filled), header)
    pairs = [pair for pair in zip(header.cells, below.cells, strict=False) if re.search(r"\d\d.*\d\d", pair[0])]
    if below is header or not pairs:
        return False
    upper, lower = (DateSpellings.of(pa.array(cells, TEXT)) for cells in zip(*pairs, strict=True))
    are_dates = (as_mask(dates.per_row(dates.present & ~dates.unparsed)) for dates in (upper, lower))
    return any(map(all, zip(*are_dates, strict=True)))


def _unique(names: list[str], origin: Origin) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CatleafError(
            f"{origin.name} has more than one column named {listing(repeated)}. Rename them; "
            "if the file has no header, give the columns' names in names (--names)."
        )
    return names
