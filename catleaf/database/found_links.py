"""Finding keys and links from the columns' names and values, where a database declares none."""

from collections.abc import Collection
from itertools import combinations

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import ends_with, is_bare_key, may_be_key, names_table
from catleaf.core.errors import listing, plural, quote, warn
from catleaf.database.frame import Frame, Link
from catleaf.database.keys import NO_KEY, Index, numbered
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import loosely

# With fewer of its rows matched, a link "matches almost nothing".
LEAST_MATCHED = 0.05
# A column that is named as its table's key is meant as one, unless fewer of its values than this are different.
_NEARLY_UNIQUE = 0.9
# With no name to go by: the share of values that the key must have, and how many different ones there must be.
_CONTAINED, _MIN_VALUES = 0.95, 10
# Small numbers are in any key that counts from 1, so they must also spread over this much of it.
_SPREAD = 0.5
_MOST_SHARED = 8
_SAMPLE_ROWS = 200_000


def find_keys(frames: list[Frame]) -> None:
    """Give a key to each table that has one."""
    for frame in (frame for frame in frames if not frame.layout.key):
        frame.layout.key = _own_key(frame, frames)
    for frame in sorted((frame for frame in frames if not frame.layout.key), key=len, reverse=True):
        frame.layout.key = _shared_key(frame, frames)


def _own_key(frame: Frame, everyone: list[Frame]) -> list[str]:
    """A column such as id, or order_id in orders."""
    named = [name for name in _possible(frame) if is_bare_key(name) or names_table(name, frame.name, whole=True)]
    named.sort(key=lambda name: (loosely(name) != "id", not may_be_key(name)))
    for name in named:
        if (share := _share_distinct(frame, [name])) == 1:
            return [name]
        if share >= _NEARLY_UNIQUE and (loosely(name) == "id" or (may_be_key(name) and not is_bare_key(name))):
            others = (other for other in everyone if other is not frame)
            if any(_names_key(column, frame.name, name) for other in others for column in other.columns):
                return [name]  # Its index will say what repeats.
            warn(f"{frame.origin.name}: {quote(name)} repeats in some rows, and each counts. Remove any duplicates.")
    return []


def _shared_key(frame: Frame, everyone: list[Frame]) -> list[str]:
    """A unique column that other tables have too, or one in first place, or else a unique pair."""
    others = [other for other in everyone if other is not frame]
    for name in _possible(frame):
        is_shared = any(ends_with(column, name) for other in others for column in other.columns)
        if is_shared and _may_identify(frame, name) and _share_distinct(frame, [name]) == 1:
            is_link = any(
                len(key := other.layout.key) == 1 and _names_key(name, other.name, key[0]) for other in others
            )
            # Each customer may have cancelled once so far. Those rows are events all the same.
            return [] if is_link and frame.layout.clocks else [name]
    first = next(iter(frame.columns), "")
    if first in _possible(frame) and _may_identify(frame, first) and _share_distinct(frame, [first]) == 1:
        return [first]
    for other in others:
        shared = [name for name in _shared(frame, other) if _may_identify(frame, name) or name in frame.layout.clocks]
        for pair in map(list, combinations(shared[:_MOST_SHARED], 2)):
            if _share_distinct(frame, pair) == 1 and _share_distinct(other, _spelt(pair, other)) < 1:
                return pair
    return []


def find_links(frame: Frame, parents: Collection[Frame], insist: Collection[str] = ()) -> list[Link]:
    """The links from a table to the keys of others, and to its own. `insist` has columns that are surely keys."""
    keyed = sorted((parent for parent in parents if parent.layout.key), key=len, reverse=True)
    # Of tables that share a key, the one that it is named for comes first, and else the largest.
    keyed.sort(key=lambda parent: not _names_its_key(parent))
    single = [parent for parent in keyed if len(parent.layout.key) == 1]
    links = [link for name in _possible(frame) if (link := _link_of(frame, name, single, name in insist))]
    for parent in keyed:
        if len(key := parent.layout.key) > 1 and parent is not frame and set(key) <= set(_shared(parent, frame)):
            columns = _spelt(key, frame)
            if columns != frame.layout.key and share_matched(frame, columns, parent) >= LEAST_MATCHED:
                links.append(Link(columns, parent.name))
    return links


def _link_of(frame: Frame, name: str, parents: list[Frame], insist: bool) -> Link | None:
    is_own_key = frame.layout.key == [name]
    named = [parent for parent in parents if _names_key(name, parent.name, parent.layout.key[0])]
    # A table's own name in a column, as in driver_ref, is as a rule another name for the same row.
    named = [parent for parent in named if parent is not frame or is_own_key or _is_self_link(frame, name)]
    if is_own_key and (not named or named[0] is frame or _names_its_key(frame)):
        return None
    named.sort(key=lambda parent: not names_table(name, parent.name))
    for parent in named:
        if share_matched(frame, [name], parent) >= LEAST_MATCHED:
            return Link([name], parent.name)
    if named:
        if may_be_key(name) and (frame.keys([name]) != NO_KEY).any():
            warn(f"{unmatched(frame, [name], named[0])}, so it is not followed. Write the keys alike in both.")
        return None
    if not (insist or _may_identify(frame, name)) or is_bare_key(name):
        return None
    fitting = [parent for parent in parents if _holds_keys_of(frame, name, parent, insist)]
    own = [parent for parent in fitting if parent is frame and "parent" in name.casefold()]
    return Link([name], min(own or fitting, key=len).name) if fitting else None


