"""A running cluster whose workers die, fail or cannot serve."""

import os
import signal
import time
from pathlib import Path

import dask
import numpy as np
import pytest
import xgboost
from distributed import Client, LocalCluster

from catleaf import CatleafError, CatleafWarning
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Boosting, Engine
from catleaf.features.encoder import Encoded
from catleaf.pipeline.dask import session
from catleaf.pipeline.dask.boosting import boost, boosted, write_features
from catleaf.tasks.binary import BINARY
from catleaf.trees.grow import start_booster
from tests.helpers import churn, repository_settings
from tests.pipeline.engines import IN_ONE_SAMPLE, LINKED, assert_same_rows, customers, one_cluster, write_parts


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
        run(kind, "prepare", LINKED, engine=IN_ONE_SAMPLE)
    assert killed
    assert_same_rows(tmp_path / "local" / workspace.TRAINING_ROWS, workspace.TRAINING_ROWS)


@one_cluster
@pytest.mark.long
@pytest.mark.parametrize("victim", [0, 1])
def test_a_worker_killed_while_trees_grow_changes_nothing(cluster, tmp_path, monkeypatch, victim):
    monkeypatch.chdir(tmp_path)
    random, paths = np.random.RandomState(0), [tmp_path / f"part-{at}.npz" for at in range(3)]
    for path in paths:
        matrix = random.rand(500, 3).astype(np.float32)
        write_features(matrix, Encoded(matrix, None, (matrix[:, 0] > random.rand(500)) * 1, np.ones(500)), path)

    def grow(own):
        booster, binned = start_booster({"max_depth": 2}, own.for_trees(), own.y, own.weight)
        for step in range(10):
            if step == 5 and xgboost.collective.get_rank() == victim and (doom := tmp_path / "doom").exists():
                doom.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            booster.update(binned, step)
        return booster.save_raw()

    with session.connect(repository_settings(engine={"address": cluster.scheduler_address})) as running:
        undisturbed = boosted(running, paths, grow)
        (tmp_path / "doom").touch()
        with pytest.warns(CatleafWarning, match="grown again"):
            assert boosted(running, paths, grow) == undisturbed


@pytest.mark.long
def test_a_lost_worker_comes_back_however_long_it_takes_to_start(tmp_path):
    # To Dask, every start is then too slow.
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}),
        session.local_cluster(Engine(workers=1), tmp_path) as local,
        Client(local) as client,
    ):
        ((lost, process),) = client.run(os.getpid).items()
        os.kill(process, signal.SIGKILL)
        while lost in client.nthreads():
            time.sleep(0.1)
        assert client.submit(os.getpid).result(timeout=60) != process
        assert len(local.workers) == 1  # One that Dask has given up may run a task before it is closed.


@one_cluster
def test_an_error_of_xgboost_on_one_worker_is_one_message_and_frees_the_others(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matrix, paths = np.arange(8, dtype=np.float32)[:, None], [tmp_path / f"part-{at}.npz" for at in range(2)]
    for path, top in zip(paths, (1, 7), strict=True):
        write_features(matrix, Encoded(matrix, None, np.arange(8) % 2 * top, np.ones(8)), path)
    with session.connect(repository_settings(engine={"address": cluster.scheduler_address})) as running:
        with pytest.raises(CatleafError, match="xgboost failed on the cluster"):
            boost(running, paths, Boosting(n_estimators=2), BINARY, [])
        assert len(boost(running, paths[:1] * 2, Boosting(n_estimators=2), BINARY, []).leaf_counts) == 2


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
