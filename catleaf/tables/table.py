"""A table as it was read: text is still text, and each row knows where it came from."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, quote, suggest
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.text import TEXT


@dataclass
class Hints:
    """What the caller knows of a file. Unlike an option, a hint that does not fit is passed over."""

    # Names that the header is likely to hold.
    columns: list[str] = field(default_factory=list)
    # The one of the given names that a file with no header may lack: the target, in rows to score.
    optional: str | None = None
    sheet: str | None = None
    delimiter: str | None = None


@dataclass
class Origin:
    name: str
    options: ReadOptions = field(default_factory=ReadOptions)
    hints: Hints = field(default_factory=Hints)
    delimiter: str | None = None
    # Columns that a data frame or a Parquet file marks as categorical.
    categories: set[str] = field(default_factory=set)
    # How the file was read, and what in it was passed over.
    details: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Finding a record's line takes a pass over the file, so it is done only for a message.
    locate: Callable[[int], str] = lambda record: f"row {record + 1:,}"


@dataclass
class Table:
    cells: pa.Table
    origin: Origin
    records: np.ndarray
    # Work on a column that both settling its type and converting it would do.
    remembered: dict[tuple[str, str], Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def names(self) -> list[str]:
        return list(self.cells.column_names)

    def column(self, name: str) -> pa.Array:
        if (name, "whole") not in self.remembered:
            self.remembered[name, "whole"] = in_one_piece(self.cells.column(name))
        return self.remembered[name, "whole"]

    def take(self, rows: np.ndarray) -> "Table":
        return replace(self, cells=self.cells.take(rows), records=self.records[rows])

    def with_blank(self, names: Collection[str]) -> "Table":
        """A copy with these columns empty, whether it had them or not."""
        if not names:
            return self
        cells = dict(zip(self.names, self.cells.columns, strict=True)) | dict.fromkeys(names, pa.nulls(len(self), TEXT))
        return replace(self, cells=pa.table(cells))

    def place(self, row: int, column: str) -> str:
        return f"{self.origin.name}, {self.origin.locate(int(self.records[row]))}, column {quote(column)}"

    def find(self, name: str, role: str) -> str:
        """The table's own spelling of a column's name."""
        return require(name, self.names, role, self.origin.name)


def in_one_piece(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    # combine_chunks copies even a single chunk.
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def loosely(name: str) -> str:
    """A header without its case, spacing and accents' composition. Turkish dotted I counts as I."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("i\u0307", "i").replace("ı", "i")
    return re.sub(r"[\s_-]+", "", folded)


def match(name: str, names: Iterable[str], where: str) -> str | None:
    names = list(names)
    if name in names:
        return name
    wanted = loosely(name)
    similar = [other for other in names if loosely(other) == wanted]
    if len(similar) > 1:
        raise CatleafError(f"{where}: {quote(name)} could be any of {listing(similar)}. Rename one of them.")
    return similar[0] if similar else None


def require(name: str, names: list[str], role: str, where: str) -> str:
    found = match(name, names, where)
    if found is None:
        raise CatleafError(f"{where} has no column {quote(name)}, named as {role}. {suggest(name, names)}")
    return found


def column_names(given: Sequence[str] | None, table: Table | None) -> list[str]:
    """The names in a flag's values. `a b` and `a,b` are the same, unless the table has a column named `a,b`."""
    whole = [text for text in given or [] if table is not None and match(text, table.names, table.origin.name)]
    return [part.strip() for text in given or [] for part in ([text] if text in whole else text.split(","))]


def first_true(mask: pa.Array) -> int | None:
    return int(as_mask(mask).argmax()) if mask.true_count else None


def as_mask(mask: pa.Array) -> np.ndarray:
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False))
