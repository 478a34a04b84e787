"""catleaf on related tables, beside the results of benchmarks.related_peers: python -m benchmarks.related [TASK ...]

catleaf is given the raw tables, the entity, the time and the horizon.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.related_tasks import RESULTS, Task, all_tasks
from catleaf.core.console import quiet
from catleaf.core.settings.params import settings_for_fit
from catleaf.database.opening import database_of
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.features.related_choice import screened
from catleaf.model.prepare import prepare
from catleaf.model.related import Relation
from catleaf.tables.frames import as_table

FROZEN_AT = "2010-01-01"


def catleaf(*arguments: object) -> dict[str, float]:
    command = [sys.executable, "-m", "catleaf", *map(str, arguments), "--json", "--quiet"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def fitted(task: Task, work: Path, *flags: str) -> dict[str, float]:
    """Fit a model, and return the figures that it prints."""
    task.train.to_csv(work / "train.csv", index=False)
    task.test.to_csv(work / "test.csv", index=False)
    roles = ["--target", "y", "--time", "cutoff", "--entity", task.entity, "--horizon", f"{task.days}d"]
    roles += ["--task", "binary", "--positive", "1"] if task.loss == "log_loss" else ["--task", "regression"]
    return catleaf("fit", work / "train.csv", "-o", work / "model", *roles, *flags, "--related", task.folder)


def frozen(task: Task, work: Path) -> dict[str, float]:
    """Score the test rows from a copy of Formula 1 that ends with the training rows, as RelBench does."""
    races = pd.read_csv(task.folder / "races.csv.gz")
    early = races.raceId[races.date < FROZEN_AT]
    for path in Path(shutil.copytree(task.folder, work / "frozen", copy_function=shutil.copyfile)).iterdir():
        if "raceId" in (table := pd.read_csv(path, dtype=str, keep_default_na=False)):
            table[table.raceId.astype(int).isin(early)].to_csv(path, index=False)
    return catleaf("evaluate", work / "model", work / "test.csv", "--frozen-outcomes", "--related", work / "frozen")


def feature_seconds(task: Task) -> tuple[float, float]:
    """The CPU time to make all rows' features from the typed tables, and that with the audit and the screening."""
    roles = {"target": "y", "time": "cutoff", "entity": [task.entity], "horizon": f"{task.days}d"}
    settings = settings_for_fit(None, roles, {}, "the benchmark")
    train, rows = as_table(task.train), as_table(pd.concat([task.train, task.test]))
    with quiet():
        database = database_of(settings, task.folder, Path())
        examples = prepare(train, settings, database=database)[1]
        database.forget()
        started = time.process_time()
        related = screened(Relation.of(train, settings, database, settings.audit).related, train, examples)
        related.values(related.joined(rows))
        whole = time.process_time() - started
        database.forget()
        started = time.process_time()
        related.values(related.joined(rows))
    return time.process_time() - started, whole


def shown(figures: dict[str, float], loss: str) -> str:
    return f"{figures['auc']:.3f} / {figures[loss]:.4f}" if loss == "log_loss" else f"{figures[loss]:.4g}"


def main() -> None:
    header = ["task", "catleaf", "Featuretools", "by hand", "÷ Featuretools", "÷ the better", "printed AUC"]
    rows, notes, ratios = [[*header, "features: CPU seconds", "with screening", "Featuretools' seconds"]], [], []
    for task in (task for task in all_tasks() if task.name in sys.argv[1:] or not sys.argv[1:]):
        peers = json.loads((RESULTS / f"{task.name}.json").read_text())
        with tempfile.TemporaryDirectory() as name:
            printed, work = fitted(task, Path(name)), Path(name)
            ours = catleaf("evaluate", work / "model", work / "test.csv", "--related", task.folder)
            if task.folder.name == "f1":
                notes.append(f"{task.name}, frozen: {shown(frozen(task, work), task.loss)}")
            if task.overwritten:
                clean = fitted(task, work, "--drop", *task.overwritten)
                notes.append(f"{task.name}, printed without the overwritten columns: {clean['auc']:.4f}")
        losses, slow = [peer[task.loss] for peer in peers.values()], peers["featuretools"]["seconds"]
        ratios.append(ours[task.loss] / losses[0])
        rows.append([task.name, *(shown(figures, task.loss) for figures in (ours, *peers.values()))])
        rows[-1] += [f"{ratios[-1]:.3f}", f"{ours[task.loss] / min(losses):.3f}"]
        rows[-1] += [f"{printed['auc']:.4f}" if task.loss == "log_loss" else ""]
        rows[-1] += [*(f"{seconds:.2f} (1/{slow / seconds:.0f})" for seconds in feature_seconds(task)), f"{slow:.0f}"]
        print(rows[-1], file=sys.stderr, flush=True)
    mean = f"loss over Featuretools', geometric mean: {np.exp(np.mean(np.log(ratios))):.3f}"
    print(markdown_table(rows), mean, *notes, sep="\n")


if __name__ == "__main__":
    main()
