"""Spreadsheets, through calamine."""

import re
import zipfile
from pathlib import Path

import pyarrow as pa

from catleaf.runtime.errors import CatleafError, listing, quote, suggest
from catleaf.tables.frames import cell_text, mixed_column
from catleaf.tables.header import SAMPLE_ROWS, Row, find_header
from catleaf.tables.limits import MAX_SHEET_CELLS
from catleaf.tables.table import Origin


def read_workbook(path: Path, origin: Origin) -> tuple[list[str], list[pa.Array]]:
    rows = _sheet_rows(path, origin)
    sample = rows[: SAMPLE_ROWS + (origin.options.header_row or 0)]
    texts = [Row(line, [(cell_text(cell) or "").strip() for cell in row]) for line, row in enumerate(sample, 1)]
    names, start = find_header(texts, origin)
    if len(names) != len(rows[0]):
        raise CatleafError(f"{origin.name} has {len(rows[0])} columns, but names (--names) gives {len(names)}.")
    origin.locate = lambda record: f"row {start + record + 1:,}"
    return names, [mixed_column([row[index] for row in rows[start:]]) for index in range(len(names))]


def _sheet_rows(path: Path, origin: Origin) -> list[list[object]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_extent(path, origin)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            wanted = origin.options.sheet
            if wanted is not None and wanted not in book.sheet_names:
                raise CatleafError(f"{origin.name} has no sheet {quote(wanted)}. {suggest(wanted, book.sheet_names)}")
            visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name) for name in (visible if wanted is None else [wanted])]
            sheets = [sheet for sheet in sheets if sheet.height]
            if not sheets:
                return []
            # A cover page or a list of notes is smaller than the table that it describes.
            sheet = max(sheets, key=lambda sheet: (sheet.name == origin.hints.sheet, sheet.height * sheet.width))
            if others := [other.name for other in sheets if other is not sheet]:
                origin.notes.append(
                    f"read the sheet {quote(sheet.name)}, not {listing(others)}; sheet (--sheet) chooses"
                )
            origin.details.append(f"sheet {quote(sheet.name)}")
            above: list[list[object]] = [[""] * sheet.width] * (sheet.start or (0, 0))[0]
            return above + [list(row) for row in sheet.to_python()]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise CatleafError(
            f"{origin.name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _check_extent(path: Path, origin: Origin) -> None:
    """calamine lays a sheet out as a full grid, so one far-off cell would cost gigabytes."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                width = height = 0
                with archive.open(member) as sheet:
                    while chunk := sheet.read(1 << 22):
                        for letters in set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>', chunk)):
                            width = max(width, sum((c - 64) * 26**i for i, c in enumerate(reversed(letters))))
                        height = max([height, *map(int, re.findall(rb'<row r="(\d{1,9})"[^>/]*>', chunk)[-1:])])
                if width * height > MAX_SHEET_CELLS:
                    raise CatleafError(
                        f"{origin.name} has a sheet of {height:,} by {width:,} cells; the limit is "
                        f"{MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save it as CSV."
                    )
