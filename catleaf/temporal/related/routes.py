"""The ways from a row to the parents that describe it and to the events that concern it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from catleaf.core.column_names import is_bare_key
from catleaf.core.saved.records import saved
from catleaf.database.frame import Frame, Layout, Link
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database, taken
from catleaf.tables.table import loosely


@saved("step")
@dataclass
class Step:
    """Go to the rows of a table whose `columns` hold the key at hand, and go on with their key in `onward`."""

    table: str
    columns: list[str]
    onward: list[str]


@saved("route")
@dataclass
class Route:
    """From some of a row's columns, first up to parents and then down to children."""

    # What features call the table at its end.
    name: str
    start: list[str]
    steps: list[Step]

    @property
    def table(self) -> str:
        return self.steps[-1].table

    def upward(self, database: Database) -> list[Step]:
        """The steps that lead to one row each."""
        return list(takewhile(lambda step: step.columns == database[step.table].layout.key, self.steps))

    def downward(self, database: Database) -> list[Step]:
        return self.steps[len(self.upward(database)) :]

    def climbed(self, database: Database, rows: Frame, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take the steps upward. Return the key that each row then has, and its last parent's row or -1.

        A parent that was not known before the row's time is not reached.
        """
        keys, parents = rows.keys(self.start), np.full(len(rows), -1)
        for step in self.upward(database):
            parents = database.index(step.table).find(keys)
            if (known := database.known(step.table)) is not None:
                parents = np.where(taken(known, parents) < time, parents, -1)
            if step.onward:
                keys = taken(database[step.table].keys(step.onward), parents, NO_KEY)
        return keys, parents


def routes_from(rows: Layout, entity: list[str], database: Database) -> list[Route]:
    """Every route of up to two links beyond the rows' entities and other keys."""
    starts = [[name] for name in entity] + [entity] * (len(entity) > 1) + [link.columns for link in rows.links]
    routes = []
    for start in map(list, dict.fromkeys(map(tuple, starts))):
        parent = next((link.table for link in rows.links if link.columns == start), None)
        routes += [Route(steps[-1].table, start, steps) for steps in _paths(database, start, parent)]
    return _named(routes, database)


def _paths(database: Database, start: list[str], parent: str | None) -> Iterator[list[Step]]:
    for first in _holding(database, start, parent):
        yield [first]
        layout = database[first.table].layout
        if first.columns == layout.key:
            for link in (link for link in layout.links if link.columns != layout.key):
                onward = replace(first, onward=link.columns)
                # The parent's other children are the row's own table again, and say little.
                seconds = _holding(database, database[link.table].layout.key, link.table)
                yield from (
                    [onward, second]
                    for second in seconds
                    if (second.table, second.columns) != (first.table, link.columns)
                )
        else:
            for child, link in database.children(first.table):
                # A child that names the entity itself is one step away already.
                direct = [step for step in _holding(database, start, parent) if step.table == child]
                if not _agree(database, first, direct, link):
                    yield [replace(first, onward=layout.key), Step(child, link.columns, [])]


def _agree(database: Database, first: Step, direct: list[Step], link: Link) -> bool:
    """Whether children have the entity of their parent, as an order's lines do and a post's votes do not."""
    for step in direct:
        inherited = taken(database[first.table].keys(first.columns), database.parent_rows(step.table, link), NO_KEY)
        if np.mean(inherited == database[step.table].keys(step.columns)) > 0.9:
            return True
    return False


def _holding(database: Database, start: list[str], parent: str | None) -> list[Step]:
    """Each table's columns that hold a key: the parent's own, those that link to it, and those of the same name."""
    steps = []
    for layout in database.layouts:
        found = [layout.key] * (layout.name == parent) + [link.columns for link in layout.links if link.table == parent]
        spellings = {loosely(name): name for name in layout.schema.names}
        same = [spellings.get(loosely(name), "") for name in start]
        # Every table may have an id of its own.
        if all(same) and not any(map(is_bare_key, same)) and not any(link.columns == same for link in layout.links):
            found.append(same)
        steps += [Step(layout.name, list(columns), []) for columns in dict.fromkeys(map(tuple, found))]
    return steps


def _named(routes: list[Route], database: Database) -> list[Route]:
    """Call each route by its last table, and say more only where that would be misleading or ambiguous."""

    def name(route: Route, detail: int) -> str:
        first, last = route.steps[0], route.steps[-1]
        words = last.table
        if detail > 1 and route.downward(database):
            words += f" (by {', '.join(last.columns)})"
        if first is not last and route.upward(database):
            joint = "for" if route.downward(database) else "of"
            words += f" {joint} its {', '.join(first.onward)}" if detail or joint == "for" else ""
        elif first is not last and detail:
            words += f" of {first.table}" + f" (by {', '.join(first.columns)})" * (detail > 2)
        return words + f" for this {' and '.join(route.start)}" * (detail > 3 or _is_shared(route, routes))

    details = [0] * len(routes)
    for _ in range(4):
        times_used = Counter(map(name, routes, details))
        details = [
            detail + (times_used[name(route, detail)] > 1) for route, detail in zip(routes, details, strict=True)
        ]
    return [replace(route, name=name(route, detail)) for route, detail in zip(routes, details, strict=True)]


def _is_shared(route: Route, routes: list[Route]) -> bool:
    """Whether another of the row's columns leads to the same table."""
    return any(other.table == route.table and other.start != route.start for other in routes)
