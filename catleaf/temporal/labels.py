"""Labels from events: for each entity that was active before a cut-off, what happened within the horizon."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.settings.sections import Settings
from catleaf.database.expressions import evaluated
from catleaf.database.keys import NO_KEY, Index, joined_codes, key_codes, numbered
from catleaf.database.linked import Database, taken
from catleaf.database.times import as_column, time_in_words
from catleaf.prepare.hashing import draws
from catleaf.tables.table import Origin, Table, in_one_piece
from catleaf.tables.types.keys import as_keys
from catleaf.temporal.cutoffs import ENOUGH_ROWS, Calendar, cutoffs_of
from catleaf.temporal.label_rule import LabelRule, home_of
from catleaf.temporal.timeline import Spans, Timeline, counts

CUTOFF, LABEL = "cutoff", "y"
# A sum of cents should be written as one.
_DECIMALS = 9
# To leave out fewer entities than this would save little.
_MOSTLY = 0.8


class _Entities(NamedTuple):
    # Each event's entity, from 0, or -1 if it has none or does not count.
    of_events: np.ndarray
    # Each entity's key, and its cells.
    keys: np.ndarray
    columns: dict[str, pa.Array]

    @property
    def size(self) -> int:
        return len(self.keys)


@dataclass
class KnownEvents:
    """The events that make an entity active under a rule, by entity and by when they became known."""

    database: Database
    rule: LabelRule
    entities: _Entities
    known: Timeline

    @classmethod
    def of(cls, database: Database, rule: LabelRule) -> "KnownEvents":
        entities = _entities(database, rule.of_activity)
        known = Timeline.of(entities.of_events, np.asarray(database.known(rule.of_activity.events)), entities.size)
        return cls(database, rule, entities, known)

    def count_active(self, at: float) -> int:
        return len(_active(self.known, at, self.rule.active))

    def active(self, at: float) -> pa.Table:
        who = _active(self.known, at, self.rule.active)
        return _rows(self.entities, who, np.full(len(who), at), self.database.dated)

    def labels(self, cutoffs: np.ndarray) -> pa.Table:
        """The entity, the cut-off and the label, for each entity that was active before each cut-off."""
        database, rule, entities, known = self.database, self.rule, self.entities, self.known
        whose = entities.of_events
        if rule.active_in:
            theirs = _entities(database, rule)
            whose = taken(Index.of(entities.keys).find(theirs.keys), theirs.of_events, -1)
        happened = Timeline.of(whose, np.asarray(database.happened(rule.events)), entities.size)
        values = evaluated(database, rule.events, rule.expression)[happened.order] if rule.expression else None
        active = [_active(known, cutoff, rule.active) for cutoff in cutoffs]
        who, when = np.concatenate(active), np.repeat(cutoffs, list(map(len, active)))
        y = _outcomes(rule, happened, values, happened.since(happened.before(who, rule.ends(when)), when))
        who, when, y = (column[~np.isnan(y)] for column in (who, when, y))
        y = np.round(y, _DECIMALS) + 0.0 if rule.kind in ("sum", "mean") else y.astype(np.int64)
        return _rows(entities, who, when, database.dated).append_column(LABEL, pa.array(y))


def labels_from_events(database: Database, settings: Settings) -> Table:
    """A row for each cut-off and each entity that was active before it, with its label."""
    rule = LabelRule.of(database, settings.data, settings.labels)
    events = KnownEvents.of(database, rule)
    calendar = Calendar.of(database, rule.events)
    rows = events.labels(cutoffs_of(calendar, settings.labels, rule, events.count_active))
    if not (settings.labels.at or settings.labels.every) and (share := ENOUGH_ROWS / max(len(rows), 1)) < _MOSTLY:
        keys = joined_codes([key_codes(in_one_piece(rows[name])) for name in rule.entity])
        rows = rows.filter(draws(keys, 0) < share)
        tell("a sample of %.0f%% of the entities gives enough rows; --every takes them all", 100 * share)
    report_labels(rule, len(rows), np.unique(rows[CUTOFF].to_numpy()).astype(float), database.dated)
    return Table(rows, Origin("the labels"), np.arange(len(rows)))


def report_labels(rule: LabelRule, rows: int, cutoffs: np.ndarray, dated: bool) -> None:
    """Say what was made, at the `cutoffs` that have a label. To have made nothing is an error."""
    if not rows:
        raise CatleafError(
            f"No {listing(rule.entity)} has a label, which takes {rule.activity_in_words(dated)} "
            f"before a cut-off{' and one after it' * (rule.kind == 'mean')}. Check --active, --at and --where."
        )
    first, last = (time_in_words(time, dated) for time in cutoffs[[0, -1]])
    at = plural(len(cutoffs), "cut-off")
    tell("labels: %s at %s from %s to %s; y is %s", plural(rows, "row"), at, first, last, rule.in_words(dated))


def active_rows(database: Database, rule: LabelRule, at: float) -> pa.Table:
    """A row for each entity that is active at this time."""
    return KnownEvents.of(database, rule).active(at)


def _rows(entities: _Entities, who: np.ndarray, when: np.ndarray, dated: bool) -> pa.Table:
    return pa.table(
        {name: values.take(who) for name, values in entities.columns.items()} | {CUTOFF: as_column(when, dated)}
    )


def _active(known: Timeline, cutoff: float, length: float) -> np.ndarray:
    everyone = np.arange(len(known.starts) - 1)
    now = np.full(len(everyone), cutoff)
    return np.flatnonzero(known.since(known.before(everyone, now), now - length).sizes)


def _outcomes(rule: LabelRule, events: Timeline, values: np.ndarray | None, spans: Spans) -> np.ndarray:
    if rule.kind in ("sum", "mean"):
        assert values is not None
        values = np.where(np.isinf(values), np.nan, values)
        (total,), (filled,) = events.sums(values, [spans]), counts(~np.isnan(values), [spans])
        return total if rule.kind == "sum" else np.asarray(total / np.where(filled, filled, np.nan))
    number = spans.sizes if values is None else counts(np.nan_to_num(values) != 0, [spans])[0]
    return np.asarray({"any": number > 0, "none": number == 0, "count": number}[rule.kind], float)


def _entities(database: Database, rule: LabelRule) -> _Entities:
    homes = [home_of(database, rule.events, name) for name in rule.entity]
    if clash := {CUTOFF, LABEL}.intersection(rule.entity):
        raise CatleafError(f"The entity is named {listing(clash)}, as a column of the labels is. Rename it.")
    codes = [database[table].keys([name]) for name, table, _ in homes]
    codes = [own if rows is None else taken(own, rows, NO_KEY) for own, (_, _, rows) in zip(codes, homes, strict=True)]
    distinct, of_events = numbered(joined_codes(codes))
    if (blank := int((of_events < 0).sum())) == len(of_events):
        raise CatleafError(f"{database[rule.events].origin.name} has no row with {listing(rule.entity)}. Fill it in.")
    if blank:
        tell("%s of %s with no %s count for nobody", plural(blank, "row"), rule.events, listing(rule.entity))
    an_event = np.zeros(len(distinct) + 1, np.int64)
    an_event[of_events] = np.arange(len(of_events))
    columns = {
        name: as_keys(database[table].columns[name].take(an_event[:-1] if rows is None else rows[an_event[:-1]]))
        for name, table, rows in homes
    }
    if rule.where:
        counted = np.nan_to_num(evaluated(database, rule.events, rule.where)) != 0
        if not counted.any():
            raise CatleafError(f"No row of {quote(rule.events)} meets {quote(rule.where, 200)}. Correct it (--where).")
        if counted.all():
            warn(f"Every row of {quote(rule.events)} meets {quote(rule.where, 200)}. Check its spelling (--where).")
        of_events = np.where(counted, of_events, -1)
    return _Entities(of_events, distinct, columns)
