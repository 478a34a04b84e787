"""The target column as a number, in any spelling that the reader takes for a column of numbers."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from catleaf.core.errors import CatleafError, plural, quote
from catleaf.core.saved.records import saved
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Schema

# Its square must still be a number.
_LARGEST = 1e100


@saved("quantity")
@dataclass
class Quantity:
    target: str
    schema: Schema
    reason: str

    def read(self, table: Table) -> np.ndarray:
        """Read each row's number, or NaN where it has none."""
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
