"""The prepare step: labels, types, groups, the split and the codes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Audit, Dataset, Derived, HeldOut, Settings
from catleaf.leaks.copies import keep_together, rows_to_keep, told
from catleaf.leaks.finding import Finding
from catleaf.leaks.screening import column_findings, without_leaks
from catleaf.prepare.groups import Groups
from catleaf.prepare.monotone import with_monotone_constraints
from catleaf.prepare.preparer import Preparer, with_derived
from catleaf.prepare.roles import original_columns, resolve_roles, text_candidates, with_sources
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Seen
from catleaf.prepare.weights import Weights, weighed
from catleaf.tables.table import Table
from catleaf.tables.types.inference import numbers_the_rows
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Target, Task
from catleaf.tasks.inference import fit_labels, task_of
from catleaf.tasks.labels import is_labelled
from catleaf.temporal.events import Events
from catleaf.temporal.guards import warn_of_gaps
from catleaf.temporal.plan import start_history
from catleaf.temporal.state import History
from catleaf.validation.choice import Validation, choose_validation, report_validation
from catleaf.validation.copies.families import Outcomes
from catleaf.validation.copies.search import find_copies
from catleaf.validation.entities import entity_codes
from catleaf.validation.ripeness import unripe_rows
from catleaf.validation.split import divided, hold_out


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

    @property
    def weight_scale(self) -> float:
        return self.weights.scale if self.weights else 1.0

    def only(self, history_features: set[str]) -> "Preparation":
        return replace(self, history=self.history and self.history.only(history_features))

    def with_history(self, rows: Rows, table: Table, outcome: np.ndarray | None = None) -> Rows:
        """Add the history features. The rows see one another as events, and their outcomes if those are given."""
        if self.history is None:
            return rows
        events = self.history.events(table, outcome)
        warn_of_gaps(self.history, events, table.origin.name)
        return replace(rows, history=self.history.values(events), history_features=self.history.features)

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


def prepare(
    table: Table,
    settings: Settings,
    *,
    test: Table | None = None,
    unlabelled: Table | None = None,
    split: bool = False,
    weight: np.ndarray | None = None,
    audit_of_rows: Audit | None = None,
) -> tuple[Preparation, Examples, Examples | None]:
    """Return the fitted step, the training rows, and the rows of `test` or those that `split` held out.

    Types and groups come from all rows, and use no label. Codes come from the training rows,
    unless every column is factorized. The training rows also decide which columns are left out as leaks.
    `audit_of_rows` says whether oversampled rows are left out, if the settings should not.
    """
    audit, caveats = audit_of_rows or settings.audit, []

    def without(settings: Settings, leaks: list[str]) -> tuple[Preparation, Examples, Examples | None]:
        # A dropped column may still serve as the time or an entity, and a blank one cannot.
        prepared = _prepare(table.with_blank(leaks), settings, test, unlabelled, split, weight, audit)
        # An entity's rows stay on both sides of a random split, even if its column is then left out.
        caveats.extend(prepared[0].validation.caveats)
        return prepared

    (preparation, training, held_out), findings = without_leaks(
        without, lambda prepared: column_findings(prepared[1], prepared[0].data, settings), settings
    )
    preparation.validation.caveats = list(dict.fromkeys(caveats))
    report_validation(preparation.validation, preparation.data)
    return replace(preparation, findings=told(preparation.findings) + findings), training, held_out


def _prepare(
    table: Table,
    settings: Settings,
    test: Table | None,
    unlabelled: Table | None,
    split: bool,
    weight: np.ndarray | None,
    audit_of_rows: Audit,
) -> tuple[Preparation, Examples, Examples | None]:
    if not settings.data.target:
        raise CatleafError("No target is set. Name the column to predict in target (--target).")
    data = resolve_roles(settings.data, table)
    assert data.target
    labels = fit_labels(table, data)
    y, labelled = read_labels(labels, table)
    log.info("%s", labels.describe(task_of(labels, y).mean(y), len(y)))
    weight, weights = np.ones(len(y)) if weight is None else weight[labelled], None
    if data.weight:
        weights = Weights.fit(known := table.take(labelled), data.weight)
        known, y, weight = weighed(weights, known, y, weight)
        labelled = np.searchsorted(table.records, known.records)
        if y.min() == y.max():
            raise CatleafError(f"{table.origin.name}: only one outcome has weight in {quote(data.weight)}. Correct it.")
    task = task_of(labels, y)
    records = labelled
    if not data.groups and len(labelled) < len(table):
        # Only linking has a use for unlabelled rows. A row of units or totals must not decide the types.
        table, labelled = table.take(labelled), np.arange(len(labelled))
    candidates, needed, derived = columns_in_use(data, table.names)
    schema, columns = Schema.fit(table, needed, [*data.categorical, *data.text])
    columns = with_derived(columns, derived)
    groups = _link(columns, schema, data, [other for other in (test, unlabelled) if other is not None], settings)

    columns = _take(columns, list(columns), labelled)
    table = table if len(labelled) == len(table) else table.take(labelled)
    copies = find_copies({name: columns[name] for name in candidates}, Outcomes(y, task))
    given, kept = (columns, y, table.column(data.id) if data.id else None), rows_to_keep(copies, audit_of_rows)
    if len(kept) < len(y):
        table, columns = table.take(kept), _take(columns, list(columns), kept)
        y, weight, records = y[kept], weight[kept], records[kept]
    validation, data, time = choose_validation(settings, data, table, columns, y, task)
    if data.time in data.derived and data.time not in (*derived, *data.drop):
        # A date that was found in numbers gives the features that any date does.
        made = {data.time: data.derived[data.time]}
        columns, derived, candidates = with_derived(columns, made), derived | made, [*candidates, *made]
    group = groups.assign(columns) if groups else None
    marks = Rows([], [], group, time=time, delay=validation.gap, entities=entities_of(table, data, columns))
    examples, history = Examples(marks, y, weight, records, validation.by, task), None
    if data.label_delay:
        history, ripe = _add_history(examples, *start_history(data, labels, table, schema, columns, y), settings)
        if len(ripe) < len(y):
            validation.unripe = len(y) - len(ripe)
            examples, table, columns = examples.take(ripe), table.take(ripe), _take(columns, list(columns), ripe)
            marks, y, kept = examples.rows, examples.y, kept[ripe]
    findings = keep_together(examples, copies, kept, settings)
    fold = hold_out(examples, settings.split) if split and test is None else None
    fit_rows = np.arange(len(y)) if fold is None else fold[0]
    examples.task = task_of(labels, y[fit_rows], examples.weight[fit_rows])
    # The classic recipe factorizes before it splits; most held-out numbers would otherwise share the unseen code.
    classic = settings.prepare.factorize == "all"
    coded = _take(columns, candidates, np.arange(len(y)) if classic else fit_rows)
    clock, texts = data.time if validation.by == "time" else None, text_candidates(data, candidates)
    preparer = Preparer.fit(schema, derived, coded, groups, classic, time=clock, texts=texts)
    preparer = with_monotone_constraints(preparer, data, task)
    report_ignored(preparer, table.origin.name)
    parts = {name: rule for name, rule in preparer.derived.items() if name not in columns}
    rows = preparer.rows(with_derived(columns, parts))
    ids = table.column(data.id) if data.id else None
    ranks = id_ranks(data, rows, ids, len(y))
    examples.rows = replace(marks, features=rows.features, columns=rows.columns, texts=rows.texts, id_ranks=ranks)
    examples.rows.group_sources, examples.rows.entity_name = rows.group_sources, next(iter(data.entity), None)

    # The model must also know again the copies that it went without, or it would be measured on them.
    columns, y, ids = given
    learnt = np.sort(np.append(kept[fit_rows], copies.left_out(kept)))
    preparation = Preparation.of(data, examples.task, labels, preparer, len(y), preparer.digest(columns, y), validation)
    hashed = [name for name in preparer.schema.names if name not in ranks]
    preparation.seen = Seen.of(hashed, _take(columns, hashed, learnt), y[learnt], ids and ids.take(learnt))
    preparation.history, preparation.weights, preparation.findings = history, weights, findings
    if fold is not None:
        return preparation, *divided(examples, fold)
    return preparation, examples, None if test is None else labelled_examples(preparation, test, True)


def _add_history(
    examples: Examples, history: History, events: Events, settings: Settings
) -> tuple[History, np.ndarray]:
    """Give the rows their history features. Return the history after the last row, and the rows that are ripe."""
    marks = examples.rows
    # The split must measure the delay on the history's own clock.
    marks.time, marks.delay = np.nan_to_num(events.time, nan=np.nanmin(events.time)), history.clock.delay
    unripe = unripe_rows(examples) & ("delay" not in settings.audit.allow)
    # An unripe row has still happened.
    events = replace(events, outcome=np.where(unripe, np.nan, events.outcome))
    marks.history, marks.history_features = history.values(events), history.features
    return history.with_events(events).folded(), np.flatnonzero(~unripe)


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


def labelled_rows(labels: Target, table: Table, weights: Weights | None) -> tuple[Table, np.ndarray, np.ndarray]:
    """The rows that have a label and any weight, their outcomes and their weights."""
    y, labelled = read_labels(labels, table)
    if not len(y):
        raise CatleafError(f"{table.origin.name} has no labelled rows. Fill in {quote(labels.target)}.")
    return weighed(weights, table if len(y) == len(table) else table.take(labelled), y, np.ones(len(y)))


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


def describe_split(training: int, held_out: int, by: HeldOut, settings: Settings) -> str:
    how = "the test file" if settings.data.test else f"split by {by}, seed {settings.split.seed}"
    return f"{training:,} training rows and {held_out:,} held out ({how}); factorize {settings.prepare.factorize}"


def read_labels(labels: Target, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The outcomes of the rows that have one, and those rows."""
    y = labels.read(table)
    known = is_labelled(y)
    if not known.all():
        first = table.origin.locate(int(table.records[known.argmin()]))
        warn(f"{table.origin.name}: left out {plural(int((~known).sum()), 'row')} with no label, from {first}.")
    return y[known], np.flatnonzero(known)


