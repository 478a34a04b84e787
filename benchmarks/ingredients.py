"""What each ingredient of the automatic model contributes: python -m benchmarks.ingredients [TABLE ...]

Each row leaves one ingredient out, adds one or spoils the table, and gives the change in the loss over several splits.
Only training rows are used, so these figures may guide the design without touching the arena's held-out rows.
A result that is already in benchmarks/results/ is kept, so an interrupted run goes on where it stopped.
"""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.arena import fitted, predicted
from benchmarks.arena_tables import RESULTS, ArenaTable, index, load, loss
from benchmarks.symmetric_trees import SymmetricTrees
from benchmarks.tables import amazon
from catleaf.core.settings.effort import EFFORTS
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.features.encoder import Inputs
from catleaf.learners import Candidate, network
from catleaf.learners.xgboost import Trees
from catleaf.model import automatic
from catleaf.tables.frames import as_table

SEEDS = 3
# The most rows to fit on and to score. Several classes cost several trees a round.
MOST_ROWS, MOST_ROWS_WITH_CLASSES = 12_000, 3000
GENERATED = "generated"
NOISE_COLUMNS = 50
MOST_ROWS_TO_SPOIL = 2500
LEARNERS = {"the network": "neural network", "extra trees": "extra trees", "the linear model": "raw indicators"}
ADDED = "with CatBoost's symmetric trees"
# Features are left out by fitting again, where the model's decisions show that it may have them.
FEATURES = {
    "screened keys": ("keys", "combinations with"),
    "combinations of large categories": ("crosses", "combinations with"),
    "interactions": ("made", "interactions that"),
}


def interacting(seed: int, rows: int = 2 * MOST_ROWS) -> ArenaTable:
    """24 related categories of 2 to 12 levels, whose outcome follows 120 rules on two to four of them."""
    random = np.random.RandomState(seed)
    sizes, kind = random.choice([2, 2, 3, 3, 4, 5, 6, 12], 24), random.randint(8, size=rows)
    columns = [
        (random.rand(rows, 1) > random.dirichlet(np.full(size, 1.5), 8).cumsum(axis=1)[kind, :-1]).sum(axis=1)
        for size in sizes
    ]
    score = np.zeros(rows)
    for _ in range(120):
        members = random.choice(24, random.randint(2, 5), replace=False)
        holds = [(random.permutation(sizes[at]) < sizes[at] / 2)[columns[at]] for at in members]
        score += 1.6 * random.randn() * np.all(holds, axis=0)
    y = (random.logistic(size=rows) < score - np.median(score)).astype(int)
    X = pd.DataFrame({f"c{at}": np.char.add("v", column.astype(str)) for at, column in enumerate(columns)})
    return ArenaTable(GENERATED, "binary", X, y, None, None, [])


