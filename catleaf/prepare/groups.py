"""Linking rows that share a key into groups: the connected components of the keys' values."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.errors import plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.threads import MANY_ROWS, in_threads
from catleaf.prepare.components import components
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.frames import cell_text
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import without_markers
from catleaf.tables.types.schema import Columns

ALONE = -1
_NEW = -2
_ALWAYS_ALLOWED_ROWS = 20
_PLACEHOLDER_GAP = 5
_MAX_PLACEHOLDERS = 10


@saved("link")
@dataclass
class Link:
    columns: list[str]
    index: KeyIndex
    # The group of each key value, ALONE for one that was left out.
    groups: np.ndarray


@saved("groups")
@dataclass
class Groups:
    links: list[Link]
    sizes: np.ndarray
    # Rows with no usable key. Each is a group of its own, and has the number ALONE.
    keyless: int

    def __len__(self) -> int:
        return len(self.sizes) + self.keyless

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for link in self.links for name in link.columns))

    @property
    def summary(self) -> str:
        rows, largest = plural(int(self.sizes.sum()) + self.keyless, "row"), self.sizes.max(initial=1)
        return f"linked {rows} into {plural(len(self), 'group')}, the largest of {largest:,}"

    @classmethod
    def fit(
        cls, columns: Columns, keys: list[list[str]], max_key_rows: int | None = None, sort: bool = True
    ) -> tuple["Groups", np.ndarray]:
        """Link rows by their keys. Also return each row's group.

        Groups are numbered in the order of their sorted keys, or else, which is quicker, as the keys first appear.
        """
        large = len(columns[keys[0][0]]) > MANY_ROWS
        fitted = list(in_threads(lambda key: KeyIndex.fit(linking_values(columns, key), False, sort), keys, large))
        return cls.of_codes(keys, [index for index, _ in fitted], [codes for _, codes in fitted], max_key_rows)

    @classmethod
    def of_codes(
        cls,
        keys: list[list[str]],
        indexes: list[KeyIndex],
        codes: list[np.ndarray],
        max_key_rows: int | None,
        repeats: np.ndarray | None = None,
    ) -> tuple["Groups", np.ndarray]:
        """Link rows by their keys' `codes`, each entry of which stands for one row, or for `repeats` of them."""
        codes = [_without_placeholders(*key, max_key_rows, repeats) for key in zip(keys, indexes, codes, strict=True)]
        starts = np.cumsum([0, *map(len, indexes)])
        component, of_rows = _components(codes, starts)
        sizes = np.bincount(of_rows + 1, repeats, component.max(initial=-1) + 2).astype(np.int64, copy=False)
        keyless, sizes = int(sizes[0]), sizes[1:]
        number = np.append(np.where(sizes > 0, np.cumsum(sizes > 0) - 1, ALONE), ALONE).astype(np.int32)
        links = map(Link, keys, indexes, np.split(number[component], starts[1:-1]))
        return cls(list(links), sizes[sizes > 0], keyless), number[of_rows]

    def extended(self, columns: Columns, max_key_rows: int | None) -> "Groups":
        """Add later rows. Their new key values join the largest fitted group that they reach, or form new ones."""
        indexes = [link.index.extended(linking_values(columns, link.columns)) for link in self.links]
        starts = np.cumsum([0, *map(len, indexes)])
        group, codes = np.full(starts[-1], _NEW, np.int32), []
        for link, index, start in zip(self.links, indexes, starts, strict=False):
            group[start : start + len(link.groups)] = link.groups
            code = index.codes([columns[name] for name in link.columns])
            # Placeholders stay out, and new ones are found as the first were.
            code = np.where(np.append(group[start : start + len(index)], ALONE)[code] == ALONE, ALONE, code)
            fresh = np.where(code < len(link.groups), ALONE, code)
            kept = _without_placeholders(link.columns, index, fresh, max_key_rows, None, self.sizes.max(initial=0))
            group[start + fresh[kept != fresh]] = ALONE
            codes.append(np.where(kept == fresh, code, ALONE))
        component, _ = _components(codes, starts)
        fitted = np.flatnonzero(group >= 0)
        fitted = fitted[np.argsort(self.sizes[group[fitted]], kind="stable")]
        joined = np.full(component.max(initial=-1) + 1, _NEW, np.int32)
        joined[component[fitted]] = group[fitted]  # the last assignment stands, and that is the largest
        formed = np.unique(component[(group == _NEW) & (joined[component] == _NEW)])
        joined[formed] = len(self.sizes) + np.arange(len(formed))
        group = np.where(group == _NEW, joined[component], group)
        links = list(map(Link, [link.columns for link in self.links], indexes, np.split(group, starts[1:-1])))
        # A size of one lets a new group be chosen, while the true sizes are counted.
        of_rows = Groups(links, np.append(self.sizes, np.ones(len(formed), int)), 0).assign(columns)
        added = np.bincount(of_rows + 1, minlength=len(self.sizes) + len(formed) + 1)
        return Groups(links, np.pad(self.sizes, (0, len(formed))) + added[1:], self.keyless + int(added[0]))

    def assign(self, columns: Columns) -> np.ndarray:
        """Each row's fitted group. Fitted groups never merge: a row with keys in two joins the larger."""
        sizes = np.append(self.sizes, 0)
        found = [
            np.append(link.groups, ALONE)[link.index.codes([columns[name] for name in link.columns])]
            for link in self.links
        ]
        best = found[0]
        for other in found[1:]:
            best = np.where(sizes[other] > sizes[best], other, best)
        return np.asarray(best, np.int32)


