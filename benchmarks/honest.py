"""Public tables with no planted leak, each with two outcomes, for counting false alarms."""

import json
from collections.abc import Iterator

import pandas as pd

from benchmarks import tables


def honest_tables() -> Iterator[tuple[str, pd.DataFrame, str | None]]:
    """Each table's name, its rows with the outcome in `outcome`, and its row ID."""
    for name in ("adult", "amazon", "titanic"):
        table = tables.load(name)
        yield name, table.X.assign(outcome=table.y), None
    for about in map(json.loads, tables.data_file("arena/index.jsonl").read_text().splitlines()):
        frame = pd.read_csv(tables.data_file(f"arena/{about['name']}.csv.gz"), dtype=str, keep_default_na=False)
        target = frame.pop(about["target"])
        if about["task"] == "regression":
            outcome = target.astype(float) > target.astype(float).median()
        else:
            outcome = target == (about["positive"] or target.mode()[0])
        yield about["name"], frame.assign(outcome=outcome.astype(int)), about["id"]
