"""Linking rows that share a key into groups: the connected components of the keys' values."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote, warn
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.keys import as_keys, is_text, without_markers
from catleaf.tables.schema import Columns

ALONE = -1
_ALWAYS_PLAUSIBLE_ROWS = 20
_PLACEHOLDER_GAP = 5
_MAX_PLACEHOLDERS = 10


@dataclass
class Link:
    columns: list[str]
    index: KeyIndex
    # The group of each key value, ALONE for one that was left out.
    groups: np.ndarray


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

    @classmethod
    def fit(cls, columns: Columns, keys: list[list[str]], max_key_rows: int | None = None) -> "Groups":
        indexes, codes = [], []
        for key in keys:
            index, code = KeyIndex.fit([_usable(columns[name]) for name in key], missing_is_level=False)
            indexes.append(index)
            codes.append(_without_placeholders(code, len(index), max_key_rows, columns, key))
        starts = np.cumsum([0, *map(len, indexes)])
        component, anchors = _components(codes, starts)
        sizes = np.bincount(component[anchors[anchors >= 0]], minlength=len(component))
        group = np.where(sizes > 0, np.cumsum(sizes > 0) - 1, ALONE).astype(np.int32)[component]
        links = [
            Link(key, index, part)
            for key, index, part in zip(keys, indexes, np.split(group, starts[1:-1]), strict=True)
        ]
        return cls(links, sizes[sizes > 0], int((anchors < 0).sum()))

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


def _usable(values: pa.Array) -> pa.Array:
    """N/A and its like must not link strangers. NA may be a country."""
    return without_markers(values, keep="na") if is_text(values) else values


def _components(codes: list[np.ndarray], starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key value's component, and for each row one of its key values (-1 if it has none)."""
    anchors = codes[0]
    if len(codes) == 1:
        return np.arange(starts[-1]), anchors
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = []
    for code, start in zip(codes[1:], starts[1:-1].tolist(), strict=True):
        both = (code >= 0) & (anchors >= 0)
        edges.append((anchors[both], code[both] + start))
        anchors = np.where((anchors < 0) & (code >= 0), code + start, anchors)
    tails, heads = map(np.concatenate, zip(*edges, strict=True))
    graph = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(starts[-1],) * 2)
    return connected_components(graph, directed=False)[1], anchors


def _without_placeholders(
    code: np.ndarray, levels: int, max_key_rows: int | None, columns: Columns, key: list[str]
) -> np.ndarray:
    counts = np.bincount(code + 1, minlength=levels + 1)[1:]
    too_common = counts > (max_key_rows or _plausible_rows(counts))
    if not too_common.any():
        return code
    worst = int(counts.argmax())
    row = int((code == worst).argmax())
    value = ", ".join(quote(as_keys(columns[name][row : row + 1])[0]) for name in key)
    others = int(too_common.sum()) - 1
    warn(
        f"The group key {' + '.join(key)} has the value {value} in {counts[worst]:,} rows, too many to be a "
        f"group, so it links nothing{f' (nor do {others:,} more such values)' if others else ''}. "
        "If it is real, raise max_key_rows (prepare.max_key_rows)."
    )
    return np.where(np.append(too_common, False)[code], ALONE, code)


def _plausible_rows(counts: np.ndarray) -> int:
    """A placeholder stands far above every real value. A heavy tail thins out with no such gap."""
    candidates = min(_MAX_PLACEHOLDERS, max(1, len(counts) // 10))
    padded = np.append(counts, [1] * (candidates + 1))
    top = np.sort(np.partition(padded, -candidates - 1)[-candidates - 1 :])[::-1]
    gaps = np.flatnonzero((top[:-1] > _ALWAYS_PLAUSIBLE_ROWS) & (top[:-1] > _PLACEHOLDER_GAP * top[1:]))
    return int(top[gaps[-1] + 1] if len(gaps) else top[0])
