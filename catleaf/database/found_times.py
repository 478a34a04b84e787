"""Finding which column says when each row of a table happened, or which parent's time it takes."""

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import CLOCK, WHO, event_time_score, named_like_birth, named_like_later, says
from catleaf.database.frame import Frame, Link
from catleaf.database.linked import Database, taken
from catleaf.database.times import span_of

_FILLED = 0.9
_COARSE = ("year", "quarter", "month", "week")
# A parent whose children typically come later by this share of its table's span is a thing, and no event.
_LASTING = 0.1
# The share of events that must have children for those to be part of them. It is higher if the events have later dates.
_MOST, _ALL = 0.75, 0.97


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
    # An order comes long after the products in it were launched, so one child that follows it is enough.
    is_event = event_time_score(time) > 0 or event_time_score(table) > 0
    return is_event or max(_lags_of_children(database, table), default=0) >= 0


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


def follows_events(database: Database, table: str) -> bool:
    """Whether a table has no time though it belongs to events, so that its rows came at some time after those."""
    layout = database[table].layout
    return not layout.is_timed and any(
        link.columns == layout.key and _are_events(database, link.table) for link in layout.links
    )


def _dating_links(database: Database, table: str) -> list[Link]:
    if says(table, WHO) and database.children(table):
        return []
    links = [link for link in database[table].layout.links if link.table != table]
    return [link for link in links if _are_events(database, link.table) and _come_with(database, table, link)]


def _come_with(database: Database, table: str, link: Link) -> bool:
    """Whether children are part of their parent, as an order's lines are.

    Those that only some parents have, such as refunds or a visit's notes, tell of what happened afterwards.
    """
    parent, times = database[link.table], np.asarray(database.known(link.table))
    has_child = np.bincount(database.parent_rows(table, link) + 1, minlength=len(parent) + 1)[1:] > 0
    start, end = span_of(times[has_child])
    if not (among := (times >= start) & (times <= end)).any():
        return False
    others = [name for name in parent.layout.grains if name not in parent.layout.clocks]
    goes_on = any(_typical(parent.starts(name) - times) > 0 for name in others)
    return bool(has_child[among].mean() >= (_ALL if goes_on else _MOST))


def _are_events(database: Database, table: str) -> bool:
    layout = database[table].layout
    if not layout.clocks:
        return layout.is_timed
    hint = event_time_score(layout.clocks[0])
    if hint < 0 or (hint == 0 and event_time_score(table) < 0):
        return False
    # Products go on gathering sales long after their own time.
    start, end = database.span(table)
    return all(lag <= _LASTING * (end - start) for lag in _lags_of_children(database, table))


def _lags_of_children(database: Database, table: str) -> list[float]:
    """How long after a table's rows their children typically come, by their own time or by another parent's."""
    made, lags = np.asarray(database.happened(table)), []
    for child, link in database.children(table):
        layout = database[child].layout
        others = [other for other in layout.links if other.table != table and database[other.table].layout.clocks]
        times = (
            [np.asarray(database.known(child))]
            if layout.clocks
            else [
                taken(np.asarray(database.known(other.table)), database.parent_rows(child, other)) for other in others
            ]
        )
        lags += [_typical(time - taken(made, database.parent_rows(child, link))) for time in times if child != table]
    return lags


def _typical(lags: np.ndarray) -> float:
    known = lags[~np.isnan(lags)]
    return float(np.median(known[:: len(known) // 100_000 + 1])) if len(known) else 0.0
