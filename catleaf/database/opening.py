"""From stored tables to a database: as they are declared, as they are found to be, or as a model knows them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, quote, suggest, warn
from catleaf.core.settings.sections import Dataset, RelatedTable, Settings
from catleaf.database.found_links import LEAST_MATCHED, find_keys, find_links, share_matched, unmatched
from catleaf.database.found_times import find_time, is_time_of_parent, pass_on_times
from catleaf.database.frame import Frame, Layout, Link
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database
from catleaf.database.times import grain_of
from catleaf.tables.sources.declared import declared_tables
from catleaf.tables.sources.related import Places, StoredTable, tables_at
from catleaf.tables.table import Table, loosely, match, require

Stored = Mapping[str, StoredTable]


def database_of(settings: Settings, places: Places | None, input_dir: Path) -> Database | None:
    """Open the database in `places`, or else the one that the settings name, if any."""
    stored = stored_tables(settings, places, input_dir)
    return open_database(stored, settings.tables, settings.data) if stored else None


def stored_tables(settings: Settings, places: Places | None, input_dir: Path) -> Stored | None:
    """Find the tables that `database_of` reads."""
    if places:
        return tables_at(places, settings.data.read)
    if settings.related or settings.tables:
        return declared_tables(settings, input_dir)
    if settings.labels.events:
        raise CatleafError(
            f"The events {quote(settings.labels.events)} are a related table. Give those with --related."
        )
    return None


def open_database(stored: Stored, declared: Mapping[str, RelatedTable], data: Dataset) -> Database:
    """Read the `declared` tables, or else all. The data set's lists name their columns as TABLE.COLUMN."""
    aliases = {name: _alias(table) for name, table in declared.items()}
    names = {name: _stored_name(name, aliases.get(name), stored, "params.yaml declares") for name in declared or stored}
    frames, zone, settled = dict[str, Frame](), None, set(map(loosely, names))
    for name in (name for name in names if not match(name, data.drop, "drop")):
        table = _in_zone(stored[names[name]].load(), zone)
        dropped, categorical = (columns_among(listed, name, table.names) for listed in (data.drop, data.categorical))
        frames[name] = Frame.fit(name, table, dropped, categorical, free=True)
        settled.update(loosely(f"{name}.{column}") for column in (*dropped, *categorical))
        frames[name].layout.alias = aliases.get(name)
        zone = zone or zone_of([frames[name].layout])
    database = Database(frames, settled)
    if declared:
        declare(database, declared)
        for frame in frames.values():
            for link in frame.layout.links:
                _check_link(frame, link, database[link.table])
    else:
        _find(database, stored)
    _require_one_clock(database)
    pass_on_times(database)
    for name in frames:
        if database.children(name):
            database.index(name)
    return database


def columns_among(listed: Collection[str], table: str, columns: Collection[str]) -> list[str]:
    """Those of a table's columns that are listed as TABLE.COLUMN."""
    wanted = set(map(loosely, listed))
    return [name for name in columns if loosely(f"{table}.{name}") in wanted]


def reopen_database(stored: Stored, layouts: list[Layout]) -> Database:
    """Read the tables and columns that a model uses, as they were read in training."""
    names = [_stored_name(layout.name, layout.alias, stored, "the model was trained on") for layout in layouts]
    tables = (replace(stored[name].load()) for name in names)
    return Database({one.name: Frame.read(one, table, free=True) for one, table in zip(layouts, tables, strict=True)})


def rows_as_frame(table: Table, database: Database, without: Collection[str], categorical: Collection[str]) -> Frame:
    """Type some rows that are not part of the database, on its clock."""
    return Frame.fit(table.origin.name, _in_zone(table, zone_of(database.layouts)), without, categorical)


def zone_of(layouts: list[Layout]) -> str | None:
    return next((column.zone for layout in layouts for column in layout.schema.types if column.zone), None)


def _in_zone(table: Table, zone: str | None) -> Table:
    """Have times that state their zone read in that of the other tables, so that they can be compared."""
    options = table.origin.options
    options = options.model_copy(update={"time_zone": options.time_zone or zone})
    return replace(table, origin=replace(table.origin, options=options))


def _alias(table: RelatedTable) -> str | None:
    """The name that a declared table has where it is stored."""
    return table.table or (
        Path(table.place).name.partition(".")[0] if table.place and "://" not in table.place else None
    )


def _stored_name(name: str, alias: str | None, stored: Stored, who: str) -> str:
    if not (found := match(name, stored, "The related tables") or match(alias or name, stored, "The related tables")):
        raise CatleafError(f"The related tables lack {quote(name)}, which {who}. {suggest(name, stored)}")
    return found


