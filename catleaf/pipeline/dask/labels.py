"""The labels step, and who is active today. Each task takes a share of the entities, and all share the cut-offs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from catleaf.core.atomic import atomic_write
from catleaf.core.errors import CatleafError
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.database.frame import Layout
from catleaf.database.keys import key_codes
from catleaf.database.linked import Database
from catleaf.pipeline.dask.partitions import part_name
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.pipeline.dask.shares import Share
from catleaf.tables.table import in_one_piece
from catleaf.temporal.cutoffs import Calendar, cutoffs_of
from catleaf.temporal.label_rule import LabelRule
from catleaf.temporal.labels import CUTOFF, KnownEvents, active_rows, report_labels
from catleaf.temporal.related.state import Related


def labels(settings: Settings) -> None:
    with connect(settings) as cluster, cluster.building(workspace.LABELS) as folder:
        first = Share.first(cluster, settings, folder.parent)
        layouts, rule = cluster.call(_planned, first, settings)
        calendars = list(filter(None, cluster.each(_calendar, first.all, layouts, rule)))
        calendar = replace(calendars[0], start=min(c.start for c in calendars), end=max(c.end for c in calendars))
        cutoffs = cluster.call(_cutoffs, first, layouts, rule, calendar, settings)
        written = cluster.each(_write_labels, first.all, layouts, rule, cutoffs, folder)
        rows, used = sum(rows for rows, _ in written), np.concatenate([used for _, used in written])
        report_labels(rule, rows, np.unique(used), calendar.dated)


def _planned(sample: Share, settings: Settings) -> tuple[list[Layout], LabelRule]:
    """The rule, and the layouts of its events and of all that those link to."""
    database = sample.as_sample(settings)
    rule = LabelRule.of(database, settings.data, settings.labels)
    Calendar.of(database, rule.events)  # It refuses a table with no events.
    needed = [rule.events]
    for name in needed:
        needed += {link.table for link in database[name].layout.links}.difference(needed)
    return [database[name].layout for name in needed], rule


def _events(share: Share, layouts: list[Layout], rule: LabelRule) -> Database | None:
    database = share.of_entity(layouts, rule.entity[0])
    return None if np.isnan(database.span(rule.events)[0]) else database


def _calendar(share: Share, layouts: list[Layout], rule: LabelRule) -> Calendar | None:
    database = _events(share, layouts, rule)
    return Calendar.of(database, rule.events) if database else None


def _cutoffs(
    share: Share, layouts: list[Layout], rule: LabelRule, calendar: Calendar, settings: Settings
) -> np.ndarray:
    events = KnownEvents.of(share.of_entity(layouts, rule.entity[0]), rule)

    def rows_at(cutoff: float) -> int:
        return share.count * len(_own(share, events.active(cutoff)))

    return cutoffs_of(calendar, settings.labels, rule, rows_at)


def _own(share: Share, rows: pa.Table) -> pa.Table:
    """A table that is held whole also has the events of other shares' entities."""
    return rows.filter(share.has(key_codes(in_one_piece(rows[0])), np.arange(len(rows))))


def _write_labels(
    share: Share, layouts: list[Layout], rule: LabelRule, cutoffs: np.ndarray, folder: Path
) -> tuple[int, np.ndarray]:
    """Return the number of labels, and the cut-offs that have any."""
    if (database := _events(share, layouts, rule)) is None:
        return 0, np.zeros(0)
    rows = _write(_own(share, KnownEvents.of(database, rule).labels(cutoffs)), folder / part_name(share.number))
    return len(rows), np.unique(rows[CUTOFF].to_numpy()).astype(float)


def write_active(cluster: Cluster, first: Share, related: Related, moment: float, folder: Path) -> None:
    """Write a row for each entity that is active then."""
    if not sum(cluster.each(_write_active, first.all, related.only([], []), moment, folder)):
        raise CatleafError("Nobody is active at the end of the events. Check labels.where, and lengthen labels.active.")


def _write_active(share: Share, related: Related, moment: float, folder: Path) -> int:
    rule = related.labels
    assert rule is not None
    if (database := _events(share, related.layouts, rule)) is None:
        return 0
    return len(_write(_own(share, active_rows(database, rule, moment)), folder / part_name(share.number)))


def _write(rows: pa.Table, path: Path) -> pa.Table:
    if len(rows):
        with atomic_write(path) as file:
            pq.write_table(rows, file)
    return rows