@dataclass
class Split:
    table: ArenaTable
    fit: np.ndarray
    held: np.ndarray

    @classmethod
    def of(cls, name: str, seed: int) -> "Split":
        if name == GENERATED:
            table = interacting(seed)
            rows = np.arange(len(table.y))
        elif name == "amazon":
            source = amazon()
            table, rows = ArenaTable(name, "binary", source.X, source.y, None, None, []), source.splits[0][0]
        else:
            table = load(name)
            rows = table.splits[0][0]
        rows = np.random.RandomState(10 + seed).permutation(rows)
        count = min(len(rows) * 2 // 3, MOST_ROWS_WITH_CLASSES if table.task == "multiclass" else MOST_ROWS)
        return cls(table, np.sort(rows[:count]), np.sort(rows[count : count + MOST_ROWS]))

    def loss_of(self, prediction: np.ndarray) -> float:
        if self.table.task == "binary" and prediction.ndim == 1:
            prediction = np.column_stack([1 - prediction, prediction])
        return loss(self.table.task, self.table.y[self.held], prediction)

    def loss(self) -> float:
        return self.loss_of(predicted(fitted(self.table, self.fit), self.table, self.held))


@dataclass
class Known:
    """Stands in for a learner whose scores on the held-out rows are at hand."""

    scores: np.ndarray
    link = None

    def score(self, _: Inputs) -> np.ndarray:
        return self.scores


def without_learners(split: Split) -> dict:
    """The whole model's loss and decisions, and the loss without each learner. One fit serves for all these blends."""
    networks, train_network = [], network._stopped_early

    def noted(*arguments):
        networks.append(train_network(*arguments))
        return networks[-1]

    with (
        patch.object(automatic, "_blend_in", wraps=automatic._blend_in) as blend_in,
        patch.object(network, "_stopped_early", noted),
        patch.object(Candidate, "__setattr__", finishing_once),
    ):
        model = fitted(split.table, split.fit)._model
    candidates, whole, boosted, encoding = blend_in.call_args.args
    inputs = Inputs(model.encoder, model.encoder.transform(model.rows(as_table(split.table.X.iloc[split.held]))))

    def known(candidate: Candidate) -> Candidate:
        return replace(candidate, finish=cache(lambda: Known(candidate.finish().score(inputs))))

    def blended(offered: list[Candidate], boosters: Known) -> float:
        blend = replace(whole, learners=[boosters], weights=[1.0])
        automatic._blend_in(offered, blend, boosted, encoding)
        return split.loss_of(blend.predictions(inputs))

    offered, trees = list(map(known, candidates)), Known(whole.trees.score(inputs))
    found = {"whole": blended(offered, trees), "decisions": " ".join([*model.encoder.decisions, whole.summary])}
    others = {title: [kept for kept in offered if word not in kept.summary] for title, word in LEARNERS.items()}
    others["the larger network"] = others["the network"] + [known(usual) for usual, _ in networks[:1]]
    found |= {f"without {title}": blended(kept, trees) for title, kept in others.items()}
    fewest = Trees(whole.trees.ensembles[: len(encoding.folds) + 1])
    return found | {"without further boosters": blended(offered, Known(fewest.score(inputs)))}


def finishing_once(candidate: Candidate, name: str, value) -> None:
    """A network's `finish` trains on, so a second call would give another network."""
    object.__setattr__(candidate, name, cache(value) if name == "finish" else value)


def without_features(split: Split, budget: str) -> float:
    with patch.dict(EFFORTS, {2: replace(EFFORTS[2], **{budget: 0})}):
        return split.loss()


def with_symmetric_trees(split: Split) -> float:
    # A drift profile would ask for their contributions.
    no_profile = patch("catleaf.model.fit._with_profile", lambda model, *_: model)
    with patch.dict(automatic.LEARNERS, symmetric_trees=SymmetricTrees), no_profile:
        return split.loss()


def with_noise(split: Split) -> float:
    """Half numbers, and half categories of 2 to 500 levels."""
    random, rows = np.random.RandomState(0), len(split.table.y)
    columns = [random.randn(rows) for _ in range(NOISE_COLUMNS // 2)]
    sizes = np.geomspace(2, 500, NOISE_COLUMNS // 2)
    columns += [np.char.add("v", random.randint(size, size=rows).astype(str)) for size in sizes]
    X = split.table.X.assign(**{f"noise_{at}": column for at, column in enumerate(columns)})
    return replace(split, table=replace(split.table, X=X)).loss()


def shuffled_over_constant(split: Split) -> float:
    """With the labels shuffled: the loss over that of always answering with the training rows' mean."""
    y = np.random.RandomState(0).permutation(split.table.y)
    split, learnt = replace(split, table=replace(split.table, y=y)), y[split.fit]
    mean = learnt.mean() if split.table.task == "regression" else np.bincount(learnt) / len(learnt)
    return split.loss() / split.loss_of(np.broadcast_to(mean, (len(split.held), *np.shape(mean))))


def kept(name: str, seed: int, label: str, job: Callable[[Split], object]):
    if not (path := RESULTS.with_name("ingredients") / f"{name}.{seed}.{label}.json").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(job(Split.of(name, seed))))
        print(name, seed, label, file=sys.stderr, flush=True)
    return json.loads(path.read_text())


def ratios(names: list[str]) -> pd.DataFrame:
    """The loss over the whole model's, with a row for each seed and table, and a column for each change."""
    runs = {(seed, name): kept(name, seed, "learners", without_learners) for seed in range(SEEDS) for name in names}
    for title, (budget, sign) in FEATURES.items():
        for (seed, name), run in runs.items():
            job = partial(without_features, budget=budget)
            run[f"without {title}"] = kept(name, seed, budget, job) if sign in run["decisions"] else run["whole"]
    small = [name for name in names if len(Split.of(name, 0).fit) <= MOST_ROWS_TO_SPOIL]
    for seed, name in (key for key in runs if key[1] in small):
        run = runs[seed, name]
        run[f"with {NOISE_COLUMNS} columns of noise"] = kept(name, seed, "noise", with_noise)
        shuffled = kept(name, seed, "shuffled", shuffled_over_constant)
        run["shuffled labels, against a constant answer"] = run["whole"] * shuffled
    for seed, name in (key for key in runs if key[1] in (*small, "amazon")):
        runs[seed, name][ADDED] = kept(name, seed, "symmetric", with_symmetric_trees)
    losses = pd.DataFrame(runs).T.drop(columns="decisions").astype(float)
    return losses.div(losses.pop("whole"), axis=0)


def show(found: pd.DataFrame) -> None:
    def change(by_seed: pd.Series) -> str:
        return "" if by_seed.isna().all() else f"{np.expm1(by_seed.mean()):+.2%} ± {100 * by_seed.sem():.2f}"

    rows = [["", "geometric mean", "without the table where it counts most", "that table", "generated table"]]
    for title, column in np.log(found).items():
        logs = column.unstack()
        generated = change(logs.pop(GENERATED)) if GENERATED in logs else ""
        most = logs.mean().idxmin() if title == ADDED else logs.mean().idxmax()
        means = (change(part.mean(axis=1)) for part in (logs, logs.drop(columns=most)))
        rows.append([title, *means, f"{change(logs[most])} ({most})", generated])
    print(markdown_table(rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        show(ratios(sys.argv[1:] or [*index(), "amazon", GENERATED]))