def set_time(frame: Frame, column: str) -> str:
    """Take a column that the user has named as a time. If it holds plain numbers, those are steps."""
    if column not in frame.layout.grains:
        values = frame.columns[column]
        if grain := grain_of(f"time of {column}", values):
            frame.layout.grains[column] = grain
            return column
        if not pa.types.is_floating(values.type):
            raise CatleafError(
                f"{frame.origin.name}: the time column {quote(column)} holds neither dates nor numbers. "
                "Write dates as 2024-12-31; `catleaf inspect` shows how it is read."
            )
        frame.layout.grains[column] = "step"
    return column


def declare(database: Database, declared: Mapping[str, RelatedTable]) -> None:
    """Give the tables their declared keys, times and links."""

    def columns(frame: Frame, names: list[str], role: str) -> list[str]:
        return [require(name, list(frame.columns), f"tables.{frame.name}.{role}", frame.origin.name) for name in names]

    for name, frame in database.frames.items():
        frame.layout.key = columns(frame, declared[name].key, "key")
    for name, frame in database.frames.items():
        layout, table = frame.layout, declared[name]
        for text, parent in table.links.items():
            parts = [text] if match(text, frame.columns, name) else [part.strip() for part in text.split(",")]
            if parent in database.frames or parent not in declared:  # or else it was dropped
                layout.links.append(Link(columns(frame, parts, "links"), database.find(parent, f"tables.{name}.links")))
        for role, given in (("time", table.time), ("known", table.known)):
            through = [link for link in layout.links if given and loosely(link.name) == loosely(given)]
            # A date may also link to a calendar.
            if through and role == "time" and through[0].name not in layout.grains:
                through[0].gives_time = True
            elif given:
                setattr(layout, role, set_time(frame, columns(frame, [given], role)[0]))


def _check_link(frame: Frame, link: Link, parent: Frame) -> None:
    where = f"tables.{frame.name} links {quote(link.name)} to {quote(parent.name)}"
    if len(key := parent.layout.key) != len(link.columns):
        has = f"whose key is {listing(key)}" if key else "which has no key"
        raise CatleafError(f"{where}, {has}. Give that table a key, with one column for each of the link's.")
    if link.gives_time and not parent.layout.clocks:
        raise CatleafError(f"{where} and takes its time, but that table has none. Name its time column.")
    if (frame.keys(link.columns) != NO_KEY).any() and share_matched(frame, link.columns, parent) < LEAST_MATCHED:
        raise CatleafError(f"{unmatched(frame, link.columns, parent)}. Write the keys alike, or remove the link.")


def _find(database: Database, stored: Stored) -> None:
    """Take keys and links from the constraints, and else from names and values."""
    frames = list(database.frames.values())
    steps = not any(frame.layout.grains for frame in frames)
    for frame in frames:
        time, key = find_time(frame, steps), stored[frame.name].key
        frame.layout.time, frame.layout.key = time and set_time(frame, time), key * (set(key) <= set(frame.columns))
    find_keys(frames)
    for frame in frames:
        constraints = _constraints(frame, stored[frame.name], database)
        linked = {name for link in constraints for name in link.columns}
        frame.layout.links = constraints + [
            link for link in find_links(frame, frames) if linked.isdisjoint(link.columns)
        ]
    untimed = [frame for frame in frames if frame.layout.time and not is_time_of_parent(database, frame.name)]
    for frame in untimed:
        frame.layout.time = None
    database.forget()


def _constraints(frame: Frame, stored: StoredTable, database: Database) -> list[Link]:
    links = []
    for constraint in stored.foreign_keys:
        parent = match(constraint.table, database.frames, frame.name)
        if parent is None or not set(constraint.columns) <= set(frame.columns):
            continue
        key, references = database[parent].layout.key, list(map(loosely, constraint.references))
        if sorted(references or map(loosely, key)) == sorted(map(loosely, key)) and len(key) == len(constraint.columns):
            order = [references.index(loosely(name)) for name in key] if references else range(len(key))
            links.append(Link([constraint.columns[at] for at in order], parent))
        else:
            warn(
                f"{frame.origin.name}: {listing(constraint.columns)} refers to columns of {quote(parent)} that are not "
                f"its key, and is not followed. To follow it, declare those as tables.{parent}.key (--config)."
            )
    return links


def _require_one_clock(database: Database) -> None:
    clocks = {
        layout.grains[name] == "step": f"{layout.name}.{name}" for layout in database.layouts for name in layout.clocks
    }
    if len(clocks) > 1:
        raise CatleafError(
            f"{quote(clocks[False])} holds dates and {quote(clocks[True])} plain numbers, so they cannot be compared. "
            "Write all times in one way."
        )


def declared_form(layout: Layout) -> dict[str, object]:
    """A table's keys under `tables` in params.yaml, but for its place."""
    key = layout.key[0] if len(layout.key) == 1 else layout.key
    links = {link.name: link.table for link in layout.links}
    form = {"key": key, "time": layout.time, "known": layout.known, "links": links}
    return {name: value for name, value in form.items() if value}
