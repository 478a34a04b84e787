"""Bringing a database to the labelled rows: its leaks left out, the parents' columns joined, and the roles settled."""

from dataclasses import dataclass, replace
from typing import Any

from catleaf.core.console import quiet, tell
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.settings.sections import Audit, Dataset, Settings
from catleaf.database.expressions import mentioned
from catleaf.database.keys import Index
from catleaf.database.linked import Database
from catleaf.database.opening import columns_among, zone_of
from catleaf.database.times import as_column
from catleaf.leaks.finding import Action, Finding
from catleaf.leaks.overwritten import overwritten_columns
from catleaf.tables.table import Table, loosely, match
from catleaf.temporal.cutoffs import read_moments
from catleaf.temporal.label_rule import LabelRule
from catleaf.temporal.labels import CUTOFF, LABEL
from catleaf.temporal.related.plan import plan_related
from catleaf.temporal.related.state import Related

_TASKS = {"any": "binary", "none": "binary"}


@dataclass
class Relation:
    """How labelled rows stand to their database."""

    related: Related
    # With the time, the entity and the delay that the database has settled.
    settings: Settings
    findings: list[Finding]

    @classmethod
    def of(cls, table: Table, settings: Settings, database: Database, audit: Audit) -> "Relation":
        rule = LabelRule.of(database, settings.data, settings.labels) if settings.labels.events else None
        data = _of_made_labels(settings.data, rule) if rule else settings.data
        if not data.target:
            raise CatleafError("No target is set. Name the column to predict in target (--target).")
        findings, late = _overwritten(database, audit)
        if settings.labels.at and not rule:
            if data.time or len(settings.labels.at) > 1:
                raise CatleafError(
                    "With labels of your own, --at gives one cut-off to rows that have no time. Leave it out."
                )
            table, data = _at_one_cutoff(table, settings, database), data.model_copy(update={"time": CUTOFF})
        safe_rule = rule and _without_late_columns(rule, database, late)
        related = plan_related(table, data, database.without(late), safe_rule, audit.allow)
        if not related.columns and not related.streams:
            raise CatleafError(f"The related tables give {table.origin.name} no feature. Leave --related out.")
        # Who is active is told by the labels' own rule, whatever columns it reads.
        related = replace(related, labels=rule, layouts=database.layouts, database=database)
        data = _with_roles(data, related, table)
        return cls(related, settings.model_copy(update={"datasets": {settings.dataset: data}}), findings)

    def joined(self, table: Table) -> Table:
        if self.settings.labels.at and not self.related.labels:
            table = _at_one_cutoff(table, self.settings, self.related.at_hand)
        return self.related.joined(table)


def related_in_words(related: Related, offered: Related) -> str:
    made = []
    if related.columns:
        tables = dict.fromkeys(parent.route.table for parent in related.parents if parent.columns)
        made.append(f"{plural(len(related.columns), 'column')} from {listing(tables)}")
    if kept := len(related.features):
        tables = dict.fromkeys(stream.route.table for stream in related.streams)
        screened = f", out of {len(offered.features):,}" if len(offered.features) > kept else ""
        made.append(f"{plural(kept, 'feature')} from the events in {listing(tables)}{screened}")
    return f"related tables: {'; '.join(made)}"


def _of_made_labels(data: Dataset, rule: LabelRule) -> Dataset:
    task = data.task or _TASKS.get(rule.kind, "regression")
    positive = data.positive or ("1" if rule.kind in _TASKS and task == "binary" else None)
    return data.model_copy(
        update={"target": LABEL, "time": CUTOFF, "entity": rule.entity, "task": task, "positive": positive}
    )


def _at_one_cutoff(table: Table, settings: Settings, database: Database) -> Table:
    if match(CUTOFF, table.names, table.origin.name):
        raise CatleafError(f"{table.origin.name} has its own {quote(CUTOFF)}, so leave --at (labels.at) out.")
    moment = read_moments(settings.labels.at, database.dated, zone_of(database.layouts))
    return replace(table, cells=table.cells.append_column(CUTOFF, as_column(moment.repeat(len(table)), database.dated)))


