"""Finding which column says when each row of a table happened, or which parent's time it takes."""

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import CLOCK, WHO, event_time_score, named_like_birth, named_like_later, says
from catleaf.database.frame import Frame, Link
from catleaf.database.linked import Database, taken

_FILLED = 0.9
_COARSE = ("year", "quarter", "month", "week")
# A parent whose children typically come later by this share of its table's span is a thing, and no event.
_LASTING = 0.1


def find_time(frame: Frame, steps: bool = False) -> str | None:
    """The date at which a table's rows came about. With `steps`, a number such as a week's will do."""
    grains = frame.layout.grains
    numbers = [name for name, values in frame.columns.items() if pa.types.is_floating(values.type)]
    offered = [name for name in numbers if says(name, CLOCK) and event_time_score(name) > 0] if steps else list(grains)
    filled = [
        name
        for name in offered
        if frame.columns[name].null_count <= (1 - _FILLED) * len(frame) and not named_like_birth(name)
    ]
    if steps or not filled:
        return next(iter(filled), None)

    def merit(name: str) -> tuple[bool, bool, bool, float]:
        # A row is made before anything else happens to it.
        earliest = -float(np.nanmean(frame.starts(name)[:: len(frame) // 10_000 + 1]))
        return not named_like_later(name), grains[name] not in _COARSE, event_time_score(name) > 0, earliest

    return max(filled, key=merit)


def is_time_of_parent(database: Database, table: str) -> bool:
    """Whether a date that was found can be when a table's rows were made. A customer's last visit cannot."""
    time = str(database[table].layout.time)
    if not database.children(table) and not says(table, WHO):
        return True
    if named_like_later(time):
        return False
    return event_time_score(time) > 0 or all(lag >= 0 for lag in _lags_of_children(database, table))


def pass_on_times(database: Database) -> None:
    """Let each table with no time take that of the events that it belongs to, as an order's lines do.

    A customer's tickets do not take the day on which the customer joined, since they would all be seen from then on.
    """
    waiting = [layout for layout in database.layouts if not layout.is_timed]
    while ready := [(layout, links) for layout in waiting if (links := _dating_links(database, layout.name))]:
        for layout, links in ready:
            waiting.remove(layout)
            for link in links:
                link.gives_time = True


def _dating_links(database: Database, table: str) -> list[Link]:
    if says(table, WHO) and database.children(table):
        return []
    return [link for link in database[table].layout.links if link.table != table and _are_events(database, link.table)]


def _are_events(database: Database, table: str) -> bool:
    layout = database[table].layout
    if not layout.clocks:
        return layout.is_timed
    if event_time_score(layout.clocks[0]) != 0:
        return event_time_score(layout.clocks[0]) > 0 and not _outlives_its_children(database, table)
    return not (says(table, WHO) and event_time_score(table) <= 0) and not _outlives_its_children(database, table)


def _outlives_its_children(database: Database, table: str) -> bool:
    """Whether rows go on gathering children long after their own time, as products gather sales."""
    start, end = database.span(table)
    if any(lag > _LASTING * (end - start) for lag in _lags_of_children(database, table)):
        return True
    # An order's line has a product too. The later of its parents is the event.
    known = np.asarray(database.known(table))
    for child, link in database.children(table):
        for other in database[child].layout.links:
            if other.table != table and database[other.table].layout.clocks:
                later = taken(np.asarray(database.known(other.table)), database.parent_rows(child, other))
                if _typical(later - taken(known, database.parent_rows(child, link))) > 0:
                    return True
    return False


def _lags_of_children(database: Database, table: str) -> list[float]:
    """For each link from rows with a time of their own, how long after their parent they typically come."""
    made = np.asarray(database.happened(table))
    return [
        _typical(np.asarray(database.known(child)) - taken(made, database.parent_rows(child, link)))
        for child, link in database.children(table)
        if database[child].layout.clocks and child != table
    ]


def _typical(lags: np.ndarray) -> float:
    known = lags[~np.isnan(lags)]
    return float(np.median(known[:: len(known) // 100_000 + 1])) if len(known) else 0.0
