"""Reading the table to learn from: its roles, labels, weights, types and linked groups."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import Audit, Dataset, Derived, Settings
from catleaf.model.preparation import columns_in_use, read_labels, screened, some_columns
from catleaf.model.row_limit import limited_rows, row_numbers
from catleaf.prepare.calendar import as_dates, date_of
from catleaf.prepare.groups import Groups
from catleaf.prepare.periods import as_times
from catleaf.prepare.preparer import with_derived
from catleaf.prepare.roles import resolve_roles
from catleaf.prepare.seen import Seen
from catleaf.prepare.weights import Weights, weighed
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Target, Task
from catleaf.tasks.inference import fit_labels, task_of


@dataclass
class TrainingTable:
    """The labelled rows, and how they were read."""

    data: Dataset
    labels: Target
    task: Task
    weights: Weights | None
    schema: Schema
    groups: Groups | None
    # The columns that may become features, and the rules that made some of them.
    candidates: list[str]
    derived: dict[str, Derived]
    # These have one value for each row.
    table: Table
    columns: Columns
    y: np.ndarray
    weight: np.ndarray
    records: np.ndarray

    @classmethod
    def read(
        cls, table: Table, settings: Settings, others: list[Table], weight: np.ndarray | None, audit: Audit
    ) -> "TrainingTable":
        """Read a table. Its groups are linked through the rows of the `others` too."""
        if not settings.data.target:
            raise CatleafError("No target is set. Name the column to predict in target (--target).")
        data = resolve_roles(settings.data, table)
        labels = screened(fit_labels(table, data), table, data, audit)
        y, labelled = read_labels(labels, table)
        log.info("%s", labels.describe(task_of(labels, y).mean(y), len(y)))
        weight, weights = np.ones(len(y)) if weight is None else weight[labelled], None
        if data.weight:
            weights = Weights.fit(known := table.take(labelled), data.weight)
            known, y, weight = weighed(weights, known, y, weight)
            labelled = np.searchsorted(table.records, known.records)
            if y.min() == y.max():
                column = quote(data.weight)
                raise CatleafError(f"{table.origin.name}: only one outcome has weight in {column}. Correct it.")
        whole, limited = table, len(y) > (settings.prepare.max_rows or len(y))
        if limited:
            known = table if len(labelled) == len(table) else table.take(labelled)
            kept = limited_rows(known, y, task_of(labels, y), data, settings)
            labelled, y, weight = labelled[kept], y[kept], weight[kept]
        records = labelled
        if not data.groups and len(labelled) < len(table):
            # Only linking has a use for unlabelled rows. A row of units or totals must not decide the types.
            table, labelled = table.take(labelled), np.arange(len(labelled))
        candidates, needed, derived = columns_in_use(data, table.names)
        schema, columns = Schema.fit(table, needed, [*data.categorical, *data.text])
        columns = with_derived(columns, derived)
        groups = _link(columns, schema, data, others, settings)
        if len(labelled) < len(table):
            table, columns = table.take(labelled), {name: values.take(labelled) for name, values in columns.items()}
        if limited and (idle := [name for name in row_numbers(whole, columns) if name in candidates]):
            data = data.model_copy(update={"drop": [*data.drop, *idle]})
            candidates = [name for name in candidates if name not in idle] or candidates
        task = task_of(labels, y)
        return cls(data, labels, task, weights, schema, groups, candidates, derived, table, columns, y, weight, records)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def ids(self) -> pa.Array | None:
        return self.table.column(self.data.id) if self.data.id else None

    def cells(self, names: list[str], rows: np.ndarray) -> Columns:
        """Some columns at some rows, which are in order."""
        return {name: self.columns[name] if len(rows) == len(self) else self.columns[name].take(rows) for name in names}

    def seen(self, names: list[str], rows: np.ndarray) -> Seen:
        """The sketch by which a model knows these rows again."""
        return Seen.of(names, self.cells(names, rows), self.y[rows], self.ids and self.ids.take(rows))

    def take(self, rows: np.ndarray) -> "TrainingTable":
        if len(rows) == len(self):
            return self
        table, columns = self.table.take(rows), self.cells(list(self.columns), rows)
        return replace(
            self, table=table, columns=columns, y=self.y[rows], weight=self.weight[rows], records=self.records[rows]
        )

    def with_roles(self, data: Dataset) -> "TrainingTable":
        """Take on the time and entities that were found. A date in numbers or words gives a date's features."""
        if data.time in data.derived and data.time not in (*self.derived, *data.drop):
            made = {data.time: data.derived[data.time]}
        elif made := self._date_of(data):
            data = data.model_copy(update={"derived": data.derived | made})
        else:
            return replace(self, data=data)
        columns, candidates = with_derived(self.columns, made), [*self.candidates, *made]
        return replace(self, data=data, columns=columns, derived=self.derived | made, candidates=candidates)

    def _date_of(self, data: Dataset) -> dict[str, Derived]:
        """The rule that reads the time as dates, if it spells them and the reader has left it as it is."""
        name = date_of(str(data.time))
        if data.time not in self.candidates or data.time in data.derived or name in (*self.columns, *data.drop):
            return {}
        values = self.columns[data.time]
        dates = None if pa.types.is_timestamp(values.type) else as_times(values)
        if dates is None or dates.null_count > max(values.null_count, len(values) / 10):
            return {}
        periods = as_dates([values]).null_count > dates.null_count
        return {name: Derived(column=data.time, kind="date", periods=periods or None)}


def _link(columns: Columns, schema: Schema, data: Dataset, others: list[Table], settings: Settings) -> Groups | None:
    if not data.groups:
        return None
    keys = [name for key in data.groups for name in key]
    parts = [columns, *(some_columns(other, schema, data, keys) for other in others)]
    joined = {name: pa.concat_arrays([part[name] for part in parts]) for name in keys}
    groups, _ = Groups.fit(joined, data.groups, settings.prepare.max_key_rows, settings.prepare.factorize == "sorted")
    log.info("%s", groups.summary)
    return groups
