"""How the prepare step reads each piece, and where its rows lie in the whole table."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.console import log, quiet
from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import Dataset
from catleaf.model.preparation import entities_of, read_labels, some_columns
from catleaf.model.prepare import Placement
from catleaf.model.training_table import TrainingTable
from catleaf.pipeline.dask.pieces import Piece, RawTable
from catleaf.pipeline.dask.session import Cluster
from catleaf.prepare.preparer import with_derived
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.weights import Weights
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Schema
from catleaf.tasks import Mean, Target
from catleaf.tasks.inference import task_of
from catleaf.temporal.plan import times_for
from catleaf.validation.time_columns import TimeColumn, time_columns
from catleaf.validation.times import read_times


@dataclass
class Slot:
    piece: Piece
    number: int
    # Its place among all the table's rows, and its labelled rows' places among those.
    first_row: int
    span: slice


def slots_of(cluster: Cluster, table: RawTable, labels: Target, weights: Weights | None, tell: bool) -> list[Slot]:
    """The pieces that have labelled rows of any weight. To `tell` is to describe the target."""
    counted = cluster.each(_counted, table.pieces, labels, weights)
    if not (found := [(labelled, mean) for _, labelled, mean in counted if labelled]):
        raise CatleafError(f"{table.head.origin.name} has no labelled rows. Fill in {quote(labels.target)}.")
    if tell:
        sizes, means = zip(*found, strict=True)
        log.info("%s", labels.describe(np.average(means, axis=0, weights=sizes).tolist(), sum(sizes)))
    firsts, starts = np.cumsum([(0, 0), *(counts[:2] for counts in counted)], axis=0).T.tolist()
    slots = map(Slot, table.pieces, range(len(counted)), firsts, map(slice, starts, starts[1:]))
    return [slot for slot in slots if slot.span.stop > slot.span.start]


def _counted(piece: Piece, labels: Target, weights: Weights | None) -> tuple[int, int, Mean]:
    """The number of rows, that of the labelled ones, and their mean outcome."""
    y = labelled(table := piece.read(), labels, weights)[1]
    return len(table), len(y), task_of(labels, y).mean(y) if len(y) else None


def labelled(table: Table, labels: Target, weights: Weights | None) -> tuple[Table, np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have a label and any weight, with their outcomes, their weights and their places in the table."""
    y, places = read_labels(labels, table)
    weight = weights.of_part(table.take(places)) if weights else np.ones(len(y))
    y, weight, places = (values[weight > 0] for values in (y, weight, places))
    return table if len(places) == len(table) else table.take(places), y, weight, places


@dataclass
class PieceReader:
    """Reads every piece as a sample of the table was read."""

    # These two have no rows.
    source: TrainingTable
    marked: Examples
    # With the time's columns, even if they are dropped.
    schema: Schema
    # Unless the user has named the time.
    found_time: TimeColumn | None
    has_history: bool

    @classmethod
    def of(cls, placed: Placement, asked: Dataset) -> "PieceReader":
        source, data, nothing = placed.source, placed.source.data, np.arange(0)
        needed = original_columns(list(filter(None, [data.time])), data.derived)
        with quiet():
            more, read = Schema.fit(source.table, [name for name in needed if name not in source.columns])
        found = None
        if data.time and not asked.time:
            times = (time for time in time_columns(source.columns | read) if time.name == data.time)
            found = next((replace(time, values=time.known.min(keepdims=True)) for time in times), None)
        schema = replace(source.schema, types=source.schema.types + more.types)
        return cls(source.take(nothing), placed.examples.take(nothing), schema, found, placed.history is not None)

    def labelled(self, piece: Piece) -> tuple[Table, np.ndarray, np.ndarray, np.ndarray]:
        return labelled(piece.read(), self.source.labels, self.source.weights)

    def read(self, slot: Slot) -> tuple[TrainingTable, Examples]:
        """The piece's labelled rows, and the same with their marks and no features yet."""
        table, y, weight, places = self.labelled(slot.piece)
        source = typed(self.source, table, y, weight, places + slot.first_row)
        group = source.groups.assign(source.columns) if source.groups else None
        like, entities = self.marked.rows, entities_of(table, source.data, source.columns)
        marks = Rows([], [], group, time=self._times(source), entities=entities, delay=like.delay)
        marks.time_name, marks.horizon = like.time_name, like.horizon
        return source, replace(self.marked, rows=marks, y=y, weight=weight, records=source.records)

    def _times(self, source: TrainingTable) -> np.ndarray | None:
        data, columns = source.data, source.columns
        if not (name := data.time):
            return None
        cells = (columns if name in columns else some_columns(source.table, self.schema, data, [name]))[name]
        times = self.found_time.of(cells) if self.found_time else read_times(cells, source.table, name)
        # The split must measure the delay on the history's own clock.
        return np.nan_to_num(times_for(data, cells), nan=times.min()) if self.has_history else times


def typed(like: TrainingTable, table: Table, y: np.ndarray, weight: np.ndarray, records: np.ndarray) -> TrainingTable:
    columns = with_derived(like.schema.convert(table), like.derived)
    return replace(like, table=table, columns=columns, y=y, weight=weight, records=records)
