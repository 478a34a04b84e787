"""Settling each column's type, once, on the training table."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import named_like_id
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.tables.table import Table, as_mask, first_true
from catleaf.tables.text import is_text
from catleaf.tables.types.codes import cut_short, why_not_a_quantity
from catleaf.tables.types.dates import POSIX_LAST_YEAR, DateSpellings
from catleaf.tables.types.keys import KEY_STEPS, MARKERS, as_keys, without_markers
from catleaf.tables.types.numbers import NumberSpellings, is_sign, plain_numbers
from catleaf.tables.types.steps import Step

Kind = Literal["number", "category", "date", "empty"]
MIN_ROWS_TO_TELL_AN_ID = 50
_GLANCE_ROWS = 200
_MOSTLY = 0.9
_FEW_UNITS = 4
_FEW_LEVELS = 20
_FEW_WORDS = 12


@saved("column_type", stand_ins="placeholders")
@dataclass
class ColumnType:
    name: str
    kind: Kind
    reason: str
    # The decimal mark, or the order of day and month, where the training table showed one.
    convention: str | None = None
    # A category written in digits: NA there is a missing value, not a level.
    digits: bool = False
    # The defaults below are how the first release read its columns.
    # A number's one unit or currency, empty if it had none. None accepts any currencies.
    unit: str | None = None
    # Whether Mb is another unit than MB.
    cased_unit: bool = False
    # Whether true and false count as 1 and 0, and whether an infinity is a number.
    booleans: bool = True
    infinite: bool = True
    # Whether the float32 0.1 is read as 0.10000000149, and not as it is written.
    widens: bool = True
    # Among percentages, the largest number that can be a share. Beyond it, the percent sign may have been left off.
    largest_share: float | None = None
    # Times that state their zone are moved to this one, or stay as they are if it is empty or None.
    zone: str | None = None
    # The latest year that two digits can mean.
    last_year: int = POSIX_LAST_YEAR
    # Whether Jan-19 is a month. In any other column it could be a day, and is no date.
    short_months: bool = False
    # Whether a stored 9999-12-31 is missing, as it is in text.
    placeholders: bool = False
    # Texts such as "not stated" that stand in place of a number. The number is then missing, and the word is kept.
    words: list[str] = field(default_factory=list)

    @property
    def word_column(self) -> str:
        """The name under which a table's typed columns hold the `words` of this one."""
        return f"{self.name} (word)"

    @property
    def largest(self) -> float:
        """The largest size that a bare number may have."""
        return self.largest_share or (np.inf if self.infinite else sys.float_info.max)

    @property
    def key_steps(self) -> list[Step]:
        """The steps from a tidy cell to a category's key."""
        return [MARKERS, *KEY_STEPS] if self.digits else KEY_STEPS


def infer_type(table: Table, name: str, categorical: Collection[str] = (), words: bool = True) -> ColumnType:
    """Settle one column's type. Without `words`, numbers with any words among them are a category."""
    cells = table.cells.column(name)
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        raise CatleafError(
            f"{table.origin.name}: column {quote(name)} holds {cells.type}, not text, numbers or dates. "
            "Flatten or remove it. To fit a model without it, list it under drop (--drop)."
        )
    if cells.null_count == len(cells):
        return ColumnType(name, "empty", "no values")
    words = words and name not in categorical and name not in table.origin.categories and not named_like_id(name)
    found = _text_type(table, name, name not in categorical, words) if is_text(cells) else _stored_type(table, name)
    if name in categorical and found.kind != "empty":
        return ColumnType(name, "category", "listed as categorical", digits=found.digits or found.kind == "number")
    if name in table.origin.categories and found.kind == "number":
        return ColumnType(name, "category", "stored as categories", digits=True)
    return found


def _stored_type(table: Table, name: str) -> ColumnType:
    cells = table.cells.column(name)
    if pa.types.is_timestamp(cells.type):
        return ColumnType(name, "date", "stored as dates")
    if pa.types.is_boolean(cells.type):
        return ColumnType(name, "category", "text")
    if pa.types.is_integer(cells.type) and max(map(abs, pc.min_max(cells).as_py().values())) >= 2**53:
        return ColumnType(name, "category", "whole numbers too long to hold exactly", digits=True)
    return _bare_number(name, "every value is a number" if table.origin.delimiter else "stored as numbers", cells)


