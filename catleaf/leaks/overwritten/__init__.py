"""Finding the columns of a database that were written after their rows' own times. No label has a say."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote
from catleaf.database.frame import Link
from catleaf.database.linked import Database
from catleaf.leaks.overwritten.dates import filled_with_later_dates, leads_to_later_rows, rewritten_dates
from catleaf.leaks.overwritten.luck import copies_of_last, luck_in
from catleaf.leaks.overwritten.newest import newest_rows_lack
from catleaf.leaks.overwritten.sample import MIN_ROWS, Sample, repeated_columns
from catleaf.leaks.overwritten.siblings import moving_with


def overwritten_columns(database: Database) -> dict[str, dict[str, str]]:
    """For each table, its overwritten columns, each with the evidence as a clause."""
    given, database = database, _with_grandchildren(database)
    timed = [one for one in database.layouts if one.is_timed and not np.isnan(database.span(one.name)[1])]
    end = max((database.span(layout.name)[1] for layout in timed), default=np.nan)
    found: dict[str, dict[str, str]] = {name: {} for name in database.frames}
    links: list[tuple[str, Link]] = []
    for layout in timed:
        for link in layout.links:
            if leads_to_later_rows(database, layout.name, link):
                reason = f"the link leads to rows of {quote(link.table)} that came later"
                found[layout.name] |= {name: reason for name in link.columns if name not in layout.key + layout.clocks}
            elif not link.gives_time:
                links.append((layout.name, link))
    for table, frame in database.frames.items():
        parents = Sample.of_parents(database, table, [(child, link) for child, link in links if link.table == table])
        samples = [(Sample.of_rows(database, table) if frame.layout.is_timed else parents, parents)]
        # A flat export repeats each customer's columns in all of that customer's orders.
        for entity, names in repeated_columns(frame) if frame.layout.is_timed else ():
            if (entities := Sample.of_entities(database, table, entity, names)).children:
                samples.append((entities, entities))
        for rows, parents in samples:
            if len(rows) >= MIN_ROWS:
                found[table] = _evidence(rows, parents, end) | found[table]
    return {
        table: {name: evidence[name] for name in given[table].columns if name in evidence}
        for table, evidence in found.items()
        if not evidence.keys().isdisjoint(given[table].columns)
    }


def _with_grandchildren(database: Database) -> Database:
    """Link events straight to their parents' parents, since a client's status follows its accounts' payments."""
    frames = dict(database.frames)
    for name, frame in database.frames.items():
        for link in frame.layout.links if frame.layout.clocks else ():
            middle = database[link.table]
            for onward in middle.layout.links:
                if len(onward.columns) == 1 and onward.table not in (
                    name,
                    *(one.table for one in frames[name].layout.links),
                ):
                    rows, column = database.parent_rows(name, link), f"{link.name} → {onward.name}"
                    keys = middle.columns[onward.name].take(pa.array(rows, mask=rows < 0))
                    layout = replace(
                        frames[name].layout, links=[*frames[name].layout.links, Link([column], onward.table)]
                    )
                    frames[name] = replace(frames[name], layout=layout, columns=frames[name].columns | {column: keys})
    return replace(database, frames=frames)


def _evidence(rows: Sample, parents: Sample, end: float) -> dict[str, str]:
    """The plainest evidence against each column of one table."""
    found: dict[str, str] = {}
    suspects: set[str] = set()

    def note(pairs: Iterable[tuple[str, str]]) -> None:
        for column, reason in pairs:
            found.setdefault(column, reason)

    note(rewritten_dates(rows, parents, end))
    note(filled_with_later_dates(rows, end))
    for children in parents.children if len(parents) >= MIN_ROWS and parents.aspects else ():
        luck, name = luck_in(parents, children), f"rows in {quote(children.frame.name)}"
        note((column, f"the value is that of the latest of its {name}") for column in copies_of_last(parents, children))
        note((column, f"the value fits its later {name} better than a fixed trait could") for column in luck.beyond)
        suspects |= luck.suspects
    note(_lacking(rows, set(rows.columns) - set(found), suspects))
    of_siblings, functions = moving_with(rows, list(found))
    note(_lacking(rows, of_siblings - suspects, of_siblings))
    note((column, f"the value follows from {quote(sibling)}") for column, sibling in functions.items())
    return found


def _lacking(rows: Sample, columns: Collection[str], suspects: Collection[str]) -> Iterator[tuple[str, str]]:
    for aspect in rows.aspects:
        if aspect.column in columns and newest_rows_lack(rows, aspect, aspect.column in suspects):
            yield aspect.column, "the newest rows lack values that older rows have had the time to get"
