"""The train step over partitions. The local engine's code runs on the sample, and asks the cluster for the trees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.features.encoder import Encoded, Encoder
from catleaf.features.encoding import Encoding
from catleaf.model.fit import fit_model
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.common.prepared import Prepared, partitions_of
from catleaf.pipeline.dask.boosting import boost, boosted, grow_forest, read_part
from catleaf.pipeline.dask.encode import ALL_ROWS, FOLD_ROWS, fitted_encoding
from catleaf.pipeline.dask.loss import PartitionedLoss
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from catleaf.tasks import Mean, Task
from catleaf.trees.ensemble import Ensemble

T = TypeVar("T")


def fit_on_partitions(preparation: Preparation, training: Prepared, encoding: Encoding, settings: Settings) -> Model:
    with connect(settings) as cluster:
        for encoded, name in (encoding.training, ALL_ROWS), *((fold.fit, FOLD_ROWS) for fold in encoding.folds):
            encoded.partitions = _OnCluster(cluster, training, partitions_of(workspace.ENCODING.with_name(name)))
        model = fit_model(preparation, training.sample, encoding, settings, training.rows)
        means, weights = zip(*cluster.each(_mean_outcome, training.parts), strict=True)
    model.base_rate = np.average(means, axis=0, weights=weights).tolist()
    return model


def _mean_outcome(part: Path) -> tuple[Mean, float]:
    examples = read_examples(part)
    return examples.base_rate, examples.weight.sum()


@dataclass
class _OnCluster:
    """The `Partitions` of one folder of features."""

    cluster: Cluster
    training: Prepared
    paths: list[Path]

    @cached_property
    def rows(self) -> int:
        return sum(self.cluster.each(lambda path: len(read_part(path, "y")), self.paths))

    def boosted(self, job: Callable[[Encoded], T]) -> T:
        return boosted(self.cluster, self.paths, job)

    def trees(self, task: Task, settings: Settings, monotone: list[int]) -> Ensemble:
        if settings.model == "xgboost":
            return boost(self.cluster, self.paths, settings.gb, task, monotone)
        return grow_forest(self.cluster, self.paths, settings.train, task, monotone, settings.model == "tree")

    def loss_on_leaves(self, task: Task, trees: Ensemble) -> PartitionedLoss:
        return PartitionedLoss(self.cluster, task, self.paths, trees, self.rows)

    def encoded_as_new_entities(self, unfitted: Encoder, sample: Examples, settings: Settings) -> Encoding:
        return fitted_encoding(
            self.cluster, unfitted, replace(self.training, sample=sample), settings, None, hidden=True
        )
