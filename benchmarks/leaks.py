"""Planted leaks, and false alarms on honest tables: python -m benchmarks.leaks [planted] [honest]

A leak is named if a warning names it. It is prevented if the printed figure is at most 0.03 above the saved model's
on fresh rows, or has that within its interval. Fresh rows have no copies, and nothing that follows their outcome.
"""

import io
import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

from benchmarks.honest import honest_tables
from benchmarks.planted import COLUMNS, ROWS, Leak, ordinary
from catleaf import CatLeafClassifier, TargetStatsEncoder, load
from catleaf.cli.main import main
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.tasks.auc import auc, auc_estimate

SEEDS, TRAINING_ROWS, FRESH_ROWS, TOLERANCE = (0, 1, 2), 3000, 10_000, 0.03
# Whether a warning named the leak, the figure that the user sees, how low its interval reaches, and the truth.
Outcome = tuple[bool, float, float, float]


def catleaf(*arguments: str) -> tuple[str, str]:
    """What it prints, and its warnings."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err, warnings.catch_warnings():
        warnings.simplefilter("always")
        main([*arguments, "--quiet"])
    return out.getvalue(), err.getvalue()


def fit(frame: pd.DataFrame, *flags: str, model: str = "model") -> tuple[dict, str]:
    frame.to_csv("rows.csv", index=False)
    out, said = catleaf("fit", "rows.csv", "--target", "y", "--positive", "1", "--effort", "1", "-o", model, *flags)
    return json.loads(out or "{}"), said


def true_auc(fresh: pd.DataFrame, model: str = "model") -> float:
    with warnings.catch_warnings(action="ignore"):
        return auc(fresh.y.to_numpy(), load(model).predict_proba(fresh)[:, 1])


def in_table(leak: Leak, seed: int) -> Outcome:
    random = np.random.RandomState(seed)
    frame, fresh = leak(ordinary(TRAINING_ROWS, seed, random), random), ordinary(FRESH_ROWS, seed, random)
    # A fresh row's added columns are as for a row whose outcome is yet to come: unrelated to it.
    blind = leak(fresh.assign(y=random.permutation(fresh.y)), random) if leak in COLUMNS.values() else frame
    for name in frame.columns.difference(fresh.columns):
        fresh[name] = blind[name].to_numpy() if blind is not frame else random.choice(frame[name], len(fresh))
    figures, said = fit(frame, "--json", *["--id", "customer"] * ("customer" in frame))
    named = "Possible leak" in said and ("'leak" in said if "leak" in frame else "cop" in said or "digits" in said)
    return named, figures["auc"], figures["auc_low"], true_auc(fresh)


def learnt_rows(share: float, command: str, seed: int) -> Outcome:
    """The file to measure on has this share of rows that the model was trained or updated on."""
    random = np.random.RandomState(seed)
    old, later, new, fresh = (ordinary(rows, seed, random) for rows in (1000, 1000, 1000, FRESH_ROWS))
    fit(old, "--no-validate", "--method", "leaf")
    if command == "update":
        later.to_csv("later.csv", index=False)
        catleaf("update", "model", "later.csv", "--force")
    cut = round(share * len(new))
    pd.concat([(later if command == "update" else old)[:cut], new[cut:]]).to_csv("test.csv", index=False)
    out, said = catleaf("evaluate", "model", "test.csv", "--json")
    if command == "compare":
        fit(later, "--no-validate", "--method", "leaf", model="other")
        said = catleaf("compare", "other", "model", "--data", "test.csv")[1]
    return "model was trained on" in said, json.loads(out)["auc"], json.loads(out)["auc_low"], true_auc(fresh)


def weights(seed: int) -> Outcome:
    """Counts of random keys under class weights, cross-validated as a user of the encoder would."""
    random = np.random.RandomState(seed)
    keys, y = random.randint(1500, size=(TRAINING_ROWS, 3)), ordinary(TRAINING_ROWS, seed, random).y
    encoded = TargetStatsEncoder(counts=True).fit_transform(keys, y, np.where(y, 1 / y.mean(), 1))[:, ::2]
    scores = cross_val_predict(HistGradientBoostingClassifier(max_iter=30), encoded, y, method="predict_proba")
    estimate = auc_estimate(y.to_numpy(), scores[:, 1])
    return False, estimate.value, estimate.interval()[0], 0.5


def threshold(seed: int) -> Outcome:
    """Accuracy on ten small tables of noise, where a threshold has most to gain. Neither outcome is the commoner."""
    random, figures = np.random.RandomState(seed), []
    Path("goal.yaml").write_text("train: {threshold: accuracy}")
    for _ in range(10):
        frame = ordinary(100, seed, random).assign(y=random.permutation(100) % 2)
        figures.append(fit(frame, "--json", "--config", "goal.yaml", "--method", "none")[0]["accuracy"])
    return False, float(np.mean(figures)), float(np.mean(figures)) - 1.96 * 0.5 / 1000**0.5, 0.5


def greedy(seed: int) -> Outcome:
    random = np.random.RandomState(seed)
    frame, fresh = (ordinary(rows, seed, random) for rows in (TRAINING_ROWS, FRESH_ROWS))
    with warnings.catch_warnings(action="ignore"):
        model = CatLeafClassifier("loo", config={"loo": {"scheme": "greedy"}}).fit(frame.drop(columns="y"), frame.y)
    figure = model._model.train_auc
    return bool(model.leaks_), figure, figure, auc(fresh.y.to_numpy(), model.predict_proba(fresh)[:, 1])


KINDS: dict[str, Callable[[int], Outcome]] = {
    name: partial(in_table, leak) for name, leak in (COLUMNS | ROWS).items()
} | {
    "`evaluate` on the training rows": partial(learnt_rows, 1, "evaluate"),
    "`evaluate` on a third of them": partial(learnt_rows, 0.33, "evaluate"),
    "`evaluate` on rows of an update": partial(learnt_rows, 0.5, "update"),
    "`compare` on one model's rows": partial(learnt_rows, 0.5, "compare"),
    "class weights in counts": weights,
    "a threshold chosen for accuracy": threshold,
    "greedy target statistics": greedy,
}


def planted() -> None:
    print(markdown_table([["leak", "printed", "fresh rows", "named", "prevented", "missed"]]), flush=True)
    missed = 0
    for name, kind in KINDS.items():
        named, figure, low, truth = np.transpose([kind(seed) for seed in SEEDS])
        prevented = (figure - truth <= TOLERANCE) | (low <= truth)
        counts = [int(marks.sum()) for marks in (named, prevented, (named == 0) & ~prevented)]
        missed += counts[-1]
        print(
            "|", " | ".join([name, f"{figure.mean():.3f}", f"{truth.mean():.3f}", *map(str, counts)]), "|", flush=True
        )
    runs = len(KINDS) * len(SEEDS)
    print(f"\n{runs - missed} of {runs} ({1 - missed / runs:.1%}) prevented or named, of {len(KINDS)} kinds\n")


def honest(tables: list[tuple[str, pd.DataFrame, str | None]]) -> None:
    alarms = []
    for name, frame, row_id in tables:
        flags = ["--no-validate", *(["--id", row_id] if row_id else [])]
        said = fit(frame.rename(columns={"y": "y_", "outcome": "y"}), *flags)[1]
        alarms.append([line for line in said.splitlines() if "Possible leak" in line])
        print(name, *alarms[-1] or ["quiet"], sep="\n  ", flush=True)
    print(f"\nfalse alarms on {sum(map(bool, alarms))} of {len(alarms)} tables")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["planted", "honest"]
    public = list(honest_tables()) if "honest" in parts else []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if "planted" in parts:
            planted()
        if public:
            honest(public)
