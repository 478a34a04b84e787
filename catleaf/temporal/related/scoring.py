"""Rows to score against a later copy of the database: as of when, for whom, and whether the copy can be trusted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.settings.durations import DAY, span_in_words
from catleaf.database.found_links import LEAST_MATCHED, share_matched, unmatched
from catleaf.database.frame import Frame
from catleaf.database.opening import Stored, reopen_database, zone_of
from catleaf.database.times import as_column, time_in_words
from catleaf.tables.table import Origin, Table, match
from catleaf.temporal.cutoffs import read_moments
from catleaf.temporal.label_rule import LabelRule
from catleaf.temporal.labels import active_rows
from catleaf.temporal.related.faults import broken_numbers
from catleaf.temporal.related.plan import streams_of_activity
from catleaf.temporal.related.state import Related

# What messages call the rows to score, where no file was given.
ACTIVE = "the list of active entities"
_TELLING_ROWS = 50
_STALE_SILENCES = 2
# Of the time that the table covers now.
_LOST_PAST = 0.25


def opened(related: Related, stored: Stored, at: str | None = None) -> Related:
    """Read what a model needs of a database."""
    database = reopen_database(stored, related.layouts)
    for name in related.spans:
        if np.isnan(database.span(name)[0]):
            raise CatleafError(f"{database[name].origin.name} has no row with a time, but the model needs its events.")
    for name, frame in database.frames.items():
        if database.children(name):
            database.index(name)
        for link in frame.layout.links:
            filled = len(frame) - frame.columns[link.columns[0]].null_count
            if filled >= _TELLING_ROWS and share_matched(frame, link.columns, database[link.table]) < LEAST_MATCHED:
                raise CatleafError(f"{unmatched(frame, link.columns, database[link.table])}. Write the keys alike.")
    for name, (began, _) in related.spans.items():
        start, end = database.span(name)
        if start - began > _LOST_PAST * (end - start):
            now, then = (time_in_words(time, database.dated) for time in (start, began))
            warn(
                f"{database[name].origin.name} begins on {now}, and in training it began on {then}. Counts and sums "
                "over a longer past will be too low. Give the whole table."
            )
    related = replace(related, database=database, at=at)
    for name in _tables_of_the_end(related) if at is None else []:
        if database[name].layout.clocks:
            database.warn_of_trail(name)
    return related


def _tables_of_the_end(related: Related) -> list[str]:
    tables = [related.labels.of_activity.events] if related.labels else list(related.spans)
    return tables or [layout.name for layout in related.layouts if layout.is_timed]


def faults_of(related: Related) -> list[str]:
    """A sentence for each number of the events that has broken since training."""
    database = related.at_hand
    return database.once(
        "faults",
        lambda: [fault for name, usual in related.usual.items() for fault in broken_numbers(database, name, usual)],
    )


def moment_of(related: Related) -> float:
    """The time that was asked for, or else the first after the database's last event.

    By the clock, last night's copy of the database would make every entity seem to have been idle since.
    """
    database, at = related.at_hand, related.at
    if at is not None:
        return float(
            read_moments([at], related.rows.grains[str(related.rows.time)] != "step", zone_of(database.layouts))[0]
        )
    if not (tables := _tables_of_the_end(related)):
        raise CatleafError("No related table that the model uses has a time. Say as of when to score, with --at.")
    return max(database.span(name)[1] for name in tables) + 1


def moment_cells(related: Related, count: int) -> pa.Array:
    """That time as the rows' own column would hold it, which for a year is as a number."""
    name = str(related.rows.time)
    grain, cells = related.rows.grains[name], np.full(count, moment_of(related))
    if grain == "year" and related.rows.schema.only([name]).types[0].kind == "number":
        return pc.year(as_column(cells, True))
    return as_column(cells, grain != "step")


