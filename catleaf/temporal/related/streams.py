"""A table's rows as the events of an entity, and the features that rows get from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY, HOUR
from catleaf.core.threads import MANY_ROWS, in_threads
from catleaf.database.expressions import evaluated, parents_of
from catleaf.database.frame import Frame
from catleaf.database.keys import NO_KEY, Index, key_codes, numbered
from catleaf.database.linked import Database, taken
from catleaf.prepare.preparer import LARGEST_NUMBER
from catleaf.prepare.rows import Feature
from catleaf.prepare.vocabulary import numbers_of
from catleaf.temporal.related.aggregates import Aggregate, Value, Visible
from catleaf.temporal.related.routes import Route
from catleaf.temporal.timeline import Timeline

# Rows are worked on in blocks of whole entities, with about so many rows and events together.
_BLOCK = 400_000
OF_CATEGORIES = ("distinct", "share")


@saved("stream")
@dataclass
class Stream:
    route: Route
    aggregates: list[Aggregate]
    # A later date, such as an order's return, at which the rows are events once more.
    date: str | None = None
    # A condition that the events must meet.
    where: str | None = None
    # The seconds in a day, or in an hour if the table spans only days. It is 1 for steps.
    unit: float = DAY

    @property
    def name(self) -> str:
        return self.route.name + f" by {self.date}" * bool(self.date) + f" where {self.where}" * bool(self.where)

    @property
    def unit_name(self) -> str:
        return {DAY: "day", HOUR: "hour"}.get(int(self.unit), "period")

    @property
    def features(self) -> list[Feature]:
        """Those of one value share a source, by which they are chosen together."""
        return [
            Feature(one.name, [f"{self.name}.{one.value.name}" if one.value else self.name], "number")
            for one in self.aggregates
        ]

    def events(self, database: Database) -> tuple[Index, Timeline]:
        """The entities' numbers by their keys, and their events."""
        key = ("events", repr(self.route.downward(database)), self.date, self.where)
        return database.once(key, lambda: self._events(database))

    def _events(self, database: Database) -> tuple[Index, Timeline]:
        first, *further = self.route.downward(database)
        keys, known = database[first.table].keys(first.columns), database.known(first.table)
        for step in further:
            link = next(link for link in database[step.table].layout.links if link.columns == step.columns)
            parents, own = database.parent_rows(step.table, link), database.known(step.table)
            keys, known = taken(keys, parents, NO_KEY), None if known is None else taken(known, parents)
            known = own if known is None else known if own is None else np.maximum(own, known)
        if known is None:  # Rows with no time were always there.
            known = np.full(len(keys), -np.inf)
        if self.date:
            known = np.maximum(known, database[self.route.table].ends(self.date))
        if self.where:
            known = np.where(np.nan_to_num(evaluated(database, self.route.table, self.where, True)), known, np.nan)
        distinct, entity = numbered(keys)
        return Index.of(distinct), Timeline.of(entity, known, len(distinct))

    def fill(self, database: Database, rows: Frame, time: np.ndarray, features: np.ndarray) -> None:
        """Write the rows' features, of shape (rows, aggregates)."""
        index, events = self.events(database)
        entity = index.find(self.route.climbed(database, rows, time)[0])
        by_value: dict[str | None, list[int]] = {}
        for at, aggregate in enumerate(self.aggregates):
            by_value.setdefault(aggregate.value.name if aggregate.value else None, []).append(at)
        of_activity = by_value.pop(None, [])

        def work(block: np.ndarray) -> None:
            entities, numbers = np.unique(entity[block], return_inverse=True)
            past = Visible(events.of_entities(entities), numbers, time[block], self.unit)
            found = np.empty((len(self.aggregates), len(block)), np.float32)
            for at in of_activity:
                found[at] = past.of_activity(self.aggregates[at])
            for places in by_value.values():
                found[places] = np.clip(self._of_value(database, past, places), -LARGEST_NUMBER, LARGEST_NUMBER)
            features[block] = found.T

        list(in_threads(work, _blocks(entity, time, events), len(rows) > MANY_ROWS))

    def _of_value(self, database: Database, past: Visible, places: list[int]) -> list[np.ndarray]:
        aggregates = [self.aggregates[at] for at in places]
        value = aggregates[0].value
        assert value is not None
        if aggregates[0].statistic not in OF_CATEGORIES:
            return past.of_numbers(self.numbers(database, value, past.events.order), aggregates)
        codes = self.codes(database, value, past.events.order)
        return [
            past.distinct(numbered(codes)[1], one) if one.level is None else past.share(codes == _code(one.level), one)
            for one in aggregates
        ]

    def numbers(self, database: Database, value: Value, events: np.ndarray) -> np.ndarray:
        """A number of some events, which are given by their rows."""
        table = self.route.table
        home = database[value.link.table if value.link else table]
        if value.column in home.columns:
            column = database.once(
                ("numbers", home.name, value.column), lambda: numbers_of(home.columns[str(value.column)])
            )
        else:
            column = database.once(
                ("made", table, self.date, self.unit, value.column), lambda: self._made(database, value.column)
            )
        found = taken(column, self._rows(database, value, events))
        return np.where(np.isinf(found), np.nan, np.clip(found, -LARGEST_NUMBER, LARGEST_NUMBER))

    def _made(self, database: Database, expression: str | None) -> np.ndarray:
        table = self.route.table
        if expression is not None:
            return evaluated(database, table, expression, as_known=True)
        return np.asarray((database[table].starts(str(self.date)) - np.asarray(database.happened(table))) / self.unit)

    def codes(self, database: Database, value: Value, events: np.ndarray) -> np.ndarray:
        """A category of some events, as the codes of keys."""
        frame = database[value.link.table if value.link else self.route.table]
        return taken(frame.keys([str(value.column)]), self._rows(database, value, events), NO_KEY)

    def _rows(self, database: Database, value: Value, events: np.ndarray) -> np.ndarray:
        """The events' rows in the table that has the value."""
        if (link := value.link) is None:
            return events
        table = self.route.table
        return np.asarray(
            database.once(("as known", table, link.name), lambda: parents_of(database, table, link))[events]
        )


@cache
def _code(level: str) -> int:
    return int(key_codes(pa.array([level]))[0])


def _blocks(entity: np.ndarray, time: np.ndarray, events: Timeline) -> Iterator[np.ndarray]:
    """The rows in order of entity and time, cut between entities."""
    order = np.lexsort((time, entity))
    ordered = entity[order]
    opens = np.flatnonzero(np.diff(ordered, prepend=-2))
    sizes = taken(np.diff(events.starts), ordered[opens], 0)
    passed = (np.cumsum(sizes) - sizes + opens) // _BLOCK
    return iter(np.split(order, opens[1:][np.diff(passed) > 0]))
