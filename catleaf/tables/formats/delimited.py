"""CSV and its relatives.

pyarrow reads blocks of lines, on every core, while they are regular. At the first that is not (a ragged row, padding
before a quote, a line break in a cell), Python's csv module takes over: it is slower, but it can
mend what is harmless and name the line of what is not.
"""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from catleaf.core.column_names import named_like_id
from catleaf.core.errors import CatleafError, plural, warn
from catleaf.core.threads import in_threads
from catleaf.tables import limits
from catleaf.tables.formats.blank_ends import BlankEnds
from catleaf.tables.formats.dialect import Dialect
from catleaf.tables.formats.header import Row, find_header, sample_rows, unnamed
from catleaf.tables.formats.headers_and_footers import MAX_CLOSING_LINES, as_sentence, closing_rows, first_data_row
from catleaf.tables.formats.unpack import Scratch
from catleaf.tables.table import Origin, in_one_piece
from catleaf.tables.text import TEXT, TextBytes

_BATCH_CELLS = 500_000
_BLOCK_BYTES = limits.MAX_LINE_BYTES
_TAIL_BYTES = 1 << 16
# Text that would pass for a table of one column, or be refused for the wrong reason.
_IMPOSTORS = {
    r"\s*<(\?xml|!doctype|html|table)": "is XML or HTML, not a table. Save it as CSV, Parquet or xlsx.",
    r"version https://git-lfs": "is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`.",
    r"outs:\s+- (md5|hash):": "is a DVC pointer, not the file itself. Fetch that with `dvc pull`, and name it.",
}
_ARFF = (
    "is an ARFF file. Save it as CSV; or give its attributes in names (--names), "
    "and the number of its @data line in header_row (--header-row)."
)


