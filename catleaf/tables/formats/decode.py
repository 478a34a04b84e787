"""From a text file in any supported encoding to one in UTF-8."""

import math
import re
import shutil
from pathlib import Path

from catleaf.core.errors import CatleafError
from catleaf.tables.formats.unpack import CHUNK_BYTES, Scratch
from catleaf.tables.table import Origin

# Left free, charset_normalizer garbles Western files.
_WIDE, _NARROW = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"], ["cp1252"]
_REMEDY = "Save it as UTF-8, or set encoding (--encoding), such as cp1250, cp1251 or shift_jis."


def as_utf8(path: Path, origin: Origin, scratch: Scratch) -> Path:
    if (sample := _bytes_that_are_not_utf8(path)) is None:
        origin.details.append("UTF-8")
        return path
    encoding = (b"\0" not in sample and origin.options.encoding) or _encoding_of(sample, origin)
    origin.details.append(encoding)
    copy = scratch.folder / "utf8"
    try:
        with path.open(encoding=encoding, newline="") as text, copy.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(text, file)
    except UnicodeError as error:
        raise CatleafError(f"{origin.name} is neither UTF-8 nor {encoding}. {_REMEDY}") from error
    return copy


def _bytes_that_are_not_utf8(path: Path) -> bytes | None:
    """A sample from where the file stops being UTF-8, which may be after a gigabyte of ASCII."""
    with path.open(encoding="utf-8", newline="") as text, path.open("rb") as file:
        if b"\0" in file.peek(4096)[:4096]:
            return file.read(CHUNK_BYTES)
        try:
            while text.read(CHUNK_BYTES):
                pass
        except UnicodeDecodeError as error:
            return error.object
    return None


def _encoding_of(sample: bytes, origin: Origin) -> str:
    from charset_normalizer import from_bytes

    # Its limit on mess is lifted: a column of prices in € scores higher than Cyrillic read as Western does.
    found = from_bytes(sample, cp_isolation=_WIDE if b"\0" in sample else _NARROW, threshold=math.inf)
    if b"\0" in sample:
        if wide := next((guess for guess in found if guess.bom or _is_wide(str(guess), sample)), None):
            return wide.encoding.replace("_", "-")
        raise CatleafError(f"{origin.name} holds NUL bytes, so it is not a table of text. Save it as CSV or Parquet.")
    # Western words have an accent or two. Runs of such bytes are another script, or lines that were added in UTF-8.
    foreign = b"".join(re.findall(rb"[\x80-\xff]{3,}|[\xc2-\xdf][\x80-\xbf]", sample))
    if not found or len(foreign) > 0.3 * len(re.findall(rb"[\x80-\xff]", sample)):
        raise CatleafError(f"{origin.name} is not UTF-8, and is not Western European. {_REMEDY}")
    origin.notes.append("not UTF-8, so read as Windows-1252; if accents look wrong, set encoding (--encoding)")
    return found[0].encoding


def _is_wide(text: str, sample: bytes) -> bool:
    """Whether the text is really UTF-16 or 32, where NULs are everywhere, and not a file with a stray NUL."""
    return bool(re.search("[\r\n]", text)) and "\0" not in text and 16 * sample.count(0) > len(sample)
