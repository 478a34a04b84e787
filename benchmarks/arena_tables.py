"""The arena's tables and its protocol. This imports nothing of catleaf, since the peers have their own environment."""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

FOLDS = 3
# A table with fewer rows holds out each fold in turn.
SMALL = 3000
RESULTS = Path("benchmarks/results/arena")


@dataclass
class ArenaTable:
    name: str
    task: str
    X: pd.DataFrame
    # A number, or the position of the row's class among the sorted labels. With two outcomes, 1 is the positive one.
    y: np.ndarray
    id: str | None
    time: str | None
    # Columns of digits that are categories. The peers are told; catleaf must find out.
    codes: list[str]

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        folds = np.random.RandomState(0).permutation(len(self.y)) % FOLDS
        held = range(FOLDS if len(self.y) < SMALL else 1)
        return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in held]


# Fits on a table's first rows and predicts the second: a column of probabilities for each class, or the number.
Contender = Callable[[ArenaTable, np.ndarray, np.ndarray], np.ndarray]


def index() -> dict[str, dict]:
    path = Path(os.environ.get("CATLEAF_DATA", "")) / "arena/index.jsonl"
    if not path.is_file():
        sys.exit("Set CATLEAF_DATA to a folder that holds arena/. docs/benchmarks.md says what is in it.")
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    return {entry["name"]: entry | {"path": path.with_name(f"{entry['name']}.csv.gz")} for entry in entries}


def load(name: str) -> ArenaTable:
    entry = index()[name]
    X = pd.read_csv(entry["path"], dtype={entry["target"]: str}, low_memory=False)
    labels = X.pop(entry["target"])
    if entry["task"] == "regression":
        y = labels.astype(float).to_numpy()
    elif entry["task"] == "binary":
        y = (labels == entry["positive"]).to_numpy(int)
    else:
        y = pd.factorize(labels, sort=True)[0]
    return ArenaTable(name, entry["task"], X, y, entry["id"], entry["time"], entry["int_categories"])


def typed(table: ArenaTable) -> pd.DataFrame:
    """The table without its row ID, with its date as a date and its categories as text."""
    X = table.X.drop(columns=[table.id] if table.id else [])
    if table.time:
        X[table.time] = pd.to_datetime(X[table.time])
    return X.assign(**{name: X[name].astype("string").astype(object).where(X[name].notna()) for name in table.codes})


def for_boosters(table: ArenaTable) -> tuple[pd.DataFrame, list[str]]:
    """These take no dates, so a date is given as a number and as its calendar parts."""
    X = typed(table)
    if table.time:
        dates = X.pop(table.time)
        for part in ("year", "month", "day", "dayofweek", "hour"):
            X[f"{table.time}_{part}"] = getattr(dates.dt, part)
        X[table.time] = (dates - dates.min()).dt.total_seconds()
    categories = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    return X.assign(**{name: X[name].fillna("missing").astype(str) for name in categories}), categories


def loss(task: str, y: np.ndarray, predicted: np.ndarray) -> float:
    if task == "regression":
        return float(np.sqrt(np.mean((y - predicted) ** 2)))
    return float(-np.log(np.maximum(predicted[np.arange(len(y)), y], 1e-15)).mean())


def cpu_seconds() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def measure(contender: Contender, table: ArenaTable) -> dict[str, float]:
    """The loss, and the CPU seconds to fit and predict, as means over the held-out folds."""
    runs = []
    for fit, held in table.splits:
        started = cpu_seconds()
        predicted = contender(table, fit, held)
        runs.append({"seconds": cpu_seconds() - started, "loss": loss(table.task, table.y[held], predicted)})
    return pd.DataFrame(runs).mean().to_dict()


def result_path(contender: str, table: str) -> Path:
    return RESULTS / contender / f"{table}.json"


def record(contender: str, table: str, result: dict[str, float]) -> None:
    path = result_path(contender, table)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result))
    print(contender, table, result, file=sys.stderr, flush=True)
