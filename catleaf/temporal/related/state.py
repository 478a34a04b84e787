"""What a model keeps of a database: no rows, but how its tables are read and which features they give."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, listing
from catleaf.core.saved.records import UNSAVED, saved
from catleaf.database.expressions import mentioned
from catleaf.database.frame import Frame, Layout
from catleaf.database.linked import Database
from catleaf.prepare.rows import Feature
from catleaf.tables.table import Table, match
from catleaf.tables.text import is_text
from catleaf.temporal.label_rule import LabelRule
from catleaf.temporal.related.parents import Parent
from catleaf.temporal.related.routes import Route
from catleaf.temporal.related.streams import Stream


@saved("related")
@dataclass
class Related:
    layouts: list[Layout]
    # The time and the keys of the rows to learn from or to score.
    rows: Layout
    entity: list[str]
    parents: list[Parent]
    streams: list[Stream]
    # Set if the labels were made from events.
    labels: LabelRule | None = None
    # Otherwise: how lately nearly all training rows' entities had had an event.
    active: float | None = None
    # For each table of events: when it began, and the longest that it was silent before a training row.
    spans: dict[str, list[float]] = field(default_factory=dict)
    # Every table that training had, used or not.
    offered: list[str] = field(default_factory=list)
    # For each table of events: when it ended and what its numbers were like just before.
    usual: dict[str, dict[str, Any]] = field(default_factory=dict)
    database: Database | None = field(default=None, metadata=UNSAVED, repr=False)
    # The time of rows that have none. By default it is the database's end.
    at: str | None = field(default=None, metadata=UNSAVED)

    @property
    def columns(self) -> list[str]:
        """Those that `joined` adds."""
        return [name for parent in self.parents for name in parent.columns]

    @property
    def features(self) -> list[Feature]:
        return [feature for stream in self.streams for feature in stream.features]

    @property
    def routes(self) -> list[Route]:
        return [parent.route for parent in self.parents] + [stream.route for stream in self.streams]

    @property
    def at_hand(self) -> Database:
        if self.database is None and self.layouts:
            tables = listing(layout.name for layout in self.layouts)
            raise CatleafError(f"The model's features come from the related tables {tables}. Give them with --related.")
        return self.database or Database({})

    def keyed(self, table: Table) -> tuple[Frame, np.ndarray]:
        """Read some rows' keys, and their times. Rows of a model with no time see everything."""
        rows, name = Frame.read(self.rows, table), self.rows.time
        time = rows.starts(name) if name else np.full(len(rows), np.inf)
        if np.isnan(time).any():
            place = table.place(int(np.isnan(time).argmax()), str(match(str(name), table.names, table.origin.name)))
            raise CatleafError(
                f"{place}: the time is missing, so there is no telling what the row may see. Fill it in."
            )
        return rows, time

    def joined(self, table: Table) -> Table:
        """Add the columns of the rows' parents."""
        database, (rows, time) = self.at_hand, self.keyed(table)
        added = {name: cells for parent in self.parents for name, cells in parent.cells(database, rows, time)}
        categories = table.origin.categories | {name for name, cells in added.items() if is_text(cells)}
        cells = pa.table(dict(zip(table.names, table.cells.columns, strict=True)) | added)
        return replace(table, cells=cells, origin=replace(table.origin, categories=categories))

    def values(self, table: Table) -> np.ndarray:
        """The features from events, of shape (rows, features)."""
        database, (rows, time) = self.at_hand, self.keyed(table)
        values, start = np.empty((len(rows), len(self.features)), np.float32), 0
        for stream in self.streams:
            stream.fill(database, rows, time, values[:, start : (start := start + len(stream.aggregates))])
        return values

    def with_features(self, names: Collection[str]) -> "Related":
        streams = [
            replace(stream, aggregates=[one for one in stream.aggregates if one.name in names])
            for stream in self.streams
        ]
        return replace(self, streams=[stream for stream in streams if stream.aggregates])

    def only(self, features: Collection[str], columns: Collection[str]) -> "Related":
        """Keep these features and joined columns, and no more of the database than they need."""
        parents = [
            replace(parent, columns={name: own for name, own in parent.columns.items() if name in columns})
            for parent in self.parents
        ]
        kept = replace(self.with_features(features), parents=[parent for parent in parents if parent.columns])
        needed = kept._needed()
        layouts = [layout.only(needed[layout.name]) for layout in self.layouts if layout.name in needed]
        return replace(
            kept,
            layouts=[replace(one, links=[link for link in one.links if link.table in needed]) for one in layouts],
            rows=self.rows.only([*self.entity, *(name for route in kept.routes for name in route.start)]),
            usual={name: usual for name, usual in self.usual.items() if name in needed},
            spans={name: span for name, span in self.spans.items() if name in needed},
        )

    def _needed(self) -> dict[str, set[str]]:
        """The columns that are read, by table."""
        layouts, needed = {layout.name: layout for layout in self.layouts}, defaultdict[str, set[str]](set)

        def add_expression(table: str, text: str | None) -> None:
            for name, (home, link) in mentioned(layouts, table, text or "").items():
                needed[home].add(name)
                needed[table].update(link.columns if link else [])

        for step in (step for route in self.routes for step in route.steps):
            needed[step.table].update(step.columns, step.onward)
        for parent in self.parents:
            needed[parent.route.table].update(parent.columns.values())
        for stream in self.streams:
            table = stream.route.table
            needed[table].update(filter(None, [stream.date]))
            add_expression(table, stream.where)
            for value in filter(None, (one.value for one in stream.aggregates)):
                if value.link:
                    needed[table].update(value.link.columns)
                    needed[value.link.table].add(str(value.column))
                else:
                    add_expression(table, value.column)
        if self.labels:
            active = self.labels.of_activity
            for text in (*active.entity, active.where):
                add_expression(active.events, text)
        while (
            more := {link.table for name in needed for link in layouts[name].links if link.gives_time} - needed.keys()
        ):
            needed.update({name: set() for name in more})
        return dict(needed)
