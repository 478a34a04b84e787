"""Scoring beside CatBoost, on one thread: python -m benchmarks.scoring [TABLE ...]

Both are at their defaults, fitted on the arena's training rows, and are kept in benchmarks/results/models/.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from threadpoolctl import threadpool_limits

import catleaf
from benchmarks.arena import MODELS, saved_model
from benchmarks.arena_tables import ArenaTable, for_boosters, load
from catleaf.evaluate.report.text_table import markdown_table

# Of all three tasks, narrow and wide, with dates, text and tags.
TABLES = [
    *("bank_customer_churn", "hotel_bookings", "mlc_churn", "open_payments", "talkingdata_clicks"),
    *("hpc_job_class", "splice", "ames", "bike_sharing", "movielens"),
]
ROUNDS, SINGLE_ROWS = 5, 100
Ways = dict[str, Callable[[int], object]]


def ways(X: pd.DataFrame, predict: Callable, records: list, of_record: Callable) -> Ways:
    """Each takes the round's number, so that no single row is scored twice."""
    frames = [X[at : at + 1] for at in range(ROUNDS * SINGLE_ROWS)]
    return {
        "record": lambda turn: [of_record(record) for record in records[turn : len(frames) : ROUNDS]],
        "frame": lambda turn: [predict(frame) for frame in frames[turn::ROUNDS]],
        "batch": lambda _: predict(X),
    }


def catboost_for(table: ArenaTable) -> type:
    return CatBoostRegressor if table.task == "regression" else CatBoostClassifier


def saved_catboost(table: ArenaTable) -> Path:
    if not (path := MODELS / f"{table.name}.cbm").exists():
        fit, (X, categories) = table.splits[0][0], for_boosters(table)
        model = catboost_for(table)(cat_features=categories, verbose=0, allow_writing_files=False, thread_count=1)
        model.fit(X.iloc[fit], table.y[fit]).save_model(path)
    return path


def of_catboost(table: ArenaTable) -> Ways:
    """Its quickest way for a record is a list, and its categories and dates come ready-made."""
    held, X = table.splits[0][1], for_boosters(table)[0]
    model = catboost_for(table)().load_model(saved_catboost(table))
    predict = partial(model.predict if table.task == "regression" else model.predict_proba, thread_count=1)
    return ways(X.iloc[held], predict, X.iloc[held].to_numpy(object).tolist(), predict)


def of_catleaf(table: ArenaTable, effort: int) -> Ways:
    model, X = catleaf.load(saved_model(table, effort=effort)), table.X.iloc[table.splits[0][1]]
    predict = model.predict if table.task == "regression" else model.predict_proba
    return ways(X, predict, X.to_dict("records"), lambda record: model.predict_records([record]))


def microseconds(table: ArenaTable) -> pd.Series:
    """For each row, as the median of the rounds, in which the tools take turns."""
    tools = {"effort 1": of_catleaf(table, 1), "default": of_catleaf(table, 2), "CatBoost": of_catboost(table)}
    times: dict[tuple[str, str], list[float]] = {}
    for turn in range(ROUNDS):
        for tool, way, job in ((tool, *pair) for tool, jobs in tools.items() for pair in jobs.items()):
            started = time.process_time()
            rows = len(job(turn))
            times.setdefault((way, tool), []).append(1e6 * (time.process_time() - started) / rows)
    return pd.Series({key: np.median(seconds) for key, seconds in times.items()})


def main() -> None:
    warnings.simplefilter("ignore")
    found = pd.DataFrame({name: microseconds(load(name)) for name in sys.argv[1:] or TABLES}).T
    columns = [("record", "default"), ("frame", "default"), ("batch", "effort 1"), ("batch", "default")]
    ratios = pd.DataFrame({key: found[key] / found[key[0], "CatBoost"] for key in columns})
    rows = [["µs a row (÷ CatBoost's)", "one record", "a frame of one row", "a batch, effort 1", "a batch, default"]]
    for name in found.index:
        cells = ((found[key][name], ratios[key][name]) for key in columns)
        rows.append([name, *(f"{taken:.{int(taken < 100)}f} ({ratio:.2f})" for taken, ratio in cells)])
    print(markdown_table([*rows, ["geometric mean", *(f"({ratio:.2f})" for ratio in np.exp(np.log(ratios).mean()))]]))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