def _take(columns: Columns, names: list[str], rows: np.ndarray) -> Columns:
    return {name: columns[name] if len(rows) == len(columns[name]) else columns[name].take(rows) for name in names}


def _link(columns: Columns, schema: Schema, data: Dataset, others: list[Table], settings: Settings) -> Groups | None:
    if not data.groups:
        return None
    keys = [name for key in data.groups for name in key]
    parts = [columns, *(some_columns(other, schema, data, keys) for other in others)]
    joined = {name: pa.concat_arrays([part[name] for part in parts]) for name in keys}
    groups, _ = Groups.fit(joined, data.groups, settings.prepare.max_key_rows)
    log.info("%s", groups.summary)
    return groups


def id_ranks(data: Dataset, rows: Rows, ids: pa.Array | None, among: int) -> dict[str, np.ndarray]:
    """The order of the ID and of any other column that numbers the rows, which may be a sample `among` more."""
    ranks = {
        feature.name: values
        for feature, values in zip(rows.features, rows.columns, strict=True)
        if feature.kind == "number" and feature.name != data.time and numbers_the_rows(feature.name, values, among)
    }
    if data.id and ids is not None and not pa.types.is_nested(ids.type):
        # Shorter first, so that 9 comes before 10.
        ranks[data.id] = pc.rank(pc.utf8_lpad(as_keys(ids), 24), tiebreaker="dense").to_numpy().astype(np.float64)
    return ranks


def report_ignored(preparer: Preparer, source: str) -> None:
    if not preparer.makers and preparer.groups is None:
        reasons = "".join(f"; {quote(name)} has {why}" for name, why in list(preparer.ignored.items())[:5])
        raise CatleafError(f"{source} has no column to learn from{reasons}. Add some, or drop fewer.")
    cut = {name for rule in preparer.derived.values() for name in rule.sources}
    reasons_of = {name: why + "; its parts may still count" * (name in cut) for name, why in preparer.ignored.items()}
    for reason in dict.fromkeys(reasons_of.values()):
        log.info("ignored %s: %s", listing(name for name, why in reasons_of.items() if why == reason), reason)