def _is_self_link(frame: Frame, name: str) -> bool:
    return share_matched(frame, [name], frame) >= LEAST_MATCHED and not _repeats_the_key(frame, name)


def _repeats_the_key(frame: Frame, name: str) -> bool:
    return bool(np.mean(frame.keys([name]) == frame.keys(frame.layout.key)) > 0.5)


def _names_its_key(frame: Frame) -> bool:
    return is_bare_key(key := frame.layout.key[0]) or names_table(key, frame.name)


def _names_key(column: str, table: str, key: str) -> bool:
    if is_bare_key(column):
        return False
    if not is_bare_key(key) and ends_with(column, key):
        return True
    # A column named store may hold one, where stores and open_stores count them.
    return names_table(column, table, whole=not may_be_key(column)) and (may_be_key(column) or column[-1] not in "sS")


def _holds_keys_of(frame: Frame, name: str, parent: Frame, insist: bool) -> bool:
    """Whether the values alone show a link."""
    codes, keys = _sample(frame.keys([name])), parent.keys(parent.layout.key)
    if parent is frame and _repeats_the_key(frame, name):
        return False
    distinct, index = numbered(codes)[0], Index.of(keys)
    found = distinct[index.find(distinct) >= 0]
    if len(distinct) < _MIN_VALUES or len(found) < _CONTAINED * len(distinct):
        return False
    if pa.types.is_dictionary(frame.columns[name].type) and not frame.layout.schema.only([name]).types[0].digits:
        return True
    spread = float(np.ptp(np.searchsorted(index.codes, found))) / len(index)
    return (insist or may_be_key(name)) and spread >= _SPREAD


def share_matched(frame: Frame, columns: list[str], parent: Frame) -> float:
    """Of the rows that have a value in these columns, the share whose value is a key of the parent."""
    codes = _sample(frame.keys(columns))
    return float(np.isin(codes, parent.keys(parent.layout.key)).mean()) if len(codes) else 0.0


def unmatched(frame: Frame, columns: list[str], parent: Frame) -> str:
    """Say how little of a link matches, with a value from each side."""

    def example(of: Frame, names: list[str]) -> str:
        rows = np.flatnonzero(of.keys(names) != NO_KEY)[:1]
        cells = [str(cell).removesuffix(".0") for name in names for cell in of.columns[name].take(rows).to_pylist()]
        return f"such as {quote(', '.join(cells))}" if cells else "which is empty"

    key, share = parent.layout.key, share_matched(frame, columns, parent)
    return (
        f"{frame.origin.name}: {listing(columns)}, {example(frame, columns)}, matches the key {listing(key)} of "
        f"{quote(parent.name)}, {example(parent, key)}, in {share:.0%} of {plural(len(frame), 'row')}"
    )


def _may_identify(frame: Frame, name: str) -> bool:
    return may_be_key(name) or frame.is_category(name)


def _possible(frame: Frame) -> list[str]:
    """The columns that could hold a key: texts and whole numbers."""
    return [
        name
        for name, values in frame.columns.items()
        if name not in frame.layout.grains
        and (pa.types.is_dictionary(values.type) or not (np.nan_to_num(numbers_of(values[:1000])) % 1).any())
    ]


def _share_distinct(frame: Frame, columns: list[str]) -> float:
    """The share of different values, or 0 if many are blank. Early rows rule out most columns cheaply."""
    codes = frame.keys(columns)
    for part in (codes[:_SAMPLE_ROWS], codes):
        known = np.sort(part[part != NO_KEY])
        if not len(known) or len(known) < _NEARLY_UNIQUE * len(part):
            return 0.0
        if (share := 1 - np.count_nonzero(known[1:] == known[:-1]) / len(known)) < _NEARLY_UNIQUE:
            break
    return float(share)


def _sample(codes: np.ndarray) -> np.ndarray:
    known = codes[codes != NO_KEY]
    return np.asarray(known[:: len(known) // _SAMPLE_ROWS + 1])


def _shared(frame: Frame, other: Frame) -> list[str]:
    names = set(map(loosely, other.columns))
    return [name for name in frame.columns if loosely(name) in names and not is_bare_key(name)]


def _spelt(names: list[str], frame: Frame) -> list[str]:
    spellings = {loosely(name): name for name in frame.columns}
    return [spellings[loosely(name)] for name in names]
