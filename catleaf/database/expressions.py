"""Working out a user's condition or amount for each row of a table."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, listing, quote
from catleaf.database.frame import Layout, Link
from catleaf.database.linked import Database, taken
from catleaf.prepare.vocabulary import numbers_of
from catleaf.tables.table import match

# The expression may come from a saved model, so it must reach nothing but its own columns.
_SEALED = {"enable_external_access": False, "autoload_known_extensions": False, "autoinstall_known_extensions": False}
# A column's table, and the link that leads there from the table at hand, if any.
Home = tuple[str, Link | None]


def mentioned(layouts: Mapping[str, Layout], table: str, text: str) -> dict[str, Home]:
    """The columns that an expression may name: the table's own, and then those of its parents."""
    homes: list[Home] = [(table, None), *((link.table, link) for link in layouts[table].links)]
    words, found = re.sub("'[^']*'", "", text), dict[str, Home]()
    for home in homes:
        for name in layouts[home[0]].schema.names:
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words, re.IGNORECASE) and not match(name, found, table):
                found[name] = home
    return found


def evaluated(database: Database, table: str, text: str, as_known: bool = False) -> np.ndarray:
    """An expression in SQL as a number for each row. A condition gives 1 or 0, and NaN where it meets a blank.

    With `as_known`, a parent's columns are blank for a row that was known before that parent.
    """
    columns = {}
    for name, (home, link) in mentioned({one.name: one for one in database.layouts}, table, text).items():
        rows = parents_of(database, table, link, as_known) if link else None
        values = database[home].columns[name]
        columns[name] = values if rows is None else values.take(pa.array(rows, mask=rows < 0))
    # A column, or a product of some, needs no quotes around its names.
    factors = [columns.get(match(part.strip(), columns, table) or "") for part in text.split("*")]
    if all(factor is not None and pa.types.is_floating(factor.type) for factor in factors):
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(np.prod(list(map(numbers_of, factors)), axis=0))
    return _by_duckdb(database, table, text, columns)


def parents_of(database: Database, table: str, link: Link, as_known: bool = True) -> np.ndarray:
    """The row that each row links to, or -1. With `as_known`, also -1 where that became known only later."""
    rows, own, theirs = database.parent_rows(table, link), database.known(table), database.known(link.table)
    return (
        np.where(taken(theirs, rows) <= own, rows, -1) if as_known and own is not None and theirs is not None else rows
    )


def _by_duckdb(database: Database, table: str, text: str, columns: dict[str, pa.Array]) -> np.ndarray:
    import duckdb

    frame = database[table]
    try:
        if not columns:
            raise duckdb.Error("It names no column")
        with duckdb.connect(config=dict(_SEALED)) as connection:
            expression = duckdb.SQLExpression(text).cast(duckdb.dtype("DOUBLE")).alias("value")
            values = connection.from_arrow(pa.table(columns)).select(expression).fetchnumpy()["value"]
        if len(values) != len(frame):
            raise duckdb.Error("It does not give one value for each row")
    except duckdb.Error as error:
        offered = [*frame.columns, *(name for link in frame.layout.links for name in database[link.table].columns)]
        raise CatleafError(
            f"{frame.origin.name}: {quote(text, 200)} cannot be worked out. {str(error).splitlines()[0].rstrip('.!')}. "
            f"Write it in SQL, with single quotes around text, as in status <> 'void'. "
            f"Name a column without its table: {listing(dict.fromkeys(offered), 25)}."
        ) from None
    return np.asarray(np.ma.filled(values, np.nan), float)
