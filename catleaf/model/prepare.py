"""The prepare step: the rows and columns to learn from, the split and the codes."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.durations import read_duration
from catleaf.core.settings.sections import Audit, Dataset, HeldOut, Settings
from catleaf.database.linked import Database
from catleaf.features.related_choice import screened
from catleaf.leaks.copies import keep_together, rows_to_keep, told
from catleaf.leaks.finding import Finding
from catleaf.leaks.screening import column_findings, without_leaks
from catleaf.model.preparation import Preparation, entities_of, labelled_examples
from catleaf.model.related import Relation, related_in_words
from catleaf.model.training_table import TrainingTable
from catleaf.prepare.calendar import date_of
from catleaf.prepare.monotone import with_monotone_constraints
from catleaf.prepare.preparer import Preparer, with_derived
from catleaf.prepare.roles import original_columns, text_candidates
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.unseen import warn_of_spellings
from catleaf.tables.table import Table
from catleaf.tables.types.inference import numbers_the_rows
from catleaf.tables.types.keys import as_keys
from catleaf.tasks.inference import task_of
from catleaf.temporal.plan import start_history
from catleaf.temporal.related.state import Related
from catleaf.temporal.state import History
from catleaf.validation.choice import Validation, choose_validation, report_validation
from catleaf.validation.copies.families import Outcomes
from catleaf.validation.copies.search import Copies, find_copies
from catleaf.validation.entities import entity_codes
from catleaf.validation.horizon import are_dates, are_series, horizon_of
from catleaf.validation.ripeness import unripe_rows
from catleaf.validation.split import Fold, divided, hold_out


def prepare(
    table: Table,
    settings: Settings,
    *,
    test: Table | None = None,
    unlabelled: Table | None = None,
    split: bool = False,
    weight: np.ndarray | None = None,
    audit_of_rows: Audit | None = None,
    database: Database | None = None,
) -> tuple[Preparation, Examples, Examples | None]:
    """Return the fitted step, the training rows, and the rows of `test` or those that `split` held out.

    Types and groups come from all rows, and use no label. Codes come from the training rows,
    unless every column is factorized. The training rows also decide which columns are left out as leaks.
    `audit_of_rows` says whether oversampled rows and wrong labels are left out, if the settings should not.
    """
    audit, caveats = audit_of_rows or settings.audit, []
    if relation := database and Relation.of(table, settings, database, audit):
        settings, table, test = relation.settings, relation.joined(table), test and relation.joined(test)
    others = [other for other in (test, unlabelled) if other is not None]

    def without(settings: Settings, leaks: list[str]) -> tuple[Preparation, Examples, Examples | None]:
        # A dropped column may still serve as the time or an entity, and a blank one cannot.
        given = TrainingTable.read(table.with_blank(leaks), settings, others, weight, audit)
        prepared = _prepare(given, settings, split and test is None, audit, relation.related if relation else None)
        # An entity's rows stay on both sides of a random split, even if its column is then left out.
        caveats.extend(prepared[0].validation.caveats)
        return prepared

    (preparation, training, held_out), findings = without_leaks(
        without, lambda prepared: column_findings(prepared[1], prepared[0].data, settings), settings
    )
    preparation.validation.caveats = list(dict.fromkeys(caveats))
    report_validation(preparation.validation, preparation.data)
    preparation.findings = (relation.findings if relation else []) + told(preparation.findings) + findings
    return preparation, training, held_out if test is None else labelled_examples(preparation, test, True)


@dataclass
class Placement:
    """Which of a table's rows are used, how they depend on one another, and which are held out."""

    # The rows in use, with the roles that were found, and their places among those that were given.
    source: TrainingTable
    kept: np.ndarray
    # The same rows with their marks and their history, and no features yet.
    examples: Examples
    fold: Fold | None
    validation: Validation
    # The history before its first event, and after the last of these rows.
    history_plan: History | None
    history: History | None
    copies: Copies
    findings: list[Finding]

    @property
    def fit_rows(self) -> np.ndarray:
        return np.arange(len(self.source)) if self.fold is None else self.fold[0]


