"""How the prepare step reads each piece, and where its rows lie in the whole table."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.settings.durations import read_duration
from catleaf.core.settings.sections import Dataset, HeldOut
from catleaf.model.preparation import entities_of, some_columns
from catleaf.pipeline.dask.pieces import Piece
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Target, Task
from catleaf.tasks.labels import is_labelled
from catleaf.temporal.plan import times_for
from catleaf.validation.times import read_times


@dataclass
class PieceReader:
    """How every piece is read."""

    data: Dataset
    labels: Target
    schema: Schema
    by: HeldOut
    task: Task

    def labelled(self, piece: Piece) -> tuple[Table, np.ndarray, np.ndarray]:
        """The rows that have a label, their outcomes, and their places in the piece."""
        table = piece.read()
        y = self.labels.read(table)
        known = np.flatnonzero(is_labelled(y))
        return table if len(known) == len(y) else table.take(known), y[known], known

    def columns(self, table: Table, names: list[str]) -> Columns:
        return some_columns(table, self.schema, self.data, names)

    def times(self, table: Table) -> np.ndarray | None:
        if not (name := self.data.time):
            return None
        times = read_times(values := self.columns(table, [name])[name], table, name)
        return times_for(self.data, values) if self.data.label_delay else times

    @property
    def delay(self) -> float:
        return read_duration(self.data.label_delay or "0")[0]

    def entities(self, table: Table) -> np.ndarray | None:
        return entities_of(table, self.data, self.columns(table, self.data.entity[:1]))


@dataclass
class Slot:
    piece: Piece
    number: int
    # Its place among all the table's rows, and its labelled rows' places among those.
    first_row: int
    span: slice
