"""The automatic model on Dask, through `dvc repro`: python -m benchmarks.cluster [agreement] [clicks] (Linux)"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks import clicks, logs, tables
from catleaf.core.console import VERBOSE
from catleaf.core.settings.params import merged
from catleaf.core.settings.sections import Engine
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.pipeline.dask.session import local_cluster
from catleaf.tasks.auc import auc
from tests.projects import Project

ENGINE = {"workers": 2, "memory": "3GB"}
CLICKS = int(os.environ.get("CLICKS", "20000000"))
# The usual sample holds all of flights and of fraud, so a smaller one shows what choosing on a sample costs.
SAMPLES = {"flights": [500_000, 100_000], "fraud": [100_000], "generated clicks": [500_000]}


def project_for(folder: Path, inputs: Path, data: dict, **sections) -> Project:
    project = Project.copy_of_repository(folder)
    project.environment[VERBOSE] = "1"
    data_set = {"dataset": "mine", "input_dir": str(inputs), "datasets": {"mine": {"train": "train", **data}}}
    path = project.folder / "params.yaml"
    path.write_text(json.dumps(merged(read_yaml(path), {"encode": {"method": "auto"}} | data_set | sections)))
    return project


def workers_of(dvc: psutil.Popen) -> list[psutil.Process]:
    return [process for process in dvc.children(recursive=True) if "spawn_main" in " ".join(process.cmdline())]


def watched_repro(project: Project, kill: bool = False) -> tuple[float, Counter]:
    """Seconds, and the peak megabytes of any worker and of the client: a stage's process, its scheduler and DVC.

    To `kill` is to end one worker soon after trees have begun to grow.
    """
    peaks, started, seen = Counter(), time.perf_counter(), {}

    def follow() -> None:
        doomed = kill
        for line in dvc.stdout:
            print(f"{time.perf_counter() - started:6.0f} s  {line}", end="", file=sys.stderr, flush=True)
            if doomed and "growing trees" in line:
                time.sleep(2)
                workers_of(dvc)[0].kill()
                doomed = False

    options = {"cwd": project.folder, "env": project.environment, "text": True}
    with psutil.Popen(["dvc", "repro"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as dvc:
        (follower := threading.Thread(target=follow)).start()
        while dvc.poll() is None:
            client = 0
            with suppress(psutil.Error, OSError, IndexError):
                workers = workers_of(dvc)
                for process in [dvc, *dvc.children(recursive=True)]:
                    peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
                    if process in workers:
                        peaks["worker"], seen[process.pid] = max(peaks["worker"], peak), process.ppid()
                    else:
                        client += peak
            peaks["client"] = max(peaks["client"], client)
            time.sleep(1)
        follower.join()
    if dvc.returncode:
        raise subprocess.CalledProcessError(dvc.returncode, "dvc repro")
    peaks["restarts"] = sum(count - ENGINE["workers"] for count in Counter(seen.values()).values())
    return time.perf_counter() - started, peaks


def cases() -> dict[str, tuple[pd.DataFrame, np.ndarray, str, str | None]]:
    """Each table with its target as y, which rows are held out, how it is split, and its row ID."""
    flights, fraud, made = tables.flights(), logs.fraud(), clicks.clicks(1_800_000).to_pandas()
    every_fifth = flights.X.index.isin(flights.splits[0][1])
    return {
        "flights": (flights.X.assign(y=flights.y), every_fifth, "random", None),
        "fraud": (fraud.X.assign(y=fraud.y), fraud.later, "auto", fraud.id),
        "generated clicks": (made.rename(columns={"click": "y"}), made.id >= 1_500_000, "auto", "id"),
    }


def agreement(folder: Path) -> list[list[str]]:
    """Both engines on the same test file. Each of Dask's samples is a row, and the last run loses a worker."""
    rows = [["table", "training rows", "sample", "log loss, local", "on Dask", "ratio", "workers restarted"]]
    for name, (frame, held_out, by, row_id) in cases().items():
        for role, part in ("train", frame[~held_out]), ("test", frame[held_out]):
            (folder / name / role).mkdir(parents=True)
            part.to_parquet(folder / name / role / "0.parquet", index=False)
        data, count = {"target": "y", "id": row_id, "test": "test"}, int((~held_out).sum())
        for kind, sample in [("local", 0), *(("dask", sample) for sample in SAMPLES[name])]:
            engine = ENGINE | {"kind": kind, "partition_rows": min(sample, 250_000) or 1000}
            project = project_for(folder / f"{name} {sample}", folder / name, data, split={"by": by}, engine=engine)
            project.edit("catleaf/pipeline/dask/pieces.py", "_SAMPLE_ROWS = 500_000", f"_SAMPLE_ROWS = {sample}")
            _, peaks = watched_repro(project, kill=name == "generated clicks" and kind == "dask")
            assert project.metrics["rows"] == held_out.sum()
            if kind == "local":
                local = project.metrics["log_loss"]
                continue
            loss = project.metrics["log_loss"]
            figures = [f"{local:.4g}", f"{loss:.4g}", f"{loss / local:.3f}", str(peaks["restarts"])]
            rows.append([name, f"{count:,}", f"{sample:,}" if sample < count else "all", *figures])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    return rows


