"""The columns that tell a log's series apart."""

import math
from itertools import combinations

import numpy as np

from catleaf.prepare.rows import Rows
from catleaf.validation.horizon import ALONE, are_evenly_spaced, are_series

_MIN_ROWS_A_SERIES = 10
_GLANCE_ROWS, _MOST_CANDIDATES, _MOST_PARTS = 20_000, 8, 3


def panel_columns(rows: Rows, candidates: list[int]) -> list[int] | None:
    """The fewest columns under which each series has one row at a time: none for a single series.

    None if there are no such columns, as in a log of events.
    """
    assert rows.time is not None
    latest = np.argsort(rows.time, kind="stable")[-_GLANCE_ROWS:]
    time = rows.time[latest]
    if not are_evenly_spaced(time):
        return None
    columns = {at: np.nan_to_num(rows.columns[at][latest].astype(float), nan=-1) for at in candidates}
    most, fewest = len(rows) / _MIN_ROWS_A_SERIES, ALONE * len(time) / len(np.unique(time))
    sizes = {at: len(np.unique(values)) for at, values in columns.items() if not (values % 1).any()}
    ranked = sorted(
        (at for at, size in sizes.items() if 1 < size <= most),
        key=lambda at: (at != rows.entity_column, rows.features[at].kind != "code"),
    )
    for count in range(_MOST_PARTS + 1):
        pairs = {
            parts: math.prod(sizes[at] for at in parts) for parts in combinations(ranked[:_MOST_CANDIDATES], count)
        }
        for parts in sorted(pairs, key=pairs.__getitem__):
            if pairs[parts] >= fewest and are_series(time, [columns[at] for at in parts]):
                return list(parts)
    return None


def entity_columns(rows: Rows) -> list[int]:
    """The entity, if most rows are of one that has enough of them for a level of its own."""
    if (at := rows.entity_column) is None:
        return []
    counts = np.unique(rows.columns[at], return_counts=True)[1]
    return [at] if len(counts) * _MIN_ROWS_A_SERIES <= len(rows) else []
