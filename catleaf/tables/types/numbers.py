"""Numbers as people write them: 1,234.5 and 1.234,5, with currency signs, units, percents and brackets."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.graph import ANYTHING, in_any_case
from catleaf.tables.table import Table, as_mask
from catleaf.tables.text import TEXT, TextBytes
from catleaf.tables.types.codes import has_leading_zeros
from catleaf.tables.types.keys import MISSING_MARKERS, without_markers
from catleaf.tables.types.steps import blank_where, normalized

_GLANCE_ROWS = 64
_MANY_UNITS = 10
_INTEGERS = {pa.int16(): 4, pa.int32(): 9, pa.int64(): 15}
_GAP = "[ \u00a0\u202f\u2009]"
_CODES = ["jpy", "cny", "inr", "cad", "aud", "nzd", "sek", "nok", "dkk", "pln", "czk", "huf", "brl", "mxn", "zar"]
_CODES += ["try", "rub", "krw", "sgd", "hkd", "aed"]
_SYMBOL = r"[A-Z]{1,2}\$|[\p{Sc}]"
# Without a space, more codes than these four would take IDs such as SEK123 for amounts.
_BEFORE = (
    f"(?:{_SYMBOL}|{in_any_case(['usd', 'eur', 'gbp', 'chf'])}"
    rf"|(?:{in_any_case([*_CODES, 'rs.', 'rs', 'kr.', 'kr'])}){_GAP}|Rs\.)"
)
_AFTER = f"(?:{_SYMBOL}|USD|EUR|GBP|CHF|%)"
_LETTER = "[A-Za-zÀ-žµμа-яА-Я°円元원]"
# One or two words, as in km/h, m2 and sq. ft. A single letter that touches the digits is mostly part of a code: 12A.
_UNIT = rf"(?:{_GAP}+{_LETTER}|{_LETTER}{{2}}|[ghlms°円元원])(?:{_LETTER}|[./²³]){{0,12}}[23]?(?: {_LETTER}{{2,6}}\.?)?"
_MEASURE = rf"^(?P<number>-?[\d.,][\d.,'’ \x{{a0}}\x{{202f}}]*?)(?P<unit>{_UNIT})$"
_SAME_UNIT = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹", "rs": "₹", "jpy": "¥"}
# Here the case tells bits from bytes, or milli from mega. Any other spelling is taken for the commoner unit.
_CASED_UNIT = re.compile(r"[KMGTP]i?b(?:/s)?|[kKMGT]Bps|m(?:W|Wh|J|Pa|Hz|M)")
_ORDINALS = ("st", "nd", "rd", "th")
_WIDE_DIGIT = "[０-９]"
# Accounting formats show zero as "$ -".
_ACCOUNTING_ZERO = rf"{_BEFORE}{_GAP}*-|-{_GAP}*[\p{{Sc}}]"
# Each rewrite leaves a plainer spelling of the same number.
_REWRITES = [
    (f"^(?:{_ACCOUNTING_ZERO})$", "0"),
    (rf"^([(+\-−–]?){_GAP}*{_BEFORE}{_GAP}*", r"\1"),
    (rf"{_GAP}*{_AFTER}([)-]?)$", r"\1"),
    (rf"^\({_GAP}*(.*\d[.,]?){_GAP}*\)$", r"-\1"),
    (rf"^[-−–]{_GAP}*", "-"),
    # In a price, 120,- and 120.- say that there are no cents.
    (r"(\d[.,])[-–—]{1,2}$", r"\100"),
    (r"^([\d.,]+)-$", r"-\1"),
    (rf"^\+{_GAP}*", ""),
]
_SPACED_THOUSANDS = rf"-?[1-9]\d{{0,2}}(?:(?:{_GAP}|['’])\d{{3}})+(?:[.,]\d+)?"


def _pattern(decimal: str, grouped: str) -> str:
    finite = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return f"-?(?:{finite}|{in_any_case(['inf', 'infinity'])})"


# A bare number, for each decimal mark. Groups of two are the Indian way: 12,34,567.
NUMBER_BY_MARK = {
    ".": _pattern(".", r"[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"),
    ",": _pattern(",", r"[1-9]\d{0,2}(?:\.\d{3})+"),
}
_DRESSING = f"(?:{_BEFORE}|{_AFTER}|{_GAP}|[()+−–—-])*"
# Whatever does not match is no number, unless measures such as 12 kg count.
MAY_BE_A_NUMBER = (
    f"{_DRESSING}(?:{'|'.join([*NUMBER_BY_MARK.values(), _SPACED_THOUSANDS, _ACCOUNTING_ZERO])}){_DRESSING}"
    f"|{ANYTHING}{_WIDE_DIGIT}{ANYTHING}"
)


@dataclass
class NumberSpellings:
    """A column's distinct texts, and under which decimal mark each one is a number."""

    plain: pa.Array
    # Each text's currency, percent sign or unit, in one spelling; empty for a bare number.
    units: np.ndarray
    fits: dict[str, np.ndarray]
    index: pa.Array

    @classmethod
    def of(cls, cells: pa.Array, measures: bool = False) -> "NumberSpellings":
        """Parses the distinct texts. With `measures`, 12 kg is a number too."""
        encoded = cells.dictionary_encode()
        plain, units = without_markers(encoded.dictionary), np.full(len(encoded.dictionary), "", object)
        if pc.match_substring_regex(plain, r"[^\d.,-]|-$").true_count:
            plain, units = _without_units(plain, measures)
            joined = pc.replace_substring_regex(plain, rf"{_GAP}|['’]", "")
            plain = pc.if_else(pc.match_substring_regex(plain, f"^{_SPACED_THOUSANDS}$"), joined, plain)
        fits = {mark: as_mask(pc.match_substring_regex(plain, f"^{rule}$")) for mark, rule in NUMBER_BY_MARK.items()}
        return cls(plain, units, fits, encoded.indices)

    def rows_by_unit(self) -> Counter[str]:
        counts, rows = Counter[str](), np.bincount(self.index.drop_null().to_numpy(), minlength=len(self.units))
        for unit in dict.fromkeys(self.units[self.numbers]):
            counts[unit] = int(rows[self.numbers & (self.units == unit)].sum())
            if len(counts) > _MANY_UNITS:
                break
        return counts

    @property
    def numbers(self) -> np.ndarray:
        return self.fits["."] | self.fits[","]

    def unparsed(self, mark: str | None = None) -> np.ndarray:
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
        """Each row's number, or null. `mark` decides only the ambiguous cells."""
        comma = self.fits[","] & ~self.fits["."] if mark == "." else self.fits[","]
        by_point = pc.replace_substring(self.plain, ",", "")
        by_comma = pc.replace_substring(pc.replace_substring(self.plain, ".", ""), ",", ".")
        text = pc.if_else(self.numbers, pc.if_else(comma, by_comma, by_point), None)
        return pc.divide(text.cast(pa.float64()), np.where(self.units == "%", 100.0, 1.0)).take(self.index)