def _bare_number(name: str, reason: str, values: pa.Array | pa.ChunkedArray) -> ColumnType:
    ends = set(pc.min_max(values).as_py().values())
    booleans, infinite = ends <= {0, 1}, bool(ends & {np.inf, -np.inf})
    return ColumnType(name, "number", reason, unit="", booleans=booleans, infinite=infinite, widens=False)


def _text_type(table: Table, name: str, loud: bool, words: bool) -> ColumnType:
    if (values := plain_numbers(table, name)) is not None:
        return _number_type(table, name, values, loud)
    cells = table.column(name)
    glance = without_markers(cells.take(np.linspace(0, len(cells) - 1, _GLANCE_ROWS).astype(int))).drop_null()
    # A glance that finds only other text settles it; a column that looks typed is then read in full.
    if len(glance) and not pc.match_substring_regex(glance, r"[\d０-９]|^[+-]?(?i:inf)|-$").true_count:
        return ColumnType(name, "category", "text")
    if not len(glance) or NumberSpellings.of(glance, measures=True).numbers.any():
        numbers = NumberSpellings.of(cells, measures=True)
        unparsed = numbers.per_row(numbers.unparsed())
        if not unparsed.true_count and not numbers.numbers.any():
            return ColumnType(name, "category", "text")
        if not unparsed.true_count:
            return _measured_type(table, name, numbers, loud)
        # A few levels with different endings, such as 1Story and 1.5Fin, are plain categories.
        if len(numbers.units) <= _FEW_LEVELS and len(set(filter(None, numbers.rows_by_unit()))) > 1:
            return ColumnType(name, "category", "text")
        if found := (words and _with_words(table, name, numbers)) or _mostly(table, name, unparsed, "numbers", loud):
            return found
    if not len(glance) or not DateSpellings.of(glance).unparsed.all():
        dates = DateSpellings.of(cells)
        unparsed = dates.per_row(dates.unparsed)
        if not unparsed.true_count:
            table.remembered[name, f"dates to {POSIX_LAST_YEAR}"] = dates
            return ColumnType(name, "date", "every value is a date")
        if found := _mostly(table, name, unparsed, "dates", loud):
            return found
    return short_months_type(name, cells) or ColumnType(name, "category", "text")


def short_months_type(name: str, cells: pa.Array) -> ColumnType | None:
    """A date, if the cells run Jan-19, Feb-19 and so on."""
    if not is_text(cells) or DateSpellings.of(cells[:_GLANCE_ROWS], short_months=True).unparsed.any():
        return None
    months = DateSpellings.of(cells, short_months=True)
    found = ColumnType(name, "date", "months with two digits for the year", short_months=True)
    return found if months.month_by_month and not months.unparsed.any() else None


def _number_type(table: Table, name: str, values: pa.Array, loud: bool) -> ColumnType:
    cells = table.cells.column(name)
    if not pc.is_nan(values[:1]).false_count and not pc.is_nan(values).false_count:
        return ColumnType(name, "empty", "no values", digits=True)
    if named_like_id(name) and (cut := cut_short(cells)):
        warn(
            f"{table.origin.name}, column {quote(name)}: {quote(cut)} looks like an ID that a spreadsheet has rounded, "
            "so different IDs may have become one. Export the column again as text."
        )
    reason, merged = why_not_a_quantity(name, cells, values)
    if reason:
        return ColumnType(name, "category", reason, digits=True)
    if loud and merged:
        warn(
            f"{table.origin.name}, column {quote(name)}: {merged} are read as one number. "
            "If they are different codes, list the column as categorical (--categorical)."
        )
    return _bare_number(name, "every value is a number", values)


