"""Some rows of a table, with their ages, their children, and their columns as numbers that can be tested."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import may_be_entity
from catleaf.core.threads import slices
from catleaf.database.frame import Frame, Link
from catleaf.database.keys import NO_KEY, key_codes, numbered
from catleaf.database.linked import Database
from catleaf.database.times import Grain, starts
from catleaf.prepare.hashing import combined
from catleaf.prepare.vocabulary import numbers_of

MIN_ROWS = 50
# A value with fewer rows shows nothing.
MIN_LEVEL_ROWS = 10
_LEAST_SHARE, _LEAST_SHARE_OF_LINK = 0.01, 0.6
_MOST_LEVELS = 20
_ROWS, _PARENTS, _FEWEST_PARENTS, _CHILDREN = 30_000, 3000, 200, 300_000
_PAIRS = 1000
# Sums of products of such amounts still fit in 32 bits.
_LARGEST = 1e15
# With fewer of its children later than itself, a row and they were written together, as an order and its lines are.
_LATER = 0.2


@dataclass
class Aspect:
    """A column's amount, or whether it has one value, or whether it is filled."""

    column: str
    values: np.ndarray
    is_amount: bool = False


@dataclass
class Children:
    """The rows of one table that link to a sample, in order of parent and time."""

    frame: Frame
    grain: Grain
    rows: np.ndarray
    # Places in the sample.
    parent: np.ndarray
    time: np.ndarray

    def only(self, which: np.ndarray) -> "Children":
        return Children(self.frame, self.grain, self.rows[which], self.parent[which], self.time[which])

    @cached_property
    def is_first(self) -> np.ndarray:
        return np.asarray(np.diff(self.parent, prepend=-1) != 0)

    @cached_property
    def is_last(self) -> np.ndarray:
        return np.roll(self.is_first, -1)

    @cached_property
    def opens_visit(self) -> np.ndarray:
        """A parent's children of one moment, such as the lines of an invoice, are one visit."""
        return np.asarray(self.is_first | (self.time != np.roll(self.time, 1)))

    def at(self, which: np.ndarray, values: np.ndarray, parents: int) -> np.ndarray:
        """For each parent, the value of its one child among `which`, or NaN."""
        found = np.full(parents, np.nan)
        found[self.parent[which]] = values[which]
        return found


