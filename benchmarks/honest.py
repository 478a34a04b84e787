"""Public tables with no planted leak, for counting the honest columns that are left out."""

from collections.abc import Iterator

import pandas as pd

from benchmarks import tables
from benchmarks.arena_tables import index
from benchmarks.logs import LOGS


def honest_tables() -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Yield each table's name, its rows and its target."""
    for name in ("adult", "amazon", "titanic"):
        table = tables.load(name)
        yield name, table.X.assign(outcome=table.y), "outcome"
    for name, about in index().items():
        yield name, pd.read_csv(about["path"], dtype=str, keep_default_na=False), about["target"]
    for name, read in LOGS.items():
        log = read()
        yield f"{name}, as a log", log.X.assign(outcome=log.y)[~log.later], "outcome"
