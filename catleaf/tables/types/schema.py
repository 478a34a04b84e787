"""Reading a table's columns as the types settled at training."""

import datetime
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import named_like_birth
from catleaf.core.errors import CatleafError, CellError, listing, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.threads import MANY_ROWS, in_threads
from catleaf.tables.table import Table, as_mask, first_true, match
from catleaf.tables.text import TEXT, as_text, is_text
from catleaf.tables.types.dates import DATE, POSIX_LAST_YEAR, DateSpellings, century_around, without_placeholders
from catleaf.tables.types.float32 import as_written
from catleaf.tables.types.inference import ColumnType, infer_type
from catleaf.tables.types.keys import as_keys, local_times
from catleaf.tables.types.numbers import NumberSpellings, folded_unit, is_sign, plain_numbers
from catleaf.tables.types.steps import blank_where, through_column

# Numbers as float64, categories as text and dates as timestamps, by column name.
Columns = dict[str, pa.Array]
_USUAL_MARK = {",": ".", ";": ","}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# Dates this far ahead are more likely births of the last century than anything due.
_FAR_YEARS = 10
_OR_MISSING = "empty the cell, or list the text under missing (--missing)"
_AS_ISO = "Write it as 2024-12-31"


@saved("schema")
@dataclass
class Schema:
    types: list[ColumnType]
    delimiter: str | None

    @classmethod
    def fit(cls, table: Table, names: Iterable[str], categorical: Collection[str] = ()) -> tuple["Schema", Columns]:
        return cls.infer(table, names, categorical).settled(table)

    @classmethod
    def infer(cls, table: Table, names: Iterable[str], categorical: Collection[str]) -> "Schema":
        found = in_threads(lambda name: infer_type(table, name, categorical), names, len(table) > MANY_ROWS)
        return cls(list(found), table.origin.delimiter)

    def settled(self, table: Table) -> tuple["Schema", Columns]:
        """The schema with the decimal marks, date orders, zones and centuries that `table` shows, and its columns."""
        reader = _Reader(self, table, training=True)
        columns = reader.read()
        types = [
            replace(column, convention=reader.conventions.get(column.name), **reader.learnt.get(column.name, {}))
            for column in self.types
        ]
        return replace(self, types=types), columns

    @classmethod
    def for_keys(cls, table: Table, names: list[str]) -> tuple["Schema", Columns]:
        """Every column as a category, whatever it looks like.

        Integers come back factorized, since only their distinct values need spelling out.
        """
        schema = cls.infer(table, dict.fromkeys(names), names)
        integers = [name for name in schema.names if pa.types.is_integer(table.cells.column(name).type)]
        columns = schema.only(set(names) - set(integers)).convert(table)
        factorized = in_threads(lambda name: table.column(name).dictionary_encode(), integers, len(table) > MANY_ROWS)
        for name, encoded in zip(integers, factorized, strict=True):
            columns[name] = pa.DictionaryArray.from_arrays(encoded.indices, as_keys(encoded.dictionary), safe=False)
        return schema, columns

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.types]

    def only(self, names: Collection[str]) -> "Schema":
        kept = [column for column in self.types if column.name in names or column.word_column in names]
        return replace(self, types=kept)

    def convert(self, table: Table) -> Columns:
        return _Reader(self, table, training=False).read()