@dataclass
class DelimitedFile:
    path: Path
    scratch: Scratch  # may hold `path`, which must outlive us for messages that name a line
    origin: Origin
    dialect: Dialect
    names: list[str]
    width: int
    lines_above: int
    # Where the rows end, in bytes. Closing lines may follow.
    end: int

    @classmethod
    def open(cls, path: Path, scratch: Scratch, origin: Origin) -> "DelimitedFile":
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_LINE_BYTES))
        sample = _sample(path, origin)
        _refuse_impostors("".join(sample), origin)
        dialect = Dialect.of(sample, origin)
        origin.delimiter = dialect.delimiter
        rows = dialect.rows(sample)
        names, start = find_header(rows, origin)
        start = first_data_row(rows, start, origin)
        body = rows[start:]
        widths = Counter(len(row.cells) for row in body if row.filled > 1 or len(names) == 1)
        width = widths.most_common(1)[0][0] if widths else len(names)
        while len(names) > width and names[-1] == unnamed(len(names) - 1):
            names.pop()
        if width == len(names) + 1 and not origin.options.names and _has_row_names(body, names, sample, dialect):
            names = [unnamed(0), *names]
            origin.notes.append(f"the header is one cell short, so each row's first cell is its name, {unnamed(0)}")
        lines_above = body[0].line - 1 if body else len(sample)
        file = cls(path, scratch, origin, dialect, names, width, lines_above, path.stat().st_size)
        file.end -= file._closing_bytes(body)
        origin.locate = lambda record: f"line {next(islice(file._records(), record, None))[0]:,}"
        return file

    def _start(self) -> int:
        with self.path.open(encoding="utf-8", newline="") as text:
            return sum(len(line.encode()) for line in islice(text, self.lines_above))

    def _closing_bytes(self, body: list[Row]) -> int:
        start = self._start()
        with self.path.open("rb") as file:
            cut = file.seek(max(start, self.end - _TAIL_BYTES)) > start
            lines = file.read().splitlines(keepends=True)[cut:][-MAX_CLOSING_LINES:]
        # A line with an odd quote may be the end of a cell.
        lines = lines[max((at + 1 for at, line in enumerate(lines) if line.count(b'"') % 2), default=0) :]
        tail = [self.dialect.rows([line.decode()])[0] for line in lines]
        if self.dialect.delimiter == " ":
            texts = [line.decode().strip() for line in lines]
            tail = [as_sentence(row, text, len(self.names)) for row, text in zip(tail, texts, strict=True)]
        count = closing_rows(tail, body, max(self.width, len(self.names)), self.origin)
        return sum(map(len, lines[len(lines) - count :]))

    def batches(self) -> Iterator[list[pa.Array]]:
        done = 0
        if self.width >= len(self.names):
            with suppress(pa.ArrowInvalid, _IrregularError):
                for columns in in_threads(self._parsed, self._blocks(), self.end > _BLOCK_BYTES):
                    yield columns
                    done += len(columns[0])
                return
        records = islice(self._records(), done, None)
        while rows := [cells for _, cells in islice(records, max(1, _BATCH_CELLS // len(self.names)))]:
            yield [pa.array(column, TEXT) for column in zip(*rows, strict=True)]

    def _blocks(self) -> Iterator[tuple[bytes, int]]:
        """Blocks of bytes, each with how many are whole lines. A cut inside quotes makes the block irregular."""
        at = self._start()
        with self.path.open("rb") as file:
            while file.seek(at) < self.end:
                block = file.read(min(_BLOCK_BYTES, self.end - at))
                size = len(block) if len(block) < _BLOCK_BYTES else (block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1)
                yield block, size
                at = at + size if size else self.end

    def _parsed(self, lines: tuple[bytes, int]) -> list[pa.Array]:
        block, size = lines
        # With no size, a line is longer than a block.
        if not size or (b"\\" in block and self._has_escapes(block[:size])):
            raise _IrregularError
        fields = [str(index) for index in range(self.width)]
        table = pa.csv.read_csv(
            pa.BufferReader(memoryview(block)[:size]),
            pa.csv.ReadOptions(column_names=fields, block_size=_BLOCK_BYTES + 1, use_threads=False),
            pa.csv.ParseOptions(delimiter=self.dialect.delimiter),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(fields, TEXT), check_utf8=False),
        )
        columns = [in_one_piece(column) for column in table.columns]
        named, beyond = columns[: len(self.names)], columns[len(self.names) :]
        if any(map(_is_irregular, named)) or any(TextBytes(column).all.tobytes().strip() for column in beyond):
            raise _IrregularError
        if self.dialect.aligned and b"  " in block:
            raise _IrregularError
        return named

    def _has_escapes(self, block: bytes) -> bool:
        if self.dialect.backslash_quotes:
            return True
        lines = block.splitlines() if b'\\"' in block else []
        return any(self.dialect.needs_backslashes(line.decode()) for line in lines if b'\\"' in line)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each data row with its line. Like pyarrow, it passes over wholly empty lines only."""
        wanted, line = len(self.names), self.lines_above + 1
        raw: list[str] = []

        def remembered(lines: Iterable[str]) -> Iterator[str]:
            for text in lines:
                raw.append(text)
                yield text

        ends = BlankEnds(wanted, self.origin)
        try:
            lines = islice(_lines(self.path, self.origin, self.end), self.lines_above, None)
            for cells in self.dialect.reader(remembered(lines)):
                if len(raw) > 1 or "\\" in raw[0] or (cells and cells[-1].endswith(("\n", "\r"))):
                    self._check_quotes(raw, cells, line)
                if (
                    sum(map(len, raw)) > limits.MAX_CELL_BYTES // 4
                    and max((len(cell.encode()) for cell in cells), default=0) > limits.MAX_CELL_BYTES
                ):
                    raise limits.too_long(f"{self.origin.name}, line {line:,}")
                if cells:
                    cells = ends.padded(cells, line) if raw[-1].endswith(("\n", "\r")) else cells
                    yield line, cells if len(cells) == wanted else self._mended(cells, line, raw[-1])
                line += len(raw)
                raw.clear()
        except csv.Error as error:
            raise limits.too_long(f"{self.origin.name}, line {line:,}") from error

    def _check_quotes(self, lines: list[str], cells: list[str], line: int) -> None:
        """Refuses a stray quote, which would swallow the rows below it without any other sign."""
        place, record = f"{self.origin.name}, line {line:,}", "".join(lines)
        if not self.dialect.is_whole(record):
            if any(map(self.dialect.needs_backslashes, (record, lines[0]))):
                raise CatleafError(
                    f'{place}: a quote inside a cell is written \\". Set backslash_quotes (--backslash-quotes).'
                )
            if len(lines) > 1 or cells[-1].endswith(("\n", "\r")):
                raise CatleafError(
                    f"{place}: a quote is opened and not closed. "
                    'Close it, or write a quote inside a quoted cell twice ("").'
                )
        if (
            len(lines) > 1
            and self.width > 1
            and _are_rows([line.split(self.dialect.delimiter) for line in lines], self.width)
        ):
            warn(
                f"{place}: quotes join {len(lines):,} lines into one row, though each "
                "looks like a row of its own. If they are, remove the quotes."
            )

    def _mended(self, cells: list[str], line: int, text: str) -> list[str]:
        wanted, delimiter = len(self.names), self.dialect.delimiter
        if not "".join(cells).strip().strip("\x1a"):
            return [""] * wanted
        if len(cells) > wanted and not "".join(cells[wanted:]).strip():
            return cells[:wanted]
        others = "check delimiter (--delimiter) and names (--names)"
        if line == self.lines_above + 1:  # a comment or a title may have passed for the header
            others = "check header_row (--header-row), delimiter (--delimiter) and names (--names)"
        if len(cells) > wanted:
            remedy = f"Put quotes around cells that hold {delimiter!r}, or {others}"
            if len(cells) == self.width == wanted + 1:
                remedy += f". If each row begins with its name, put {delimiter!r} before the header"
        elif not text.endswith(("\n", "\r")):
            remedy = "The file seems to be cut off there: copy it again. If it is whole, complete or remove the line"
            remedy += ", or end it with a line break" * self.origin.options.short_rows
        elif self.origin.options.short_rows:
            return cells + [""] * (wanted - len(cells))
        else:
            remedy = (
                f"Complete or remove the line, set short_rows (--short-rows) if its last cells are empty, or {others}"
            )
        raise CatleafError(
            f"{self.origin.name}, line {line:,}: {plural(len(cells), 'cell')}, but the table has "
            f"{plural(wanted, 'column')}. {remedy}."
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


def _are_rows(lines: list[list[str]], width: int) -> bool:
    """Whether each line of a record looks like a row. An address may have the commas of one, but not its numbers."""
    if any(len(cells) != width for cells in lines):
        return False
    if all('"' in map(str.strip, cells) for cells in (lines[0], lines[-1])):  # ditto marks
        return True
    shapes = {tuple(bool(re.fullmatch(r"[-+]?\d[\d.,:/-]*\s*", cell)) for cell in cells) for cells in lines}
    return len(shapes) == 1 and any(shapes.pop())


def _has_row_names(body: list[Row], names: list[str], sample: list[str], dialect: Dialect) -> bool:
    """Whether rows begin with names, as R writes them, and do not just have a delimiter inside a cell."""
    rows = [row for row in body if len(row.cells) == len(names) + 1]
    columns = list(zip(*(row.cells for row in rows), strict=True))
    if len(set(columns[0]) - {""}) < len(rows) or not any(columns[-1]) or unnamed(0) in names:
        return False
    if named_like_id(names[0]) and len(set(columns[1])) < len(rows):
        return False
    line = sample[rows[0].line - 1]
    if dialect.delimiter != "," or line.startswith('"'):
        return True
    # Neither "Smith, Ann" nor the decimal comma of 12,5.
    digits = [all(cell.lstrip("-").isdecimal() for cell in column) for column in columns]
    has_points = any(re.fullmatch(r"-?\d*\.\d+", cell) for column in columns for cell in column)
    return ", " not in line and digits[0] and (has_points or not any(map(all, pairwise(digits[1:]))))


def _refuse_impostors(start: str, origin: Origin) -> None:
    for pattern, problem in _IMPOSTORS.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise CatleafError(f"{origin.name} {problem}")
    if not origin.options.names and re.match(r"(\s|%.*)*+@relation\s", start, re.IGNORECASE):
        raise CatleafError(f"{origin.name} {_ARFF}")


def _lines(path: Path, origin: Origin, end: int) -> Iterator[str]:
    """The lines within the first `end` bytes."""
    with (
        pa.OSFile(os.fsencode(path)) as file,
        io.TextIOWrapper(file.get_stream(0, end), "utf-8-sig", newline="") as text,
    ):
        for number, line in enumerate(iter(lambda: text.readline(limits.MAX_LINE_BYTES + 1), ""), 1):
            if len(line) > limits.MAX_LINE_BYTES:
                raise limits.too_long(f"{origin.name}, line {number:,}")
            yield line


def _sample(path: Path, origin: Origin) -> list[str]:
    lines: list[str] = []
    size = filled = 0
    for line in _lines(path, origin, path.stat().st_size):
        lines.append(line)
        size += len(line)
        filled += bool(line.strip())
        if filled >= sample_rows(origin) or size > limits.MAX_LINE_BYTES:
            break
    return lines
