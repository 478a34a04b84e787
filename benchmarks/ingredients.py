"""What each ingredient of the automatic model contributes: python -m benchmarks.ingredients [TABLE ...]

Each row leaves one ingredient out, adds one that was left out, or spoils the table, and gives the change in the loss.
Only the arena's training rows are used, so these figures may guide the design without touching the held-out ones.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from benchmarks.arena import fitted, predicted
from benchmarks.arena_tables import ArenaTable, load, loss
from catleaf.core.settings.effort import EFFORTS
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.features import automatic as automatic_features
from catleaf.features.basis import expanded, fit_curves
from catleaf.features.blocks.text import Text
from catleaf.features.encoder import Inputs
from catleaf.learners import Candidate
from catleaf.learners.logistic import Linear
from catleaf.learners.solvers.leaf_weights import loss_on_leaves
from catleaf.learners.solvers.newton import Problem, RowsLoss, SparseDesign, scores
from catleaf.learners.solvers.penalty import choose_penalty
from catleaf.model import automatic
from catleaf.model.blend import LEARNERS
from catleaf.trees.ensemble import Ensemble

# Nine quick ones, of all three tasks.
TABLES = [
    *("bank_customer_churn", "heloc", "marketing_campaign", "mlc_churn", "open_payments"),
    *("student_answers", "hpc_job_class", "splice", "movielens"),
]
NOISE_COLUMNS = 50
_stop_early = automatic._stop_early


class Splines:
    """An additive model on the network's inputs, offered to the blend like any learner."""

    def __init__(self, encoding) -> None:
        self.task, self.curves = encoding.task, fit_curves(encoding.encoder.tree_features, encoding.training.matrix, 6)

    def design(self, matrix: np.ndarray) -> SparseDesign:
        return SparseDesign(csr_array(expanded(self.curves, matrix).astype(float)), self.task.width)

    def problem(self, rows) -> Problem:
        design, task = self.design(rows.matrix), self.task
        centre = np.append(np.zeros(design.matrix.shape[1] * task.width), task.constant_score(task.mean(rows.y)))
        return Problem(RowsLoss(task, design, rows.y, rows.weight), centre, intercepts=task.width)

    def score(self, inputs: Inputs) -> np.ndarray:
        return scores(self.design(inputs.matrix), self.coefficients)

    def contributions(self, inputs: Inputs, exact: bool, mix: object = None) -> float:
        """Only the drift profile asks, and this benchmark does not use it."""
        return 0.0

    supports_monotone = False

    @classmethod
    def candidate(cls, encoding, _) -> Candidate:
        model = cls(encoding)
        valid = [model.problem(fold.valid).loss for fold in encoding.folds]
        problems = [model.problem(fold.fit) for fold in encoding.folds]
        choice = choose_penalty(problems, valid, (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1))
        model.coefficients = model.problem(encoding.training).solve(choice.c, choice.solutions[0], 1e-3)
        each = [scores(rows.design, solution) for rows, solution in zip(valid, choice.solutions, strict=True)]
        return Candidate("splines", np.concatenate(each), lambda: model)


def stop_then_reweight(encoding, parameters):
    """Refit the fold boosters' leaves as the leaf method does, with the penalty that validates best."""
    stopped, task, problems, valid = _stop_early(encoding, parameters), encoding.task, [], []
    ensembles = [Ensemble.of(booster, task.link) for booster in stopped.boosters]
    for trees, fold in zip(ensembles, encoding.folds, strict=True):
        fit, held = (
            loss_on_leaves(
                task, trees, replace(rows, leaves=trees.leaves(Inputs(encoding.encoder, rows.matrix).for_trees()))
            )
            for rows in (fold.fit, fold.valid)
        )
        problems.append(Problem(fit, np.append(trees.leaf_values, trees.intercept), intercepts=task.width))
        valid.append(held)
    if (choice := choose_penalty(problems, valid, (0, 0.001, 0.003, 0.01, 0.03, 0.1))).c:
        solved = list(zip(ensembles, valid, choice.solutions, strict=True))
        stopped.boosters = [
            trees.with_leaf_values(b[: -task.width], b[-task.width :]).booster for trees, _, b in solved
        ]
        stopped.scores = np.concatenate([scores(rows.design, b) for _, rows, b in solved])
    return stopped


