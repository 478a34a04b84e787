"""A database in pieces, of which a task holds one share: the events of some entities, and whole parent tables."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from catleaf.core.console import quiet
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.database.frame import Frame, Layout, Link
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database
from catleaf.database.opening import Stored, declare, open_database, reopen_database
from catleaf.pipeline.dask.pieces import PARTITIONS_A_SHARE, RawTable, cut_table
from catleaf.pipeline.dask.session import Cluster
from catleaf.prepare.hashing import draws
from catleaf.tables.frames import end_to_end
from catleaf.tables.sources.related import InFile, StoredTable, shared_options, tables_at
from catleaf.tables.table import Hints, Table, match

_SEED = 2**41
# By table: the columns that hold the key by which rows are shared out.
Holders = Mapping[str, list[list[str]]]


@dataclass
class Share:
    tables: dict[str, RawTable]
    count: int
    number: int = 0

    @classmethod
    def first(cls, cluster: Cluster, settings: Settings, scratch: Path, rows: RawTable | None = None) -> "Share":
        """Cut the download stage's tables into pieces. The largest of them and of the `rows` sets the count."""
        tables, options = {}, shared_options(settings.data.read)
        for at, (name, stored) in enumerate(tables_at(workspace.RELATED, options).items()):
            source = stored.source
            assert isinstance(source, InFile)
            of_table, size = options.model_copy(update={"sheet": source.sheet}), settings.engine.partition_rows
            tables[name] = cut_table(cluster, source.path, of_table, Hints(), scratch / f"related{at}", size)
        most = max(len(table.pieces) for table in filter(None, [*tables.values(), rows]))
        return cls(tables, most // PARTITIONS_A_SHARE + 1)

    @property
    def all(self) -> list["Share"]:
        return [replace(self, number=number) for number in range(self.count)]

    def has(self, keys: np.ndarray, records: np.ndarray) -> np.ndarray:
        """Which rows belong here. Those with no key are spread evenly."""
        return np.asarray(draws(np.where(keys == NO_KEY, records, keys), _SEED) * self.count // 1 == self.number)

    def of_entity(self, layouts: list[Layout], entity: str) -> Database:
        return self.opened(layouts, self._holders(layouts, entity))

    def opened(self, layouts: list[Layout], holders: Holders, whole: Collection[str] = ()) -> Database:
        """Read these tables and columns, with the rows whose `holders` have this share's keys, and their children."""
        return reopen_database(_Cutter(self, {one.name: one for one in layouts}, holders, whole).stored, layouts)

    def as_sample(self, settings: Settings) -> Database:
        """Settle the tables' types, times and links on this share of the first entity."""
        with quiet():  # The first partitions only lend the types of their keys.
            heads = {name: next(table.parts()) for name, table in self.tables.items()}
            glance = Database({name: Frame.fit(name, head, [], []) for name, head in heads.items()})
            declare(glance, settings.tables)
        layouts = {layout.name: layout for layout in glance.layouts}
        stored = _Cutter(self, layouts, self._holders(glance.layouts, settings.data.entity[0]), ()).stored
        return open_database(stored, settings.tables, settings.data)

    def _holders(self, layouts: list[Layout], entity: str) -> Holders:
        """The columns with the entity's name, and the key that those link to."""
        holders, keys = dict[str, list[list[str]]](), {layout.name: layout.key for layout in layouts}
        for layout in layouts:
            if name := match(entity, layout.schema.names, layout.name):
                holders[layout.name] = [[name]]
                holders |= {link.table: [keys[link.table]] for link in layout.links if link.columns == [name]}
        return holders


@dataclass
class _Cutter:
    """Takes one share's rows from the pieces."""

    share: Share
    layouts: dict[str, Layout]
    holders: Holders
    whole: Collection[str]

    @property
    def stored(self) -> Stored:
        return {name: StoredTable(name, partial(self._load, name)) for name in self.layouts}

    def _load(self, name: str) -> Table:
        is_cut = self.share.count > 1 and self._is_cut(name, ())
        return end_to_end(list(self._own_rows(name, ()) if is_cut else self.share.tables[name].parts()))

    def _followed(self, name: str, path: tuple[str, ...]) -> list[Link]:
        """The links by which a table's rows go where their parents go. `path` has the tables that led here."""
        return [
            link
            for link in self.layouts[name].links
            if link.table in self.layouts and link.table not in (*path, name)
            if link.columns not in self.holders.get(name, [])
            if link.table in self.holders or self._followed(link.table, (*path, name))
        ]

    def _is_cut(self, name: str, path: tuple[str, ...]) -> bool:
        """Whether a share's own rows will do. They will not if a row of that share may link to any other."""
        if name in (*self.whole, *path) or not (name in self.holders or self._followed(name, ())):
            return False
        return all(
            child not in self.holders and self._followed(child, ()) == [link] and self._is_cut(child, (*path, name))
            for child, layout in self.layouts.items()
            for link in layout.links
            if link.table == name
        )

    def _own_rows(self, name: str, path: tuple[str, ...]) -> Iterator[Table]:
        parents = [(link, self._own_keys(link.table, (*path, name))) for link in self._followed(name, path)]
        for table in self.share.tables[name].parts():
            own = np.zeros(len(table), bool)
            for columns in self.holders.get(name, []):
                own |= self.share.has(self._keys(name, table, columns), table.records)
            for link, keys in parents:
                own |= np.isin(self._keys(name, table, link.columns), keys)
            yield table.take(np.flatnonzero(own))

    def _own_keys(self, name: str, path: tuple[str, ...]) -> np.ndarray:
        return np.concatenate([self._keys(name, part, self.layouts[name].key) for part in self._own_rows(name, path)])

    def _keys(self, name: str, table: Table, columns: list[str]) -> np.ndarray:
        layout = self.layouts[name]
        return Frame.read(replace(layout, schema=layout.schema.only(columns)), table).keys(columns)
