"""Whether the printed figure holds on a log's later rows, and what history adds: python -m benchmarks.event_logs

Name logs to run fewer. catleaf runs as a user would run it, through its command line.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from benchmarks import logs
from benchmarks.logs import LOGS, Log
from benchmarks.tables import data_file
from catleaf.evaluate.report.text_table import markdown_table


def catleaf(*arguments: object) -> str:
    command = [sys.executable, "-m", "catleaf", *map(str, arguments), "--quiet"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def ours(log: Log, with_history: bool) -> tuple[float, np.ndarray]:
    """The printed AUC, and the later rows' probabilities."""
    flags = ["--id", log.id] if log.id else []
    if with_history:
        flags += ["--time", log.time, "--entity", *log.entities, "--label-delay", log.delay]
    with tempfile.TemporaryDirectory() as folder:
        early, late, model, scores = (Path(folder, name) for name in ("a.parquet", "b.parquet", "model", "c.parquet"))
        log.X.assign(y=log.y)[~log.later].to_parquet(early, index=False)
        log.X.assign(y=log.y)[log.later].to_parquet(late, index=False)
        printed = json.loads(catleaf("fit", early, "--target", "y", "--json", "-o", model, *flags))["auc"]
        catleaf("predict", model, late, "-o", scores, *(["--history", late] if with_history else []))
        return printed, pd.read_parquet(scores).probability.to_numpy()


def catboost(log: Log) -> np.ndarray:
    X, times = log.X.drop(columns=[log.time, *filter(None, [log.id])]), log.X[log.time].dt
    categories = [name for name in X if name in log.codes or not pd.api.types.is_numeric_dtype(X[name])]
    X = X.assign(**{name: X[name].astype(str).fillna("missing") for name in categories})
    X = X.assign(_day=(log.X[log.time] - log.X[log.time].min()).dt.days, _weekday=times.day_of_week, _hour=times.hour)
    model = CatBoostClassifier(400, cat_features=categories, verbose=0, allow_writing_files=False)
    return model.fit(X[~log.later], log.y[~log.later]).predict_proba(X[log.later])[:, 1]


def main() -> None:
    rows = [["log", "model", "AUC printed", "AUC later", "log loss later"]]
    handbook = [["the handbook's test", "AUC", "average precision"]]
    for name in sys.argv[1:] or LOGS:
        # Fraud runs on for a second week, which is the handbook's test.
        log = logs.fraud("2018-08-15") if name == "fraud" else LOGS[name]()
        y, X = log.y[log.later], log.X[log.later]
        scored = (X[log.time] < "2018-08-08").to_numpy() if name == "fraud" else slice(None)
        runs = {"catleaf": ours(log, False), "with history": ours(log, True), "CatBoost": (None, catboost(log))}
        for model, (printed, p) in runs.items():
            later = f"{roc_auc_score(y[scored], p[scored]):.3f}", f"{log_loss(y[scored], p[scored]):.4f}"
            rows.append([name, model, f"{printed:.3f}" if printed else "", *later])
            print(*rows[-1], file=sys.stderr)
            if name == "fraud":
                test = X[log.id].isin(np.loadtxt(data_file("fraud/test_ids.txt"), int)).to_numpy()
                figures = (measure(y[test], p[test]) for measure in (roc_auc_score, average_precision_score))
                handbook.append([model, *(f"{figure:.3f}" for figure in figures)])
    print(markdown_table(rows), markdown_table(handbook) if handbook[1:] else "", sep="\n\n")


if __name__ == "__main__":
    main()
