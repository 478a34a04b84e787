"""How a cell's text becomes a value, so that a key has one spelling whichever file, frame or record it arrived in.

The table reader, the reader of single records and the exports all take their steps from here.
"""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.graph import in_any_case
from catleaf.tables.text import TEXT, as_text, is_text
from catleaf.tables.types.steps import (
    BlankMarkers,
    BlankWords,
    Compose,
    DropEnding,
    LowerWords,
    Step,
    Trim,
    through_column,
)

WHOLE_NUMBER = "-?(?:0|[1-9][0-9]*)"
# A spreadsheet may write 1 as 1.00 or 1,0.
ZERO_ENDINGS = (".0", ",0", ".00", ",00")
# These mean "missing" among numbers, dates and labels. Among other text, NA is Namibia.
MISSING_MARKERS = ["na", "n/a", "n.a.", "#n/a", "#na", "nan", "nat", "<na>", "null", "none", "\\n"]
MISSING_MARKERS += ["?", "-", "--", "–", "—", "."]
MARKERS = BlankMarkers(
    MISSING_MARKERS,
    # What a spreadsheet shows for a failed formula, in any language, or for a cell that is too narrow.
    error=r"#[¡¿]?[\p{L}/._]{2,}0?[!?]|#[\p{L}]/[\p{L}](?: [\p{L} /]+)?|###+|Err:5[0-9][0-9]|"
    + in_any_case(["#nv", "#div/0", "#error", "#getting_data"]),
    # An error's name has at most 20 letters. Counting them in the pattern above would make it many times slower.
    unless="#[¡¿]?[^¡¿0]{21,}0?[!?]",
    starts=("#", "Err:"),
    sample_errors=["#DIV/0!", "#WERT!", "#¡VALOR!", "#ИМЯ?", "#N/D", "#NV", "#GETTING_DATA", "####", "Err:502"],
)
# A key is exact text, except that 1.0 is 1, accents are composed, and TRUE is true.
KEY_STEPS = [DropEnding(WHOLE_NUMBER, ".0"), Compose(), LowerWords(["True", "TRUE", "False", "FALSE"])]


def tidying_steps(missing: list[str]) -> list[Step]:
    """The steps for every cell as it is read, before its column has a type. `missing` has the user's own markers."""
    return [Trim(), BlankWords(spellings_of(missing))] if missing else [Trim()]


def tidy(values: pa.Array, missing: list[str]) -> pa.Array:
    """Text without its padding; empty cells and the user's own markers become null."""
    return through_column(tidying_steps(missing), as_text(values))


def spellings_of(words: list[str]) -> list[str]:
    """Each word, and -999 also as -999.0 or -999,00."""
    return [word + zeros for word in words for zeros in ("", *ZERO_ENDINGS) if not zeros or word[-1:].isdigit()]


def numbers_among(missing: list[str]) -> list[float]:
    return [float(text) for text in missing if text.lstrip("-").replace(".", "", 1).isdecimal()]


def without_markers(values: pa.Array, keep: str = "") -> pa.Array:
    return replace(MARKERS, words=[word for word in MARKERS.words if word != keep]).of_column(values)


def fixed_offset(zone: str | None) -> timedelta | None:
    """How far east of Greenwich a zone is, if it is UTC or is written as an offset."""
    if zone and zone[0] in "+-":
        return datetime.strptime(zone, "%z").utcoffset()
    return timedelta() if zone == "UTC" else None


def local_times(values: pa.Array) -> pa.Array:
    zone, unit = values.type.tz, values.type.unit
    if (offset := fixed_offset(zone)) is not None:  # which older versions of pyarrow cannot look up
        return pc.add(values.cast(pa.timestamp(unit)), pa.scalar(offset, pa.duration(unit)))
    return pc.local_timestamp(values) if zone else values


def as_keys(values: pa.Array) -> pa.Array:
    """A column of any type as text, in the one spelling that each key has."""
    if pa.types.is_floating(values.type):
        return _float_keys(values)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(
            local_times(values).cast(TEXT), r"( 00:00:00)?(\.0+)?$", "", max_replacements=1
        )
    keys = as_text(values)
    return through_column(KEY_STEPS, keys) if is_text(values) else keys


def _float_keys(values: pa.Array) -> pa.Array:
    numbers = values.to_numpy(zero_copy_only=False)
    whole = (np.abs(numbers) < 2.0**63) & (numbers == np.floor(numbers))
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(TEXT)
    return pc.if_else(whole, integers, pa.array(numbers, from_pandas=True).cast(TEXT))
