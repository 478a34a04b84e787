"""What calamine does not tell about an xlsx file, from a scan of its XML."""

import html
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from catleaf.core.errors import CatleafError
from catleaf.tables.limits import MAX_SHEET_CELLS

_CHUNK_BYTES = 1 << 22
_FORMULA = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(<v>[^<]*)?')


def check_extent(path: Path, name: str) -> None:
    """Refuses too large a sheet. calamine lays one out as a full grid, so a far-off cell would cost gigabytes."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                width = height = 0
                for chunk in _chunks(archive, member):
                    width = max([width, *map(_column, set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>/]*>', chunk)))])
                    height = max([height, *map(int, re.findall(rb'<row r="(\d{1,9})"[^>/]*>', chunk)[-1:])])
                if width * height > MAX_SHEET_CELLS:
                    raise CatleafError(
                        f"{name} has a sheet of {height:,} by {width:,} cells; the limit is "
                        f"{MAX_SHEET_CELLS:,}. Delete stray cells far from the table, or save it as CSV."
                    )


def unstored_formulas(path: Path, sheet: str) -> dict[int, list[int]]:
    """For each column, the rows of formulas that a library wrote and no spreadsheet has computed. Both count from 0."""
    if not zipfile.is_zipfile(path):
        return {}
    empty, zero, computed = defaultdict(list), defaultdict(list), False
    with zipfile.ZipFile(path) as archive:
        book = _text(archive, "xl/workbook.xml")
        for chunk in _chunks(archive, _member_of(sheet, book, archive)):
            for letters, row, attributes, value in _FORMULA.findall(chunk) if b"<f" in chunk else []:
                if value == b"<v>0":
                    zero[_column(letters) - 1].append(int(row) - 1)
                elif value[3:] or b't="str"' in attributes:
                    computed = True
                else:
                    empty[_column(letters) - 1].append(int(row) - 1)
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them on opening.
    return empty | zero if not computed and 'fullCalcOnLoad="1"' in book else empty


def _member_of(sheet: str, book: str, archive: zipfile.ZipFile) -> str:
    sheets = {element.get("name"): element.get("r:id") for element in _elements("sheet", book)}
    links = _elements("Relationship", _text(archive, "xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}.get(sheets.get(sheet), "")
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _elements(tag: str, xml: str) -> list[dict[str, str]]:
    found = re.findall(rf"<{tag} ([^<]*)", xml)
    return [
        {key: html.unescape(value) for key, value in re.findall(r'\b([\w:]+)="([^"]*)"', element)} for element in found
    ]


def _text(archive: zipfile.ZipFile, member: str) -> str:
    return next(_chunks(archive, member), b"").decode(errors="replace")


def _chunks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Whole rows, where the member has rows; nothing if there is no such member."""
    if member not in archive.namelist():
        return
    with archive.open(member) as file:
        rest = b""
        while chunk := file.read(_CHUNK_BYTES):
            rows, end, after = (rest + chunk).rpartition(b"</row>")
            yield rows + end if end else after
            rest = after if end else b""
        yield rest


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))
