"""Growing trees on partitions. Each worker bins its own files, one at a time, and xgboost adds up their histograms."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xgboost

from catleaf.core.atomic import atomic_write
from catleaf.core.console import log
from catleaf.core.errors import plural
from catleaf.core.settings.sections import Boosting, Train
from catleaf.features.encoder import Encoded, Encoder
from catleaf.pipeline.dask.collective import together
from catleaf.pipeline.dask.session import Cluster
from catleaf.tasks import Task
from catleaf.trees import grow
from catleaf.trees.ensemble import Ensemble

T = TypeVar("T")
# The share of distinct rows in a bootstrap sample.
_BOOTSTRAP = 1 - 1 / math.e
_FOREST_BINS = 1024
_STANDSTILL = 1e-5


def write_features(matrix: np.ndarray, rows: Encoded, path: Path) -> None:
    """Write one partition's features for trees. Leaves are not stored: finding them again is quicker than reading."""
    with atomic_write(path.with_suffix(".npz")) as file:
        np.savez(file, matrix=matrix, y=rows.y, weight=rows.weight)


def read_part(path: Path, name: str) -> np.ndarray:
    """Read a partition's matrix, y or weight."""
    with np.load(path) as arrays:
        return np.asarray(arrays[name])


class _Share(Encoded):
    """One worker's rows. Their features stay on disk until they are binned, which takes a quarter of the room."""

    def __init__(self, paths: list[Path]) -> None:
        y, weight = ([read_part(path, name) for path in paths] for name in ("y", "weight"))
        super().__init__(np.zeros(0), None, np.concatenate(y), np.concatenate(weight, dtype=np.float32))
        self.paths = paths

    def for_trees(self, encoder: Encoder | None = None) -> Any:
        return lambda y, weight, **binned: xgboost.QuantileDMatrix(_Batches(self.paths, y, weight), **binned)


class _Batches(xgboost.DataIter):
    def __init__(self, paths: list[Path], y: np.ndarray, weight: np.ndarray | None) -> None:
        super().__init__()
        self.paths, self.y, self.weight = paths, y, weight
        self.reset()

    def reset(self) -> None:
        self.waiting, self.start = iter(self.paths), 0

    def next(self, input_data: Callable[..., None]) -> bool:
        if (path := next(self.waiting, None)) is None:
            return False
        rows = slice(self.start, self.start + len(matrix := read_part(path, "matrix")))
        input_data(data=matrix, label=self.y[rows], weight=None if self.weight is None else self.weight[rows])
        self.start = rows.stop
        return True


def boosted(cluster: Cluster, paths: list[Path], job: Callable[[Any], T]) -> T:
    """Run a job of xgboost's on every worker's share of these files at once."""
    log.info("growing trees on %s", plural(len(paths), "partition"))
    return together(cluster, lambda own: job(_Share(own)), paths)


def boost(cluster: Cluster, paths: list[Path], gb: Boosting, task: Task, monotone: Sequence[int]) -> Ensemble:
    gb = gb.model_copy(update={"engine": "xgboost"})
    return boosted(cluster, paths, lambda own: grow.boost(own.for_trees(), own.y, own.weight, gb, task, monotone))


def grow_forest(
    cluster: Cluster, paths: list[Path], options: Train, task: Task, monotone: Sequence[int], single: bool
) -> Ensemble:
    """Grow a forest set as scikit-learn's is. It draws rows without replacement, and splits between bins.

    Each of several classes gets trees of its own, where scikit-learn's share their splits.
    """
    assert options.max_depth
    parameters = grow.plain_tree_parameters(options.max_depth) | grow.constraints(monotone)
    parameters |= {"max_bin": _FOREST_BINS, "seed": options.seed}
    if single:
        return boosted(cluster, paths, partial(_by_squared_error, parameters, task, 1))
    # num_parallel_tree holds every row's leaf in every tree at once. Boosting by steps too short to move the
    # residuals grows the same independent trees one at a time, and they are then scaled up to an average.
    features, count = len(monotone), options.n_estimators
    parameters |= {
        "learning_rate": _STANDSTILL / count,
        "subsample": _BOOTSTRAP,
        "colsample_bynode": 1 if task.name == "regression" else min(1, (math.isqrt(features) + 0.5) / features),
    }
    grown = boosted(cluster, paths, partial(_by_squared_error, parameters, task, count))
    return grown.with_leaf_values(grown.nodes.value[grown.nodes.leaves] / _STANDSTILL, grown.intercept)


def _by_squared_error(parameters: dict[str, Any], task: Task, rounds: int, own: _Share) -> Ensemble:
    y = task.fitted(own.y) if task.width == 1 else np.eye(task.width, dtype=np.float32)[own.y]
    return Ensemble.of(grow.run_xgboost(parameters, own.for_trees(), y, own.weight, rounds), "identity")
