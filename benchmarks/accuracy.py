"""catleaf beside its peers, all at their defaults, on the same rows: python -m benchmarks.accuracy [TABLE ...]"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss, roc_auc_score
from skrub import tabular_pipeline
from xgboost import XGBClassifier

from benchmarks import tables
from benchmarks.tables import Benchmark
from catleaf import CatLeafClassifier
from catleaf.evaluate.report.text_table import markdown_table


def as_text(table: Benchmark) -> pd.DataFrame:
    return table.X.assign(**{name: table.X[name].astype(str).fillna("missing") for name in table.categories})


def as_categories(table: Benchmark) -> pd.DataFrame:
    return as_text(table).astype(dict.fromkeys(table.categories, "category"))


# Each gives a model, and the table in the form that this model needs. The held-out rows are shuffled, even flights'.
MODELS: dict[str, Callable[[Benchmark], tuple]] = {
    "catleaf": lambda table: (CatLeafClassifier(split="random"), table.X),
    "catleaf, effort 1": lambda table: (CatLeafClassifier(effort=1, split="random"), table.X),
    "catleaf, effort 3": lambda table: (CatLeafClassifier(effort=3, split="random"), table.X),
    "CatBoost": lambda table: (
        CatBoostClassifier(cat_features=table.categories, verbose=0, allow_writing_files=False),
        as_text(table),
    ),
    "LightGBM": lambda table: (LGBMClassifier(verbose=-1), as_categories(table)),
    "xgboost": lambda table: (XGBClassifier(enable_categorical=True), as_categories(table)),
    "skrub": lambda table: (tabular_pipeline("classifier"), as_text(table)),
}


def measure(make: Callable[[Benchmark], tuple], table: Benchmark) -> dict[str, float]:
    results = []
    for fit, held in table.splits:
        model, X = make(table)
        started = time.perf_counter()
        model.fit(X.iloc[fit], table.y[fit])
        seconds = time.perf_counter() - started
        y, p = table.y[held], model.predict_proba(X.iloc[held])[:, 1]
        results.append(
            {"loss": log_loss(y, p), "auc": roc_auc_score(y, p), "calibration": p.sum() / y.sum(), "seconds": seconds}
        )
    return pd.DataFrame(results).mean().to_dict()


def main() -> None:
    warnings.simplefilter("ignore")
    names = sys.argv[1:] or [*tables.LARGE, *tables.SMALL]
    results: dict[str, dict[str, dict[str, float]]] = {}
    for name, table in {name: tables.load(name) for name in names}.items():
        for model, make in MODELS.items():
            results.setdefault(name, {})[model] = measure(make, table)
            print(name, model, results[name][model], file=sys.stderr)
    cell = "{loss:.4f} / {auc:.4f} / {seconds:.3g} s"
    rows = [[model, *(cell.format(**results[name][model]) for name in names)] for model in MODELS]
    speedups = [results[name]["CatBoost"]["seconds"] / results[name]["catleaf"]["seconds"] for name in names]
    rows.append(["CatBoost's time ÷ ours", *(f"{ratio:.1f}" for ratio in speedups)])
    rows.append(["our calibration", *(f"{results[name]['catleaf']['calibration']:.3f}" for name in names)])
    print(markdown_table([["log loss / AUC / fit", *names], *rows]))
    print(f"\nGeometric mean of the time ratios: {np.exp(np.mean(np.log(speedups))):.1f}")


if __name__ == "__main__":
    main()
