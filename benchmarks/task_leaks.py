"""The audit on the arena's tables of several classes and of a number: python -m benchmarks.task_leaks

Each table is audited as it is, and then 3,000 of its rows with one leaking column at a time.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.arena_tables import index
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.audit.checks import audit
from catleaf.features.encoding import encode
from catleaf.leaks.finding import Finding
from catleaf.model.preparation import prepare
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


def findings(frame: pd.DataFrame, about: dict, method: str) -> list[Finding]:
    data = {name: about[name] for name in ("target", "task", "id")}
    sections = {"encode": {"method": method}, "train": {"model": "tree"}, "split": {"by": "auto"}}
    settings = Settings.model_validate({"dataset": "d", "datasets": {"d": data}, **sections})
    with warnings.catch_warnings(action="ignore"):
        preparation, training, _ = prepare(as_table(frame), settings)
        return audit(preparation, training, encode(training, settings, method == "loo"), None, settings)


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
        if not any(
            "leak" in finding.columns for finding in findings(frame.assign(leak=leak(y, draw, key)), about, "none")
        )
    ]


if __name__ == "__main__":
    for name, about in index().items():
        if about["task"] in LEAKS:
            table = pd.read_csv(about["path"], dtype=str, keep_default_na=False)
            alarms = [finding.message for finding in findings(table, about, "loo")]
            print(f"{name}: missed {missed(table, about) or 'none'}", *alarms or ["quiet"], sep="\n  ", flush=True)