def _with_roles(data: Dataset, related: Related, table: Table) -> Dataset:
    """The horizon sets the label delay, and the lists lose the names that the database has taken care of."""
    present, settled = [*table.names, *related.columns], related.at_hand.settled

    def own(names: list[str]) -> list[str]:
        return [name for name in names if loosely(name) not in settled or match(name, present, table.origin.name)]

    roles: dict[str, Any] = {"drop": own(data.drop), "categorical": own(data.categorical), "horizon": None}
    (rows, times), time, entity = related.keyed(table), related.rows.time, related.entity
    if time and not data.time:
        tell("features are as of each row's %s; --time names another column", quote(time))
    if time and times.min() < times.max():
        roles |= {"time": time, "entity": entity, "label_delay": data.label_delay or data.horizon}
        return data.model_copy(update=roles)
    if time:
        tell("all rows have one cut-off, so the figures cannot show how the model does at a later one")
    roles |= {"time": None, "label_delay": None}
    if len(entity) == 1 and not data.id and not len(Index.of(rows.keys(entity)).repeats):
        roles |= {"id": entity[0], "entity": []}
    return data.model_copy(update=roles)


def _overwritten(database: Database, audit: Audit) -> tuple[list[Finding], dict[str, list[str]]]:
    """The findings of columns that were written later, one for each table, and those columns that are left out."""
    findings, left_out = [], dict[str, list[str]]()
    action: Action = "left out" if audit.on_leak == "drop" else "warned"
    for table, evidence in overwritten_columns(database).items() if audit.on_leak != "ignore" else ():
        allowed = list(evidence) if "overwritten" in audit.allow else columns_among(audit.allow, table, evidence)
        if not (late := [name for name in evidence if name not in allowed]):
            continue
        names, reasons = [f"{table}.{name}" for name in late], dict[str, list[str]]()
        for name in late:
            reasons.setdefault(evidence[name], []).append(name)
        message = (
            f"{'Left out' if action == 'left out' else 'Kept'} {plural(len(late), 'column')} of {quote(table)} that "
            f"seem{'s' * (len(late) == 1)} to have been written after the rows' own time. "
            + " ".join(f"{listing(columns, 20)}: {reason}." for reason, columns in reasons.items())
            + f" If one was known from the start, list it as in --allow {quote(names[0])} (audit.allow)."
        )
        findings.append(Finding("overwritten", names, message, action))
        if action == "left out":
            left_out[table] = late
            warn(message)
    return findings, left_out


def check_filter(database: Database, settings: Settings) -> None:
    """Check the labels' filter as a fit would."""
    if settings.labels.where:
        with quiet():
            late = _overwritten(database, settings.audit)[1]
        _without_late_columns(LabelRule.of(database, settings.data, settings.labels), database, late)


def _without_late_columns(rule: LabelRule, database: Database, late: dict[str, list[str]]) -> LabelRule:
    """The rule as far as features may follow it. Whether a past order is cancelled may be known only today.

    A filter on a parent's overwritten column is refused, as it would choose the entities by their future.
    """
    layouts = {layout.name: layout for layout in database.layouts}

    def late_in(text: str | None) -> list[tuple[str, str]]:
        named = mentioned(layouts, rule.events, text or "")
        return [(home, name) for name, (home, _) in named.items() if name in late.get(home, ())]

    for home, name in late_in(rule.where):
        if (
            home != rule.events
            and not rule.active_in
            and any(match(one, database[home].layout.key, home) for one in rule.entity)
        ):
            raise CatleafError(
                f"labels.where (--where) reads {quote(name)} of {quote(home)}, which seems to hold today's value, "
                f"so it would choose the entities by their future. Remove it, or list {home}.{name} under audit.allow."
            )
    outcome = "any" if late_in(rule.expression) else rule.outcome
    return replace(rule, outcome=outcome, where=None if late_in(rule.where) else rule.where)
