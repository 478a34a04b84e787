"""The train step over partitions. It saves the ordinary model."""

from pathlib import Path

import numpy as np

from catleaf.engines.dask.boosting import boost, grow_forest
from catleaf.engines.dask.features import Stored, StoredEncoding, read_features
from catleaf.engines.dask.loss import PartitionedLoss
from catleaf.engines.dask.partitions import Partition, partitions_of
from catleaf.engines.dask.session import Cluster, connect
from catleaf.learners.xgboost import Trees
from catleaf.model.blend import LEARNERS, Blend
from catleaf.model.fitted import Model
from catleaf.prepare.preparation import Preparation
from catleaf.runtime.console import log
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace
from catleaf.settings.sections import Settings
from catleaf.solver.leaf_weights import fit_leaf_weights
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble


def train(preparation: Preparation, settings: Settings) -> Model:
    encoding, threshold = read_archive(StoredEncoding, workspace.ENCODING), settings.train.threshold
    assert isinstance(threshold, float)
    paths, parts = encoding.training.paths(workspace.ENCODING.parent), partitions_of(workspace.TRAINING_ROWS)
    with connect(settings) as cluster:
        trees, summary = _fit_trees(cluster, encoding, settings)
        log.info("%s", summary)
        base_rate = sum(cluster.gather(cluster.map(_positives, parts))) / parts[-1].span.stop
        train_auc = cluster.call(_auc, cluster.map(_scores, paths, trees), encoding.task)
    blend = Blend.of(encoding.task, Trees([trees]), summary)
    preparation = preparation.only({one.name for one in encoding.encoder.past.features})
    return Model(settings.of_model, preparation, encoding.encoder, blend, base_rate, threshold, train_auc)


def _fit_trees(cluster: Cluster, encoding: StoredEncoding, settings: Settings) -> tuple[Ensemble, str]:
    folder, model, task = workspace.ENCODING.parent, settings.model, encoding.task

    def loss_of(task: Task, trees: Ensemble, stored: Stored) -> PartitionedLoss:
        return PartitionedLoss.of(cluster, task, stored.paths(folder), trees, stored.rows)

    if trees := encoding.encoder.trees:
        return fit_leaf_weights(task, trees, encoding.training, encoding.trials, settings.train, loss_of)
    paths, summary = encoding.training.paths(folder), LEARNERS[model].describe(settings)
    if model == "xgboost":
        return boost(cluster, paths, settings.gb, task), summary
    return grow_forest(cluster, paths, settings.train, model == "tree"), summary


def _scores(path: Path, trees: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    rows = read_features(path)
    return rows.y, trees.score(rows.matrix).astype(np.float32)


def _auc(parts: list[tuple[np.ndarray, np.ndarray]], task: Task) -> float:
    return task.auc(*map(np.concatenate, zip(*parts, strict=True)))


def _positives(part: Partition) -> int:
    return int(part.read().y.sum())
