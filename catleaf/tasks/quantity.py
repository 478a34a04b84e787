"""The target column as a number, in any spelling that the reader takes for a column of numbers."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from catleaf.core.errors import CatleafError, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Dataset
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Schema
from catleaf.tasks.explained import unexplained
from catleaf.tasks.outliers import LabelRange, suspects

# Its square must still be a number.
_LARGEST = 1e100
_MOST_NAMED = 10


@saved("quantity")
@dataclass
class Quantity:
    target: str
    schema: Schema
    reason: str
    # The range of the honest training labels. Without it every number is taken as written.
    usual: LabelRange | None = None
    # The values that were wrong in training, and the columns that cannot explain a value.
    wrong: list[float] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    def read(self, table: Table) -> np.ndarray:
        """Read each row's number, or NaN where it has none or a wrong one."""
        y = self.as_written(table)
        if self.usual is None:
            return y
        y = np.where(np.isin(y, self.wrong), np.nan, y)
        return np.where(np.isin(y, self._wrong_among(y, table)), np.nan, y)

    def screened(self, y: np.ndarray, table: Table, data: Dataset) -> Self:
        """Learn from all training labels, as written, which are wrong.

        `table` has their rows, or the `telling_rows` of each of its parts.
        """
        unscreened = replace(self, ignored=[*filter(None, [data.id]), *data.drop])
        wrong = unscreened._wrong_among(y, table)
        return replace(unscreened, usual=LabelRange.of(y[~np.isnan(y) & ~np.isin(y, wrong)]), wrong=wrong)

    def _wrong_among(self, y: np.ndarray, table: Table) -> list[float]:
        found = suspects(y, self.usual)
        if not (found.far or found.outermost):
            return found.stand_ins
        own = self.as_written(table)
        own = np.where(np.isin(own, self.wrong + found.stand_ins), np.nan, own)
        return found.stand_ins + unexplained(found, own, table, [self.target, *self.ignored])

    def name_wrong(self, table: Table, y: np.ndarray) -> np.ndarray:
        """Warn of each value that `read` has taken for wrong, and mark their rows."""
        written = self.as_written(table)
        wrong = np.isnan(y) & ~np.isnan(written)
        values, first, counts = np.unique(written[wrong], return_index=True, return_counts=True)
        rows, name = np.flatnonzero(wrong)[first], table.find(self.target, "the target")
        for at in np.argsort(rows)[:_MOST_NAMED]:
            assert self.usual
            more = f", like {plural(counts[at] - 1, 'later row')}" * bool(counts[at] > 1)
            warn(
                f"{table.place(int(rows[at]), name)}: {values[at]:,.15g} seems a slip or a stand-in for missing, as "
                f"the training labels run from {self.usual.low:,.7g} to {self.usual.high:,.7g}. The row is left "
                f"out{more}. Correct it or, if it is right, fit with --allow labels (audit.allow)."
            )
        if len(values) > _MOST_NAMED:
            warn(f"{table.origin.name}: {plural(len(values) - _MOST_NAMED, 'more such value')} are left out too.")
        return np.asarray(wrong)

    def as_written(self, table: Table) -> np.ndarray:
        name = table.find(self.target, "the target")
        (values,) = self.schema.convert(table).values()
        y = np.asarray(values.to_numpy(zero_copy_only=False))
        if len(rows := np.flatnonzero(np.abs(y) > _LARGEST)):
            fault = "infinite" if np.isinf(y[rows[0]]) else "too large"
            raise CatleafError(
                f"{table.place(int(rows[0]), name)}: the target is {fault} ({plural(len(rows), 'such row')}), "
                "so no error can be measured. Correct it, or empty the cell."
            )
        return y

    def renamed(self, target: str) -> Self:
        types = [replace(column, name=target) for column in self.schema.types]
        return replace(self, target=target, schema=replace(self.schema, types=types))

    def describe(self, mean: float, rows: int) -> str:
        about = f"with a mean of {in_unit(mean)} in {plural(rows, 'row')}"
        return f"target {quote(self.target)}: a number ({self.reason}), {about}; --task changes that"


def in_unit(value: float) -> str:
    """Write a number with five digits, and no exponent where a person would write none."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.5g}"
    return f"{value:,.{max(0, 4 - math.floor(math.log10(abs(value))))}f}"