def xgboost_alone(folder: Path, scratch: Path) -> tuple[float, float]:
    """Seconds and AUC of 100 default trees by xgboost.dask, with the categories as numbers and a fifth held out."""
    import dask.dataframe as dd
    from distributed import Client
    from xgboost import collective
    from xgboost import dask as xgboost_dask

    def as_numbers(part: pd.DataFrame) -> pd.DataFrame:
        codes = {name: part[name].str[1:] for name in ("user", "site")}
        return part.assign(**codes, device=part.device.str.len()).astype("float32")

    started = time.perf_counter()
    with local_cluster(Engine(**ENGINE), scratch) as cluster, Client(cluster) as client:
        frame = dd.read_parquet(folder)
        sides = (frame[frame.id % 5 > 0], frame[frame.id % 5 == 0])
        numbers = frame.head(1).drop(columns="id").pipe(as_numbers)
        sides = [side.drop(columns="id").map_partitions(as_numbers, meta=numbers).persist() for side in sides]
        fit, test = ((side.drop(columns="click"), side.click) for side in sides)
        matrix, tracker = xgboost_dask.DaskQuantileDMatrix(client, *fit), collective.Config(tracker_host_ip="127.0.0.1")
        trained = xgboost_dask.train(client, {"objective": "binary:logistic"}, matrix, 100, coll_cfg=tracker)
        scores, y = xgboost_dask.inplace_predict(client, trained, test[0]).compute(), test[1].compute()
    return time.perf_counter() - started, auc(y.to_numpy(), np.asarray(scores))


def on_clicks(folder: Path) -> list[list[str]]:
    clicks.write_folder(folder / "clicks/train", CLICKS)
    data = {"target": "click", "id": "id"}
    project = project_for(folder / "project", folder / "clicks", data, engine=ENGINE | {"kind": "dask"})
    seconds, peaks = watched_repro(project)
    memory, figures = [f"{peaks[name]:,.0f} MB" for name in ("client", "worker")], project.metrics
    aucs = f"{figures['known']['auc']:.4f} for known users, {figures['auc']:.4f} for new ones"
    rows = [
        [f"{CLICKS:,} rows", "time", "client", "largest worker", "workers restarted", "AUC"],
        ["catleaf, every stage", f"{seconds:.0f} s", *memory, str(peaks["restarts"]), aucs],
    ]
    print(*rows[-1], sep=" | ", file=sys.stderr)
    seconds, reached = xgboost_alone(folder / "clicks/train", folder / "workers")
    return [*rows, ["xgboost.dask alone", f"{seconds:.0f} s", "", "", "", f"{reached:.4f}"]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for asked in sys.argv[1:] or ["agreement", "clicks"]:
            print(markdown_table({"agreement": agreement, "clicks": on_clicks}[asked](Path(scratch))), end="\n\n")
