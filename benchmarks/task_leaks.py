"""Leaks in the arena's tables of several classes and of a number: python -m benchmarks.task_leaks

3,000 rows of each table get one leaking column at a time. It is missed unless it, and no other, is left out.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.arena_tables import index
from catleaf.core.settings.params import settings_for_fit
from catleaf.leaks.finding import left_out
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table

ROWS = 3000
# From the outcomes, a number between 0 and 1 for each row, and a key that about five rows share.
Leak = Callable[[pd.Series, pd.Series, pd.Series], pd.Series]


def is_second(y: pd.Series) -> pd.Series:
    return y == y.value_counts().index[1]


LEAKS: dict[str, dict[str, Leak]] = {
    "multiclass": {
        "renamed, with slips": lambda y, draw, key: ("as " + y).mask(draw < 0.03, "other"),
        "for a third of the rows": lambda y, draw, key: y.where(draw < 0.33),
        "high for one class": lambda y, draw, key: 5 * is_second(y) + draw,
        "filled in for one class": lambda y, draw, key: draw.where(is_second(y) & (draw < 0.7)),
        "a key's rate": lambda y, draw, key: is_second(y).groupby(key).transform("mean"),
    },
    "regression": {
        "another unit, with noise": lambda y, draw, key: y * (0.9 + 0.02 * draw),
        "for a third of the rows": lambda y, draw, key: y.where(draw < 0.33),
        "named ranges": lambda y, draw, key: pd.qcut(y, 4, duplicates="drop").astype(str),
        "missing when high": lambda y, draw, key: draw.where(y < y.quantile(0.8)),
        "a key's mean": lambda y, draw, key: y.groupby(key).transform("mean"),
    },
}


def columns_left_out(frame: pd.DataFrame, about: dict) -> list[str]:
    settings = settings_for_fit(None, {name: about[name] for name in ("target", "task", "id")}, {}, about["name"])
    with warnings.catch_warnings(action="ignore"):
        return left_out(prepare(as_table(frame), settings)[0].findings)


def missed(frame: pd.DataFrame, about: dict) -> list[str]:
    random, frame = np.random.RandomState(0), frame.sample(frac=1, random_state=0)[:ROWS].sort_index()
    y = frame[about["target"]].astype(float if about["task"] == "regression" else str)
    draw, key = (
        pd.Series(values, y.index) for values in (random.rand(len(y)), random.randint(len(y) // 5, size=len(y)))
    )
    frame["branch"] = "b" + key.astype(str)
    return [
        name
        for name, leak in LEAKS[about["task"]].items()
        if columns_left_out(frame.assign(leak=leak(y, draw, key)), about) != ["leak"]
    ]


if __name__ == "__main__":
    for name, about in index().items():
        if about["task"] in LEAKS:
            table = pd.read_csv(about["path"], dtype=str, keep_default_na=False)
            print(f"{name}: missed {missed(table, about) or 'none'}", flush=True)