def linking_values(columns: Columns, key: list[str]) -> list[pa.Array]:
    """A key's columns without N/A and its like, which must not link strangers. NA may be a country."""
    return [without_markers(columns[name], keep="na") if is_text(columns[name]) else columns[name] for name in key]


def _components(codes: list[np.ndarray], starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key value's component, and each row's (-1 if it has no key)."""
    anchors = codes[0]
    if len(codes) == 1:
        return np.arange(starts[-1]), anchors
    edges = []
    for code, start in zip(codes[1:], starts[1:-1].tolist(), strict=True):
        both = (code >= 0) & (anchors >= 0)
        edges.append((anchors[both], code[both] + start))
        anchors = np.where((anchors < 0) & (code >= 0), code + start, anchors)
    tails, heads = map(np.concatenate, zip(*edges, strict=True))
    component = components(tails, heads, int(starts[-1]))
    return component, np.append(component, np.int32(ALONE))[anchors]


def _without_placeholders(
    key: list[str],
    index: KeyIndex,
    code: np.ndarray,
    max_key_rows: int | None,
    repeats: np.ndarray | None,
    known_largest: int = 0,
) -> np.ndarray:
    counts = np.bincount(code + 1, repeats, len(index) + 1)[1:].astype(np.int64, copy=False)
    too_common = counts > (max_key_rows or max(known_largest, _most_real_rows(counts)))
    if not too_common.any():
        return code
    worst = int(counts.argmax())
    value = ", ".join(quote(cell_text(cell)) for cell in index.values(worst))
    others = int(too_common.sum()) - 1
    warn(
        f"The group key {' + '.join(key)} has the value {value} in {counts[worst]:,} rows, too many to be a "
        f"group, so it links nothing{f' (nor do {others:,} more such values)' if others else ''}. "
        "If it is real, raise max_key_rows (prepare.max_key_rows)."
    )
    return np.where(np.append(too_common, False)[code], ALONE, code)


def _most_real_rows(counts: np.ndarray) -> int:
    """The most rows that a real key value has. A placeholder stands far above a gap, and a heavy tail has none."""
    candidates = min(_MAX_PLACEHOLDERS, max(1, len(counts) // 10))
    padded = np.append(counts, [1] * (candidates + 1))
    top = np.sort(np.partition(padded, -candidates - 1)[-candidates - 1 :])[::-1]
    gaps = np.flatnonzero((top[:-1] > _ALWAYS_ALLOWED_ROWS) & (top[:-1] > _PLACEHOLDER_GAP * top[1:]))
    return int(top[gaps[-1] + 1] if len(gaps) else top[0])
