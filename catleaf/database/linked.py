"""Tables that are linked to one another: which row each link leads to, and when each row was known."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, plural, quote, suggest, warn
from catleaf.database.frame import Frame, Layout, Link
from catleaf.database.keys import Index
from catleaf.database.times import Grain, span_of, time_in_words
from catleaf.tables.table import match
from catleaf.tables.types.keys import as_keys

T = TypeVar("T")


@dataclass
class Database:
    frames: dict[str, Frame]
    # The names under drop and categorical that were meant for these tables, spelt loosely.
    settled: set[str] = field(default_factory=set)
    _worked_out: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __getitem__(self, table: str) -> Frame:
        return self.frames[table]

    @property
    def layouts(self) -> list[Layout]:
        return [frame.layout for frame in self.frames.values()]

    @property
    def dated(self) -> bool:
        """Whether its times are dates, and not plain numbers."""
        return not any(layout.grains[name] == "step" for layout in self.layouts for name in layout.clocks)

    def find(self, table: str, role: str) -> str:
        """The database's own spelling of a table's name."""
        if (found := match(table, self.frames, "The database")) is None:
            raise CatleafError(f"There is no table {quote(table)}, named as {role}. {suggest(table, self.frames)}")
        return found

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Work something out the first time, since a server asks again for every request."""
        if key not in self._worked_out:
            self._worked_out[key] = work()
        result: T = self._worked_out[key]
        return result

    def forget(self) -> None:
        """Drop all that has been worked out, after a change to the layouts or to free its memory."""
        self._worked_out.clear()
        for frame in self.frames.values():
            frame.coded.clear()
        pa.default_memory_pool().release_unused()

    def index(self, table: str) -> Index:
        """A table's rows by their keys."""
        return self.once(("index", table), lambda: _unique_index(self[table]))

    def parent_rows(self, table: str, link: Link) -> np.ndarray:
        """The row that each of a table's rows links to, or -1."""
        keys = self[table].keys(link.columns)
        return self.once(("parents", table, link.name), lambda: self.index(link.table).find(keys).astype(np.int32))

    def children(self, table: str) -> list[tuple[str, Link]]:
        """The tables that link to this one, each with its link."""
        return [(layout.name, link) for layout in self.layouts for link in layout.links if link.table == table]

    def happened(self, table: str) -> np.ndarray | None:
        """When each row happened, or None if the table has no time."""
        frame = self[table]
        return frame.starts(frame.layout.clocks[0]) if frame.layout.clocks else self._inherited(table, self.happened)

    def known(self, table: str) -> np.ndarray | None:
        """When each row became known, or None if the table has no time. NaN is never."""
        frame = self[table]
        if not frame.layout.clocks:
            return self.once(("known", table), lambda: self._inherited(table, self.known))
        return self.once(("known", table), lambda: np.max(list(map(frame.ends, frame.layout.clocks)), axis=0))

    def dates(self, table: str, column: str) -> tuple[np.ndarray, np.ndarray]:
        """The start of each date in a column, and when it has passed."""
        return self.once(("dates", table, column), lambda: (self[table].starts(column), self[table].ends(column)))

    def grain(self, table: str) -> Grain:
        """How finely a timed table tells when its rows happened."""
        layout = self[table].layout
        if layout.clocks:
            return layout.grains[layout.clocks[0]]
        return self.grain(next(link.table for link in layout.links if link.gives_time))

    def span(self, table: str) -> tuple[float, float]:
        """When a timed table's first and last rows became known."""
        return self.once(("span", table), lambda: span_of(np.asarray(self.known(table))))

    def warn_of_trail(self, table: str) -> None:
        """Name the rows that lie beyond a timed table's end."""
        end = self.span(table)[1]
        if len(rows := np.flatnonzero(np.asarray(self.known(table)) > end)):
            warn(
                f"{self[table].origin.name} is taken to end on {time_in_words(end, self.dated)}, since it has only "
                f"{plural(len(rows), 'row')} for a long time after that, such as {self[table].place(rows[0])}. "
                "Correct any that are mistyped."
            )

    def _inherited(self, table: str, times_of: Callable[[str], np.ndarray | None]) -> np.ndarray | None:
        """No row is older than any of its parents."""
        links = [link for link in self[table].layout.links if link.gives_time]
        times = [taken(np.asarray(times_of(link.table)), self.parent_rows(table, link)) for link in links]
        return np.fmax.reduce(times) if times else None

    def without(self, columns: Mapping[str, Collection[str]]) -> "Database":
        """Leave out some columns of each table, and the links that they make."""
        frames = {
            name: frame.with_layout(frame.layout.only(set(frame.columns) - set(columns.get(name, ()))))
            for name, frame in self.frames.items()
        }
        # Keys and times stay, and so does all that rests on them.
        return Database(frames, self.settled, self._worked_out)


def taken(values: np.ndarray, rows: np.ndarray, blank: float = np.nan) -> np.ndarray:
    """The values at these rows, with a blank for the row -1."""
    return np.where(rows < 0, blank, values[rows]) if len(values) else np.full(len(rows), blank)


def _unique_index(frame: Frame) -> Index:
    key = frame.layout.key
    index = Index.of(frame.keys(key))
    if len(repeats := index.repeats):
        first, second = index.places[repeats[0] :][:2]
        value = ", ".join(str(as_keys(frame.columns[name].take([first]))[0]) for name in key)
        raise CatleafError(
            f"{frame.origin.name}: the key {listing(key)} repeats in {plural(len(repeats), 'row')}, such as "
            f"{quote(value)} in {frame.place(first)} and {frame.place(second)}, so a link to it would be ambiguous. "
            f"Remove the repeats, or declare the table's true key under tables.{frame.name} in params.yaml (--config)."
        )
    return index