def as_of(related: Related, table: Table) -> Table:
    """Give a time to rows that have none."""
    if (name := related.rows.time) is None or match(name, table.names, table.origin.name):
        if related.at is not None:
            has = f"{table.origin.name} has its own time, in {quote(name)}" if name else "The model uses no time"
            raise CatleafError(f"{has}, so --at would change nothing. Leave it out.")
        return table
    moment, dated = moment_of(related), related.rows.grains[name] != "step"
    if len(table) and table.records[0] == 0:
        tell(
            "%s has no %s, so its rows are taken as of %s", table.origin.name, quote(name), time_in_words(moment, dated)
        )
    return replace(table, cells=table.cells.append_column(name, moment_cells(related, len(table))))


def active_table(related: Related) -> Table:
    """A row for each entity that is active at a time."""
    database, rules = related.at_hand, _rules_of_activity(related)
    if not rules:
        raise CatleafError("The model has no events by which to tell who is active. Give a file of the rows to score.")
    moment, names = moment_of(related), [*related.entity, str(related.rows.time)]
    rows = pa.concat_tables(active_rows(database, rule, moment).rename_columns(names) for rule in rules)
    rows = rows.group_by(names, use_threads=False).aggregate([]).select(names)
    rows = rows.set_column(len(names) - 1, names[-1], moment_cells(related, len(rows)))
    when, lately = time_in_words(moment, database.dated), span_in_words(np.ceil(rules[0].active), database.dated)
    what = f"{listing(related.entity)} with an event in the {lately} before {when}"
    if not len(rows):
        raise CatleafError(f"There is no {what}, so nobody is active. Check --at, and that the tables are up to date.")
    tell("scoring each %s", what)
    return Table(rows.combine_chunks(), Origin(ACTIVE), np.arange(len(rows)))


def _rules_of_activity(related: Related) -> list[LabelRule]:
    if related.labels or related.active is None:
        return list(filter(None, [related.labels]))
    active = related.active + (DAY if related.at_hand.dated else 1)
    steps = [stream.route.steps[0] for stream in streams_of_activity(related)]
    return [LabelRule(step.table, step.columns, "any", 0, active, None) for step in steps]


def warn_of_stale_tables(related: Related, table: Table) -> None:
    rows, time = related.keyed(table)
    for message in staleness(related, rows, time):
        warn(message)
    if strangers := len(unknown := _strangers(related, rows)):
        place = table.place(int(unknown[0]), table.find(related.entity[0], "the entity"))
        warn(f"{place}: no related table has this value. So it is in {plural(strangers, 'row')}, scored as newcomers.")


def _strangers(related: Related, rows: Frame) -> np.ndarray:
    """The rows whose entity has no event, and is not in the table of such entities."""
    own = [
        parent.route
        for parent in related.parents
        if (parent.route.start, len(parent.route.steps)) == (related.entity, 1)
    ]
    if not own:
        return np.zeros(0, int)
    database, keys = related.at_hand, rows.keys(related.entity)
    indexes = [database.index(route.table) for route in own]
    indexes += [stream.events(database)[0] for stream in streams_of_activity(related)]
    return np.flatnonzero(np.all([index.find(keys) < 0 for index in indexes], axis=0))


def staleness(related: Related, rows: Frame, time: np.ndarray) -> Iterator[str]:
    """Say so if the database's events have broken or stop well before the rows' times, or are not of their entities."""
    database = related.at_hand
    if not len(rows):
        return
    yield from faults_of(related)
    for name, (_, silence) in related.spans.items():
        end = database.span(name)[1]
        if late := int((time - end > _STALE_SILENCES * max(silence, DAY * database.dated, 1)).sum()):
            yield (
                f"{database[name].origin.name} ends on {time_in_words(end, database.dated)}, long before "
                f"{plural(late, 'row')} of {rows.origin.name}, whose entities so seem to have been idle. "
                "Give a later copy of it."
            )
    known = [stream.events(database)[0].find(rows.keys(related.entity)) >= 0 for stream in streams_of_activity(related)]
    if known and len(rows) >= _TELLING_ROWS and np.any(known, axis=0).mean() < LEAST_MATCHED:
        yield (
            f"{rows.origin.name}: hardly any {listing(related.entity)} has an event in the related tables. "
            "Unless they are all new, write the keys alike in both."
        )
