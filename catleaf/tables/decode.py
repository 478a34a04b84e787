"""From a text file in any supported encoding to one in UTF-8."""

import codecs
import re
import shutil
from pathlib import Path

from catleaf.runtime.errors import CatleafError
from catleaf.tables.table import Origin
from catleaf.tables.unpack import CHUNK_BYTES, Scratch

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_REMEDY = "Save it as UTF-8, or set encoding (--encoding), such as cp1250, cp1251 or shift_jis."


def as_utf8(path: Path, origin: Origin, scratch: Scratch) -> Path:
    with path.open("rb") as file:
        start = file.read(4096)
    encoding = _wide_encoding(start)
    if encoding is None:
        if b"\0" in start:
            raise CatleafError(
                f"{origin.name} holds NUL bytes, so it is not a table of text. Save it as CSV, Parquet or xlsx."
            )
        if (offset := _first_fault(path)) is None:
            origin.details.append("UTF-8")
            return path
        encoding = origin.options.encoding or _western(path, offset, origin)
    origin.details.append(encoding)
    copy = scratch.file("utf8")
    try:
        with (
            path.open(encoding=encoding, newline="") as text,
            copy.open("w", encoding="utf-8", newline="") as file,
        ):
            shutil.copyfileobj(text, file)
    except UnicodeError as error:
        raise CatleafError(f"{origin.name} is neither UTF-8 nor {encoding}. {_REMEDY}") from error
    return copy


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 8, 10 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _first_fault(path: Path) -> int | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as file:
        while True:
            offset, pending, chunk = file.tell(), decoder.getstate()[0], file.read(CHUNK_BYTES)
            try:
                if pending or not chunk.isascii():
                    decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                return offset - len(pending) + error.start
            if not chunk:
                return None


def _western(path: Path, offset: int, origin: Origin) -> str:
    """Windows-1252 accepts nearly any bytes, so refuse the files that plainly are something else."""
    with path.open("rb") as file:
        file.seek(max(0, offset - CHUNK_BYTES))
        around = file.read(2 * CHUNK_BYTES)
    foreign = len(re.findall(rb"[\x80-\xff]", around))
    # Western words have an accent or two. Whole words of high bytes are Cyrillic, Greek or Asian.
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", around)))
    in_utf8 = len(re.sub(rb"[\x00-\x7f]", b"", around.decode(errors="ignore").encode()))
    if max(in_runs, in_utf8) > 0.3 * foreign:
        raise CatleafError(f"{origin.name} is not UTF-8 at byte {offset:,}, and is not Western European. {_REMEDY}")
    origin.notes.append("not UTF-8, so read as Windows-1252; if accents look wrong, set encoding (--encoding)")
    return "cp1252"
