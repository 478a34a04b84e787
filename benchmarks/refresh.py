"""Down-sampling, refreshing month by month, and the paper's three models: python -m benchmarks.refresh"""

import copy
import time

import numpy as np

from benchmarks import tables
from benchmarks.clicks import clicks
from catleaf import CatLeafClassifier
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.tasks import Scored
from catleaf.tasks.binary import BINARY

FIRST_MONTHS = 2
MODELS = {
    "leaf": {"method": "leaf"},
    "loo into xgboost": {"method": "loo", "model": "xgboost"},
    "auto": {"method": "auto", "effort": 1},
}


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def figures(model: CatLeafClassifier, X, y: np.ndarray, base_rate: float) -> dict:
    scored = Scored(BINARY, np.arange(len(y)), y, model.predict_proba(X)[:, 1], np.zeros(len(y), np.int8), None)
    return BINARY.figures(scored, base_rate, 0.5)


def down_sampling() -> list[list[str]]:
    X, new = (clicks(2_000_000, first, users=100_000, log_odds=-5.6).to_pandas() for first in (0, 2_000_000))
    y, new_y = X.pop("click").to_numpy(), new.pop("click").to_numpy()
    rows = [[f"{y.mean():.1%} positives", "negatives kept", "fit", "NE", "NE lost", "calibration"]]
    for name, options in MODELS.items():
        whole = None
        for share in 1, 0.1:
            model, seconds = timed(CatLeafClassifier(id="id", keep_negatives=share, **options).fit, X, y)
            measured = figures(model, new, new_y, y.mean())
            whole = whole or measured
            lost = f"{measured['ne'] / whole['ne'] - 1:+.2%}"
            rows.append(
                [
                    name,
                    f"{share:.0%}",
                    f"{seconds:.1f} s",
                    f"{measured['ne']:.4f}",
                    lost,
                    f"{measured['calibration']:.3f}",
                ]
            )
    return rows


def months(name: str) -> list[list[str]]:
    """Each month is scored before any model learns it. All three share one base rate, that of the earlier months."""
    table = tables.flights()
    order = np.lexsort([table.X[column] for column in ("sched_dep_time", "day", "month")])
    X, y = table.X.iloc[order], table.y[order]
    month, X = X["month"].to_numpy(), X.drop(columns=["month", "day"])  # a later date is always an unseen value

    def trained(last: int) -> CatLeafClassifier:
        return CatLeafClassifier(categorical=table.codes, **MODELS[name]).fit(X[month <= last], y[month <= last])

    frozen = retrained = trained(FIRST_MONTHS)
    refreshed, results = copy.deepcopy(frozen), []
    for now in range(FIRST_MONTHS + 1, 13):
        rows = X[month == now], y[month == now]
        losses = [figures(model, *rows, y[month < now].mean())["ne"] for model in (frozen, refreshed, retrained)]
        (_, refreshing), (retrained, retraining) = timed(refreshed.partial_fit, *rows), timed(trained, now)
        results.append([*losses, refreshing, retraining])
    by_model = np.column_stack([np.transpose(results), np.mean(results, axis=0)])
    costs = ["0 s", *(f"{seconds:.1f} s" for seconds in by_model[3:, -1])]
    return [
        [f"{name}, {kind}", *(f"{ne:.3f}" for ne in losses), cost]
        for kind, losses, cost in zip(("frozen", "refreshed", "retrained"), by_model, costs, strict=False)
    ]


def three_models() -> list[list[str]]:
    table = tables.flights()
    (fit, held), trees = table.splits[0], {"n_estimators": 200, "categorical": table.codes}
    models = {
        "trees alone": {"method": "none", "model": "xgboost", **trees},
        "logistic regression alone": {"method": "none", "model": "logistic", **trees},
        "both": {"method": "leaf", **trees},
    }
    fitted = {
        name: CatLeafClassifier(split="random", **options).fit(table.X.iloc[fit], table.y[fit])
        for name, options in models.items()
    }
    ne = {
        name: figures(model, table.X.iloc[held], table.y[held], table.y[fit].mean())["ne"]
        for name, model in fitted.items()
    }
    return [["flights", "NE", "relative to trees alone"]] + [
        [name, f"{value:.4f}", f"{value / ne['trees alone']:.2%}"] for name, value in ne.items()
    ]


if __name__ == "__main__":
    heading = ["NE in month", *map(str, range(FIRST_MONTHS + 1, 13)), "mean", "cost a month"]
    print(markdown_table(three_models()), end="\n\n", flush=True)
    print(markdown_table([heading, *(row for name in MODELS for row in months(name))]), end="\n\n", flush=True)
    print(markdown_table(down_sampling()))