def _without_units(texts: pa.Array, measures: bool) -> tuple[pa.Array, np.ndarray]:
    wide = pc.match_substring_regex(texts, _WIDE_DIGIT)
    texts = plain = pc.if_else(wide, normalized(texts, "NFKC"), texts) if wide.true_count else texts
    for pattern, replacement in _REWRITES:
        plain = pc.replace_substring_regex(plain, pattern, replacement, max_replacements=1)
    written = pc.struct_field(pc.extract_regex(texts, f"(?P<unit>{_BEFORE}|{_AFTER})"), "unit")
    if measures:
        found = pc.extract_regex(plain, _MEASURE)
        number, unit = pc.struct_field(found, "number"), pc.struct_field(found, "unit")
        # "$5 million" is more than its digits say, and 4th is a rank.
        measured = as_mask(found.is_valid()) & ~as_mask(pc.is_in(pc.ascii_lower(unit), pa.array(_ORDINALS, TEXT)))
        measured &= ~as_mask(written.is_valid())
        plain, written = pc.if_else(measured, number, plain), pc.if_else(measured, unit, written)
        # A template that is filled in with nothing leaves "bhp", or "null bhp".
        units = unit.filter(measured).unique()[:_MANY_UNITS].to_pylist()
        bare = [f"{marker} {unit.strip()}".strip().lower() for unit in units for marker in ("", *MISSING_MARKERS)]
        plain = blank_where(plain, pc.is_in(pc.utf8_lower(plain), pa.array(bare, TEXT)))
    encoded = written.fill_null("").dictionary_encode()
    return plain, np.array([_unit(unit) for unit in encoded.dictionary.to_pylist()], object)[encoded.indices.to_numpy()]


def _unit(written: str) -> str:
    return written.strip() if _CASED_UNIT.fullmatch(written.strip()) else folded_unit(written)


def folded_unit(written: str) -> str:
    """A unit in one spelling, so that 1 Year is as 2 years, and USD as $."""
    unit = written.casefold().replace(".", "").strip()
    return _SAME_UNIT.get(unit, unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit)


def is_sign(unit: str) -> bool:
    """Whether the unit is a currency or a percent sign, which people leave off some cells, unlike a measure."""
    return not unit[-1:].isalnum() or unit in ("chf", "kr", *_CODES)


def plain_numbers(table: Table, name: str) -> pa.Array | None:
    """A text column's numbers by one cast, as suits a program's output; None if any cell needs a closer look."""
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
    if text.lowest < ord("0") or text.all.max(initial=0) > ord("9") or has_leading_zeros(cells):
        return cells
    longest = text.lengths.max(initial=0)
    return next((cells.cast(kind) for kind, digits in _INTEGERS.items() if longest <= digits), cells)