@dataclass
class Sample:
    frame: Frame
    # The newest come first.
    rows: np.ndarray
    # When each row was known, or else its first child.
    start: np.ndarray
    # Those that go on arriving after their parent.
    children: list[Children]
    # Whether times are dates, and not plain numbers.
    dated: bool
    # The columns that are tested.
    names: list[str]
    has_own_time: bool

    @classmethod
    def of_rows(cls, database: Database, table: str) -> "Sample":
        """Draw from a table that has a time."""
        rows = _drawn(len(database[table]), _ROWS)
        return cls._in_order(database, table, rows, np.asarray(database.known(table))[rows], [])

    @classmethod
    def of_parents(cls, database: Database, table: str, links: list[tuple[str, Link]]) -> "Sample":
        """Draw rows with all their children by these links, and a few rows that have none."""
        size, known = len(database[table]), database.known(table)
        has_child = np.zeros(size + 1, bool)
        for child, link in links:
            has_child[database.parent_rows(child, link)] = True
        parents, others = np.flatnonzero(has_child[:-1]), np.flatnonzero(~has_child[:-1])
        most_children = max((len(database[child]) for child, _ in links), default=0)
        wanted = int(np.clip(_CHILDREN * len(parents) / (most_children + 1), _FEWEST_PARENTS, _PARENTS))
        rows = np.append(parents[_drawn(len(parents), wanted)], others[_drawn(len(others), wanted // 3)])
        children = [_children_of(database, size, rows, child, link) for child, link in links]
        firsts = [one.at(one.is_first, one.time, len(rows)) for one in children]
        start = np.fmin.reduce([np.full(len(rows), np.nan), *firsts]) if known is None else known[rows]
        return cls._in_order(database, table, rows, start, children)

    @classmethod
    def of_entities(cls, database: Database, table: str, entity: str, names: list[str]) -> "Sample":
        """Draw entities whose own columns, `names`, are repeated in their events. The first event stands for each."""
        frame, known = database[table], np.asarray(database.known(table))
        keys, step = frame.keys([entity]), len(frame) // _CHILDREN + 1
        drawn = np.flatnonzero(np.concatenate([combined([keys[part]]) % step == 0 for part in slices(len(keys))]))
        drawn = drawn[~np.isnan(known[drawn])]
        entities, parent = numbered(keys[drawn])
        place = np.full(len(entities) + 1, -1)
        place[_drawn(len(entities), _PARENTS)] = np.arange(min(len(entities), _PARENTS))
        events = Children(frame, database.grain(table), drawn, place[parent], known[drawn]).only(place[parent] >= 0)
        events = events.only(np.lexsort((events.time, events.parent)))
        sample = cls._in_order(database, table, events.rows[events.is_first], events.time[events.is_first], [events])
        return replace(sample, names=names, has_own_time=False)

    @classmethod
    def _in_order(
        cls, database: Database, table: str, rows: np.ndarray, start: np.ndarray, children: list[Children]
    ) -> "Sample":
        first, last = database.span(table) if database[table].layout.is_timed else (-np.inf, np.inf)
        kept = np.flatnonzero((start >= first) & (start <= last))
        order, place = kept[np.argsort(-start[kept], kind="stable")], np.full(len(rows), -1)
        place[order] = np.arange(len(order))
        later = []
        for one in children:
            is_later, parent = one.time > start[one.parent], place[one.parent]
            if is_later.sum() >= max(MIN_ROWS, _LATER * len(is_later)):
                later.append(replace(one, parent=parent).only(np.argsort(parent, kind="stable")[np.sum(parent < 0) :]))
        frame = database[table]
        fixed = {*frame.layout.key, *frame.layout.clocks}
        fixed |= {name for link in frame.layout.links if link.gives_time for name in link.columns}
        names = [name for name in frame.columns if name not in fixed]
        return cls(frame, rows[order], start[order], later, database.dated, names, frame.layout.is_timed)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def age(self) -> np.ndarray:
        """How much older each row is than the newest."""
        return np.asarray(self.start[0] - self.start)

    @cached_property
    def dates(self) -> dict[str, np.ndarray]:
        """The dates beside the rows' own time."""
        grains = {name: grain for name, grain in self.frame.layout.grains.items() if name in self.names}
        return {name: starts(self.frame.columns[name].take(self.rows), grain) for name, grain in grains.items()}

    @cached_property
    def columns(self) -> list[str]:
        return [name for name in self.names if name not in self.dates]

    @cached_property
    def aspects(self) -> list[Aspect]:
        return [aspect for name in self.columns for aspect in aspects_of(self.frame, name, self.rows)]


def repeated_columns(frame: Frame) -> Iterator[tuple[str, list[str]]]:
    """Each column that names an entity, with the other columns that never change within one."""
    layout, rows = frame.layout, _drawn(len(frame), _ROWS)
    names = [name for name in frame.columns if name not in (*layout.key_columns, *layout.clocks)]
    for entity in (name for name in frame.columns if may_be_entity(name) and [name] != layout.key):
        keys = frame.keys([entity])[rows]
        order = np.argsort(keys)
        pairs = np.flatnonzero((np.diff(keys[order]) == 0) & (keys[order][1:] != NO_KEY))
        pairs = pairs[:: len(pairs) // _PAIRS + 1]
        if len(pairs) >= MIN_ROWS:
            one, other = rows[order[pairs]], rows[order[pairs + 1]]
            others = {name: frame.columns[name] for name in names if name != entity}
            if same := [name for name, of in others.items() if np.array_equal(codes_at(of, one), codes_at(of, other))]:
                yield entity, same


def aspects_of(frame: Frame, column: str, rows: np.ndarray) -> Iterator[Aspect]:
    """A number gives its amount. A column of few values gives each, and one with blanks whether it is filled."""
    if not frame.is_category(column):
        amounts = np.clip(numbers_of(frame.columns[column].take(rows)), -_LARGEST, _LARGEST)
        if len(known := amounts[~np.isnan(amounts)]) >= MIN_LEVEL_ROWS and np.ptp(known):
            yield Aspect(column, amounts, is_amount=True)
    levels, fewest = levels_of(frame, column, rows), max(MIN_LEVEL_ROWS, _LEAST_SHARE * len(rows))
    counts = np.bincount(levels)
    # A link may hold a status, but it must not be lost because one of a few shops has just closed.
    common = counts >= (_LEAST_SHARE_OF_LINK * len(rows) if column in frame.layout.key_columns else fewest)
    masks = [levels == level for level in np.flatnonzero(common) if level > 1]
    for mask in (levels > 0, *masks):
        if fewest <= mask.sum() <= len(rows) - MIN_LEVEL_ROWS:
            yield Aspect(column, mask)


def levels_of(frame: Frame, column: str, rows: np.ndarray) -> np.ndarray:
    """0 for a blank, and 2 or more for each of a few labels or small whole numbers. Among many values, all are 1."""
    values = frame.columns[column].take(rows)
    if pa.types.is_dictionary(values.type):
        numbers = numbers_of(values.indices)
    elif not frame.is_category(column) and not _are_small(numbers := numbers_of(values)):
        return np.where(np.isnan(numbers), 0, 1)
    else:
        numbers = numbers_of(values)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    return np.where(
        np.isnan(numbers), 0, 2 + np.searchsorted(distinct, numbers) if len(distinct) <= _MOST_LEVELS else 1
    )


def codes_at(values: pa.Array, rows: np.ndarray) -> np.ndarray:
    """Codes that are equal in any two tables. A column's whole dictionary may be long, so it is left behind."""
    values = values.take(rows)
    if pa.types.is_dictionary(values.type):
        return key_codes(values.dictionary_decode())
    numbers = numbers_of(values)
    return np.where(np.isnan(numbers), NO_KEY, numbers.view(np.int64))


def _are_small(numbers: np.ndarray) -> bool:
    return bool(np.all(np.isnan(numbers) | (numbers == np.floor(numbers)) & (np.abs(numbers) < _MOST_LEVELS / 2)))


def _drawn(size: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(size, min(size, count), replace=False)


def _children_of(database: Database, size: int, rows: np.ndarray, table: str, link: Link) -> Children:
    place, parents = np.full(size + 1, -1, np.int32), database.parent_rows(table, link)
    place[rows] = np.arange(len(rows))
    found = np.flatnonzero((place >= 0)[parents])
    time = np.asarray(database.known(table))[found]
    found, time = found[~np.isnan(time)], time[~np.isnan(time)]
    children = Children(database[table], database.grain(table), found, place[parents[found]], time)
    return children.only(np.lexsort((children.time, children.parent)))
