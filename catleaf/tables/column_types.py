"""Settling each column's type, once, on the training table."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.runtime.errors import CatleafError, plural, quote, warn
from catleaf.saved.records import saved
from catleaf.tables.dates import DateSpellings
from catleaf.tables.keys import without_markers
from catleaf.tables.numbers import NumberSpellings, plain_numbers, why_not_a_quantity
from catleaf.tables.table import Table, first_true
from catleaf.tables.text import is_text

Kind = Literal["number", "category", "date", "empty"]
MIN_ROWS_TO_TELL_AN_ID = 50
_GLANCE_ROWS = 200
_MOSTLY = 0.9
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|code|key|zip|zipcode|postcode|sku)$)|[a-z](Id|ID|Code|Key)$")


@saved("column_type")
@dataclass
class ColumnType:
    name: str
    kind: Kind
    reason: str
    # The decimal mark, or the order of day and month, where the training table showed one.
    convention: str | None = None
    # A category written in digits: NA there is a missing value, not a level.
    digits: bool = False


def infer_type(table: Table, name: str, categorical: Collection[str] = ()) -> ColumnType:
    cells = table.cells.column(name)
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        raise CatleafError(
            f"{table.origin.name}: column {quote(name)} holds {cells.type}, not text, numbers or dates. "
            "Flatten it, or list it under drop (--drop)."
        )
    if cells.null_count == len(cells):
        return ColumnType(name, "empty", "no values")
    found = _text_type(table, name, name not in categorical) if is_text(cells) else _stored_type(table, name)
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
    return ColumnType(name, "number", "every value is a number" if table.origin.delimiter else "stored as numbers")


def _text_type(table: Table, name: str, warn_of_strays: bool) -> ColumnType:
    if (values := plain_numbers(table, name)) is not None:
        return _number_type(name, table.cells.column(name), values)
    cells = table.column(name)
    glance = without_markers(cells.take(np.linspace(0, len(cells) - 1, _GLANCE_ROWS).astype(int))).drop_null()
    # A glance that finds only other text settles it; a column that looks typed is then read in full.
    if not len(glance) or NumberSpellings.of(glance).numbers.any():
        numbers = NumberSpellings.of(cells)
        strays = numbers.per_row(numbers.strangers())
        if not strays.true_count and not numbers.numbers.any():
            return ColumnType(name, "category", "text")
        if not strays.true_count:
            return _number_type(name, table.cells.column(name), numbers.values("."))
        if found := _mostly(table, name, strays, "numbers", warn_of_strays):
            return found
    if not len(glance) or not DateSpellings.of(glance).strangers.all():
        dates = DateSpellings.of(cells)
        strays = dates.per_row(dates.strangers)
        if not strays.true_count:
            return ColumnType(name, "date", "every value is a date")
        if found := _mostly(table, name, strays, "dates", warn_of_strays):
            return found
    return ColumnType(name, "category", "text")


def _number_type(name: str, cells: pa.ChunkedArray, values: pa.Array) -> ColumnType:
    if not pc.is_nan(values[:1]).false_count and not pc.is_nan(values).false_count:
        return ColumnType(name, "empty", "no values", digits=True)
    if reason := why_not_a_quantity(cells, values):
        return ColumnType(name, "category", reason, digits=True)
    return ColumnType(name, "number", "every value is a number")


def _mostly(table: Table, name: str, strays: pa.Array, what: str, loud: bool) -> ColumnType | None:
    """One typing slip turns a quantity into thousands of categories, which the user must hear of."""
    cells = table.column(name)
    row = first_true(strays)
    if row is None or strays.true_count > max(1, (1 - _MOSTLY) * len(without_markers(cells).drop_null())):
        return None
    if loud:
        warn(
            f"{table.place(row, name)}: {quote(cells[row])} among {what} "
            f"({plural(strays.true_count, 'such cell')}), so the column is read as categories. "
            "Correct it, list it under missing (--missing), or list the column as categorical (--categorical)."
        )
    return ColumnType(name, "category", f"mostly {what}, but also {quote(cells[row], 20)}")


def looks_like_codes(name: str, values: np.ndarray) -> bool:
    """Whole numbers that repeat and are either named as IDs or heaped as no count or size is."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) < 3 or len(levels) > counts.sum() / 2 or (levels != np.floor(levels)).any():
        return False
    if named_like_id(name):
        return True
    # Zero is a quantity's way to say "none", and is common for that reason alone.
    levels, counts = levels[levels != 0], counts[levels != 0]
    if len(levels) < 20 or levels[0] < 0 or np.median(np.repeat(levels, counts)) < 100:
        return False
    # Prices and clock times heap on round numbers. Codes heap too, but on any number.
    is_round = counts[levels % 5 == 0].sum() > counts.sum() / 2
    return bool(not is_round and counts.max() > max(50, 10 * np.median(counts)))


def numbers_the_rows(name: str, values: np.ndarray, among: int = 0) -> bool:
    """Whole numbers that never repeat, and are either named as IDs or run on with few gaps."""
    if len(values) < MIN_ROWS_TO_TELL_AN_ID or (values != np.floor(values)).any():
        return False
    return (named_like_id(name) or np.ptp(values) < 2 * max(among, len(values))) and len(np.unique(values)) == len(
        values
    )


def named_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))
