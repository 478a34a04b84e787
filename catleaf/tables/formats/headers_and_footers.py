"""What surrounds the rows of a report or an export: more header rows above them, and closing lines below."""

import re
from collections.abc import Sequence

from catleaf.core.errors import CatleafError, plural, quote, warn
from catleaf.tables.formats.header import Row, are_numbers, columns_of, recurs
from catleaf.tables.table import Origin
from catleaf.tables.types.keys import MISSING_MARKERS

MAX_CLOSING_LINES = 30
_MAX_EXTRA_HEADERS = 3
_ROWS_TO_TELL = 10
# Times the longest answer.
_QUESTION_LENGTH = 2
_QUESTION_MARKS = ("?", "？", "؟")
_ROW_COUNT = re.compile(r"\(?[\d,.]+ (rows?|row\(s\)|records?|lignes?|zeilen?|filas?)( \w+){0,2}[.)]*$", re.IGNORECASE)
_CLOSING = re.compile(
    r"[^\W\d][\w ()]*: |(#|//) |[-+]-|==|\*|©|```|"
    r"(end$|end of|eof|trailer|(grand )?totals?|sources?|notes?"
    r"|generated|exported|printed|created|copyright|confidential)\b",
    re.IGNORECASE,
)
_UNIT = re.compile(r"[$€£¥%]|\(\D+\)|\[\D+\]")
TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt(summe|ergebnis)?):?", re.IGNORECASE)


def first_data_row(rows: list[Row], start: int, origin: Origin) -> int:
    """The first row from `start` on that is data, and not a survey's questions, units or a query tool's rule."""
    if line := origin.options.data_row:
        if start and line <= rows[start - 1].line:
            raise CatleafError(f"{origin.name}: line {line} is not below the header. Correct data_row (--data-row).")
        return next((at for at, row in enumerate(rows) if row.line >= line), len(rows))
    top = rows[start : start + _MAX_EXTRA_HEADERS]
    if marked := [at + 1 for at, row in enumerate(top) if _is_import_ids(row) or (at == 0 and _is_rule(row))]:
        origin.notes.append(f"skipped {plural(marked[-1], 'more header row')}")
        return start + marked[-1]
    count = 0
    while count < len(top) and _fits_no_column(top[count], rows[start + len(top) :], origin):
        count += 1
    if count:
        warn(
            f"{origin.name}, line {top[0].line}: skipped {plural(count, 'row')} that seemed to continue the header, "
            f"from {quote(next(filter(None, top[0].cells)), 40)}. Set data_row (--data-row) to the first row's line."
        )
    return start + count


def _is_import_ids(row: Row) -> bool:
    return bool(row.cells) and row.cells[0].startswith('{"ImportId"')


def _is_rule(row: Row) -> bool:
    return any(len(cell) > 2 for cell in row.cells) and bool(re.fullmatch(r"[-+=:]+", "".join(row.cells)))


def _fits_no_column(row: Row, body: list[Row], origin: Origin) -> bool:
    """Whether the row has words above numbers or questions above answers, and nothing that its column holds again."""
    absent = {"", *MISSING_MARKERS, *map(str.lower, origin.options.missing)}
    only_units = all(cell.lower() in absent or _UNIT.fullmatch(cell) for cell in row.cells)
    if (row.filled < 2 and not only_units) or any(re.fullmatch(r"[\d\W]*\d[\d\W]*", cell) for cell in row.cells):
        return False
    above_numbers = above_levels = questions = 0
    for cell, below in zip(row.cells, columns_of(body, len(row.cells)), strict=False):
        if cell.lower() in absent or cell.startswith("#"):
            continue
        if cell in below:
            return False
        below = [value for value in below if value.lower() not in absent]
        if len(below) >= _ROWS_TO_TELL and re.match(r"\W*\d", below[0]) and all(are_numbers(below)):
            if any(are_numbers([cell])):
                return False
            above_numbers += 1
        elif len(below) >= _ROWS_TO_TELL and recurs(below) and len(set(below)) <= _ROWS_TO_TELL:
            above_levels += 1
            questions += len(cell) > _QUESTION_LENGTH * max(map(len, below)) or _asks(cell, below)
        elif len(below) >= _ROWS_TO_TELL:
            questions += _asks(cell, below)
    # One rare level proves little, so text alone needs more columns, or to read as questions.
    if above_numbers + questions >= 2 or above_levels >= 4:
        return True
    return above_numbers == 1 and (only_units or above_levels >= 1)


def _asks(cell: str, below: list[str]) -> bool:
    return cell.endswith(_QUESTION_MARKS) and not any(value.endswith(_QUESTION_MARKS) for value in below)


def as_sentence(row: Row, line: str, width: int) -> Row:
    """The row as one cell, unless it has a row's width. Between spaces, a sentence has cells too."""
    return row if len(row.cells) == width and not _ROW_COUNT.match(line) else Row(row.line, [line])


def closing_rows(tail: Sequence[Row], body: Sequence[Row], width: int, origin: Origin) -> int:
    """How many of the file's last rows, `tail`, only close it. `body` is its first rows.

    They begin with words that no row begins with, so that a row which is cut off is not taken for one.
    """
    end = len(tail)
    while end and (not (last := tail[end - 1]).filled or _is_no_row(last, width) or _is_total(last, body)):
        end -= 1
    if not any(row.filled for row in tail[end:]):
        return 0
    firsts = [row.cells[0] for row in body if row.filled and not _is_no_row(row, width)]
    # Where blank lines part the rows themselves, one more sets nothing apart.
    spaced = sum(not row.filled for row in body) * 3 > len(firsts)
    for at in range(end, len(tail)):
        row, apart = tail[at], at > 0 and not tail[at - 1].filled and not spaced
        alone = len(row.cells) == 1 < width and not origin.options.short_rows
        if row.filled and (_is_total(row, body) or _closes(row, firsts, apart, alone) or (apart and _heads(tail[at:]))):
            lines = plural(sum(bool(closing.filled) for closing in tail[at:]), "line")
            origin.notes.append(f"skipped {lines} below the table, from {quote(row.cells[0], 40)}")
            return len(tail) - at
    return 0


def _is_total(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row is a total below IDs or dates. Below names, Total may be one more."""
    if not row.filled or not TOTAL.fullmatch(row.cells[0]) or re.search(r"[^\W\d]{4}", " ".join(row.cells[1:])):
        return False
    firsts = [above.cells[0] for above in body if above.filled > 1 and above.cells != row.cells]
    return len(firsts) >= _ROWS_TO_TELL and all(re.search(r"\d", first) for first in firsts)


def _heads(lines: Sequence[Row]) -> bool:
    """Whether the lines begin with a report's name, which may be any word, above its copyright or its date."""
    return len(lines) > 1 and lines[0].filled == 1 and bool(lines[1].filled and _CLOSING.match(lines[1].cells[0]))


def _is_no_row(row: Row, width: int) -> bool:
    if width == 1:
        return bool(_ROW_COUNT.match(row.cells[0]))
    return len(row.cells) != width or (row.filled == 1 and bool(row.cells[0]))


def _closes(row: Row, firsts: list[str], apart: bool, alone: bool) -> bool:
    text = row.cells[0]
    if _ROW_COUNT.match(text) or (_CLOSING.match(text) and not any(map(_CLOSING.match, firsts))):
        return True
    words = re.search(r"[^\W\d]{2}\S* \S|\S [^\W\d]{2}", text)
    return bool(words) and (apart or (alone and not any(" " in first for first in firsts)))
