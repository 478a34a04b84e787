"""The train step over partitions. It saves the ordinary model."""

from pathlib import Path

import numpy as np

from catleaf.engines.dask.boosting import boost, grow_forest
from catleaf.engines.dask.features import Stored, StoredEncoding, read_features
from catleaf.engines.dask.loss import PartitionedLoss
from catleaf.engines.dask.partitions import Partition, partitions_of
from catleaf.engines.dask.session import Cluster
from catleaf.model.blend import Predictor
from catleaf.model.fit import saved_settings
from catleaf.model.fitted import Model
from catleaf.model.train import describe_trees
from catleaf.prepare.preparation import Preparation
from catleaf.runtime.console import log
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace
from catleaf.settings.sections import Settings
from catleaf.solver.leaf_weights import fit_leaf_logistic
from catleaf.tasks.auc import auc
from catleaf.trees.ensemble import Ensemble


def train(cluster: Cluster, settings: Settings) -> None:
    encoding, threshold = read_archive(StoredEncoding, workspace.ENCODING), settings.train.threshold
    assert isinstance(threshold, float)
    predictor = _predictor(cluster, encoding, settings)
    log.info("%s", predictor.summary)
    scores = cluster.map(_scores, encoding.training.paths(workspace.ENCODING.parent), predictor.ensembles[0])
    parts = partitions_of(workspace.TRAINING_ROWS)
    Model(
        saved_settings(settings),
        read_archive(Preparation, workspace.PREPARATION),
        encoding.encoder,
        predictor,
        sum(cluster.gather(cluster.map(_positives, parts))) / parts[-1].span.stop,
        threshold,
        cluster.call(_auc, scores),
    ).save(workspace.MODEL)


def _predictor(cluster: Cluster, encoding: StoredEncoding, settings: Settings) -> Predictor:
    folder, model = workspace.ENCODING.parent, settings.model

    def loss_of(trees: Ensemble, stored: Stored) -> PartitionedLoss:
        return PartitionedLoss.of(cluster, stored.paths(folder), trees, stored.rows)

    if encoding.encoder.trees:
        trees, summary = fit_leaf_logistic(
            encoding.encoder.trees, encoding.training, encoding.trials, settings.train, loss_of
        )
        return Predictor(summary, [trees])
    paths = encoding.training.paths(folder)
    if model == "xgboost":
        trees = boost(cluster, paths, settings.gb)
    else:
        trees = grow_forest(cluster, paths, settings.train, model == "tree")
    return Predictor(describe_trees(model, settings), [trees])


def _scores(path: Path, trees: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    rows = read_features(path)
    return rows.y, trees.score(rows.matrix).astype(np.float32)


def _auc(parts: list[tuple[np.ndarray, np.ndarray]]) -> float:
    return auc(*map(np.concatenate, zip(*parts, strict=True)))


def _positives(part: Partition) -> int:
    return int(part.read().y.sum())
