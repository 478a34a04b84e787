"""Scoring records, as a service gets them, with the columns and the numbers of `catleaf predict`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import ReadOptions
from catleaf.core.settings.values import date_as_text
from catleaf.inference.compiled.record import RecordEncoder
from catleaf.inference.explain import class_asked_for, reasons_of_rows
from catleaf.inference.predictor import Compiled
from catleaf.inference.score import distinct_names, options_for
from catleaf.model.fitted import Model
from catleaf.prepare.preparer import with_derived
from catleaf.prepare.rows import Rows
from catleaf.tables.frames import mixed_column
from catleaf.tables.table import Origin, Table, loosely
from catleaf.tables.types.cells import NAME, Record, RecordReader, Values
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.schema import Columns
from catleaf.temporal.related.scoring import moment_cells

# More are quicker as a table.
FEW_RECORDS = 100
# The fields that name a record in its answer.
Identifiers = dict[str, Any]


def input_types(model: Model) -> list[ColumnType]:
    """The columns that training read from the rows themselves, and not from their parents in related tables."""
    own, related = model.preparation.preparer.schema.types, model.preparation.related
    if related is None:
        return own
    # A model forgets the parents' columns that it does not use, but its schema still lists them.
    own = [column for column in own if column.name not in (*related.columns, *model.unused)]
    return [*(column for column in related.rows.schema.types if column.name not in model.columns), *own]


class RecordScorer:
    """Scores records. It changes nothing as it does, so threads may share one. Its first call is the slowest."""

    def __init__(self, model: Model, compiled: Compiled | None = None) -> None:
        self.model, self.compiled = model, compiled or Compiled(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordScorer, (self.model,)

    @property
    def fields(self) -> list[ColumnType]:
        """The fields that the model reads. Every record must have them, but for those with `defaults`."""
        found = {column.name: column for reader in self._readers[::-1] for column in reader.schema.types}
        return [found[name] for name in dict.fromkeys(name for reader in self._readers for name in reader.names)]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """With related tables, a record that has no time is taken as of their end."""
        related = self.model.preparation.related
        if not related or not (time := related.rows.time) or not any(layout.is_timed for layout in related.layouts):
            return {}
        return {time: date_as_text(moment_cells(related, 1)[0].as_py())}

    @cached_property
    def _readers(self) -> list[RecordReader]:
        """The reader for the preparer's columns, then any for the keys of related tables and for the history's."""
        model, history, related = self.model, self.model.preparation.history, self.model.preparation.related
        own = {column.name for column in input_types(model)} - model.unused
        schemas = [model.preparation.preparer.schema.only(own)]
        schemas += [related.rows.schema] if related else []
        schemas += [history.schema] if history else []
        return [RecordReader(schema, options_for(model, ReadOptions())) for schema in schemas]

    @cached_property
    def _one_by_one(self) -> RecordEncoder | None:
        encoder, preparation = self.compiled.encoder, self.model.preparation
        if preparation.history or preparation.related or not RecordEncoder.suits(encoder):
            return None
        return RecordEncoder(self.model.preparation.preparer, self._readers[0], encoder)

    def of_cells(self, names: list[Any], rows: list[list[Any]], source: str) -> np.ndarray | None:
        """The predictions for a few rows under these column names, unless they need a table's reader."""
        reader, place = self._readers[0], {name: at for at, name in enumerate(names)}
        if self._one_by_one is None or len(place) < len(names) or not all(name in place for name in reader.names):
            return None
        places = [place[name] for name in reader.names]
        values = [read for cells in rows if (read := reader.plain_values([cells[at] for at in places])) is not None]
        if len(values) < len(rows):
            return None
        return self.compiled.of_features(self._one_by_one.by_feature(values, source))

    def score(
        self, records: Sequence[Record], interval: float | None = None, reasons: int = 0, label: str | None = None
    ) -> list[dict[str, Any]]:
        """One dict for each record: its `identifiers`, and then the answers.

        `interval` is a coverage. With `reasons`, `explanation` holds the columns of `catleaf explain` for the class
        `label`, or else the likeliest. The first record that cannot be read raises a RecordError.
        """
        if not isinstance(records, list | tuple):
            raise CatleafError(f"records is a {type(records).__name__}, but should be a list of dicts, even for one.")
        if reasons < 0:
            raise CatleafError(f"reasons is {reasons}, but it should be 0 or more.")
        model, records = self.model, self._completed(records)
        values = self._values(records)
        ids = [self.identifiers(record, at) for at, record in enumerate(records)]
        if 0 < len(records) <= FEW_RECORDS and interval is None and not reasons and self._one_by_one:
            predictions = self.compiled.of_features(self._one_by_one.by_feature(values[0]))
        else:
            table = self._table(values, ids)
            columns = self._columns(values[0], table)
            predictions = self.compiled.predictions(rows := self._rows(columns, table))
        labels = model.preparation.labels
        answers = model.task.answers(labels, predictions, model.threshold)
        if interval is not None:
            ends = model.intervals(rows, interval).T
            answers += zip([f"{labels.target}_low", f"{labels.target}_high"], ends, strict=True)
        names = [name for name, _ in answers]
        results = [
            dict(zip(distinct_names([*keys, *names]), [*keys.values(), *cells], strict=True))
            for keys, *cells in zip(ids, *(column.tolist() for _, column in answers), strict=True)
        ]
        if reasons:
            asked = class_asked_for(model, label, "label")
            for at, explained in reasons_of_rows(model, rows, columns, reasons, asked):
                for row, explanation in zip(at, pa.table(explained).to_pylist(), strict=True):
                    results[row][distinct_names(["explanation", *results[row]])[0]] = explanation
        return results

    def columns(self, records: Sequence[Record]) -> Columns:
        """The records' typed columns, as `Preparer.columns` gives them for a table."""
        values = self._values(self._completed(records))
        return self._columns(values[0], self._table(values, [{}] * len(records)))

    def identifiers(self, record: Record, index: int) -> Identifiers:
        """As in `catleaf predict`: the ID, or the entity and the time, or else the `row` from 1."""
        wanted, related = self.model.preparation.data.id, self.model.preparation.related
        if wanted and (name := _spelling(record, wanted)) is not None:
            return {wanted: record[name]}
        keys = [*related.entity, *filter(None, [related.rows.time])] if related and related.entity else []
        spelt = {key: _spelling(record, key) for key in keys}
        if keys and None not in spelt.values():
            return {key: record[name] for key, name in spelt.items()}
        return {"row": index + 1}

    def _completed(self, records: Sequence[Record]) -> Sequence[Record]:
        def completed(record: Record) -> Record:
            spelt = {_spelling(record, name) or name: value for name, value in self.defaults.items()}
            return {**record, **{name: value for name, value in spelt.items() if record.get(name) is None}}

        return [completed(one) if isinstance(one, Mapping) else one for one in records] if self.defaults else records

    def _values(self, records: Sequence[Record]) -> list[list[Values]]:
        """For each reader, the values of each record."""
        each = [[reader.values(record, at) for reader in self._readers] for at, record in enumerate(records)]
        return [[by_reader[at] for by_reader in each] for at in range(len(self._readers))]

    def _table(self, values: list[list[Values]], ids: list[Identifiers]) -> Table:
        """The cells that features of the past are made from, with the columns of the records' parents."""
        preparation, cells = self.model.preparation, dict[str, pa.Array]()
        for reader, its_values in zip(self._readers[1:], values[1:], strict=True):
            cells |= reader.columns(its_values)
        if preparation.history and (name := preparation.data.id):
            cells.setdefault(name, mixed_column([keys.get(name) for keys in ids]))
        return self.model.joined(Table(pa.table(cells), Origin(NAME), np.arange(len(ids))))

    def _columns(self, values: list[Values], table: Table) -> Columns:
        preparer, related, reader = self.model.preparation.preparer, self.model.preparation.related, self._readers[0]
        unused = RecordReader(preparer.schema.only(self.model.unused), reader.options)
        blanks = unused.columns([[None] * len(unused.names)] * len(values))
        parents = preparer.schema.only(related.columns).convert(table) if related else {}
        return with_derived(reader.columns(values) | blanks | parents, preparer.derived)

    def _rows(self, columns: Columns, table: Table) -> Rows:
        preparation = self.model.preparation
        return preparation.with_history(preparation.preparer.transform(table, columns), table)


def _spelling(record: Record, wanted: str) -> Any:
    """The record's own name for a field, or None."""
    if wanted in record:
        return wanted
    return next((name for name in record if loosely(str(name)) == loosely(wanted)), None)
