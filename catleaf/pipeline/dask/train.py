"""The train step over partitions. It saves the ordinary model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from catleaf.core.console import log, quiet
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.features.encoder import Encoded, Inputs
from catleaf.features.encoding import Encoding, ValidationFold
from catleaf.learners.solvers.leaf_weights import fit_leaf_weights
from catleaf.learners.xgboost import Trees
from catleaf.model.blend import LEARNERS, Blend
from catleaf.model.conformal import Bounds, ConformalIntervals, bounds_of
from catleaf.model.drift.profile import Profile
from catleaf.model.fit import learner_task, with_profile
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.dask.boosting import boost, grow_forest
from catleaf.pipeline.dask.features import Stored, StoredEncoding, StoredFold, read_features
from catleaf.pipeline.dask.loss import PartitionedLoss
from catleaf.pipeline.dask.partitions import Partition, mean_outcome, outcome_sums, partitions_of, sample_share, sampled
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.prepare.store import read_examples
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble


def train(preparation: Preparation, settings: Settings) -> Model:
    encoding, threshold = read_archive(StoredEncoding, workspace.ENCODING), settings.train.threshold
    assert isinstance(threshold, float)
    # Only the linear model follows leaves here, and it fits every objective, so no trees need growing again.
    encoding.task = learner_task(encoding.task, settings)
    paths, parts = encoding.training.paths(workspace.ENCODING.parent), partitions_of(workspace.TRAINING_ROWS)
    with connect(settings) as cluster:
        trees, summary = _fit_trees(cluster, encoding, settings)
        log.info("%s", summary)
        base_rate = mean_outcome(cluster.each(_outcome_sums, parts))
        train_auc = cluster.call(_auc, cluster.map(_scores, paths, encoding.task, trees), encoding.task)
        blend = Blend.of(encoding.task, Trees([trees]), summary)
        if encoding.task.name == "regression":
            blend.bounds = bounds_of(np.concatenate(cluster.each(_outcomes, parts)))
            blend.intervals = _intervals(cluster, encoding, settings, blend.bounds) if encoding.folds else None
        preparation = preparation.for_encoder(encoding.encoder)
        model = Model(settings.of_model, preparation, encoding.encoder, blend, base_rate, threshold, train_auc)
        model.profile = cluster.call(_profile, model, Path.cwd(), encoding.folds[:1], settings, parts[-1].span.stop)
    return model


def _profile(model: Model, root: Path, folds: list[StoredFold], settings: Settings, rows: int) -> Profile | None:
    """The drift profile, from the sample, which has no leaves."""
    sample = replace(read_archive(Encoding, root / workspace.ENCODED_SAMPLE), task=model.task)
    sample.folds = [fold for fold in sample.folds[: len(folds)] if len(fold.valid.y) and np.ptp(fold.fit.y)]
    for fold, stored in zip(sample.folds, folds, strict=False):
        if trees := stored.trees:
            fold.trees = trees
            for part in (fold.fit, fold.valid):
                part.leaves = trees.leaves(Inputs(sample.encoder, part.matrix).for_trees())
    examples = read_examples(root / workspace.TRAINING_SAMPLE)
    coder = read_archive(Preparation, root / workspace.PREPARATION).preparer
    return with_profile(model, coder, examples, sample, settings, rows).profile


def _fit_trees(cluster: Cluster, encoding: StoredEncoding, settings: Settings) -> tuple[Ensemble, str]:
    folder, model, task = workspace.ENCODING.parent, settings.model, encoding.task

    def loss_of(task: Task, trees: Ensemble, stored: Stored) -> PartitionedLoss:
        return PartitionedLoss(cluster, task, stored.paths(folder), trees, stored.rows)

    if trees := encoding.encoder.trees:
        return fit_leaf_weights(task, trees, encoding.training, encoding.folds, settings.train, loss_of)
    paths, summary = encoding.training.paths(folder), LEARNERS[model].describe(settings)
    if model == "xgboost":
        return boost(cluster, paths, settings.gb, task), summary
    return grow_forest(cluster, paths, settings.train, task, model == "tree"), summary


def _intervals(cluster: Cluster, encoding: StoredEncoding, settings: Settings, bounds: Bounds) -> ConformalIntervals:
    """Calibrate on a sample of each fold's validation rows, as scored by the learner fitted on its other rows."""
    task, folds, predictions = encoding.task, [], []
    sample = read_archive(Encoding, workspace.ENCODED_SAMPLE)
    for fold in encoding.folds:
        encoder = encoding.encoder.with_trees(fold.trees)
        with quiet():
            trees, _ = _fit_trees(cluster, StoredEncoding(task, encoder, fold.fit, [fold]), settings)
        share = sample_share(fold.valid.rows, len(encoder.features))
        valid = Encoded.joined(cluster.each(_some, fold.valid.paths(workspace.ENCODING.parent), share))
        folds.append(ValidationFold(sample.training, valid, None))
        predictions.append(task.predictions(trees.score(valid.matrix), trees.link))
    return ConformalIntervals.fit(replace(sample, folds=folds), np.concatenate(predictions), bounds)


def _some(path: Path, share: float) -> Encoded:
    rows = read_features(path)
    return rows.take(sampled(np.arange(len(rows.y)), share))


def _scores(path: Path, task: Task, trees: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    """One partition's outcomes, and what ranks them.

    One class's raw score does not rank the rows, since the others' count against it.
    """
    rows = read_features(path)
    score = trees.score(rows.matrix)
    return rows.y, (task.predictions(score, trees.link) if task.width > 1 else score).astype(np.float32)


def _auc(parts: list[tuple[np.ndarray, np.ndarray]], task: Task) -> float:
    return task.auc(*map(np.concatenate, zip(*parts, strict=True)))


def _outcome_sums(part: Partition) -> tuple[np.ndarray, float]:
    rows = part.read()
    return outcome_sums(rows.task, rows.y, rows.weight)


def _outcomes(part: Partition) -> np.ndarray:
    return part.read().y
