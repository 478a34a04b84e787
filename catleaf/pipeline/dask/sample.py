"""A sample of the raw table, on which the local engine's code chooses the split."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.column_names import may_be_entity
from catleaf.core.console import quiet
from catleaf.core.settings.sections import Settings
from catleaf.model.preparation import columns_in_use, some_columns
from catleaf.model.training_table import TrainingTable
from catleaf.pipeline.dask.linking import link
from catleaf.pipeline.dask.partitions import sampled_units
from catleaf.pipeline.dask.pieces import RawTable, rows_of_a_sample
from catleaf.pipeline.dask.reading import Slot, labelled, slots_of, typed
from catleaf.pipeline.dask.session import Cluster
from catleaf.pipeline.dask.sides import units_of
from catleaf.pipeline.dask.types import fit_labels, fit_schema, screened
from catleaf.prepare.roles import resolve_roles
from catleaf.prepare.weights import Weights
from catleaf.tables.frames import end_to_end
from catleaf.tables.table import Table, in_one_piece
from catleaf.tasks.binary import BINARY
from catleaf.tasks.inference import task_of
from catleaf.validation.entities import Recurrence, comparable, entity_codes

# A column with fewer values shows each of them often in any sample, and a sample of its values would be lumpy.
_MANY_VALUES = 200
_MOST_ROWS_A_VALUE = 20


def sample_of(cluster: Cluster, tables: dict[str, RawTable], settings: Settings) -> tuple[TrainingTable, list[Slot]]:
    """Settle the labels, the types and the groups on all rows. Return a sample, and where all rows lie."""
    train = tables["train"]
    data = resolve_roles(settings.data, train.head)
    labels = screened(cluster, train, fit_labels(cluster, train, data), data, settings.audit)
    candidates, needed, derived = columns_in_use(data, train.head.names)
    schema = fit_schema(cluster, train, needed, data, labels)
    slots, none = slots_of(cluster, train, labels, None, tell=True), np.zeros(0)
    like = TrainingTable(
        data, labels, BINARY, None, schema, None, candidates, derived, train.head, {}, none, none, none
    )
    size = rows_of_a_sample(settings.engine.partition_rows, len(train.head.names))
    sample = _drawn(cluster, slots, like, size, None)
    if data.weight:
        like.weights = Weights.fit(sample.table, data.weight)
        slots = slots_of(cluster, train, labels, like.weights, tell=False)
    # A sample of rows seldom holds two of one customer, and would make them look independent.
    entity = _likeliest_entity(sample) if size < slots[-1].span.stop else None
    if entity or data.weight:
        sample = _drawn(cluster, slots, like, size, entity)
    if data.groups:
        everything = [piece for table in tables.values() for piece in table.pieces]
        sample.groups = link(cluster, everything, schema, data, settings.prepare)
    return sample, slots


def _drawn(cluster: Cluster, slots: list[Slot], like: TrainingTable, size: int, entity: str | None) -> TrainingTable:
    tables, *arrays = zip(*cluster.each(_part, slots, like, size / slots[-1].span.stop, entity), strict=True)
    with quiet():  # The workers speak of each piece's cells.
        sample = typed(like, end_to_end(list(tables)), *map(np.concatenate, arrays))
    return replace(sample, task=task_of(sample.labels, sample.y, sample.weight))


def _part(slot: Slot, like: TrainingTable, share: float, entity: str | None) -> tuple[Table, ...]:
    table, y, weight, places = labelled(slot.piece.read(), like.labels, like.weights)
    records, entities = places + slot.first_row, None
    if entity:
        is_typed = entity in (*like.schema.names, *like.derived)
        cells = some_columns(table, like.schema, like.data, [entity])[entity] if is_typed else table.column(entity)
        entities = entity_codes(cells)
    some = sampled_units(units_of(records, entities), share)
    return table.take(some), y[some], weight[some], records[some]


def _likeliest_entity(sample: TrainingTable) -> str | None:
    """The column of many values whose repeats are most alike in outcome, with the user's word and its name first."""
    data, outcomes, found = sample.data, comparable(sample.task, sample.y), []
    others = {
        name: in_one_piece(sample.table.cells[name]) for name in sample.table.names if name in (data.id, *data.drop)
    }
    for name, values in (others | sample.columns).items():
        if pa.types.is_timestamp(kind := values.type) or pa.types.is_nested(kind) or pa.types.is_binary(kind):
            continue
        if pc.count_distinct(values).as_py() >= max(_MANY_VALUES, len(values) / _MOST_ROWS_A_VALUE):
            entity = Recurrence.of(name, values, outcomes)
            told = name in data.entity[:1] or (name == data.id and entity.entities < entity.rows)
            found += [(told, may_be_entity(name), entity.correlation, name)] * (told or entity.beyond_chance)
    return max(found)[-1] if found else None
