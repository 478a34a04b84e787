"""CSV and its relatives.

pyarrow reads blocks of lines, on every core, while they are regular. At the first that is not (a ragged row, padding
before a quote, a line break in a cell), Python's csv module takes over: it is slower, but it can
mend what is harmless and name the line of what is not.
"""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from catleaf.runtime.errors import CatleafError, plural, warn
from catleaf.runtime.threads import in_threads
from catleaf.tables import limits
from catleaf.tables.header import SAMPLE_ROWS, Row, find_header, unnamed
from catleaf.tables.table import Origin, in_one_piece, loosely
from catleaf.tables.text import TEXT, TextBytes
from catleaf.tables.unpack import Scratch

_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_BATCH_CELLS = 500_000
_BLOCK_BYTES = limits.MAX_LINE_BYTES


@dataclass
class DelimitedFile:
    path: Path
    scratch: Scratch  # may hold `path`, which must outlive us for messages that name a line
    origin: Origin
    delimiter: str
    names: list[str]
    width: int
    lines_above: int

    @classmethod
    def open(cls, path: Path, scratch: Scratch, origin: Origin) -> "DelimitedFile":
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_LINE_BYTES))
        sample = _sample(path, origin)
        if re.match(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html|table)', "".join(sample[:3]), re.IGNORECASE):
            raise CatleafError(f"{origin.name} is JSON, XML or HTML, not a table. Save it as CSV, Parquet or xlsx.")
        delimiter = origin.delimiter = origin.options.delimiter or _detect_delimiter(sample, origin)
        origin.details.append(f"separated by {_DELIMITERS.get(delimiter, repr(delimiter))}")
        rows = _rows(sample, delimiter)
        names, start = find_header(rows, origin)
        widths = Counter(len(row.cells) for row in rows[start:] if row.filled)
        width = widths.most_common(1)[0][0] if widths else len(names)
        while len(names) > width and names[-1] == unnamed(len(names) - 1):
            names.pop()
        lines_above = rows[start].line - 1 if start < len(rows) else len(sample)
        file = cls(path, scratch, origin, delimiter, names, width, lines_above)
        origin.locate = lambda record: f"line {next(islice(file._records(), record, None))[0]:,}"
        return file

    def batches(self) -> Iterator[list[pa.Array]]:
        done = 0
        try:
            for columns in self._quick_batches():
                yield columns
                done += len(columns[0])
            return
        except (pa.ArrowInvalid, _IrregularError):
            pass
        records = islice(self._records(), done, None)
        while rows := [cells for _, cells in islice(records, max(1, _BATCH_CELLS // len(self.names)))]:
            yield [pa.array(column, TEXT) for column in zip(*rows, strict=True)]

    def _quick_batches(self) -> Iterator[list[pa.Array]]:
        if self.width < len(self.names):
            raise _IrregularError
        with self.path.open(encoding="utf-8", newline="") as text:
            offset = sum(len(line.encode()) for line in islice(text, self.lines_above))
        yield from in_threads(self._parsed, self._blocks(offset), self.path.stat().st_size > _BLOCK_BYTES)

    def _blocks(self, offset: int) -> Iterator[memoryview]:
        """Whole lines. A cut inside quotes leaves a line break in a cell, which is irregular like any other."""
        with self.path.open("rb") as file:
            file.seek(offset)
            while block := file.read(_BLOCK_BYTES):
                end = len(block) if len(block) < _BLOCK_BYTES else (block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1)
                file.seek(end - len(block), os.SEEK_CUR)
                yield memoryview(block)[:end]
                if not end:
                    return

    def _parsed(self, block: memoryview) -> list[pa.Array]:
        if not block:  # a line longer than a block
            raise _IrregularError
        fields = [str(index) for index in range(self.width)]
        table = pa.csv.read_csv(
            pa.BufferReader(block),
            pa.csv.ReadOptions(column_names=fields, block_size=_BLOCK_BYTES + 1, use_threads=False),
            pa.csv.ParseOptions(delimiter=self.delimiter),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(fields, TEXT), check_utf8=False),
        )
        columns = [in_one_piece(column) for column in table.columns]
        named, beyond = columns[: len(self.names)], columns[len(self.names) :]
        if any(map(_is_irregular, named)) or any(TextBytes(column).all.tobytes().strip() for column in beyond):
            raise _IrregularError
        return named

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each data row with its line. Like pyarrow, it passes over wholly empty lines only."""
        wanted, line = len(self.names), self.lines_above + 1
        raw: list[str] = []

        def remembered(lines: Iterable[str]) -> Iterator[str]:
            for text in lines:
                raw.append(text)
                yield text

        try:
            lines = islice(_lines(self.path, self.origin), self.lines_above, None)
            for cells in csv.reader(remembered(lines), delimiter=self.delimiter, skipinitialspace=True):
                if len(raw) > 1 or (cells and cells[-1].endswith(("\n", "\r"))):
                    self._check_quotes("".join(raw), line)
                if (
                    sum(map(len, raw)) > limits.MAX_CELL_BYTES // 4
                    and max(len(cell.encode()) for cell in cells) > limits.MAX_CELL_BYTES
                ):
                    raise limits.too_long(f"{self.origin.name}, line {line:,}")
                if cells:
                    yield line, cells if len(cells) == wanted else self._mended(cells, line)
                line += len(raw)
                raw.clear()
        except csv.Error as error:
            raise limits.too_long(f"{self.origin.name}, line {line:,}") from error

    def _check_quotes(self, record: str, line: int) -> None:
        """A stray quote swallows the rows below it without any other sign."""
        unpadded = re.sub(rf'" +(?={re.escape(self.delimiter)}|\r|\n|$)', '"', record)
        try:
            next(csv.reader([unpadded], delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise CatleafError(
                f"{self.origin.name}, line {line:,}: a quote is opened and not closed. "
                'Close it, or write a quote inside a quoted cell twice ("").'
            ) from None
        parts = record.splitlines()
        if self.width > 1 and all(part.count(self.delimiter) == self.width - 1 for part in parts):
            warn(
                f"{self.origin.name}, line {line:,}: quotes join {len(parts):,} lines into one row, though each "
                "looks like a row of its own. If they are, remove the quotes."
            )

    def _mended(self, cells: list[str], line: int) -> list[str]:
        wanted = len(self.names)
        if not "".join(cells).strip().strip("\x1a"):
            return [""] * wanted
        if len(cells) > wanted and not "".join(cells[wanted:]).strip():
            return cells[:wanted]
        remedy = (
            f"Put quotes around cells that hold {self.delimiter!r}"
            if len(cells) > wanted
            else "Complete or remove the line"
        )
        raise CatleafError(
            f"{self.origin.name}, line {line:,}: {plural(len(cells), 'cell')}, but the table has "
            f"{plural(wanted, 'column')}. {remedy}, or check delimiter (--delimiter) and names (--names)."
        )


class _IrregularError(Exception):
    pass


def _is_irregular(column: pa.Array) -> bool:
    text = TextBytes(column)
    if text.lowest <= ord('"') and (
        text.has("\n\r") or (text.has('"') and pc.match_substring_regex(column, '^ +"').true_count)
    ):
        return True
    return bool(len(text.all) > limits.MAX_CELL_BYTES and text.lengths.max() > limits.MAX_CELL_BYTES)


def _lines(path: Path, origin: Origin) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", newline="") as text:
        for number, line in enumerate(iter(lambda: text.readline(limits.MAX_LINE_BYTES + 1), ""), 1):
            if len(line) > limits.MAX_LINE_BYTES:
                raise limits.too_long(f"{origin.name}, line {number:,}")
            yield line


def _sample(path: Path, origin: Origin) -> list[str]:
    lines: list[str] = []
    size = filled = 0
    for line in _lines(path, origin):
        lines.append(line)
        size += len(line)
        filled += bool(line.strip())
        if filled >= SAMPLE_ROWS + (origin.options.header_row or 0) or size > limits.MAX_LINE_BYTES:
            break
    return lines


def _rows(sample: list[str], delimiter: str) -> list[Row]:
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        rows.append(Row(line, [cell.strip() for cell in cells]))
        line = reader.line_num + 1
    return rows


def _detect_delimiter(sample: list[str], origin: Origin) -> str:
    """The one that splits the most rows evenly. A header has no decimal commas, so it tips the scale."""

    def evenness(delimiter: str) -> tuple[bool, int, int]:
        rows = [row for row in _rows(sample, delimiter) if row.filled]
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if not widths or (widths.total() * 2 < len(rows) and len(rows[-1].cells) == 1):
            return False, 0, int(delimiter == ",")
        width = max(widths, key=lambda width: (widths[width], width))
        return width == len(origin.options.names), widths[width], width

    if [loosely(line) for line in sample[:1]] == list(map(loosely, origin.hints.columns)) and len(
        origin.hints.columns
    ) == 1:
        return "\t"  # one column, whose commas are decimal marks
    return max([*_DELIMITERS, *filter(None, [origin.hints.delimiter])], key=evenness)
