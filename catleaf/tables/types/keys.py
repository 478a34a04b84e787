"""One spelling for each key, whichever file format or data frame it arrived in."""

import unicodedata
from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.text import TEXT, TextBytes, is_text

_SPACE = ord(" ")
_NULL = pa.nulls(1, TEXT)[0]  # pa.scalar and pa.array import pandas, which no module may do as it loads
BOOLEANS = ["True", "TRUE", "False", "FALSE"]
# These mean "missing" among numbers, dates and labels. Among other text, NA is Namibia.
MISSING_MARKERS = [
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "#na",
    "nan",
    "nat",
    "<na>",
    "null",
    "none",
    "\\n",
    "?",
    "-",
    "--",
    "–",
    "—",
    ".",
]
# What a spreadsheet shows for a failed formula, in any language, or for a cell that is too narrow.
_ERRORS = r"^(?:#[¡¿]?[\pL/._]{2,20}0?[!?]|#(?:NV|\pL/\pL(?: [\pL /]+)?|DIV/0|ERROR|GETTING_DATA)|#{3,}|Err:5\d\d)$"
_LONGEST_MARKER = max(len(marker.encode()) for marker in MISSING_MARKERS)


def blank_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, _NULL, values) if mask.true_count else values


def tidy(values: pa.Array, missing: list[str]) -> pa.Array:
    """Text without its padding; empty cells and the user's own markers become null."""
    values = values if values.type == TEXT else values.cast(TEXT)
    text = TextBytes(values)
    if text.lowest <= _SPACE and min(text.at(0).min(), text.at(-1).min()) <= _SPACE:
        values = pc.utf8_trim_whitespace(values)
        text = TextBytes(values)
    if values.null_count or not text.lengths.all():
        values = blank_where(values, pc.equal(pc.binary_length(values), 0))
    return blank_where(values, pc.is_in(values, pa.array(spellings_of(missing), TEXT))) if missing else values


def spellings_of(missing: list[str]) -> list[str]:
    """-999 is also written -999.0 or -999,00."""
    endings = ("", ".0", ",0", ".00", ",00")
    return [text + zeros for text in missing for zeros in endings if not zeros or text[-1:].isdigit()]


def numbers_among(missing: list[str]) -> list[float]:
    return [float(text) for text in missing if text.lstrip("-").replace(".", "", 1).isdecimal()]


def without_markers(values: pa.Array, keep: str = "") -> pa.Array:
    if any(pc.any(pc.starts_with(values, start)).as_py() for start in ("#", "Err:")):
        values = pc.if_else(pc.match_substring_regex(values, _ERRORS, ignore_case=True), _NULL, values)
    markers = pa.array([missing_marker for missing_marker in MISSING_MARKERS if missing_marker != keep], TEXT)
    short = pc.less_equal(pc.binary_length(values), _LONGEST_MARKER)
    if not pc.any(pc.is_in(pc.ascii_lower(values.filter(short)), markers)).as_py():
        return values
    return pc.if_else(pc.is_in(pc.ascii_lower(values), markers), _NULL, values)


def normalized(values: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Through Python, since before version 26 pyarrow takes accents apart and never composes them."""
    if unicodedata.is_normalized(form, str(TextBytes(values).all.data, errors="replace")):
        return values
    encoded = values.dictionary_encode()
    texts = [unicodedata.normalize(form, text) for text in encoded.dictionary.to_pylist()]
    return pa.array(texts, TEXT).take(encoded.indices)


def local_times(values: pa.Array) -> pa.Array:
    zone, unit = values.type.tz, values.type.unit
    if zone and zone[0] in "+-":  # which older versions of pyarrow cannot look up
        offset = datetime.strptime(zone, "%z").utcoffset()
        return pc.add(values.cast(pa.timestamp(unit)), pa.scalar(offset, pa.duration(unit)))
    return pc.local_timestamp(values) if zone else values


def as_keys(values: pa.Array) -> pa.Array:
    """Exact text, except that 1.0 is 1, TRUE is true, and accents are composed."""
    if pa.types.is_floating(values.type):
        return _float_keys(values)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(
            local_times(values).cast(TEXT), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1
        )
    keys = values if values.type == TEXT else values.cast(TEXT)
    if not is_text(values):
        return keys
    text = TextBytes(keys)
    if text.has(".") and pc.ends_with(keys, ".0").true_count:
        keys = pc.replace_substring_regex(keys, r"^(-?(?:0|[1-9]\d*))\.0$", r"\1")
    if text.lowest < 0:
        keys = normalized(keys, "NFC")
    if not text.has("TF"):
        return keys
    booleans = pc.is_in(keys, pa.array(BOOLEANS, TEXT))
    return pc.if_else(booleans, pc.ascii_lower(keys), keys) if booleans.true_count else keys


def _float_keys(values: pa.Array) -> pa.Array:
    numbers = values.to_numpy(zero_copy_only=False)
    whole = (np.abs(numbers) < 2.0**63) & (numbers == np.floor(numbers))
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(TEXT)
    return pc.if_else(whole, integers, pa.array(numbers, from_pandas=True).cast(TEXT))
