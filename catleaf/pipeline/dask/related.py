"""Features from related tables, over partitions. Each task follows a share of the keys that one route starts from."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from catleaf.core.console import log, quiet
from catleaf.core.errors import warn
from catleaf.core.settings.sections import Audit, Dataset, Settings
from catleaf.database.frame import Frame
from catleaf.database.linked import Database
from catleaf.database.times import as_column
from catleaf.leaks.finding import Finding
from catleaf.model.prepare import prepare
from catleaf.model.related import related_in_words
from catleaf.pipeline.dask.history import Values
from catleaf.pipeline.dask.pieces import Piece, RawTable
from catleaf.pipeline.dask.session import Cluster
from catleaf.pipeline.dask.shares import Share
from catleaf.tables.frames import end_to_end
from catleaf.tables.table import Origin, Table, match
from catleaf.temporal.related.scoring import moment_of
from catleaf.temporal.related.state import Related
from catleaf.temporal.related.streams import Stream


@dataclass
class Plan:
    related: Related
    # With the roles that the database has settled.
    data: Dataset
    findings: list[Finding]


def planned(cluster: Cluster, first: Share, rows: RawTable, settings: Settings) -> Plan:
    """Choose the columns and the features as the local engine does, on the first share of the entities."""
    plan: Plan = cluster.call(_planned, first, rows, settings)
    for finding in (finding for finding in plan.findings if finding.action == "left out"):
        warn(finding.message)
    log.info("%s, in shares of 1/%d", related_in_words(plan.related, plan.related), first.count)
    return plan


def _planned(share: Share, rows: RawTable, settings: Settings) -> Plan:
    def own(table: Table) -> Table:
        name = table.find(settings.data.entity[0], "an entity")
        keys = Frame.fit("", table, set(table.names) - {name}, []).keys([name])
        return table.take(np.flatnonzero(share.has(keys, table.records)))

    database, data = share.as_sample(settings), settings.data
    # The rows' own columns are audited later, on a sample of them all.
    unaudited = settings.model_copy(update={"audit": Audit(on_leak="ignore", allow=settings.audit.allow)})
    with quiet():
        sample = end_to_end(list(map(own, rows.parts())))
        made, _, _ = prepare(sample, unaudited, split=not data.test, audit_of_rows=settings.audit, database=database)
    assert made.related
    data = made.data.model_copy(update={"train": data.train, "test": data.test, "score": data.score})
    overwritten = [finding for finding in made.findings if finding.check == "overwritten"]
    return Plan(replace(made.related, database=None), data, overwritten)


def last_moment(cluster: Cluster, first: Share, related: Related) -> float:
    """The first time after the database's last event."""
    return float(np.nanmax(cluster.each(_moment, first.all, related.only([], []) if related.labels else related)))


def _moment(share: Share, related: Related) -> float:
    return moment_of(replace(related, database=share.of_entity(related.layouts, related.entity[0])))


def with_related(
    cluster: Cluster, first: Share, rows: RawTable, related: Related, folder: Path, moment: float | None = None
) -> tuple[RawTable, Values]:
    """Return the rows with their parents' columns, and their features by record. Rows may be as of a `moment`."""
    folder.mkdir()
    related = replace(related, labels=None)
    parents = cluster.submit(_with_parents, first, related.only([], related.columns))
    paths = [folder / f"rows{at}.arrow" for at in range(len(rows.pieces))]
    joining = [cluster.submit(_joined, *job, parents, moment) for job in zip(rows.pieces, paths, strict=True)]
    pieces: list[Piece] = cluster.gather(joining)
    del parents, joining
    origin, names = (pieces[0].origin, pieces[0].names) if pieces else (rows.head.origin, _names(rows.head, related))
    rows = RawTable.of(names, origin, pieces)

    columns = np.cumsum([0, *(len(stream.aggregates) for stream in related.streams)]).tolist()
    files = [(f"{at}-{share}", columns[at]) for at in range(len(related.streams)) for share in range(first.count)]
    values, alike, shell = Values(related.features, folder, files), defaultdict(list), _without_rows(related)
    for at, stream in enumerate(related.streams):
        alike[repr((stream.route.start, stream.route.upward(shell)))].append(at)
    cluster.wait(
        [job for group in alike.values() for job in cluster.map(_follow, first.all, group, rows, related, values)]
    )
    return rows, values


def _names(head: Table, related: Related) -> list[str]:
    time = [name for name in filter(None, [related.rows.time]) if not match(name, head.names, head.origin.name)]
    return list(dict.fromkeys([*head.names, *time, *related.columns]))


def _without_rows(related: Related) -> Database:
    return Database({layout.name: Frame(layout, {}, Origin(layout.name), np.arange(0)) for layout in related.layouts})


def _with_parents(share: Share, related: Related) -> Related:
    return replace(related, database=share.opened(related.layouts, {}))


def _joined(piece: Piece, path: Path, parents: Related, moment: float | None) -> Piece:
    table = piece.read()
    if moment is not None and (name := parents.rows.time):
        times: pa.Array = as_column(np.full(len(table), moment), parents.rows.grains[name] != "step")
        table = replace(table, cells=table.cells.append_column(name, times))
    return Piece.written(parents.joined(table), path)


def _follow(share: Share, group: list[int], rows: RawTable, related: Related, values: Values) -> None:
    """Write the features of the streams in `group`, which rows reach by the same key, for a share of those keys."""
    streams: list[Stream] = [related.streams[at] for at in group]
    shell, route, holders = _without_rows(related), streams[0].route, defaultdict(list)
    for stream in streams:
        down = stream.route.downward(shell)[0]
        holders[down.table].append(down.columns)
    related = replace(related, streams=streams)
    related = related.only({feature.name for feature in related.features}, [])
    related.database = share.opened(related.layouts, dict(holders), [step.table for step in route.upward(shell)])
    records, found = [], []
    for table in rows.parts():
        keys, _ = route.climbed(related.database, *related.keyed(table))
        own = table.take(np.flatnonzero(share.has(keys, table.records)))
        records.append(own.records)
        found.append(related.values(own) if len(own) else np.zeros((0, len(related.features)), np.float32))
    ends = np.cumsum([len(stream.aggregates) for stream in streams])
    for at, matrix in zip(group, np.split(np.concatenate(found), ends[:-1], axis=1), strict=True):
        values.write(f"{at}-{share.number}", np.concatenate(records), matrix)
