"""How a text file separates and quotes its cells.

No library's sniffer passes tests/tables/test_layouts.py. CleverCSV comes closest, but splits a single column of full
names at its spaces without a sign, and telling that from a table takes most of the code here. It also takes no hint
from the names that are expected. csv.Sniffer and DuckDB's sniffer miss aligned columns and tables drawn with bars too.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from catleaf.core.errors import CatleafError
from catleaf.tables.formats.header import Row, are_numbers
from catleaf.tables.table import Origin, loosely

_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
# Too common inside cells, or too rare between them, to be taken without asking. Hive writes the first.
_RARE_DELIMITERS = "\x01\x1f^~¦§¬þ:"


@dataclass
class Dialect:
    delimiter: str
    backslash_quotes: bool = False
    # With spaces as the delimiter: several in a row align the columns, and are no empty cells.
    aligned: bool = False

    @classmethod
    def of(cls, sample: list[str], origin: Origin) -> "Dialect":
        given = origin.options.delimiter
        dialect = _for_delimiter(given, sample, origin) if given else _detected(sample, origin)
        name = "spaces" if dialect.delimiter == " " else _DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
        origin.details.append(f"separated by {name}")
        if dialect.backslash_quotes:
            origin.details.append("quotes after backslashes")
        return dialect

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        """The csv module's reader of these lines."""
        lines = map(self._standard, lines) if self.backslash_quotes or self.aligned else lines
        padded = self.delimiter != " " or self.aligned
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=padded, strict=strict)

    def _standard(self, line: str) -> str:
        if self.backslash_quotes:
            # csv's own escapechar would turn MySQL's \N into N, and C:\temp into C:temp.
            line = re.sub(r'\\(["\\])', lambda found: '""' if found[1] == '"' else "\\", line)
        return re.sub(r"(?<! ) +(?=[\r\n]*$)", "", line) if self.aligned else line

    def rows(self, lines: list[str]) -> list[Row]:
        reader, rows, line = self.reader(lines), [], 1
        for cells in reader:
            rows.append(Row(line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
        return rows

    def is_whole(self, record: str) -> bool:
        """Whether every quote that opens a cell closes it too."""
        if self.delimiter != " ":
            record = re.sub(rf'" +(?={re.escape(self.delimiter)}|\r|\n|$)', '"', record)
        try:
            next(self.reader([record], strict=True), None)
        except csv.Error:
            return False
        return True

    def needs_backslashes(self, record: str) -> bool:
        """Whether the record is whole only if a backslash escapes a quote."""
        if self.backslash_quotes or '\\"' not in record:
            return False
        return not self.is_whole(record) and replace(self, backslash_quotes=True).is_whole(record)


def _for_delimiter(delimiter: str, sample: list[str], origin: Origin) -> Dialect:
    dialect, aligned = Dialect(delimiter), Dialect(delimiter, aligned=True)
    if delimiter == " " and _evenness(aligned, sample, origin)[:2] >= _evenness(dialect, sample, origin)[:2]:
        dialect = aligned
    if origin.options.backslash_quotes or any(map(dialect.needs_backslashes, sample)):
        return replace(dialect, backslash_quotes=True)
    return dialect


def _evenness(dialect: Dialect, sample: list[str], origin: Origin) -> tuple[bool, int, int]:
    """Whether the usual width is that of the given names, how many rows have it, and the width."""
    rows = [cells for cells in dialect.reader(sample) if any(map(str.strip, cells))]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths or (widths.total() * 2 < len(rows) and len(rows[-1]) == 1):
        return False, 0, int(dialect.delimiter == ",")
    width = max(widths, key=lambda width: (widths[width], width))
    return width == len(origin.options.names), widths[width], width


def _detected(sample: list[str], origin: Origin) -> Dialect:
    """The dialect that splits the most rows evenly. A header has no decimal commas, so it tips the scale."""
    expected = list(map(loosely, origin.hints.columns))
    if len(expected) == 1 and [loosely(line) for line in sample[:1]] == expected:
        return Dialect("\t")  # one column, whose commas are decimal marks
    text = "".join(sample)
    delimiters = dict.fromkeys([*_DELIMITERS, *filter(None, [origin.hints.delimiter])])
    dialects = [
        _for_delimiter(delimiter, sample, origin)
        for delimiter in delimiters
        if delimiter == "," or (delimiter != " " and delimiter in text)
    ]
    evenness, best = max(
        ((_evenness(dialect, sample, origin), dialect) for dialect in dialects), key=lambda pair: pair[0]
    )
    lines = [line for line in sample if line.strip()]
    if " " in text and evenness[1] < len(lines):
        spaces = _for_delimiter(" ", sample, origin)
        if _evenness(spaces, sample, origin)[:2] > evenness[:2] and _is_spaced_table(spaces, sample, origin):
            return spaces
    if lines and best.delimiter not in lines[0] and len(origin.options.names) != 1:
        _refuse_rare_delimiters(lines, origin)
    return best


def _refuse_rare_delimiters(lines: list[str], origin: Origin) -> None:
    for rare_delimiter in _RARE_DELIMITERS:
        if len(lines) > 1 and rare_delimiter in lines[0] and len({line.count(rare_delimiter) for line in lines}) == 1:
            typed = repr(rare_delimiter) if rare_delimiter.isprintable() else f"${rare_delimiter!r} in bash"
            raise CatleafError(
                f"{origin.name} seems to be separated by {rare_delimiter!r}. Set delimiter (--delimiter) to {typed}, "
                "or to tab if the file has one column."
            )


def _is_spaced_table(spaces: Dialect, sample: list[str], origin: Origin) -> bool:
    """Whether spaces part the columns, and not the words of full names or the cells after their commas."""
    _, count, width = _evenness(spaces, sample, origin)
    filled = [row for row in spaces.rows(sample) if row.filled]
    rows = [row.cells for row in filled if len(row.cells) == width]
    if count * 2 <= len(filled) or any(cell.endswith(tuple(_DELIMITERS)) for cell in rows[0]):
        return False
    if any(mark in cell for cell in rows[0] for mark in "\t;|") or re.search(r"\D,|,\D", " ".join(rows[-1])):
        return '"' in "".join(sample) and all(line.count('"') % 2 == 0 for line in sample) and count == len(filled)
    named = set(map(loosely, origin.hints.columns)) & set(map(loosely, rows[0]))
    return bool(named) or any(are_numbers(rows[-1][1:])) or (width > 2 and count == len(filled))
