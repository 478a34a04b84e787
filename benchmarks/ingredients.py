"""What each ingredient of the automatic model contributes: python -m benchmarks.ingredients [TABLE ...]

Each row leaves one ingredient out, or adds one that was left out, and gives the change in log loss.
Only training rows are used, so these figures may guide the design without touching the held-out ones.
"""

import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks import tables
from benchmarks.accuracy import measure
from catleaf import CatLeafClassifier
from catleaf.features import automatic as automatic_features
from catleaf.features.encoder import Inputs
from catleaf.learners.logistic import Linear
from catleaf.model import automatic
from catleaf.prepare import preparer
from catleaf.report.text_table import markdown_table
from catleaf.settings.effort import EFFORTS
from catleaf.solver.leaf_weights import loss_on_leaves
from catleaf.solver.newton import Problem
from catleaf.solver.penalty import choose_penalty
from catleaf.tasks.binary import BINARY
from catleaf.trees.ensemble import Ensemble

_stop_early = automatic._stop_early


def with_effort(**changes: float) -> AbstractContextManager:
    return patch.dict(EFFORTS, {2: replace(EFFORTS[2], **changes)})


def stop_then_reweight(encoding, parameters):
    """Refit the trial boosters' leaves as the leaf method does, with the penalty that validates best."""
    stopped, problems, valid = _stop_early(encoding, parameters), [], []
    ensembles = [Ensemble.of(booster, "logit") for booster in stopped.boosters]
    for trees, trial in zip(ensembles, encoding.trials, strict=True):
        fit, held = (
            loss_on_leaves(
                BINARY, trees, replace(rows, leaves=trees.leaves(Inputs(encoding.encoder, rows.matrix).for_trees()))
            )
            for rows in (trial.fit, trial.valid)
        )
        problems.append(Problem(fit, np.append(trees.leaf_values, trees.intercept)))
        valid.append(held)
    if c := choose_penalty(problems, valid, (0, 0.001, 0.003, 0.01, 0.03, 0.1)).c:
        solutions = [problem.solve(c) for problem in problems]
        stopped.boosters = [
            trees.with_leaf_values(b[:-1], b[-1]).booster for trees, b in zip(ensembles, solutions, strict=True)
        ]
    return stopped


CHANGES: dict[str, tuple[AbstractContextManager, dict]] = {
    "without screened keys": (with_effort(keys=0), {}),
    "without the block of large-category combinations": (with_effort(crosses=0), {}),
    "without counts": (nullcontext(), {"loo": {"counts": False}}),
    "without finding integer codes": (patch.object(automatic_features, "looks_like_codes", lambda *_: False), {}),
    "without parts of structured text": (patch.object(preparer, "structured_parts", lambda *_: {}), {}),
    "without further boosters": (with_effort(boosters=1), {}),
    "without the logistic blend": (patch.object(Linear, "candidate", lambda *_: None), {}),
    "with re-weighted leaves": (patch.object(automatic, "_stop_early", stop_then_reweight), {}),
}


def training_rows_only(table: tables.Benchmark) -> tables.Benchmark:
    rows = table.splits[0][0]
    inner = [
        (rows[fit], rows[held])
        for fit, held in StratifiedKFold(5, shuffle=True, random_state=1).split(rows, table.y[rows])
    ]
    return replace(table, splits=inner[: 1 if len(rows) > 100_000 else 2 if len(rows) > 10_000 else 5])


def main() -> None:
    warnings.simplefilter("ignore")
    loaded = {name: training_rows_only(tables.load(name)) for name in sys.argv[1:] or (*tables.LARGE, *tables.SMALL)}

    def losses(config: dict) -> np.ndarray:
        model = CatLeafClassifier(config=config, split="random")
        return np.array([measure(lambda one: (model, one.X), table)["loss"] for table in loaded.values()])

    whole = losses({})
    rows = [["log loss of the whole model", *(f"{loss:.4f}" for loss in whole)]]
    for name, (change, config) in CHANGES.items():
        with change:
            rows.append([name, *(f"{ratio - 1:+.2%}" for ratio in losses(config) / whole)])
    print(markdown_table([["", *loaded], *rows]))


if __name__ == "__main__":
    main()
