"""Texts that parse as numbers and are not: 007, the version 3.10, the part 10E4."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.text import TextBytes

_SAMPLE_ROWS = 4000
_CODE_NAME = re.compile(r"version|release|section|clause|icd|diag|code|(^|[\W_])id$", re.IGNORECASE)


def why_not_a_quantity(name: str, cells: pa.ChunkedArray, values: pa.Array) -> str | None:
    """Digits that would lose something as a number are a key."""
    if any(map(has_leading_zeros, cells.chunks)):
        return "digits with leading zeros"
    if any(abs(extreme or 0) >= 2.0**53 for extreme in pc.min_max(values).as_py().values()):
        huge = cells.filter(pc.greater_equal(pc.abs(values), 2.0**53))
        if pc.any(pc.match_substring_regex(huge, r"^-?\d+$")).as_py():
            return "whole numbers too long to hold exactly"
    sample = _sample(cells)
    if code := _lettered(sample):
        return f"codes such as {code}"
    if (pair := _twins(sample)) and (_CODE_NAME.search(name) or _counts_after_the_point(sample, pair)):
        return f"codes such as {pair[0]} and {pair[1]}"
    return None


def merged_spellings(cells: pa.ChunkedArray) -> tuple[str, str] | None:
    """Two texts of one number, in a column whose values recur as codes do."""
    sample = _sample(cells)
    pair = _twins(sample)
    return pair if pair and 2 * len(sample.unique()) <= len(sample) else None


def has_leading_zeros(cells: pa.Array) -> bool:
    text = TextBytes(cells)
    suspects = text.lengths > 1
    if suspects.any():
        suspects &= text.at(0) == ord("0")
    if suspects.any():
        suspects &= text.at(1) != ord(".")
    return bool(
        suspects.any() and pc.match_substring_regex(cells.filter(suspects), r"^0\d+(?: ?[A-Za-z]+)?$").true_count
    )


def _sample(cells: pa.ChunkedArray) -> pa.Array:
    """Rows from all over the column, so that a long one costs no more than a short one."""
    step = len(cells) // _SAMPLE_ROWS + 1
    return pa.concat_arrays([chunk.take(np.arange(0, len(chunk), step)) for chunk in cells.chunks]).drop_null()


def _lettered(sample: pa.Array) -> str | None:
    """A program writes 1e+05 or 1.0E5, never 10E4. Among whole numbers, a lone 1e3 is someone's shorthand."""
    text = TextBytes(sample)
    if not text.has("Ee") or text.has(".,+"):
        return None
    found = sample.filter(pc.match_substring_regex(sample, r"^\d+[eE]\d+$")).to_pylist()
    capitals = [one for one in found if "E" in one]
    unusual = [one for one in found if not re.match(r"[1-9][eE]\d\d?$", one)]
    # 1E3 beside 1000 would merge with it.
    written = set(sample.to_pylist())
    doubled = [one for one in capitals if f"{float(one):.0f}" in written]
    return next(iter(unusual or doubled or (capitals if 2 * len(capitals) >= len(sample) else [])), None)


def _twins(sample: pa.Array) -> tuple[str, str] | None:
    """Such as 3.1 and 3.10, unless one of them is a rare slip. The lowest fraction comes first."""
    text = TextBytes(sample)
    if not text.has("."):
        return None
    padded = sample.filter((text.at(-1) == ord("0")) & (text.at(-2) != ord(".")))
    padded = padded.filter(pc.match_substring_regex(padded, r"^\d+\.\d*[1-9]0+$")) if len(padded) else padded
    if not len(padded) or not pc.is_in(pc.ascii_rtrim(padded, "0"), sample).true_count:
        return None
    counts = Counter(sample.to_pylist())
    for long in sorted(set(padded.to_pylist()), key=lambda one: one.split(".")[::-1]):
        rare, common = sorted((counts[long], counts[long.rstrip("0")]))
        if rare >= min(5, common / 10):
            return long.rstrip("0"), long
    return None


def _counts_after_the_point(sample: pa.Array, pair: tuple[str, str]) -> bool:
    """Versions run from 3.9 to 3.10 and never hold 3.05 or 3.00, as amounts do."""
    return pair[1].endswith((".10", ".20")) and not pc.match_substring_regex(sample, r"\.0\d|^-|\.\d{3}").true_count
