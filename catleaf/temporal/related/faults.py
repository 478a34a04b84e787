"""Numbers in a table of events that have broken since training: gone blank, or into another unit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from catleaf.core.errors import quote
from catleaf.database.linked import Database
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tasks.quantity import in_unit

_FEWEST_ROWS, _MOST_ROWS = 50, 20_000
# By how many times a column's usual size must change, or its share of filled cells fall.
_OTHER_UNIT, _EMPTIED = 30, 20


def usual_numbers(database: Database, table: str) -> dict[str, Any]:
    """A timed table's end, and what its numbers are like in its latest rows."""
    return {"end": database.span(table)[1], "numbers": _described(database, table, -np.inf)}


def broken_numbers(database: Database, table: str, usual: dict[str, Any]) -> Iterator[str]:
    """Compare the rows that have come since training, or else the latest, with training's latest."""
    for name, (filled, size) in _described(database, table, usual["end"]).items():
        was_filled, was = usual["numbers"].get(name, (0, 0))
        if was_filled > 0.5 and filled < was_filled / _EMPTIED:
            now, then = f"blank in {1 - filled:.0%} of", f"{1 - was_filled:.0%}"
        elif was and size and not 1 / _OTHER_UNIT < size / was < _OTHER_UNIT:
            now, then = f"usually about {in_unit(size)} in", in_unit(was)
        else:
            continue
        yield f"{database[table].origin.name}: {quote(name)} is {now} its latest rows, against {then} in training."


def _described(database: Database, table: str, after: float) -> dict[str, list[float]]:
    """For each number, the share of filled cells and the median size of those that are not 0."""
    frame, known = database[table], np.nan_to_num(np.asarray(database.known(table)), nan=-np.inf)
    if len(rows := np.flatnonzero(known > after)) < _FEWEST_ROWS:
        rows = np.flatnonzero(known > -np.inf)
    if len(rows) < _FEWEST_ROWS:
        return {}
    if len(rows) > _MOST_ROWS:
        rows = rows[np.argpartition(known[rows], -_MOST_ROWS)[-_MOST_ROWS:]]
    described = {}
    for name in (name for name in frame.columns if not frame.is_category(name) and name not in frame.layout.grains):
        sizes = np.abs(numbers_of(frame.columns[name].take(rows)))
        known_sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        size = float(np.median(known_sizes)) if len(known_sizes) >= _FEWEST_ROWS / 2 else 0.0
        described[name] = [float(np.mean(~np.isnan(sizes))), size]
    return described
