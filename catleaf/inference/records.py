"""Scoring records, as a service gets them, with the columns and the numbers of `catleaf predict`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import ReadOptions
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

# More are quicker as a table.
FEW_RECORDS = 100


class RecordScorer:
    """Scores records. It changes nothing as it does, so threads may share one. Its first call is the slowest."""

    def __init__(self, model: Model) -> None:
        self.model, self.compiled = model, Compiled(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordScorer, (self.model,)

    @property
    def fields(self) -> list[ColumnType]:
        """The fields that every record must have."""
        found = {column.name: column for reader in self._readers[::-1] for column in reader.schema.types}
        return [found[name] for name in dict.fromkeys(name for reader in self._readers for name in reader.names)]

    @cached_property
    def _readers(self) -> list[RecordReader]:
        """The reader for the preparer's columns, and then that for the history's if there is one."""
        model, history = self.model, self.model.preparation.history
        schemas = [model.preparation.preparer.schema.only(set(model.columns) - model.unused)]
        schemas += [history.schema] if history else []
        return [RecordReader(schema, options_for(model, ReadOptions())) for schema in schemas]

    @cached_property
    def _one_by_one(self) -> RecordEncoder | None:
        encoder = self.compiled.encoder
        if self.model.preparation.history or not RecordEncoder.suits(encoder):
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
        """One dict for each record: its ID or else its `row` from 1, and then the answers.

        `interval` is a coverage. With `reasons`, `explanation` holds the columns of `catleaf explain` for the class
        `label`, or else the likeliest. The first record that cannot be read raises a RecordError.
        """
        if not isinstance(records, list | tuple):
            raise CatleafError(f"records is a {type(records).__name__}, but should be a list of dicts, even for one.")
        if reasons < 0:
            raise CatleafError(f"reasons is {reasons}, but it should be 0 or more.")
        model, values = self.model, self._values(records)
        ids = [self._id(record, at) for at, record in enumerate(records)]
        if 0 < len(records) <= FEW_RECORDS and interval is None and not reasons and self._one_by_one:
            predictions = self.compiled.of_features(self._one_by_one.by_feature(values[0]))
        else:
            columns = self._columns(values[0])
            predictions = self.compiled.predictions(rows := self._rows(columns, values, ids))
        labels = model.preparation.labels
        answers = model.task.answers(labels, predictions, model.threshold)
        if interval is not None:
            ends = model.intervals(rows, interval).T
            answers += zip([f"{labels.target}_low", f"{labels.target}_high"], ends, strict=True)
        names = [name for name, _ in answers]
        results = [
            dict(zip(distinct_names([name, *names]), [identifier, *cells], strict=True))
            for (name, identifier), *cells in zip(ids, *(column.tolist() for _, column in answers), strict=True)
        ]
        if reasons:
            asked = class_asked_for(model, label, "label")
            for at, explained in reasons_of_rows(model, rows, columns, reasons, asked):
                for row, explanation in zip(at, pa.table(explained).to_pylist(), strict=True):
                    results[row][distinct_names(["explanation", *results[row]])[0]] = explanation
        return results

    def columns(self, records: Sequence[Record]) -> Columns:
        """The records' typed columns, as `Preparer.columns` gives them for a table."""
        return self._columns(self._values(records)[0])

    def _values(self, records: Sequence[Record]) -> list[list[Values]]:
        """For each reader, the values of each record."""
        each = [[reader.values(record, at) for reader in self._readers] for at, record in enumerate(records)]
        return [[by_reader[at] for by_reader in each] for at in range(len(self._readers))]

    def _id(self, record: Record, index: int) -> tuple[str, Any]:
        if wanted := self.model.preparation.data.id:
            if wanted in record:
                return wanted, record[wanted]
            for name in record:
                if loosely(str(name)) == loosely(wanted):
                    return wanted, record[name]
        return "row", index + 1

    def _columns(self, values: list[Values]) -> Columns:
        preparer, reader = self.model.preparation.preparer, self._readers[0]
        unused = RecordReader(preparer.schema.only(self.model.unused), reader.options)
        blanks = unused.columns([[None] * len(unused.names)] * len(values))
        return with_derived(reader.columns(values) | blanks, preparer.derived)

    def _rows(self, columns: Columns, values: list[list[Values]], ids: list[tuple[str, Any]]) -> Rows:
        preparation = self.model.preparation
        cells = self._readers[1].columns(values[1]) if preparation.history else {}
        if preparation.history and (name := preparation.data.id):
            cells.setdefault(name, mixed_column([identifier if key == name else None for key, identifier in ids]))
        table = Table(pa.table(cells), Origin(NAME), np.arange(len(ids)))
        return preparation.with_history(preparation.preparer.transform(table, columns), table)
