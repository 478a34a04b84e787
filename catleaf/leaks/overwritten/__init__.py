"""Finding the columns of a database that were written after their rows' own times. No label has a say."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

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
        table: {name: evidence[name] for name in database[table].columns if name in evidence}
        for table, evidence in found.items()
        if evidence
    }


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