def place(
    given: TrainingTable, settings: Settings, split: bool, audit: Audit, related: Related | None, whole: bool = True
) -> Placement:
    """Choose the split and make it. Copies are sought only if the rows are the `whole` table."""
    # What rows take from their parents makes them no copies, and may have changed by the time they come again.
    joined = set(related.columns if related else [])
    own = {name: given.columns[name] for name in given.candidates if name not in joined}
    copies = find_copies(own, Outcomes(given.y, given.task)) if whole else Copies.none(len(given))
    source = given.take(kept := rows_to_keep(copies, audit))
    own = {name: values for name, values in source.columns.items() if name not in joined}
    validation, data, time = choose_validation(settings, source.data, source.table, own, source.y, source.task)
    source = source.with_roles(data)
    data = source.data
    group = source.groups.assign(source.columns) if source.groups else None
    entities = entities_of(source.table, data, source.columns)
    marks = Rows([], [], group, time=time, delay=validation.gap, entities=entities)
    examples = Examples(marks, source.y, source.weight, source.records, validation.by, source.task)
    if validation.by == "time" and time is not None:
        marks.time_name, marks.horizon = _time_and_horizon(source, time)
    elif data.horizon:
        raise CatleafError(
            f"The horizon is {data.horizon}, but rows are not held out by time. Name a time column under time "
            "(--time) and leave split.by (--split) at auto, or remove the horizon."
        )
    delay, plan, history = read_duration(data.label_delay or "0")[0], None, None
    if related and data.label_delay and time is not None and (related.labels or delay >= np.ptp(time)):
        # Labels from events are all ripe, and say nothing that the events do not.
        marks.delay = delay
    elif data.label_delay:
        plan, history, ripe = _add_history(examples, source, settings, related)
        if unripe := len(source) - len(ripe):
            examples, source, kept, validation.unripe = examples.take(ripe), source.take(ripe), kept[ripe], unripe
    findings = keep_together(examples, copies, kept, settings)
    fold = hold_out(examples, settings.split) if split else None
    placed = Placement(source, kept, examples, fold, validation, plan, history, copies, findings)
    examples.task = task_of(source.labels, source.y[placed.fit_rows], source.weight[placed.fit_rows])
    return placed


def _prepare(
    given: TrainingTable, settings: Settings, split: bool, audit: Audit, related: Related | None
) -> tuple[Preparation, Examples, Examples | None]:
    placed = place(given, settings, split, audit, related)
    source, examples, fit_rows, validation = placed.source, placed.examples, placed.fit_rows, placed.validation
    preparer = _fit_codes(source, fit_rows, validation.by, settings)
    report_columns(preparer, source.table.origin.name, has_more=bool(related and related.streams))
    examples.rows = with_features(examples.rows, source, preparer)
    examples.rows.id_ranks = id_ranks(source.data, examples.rows, source.ids, len(source))
    if related:
        related = screened(offered := related, source.table.take(fit_rows), examples.take(fit_rows))
        examples.rows = examples.rows.with_past(related.values(source.table), related.features)
        log.info("%s", related_in_words(related, offered))
        related.at_hand.forget()

    digest = preparer.digest(given.columns, given.y)
    preparation = Preparation.of(source.data, examples.task, given.labels, preparer, len(given), digest, validation)
    # The model must also know again the copies that it went without, or it would be measured on them.
    learnt = np.sort(np.append(placed.kept[fit_rows], placed.copies.left_out(placed.kept)))
    preparation.seen = given.seen(identifying_columns(preparer, examples.rows, related), learnt)
    preparation.history, preparation.weights, preparation.findings = placed.history, given.weights, placed.findings
    preparation.related = related
    return (preparation, examples, None) if placed.fold is None else (preparation, *divided(examples, placed.fold))


def identifying_columns(preparer: Preparer, rows: Rows, related: Related | None) -> list[str]:
    """The columns by which a row is known again: all but its number, and what it takes from its parents."""
    others = {*rows.id_ranks, *(related.columns if related else [])}
    return [name for name in preparer.schema.names if name not in others]


def _time_and_horizon(source: TrainingTable, time: np.ndarray) -> tuple[str, float]:
    """The column whose features give the time, and the horizon in the unit of `time`."""
    name = str(source.data.time)
    dated = name not in source.columns or are_dates(source.columns[name], time)
    return date_of(name) if date_of(name) in source.columns else name, horizon_of(source.data, time, dated)