class _Reader:
    """One table's conversion. An ambiguous cell is read only when all the evidence agrees."""

    def __init__(self, schema: Schema, table: Table, training: bool) -> None:
        self.schema, self.table, self.training = schema, table, training
        self.options = table.origin.options
        self.conventions: dict[str, str | None] = {}
        # By column, the other fields of its type that training settles.
        self.learnt: dict[str, dict[str, Any]] = {}
        self.spelling = self._match_names()

    def _match_names(self) -> dict[str, str]:
        wanted, where = set(self.schema.names), self.table.origin.name
        exact = wanted.intersection(self.table.names)
        if exact == wanted:
            return {name: name for name in wanted}
        others = [name for name in self.table.names if name not in exact]
        found = {name: name if name in exact else match(name, others, where) for name in self.schema.names}
        taken = list(found.values())
        missing = [
            name
            for name, spelling in found.items()
            if spelling is None or (spelling != name and taken.count(spelling) > 1)
        ]
        if missing:
            raise CatleafError(
                f"{where} lacks {'the column' if len(missing) == 1 else 'the columns'} {listing(missing)}, "
                "which the model was trained on. Add or rename it; its cells may be empty."
            )
        return {name: spelling for name, spelling in found.items() if spelling}

    def read(self) -> Columns:
        readers = {"number": self._numbers, "date": self._dates, "category": self._keys, "empty": self._keys}
        columns = in_threads(
            lambda column: readers[column.kind](column), self.schema.types, len(self.table) > MANY_ROWS
        )
        words = {column.word_column: self._words(column) for column in self.schema.types if column.words}
        return dict(zip(self.schema.names, columns, strict=True)) | words

    def _cells(self, column: ColumnType) -> pa.Array:
        return self.table.column(self.spelling[column.name])

    def _refuse(self, column: ColumnType, rows: pa.Array, problem: str, remedy: str, in_record: str = "") -> None:
        """Stops at the first of these rows. `in_record` is the remedy for a service's caller, who has no flags."""
        if (row := first_true(rows)) is not None:
            place = self.table.place(row, self.spelling[column.name])
            problem = f"{quote(self._cells(column)[row])} {problem}"
            raise CellError(f"{place}: {problem}. {remedy}.", column.name, f"{problem}. {in_record or remedy}.")

    def _keys(self, column: ColumnType) -> pa.Array:
        cells = self._cells(column)
        if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
            self._refuse(column, cells.is_valid(), "is not text or a number", "Flatten the column")
            return pa.nulls(len(cells), TEXT)
        if column.digits and pa.types.is_floating(cells.type):
            self._refuse(
                column,
                pc.greater_equal(pc.abs(cells), 2.0**53),
                "is a key that lost its last digits as a floating-point number",
                "Store the column as text",
            )
        return through_column(column.key_steps, as_text(cells)) if is_text(cells) else as_keys(cells)

    def _words(self, column: ColumnType) -> pa.Array:
        """The words that stand in place of numbers, and null in the other rows."""
        keys = self._keys(column)
        return blank_where(keys, pc.invert(pc.is_in(keys, pa.array(column.words, TEXT))))

    def _numbers(self, column: ColumnType) -> pa.Array:
        """A column's numbers, of which none may be something else that only passes for one."""
        values, stored = self._as_numbers(column), self.table.cells.column(self.spelling[column.name])
        passing = None
        if pa.types.is_boolean(stored.type) and not column.booleans:
            passing = values.is_valid()
        elif not column.infinite and not pa.types.is_integer(stored.type):
            passing = pc.is_inf(values)
        if passing is not None:
            problem = "is not a number such as training had"
            self._refuse(column, passing, problem, f"Correct it, {_OR_MISSING}", "Correct it, or give null")
        if column.largest_share and (large := pc.greater(pc.abs(values), column.largest_share)).true_count:
            bare = pc.and_not(large, pc.match_substring_regex(as_keys(self._cells(column)), "[%％]"))
            self._refuse(column, bare, "has no percent sign, and is too large for a share", "Write 12 as 12% or 0.12")
        return values

    def _as_numbers(self, column: ColumnType) -> pa.Array:
        name = self.spelling[column.name]
        stored = self.table.cells.column(name)
        stated, delimiter = self.options.decimal, self.table.origin.delimiter
        if pa.types.is_integer(stored.type) or pa.types.is_floating(stored.type) or pa.types.is_boolean(stored.type):
            if delimiter:  # a large file's digits, already parsed
                self.conventions[column.name] = stated or ("." if delimiter == "," else None)
            return (
                self._cells(column).cast(pa.float64(), safe=False) if column.widens else as_written(self._cells(column))
            )
        by_point = stated == "." or (stated is None and delimiter == "," and column.convention != ",")
        if by_point and is_text(stored) and (values := plain_numbers(self.table, name)) is not None:
            self.conventions[column.name] = "."
            return pc.if_else(gaps, None, values) if (gaps := pc.is_nan(values)).true_count else values
        cells = self._cells(column) if is_text(stored) else self._keys(replace(column, digits=False))
        cells = blank_where(cells, self._words(column).is_valid()) if column.words else cells
        numbers = NumberSpellings.of(cells, measures=bool(column.unit))
        self._refuse(
            column,
            numbers.per_row(numbers.unparsed(stated)),
            f"is not a number{f' with the decimal mark {stated!r}' if stated else ''}",
            f"Correct it, {_OR_MISSING}",
            in_record="Correct it, or give null",
        )
        self._check_units(column, numbers)
        self.learnt[column.name] = {"cased_unit": bool(column.unit)}
        ambiguous = numbers.ambiguous
        marks = (
            {stated} if stated else self._likely_marks(column, numbers) if self.training or ambiguous.any() else set()
        )
        if len(marks) != 1:
            self._refuse(
                column,
                numbers.per_row(ambiguous),
                "could hold a decimal mark or a thousands separator",
                "Set decimal (--decimal) to '.' or ','",
                in_record="Give it as a number, not as text",
            )
        mark = self.conventions[column.name] = marks.pop() if len(marks) == 1 else None
        if self.training and mark == "." and not stated:
            self._warn_of_three_decimals(column, numbers)
        return numbers.values(mark or ".")

    def _warn_of_three_decimals(self, column: ColumnType, numbers: NumberSpellings) -> None:
        """Warns of money with three decimals, where the point may well mark thousands."""
        money = column.unit and column.unit != "%" and is_sign(column.unit)
        dotted = numbers.ambiguous & as_mask(pc.match_substring(numbers.plain, "."))
        if money and not numbers.proven_marks and (row := first_true(numbers.per_row(dotted))) is not None:
            warn(
                f"{self.table.place(row, self.spelling[column.name])}: {quote(self._cells(column)[row])} is read with "
                "three decimals. If the point marks thousands, set decimal (--decimal) to ','; if not, to '.'."
            )

    def _check_units(self, column: ColumnType, numbers: NumberSpellings) -> None:
        marked = numbers.numbers & (numbers.units != "")
        if column.unit is None or not marked.any():
            return
        units = numbers.units
        if not (self.training or column.cased_unit):
            units = np.array([unit if unit.islower() else folded_unit(unit) for unit in units], object)
        unit = column.unit or units[marked][0]
        self._refuse(
            column,
            numbers.per_row(marked & (units != unit)),
            f"is not in {quote(unit)}, as this column's numbers are taken to be",
            "Convert it",
        )

    def _likely_marks(self, column: ColumnType, numbers: NumberSpellings) -> set[str]:
        delimiter = self.table.origin.delimiter
        proven = numbers.proven_marks or self._marks_in_table
        if column.convention and delimiter in (None, self.schema.delimiter):
            return proven | {column.convention}
        if proven:
            return proven
        if column.convention:
            # Another delimiter hints at another country's spreadsheet.
            return {column.convention, _USUAL_MARK.get(delimiter or "", column.convention)}
        commas = pc.match_substring(numbers.plain, ",").true_count
        return {"."} if delimiter == "," or (delimiter != ";" and not commas) else set()

    @cached_property
    def _marks_in_table(self) -> set[str]:
        texts = [column for column in self.schema.types if column.kind == "number" and is_text(self._cells(column))]
        spellings = (NumberSpellings.of(self._cells(text), measures=bool(text.unit)) for text in texts)
        return {mark for spelling in spellings for mark in spelling.proven_marks}

    def _dates(self, column: ColumnType) -> pa.Array:
        cells = self._cells(column)
        values, zone, short = (self._stored_dates if pa.types.is_timestamp(cells.type) else self._written_dates)(column)
        if self.training:
            # Rows to score may have passed through a spreadsheet that shortens their years.
            last_year = self.options.last_year or (POSIX_LAST_YEAR if short else century_around(values))
            self.learnt[column.name] = {"zone": zone, "last_year": last_year, "placeholders": True}
        return values

    def _zone(self, column: ColumnType, stated: str) -> str | None:
        """The zone to read in. Training settles one, so that an instant has the same hour however it is written."""
        if self.training:
            return self.options.time_zone or stated
        if column.zone == "" and stated and not self.options.time_zone:
            warn(
                f"{self.table.origin.name}, column {quote(column.name)}: the training times stated no zone, so "
                "these are read as their clocks show. To move them to the training zone, set time_zone (--time-zone)."
            )
        return column.zone or self.options.time_zone

    def _stored_dates(self, column: ColumnType) -> tuple[pa.Array, str | None, bool]:
        cells = self._cells(column)
        zone = self._zone(column, cells.type.tz or "")
        if zone and cells.type.tz:
            cells = cells.cast(pa.timestamp(cells.type.unit, zone))
        values = pc.floor_temporal(local_times(cells), unit="second").cast(DATE)
        return without_placeholders(values) if self.training or column.placeholders else values, zone, False

    def _written_dates(self, column: ColumnType) -> tuple[pa.Array, str | None, bool]:
        """The dates in a column of text, the column's zone, and whether any year has two digits."""
        last_year = self.options.last_year or column.last_year
        dates = self.table.remembered.pop((column.name, f"dates to {last_year}"), None)
        dates = dates or DateSpellings.of(self._keys(column), last_year, column.short_months)
        self._refuse(
            column,
            dates.per_row(dates.unparsed),
            "is not a date",
            f"{_AS_ISO}, {_OR_MISSING}",
            in_record=f"{_AS_ISO}, or give null",
        )
        order = self.options.date_order or column.convention or self._likely_order(dates)
        remedy = "Set date_order (--date-order) to dmy, mdy or ymd"
        if not (self.options.date_order or column.convention) and dates.closer_year_first(order or "dmy"):
            self._refuse(column, dates.per_row(dates.present), "may have its year first", remedy, _AS_ISO)
        if order is None:
            self._refuse(column, dates.per_row(dates.ambiguous), "could be day first or month first", remedy, _AS_ISO)
        else:
            self._refuse(
                column,
                dates.per_row(dates.present & ~dates.fits(order)),
                f"is not {_ORDERS[order]}, as this column's dates are taken to be",
                f"{remedy}, or correct it",
                in_record=_AS_ISO,
            )
        self.conventions[column.name] = order
        zone, short = self._zone(column, dates.usual_zone()), bool(dates.short_years.any())
        if short and self.training and not self.options.last_year:
            self._check_century(column, dates, order or "dmy")
        return dates.values(order or "dmy", zone), zone, short

    def _check_century(self, column: ColumnType, dates: DateSpellings, order: str) -> None:
        years, now = dates.readings[order].astype("M8[Y]").astype(int) + 1970, datetime.date.today().year
        latest = now if named_like_birth(column.name) else now + _FAR_YEARS
        if (row := first_true(far := dates.per_row(dates.short_years & (years > latest)))) is None:
            return
        remedy = f"Set last_year (--last-year) to the latest year that two digits can mean: {now} for births"
        if (dates.short_years & (years < 2000)).any():
            self._refuse(column, far, "could be in this century or the last", f"{remedy}, or else {POSIX_LAST_YEAR}")
        place = self.table.place(row, self.spelling[column.name])
        warn(f"{place}: {quote(self._cells(column)[row])} is read as a date in the future. {remedy}.")

    def _likely_order(self, dates: DateSpellings) -> str | None:
        if proven := dates.proven_orders:
            return max(sorted(proven), key=lambda order: dates.fits(order).sum())
        if dates.dotted:
            return "dmy"
        if not dates.ambiguous.any():
            return None
        cells = [self._cells(column) for column in self.schema.types if column.kind == "date"]
        proven = {order for cell in cells if is_text(cell) for order in DateSpellings.of(cell).proven_orders}
        return proven.pop() if len(proven) == 1 else None
