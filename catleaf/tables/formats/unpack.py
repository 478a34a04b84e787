"""From whatever the user names (a pipe, a gzip or zip file) to a plain file that can be read twice."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import IO, Literal

from catleaf.core.errors import CatleafError, listing
from catleaf.tables.limits import MAX_SHEET_BYTES, check_unpacked

Format = Literal["text", "workbook", "parquet", "feather", "dta", "sas7bdat", "xport", "sav", "por"]
_STARTS: dict[Format, bytes] = {
    "parquet": rb"PAR1\x15",
    "feather": rb"ARROW1\0\0|FEA1\0|\xff\xff\xff\xff...\0",
    # Before Stata 13: the version, the byte order and a 1.
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sav": rb"\$FL[23]",
    "por": rb".{40}ASCII SPSS PORT FILE",
}
CHUNK_BYTES = 1 << 20
_OTHER_PACKINGS = (b"BZh91AY", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a")


class Scratch:
    """A temporary folder, made on first use, that lasts as long as this object."""

    @cached_property
    def folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="catleaf-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder


def unpack(source: str | os.PathLike[str], name: str, scratch: Scratch) -> tuple[Path, Format]:
    """The plain file and its format, told by the content, since a pipe has no extension and people rename files."""
    path = _seekable(source, name, scratch)
    try:
        if _start(path).startswith(b"\x1f\x8b"):
            with path.open("rb") as packed, gzip.open(packed) as content:
                path = _spill(content, packed, scratch.folder / "gunzipped", name)
        if _start(path).startswith((b"PK\x03\x04", b"PK\x05\x06")) and not _is_workbook(path, name):
            path = _only_member(path, name, scratch)
        start = _start(path)
        if start.startswith(b"\xd0\xcf\x11\xe0") or (start.startswith(b"PK\x03\x04") and _is_workbook(path, name)):
            return path, "workbook"
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError) as error:
        raise CatleafError(f"{name} cannot be unpacked ({error}). Copy or export it again.") from error
    if start.startswith((*_OTHER_PACKINGS, b"\x1f\x8b", b"PK\x03\x04")):
        raise CatleafError(f"{name} is packed in a way other than one layer of gzip or zip. Unpack it first.")
    return path, next((form for form, mark in _STARTS.items() if re.match(mark, start, re.DOTALL)), "text")


def _seekable(source: str | os.PathLike[str], name: str, scratch: Scratch) -> Path:
    path = Path(source)
    if path.is_file() and source != "-":
        return path
    if source != "-" and (path.is_dir() or not path.exists()):
        raise CatleafError(f"{name} {'is a folder' if path.is_dir() else 'does not exist'}. Give a table's path.")
    with nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb") as pipe:
        return _spill(pipe, None, scratch.folder / "piped", name)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def _spill(content: IO[bytes] | gzip.GzipFile, packed: IO[bytes] | None, target: Path, name: str) -> Path:
    with target.open("wb") as file:
        while chunk := content.read(CHUNK_BYTES):
            file.write(chunk)
            if packed:
                check_unpacked(name, file.tell(), packed.tell())
    return target


def _is_workbook(path: Path, name: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        if not {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            return False
        unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacked(name, unpacked, path.stat().st_size, MAX_SHEET_BYTES)
    return True


def _only_member(path: Path, name: str, scratch: Scratch) -> Path:
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files to every archive that it makes.
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        ]
        if len(members) != 1:
            held = listing(member.filename for member in members) or "nothing"
            raise CatleafError(f"{name} should hold one table, but holds {held}. Unzip it and name one file.")
        # zipfile never returns more than the declared size, so checking that is enough.
        check_unpacked(name, members[0].file_size, members[0].compress_size)
        with archive.open(members[0]) as content:
            return _spill(content, None, scratch.folder / "unzipped", name)