def _measured_type(table: Table, name: str, numbers: NumberSpellings, loud: bool) -> ColumnType:
    """The type of a column of numbers with units. They are one quantity only if they share their unit."""
    rows = numbers.rows_by_unit()
    units = [unit for unit, _ in rows.most_common() if unit]
    if len(units) > 1 or (units and not is_sign(units[0]) and rows[""] > (1 - _MOSTLY) * rows.total()):
        shown = listing(units, 3) + (" and none" if len(units) == 1 else "")
        # A few levels, or many endings, are categories and nothing is lost.
        if loud and len(units) <= _FEW_UNITS and (len(numbers.units) > _FEW_LEVELS or all(map(is_sign, units))):
            row = first_true(numbers.per_row(numbers.numbers & (numbers.units == rows.most_common()[-1][0]))) or 0
            warn(
                f"{table.place(row, name)}: the numbers have different units ({shown}), so the column is read as "
                "categories. Convert them to one unit, or list the column as categorical (--categorical)."
            )
        return ColumnType(name, "category", f"numbers with different units ({shown})")
    found = _number_type(table, name, values := numbers.values("."), loud)
    if not units:
        return found
    if found.kind == "number":
        if rows["%"] > rows[""]:
            shares = values.filter(pc.and_(numbers.per_row(numbers.units == "%"), pc.is_finite(values)))
            found.largest_share = max(1.0, 2 * (pc.max(pc.abs(shares)).as_py() or 0))
        return replace(found, reason=f"{found.reason}, in {quote(units[0])}", unit=units[0])
    return found if is_sign(units[0]) else ColumnType(name, "category", "text")


def _with_words(table: Table, name: str, numbers: NumberSpellings) -> ColumnType | None:
    """A number, if a few words stand among more numbers than a category could learn one by one."""
    if numbers.unparsed().sum() > _FEW_WORDS or numbers.numbers.sum() <= _FEW_LEVELS:
        return None
    cells, worded = table.column(name), as_mask(numbers.per_row(numbers.unparsed()))
    rest = replace(table, cells=table.cells.select([name])).take(np.flatnonzero(~worded))
    if (found := _text_type(rest, name, False, False)).kind != "number":
        return None
    rows = np.flatnonzero(worded)
    words, first, counts = np.unique(as_keys(cells.take(rows)).to_pylist(), return_index=True, return_counts=True)
    if len(slips := rows[first[counts == 1]]):
        warn(
            f"{table.place(slips.min(), name)}: {quote(cells[slips.min()])} among numbers is read as a missing number. "
            "If it is a slip, correct it; if the numbers are codes, list the column as categorical (--categorical)."
        )
    reason = found.reason.replace("every value is a number", "numbers")
    return replace(found, reason=f"{reason}, and {listing(words.tolist(), 3)}", words=words.tolist())


def _mostly(table: Table, name: str, unparsed: pa.Array, what: str, loud: bool) -> ColumnType | None:
    """A category, with a warning, if only a few cells are unparsed. One slip turns a quantity into many levels."""
    cells = table.column(name)
    row = first_true(unparsed)
    if row is None or unparsed.true_count > max(1, (1 - _MOSTLY) * len(without_markers(cells).drop_null())):
        return None
    if loud:
        warn(
            f"{table.place(row, name)}: {quote(cells[row])} among {what} "
            f"({plural(unparsed.true_count, 'such cell')}), so the column is read as categories. "
            "Correct it, list it under missing (--missing), or list the column as categorical (--categorical)."
        )
    return ColumnType(name, "category", f"mostly {what}, but also {quote(cells[row], 20)}")


def looks_like_codes(name: str, values: np.ndarray, is_id: bool = False) -> bool:
    """Whether these are whole numbers that repeat, and are named as IDs or heaped as no count or size is."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) < 3 or len(levels) > counts.sum() / 2 or (levels != np.floor(levels)).any():
        return False
    if is_id or named_like_id(name):
        return True
    # Zero is a quantity's way to say "none", and is common for that reason alone.
    levels, counts = levels[levels != 0], counts[levels != 0]
    if len(levels) < 20 or levels[0] < 0 or np.median(np.repeat(levels, counts)) < 100:
        return False
    # Prices and clock times heap on round numbers. Codes heap too, but on any number.
    is_round = counts[levels % 5 == 0].sum() > counts.sum() / 2
    return bool(not is_round and counts.max() > max(50, 10 * np.median(counts)))


def numbers_the_rows(name: str, values: np.ndarray, among: int = 0) -> bool:
    """Whether these are whole numbers that never repeat, and are named as IDs or run on with few gaps."""
    if len(values) < MIN_ROWS_TO_TELL_AN_ID or (values != np.floor(values)).any():
        return False
    runs_on = np.ptp(values) < 2 * max(among, len(values))
    return (named_like_id(name) or runs_on) and len(np.unique(values)) == len(values)
