"""A raw table, cut into pieces that a worker can hold. The ordinary reader reads it, with all its checks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from catleaf.core.atomic import atomic_write
from catleaf.core.console import tell
from catleaf.core.settings.sections import ReadOptions
from catleaf.pipeline.dask.session import Cluster
from catleaf.tables.filler import without_filler
from catleaf.tables.formats.folder import Folder, Heading
from catleaf.tables.frames import end_to_end
from catleaf.tables.read import read_file
from catleaf.tables.table import Hints, Origin, Table

_MAX_PIECE_CELLS = 20_000_000
# The stage's own process holds the sample, so small workers are no reason to choose on fewer rows.
_SAMPLE_ROWS = 500_000
# A task that takes a share of the entities reads every partition, so fewer and larger shares read less.
PARTITIONS_A_SHARE = 4


@dataclass
class Piece:
    path: Path
    origin: Origin
    names: list[str]
    # The number of its file's first record in the whole table.
    start: int

    @classmethod
    def written(cls, table: Table, path: Path) -> "Piece":
        stored = table.cells.add_column(0, "", pa.array(table.records))
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with atomic_write(path) as file, pa.ipc.new_file(file, stored.schema, options=options) as writer:
            writer.write_table(stored)
        return cls(path, table.origin, table.names, 0)

    def read(self) -> Table:
        with pa.OSFile(str(self.path)) as file:
            stored = pa.ipc.open_file(file).read_all()
        records, cells = stored.column(0).to_numpy() + self.start, stored.remove_column(0)
        return Table(cells.select(self.names), self.origin, records)


@dataclass
class RawTable:
    # The columns, with no rows.
    head: Table
    pieces: list[Piece]

    @classmethod
    def of(cls, names: list[str], origin: Origin, pieces: list[Piece]) -> "RawTable":
        return cls(Table(pa.table([pa.nulls(0)] * len(names), names), origin, np.arange(0)), pieces)

    def parts(self) -> Iterator[Table]:
        """Read each piece in turn, or the head if there is none."""
        return map(Piece.read, self.pieces) if self.pieces else iter([self.head])


@dataclass
class _Cut:
    heading: Heading
    paths: list[Path]
    records: int
    categories: set[str]
    notes: list[str]


def cut_table(cluster: Cluster, path: Path, options: ReadOptions, hints: Hints, scratch: Path, rows: int) -> RawTable:
    folder = Folder(path.absolute(), path.name, options, hints, read_file)
    cuts: list[_Cut] = cluster.each(_cut_file, range(len(folder.files)), folder, scratch, rows)
    first = cuts[0].heading
    folder.starts = np.cumsum([0, *(cut.records for cut in cuts[:-1])]).tolist()
    origin = folder.origin(first.delimiter)
    for cut in cuts:
        cut.heading.require_like(first)
        origin.categories |= cut.categories
        for note in cut.notes:
            tell("%s: %s", cut.heading.file, note)
    pieces = [
        Piece(path, origin, first.names, start)
        for cut, start in zip(cuts, folder.starts, strict=True)
        for path in cut.paths
    ]
    return RawTable.of(first.names, origin, pieces)


def _cut_file(number: int, folder: Folder, scratch: Path, rows: int) -> _Cut:
    paths: list[Path] = []
    for table in _regrouped(folder.batches_of(folder.files[number]), rows):
        if len(table):
            paths.append(Piece.written(without_filler(table), scratch / f"{number}-{len(paths)}.arrow").path)
            records = int(table.records[-1]) + 1
    return _Cut(Heading.of(table), paths, records if paths else 0, table.origin.categories, table.origin.notes)


def _rows_that_fit(partition_rows: int, columns: int) -> int:
    """The rows of a partition: fewer than asked for if they are wide."""
    return min(partition_rows, _MAX_PIECE_CELLS // max(1, columns))


def rows_of_a_sample(partition_rows: int, columns: int) -> int:
    return _rows_that_fit(max(partition_rows, _SAMPLE_ROWS), columns)


def _regrouped(batches: Iterable[Table], rows: int) -> Iterator[Table]:
    """Tables of `rows` rows, or fewer if they are wide, and then the rest, which may be empty."""
    waiting: list[Table] = []
    for batch in batches:
        waiting.append(batch)
        size = _rows_that_fit(rows, len(batch.names))
        while sum(map(len, waiting)) >= size:
            whole = end_to_end(waiting)
            yield replace(whole, cells=whole.cells.slice(0, size), records=whole.records[:size])
            waiting = [replace(whole, cells=whole.cells.slice(size), records=whole.records[size:])]
    yield end_to_end(waiting)
