"""Featuretools, and recency, frequency and value, each with CatBoost: python -m benchmarks.related_peers [TASK ...]"""

import json
import sys
import time
import warnings

import featuretools
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score, root_mean_squared_error

from benchmarks.related_tasks import DAY, RESULTS, Events, Task, all_tasks

AGGREGATES = ["count", "sum", "mean", "min", "max", "std", "last", "num_unique", "time_since_last"]


def by_featuretools(rows: pd.DataFrame, events: Events, _: Task) -> pd.DataFrame:
    known, database = pd.Index(rows.entity.unique()), featuretools.EntitySet()
    database.add_dataframe(pd.DataFrame({"entity": np.arange(len(known))}), "entities", index="entity")
    for name, table in events.items():
        table = table.assign(entity=known.get_indexer(table.entity)).query("entity >= 0").reset_index(drop=True)
        kinds = dict.fromkeys(table.select_dtypes(object), "Categorical")
        kinds |= dict.fromkeys(table.select_dtypes("number").columns.drop("entity"), "Double")
        database.add_dataframe(table, name, index="event", make_index=True, time_index="time", logical_types=kinds)
        database.add_relationship("entities", "entity", name, "entity")
    matrix, _ = featuretools.dfs(
        entityset=database,
        target_dataframe_name="entities",
        cutoff_time=pd.DataFrame({"entity": known.get_indexer(rows.entity), "time": rows.cutoff}),
        include_cutoff_time=False,
        agg_primitives=AGGREGATES,
        trans_primitives=[],
        max_depth=1,
    )
    return matrix.select_dtypes("number").astype(float).reset_index(drop=True)


def by_hand(rows: pd.DataFrame, events: Events, task: Task) -> pd.DataFrame:
    """For each table: the days since the first and last event, their number, and the chief number's sum and mean."""
    made = {}
    for name, table in events.items():
        value = table.iloc[:, 2] if pd.api.types.is_numeric_dtype(table.iloc[:, 2]) else 1.0
        table = table.assign(value=value, entity=table.entity.astype(rows.entity.dtype)).sort_values("time")
        own = table.groupby("entity")
        table = table.assign(count=own.cumcount() + 1, sum=own.value.cumsum(), first=own.time.transform("min"))
        table["time"] = table.time.astype(rows.cutoff.dtype)

        def before(days: int, table: pd.DataFrame = table) -> pd.DataFrame:
            asked = rows[["entity"]].assign(at=rows.cutoff - days * DAY)
            return pd.merge_asof(asked, table, left_on="at", right_on="time", by="entity", allow_exact_matches=False)

        now, earlier = before(0), before(3 * task.days)
        made |= {f"{name} {end}": (now["at"] - now[end]) / DAY for end in ("first", "time")}
        made |= {f"{name} {total}": now[total] for total in ("count", "sum")}
        made |= {f"{name} recent {total}": now[total] - earlier[total].fillna(0) for total in ("count", "sum")}
        made[f"{name} mean"] = now["sum"] / now["count"]
    return pd.DataFrame(made)


def figures(task: Task, features: pd.DataFrame, rows: pd.DataFrame) -> dict[str, float]:
    """Stop early on the latest fifth of the training rows, refit on all of them, and score the test rows."""
    kind = CatBoostClassifier if task.loss == "log_loss" else CatBoostRegressor
    usual, train = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}, rows.train.to_numpy()
    late = train & (rows.cutoff >= rows.cutoff[train].quantile(0.8)).to_numpy()
    stopped = kind(early_stopping_rounds=50, **usual).fit(
        features[train & ~late], rows.y[train & ~late], eval_set=(features[late], rows.y[late])
    )
    model = kind(iterations=stopped.tree_count_, learning_rate=stopped.learning_rate_, **usual)
    model, X, y = model.fit(features[train], rows.y[train]), features[~train], rows.y[~train]
    if task.loss == "log_loss":
        return {"auc": roc_auc_score(y, p := model.predict_proba(X)[:, 1]), "log_loss": log_loss(y, p)}
    return {"rmse": root_mean_squared_error(y, p := model.predict(X)), "mae": mean_absolute_error(y, p)}


def main() -> None:
    warnings.simplefilter("ignore")
    for task in (task for task in all_tasks() if task.name in sys.argv[1:] or not sys.argv[1:]):
        rows = pd.concat([task.train.assign(train=True), task.test.assign(train=False)])
        rows = rows.rename(columns={task.entity: "entity"}).sort_values("cutoff", kind="stable", ignore_index=True)
        events, results = task.events(), {}
        for name, make in {"featuretools": by_featuretools, "by_hand": by_hand}.items():
            started = time.process_time()
            features = make(rows, events, task)
            results[name] = {"seconds": time.process_time() - started, **figures(task, features, rows)}
        (RESULTS / f"{task.name}.json").write_text(json.dumps(results))
        print(task.name, results, flush=True)


if __name__ == "__main__":
    main()
