"""One experiment on Adult, beside an older commit: python -m benchmarks.loop [COMMIT] [ROUNDS]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.arena_tables import cpu_seconds
from tests.helpers import ROOT
from tests.projects import Project


def timed(project: Project, *command: str) -> dict[str, float]:
    """CPU seconds are those of the whole tree of processes."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    project.run(*command)
    return {"seconds": time.perf_counter() - wall, "CPU seconds": cpu_seconds() - cpu}


def after_its_first_run(commit: str, folder: Path) -> Project:
    folder.mkdir()
    files = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=files, check=True)
    project = Project(folder)
    project.run("git", "init")
    project.run("dvc", "repro")
    project.commit()
    return project


def main(older: str = "d783d03", rounds: str = "5") -> None:
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as scratch:
        projects = {commit: after_its_first_run(commit, Path(scratch, commit)) for commit in (older, "HEAD")}
        runs: dict[str, list[dict[str, float]]] = {commit: [] for commit in projects}
        for _ in range(int(rounds)):
            for commit, project in projects.items():
                runs[commit].append(timed(project, "dvc", "exp", "run", "-S", "gb.n_estimators=200"))
                # Back to the first run, with no memory of this one.
                project.run("git", "reset", "--hard")
                project.run("rm", "-r", ".dvc/cache/runs", ".git/refs/exps")
                project.run("dvc", "checkout")
    for measure in runs[older][0]:
        old, new = (statistics.median(run[measure] for run in runs[commit]) for commit in projects)
        print(f"{measure}: {new:.2f} now and {old:.2f} at {older}, a ratio of {new / old:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
