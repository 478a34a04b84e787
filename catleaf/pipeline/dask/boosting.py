"""Growing trees on partitions, with xgboost.dask."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from catleaf.core.console import log
from catleaf.core.errors import plural
from catleaf.core.settings.sections import Boosting, Train
from catleaf.pipeline.dask.frames import as_frame, frame_of
from catleaf.pipeline.dask.session import LOOPBACK, Cluster
from catleaf.tasks import Link, Task
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import boosting_parameters, link_of, plain_tree_parameters

# The share of distinct rows in a bootstrap sample.
_BOOTSTRAP = 1 - 1 / math.e
_FOREST_BINS = 1024
_STANDSTILL = 1e-5


def boost(cluster: Cluster, paths: list[Path], gb: Boosting, task: Task) -> Ensemble:
    return _grow(cluster, paths, task, boosting_parameters(gb, task), gb.n_estimators, link_of(gb, task))


def grow_forest(cluster: Cluster, paths: list[Path], options: Train, task: Task, single: bool) -> Ensemble:
    """Grow a forest set as scikit-learn's is. It draws rows without replacement, and splits between bins.

    Each of several classes gets trees of its own, where scikit-learn's share their splits.
    """
    assert options.max_depth
    parameters = plain_tree_parameters(options.max_depth) | {"max_bin": _FOREST_BINS, "seed": options.seed}
    if single:
        return _grow(cluster, paths, task, parameters, 1, "identity")
    # num_parallel_tree holds every row's leaf in every tree at once. Boosting by steps too short to move the
    # residuals grows the same independent trees one at a time, and they are then scaled up to an average.
    features, count = len(_feature_names(paths)), options.n_estimators
    parameters |= {
        "learning_rate": _STANDSTILL / count,
        "subsample": _BOOTSTRAP,
        "colsample_bynode": 1 if task.name == "regression" else min(1, (math.isqrt(features) + 0.5) / features),
    }
    grown = _grow(cluster, paths, task, parameters, count, "identity")
    return grown.with_leaf_values(grown.nodes.value[grown.nodes.leaves] / _STANDSTILL, grown.intercept)


def _grow(
    cluster: Cluster, paths: list[Path], task: Task, parameters: dict[str, Any], rounds: int, link: Link
) -> Ensemble:
    import xgboost
    from xgboost import dask as xgboost_dask

    from catleaf.pipeline.dask.loopback import LoopbackOnly

    log.info("growing trees on %s", plural(len(paths), "partition"))
    names, callbacks = _feature_names(paths), [LoopbackOnly()] if cluster.is_ours else None
    # Left to itself, xgboost's tracker listens on the machine's outward address.
    tracker = xgboost.collective.Config(tracker_host_ip=LOOPBACK if cluster.is_ours else None)
    outputs = [f"y{at}" for at in range(task.width if link == "identity" else 1)]
    features, labels = cluster.spread(_columns, paths, names), cluster.spread(_labels, paths, task, outputs)
    cluster.wait([*features, *labels])

    def train() -> xgboost.Booster:
        X = frame_of(features, dict.fromkeys(names, np.float32))
        y = frame_of(labels, dict.fromkeys(outputs, np.float32))
        with xgboost.config_context(verbosity=0):
            matrix = xgboost_dask.DaskQuantileDMatrix(cluster.client, X, y, max_bin=parameters["max_bin"])
            trained = xgboost_dask.train(
                cluster.client, parameters, matrix, rounds, callbacks=callbacks, coll_cfg=tracker
            )
        return trained["booster"]

    booster = cluster.together(train)
    booster.feature_names = booster.feature_types = None
    return Ensemble.of(booster, link)


def _feature_names(paths: list[Path]) -> list[str]:
    return list(pq.read_schema(paths[0]).names[:-2])


def _columns(path: Path, names: list[str]) -> Any:
    table = pq.ParquetFile(path).read(names, use_threads=False)
    return as_frame({name: table[name].to_numpy().astype(np.float32) for name in names})


def _labels(path: Path, task: Task, outputs: list[str]) -> Any:
    """One partition's labels. With several outputs, each is 1 for the rows of its class."""
    y = task.fitted(pq.ParquetFile(path).read(["y"], use_threads=False)["y"].to_numpy())
    return as_frame({name: (y == at if len(outputs) > 1 else y).astype(np.float32) for at, name in enumerate(outputs)})
