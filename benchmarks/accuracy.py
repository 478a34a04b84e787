"""catleaf beside its peers, all at their defaults, on the same rows: python -m benchmarks.accuracy [TABLE ...]"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from sklearn.metrics import log_loss, roc_auc_score
from skrub import tabular_pipeline
from xgboost import XGBClassifier

from benchmarks import tables
from benchmarks.tables import Benchmark
from catleaf import CatLeafClassifier
from catleaf.report.text_table import markdown_table

PLOT = Path("docs/accuracy.png")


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


def plot(results: dict[str, dict[str, dict[str, float]]]) -> None:
    figure = Figure(figsize=(11, 6.4), layout="constrained")
    panels = figure.subplots(2, 3).ravel()
    for axes, (name, by_model) in zip(panels, results.items(), strict=False):
        ours = sorted((one["seconds"], one["loss"]) for model, one in by_model.items() if model.startswith("catleaf"))
        axes.plot(*zip(*ours, strict=True), "o-", color="#15803d", label="catleaf, effort 1 to 3")
        for model, marker in zip(list(MODELS)[3:], "sD^v", strict=True):
            axes.plot(by_model[model]["seconds"], by_model[model]["loss"], marker, label=model)
        axes.set(title=name, xscale="log", xlabel="seconds to fit", ylabel="held-out log loss")
        axes.grid(alpha=0.3)
    panels[-1].axis("off")
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False, title="Lower left is better")
    figure.savefig(PLOT, dpi=90)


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
    if not sys.argv[1:]:
        plot(results)


if __name__ == "__main__":
    main()
