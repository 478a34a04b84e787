"""Texts that parse as numbers and are not: 007, the version 3.10, the part 10E4."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import named_like_code
from catleaf.tables.text import TextBytes

_SAMPLE_ROWS = 4000
_PADDING = r"(\.\d+?)0+$"


def why_not_a_quantity(name: str, cells: pa.ChunkedArray, values: pa.Array) -> tuple[str | None, str | None]:
    """The reason that these digits are a key, if they are; and, where that is in doubt, what a number would lose."""
    if any(map(has_leading_zeros, cells.chunks)) and not (_are_days(cells[:100]) and _are_days(cells)):
        return "digits with leading zeros", None
    numbers = values.to_numpy(zero_copy_only=False)
    if max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= 2.0**53:
        huge = cells.filter(pc.greater_equal(pc.abs(values), 2.0**53))
        if pc.any(pc.match_substring_regex(huge, r"^-?\d+$")).as_py():
            return "whole numbers too long to hold exactly", None
    sample = _sample(cells)
    text = TextBytes(sample)
    if code := _lettered(sample, text):
        return f"codes such as {code}", None
    named = named_like_code(name)
    # Elsewhere 038.9 is an amount that is padded to a width.
    if named and pc.match_substring_regex(sample, r"^0\d+\.\d+$").true_count:
        return "digits with leading zeros", None
    if not (pair := _twins(sample, text, named)):
        return None, None
    if named or _counts_after_the_point(sample, pair):
        return f"codes such as {' and '.join(pair)}", None
    # Codes recur, and measurements mostly do not.
    return None, " and ".join(pair) if 2 * len(sample.unique()) <= len(sample) else None


def cut_short(cells: pa.ChunkedArray) -> str | None:
    """A cell that a spreadsheet has rounded. It saves twelve digits or more as it shows them: 1.23457E+11."""
    sample = _sample(cells)
    found = sample.filter(pc.match_substring_regex(sample, r"^\d(?:[.,]\d{1,5})?E\+[1-9]\d$"))
    return str(found[0]) if len(found) else None


def has_leading_zeros(cells: pa.Array) -> bool:
    text = TextBytes(cells)
    suspects = text.at(0) == ord("0")
    if suspects.any():
        suspects &= text.lengths > 1
    if suspects.any():
        suspects &= text.at(1) != ord(".")
    if not suspects.any():
        return False
    # The first suspect nearly always settles it.
    return bool(_zero_first(cells.slice(suspects.argmax(), 1)) or _zero_first(cells.filter(suspects)))


def _are_days(cells: pa.ChunkedArray) -> bool:
    """Whether all are days such as 20240131, among which SAP and mainframes write 00000000 or 00010101 for none."""
    days = r"^(?:(?:19|20|99)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])|00000000|00010101)$"
    return bool(pc.all(pc.match_substring_regex(cells, days), min_count=0).as_py())


def _zero_first(cells: pa.Array) -> int:
    return int(pc.match_substring_regex(cells, r"^0\d+(?: ?[A-Za-z]+)?$").true_count)


def _sample(cells: pa.ChunkedArray) -> pa.Array:
    """Rows from all over the column, so that a long one costs no more than a short one."""
    step = len(cells) // _SAMPLE_ROWS + 1
    sample = pa.concat_arrays(
        [chunk if step == 1 else chunk.take(np.arange(0, len(chunk), step)) for chunk in cells.chunks]
    )
    return sample.drop_null() if sample.null_count else sample


def _lettered(sample: pa.Array, text: TextBytes) -> str | None:
    """A code such as 10E4, which no program writes for a number. Among whole numbers, a lone 1e3 is shorthand."""
    if not text.has("Ee") or text.has(".,+"):
        return None
    found = sample.filter(pc.match_substring_regex(sample, r"^\d+[eE]\d+$")).to_pylist()
    capitals = [text for text in found if "E" in text]
    unusual = [text for text in found if not re.match(r"[1-9][eE]\d\d?$", text)]
    # 1E3 beside 1000 would merge with it.
    written = set(sample.to_pylist())
    doubled = [capital for capital in capitals if f"{float(capital):.0f}" in written]
    return next(iter(unusual or doubled or (capitals if 2 * len(capitals) >= len(sample) else [])), None)


def _twins(sample: pa.Array, text: TextBytes, named: bool) -> tuple[str, str] | None:
    """Two codes of one value, such as 3.1 and 3.10, unless either is a rare slip. The lowest fraction comes first."""
    if not text.has(".") or not (suspects := (text.at(-1) == ord("0")) & (text.at(-2) != ord("."))).any():
        return None
    padded = sample.filter(suspects)
    # 250.0 and 250.00 are two diagnoses, but without a name that says so, far more often one amount.
    padded = padded.filter(pc.match_substring_regex(padded, r"^\d+\.\d+0$" if named else r"^\d+\.\d*[1-9]0+$"))
    if not len(padded) or not pc.is_in(pc.replace_substring_regex(padded, _PADDING, r"\1"), sample).true_count:
        return None
    counts = Counter(sample.to_pylist())
    for long in sorted(set(padded.to_pylist()), key=lambda text: text.split(".")[::-1]):
        short = re.sub(_PADDING, r"\1", long)
        rare, common = sorted((counts[long], counts[short]))
        if rare >= min(5, common / 10):
            return short, long
    return None


def _counts_after_the_point(sample: pa.Array, pair: tuple[str, str]) -> bool:
    """Whether the cells are versions, which run from 3.9 to 3.10 and never hold 3.05 or 3.00."""
    return pair[1].endswith((".10", ".20")) and not pc.match_substring_regex(sample, r"\.0\d|^-|\.\d{3}").true_count
