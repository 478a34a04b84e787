"""Planning what some labelled rows take from a database. No outcome has a say in it."""

from dataclasses import replace

import numpy as np

from catleaf.core.column_names import event_time_score, may_be_key
from catleaf.core.console import quiet, tell
from catleaf.core.errors import CatleafError, listing, quote
from catleaf.core.settings.durations import read_duration
from catleaf.core.settings.sections import Dataset
from catleaf.database.found_links import LEAST_MATCHED, find_links, unmatched
from catleaf.database.found_times import find_time, follows_events
from catleaf.database.frame import Frame
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database
from catleaf.database.opening import columns_among, rows_as_frame, set_time
from catleaf.tables.table import Table, loosely, match
from catleaf.temporal.label_rule import LabelRule
from catleaf.temporal.related.aggregates import Aggregate
from catleaf.temporal.related.faults import usual_numbers
from catleaf.temporal.related.offers import streams_of
from catleaf.temporal.related.parents import Parent
from catleaf.temporal.related.routes import Route, routes_from
from catleaf.temporal.related.state import Related
from catleaf.temporal.related.streams import Stream

_SAMPLE_ROWS = 20_000
# A table that has this share of the labelled rows is the one that they came from.
_SAME_ROWS = 0.9
_NEVER = 1e18


def plan_related(table: Table, data: Dataset, database: Database, rule: LabelRule | None, allow: list[str]) -> Related:
    """Find the rows' time and keys, and offer every feature that the database could give them."""
    rows, entity = _keyed_rows(table, data, database)
    database, copies = _without_outcomes(rows, entity, data, database) if rule is None else (database, [])
    routes = [route for route in routes_from(rows.layout, entity, database) if route.table not in copies]
    _require_matches(rows, entity, routes, database)
    related = Related(database.layouts, rows.layout, entity, [], [], rule, offered=list(database.frames))
    related.database, timeless = database, []
    ahead = read_duration(data.horizon or data.label_delay or "0")[0]
    for route in routes:
        frame, downward = database[route.table], route.downward(database)
        unsafe = not frame.layout.is_timed if downward else follows_events(database, frame.name)
        if rows.layout.time and unsafe and not match(frame.name, allow, "audit.allow"):
            timeless.append(frame.name)
        elif not downward:
            own = [name for name in frame.columns if len(route.steps) == 1 and match(name, table.names, frame.name)]
            related.parents.append(Parent.of(database, route, own, columns_among(allow, frame.name, frame.columns)))
        elif not rows.layout.time and any(database[step.table].layout.is_timed for step in downward):
            raise CatleafError(
                f"{table.origin.name} has no time, so there is no telling which rows of {quote(frame.name)} came "
                "before each outcome. Name its column under time (--time), or give all rows one cut-off with --at."
            )
        else:
            related.streams += streams_of(database, route, rule, ahead)
    if timeless:
        tell(
            "left out %s, since no time tells which rows were known when; tables.NAME.time names one, and "
            "--allow NAME (audit.allow) takes all to have been known from the start",
            listing(dict.fromkeys(timeless)),
        )
    related.rows = rows.layout.only([*entity, *(name for route in routes for name in route.start)])
    return _with_spans(related, table)


def _without_outcomes(rows: Frame, entity: list[str], data: Dataset, database: Database) -> tuple[Database, list[str]]:
    """Leave out the target and the dropped columns where the database has the labelled rows too, or their entities.

    Earlier outcomes are a matter for history, which knows their delay. Also name the tables that are only labels,
    such as those of the test rows.
    """
    names, withheld, labels = [*entity, *rows.layout.clocks], {}, []
    parents = [link.table for link in rows.layout.links]
    for frame in database.frames.values():
        spelt = [name for name in (match(name, frame.columns, frame.name) for name in names) if name]
        is_own = len(spelt) == len(names) > 0 and np.isin(rows.keys(names), frame.keys(spelt)).mean() > _SAME_ROWS
        asked = [str(data.target), *(data.drop if is_own else [])] if is_own or frame.name in parents else []
        found = {match(name, frame.columns, frame.name) for name in asked} - {*frame.layout.key_columns, *spelt}
        withheld[frame.name] = list(filter(None, found))
        if set(map(loosely, frame.columns)) == set(map(loosely, [*names, str(data.target)])):
            labels.append(frame.name)
    return database.without(withheld), labels


