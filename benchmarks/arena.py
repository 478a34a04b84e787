"""catleaf on the arena, beside the peers' results: python -m benchmarks.arena [EFFORT ...]

Run benchmarks.arena_peers first, in its own environment. A result that is already in benchmarks/results/ is kept.
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.arena_tables import RESULTS, ArenaTable, index, load, measure, record, result_path
from catleaf import CatLeafClassifier, CatLeafRegressor, save
from catleaf.evaluate.report.text_table import markdown_table

PEERS = ["AutoGluon", "CatBoost", "LightGBM", "skrub"]
DEFAULT = "effort 2"
MODELS = RESULTS.with_name("models")
PLOT = Path("docs/arena.png")


def fitted(table: ArenaTable, fit: np.ndarray, **arguments):
    """It is told the row ID, and that the rows are shuffled."""
    kind = CatLeafRegressor if table.task == "regression" else CatLeafClassifier
    return kind(id=table.id, split="random", **arguments).fit(table.X.iloc[fit], table.y[fit])


def saved_model(table: ArenaTable, fit: np.ndarray | None = None, label: str = "", **arguments) -> Path:
    """On the training rows unless told. It is fitted once for all benchmarks; `label` tells variants apart."""
    if not (path := MODELS / f"{table.name}.{arguments.get('effort', 2)}{label}.catleaf").exists():
        save(fitted(table, table.splits[0][0] if fit is None else fit, validate=False, **arguments), path)
    return path


def predicted(model, table: ArenaTable, held: np.ndarray) -> np.ndarray:
    return (model.predict if table.task == "regression" else model.predict_proba)(table.X.iloc[held])


def run(table: ArenaTable, effort: int) -> dict[str, float]:
    models = []

    def catleaf(table: ArenaTable, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
        models.append(fitted(table, fit, effort=effort))
        return predicted(models[-1], table, held)

    result = measure(catleaf, table)
    if table.task == "regression":
        each = [
            (table.y[held], *np.transpose(model.predict_interval(table.X.iloc[held], 0.9)))
            for model, (_, held) in zip(models, table.splits, strict=True)
        ]
        result["coverage"] = float(np.mean([np.mean((low <= y) & (y <= high)) for y, low, high in each]))
    return result


def results() -> pd.DataFrame:
    """One row for each table, and a column for each figure and contender."""
    found = {(path.parent.name, path.stem): json.loads(path.read_text()) for path in RESULTS.glob("*/*.json")}
    return pd.DataFrame(found).T.unstack(0).reindex(list(index()))


def mean_ratio(figures: pd.DataFrame, tool: str, other: str) -> float:
    """Geometric, over the tables that both have."""
    return float(np.exp(np.log(figures[tool] / figures[other]).mean()))


def show(found: pd.DataFrame, parts: dict[str, list[str]]) -> None:
    rows = [["loss (CPU seconds)", "catleaf", *PEERS, "ours ÷ best peer's"]]
    for name, row in found.iterrows():
        cells = [
            f"{row.loss[tool]:#.5g} ({float(f'{row.seconds[tool]:.3g}'):,g})".replace(". ", " ")
            for tool in (DEFAULT, *PEERS)
        ]
        cells = ["" if "nan" in cell else cell for cell in cells]
        rows.append([name, *cells, f"{row.loss[DEFAULT] / row.loss[PEERS].min():.3f}"])
    print(markdown_table(rows), end="\n\n")
    rows = [["geometric mean (tables)", "loss ÷ AutoGluon's", "÷ CatBoost's", "time ÷ AutoGluon's", "÷ CatBoost's"]]
    for title, names in parts.items():
        each = [(found[measure].loc[names], peer) for measure in ("loss", "seconds") for peer in PEERS[:2]]
        rows.append(
            [title, *(f"{mean_ratio(figures, DEFAULT, peer):.3f} ({figures[peer].count()})" for figures, peer in each)]
        )
    print(markdown_table(rows), end="\n\n")
    rows = [["against the default", "tables", "loss", "time"]]
    for effort in (tool for tool in found.loss if tool not in (*PEERS, DEFAULT)):
        ratios = (f"{mean_ratio(found[measure], effort, DEFAULT):.3f}" for measure in ("loss", "seconds"))
        rows.append([effort, str(found.loss[effort].count()), *ratios])
    print(markdown_table(rows), end="\n\n")
    print("90% intervals cover:", found.coverage[DEFAULT].dropna().round(3).to_dict())


def plot(found: pd.DataFrame) -> None:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    panels = {"tables": found.loss[PEERS].dropna().index, "of them, with the higher efforts": found.loss.dropna().index}
    for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        seconds, loss = (
            partial(mean_ratio, found[measure].loc[names], other="AutoGluon") for measure in ("seconds", "loss")
        )
        points = {tool: (seconds(tool), loss(tool)) for tool in sorted(found.loss.loc[names].dropna(axis=1))}
        axes.plot(*np.transpose([points[point] for point in points if point not in PEERS]), "o-", color="#15803d")
        axes.plot(*np.transpose([points[peer] for peer in PEERS]), "s", color="#475569")
        for name, point in points.items():
            axes.annotate(name, point, xytext=(0, 7 if name in PEERS else -14), textcoords="offset points", ha="center")
        axes.set(
            title=f"{len(names)} {title}", xscale="log", xlabel="CPU time ÷ AutoGluon's", ylabel="loss ÷ AutoGluon's"
        )
        axes.margins(0.12)
        axes.grid(alpha=0.3)
    figure.suptitle("catleaf (green) and its peers, as geometric means. Lower left is better.")
    figure.savefig(PLOT, dpi=90)


def main() -> None:
    warnings.simplefilter("ignore")
    # Imports and numba's first load belong to no table.
    fitted(first := load("mlc_churn"), first.splits[0][0], effort=1)
    for effort in map(int, sys.argv[1:] or ["1", "2", "3"]):
        for name in (name for name in index() if not result_path(f"effort {effort}", name).exists()):
            with threadpool_limits(1):
                record(f"effort {effort}", name, run(load(name), effort))
    report()


def report() -> None:
    found, tasks = results(), pd.Series({name: entry["task"] for name, entry in index().items()})
    # Where AutoGluon fails outright, the mean says more about that than about catleaf.
    failed = found.loss.AutoGluon > 1.1 * found.loss.min(axis=1)
    print("AutoGluon is over 10% behind on:", list(found.index[failed]), end="\n\n")
    parts = {
        "all": list(found.index),
        "where AutoGluon is within 10% of the best": list(found.index[~failed]),
        "two outcomes": list(tasks.index[tasks == "binary"]),
        "several classes and numbers": list(tasks.index[tasks != "binary"]),
        "the same, where AutoGluon is within 10%": list(found.index[~failed & (tasks != "binary")]),
    }
    show(found, parts)
    plot(found[~failed])


if __name__ == "__main__":
    main()
