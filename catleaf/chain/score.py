"""Scoring a file in batches, so that memory does not grow with it."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from catleaf.chain.model import Model
from catleaf.core.errors import quote, warn
from catleaf.core.settings import ReadOptions
from catleaf.tables.read import FilePath, read_batches
from catleaf.tables.table import Hints, Table, match


def options_for(model: Model, given: ReadOptions) -> ReadOptions:
    """The options that still hold for a later file, under those that the user gives now."""
    kept = model.preparation.data.read.model_dump(include={"names", "encoding", "missing"})
    return ReadOptions(**kept | given.model_dump(exclude_defaults=True))


def hints_for(model: Model) -> Hints:
    read = model.preparation.data.read
    return Hints(model.columns, model.preparation.labels.target, read.sheet, read.delimiter)


def new_batches(
    model: Model, source: FilePath, options: ReadOptions, name: str | None = None
) -> Iterator[tuple[Table, dict[str, pa.Array]]]:
    """Each batch, with the column that identifies its rows: the ID, or else the row's number."""
    wanted = model.preparation.data.id
    for batch, table in enumerate(read_batches(source, options_for(model, options), hints_for(model), name)):
        own = wanted and match(wanted, table.names, table.origin.name)
        if wanted and not own and not batch:
            warn(f"{table.origin.name} has no ID column {quote(wanted)}, so rows are numbered from 1.")
        # A blank row is not scored but keeps its number, so that the numbers join back to the file.
        numbers = pa.array(table.records + 1)
        yield table, {wanted: table.column(own)} if wanted and own else {"row": numbers}


def predictions(model: Model, source: FilePath, options: ReadOptions, name: str | None = None) -> Iterator[pa.Table]:
    """ID, probability and label, in the file's order."""
    labels = model.preparation.labels
    for table, ids in new_batches(model, source, options, name):
        probability = model.probabilities(model.rows(table))
        label = labels.name(probability > model.threshold)
        yield named_table([*ids.items(), ("probability", probability), (labels.target, label)])


def named_table(columns: list[tuple[str, Any]]) -> pa.Table:
    """Where a user's column has the name of one of ours, the earlier of the two gets an underscore."""
    names = [name for name, _ in columns]
    names = [f"{name}_" if name in names[at + 1 :] else name for at, name in enumerate(names)]
    return pa.table([values for _, values in columns], names)
