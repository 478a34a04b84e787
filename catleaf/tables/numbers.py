"""Numbers as people write them: 1,234.5 and 1.234,5, with currency signs, percents and brackets."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.keys import without_markers
from catleaf.tables.table import as_mask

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


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """The quick way, for a column that a program wrote; None if any cell needs a closer look."""
    try:
        cells[:64].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def why_not_a_quantity(cells: pa.Array, values: pa.Array) -> str | None:
    """Digits that would lose something as a number are a key."""
    zeros = cells.filter(pc.starts_with(cells, "0"))
    if pc.match_substring_regex(zeros.filter(pc.greater(pc.binary_length(zeros), 1)), r"^0\d+$").true_count:
        return "digits with leading zeros"
    huge = cells.filter(pc.greater_equal(pc.abs(values), 2.0**53))
    if pc.match_substring_regex(huge, r"^-?\d+$").true_count:
        return "whole numbers too long to hold exactly"
    return None
