"""catleaf inspect --related: the keys, times and links that were found in a database, and how to declare them."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from ruamel.yaml import YAML, CommentedMap

from catleaf.core.column_names import may_be_key
from catleaf.core.console import quiet
from catleaf.core.errors import listing, plural, quote
from catleaf.core.settings.passwords import without_password
from catleaf.core.settings.sections import Settings
from catleaf.database.found_links import find_links
from catleaf.database.frame import Frame
from catleaf.database.keys import NO_KEY
from catleaf.database.linked import Database
from catleaf.database.opening import declared_form, rows_as_frame
from catleaf.database.times import time_in_words
from catleaf.evaluate.report.text_table import plain_table, printable
from catleaf.leaks.overwritten import overwritten_columns
from catleaf.tables.table import Table, match


def describe_database(database: Database, settings: Settings, places: list[str], table: Table | None) -> str:
    """Describe each table, then how the rows of `table` would link to them, and end with the lines for params.yaml."""
    overwritten = overwritten_columns(database)
    parts = [_section(_title(frame), _facts(database, frame, overwritten)) for frame in database.frames.values()]
    if untimed := [layout.name for layout in database.layouts if not layout.is_timed]:
        parts.append(
            f"No time was found in {listing(untimed, len(untimed))}. Such a table gives its columns to the rows that "
            "link to it, but gives no counts or sums.\nIf it holds events, name its time below."
        )
    if table is not None:
        parts.append(_section(f"{table.origin.name} and these tables", _links_of_rows(database, table)))
    hint = "# To correct any of this, edit these lines in params.yaml, or in a file for --config.\n"
    return "\n\n".join([*parts, hint + _declaration(database, settings, places)]).rstrip()


def _section(title: str, facts: Iterator[list[str]]) -> str:
    return "\n  ".join([printable(title), *plain_table(list(facts)).splitlines()])


def _title(frame: Frame) -> str:
    return f"{frame.name}: {plural(len(frame), 'row')}, {plural(len(frame.columns), 'column')}"


def _facts(database: Database, frame: Frame, overwritten: dict[str, dict[str, str]]) -> Iterator[list[str]]:
    yield ["key", listing(frame.layout.key) or "none"]
    yield ["time", _time(database, frame)]
    for link in frame.layout.links:
        parent = database[link.table]
        yield ["link", _link(frame, link.columns, parent, parent.layout.key)]
    for name, evidence in overwritten.get(frame.name, {}).items():
        yield ["overwritten", f"{quote(name)}: {evidence}"]


def _time(database: Database, frame: Frame) -> str:
    layout = frame.layout
    if not layout.is_timed:
        return "none"
    parents = [link.table for link in layout.links if link.gives_time]
    said = [quote(layout.clocks[0]) if layout.clocks else f"that of its row in {listing(dict.fromkeys(parents))}"]
    happened, grain = np.asarray(database.happened(frame.name)), database.grain(frame.name)
    if len(dated := happened[~np.isnan(happened)]):
        ends = (time_in_words(end, database.dated) for end in (dated.min(), dated.max()))
        said[0] += ", from " + " to ".join(end[:4] if grain == "year" else end for end in ends)
    if layout.time and layout.known:
        said.append(f"known from {quote(layout.known)}")
    if grain not in ("second", "step"):
        said.append(f"known at the {grain}'s end")
    if blank := int(np.isnan(np.asarray(database.known(frame.name))).sum()):
        said.append(f"missing in {plural(blank, 'row')}, which no feature sees")
    return "; ".join(said)


def _link(frame: Frame, columns: list[str], other: Frame, its_columns: list[str]) -> str:
    keys = frame.keys(columns)
    filled = keys[keys != NO_KEY]
    matched = int(np.isin(filled, other.keys(its_columns)).sum())
    # Rounded down, so that 100% means every row.
    share = f"{1000 * matched // max(len(filled), 1) / 10:g}%"
    rows = "rows" if len(filled) == len(keys) else f"the {plural(len(filled), 'row')} with a value"
    return f"{listing(columns)} to {quote(other.name)}: {share} of {rows} match"


def _links_of_rows(database: Database, table: Table) -> Iterator[list[str]]:
    """The rows' links to keys, and their other key columns that a table shares by name."""
    with quiet():  # their columns have just been described
        rows = rows_as_frame(table, database, [], [])
    links = find_links(rows, list(database.frames.values()))
    found = [_link(rows, link.columns, database[link.table], database[link.table].layout.key) for link in links]
    for name in rows.columns:
        if may_be_key(name) and not any(link.columns == [name] for link in links):
            shared = ((frame, match(name, frame.columns, frame.name)) for frame in database.frames.values())
            found += [_link(rows, [name], frame, [theirs]) for frame, theirs in shared if theirs]
    for link in found or ["none was found; spell the key's column as the tables do, and name it with fit's --entity"]:
        yield ["link", link]


def _declaration(database: Database, settings: Settings, places: list[str]) -> str:
    tables = {}
    for layout in database.layouts:
        given = settings.tables.get(layout.name)
        form: dict[str, Any] = given.model_dump(by_alias=True, exclude_defaults=True) if given else {}
        tables[layout.name] = line = CommentedMap(form | declared_form(layout))
        line.fa.set_flow_style()
    related = list(map(without_password, places or settings.related))
    writer, text = YAML(pure=True), io.StringIO()
    writer.width = 100_000
    writer.dump(({"related": related} if related else {}) | {"tables": tables}, text)
    return text.getvalue()