def _add_history(
    examples: Examples, source: TrainingTable, settings: Settings, related: Related | None
) -> tuple[History, History, np.ndarray]:
    """Give the rows their history features. Return the history before and after them, and the rows that are ripe."""
    data, marks = source.data, examples.rows
    assert marks.time is not None
    # A series' coming rows are forecast at once, where a log's events are scored as their outcomes arrive.
    keys = [entity_codes(source.columns[name]).astype(float) for name in data.entity if name in source.columns]
    at_once = data.horizon or (source.task.name == "regression" and not related and are_series(marks.time, keys))
    history, events = start_history(
        data.model_copy(update={"drop": [*data.drop, *(related.columns if related else [])]}),
        source.labels,
        source.table,
        source.schema,
        source.columns,
        source.y,
        ahead=marks.horizon * bool(at_once),
    )
    # The split must measure the delay on the history's own clock.
    marks.time = np.nan_to_num(events.time, nan=np.nanmin(events.time))
    marks.delay = read_duration(str(data.label_delay))[0]
    unripe = unripe_rows(examples) & ("delay" not in settings.audit.allow)
    # An unripe row has still happened.
    events = replace(events, outcome=np.where(unripe, np.nan, events.outcome))
    marks.history, marks.history_features = history.values(events), history.features
    return history, history.with_events(events).folded(), np.flatnonzero(~unripe)


def _fit_codes(source: TrainingTable, fit_rows: np.ndarray, by: HeldOut, settings: Settings) -> Preparer:
    # The classic recipe factorizes before it splits; most held-out numbers would otherwise share the unseen code.
    factorize, data = settings.prepare.factorize, source.data
    coded = source.cells(source.candidates, np.arange(len(source)) if factorize == "all" else fit_rows)
    clock, texts = data.time if by == "time" else None, text_candidates(data, source.candidates)
    preparer = Preparer.fit(source.schema, source.derived, coded, source.groups, factorize, time=clock, texts=texts)
    return with_monotone_constraints(preparer, data, source.task)


def with_features(marks: Rows, source: TrainingTable, preparer: Preparer) -> Rows:
    parts = {name: rule for name, rule in preparer.derived.items() if name not in source.columns}
    rows = preparer.rows(with_derived(source.columns, parts))
    marks = replace(marks, features=rows.features, columns=rows.columns, texts=rows.texts)
    return replace(marks, group_sources=rows.group_sources, entity_name=next(iter(source.data.entity), None))


def id_ranks(data: Dataset, rows: Rows, ids: pa.Array | None, among: int) -> dict[str, np.ndarray]:
    """The order of the ID and of any other column that numbers the rows, which may be a sample `among` more."""
    # One row a day makes a series, whose date is no ID.
    of_time = original_columns([data.time], data.derived) if data.time else []
    ranks = {
        feature.name: values
        for feature, values in zip(rows.features, rows.columns, strict=True)
        if feature.kind == "number" and feature.sources != of_time and numbers_the_rows(feature.name, values, among)
    }
    if data.id and ids is not None and not pa.types.is_nested(ids.type):
        # Shorter first, so that 9 comes before 10.
        ranks[data.id] = pc.rank(pc.utf8_lpad(as_keys(ids), 24), tiebreaker="dense").to_numpy().astype(np.float64)
    return ranks


def report_columns(preparer: Preparer, source: str, has_more: bool = False) -> None:
    """Name the columns that give no feature, or that spell a value in two ways.

    Unless the model `has_more` from elsewhere, some column must give one.
    """
    if not preparer.makers and preparer.groups is None and not has_more:
        reasons = "".join(f"; {quote(name)} has {why}" for name, why in list(preparer.ignored.items())[:5])
        raise CatleafError(f"{source} has no column to learn from{reasons}. Add some, or drop fewer.")
    for line in preparer.ignored_in_words():
        log.info("%s", line)
    for at, vocabulary in preparer.watched:
        warn_of_spellings(f"{source}, column {quote(preparer.makers[at].column)}", vocabulary)


def describe_split(training: int, held_out: int, by: HeldOut, settings: Settings) -> str:
    how = "the test file" if settings.data.test else f"split by {by}, seed {settings.split.seed}"
    return f"{training:,} training rows and {held_out:,} held out ({how}); factorize {settings.prepare.factorize}"