def _keyed_rows(table: Table, data: Dataset, database: Database) -> tuple[Frame, list[str]]:
    """The rows with their time and their links, and their entities."""
    time = data.time and table.find(data.time, "the time")
    entity = [table.find(name, "an entity") for name in data.entity]
    dropped = [name for name in table.names if match(name, data.drop, "drop") and not may_be_key(name)]
    unused = [table.find(str(data.target), "the target"), *(name for name in dropped if name not in (time, *entity))]
    with quiet():  # These rows are read again, to be learnt from.
        rows = rows_as_frame(table, database, unused, entity)
    if not time and (time := find_time(rows, steps=not database.dated)):
        time = time if event_time_score(time) >= 0 else None
    rows.layout.time = time and set_time(rows, time)
    if (
        time
        and any(layout.is_timed for layout in database.layouts)
        and (rows.layout.grains[time] != "step") != database.dated
    ):
        kinds = ("plain numbers", "dates") if database.dated else ("dates", "plain numbers")
        raise CatleafError(
            f"{table.origin.name}: {quote(time)} holds {kinds[0]}, but the related tables' times are {kinds[1]}. "
            "Write all times in one way."
        )
    rows.layout.links = find_links(rows, list(database.frames.values()), entity)
    shared = [
        name
        for name in rows.columns
        if may_be_key(name) and any(match(name, frame.columns, frame.name) for frame in database.frames.values())
    ]
    linked = [link.columns[0] for link in rows.layout.links if len(link.columns) == 1]
    if not (entity := entity or (linked or shared)[:1]) and not rows.layout.links:
        raise CatleafError(
            f"No column of {table.origin.name} was found to hold a key of the related tables. "
            "Name it under entity (--entity), and spell it as those tables do."
        )
    return rows, entity


def _require_matches(rows: Frame, entity: list[str], routes: list[Route], database: Database) -> None:
    """Refuse rows whose first entity is hardly in the database."""
    for name in entity[:1]:
        keys, firsts = rows.keys([name]), [route.steps[0] for route in routes if route.start == [name]]
        keys = keys[keys != NO_KEY][:: len(keys) // _SAMPLE_ROWS + 1]
        if not firsts and not routes:
            raise CatleafError(
                f"No related table has the column {quote(name)}, or a key that its values match. Spell it as those "
                "tables do; `catleaf inspect --related` shows their keys."
            )
        found = (np.isin(keys, database[step.table].keys(step.columns)) for step in firsts)
        if firsts and not any(len(keys) and matched.mean() >= LEAST_MATCHED for matched in found):
            theirs = database[firsts[0].table]
            theirs = theirs.with_layout(replace(theirs.layout, key=firsts[0].columns))
            raise CatleafError(f"{unmatched(rows, [name], theirs)}. Write the keys alike in both.")


def _with_spans(related: Related, table: Table) -> Related:
    """Note what later copies of the database are checked against, and who counts as active."""
    if not related.rows.time:
        return related
    database = related.at_hand
    latest = float(related.keyed(table)[1].max())
    for name in dict.fromkeys(stream.route.table for stream in related.streams):
        if (known := database.known(name)) is not None:
            start, end = database.span(name)
            seen = np.unique(np.clip(known[:: len(known) // (10 * _SAMPLE_ROWS) + 1], start, end))
            silence = float(np.nanmax(np.diff(seen), initial=0))
            # A table that had ended before the training rows did cannot go stale.
            related.spans[name] = [start, _NEVER if latest - end > silence else silence]
            related.usual[name] = usual_numbers(database, name)
    if not related.labels and (direct := streams_of_activity(related)):
        recency = [replace(stream, aggregates=[Aggregate("", "since_last")], unit=1) for stream in direct]
        sample = table.take(np.arange(0, len(table), len(table) // _SAMPLE_ROWS + 1))
        silences = np.fmin.reduce(replace(related, streams=recency).values(sample), axis=1)
        related.active = float(np.nanquantile(silences, 0.99)) if not np.isnan(silences).all() else None
    return related


def streams_of_activity(related: Related) -> list[Stream]:
    """The streams of the entity's own events."""
    return [
        stream
        for stream in related.streams
        if stream.route.start == related.entity and len(stream.route.steps) == 1 and not stream.date
        if stream.route.table in related.spans
    ]
