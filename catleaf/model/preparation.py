"""What the prepare step has learnt, and taking later rows through it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from catleaf.core.errors import CatleafError, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Audit, Dataset, Derived
from catleaf.features.encoder import Encoder
from catleaf.leaks.finding import Finding, is_allowed
from catleaf.prepare.preparer import Preparer, with_derived
from catleaf.prepare.roles import original_columns, with_sources
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Seen
from catleaf.prepare.weights import Weights, weighed
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Target, Task
from catleaf.tasks.labels import is_labelled
from catleaf.tasks.quantity import Quantity
from catleaf.temporal.guards import warn_of_gaps
from catleaf.temporal.related.scoring import warn_of_stale_tables
from catleaf.temporal.related.state import Related
from catleaf.temporal.state import History
from catleaf.validation.choice import Validation
from catleaf.validation.entities import entity_codes


@saved("learnt")
@dataclass
class Learnt:
    """One batch of labelled rows that a model has had, by which it knows them if they come again."""

    source: str
    rows: int
    digest: int
    # A checksum of their IDs, if they came with any.
    ids: str | None = None


@saved("preparation")
@dataclass
class Preparation:
    """What the step learnt, which new rows go through again."""

    data: Dataset
    task: Task
    labels: Any
    preparer: Preparer
    # The whole training table, held-out rows too, and then each update.
    learnt: list[Learnt] = field(default_factory=list)
    # The rows that were really learnt. A model of format 1 has no record of them.
    seen: Seen | None = None
    validation: Validation = field(default_factory=lambda: Validation("random"))
    history: History | None = None
    weights: Weights | None = None
    # The suspect columns: those that were left out, and those that were kept or allowed.
    findings: list[Finding] = field(default_factory=list)
    related: Related | None = None

    @property
    def weight_scale(self) -> float:
        return self.weights.scale if self.weights else 1.0

    def for_encoder(self, encoder: Encoder) -> "Preparation":
        """What a model saves: a copy without the values, groups, texts and history that its features do not read."""
        makers, groups = self.preparer.makers, self.preparer.groups
        read, sources = set[int](), set[str]()
        for (number, output), feature in zip(encoder.origins, encoder.features, strict=True):
            block = encoder.blocks[number]
            read.update(inputs := block.made_from(output))
            if not inputs and block is not encoder.text:
                sources.update(feature.sources)
        # Drift is followed along the time, and an export looks up the numbers that are cut from a known text.
        numbers = [self.data.derived.get(makers[at].column) for at in read]
        looked_up = {self.data.time, *(rule.sources[0] for rule in numbers if rule and rule.kind == "number")}
        read.update(
            at
            for at, maker in enumerate(makers)
            if maker.column in looked_up or sources.intersection(maker.feature.sources)
        )
        linked = groups is not None and sources >= set(original_columns(groups.columns, self.preparer.derived))
        preparer = self.preparer.only(read, [reading.column.name for reading in encoder.text.readings], linked)
        past = {feature.name for feature in encoder.past.features}
        related = self.related and self.related.only(past, {name for one in encoder.features for name in one.sources})
        return replace(self, preparer=preparer, history=self.history and self.history.only(past), related=related)

    def with_history(self, rows: Rows, table: Table, outcome: np.ndarray | None = None) -> Rows:
        """Add the features of the past. The rows see one another as events, and their outcomes if those are given."""
        if self.history:
            events = self.history.events(table, outcome)
            warn_of_gaps(self.history, events, table.origin.name)
            rows = rows.with_past(self.history.values(events), self.history.features)
        if self.related:
            warn_of_stale_tables(self.related, table)
            rows = rows.with_past(self.related.values(table), self.related.features)
        return rows

    @classmethod
    def of(
        cls,
        data: Dataset,
        task: Task,
        labels: Target,
        preparer: Preparer,
        rows: int,
        digest: int,
        validation: Validation,
    ) -> "Preparation":
        """Start the record, without the files' places, since a URL may hold a password."""
        placeless = data.model_copy(update=dict.fromkeys(["train", "test", "score"]))
        return cls(
            placeless, task, labels, preparer, [Learnt("its training table", rows, digest)], validation=validation
        )


def columns_in_use(data: Dataset, names: list[str]) -> tuple[list[str], list[str], dict[str, Derived]]:
    """Return the columns that may become features, the table's own that are needed at all, and the rules needed."""
    others = (data.target, data.id, data.weight, *data.drop)
    candidates = [name for name in (*names, *data.derived) if name not in others]
    keys = [name for key in data.groups for name in key]
    needed = original_columns([*candidates, *keys, *data.entity, *filter(None, [data.time])], data.derived)
    usable = [name for name in data.derived if set(original_columns([name], data.derived)) <= set(needed)]
    return candidates, needed, {name: data.derived[name] for name in usable}


def some_columns(table: Table, schema: Schema, data: Dataset, names: list[str]) -> Columns:
    """Convert and derive no more than `names` need, so the table may lack the other columns."""
    needed = with_sources(names, data.derived)
    rules = {name: rule for name, rule in data.derived.items() if name in needed}
    return with_derived(schema.only(needed).convert(table), rules)


def labelled_rows(
    labels: Target, table: Table, weights: Weights | None, weight: np.ndarray | None = None
) -> tuple[Table, np.ndarray, np.ndarray]:
    """The rows that have a label and any weight, their outcomes and their weights."""
    y, labelled = read_labels(labels, table)
    if not len(y):
        raise CatleafError(f"{table.origin.name} has no labelled rows. Fill in {quote(labels.target)}.")
    weight = np.ones(len(y)) if weight is None else weight[labelled]
    return weighed(weights, table if len(y) == len(table) else table.take(labelled), y, weight)


def labelled_examples(preparation: Preparation, table: Table, outcomes_arrive: bool = False) -> Examples:
    known, y, weight = labelled_rows(preparation.labels, table, preparation.weights)
    records = np.searchsorted(table.records, known.records)
    columns = preparation.preparer.columns(known)
    rows = preparation.preparer.transform(known, columns)
    rows.entities = entities_of(known, preparation.data, columns)
    if preparation.history and len(known) < len(table):
        # A row with no label has still happened.
        preparation = replace(preparation, history=preparation.history.with_events(preparation.history.events(table)))
    rows = preparation.with_history(rows, known, y if outcomes_arrive else None)
    return Examples(rows, y, weight, records, task=preparation.task)


def entities_of(table: Table, data: Dataset, columns: Columns) -> np.ndarray | None:
    """The codes of the first entity, if the table has it."""
    for name in data.entity[:1]:
        if name in table.names or name in columns:
            return entity_codes(columns[name] if name in columns else table.column(name))
    return None


def read_labels(labels: Target, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The outcomes of the rows that have one, and those rows."""
    y = labels.read(table)
    known = is_labelled(y)
    blank = ~known
    if isinstance(labels, Quantity) and blank.any():
        blank &= ~labels.name_wrong(table, y)
    if blank.any():
        first = table.origin.locate(int(table.records[blank.argmax()]))
        warn(f"{table.origin.name}: left out {plural(int(blank.sum()), 'row')} with no label, from {first}.")
    return y[known], np.flatnonzero(known)


def checks_labels(audit: Audit, target: str) -> bool:
    """Whether a number's wrong labels are left out."""
    return not is_allowed("labels", [target], audit.allow)


def screened(labels: Target, table: Table, data: Dataset, audit: Audit) -> Target:
    """The target, once it has learnt which of the training labels are wrong."""
    if isinstance(labels, Quantity) and checks_labels(audit, labels.target):
        return labels.screened(labels.as_written(table), table, data)
    return labels
