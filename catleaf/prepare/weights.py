"""A column of row weights."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.tables.table import Table, match
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.schema import Schema

# Fitting counts a weight as so many rows. With a mean beyond this they are amounts or a survey's weights, and taking
# them for rows would make one row look like overwhelming evidence.
_MOST_REPEATS = 10
_LARGEST = 1e100
_FEW_EFFECTIVE = 0.1


@saved("weights")
@dataclass
class Weights:
    schema: Schema
    # What the column is multiplied by.
    scale: float = 1.0

    @property
    def column(self) -> str:
        return self.schema.names[0]

    @classmethod
    def fit(cls, table: Table, column: str) -> "Weights":
        """Read the labelled rows' weights, report what they are worth, and choose their scale."""
        schema = Schema([ColumnType(column, "number", "it holds the weights", unit="")], table.origin.delimiter)
        weights = cls(schema.settled(table)[0])
        values = weights.read(table)
        mean = float(values[values > 0].mean())
        effective = float(1 / np.square(values / values.sum()).sum())
        about = (
            f"the weights in {quote(column)} make {plural(len(values), 'row')} worth {effective:,.0f} of equal weight"
        )
        if effective < _FEW_EFFECTIVE * np.count_nonzero(values):
            heaviest = table.origin.locate(int(table.records[values.argmax()]))
            warn(f"{table.origin.name}: {about}. The heaviest is at {heaviest}. Cap them, unless that is meant.")
        else:
            log.info("%s", about)
        return weights if 1 <= mean <= _MOST_REPEATS else replace(weights, scale=1 / mean)

    def read(self, table: Table) -> np.ndarray:
        if not (values := self.of_part(table)).max(initial=0) > self.scale / _LARGEST:
            raise CatleafError(
                f"{table.origin.name}: the weights in {quote(self.column)} are all zero, which leaves no rows. "
                "Correct them."
            )
        return values

    def of_part(self, table: Table) -> np.ndarray:
        """The weights of some of a table's rows, which may all be zero."""
        if (name := match(self.column, table.names, table.origin.name)) is None:
            warn(f"{table.origin.name} has no column {quote(self.column)} of weights, so all its rows weigh the same.")
            return np.ones(len(table))
        values = np.asarray(self.schema.convert(table)[self.column].to_numpy(zero_copy_only=False))
        faults = {
            "missing": np.isnan(values),
            "infinite": np.isinf(values),
            "negative": values < 0,
            "too large": values > _LARGEST,
        }
        for fault, rows in faults.items():
            if rows.any():
                raise CatleafError(
                    f"{table.place(int(rows.argmax()), name)}: the weight is {fault} "
                    f"({plural(int(rows.sum()), 'such row')}). Correct it, or write 0 to leave the row out."
                )
        return np.asarray(values * self.scale)


def weighed(
    weights: Weights | None, table: Table, y: np.ndarray, weight: np.ndarray
) -> tuple[Table, np.ndarray, np.ndarray]:
    """Multiply `weight` by the table's own, and leave out the rows that then weigh nothing."""
    if weights is None:
        return table, y, weight
    weight = weight * weights.read(table)
    kept = np.flatnonzero(weight)
    return table if len(kept) == len(y) else table.take(kept), y[kept], weight[kept]
