"""Numbers as people write them: 1,234.5 and 1.234,5, with currency signs, percents and brackets."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.keys import without_markers
from catleaf.tables.table import Table, as_mask
from catleaf.tables.text import TextBytes

_GLANCE_ROWS = 64
_INTEGERS = {pa.int16(): 4, pa.int32(): 9, pa.int64(): 15}
_CURRENCY = r"(?:[$€£¥₹₺₩₽]|R\$|US\$|USD|EUR|GBP|CHF)"
_GAP = "[ \u00a0\u202f\u2009]"
# Each rewrite leaves a plainer spelling of the same number.
_REWRITES = [
    ("^\u2212", "-"),
    (r"^\((.*\d.*)\)$", r"-\1"),
    (rf"^([+-]?){_CURRENCY}{_GAP}*", r"\1"),
    (rf"{_GAP}*(?:{_CURRENCY}|%)$", ""),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"^\+", ""),
]
_SPACED_THOUSANDS = rf"^-?[1-9]\d{{0,2}}(?:(?:{_GAP}|['’])\d{{3}})+(?:[.,]\d+)?$"


def _pattern(decimal: str, grouped: str) -> str:
    return rf"^-?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$|^-?(?i:inf|infinity)$"


_PATTERNS = {
    # Groups of two are the Indian way: 12,34,567.
    ".": _pattern(".", r"[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"),
    ",": _pattern(",", r"[1-9]\d{0,2}(?:\.\d{3})+"),
}


@dataclass
class NumberSpellings:
    """A column's distinct texts, and under which decimal mark each one is a number."""

    plain: pa.Array
    percent: np.ndarray
    fits: dict[str, np.ndarray]
    index: pa.Array

    @classmethod
    def of(cls, cells: pa.Array) -> "NumberSpellings":
        encoded = cells.dictionary_encode()
        plain = without_markers(encoded.dictionary)
        percent = as_mask(pc.match_substring_regex(plain, r"%\)?$"))
        if pc.match_substring_regex(plain, r"[^\d.,-]|-$").true_count:
            wide = pc.match_substring_regex(plain, "[０-９]")
            plain = pc.if_else(wide, pc.utf8_normalize(plain, "NFKC"), plain) if wide.true_count else plain
            for pattern, replacement in _REWRITES:
                plain = pc.replace_substring_regex(plain, pattern, replacement, max_replacements=1)
            joined = pc.replace_substring_regex(plain, rf"{_GAP}|['’]", "")
            plain = pc.if_else(pc.match_substring_regex(plain, _SPACED_THOUSANDS), joined, plain)
        fits = {mark: as_mask(pc.match_substring_regex(plain, rule)) for mark, rule in _PATTERNS.items()}
        return cls(plain, percent, fits, encoded.indices)

    @property
    def numbers(self) -> np.ndarray:
        return self.fits["."] | self.fits[","]

    def strangers(self, mark: str | None = None) -> np.ndarray:
        """Texts that are neither numbers nor missing."""
        return as_mask(self.plain.is_valid()) & ~(self.fits[mark] if mark else self.numbers)

    @property
    def ambiguous(self) -> np.ndarray:
        return self.fits["."] & self.fits[","] & as_mask(pc.match_substring_regex(self.plain, "[.,]"))

    @property
    def proven_marks(self) -> set[str]:
        return {mark for mark, other in (".,", ",.") if (self.fits[mark] & ~self.fits[other]).any()}

    def per_row(self, mask: np.ndarray) -> pa.Array:
        return pa.array(mask).take(self.index)

    def values(self, mark: str) -> pa.Array:
        """`mark` decides only the ambiguous cells. What is no number becomes null."""
        comma = self.fits[","] & ~self.fits["."] if mark == "." else self.fits[","]
        by_point = pc.replace_substring(self.plain, ",", "")
        by_comma = pc.replace_substring(pc.replace_substring(self.plain, ".", ""), ",", ".")
        text = pc.if_else(self.numbers, pc.if_else(comma, by_comma, by_point), None)
        return pc.divide(text.cast(pa.float64()), np.where(self.percent, 100.0, 1.0)).take(self.index)


def plain_numbers(table: Table, name: str) -> pa.Array | None:
    """The quick way, for a text column that a program wrote; None if any cell needs a closer look."""
    if (name, "numbers") not in table.remembered:
        cells = table.cells.column(name)
        values = _cast(cells)
        if values is None and _cast(without_markers(cells[:_GLANCE_ROWS])) is not None:
            cells = without_markers(cells)
            values = _cast(cells) if cells.null_count < len(cells) else None
        table.remembered[name, "numbers"] = values
    return table.remembered[name, "numbers"]


def _cast(cells: pa.ChunkedArray) -> pa.Array | None:
    values, start = np.empty(len(cells)), 0
    try:
        cells[:_GLANCE_ROWS].cast(pa.float64())  # a failing cast still reads every cell
        for chunk in cells.chunks:
            values[start : start + len(chunk)] = chunk.cast(pa.float64()).to_numpy(zero_copy_only=False)
            start += len(chunk)
    except pa.ArrowInvalid:
        return None
    return pa.array(values, from_pandas=bool(cells.null_count))


def as_plain_integers(cells: pa.Array) -> pa.Array:
    """Text as integers if they spell it back exactly, and otherwise as it is."""
    text = TextBytes(cells)
    if text.lowest < ord("0") or text.all.max(initial=0) > ord("9") or _has_leading_zeros(cells):
        return cells
    longest = text.lengths.max(initial=0)
    return next((cells.cast(kind) for kind, digits in _INTEGERS.items() if longest <= digits), cells)


def why_not_a_quantity(cells: pa.ChunkedArray, values: pa.Array) -> str | None:
    """Digits that would lose something as a number are a key."""
    if any(map(_has_leading_zeros, cells.chunks)):
        return "digits with leading zeros"
    if any(abs(extreme or 0) >= 2.0**53 for extreme in pc.min_max(values).as_py().values()):
        huge = cells.filter(pc.greater_equal(pc.abs(values), 2.0**53))
        if pc.any(pc.match_substring_regex(huge, r"^-?\d+$")).as_py():
            return "whole numbers too long to hold exactly"
    return None


def _has_leading_zeros(cells: pa.Array) -> bool:
    text = TextBytes(cells)
    suspects = text.lengths > 1
    if suspects.any():
        suspects &= text.at(0) == ord("0")
    if suspects.any():
        suspects &= text.at(1) != ord(".")
    return bool(suspects.any() and pc.match_substring_regex(cells.filter(suspects), r"^0\d+$").true_count)
