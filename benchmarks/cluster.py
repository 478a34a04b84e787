"""The Dask engine through `dvc repro`: python -m benchmarks.cluster [flights] [clicks] (Linux)"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks import clicks, tables
from catleaf.core.settings.params import merged
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.evaluate.report.text_table import markdown_table
from tests.projects import Project

ENGINE = {"workers": 2, "memory": "3GB"}


def project_for(folder: Path, inputs: Path, data: dict, **sections) -> Project:
    project = Project.copy_of_repository(folder)
    data_set = {"dataset": "mine", "input_dir": str(inputs), "datasets": {"mine": {"train": "train", **data}}}
    path = project.folder / "params.yaml"
    path.write_text(json.dumps(merged(merged(read_yaml(path), {"split": {"by": "random"}}), data_set | sections)))
    return project


def watched_repro(project: Project) -> tuple[float, Counter]:
    """Seconds, and the peak megabytes of any worker and of the client: a stage's process, its scheduler and DVC."""
    peaks, started, workers = Counter(), time.perf_counter(), {}
    with psutil.Popen(["dvc", "repro"], cwd=project.folder, env=project.environment, stdout=sys.stderr) as dvc:
        while dvc.poll() is None:
            client = 0
            with suppress(psutil.Error, OSError, IndexError):
                for process in [dvc, *dvc.children(recursive=True)]:
                    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
                    if "spawn_main" in " ".join(process.cmdline()):
                        peaks["worker"], workers[process.pid] = max(peaks["worker"], peak), process.ppid()
                    else:
                        client += peak
            peaks["client"] = max(peaks["client"], client)
            time.sleep(0.5)
    if dvc.returncode:
        raise subprocess.CalledProcessError(dvc.returncode, "dvc repro")
    peaks["restarts"] = sum(count - ENGINE["workers"] for count in Counter(workers.values()).values())
    return time.perf_counter() - started, peaks


def on_flights(folder: Path) -> list[list[str]]:
    """In parts of 0, 1, 30,000, 0 and 297,345 rows."""
    table, edges = tables.flights(), [0, 0, 1, 30_001, 30_001, None]
    (folder / "flights/train").mkdir(parents=True)
    frame = table.X.assign(late=table.y, id=np.arange(len(table.y)))
    for at in range(len(edges) - 1):
        frame[edges[at] : edges[at + 1]].to_parquet(folder / f"flights/train/{at}.parquet")
    data = {"target": "late", "id": "id", "categorical": table.codes}
    linked = data | {"groups": [["tailnum", "month", "day"], ["carrier", "flight", "month", "day"]]}
    cases = {
        "leaf": ("leaf", None, data),
        "loo, forest": ("loo", None, linked),
        "loo, xgboost": ("loo", "xgboost", linked),
    }
    rows = [["flights", "AUC, local", "AUC, Dask", "difference"]]
    for name, (method, model, roles) in cases.items():
        aucs = []
        for kind in "local", "dask":
            engine = ENGINE | {"kind": kind, "partition_rows": 100_000}
            sections = {"encode": {"method": method}, "train": {"model": model}, "engine": engine}
            project = project_for(folder / f"{name} {kind}", folder / "flights", roles, **sections)
            project.run("dvc", "repro", "evaluate")
            aucs.append(project.metrics["auc"])
        rows.append([name, *(f"{auc:.4f}" for auc in aucs), f"{aucs[1] - aucs[0]:+.4f}"])
    return rows


def on_clicks(folder: Path) -> list[list[str]]:
    rows = [["method", "rows", "time", "client", "largest worker", "restarts", "AUC"]]
    for count in 2_000_000, 20_000_000:
        clicks.write_folder(folder / f"{count}/train", count)
        for method in "leaf", "loo":
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                sections = {"encode": {"method": method}, "engine": ENGINE | {"kind": "dask"}}
                project = project_for(Path(scratch), folder / str(count), {"target": "click", "id": "id"}, **sections)
                seconds, peaks = watched_repro(project)
                memory = [f"{peaks[name]:,.0f} MB" for name in ("client", "worker")]
                figures = [str(peaks["restarts"]), f"{project.metrics['auc']:.4f}"]
            rows.append([method, f"{count:,}", f"{seconds:.0f} s", *memory, *figures])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    return rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for asked in sys.argv[1:] or ["flights", "clicks"]:
            print(markdown_table({"flights": on_flights, "clicks": on_clicks}[asked](Path(scratch))), end="\n\n")
