"""Spreadsheets, through calamine."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, quote, suggest, warn
from catleaf.tables.formats.header import Row, find_header, sample_rows
from catleaf.tables.formats.headers_and_footers import MAX_CLOSING_LINES, closing_rows, first_data_row
from catleaf.tables.formats.sheet_xml import check_extent, unstored_formulas
from catleaf.tables.frames import cell_text, mixed_column
from catleaf.tables.table import Origin


@dataclass
class _Sheet:
    """A sheet's cells. Rows and columns count from 0, and `rows` begins at the column `left`."""

    rows: list[list[object]]
    left: int = 0
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    # The rows of each column that hold a formula and no result.
    unstored: dict[int, list[int]] = field(default_factory=dict)

    def texts(self, start: int, stop: int) -> list[Row]:
        rows = enumerate(self.rows[start:stop], start + 1)
        return [Row(line, [(cell_text(cell) or "").strip() for cell in row]) for line, row in rows]

    def fill_merged(self, start: int) -> None:
        """Gives each merged cell the value of the first. Titles and headings, merged across, are left as they are."""
        for (top, left), (bottom, right) in self.merged:
            columns = range(max(0, left - self.left), min(right + 1 - self.left, len(self.rows[0])))
            heading = top == bottom and len(columns) == len(self.rows[0])
            if start <= top < len(self.rows) and left >= self.left and columns and not heading:
                value = self.rows[top][columns.start]
                for row in self.rows[top : bottom + 1]:
                    row[columns.start : columns.stop] = [value] * len(columns)


def read_workbook(path: Path, origin: Origin) -> tuple[list[str], list[pa.Array]]:
    sheet = _largest_sheet(path, origin)
    rows, top = sheet.rows, sheet.texts(0, sample_rows(origin))
    names, start = find_header(top, origin)
    if len(names) != len(rows[0]):
        raise CatleafError(f"{origin.name} has {len(rows[0])} columns, but names (--names) gives {len(names)}.")
    start = first_data_row(top, start, origin)
    tail = sheet.texts(max(start, len(rows) - MAX_CLOSING_LINES), len(rows))
    del rows[len(rows) - closing_rows(tail, top[start:], len(names), origin) :]
    sheet.fill_merged(start)
    origin.locate = lambda record: f"row {start + record + 1:,}"
    _leave_out_unstored(sheet, names, start, origin)
    return names, [mixed_column([row[index] for row in rows[start:]]) for index in range(len(names))]


def _leave_out_unstored(sheet: _Sheet, names: list[str], start: int, origin: Origin) -> None:
    affected = []
    for index, name in enumerate(names):
        rows = [row for row in sheet.unstored.get(index + sheet.left, []) if start <= row < len(sheet.rows)]
        affected += [name] * bool(rows)
        for row in rows:
            sheet.rows[row][index] = ""
    if affected:
        warn(
            f"{origin.name}: formulas with no stored value are read as missing, in {listing(affected)}. "
            "Open the workbook in a spreadsheet program and save it, which stores their values."
        )


def filled_sheets(path: Path) -> list[str]:
    """The names of the visible sheets that have cells. A lone sheet is not read to find that out."""
    with _opened(path, str(path)) as (book, visible):
        return [name for name in visible if len(visible) == 1 or book.get_sheet_by_name(name).height]


@contextmanager
def _opened(path: Path, name: str) -> Iterator[tuple[Any, list[str]]]:
    """The workbook, and the names of its visible sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        check_extent(path, name)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book, [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise CatleafError(f"{name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV.") from error


def _largest_sheet(path: Path, origin: Origin) -> _Sheet:
    with _opened(path, origin.name) as (book, visible):
        wanted = origin.options.sheet
        if wanted is not None and wanted not in book.sheet_names:
            raise CatleafError(f"{origin.name} has no sheet {quote(wanted)}. {suggest(wanted, book.sheet_names)}")
        sheets = [book.get_sheet_by_name(name) for name in (visible if wanted is None else [wanted])]
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            return _Sheet([])
        # A cover page or a list of notes is smaller than the table that it describes.
        sheet = max(sheets, key=lambda sheet: (sheet.name == origin.hints.sheet, sheet.height * sheet.width))
        if others := [other.name for other in sheets if other is not sheet]:
            origin.notes.append(f"read the sheet {quote(sheet.name)}, not {listing(others)}; sheet (--sheet) chooses")
        origin.details.append(f"sheet {quote(sheet.name)}")
        top, left = sheet.start or (0, 0)
        above: list[list[object]] = [[""] * sheet.width] * top
        rows = above + [list(row) for row in sheet.to_python()]
        return _Sheet(rows, left, sheet.merged_cell_ranges or [], unstored_formulas(path, sheet.name))
