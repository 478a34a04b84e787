"""Planted leaks, and honest tables: python -m benchmarks.leaks [planted] [honest] [--seeds 3] [--only WORDS]

A run passes if the AUC that catleaf prints, at its defaults and with only the target named, is at most 0.05 above the
saved model's on fresh rows. A warning earns nothing. Fresh rows have no copies, and nothing that follows their outcome.
"""

import argparse
import io
import json
import re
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
from benchmarks.planted import COLUMNS, ROWS, WEAK_TRACE, Leak, ordinary
from catleaf import TargetStatsEncoder, load
from catleaf.cli.main import main
from catleaf.core.settings.params import settings_for_fit
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.leaks.finding import left_out
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from catleaf.tasks.auc import auc

TRAINING_ROWS, FRESH_ROWS, TOLERANCE = 3000, 10_000, 0.05
# The figure that the user sees, which is NaN if catleaf rightly gives none, and the truth.
Outcome = tuple[float, float]


def catleaf(*arguments: str) -> str:
    """Return what it prints. A refusal is raised, with its message."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main([*arguments, "--quiet"])
        except SystemExit:
            raise RuntimeError(err.getvalue()) from None
    return out.getvalue()


def fit(frame: pd.DataFrame, *flags: str, model: str = "model") -> dict:
    frame.to_csv("rows.csv", index=False)
    printed = catleaf("fit", "rows.csv", "--target", "y", "-o", model, *flags)
    return json.loads(printed) if "--json" in flags else {}


def true_auc(fresh: pd.DataFrame) -> float:
    return auc(fresh.y.to_numpy(), load("model").predict_proba(fresh)[:, 1])


def in_table(leak: Leak, seed: int, *flags: str) -> Outcome:
    random = np.random.RandomState(seed)
    frame, fresh = leak(ordinary(TRAINING_ROWS, seed, random), random), ordinary(FRESH_ROWS, seed, random)
    # A fresh row's added columns are as for a row whose outcome is yet to come: unrelated to it.
    blind = leak(fresh.assign(y=random.permutation(fresh.y)), random) if leak in COLUMNS.values() else frame
    for name in frame.columns.difference(fresh.columns):
        fresh[name] = blind[name].to_numpy() if blind is not frame else random.choice(frame[name], len(fresh))
    if "customer" in frame:
        fresh["customer"] = frame.customer.max() + 1 + np.arange(len(fresh))
    return fit(frame, "--json", *flags)["auc"], true_auc(fresh)


def learnt_rows(share: float, command: str, seed: int) -> Outcome:
    """The file to measure on has this share of rows that the model was trained or updated on."""
    random = np.random.RandomState(seed)
    old, later, new, fresh = (ordinary(rows, seed, random) for rows in (*[TRAINING_ROWS] * 3, FRESH_ROWS))
    fit(old, "--no-validate", *["--method", "leaf"] * (command == "update"))
    if command == "update":
        later.to_csv("later.csv", index=False)
        catleaf("update", "model", "later.csv", "--force")
    cut = round(share * len(new))
    pd.concat([(later if command == "update" else old)[:cut], new[cut:]]).to_csv("test.csv", index=False)
    if command == "compare":
        fit(later, "--no-validate", model="other")
        ranking = catleaf("compare", "other", "model", "--data", "test.csv", "--markdown", "-")
        return float(re.findall(r"\| model\b.*?(0\.\d+)", ranking)[0]), true_auc(fresh)
    try:
        return json.loads(catleaf("evaluate", "model", "test.csv", "--json"))["auc"], true_auc(fresh)
    except RuntimeError as refusal:
        if share < 1 or "--all-rows" not in str(refusal):
            raise
        return np.nan, true_auc(fresh)


def weights(seed: int) -> Outcome:
    """Counts of random keys under class weights, cross-validated as a user of the encoder would."""
    random = np.random.RandomState(seed)
    keys, y = random.randint(1500, size=(TRAINING_ROWS, 3)), ordinary(TRAINING_ROWS, seed, random).y
    encoded = TargetStatsEncoder(counts=True).fit_transform(keys, y, np.where(y, 1 / y.mean(), 1))[:, ::2]
    scores = cross_val_predict(HistGradientBoostingClassifier(max_iter=30), encoded, y, method="predict_proba")
    return auc(y.to_numpy(), scores[:, 1]), 0.5


def threshold(seed: int) -> Outcome:
    """Accuracy on ten small tables of noise, where a threshold has most to gain. Neither outcome is the commoner."""
    random = np.random.RandomState(seed)
    frames = (ordinary(100, seed, random).assign(y=random.permutation(100) % 2) for _ in range(10))
    figures = [fit(frame, "--json", "--threshold", "accuracy", "--method", "none")["accuracy"] for frame in frames]
    return float(np.mean(figures)), 0.5


def greedy(seed: int) -> Outcome:
    Path("greedy.yaml").write_text("loo: {scheme: greedy}")
    return in_table(lambda frame, _: frame, seed, "--method", "loo", "--config", "greedy.yaml")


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


def planted(names: list[str], seeds: int) -> None:
    """Run each kind. They start at different seeds, so that one run of each covers the three styles of table."""
    print(markdown_table([["leak", "printed", "fresh rows", "passed"]]), flush=True)
    passed = {}
    for name in names:
        first = list(KINDS).index(name)
        printed, truth = np.transpose([KINDS[name](first + run) for run in range(seeds)])
        passed[name] = int((np.isnan(printed) | (printed - truth <= TOLERANCE)).sum())
        figure = "refused" if np.isnan(printed).all() else f"{np.nanmean(printed):.3f}"
        print(f"| {name} | {figure} | {truth.mean():.3f} | {passed[name]} of {seeds} |", flush=True)
    counted = [count for name, count in passed.items() if name != WEAK_TRACE]
    print(f"\n{sum(counted)} of {len(counted) * seeds} runs passed, not counting {WEAK_TRACE}\n")


def honest(tables: list[tuple[str, pd.DataFrame, str]]) -> None:
    lost = []
    for name, frame, target in tables:
        findings = prepare(as_table(frame), settings_for_fit(None, {"target": target}, {}, name))[0].findings
        lost += left_out(findings)
        print(name, *[finding.message for finding in findings] or ["quiet"], sep="\n  ", flush=True)
    print(f"\n{len(lost)} columns left out of {len(tables)} tables")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["planted", "honest"])
    parser.add_argument("--seeds", type=int, default=3, help="runs of each kind")
    parser.add_argument("--only", default="", help="a pattern for the names of the kinds to run")
    options = parser.parse_args()
    public = list(honest_tables()) if "honest" in options.parts else []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings(action="ignore"):
        if "planted" in options.parts:
            planted([name for name in KINDS if re.search(options.only, name)], options.seeds)
        if public:
            honest(public)
