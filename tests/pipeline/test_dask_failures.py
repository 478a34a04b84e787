"""What the Dask engine refuses before it starts, and a run that loses a worker."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from catleaf import CatleafError
from catleaf.core.settings import workspace
from catleaf.model.fitted import Model
from catleaf.pipeline.dask import limits, session
from tests.helpers import ROOT, churn, repository_settings
from tests.pipeline.test_dask import write_parts
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run

REFUSED = [
    {"train": {"model": "forest"}},
    {"train": {"model": "logistic"}, "encode": {"method": "loo"}},
    {"train": {"max_depth": 31}, "encode": {"method": "loo"}},
    {"prepare": {"factorize": "all"}},
    {"gb": {"engine": "sklearn"}},
    {"gb": {"device": "cuda"}},
    {"loo": {"encoder": "woe"}, "encode": {"method": "loo"}},
    {"loo": {"noise": 0.1}, "encode": {"method": "loo"}},
    {"cv": {"folds": 3}},
    {"labels": {"at": ["2024-01-01"]}},
    {"gb": {"tree_method": "exact", "max_leaves": None, "max_depth": 3}},
]


@pytest.mark.parametrize("sections", REFUSED, ids=str)
def test_a_setting_that_cannot_run_is_refused_by_name_and_documented(stages, sections):
    section, keys = next(iter(sections.items()))
    name = f"{section}.{next(iter(keys))}"
    Path("params.yaml").write_text(json.dumps(sections | {"engine": {"kind": "dask"}}))
    assert f"{name}=" in stages("download", status=1).err
    assert f"`{name}" in (ROOT / "docs/dask.md").read_text()


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(limits, "find_spec", lambda _: None)
    with pytest.raises(CatleafError, match=re.escape('pip install ".[dask]"')):
        limits.require_supported(repository_settings())


def kill_a_boosting_worker(dvc):
    """Boosting has begun when a worker holds xgboost's own port, and has tied it to the loopback device."""
    worker = next(
        child for child in psutil.Process(dvc.pid).children(True) if "spawn_main" in " ".join(child.cmdline())
    )
    deadline = time.monotonic() + 100
    while "0.0.0.0%lo" not in listening(worker.pid):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert listening(worker.pid) == {session.LOOPBACK, "0.0.0.0%lo"}
    assert listening(worker.ppid()) == {session.LOOPBACK}  # the scheduler and its dashboard
    worker.kill()


def listening(pid):
    lines = subprocess.run(["ss", "-ltnp"], check=True, capture_output=True, text=True).stdout.splitlines()
    return {line.split()[3].rpartition(":")[0] for line in lines if f"pid={pid}," in line}


@pytest.mark.skipif(not shutil.which("ss"), reason="needs ss, of iproute2, to see the workers' ports")
@pytest.mark.long
def test_a_killed_worker_a_resumed_run_and_a_clone_that_pulls_it(tmp_path):
    project = Project.copy_of_repository(tmp_path / "project")
    write_parts(churn(12_000), tmp_path / "input/clicks", "parquet")
    for old, new in {
        "dataset: adult": "dataset: mine",
        "input_dir: data/input": f"input_dir: {tmp_path / 'input'}",
        "train: null": "train: clicks",
        "target: null": "target: Churn",
        "kind: local": "kind: dask",
        "by: auto": "by: random",
        "partition_rows: 500000": "partition_rows: 4000",
        "n_estimators: 100": "n_estimators: 1000000",
    }.items():
        project.edit("params.yaml", old, new)
    project.edit("catleaf/pipeline/dask/pieces.py", "_SAMPLE_ROWS = 500_000", "_SAMPLE_ROWS = 0")
    options = {"cwd": project.folder, "env": project.environment, "text": True, "start_new_session": True}
    with subprocess.Popen(["dvc", "repro"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as dvc:
        try:
            for sign in "growing trees", "grown again", "grown again":
                assert any(sign in line for line in dvc.stdout)
                kill_a_boosting_worker(dvc)
            output = dvc.communicate(timeout=100)[0]
        finally:
            if dvc.poll() is None:
                os.killpg(dvc.pid, signal.SIGKILL)
    assert dvc.returncode
    assert "error: A worker was lost in each of 3 attempts" in output
    assert "Traceback" not in output
    assert {path.name for path in (project.folder / "data").iterdir()} == {
        ".gitignore",
        "input",
        "raw",
        "prepared",
    }

    project.edit("params.yaml", "n_estimators: 1000000", "n_estimators: 20")
    project.edit("params.yaml", "workers: 2", "workers: 1")  # which is no reason to prepare again
    assert set(stages_run(project.run("dvc", "repro"))) == {*AFTER_A_MODEL_CHANGE, "baselines"}
    assert project.metrics["auc"] > 0.7
    project.run("dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    project.commit()
    project.run("dvc", "push")

    project.run("git", "clone", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    clone.run("dvc", "pull")
    assert stages_run(clone.run("dvc", "repro")) == []
    assert (clone.folder / workspace.MODEL).read_bytes() == (project.folder / workspace.MODEL).read_bytes()
    assert Model.load(clone.folder / workspace.MODEL).preparation.learnt[0].rows == 12_000


def test_text_is_refused_by_name_and_documented(stages):
    data = {"train": "t.csv", "target": "y", "text": ["note"]}
    Path("params.yaml").write_text(json.dumps({"dataset": "d", "datasets": {"d": data}, "engine": {"kind": "dask"}}))
    assert "datasets.d.text=" in stages("download", status=1).err
    assert "`datasets.NAME.text`" in (ROOT / "docs/dask.md").read_text()
