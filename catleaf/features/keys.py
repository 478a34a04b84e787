"""What target statistics are taken over: columns, alone or together, and linked groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.graph import Node, if_missing, lookup
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import RowNodes
from catleaf.prepare.rows import Rows
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.table import require
from catleaf.tables.types.float32 import lowered_edges
from catleaf.trees.ranges import range_of


@saved("key_column")
@dataclass
class KeyColumn:
    """One column of a key: a prepared feature as it is, or cut into ranges at `edges`."""

    feature: int
    edges: np.ndarray | None = None

    @cached_property
    def _starts(self) -> np.ndarray | None:
        return None if self.edges is None else lowered_edges(self.edges)

    def values(self, rows: Rows) -> pa.Array:
        column = rows.columns[self.feature]
        if self._starts is not None:
            column = np.where(np.isnan(column), -1, np.searchsorted(self._starts, column, side="right"))
        return pa.array(column, from_pandas=True)

    def graph(self, row: RowNodes) -> Node:
        value = row.features[self.feature]
        return value if self._starts is None else if_missing(value, -1, range_of(value, self._starts))

    def name(self, rows: Rows) -> str:
        return rows.features[self.feature].name + ("" if self.edges is None else " range")


@saved("key")
@dataclass
class Key:
    """What a target statistic is taken over: columns together or, with no parts, the linked group."""

    name: str
    sources: list[str]
    parts: list[KeyColumn]
    index: KeyIndex | None
    size: int

    @classmethod
    def of(cls, parts: list[KeyColumn], rows: Rows) -> "Key":
        index, _ = KeyIndex.fit([part.values(rows) for part in parts], missing_is_level=True)
        sources = [source for part in parts for source in rows.features[part.feature].sources]
        return cls(
            " × ".join(part.name(rows) for part in parts),
            list(dict.fromkeys(sources)),
            parts,
            index,
            len(index),
        )

    @classmethod
    def of_groups(cls, rows: Rows) -> list["Key"]:
        if rows.group is None:
            return []
        return [cls("group", rows.group_sources or [], [], None, int(rows.group.max(initial=-1)) + 1)]

    @property
    def columns(self) -> list[int]:
        """The prepared columns of its parts."""
        return [part.feature for part in self.parts]

    def extended(self, rows: Rows) -> "Key":
        """A copy with the levels that these rows add."""
        if self.index is None:
            return replace(self, size=max(self.size, Key.of_groups(rows)[0].size))
        index = self.index.extended([part.values(rows) for part in self.parts])
        return replace(self, index=index, size=len(index))

    def levels(self, rows: Rows) -> np.ndarray:
        """Each row's level, from 0 to size - 1, or -1 for a level that training did not have."""
        if self.index is not None:
            return self.index.codes([part.values(rows) for part in self.parts])
        assert rows.group is not None
        return np.where(rows.group < self.size, rows.group, -1)

    def graph(self, row: RowNodes) -> Node:
        """`levels` as a lookup."""
        if self.index is not None:
            return self.index.node([part.graph(row) for part in self.parts])
        return lookup(row.group, np.arange(self.size), np.arange(self.size), -1)


def asked_keys(rows: Rows, settings: Settings) -> list[Key]:
    names = [feature.name for feature in rows.features]
    return [
        Key.of(
            [KeyColumn(names.index(require(name, names, "part of loo.keys", "The prepared table"))) for name in key],
            rows,
        )
        for key in settings.loo.keys
    ]
