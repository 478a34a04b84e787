"""Which features an encoder makes, decided once before any statistic is fitted."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from catleaf.prepare.rows import Feature, Rows
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.settings.sections import Settings
from catleaf.tables.table import require


@dataclass
class Part:
    """One column of a key: a prepared feature as it is, or cut into ranges at `edges`."""

    feature: int
    edges: np.ndarray | None = None

    def values(self, rows: Rows) -> pa.Array:
        column = rows.columns[self.feature]
        if self.edges is not None:
            column = np.where(np.isnan(column), -1, np.searchsorted(self.edges, column, side="right"))
        return pa.array(column, from_pandas=True)

    def name(self, rows: Rows) -> str:
        return rows.features[self.feature].name + ("" if self.edges is None else " range")


@dataclass
class Key:
    """What a target statistic is taken over: columns together or, with no parts, the linked group."""

    name: str
    sources: list[str]
    parts: list[Part]
    index: KeyIndex | None
    size: int

    @classmethod
    def of(cls, parts: list[Part], rows: Rows) -> "Key":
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

    def extended(self, rows: Rows) -> "Key":
        """With the levels that these rows add."""
        if self.index is None:
            return replace(self, size=max(self.size, Key.of_groups(rows)[0].size))
        index = self.index.extended([part.values(rows) for part in self.parts])
        return replace(self, index=index, size=len(index))

    def levels(self, rows: Rows) -> np.ndarray:
        """From 0 to size - 1, or -1 for a level that training did not have."""
        if self.index is not None:
            return self.index.codes([part.values(rows) for part in self.parts])
        assert rows.group is not None
        return np.where(rows.group < self.size, rows.group, -1)


@dataclass
class Layout:
    """The features in order: each key's count and rate, plain features, flags, then levels."""

    keys: list[Key]
    counts: bool
    plain: list[int]
    # A prepared feature and one of its codes, as a column of 0 and 1.
    flags: list[list[int]] = field(default_factory=list)
    # For a linear model's indicators: these prepared features' codes, and every key's levels.
    levels: list[int] | None = None
    decisions: list[str] = field(default_factory=list)

    def features(self, rows: Rows, rates: bool) -> list[Feature]:
        made = []
        for key in self.keys:
            made += [Feature(f"{key.name} count", key.sources, "count")] * self.counts
            made.append(Feature(f"{key.name} target", key.sources, "rate" if rates else "number"))
        made += [rows.features[at] for at in self.plain]
        made += [
            Feature(f"{rows.features[at].name} #{code}", rows.features[at].sources, "flag") for at, code in self.flags
        ]
        if self.levels is not None:
            made += [
                Feature(one.name, one.sources, "level", one.levels)
                for one in map(rows.features.__getitem__, self.levels)
            ]
            made += [Feature(key.name, key.sources, "level", key.size) for key in self.keys]
        return made


def plain_layout(rows: Rows) -> Layout:
    return Layout([], False, [at for at, feature in enumerate(rows.features) if not feature.optional])


def statistics_layout(rows: Rows, settings: Settings) -> Layout:
    """Groups and categories give way to their statistics. With two levels, the code already says it all."""
    usable = plain_layout(rows).plain
    encoded = [at for at in usable if rows.features[at].levels > 2]
    keys = [Key.of([Part(at)], rows) for at in encoded]
    return Layout(
        [*Key.of_groups(rows), *keys, *asked_keys(rows, settings)],
        settings.loo.counts,
        [at for at in usable if at not in encoded],
    )


def asked_keys(rows: Rows, settings: Settings) -> list[Key]:
    names = [feature.name for feature in rows.features]
    return [
        Key.of(
            [Part(names.index(require(name, names, "part of loo.keys", "The prepared table"))) for name in key],
            rows,
        )
        for key in settings.loo.keys
    ]
