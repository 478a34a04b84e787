"""Whether a threshold meets its goal on held-out rows, and whether the report names the right segments.

python -m benchmarks.decisions goals       # the arena's tables with two outcomes
python -m benchmarks.decisions segments    # made-up tables
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.arena_tables import index, load
from catleaf.core.console import quiet
from catleaf.core.settings.params import settings_for_fit
from catleaf.evaluate.assessment import figures, importance
from catleaf.evaluate.segments import by_segment
from catleaf.model.preparation import labelled_examples
from catleaf.pipeline.local.fit import fit_table
from catleaf.tables.frames import as_table

TASKS = ["binary", "multiclass", "regression"]
RECALL = 0.8


def fitted(frame: pd.DataFrame, data: dict, threshold: float | str = 0.5):
    changes = {"split": {"by": "random"}, "auto": {"effort": 1}, "train": {"threshold": threshold}}
    changes["audit"] = {"on_leak": "ignore"}
    return fit_table(as_table(frame), settings_for_fit(None, data, changes, "the benchmark"))


def goals() -> None:
    print("| table | held-out positives | recall | its interval | the goal's interval |\n|---|---|---|---|---|")
    holding = []
    for table in (load(name) for name, entry in index().items() if entry["task"] == "binary"):
        frame, (fit, held) = table.X.assign(outcome=table.y), table.splits[0]
        model = fitted(frame.iloc[fit], {"target": "outcome", "id": table.id}, f"recall:{RECALL}").model
        measured = figures(model, model.scored(labelled_examples(model.preparation, as_table(frame.iloc[held]))))[
            "decision"
        ]
        ends = [(measured[f"{name}_low"], measured[f"{name}_high"]) for name in ("recall", "goal")]
        holding.append([low <= RECALL <= high for low, high in ends])
        shown = " | ".join(f"{low:.3f} to {high:.3f}" for low, high in ends)
        print(f"| {table.name} | {table.y[held].sum():,} | {measured['recall']:.3f} | {shown} |", flush=True)
    print(
        "| holding the goal | | | {} | {} |".format(
            *(f"{count} of {len(holding)}" for count in np.sum(holding, axis=0))
        )
    )


def world(task: str, rows: int, seed: int, fault: str | None = None) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and the best predictions for it but for the fault. Rates and amounts differ widely by segment."""
    random = np.random.RandomState(seed)
    x, z, region = random.randn(rows), random.randn(rows), random.choice(5, rows, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    day = random.randint(365, size=rows)
    score = 1.5 * x + z - 0.6 * region
    true = np.where(region == 2, random.permutation(score), score) if fault == "noise" else score
    true = true + 1.5 * (day > 320) * (fault == "drift")
    if task == "regression":
        y, best = np.exp(0.3 * true) * random.gamma(8, 1 / 8, rows), np.exp(0.3 * score)
    else:
        cuts = np.array([0] if task == "binary" else [-1, 1])
        y = np.array(["no", "yes"] if task == "binary" else ["a", "b", "c"])[
            np.digitize(true + random.logistic(size=rows), cuts)
        ]
        best = -np.diff(expit(score[:, None] - cuts), prepend=1, append=0)
        best = best[:, 1] if task == "binary" else best
    frame = pd.DataFrame({"x": x, "z": z, "region": np.array(list("NESWC"))[region], "y": y})
    return frame.assign(day=(np.datetime64("2025-01-01") + day).astype(str), other=random.randint(4, size=rows)), best


def segments(draws: int = 10) -> None:
    """A model is fitted on twice the rows for each draw. Noise is in its training rows too, and the drift is new."""
    print("| task | scored rows | false alarms | noise found | drift found |\n|---|---|---|---|---|")
    for task, rows in ((task, rows) for task in TASKS for rows in (500, 3000)):
        named = []
        for seed in range(draws):
            plain, noisy = (fitted(world(task, 2 * rows, seed, fault)[0], {"target": "y"}) for fault in (None, "noise"))
            faults = [
                _faults(fit, world(task, rows, 100 + seed, fault)[0])
                for fit, fault in ((plain, None), (noisy, "noise"), (plain, "drift"))
            ]
            named.append([bool(faults[0]), "'region' is 'S'" in faults[1], "'day' is 2025-1" in faults[2]])
        print(f"| {task} | {rows:,} |", *(f"{count} of {draws} |" for count in np.sum(named, axis=0)), flush=True)


def _faults(fit, frame: pd.DataFrame) -> str:
    held = labelled_examples(fit.model.preparation, as_table(frame))
    return " ".join(by_segment(fit.model, fit.model.scored(held), held, importance(fit.model, fit.examples)).faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["goals", "segments"])
    with quiet():
        {"goals": goals, "segments": segments}[parser.parse_args().part]()
