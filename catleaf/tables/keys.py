"""One spelling for each key, whichever file format or data frame it arrived in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_NULL = pa.scalar(None, TEXT)
_BOOLEANS = pa.array(["True", "TRUE", "False", "FALSE"], TEXT)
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


def is_text(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


def text_bytes(values: pa.Array) -> bytes:
    """All cells end to end: one search in it can rule out work on every cell."""
    data = values.buffers()[2]
    return b"" if data is None else bytes(data.to_pybytes())


def blank_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, _NULL, values) if mask.true_count else values


def tidy(values: pa.Array, missing: list[str]) -> pa.Array:
    """Text without its padding; empty cells and the user's own markers become null."""
    values = pc.utf8_trim_whitespace(values.cast(TEXT))
    values = blank_where(values, pc.equal(pc.binary_length(values), 0))
    # -999 is also written -999.0 or -999,00.
    spellings = [
        text + zeros for text in missing for zeros in ("", ".0", ",0", ".00", ",00") if not zeros or text[-1:].isdigit()
    ]
    return blank_where(values, pc.is_in(values, pa.array(spellings, TEXT))) if missing else values


def without_markers(values: pa.Array, keep: str = "") -> pa.Array:
    return blank_where(
        values, pc.is_in(pc.ascii_lower(values), pa.array([one for one in MISSING_MARKERS if one != keep], TEXT))
    )


def as_keys(values: pa.Array) -> pa.Array:
    """Exact text, except that 1.0 is 1, TRUE is true, and accents are composed."""
    if pa.types.is_floating(values.type):
        return _float_keys(values)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(values.cast(TEXT), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    keys = values.cast(TEXT)
    if not is_text(values):
        return keys
    raw = text_bytes(keys)
    if b".0" in raw:
        keys = pc.replace_substring_regex(keys, r"^(-?(?:0|[1-9]\d*))\.0$", r"\1")
    if not raw.isascii():
        keys = pc.utf8_normalize(keys, "NFC")
    booleans = pc.is_in(keys, _BOOLEANS)
    return pc.if_else(booleans, pc.ascii_lower(keys), keys) if booleans.true_count else keys


def _float_keys(values: pa.Array) -> pa.Array:
    numbers = values.to_numpy(zero_copy_only=False)
    whole = (np.abs(numbers) < 2.0**63) & (numbers == np.floor(numbers))
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(TEXT)
    return pc.if_else(whole, integers, pa.array(numbers, from_pandas=True).cast(TEXT))