def with_effort(**changes: float) -> AbstractContextManager:
    return patch.dict(EFFORTS, {2: replace(EFFORTS[2], **changes)})


CHANGES = {
    "without the network": with_effort(networks=0),
    "without extra trees": with_effort(extra_trees=0),
    "without the linear model": patch.object(Linear, "candidate", lambda *_: None),
    "without further boosters": with_effort(boosters=1),
    "without made features": with_effort(made=0),
    "without text": patch.object(Text, "offer", lambda *_: None),
    "without screened keys": with_effort(keys=0),
    "without combinations of large categories": with_effort(crosses=0),
    "without finding integer codes": patch.object(automatic_features, "looks_like_codes", lambda *_: False),
    "with a spline model": patch.dict(LEARNERS, {"splines": Splines}),
    "with re-weighted leaves": patch.object(automatic, "_stop_early", stop_then_reweight),
}


def with_noise(table: ArenaTable) -> ArenaTable:
    """Half numbers, and half categories of 2 to 500 levels."""
    random, rows = np.random.RandomState(0), len(table.y)
    columns = [random.randn(rows) for _ in range(NOISE_COLUMNS // 2)]
    columns += [random.randint(size, size=rows).astype(str) for size in np.geomspace(2, 500, NOISE_COLUMNS // 2)]
    noise = {
        f"noise_{at}": np.char.add("v", column) if column.dtype.kind == "U" else column
        for at, column in enumerate(columns)
    }
    return replace(table, X=table.X.assign(**noise))


def inner_split(table: ArenaTable) -> tuple[np.ndarray, np.ndarray]:
    rows = np.random.RandomState(1).permutation(table.splits[0][0])
    return np.sort(rows[len(rows) // 3 :]), np.sort(rows[: len(rows) // 3])


def inner_loss(table: ArenaTable) -> float:
    fit, held = inner_split(table)
    return loss(table.task, table.y[held], predicted(fitted(table, fit), table, held))


def shuffled_over_constant(table: ArenaTable) -> float:
    """With the labels shuffled: the loss over that of always answering with the training rows' mean."""
    table = replace(table, y=np.random.RandomState(0).permutation(table.y))
    fit, held = inner_split(table)
    mean = table.y[fit].mean() if table.task == "regression" else np.bincount(table.y[fit]) / len(fit)
    return inner_loss(table) / loss(table.task, table.y[held], np.broadcast_to(mean, (len(held), *np.shape(mean))))


def main() -> None:
    warnings.simplefilter("ignore")
    tables = {name: load(name) for name in sys.argv[1:] or TABLES}
    rows = [["", "mean change in loss", "least", "most"]]

    def run(job: Callable[[ArenaTable], float]) -> pd.Series:
        return pd.Series({name: job(table) for name, table in tables.items()})

    def add(title: str, ratios: pd.Series) -> None:
        mean, by_table = np.exp(np.log(ratios).mean()) - 1, ratios - 1
        ends = (
            f"{by_table[name]:+.1%} ({name})" if abs(by_table[name]) > 5e-4 else "0"
            for name in (by_table.idxmin(), by_table.idxmax())
        )
        rows.append([title, f"{mean:+.2%}", *ends])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)

    whole = run(inner_loss)
    add(f"with {NOISE_COLUMNS} columns of noise", run(lambda table: inner_loss(with_noise(table))) / whole)
    add("shuffled labels, against a constant answer", run(shuffled_over_constant))
    for title, change in CHANGES.items():
        with change:
            add(title, run(inner_loss) / whole)
    print(markdown_table(rows))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
