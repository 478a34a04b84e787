"""A running cluster whose workers die, fail or cannot serve."""

import os
import signal
from pathlib import Path

import pytest

from catleaf import CatleafError
from catleaf.core.settings import workspace
from catleaf.pipeline.dask import session
from tests.helpers import churn, repository_settings
from tests.pipeline.engines import LINKED, assert_same_rows, customers, one_cluster, write_parts


@one_cluster
@pytest.mark.long
def test_a_worker_killed_while_preparing_changes_nothing(run, tmp_path, monkeypatch):
    merge, killed = session.Cluster.merge, []

    def merge_after_a_loss(self, job, results):
        if not killed:
            self.wait(results)  # so that the worker takes finished work with it
            killed.append(next(iter(self.client.run(os.getpid).values())))
            os.kill(killed[0], signal.SIGKILL)
        return merge(self, job, results)

    monkeypatch.setattr(session.Cluster, "merge", merge_after_a_loss)
    write_parts(customers(5000), tmp_path / "input/train")
    for kind in "local", "dask":
        run(kind, "prepare", LINKED)
    assert killed
    assert_same_rows(tmp_path / "local" / workspace.TRAINING_ROWS, workspace.TRAINING_ROWS)


@one_cluster
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(Churn=["Yes", "No", "maybe"]), "'maybe', is at 9.csv, line 4"),
        (lambda frame: frame.drop(columns="plan"), "only one has 'plan'"),
        (
            lambda frame: frame.assign(joined=["2024-01-01", None, "2024-01-01"], Churn="No"),
            "9.csv, line 3, column 'joined'",
        ),
    ],
)
def test_a_workers_error_is_one_message_and_leaves_nothing(run, tmp_path, change, message):
    write_parts(churn(200), tmp_path / "input/train")
    change(churn(3)).to_csv(tmp_path / "input/train/9.csv", index=False)
    assert message in run("dask", "prepare", {"time": "joined"}, status=1)
    assert sorted(path.name for path in Path("data").iterdir()) == ["raw"]


@one_cluster
def test_a_cluster_that_cannot_serve_is_refused(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "VERSION", "9.9")
    monkeypatch.setattr(session, "_CONNECT_SECONDS", 1)
    monkeypatch.setattr(session, "_PATIENCE_SECONDS", 1)
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, host=session.LOOPBACK, dashboard_address=f"{session.LOOPBACK}:0") as idle:
        cases = {cluster.scheduler_address: "Install 9.9 there", (address := idle.scheduler_address): "no worker"}
        for place, message in cases.items():
            with (
                pytest.raises(CatleafError, match=message),
                session.connect(repository_settings(engine={"address": place})),
            ):
                pass
    with (
        pytest.raises(CatleafError, match="Cannot reach"),
        session.connect(repository_settings(engine={"address": address})),
    ):
        pass
