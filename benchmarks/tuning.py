"""`catleaf tune --trials 40` from the defaults of `init`: python -m benchmarks.tuning [TABLE ...]

On the table QUEUED, a sample of the same trials also goes through `dvc exp run --queue`. The projects and their
logs are kept in the folder that the variable KEEP_IN names, if it is set.
"""

import json
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.arena_tables import cpu_seconds, index
from catleaf.pipeline.project.experiments import assessment_at
from tests.projects import Project

TABLES = ["marketing_campaign", "amazon", "mlc_churn", "ames", "lending_club", "hpc_job_class"]
QUEUED, EVERY, FOLDS = "marketing_campaign", 8, 5


def init_flags(name: str) -> list[str]:
    if name == "amazon":
        return ["--data", f"{os.environ['CATLEAF_DATA']}/amazon/train.csv", "--target", "ACTION"]
    entry = index()[name]
    roles = [part for role in ("target", "positive", "id") if entry[role] for part in (f"--{role}", entry[role])]
    return ["--data", str(entry["path"]), *roles]


def held_out_loss(project: Project, experiment: str) -> float:
    revision = project.run("git", "for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{experiment}")
    return assessment_at(project.folder, revision.strip()).scored.loss


def queue_seconds(project: Project, trials: list[dict]) -> float:
    """For each trial. The data is prepared beforehand, and the queue's worker starts once."""
    project.run("dvc", "repro", "baselines")
    project.commit()
    began = time.perf_counter()
    for trial in trials:
        changes = [f"{name}={json.dumps(value)}" for name, value in trial["changes"].items()]
        project.experiment(*changes, f"cv.folds={FOLDS}", flags=["--queue"])
    project.run("dvc", "exp", "run", "--run-all")
    seconds = time.perf_counter() - began
    assert project.run("dvc", "queue", "status").count("Success") == len(trials)
    return seconds / len(trials)


def measure(name: str, folder: Path) -> float:
    """The ratio of the held-out losses."""
    folder.mkdir()
    project = Project(folder)
    project.timeout = None
    project.run("catleaf", "init", ".", *init_flags(name))
    wall, cpu = time.perf_counter(), cpu_seconds()
    output = project.run("catleaf", "tune", "--trials", "40")
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    (folder.parent / f"{name}.log").write_text(output)
    chosen, changes = re.search(r"^(tune-\S+) +\S+ +(.*)", output, re.MULTILINE).groups()
    before, after = (
        held_out_loss(project, experiment) for experiment in (chosen.rpartition("-")[0] + "-start", chosen)
    )
    print(f"{name}: {before:.5g} to {after:.5g}, {after / before - 1:+.1%}, in {cpu:.0f} CPU seconds; {changes}")
    print(output[output.index("Verdict") :], flush=True)
    if name == QUEUED:
        trials = json.loads(next(folder.glob(".dvc/tmp/tune/*/trials.json")).read_text())
        sample = trials[EVERY::EVERY]
        searched, queued = statistics.mean(trial["seconds"] for trial in sample), queue_seconds(project, sample)
        print(
            f"{len(sample)} trials took {searched:.2f} s each, and {queued:.1f} s in the queue: {searched / queued:.3f}"
        )
        print(f"The whole command took {wall / 40:.2f} s for each trial: {wall / 40 / queued:.3f}\n", flush=True)
    return after / before


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        ratios = [measure(name, Path(os.environ.get("KEEP_IN", scratch), name)) for name in names]
    print(f"geometric mean over {len(ratios)} tables: {statistics.geometric_mean(ratios) - 1:+.1%}")


if __name__ == "__main__":
    main(sys.argv[1:] or TABLES)
