"""The loss on the leaves, summed over partitions. Only vectors with one entry for each leaf travel."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catleaf.learners.solvers.leaf_design import design_of
from catleaf.learners.solvers.newton import Point, RowsLoss
from catleaf.pipeline.dask.features import read_features
from catleaf.pipeline.dask.session import Cluster, Future
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble


@dataclass
class PartitionedLoss:
    """A loss over partitions. The sums are added in the partitions' order, so they do not depend on the workers."""

    cluster: Cluster
    parts: list[Future]
    rows: int

    @classmethod
    def of(cls, cluster: Cluster, task: Task, paths: list[Path], trees: Ensemble, rows: int) -> "PartitionedLoss":
        return cls(cluster, cluster.spread(_loss, paths, task, trees, rows), rows)

    def __len__(self) -> int:
        return self.rows

    def total(self, coefficients: np.ndarray) -> float:
        return float(sum(self._each(RowsLoss.total, self.parts, coefficients)))

    def at(self, coefficients: np.ndarray) -> Point:
        from scipy.sparse import vstack

        points = self.cluster.map(RowsLoss.at, self.parts, coefficients)
        value, gradient, diagonal = map(_added, zip(*self._each(_sums, points), strict=True))
        return Point(
            value,
            gradient,
            diagonal,
            lambda direction: _added(self._each(_hessian_times, points, direction)),
            lambda spacing: vstack(self._each(_sample, points, spacing), format="csr"),
        )

    def _each(self, job: Any, items: list[Any], *arguments: Any) -> list[Any]:
        return self.cluster.gather(self.cluster.map(job, items, *arguments))


def _added(parts: Iterable[Any]) -> Any:
    return sum(parts)


def _loss(path: Path, task: Task, trees: Ensemble, total_rows: int) -> RowsLoss:
    rows = read_features(path)
    return RowsLoss(task, design_of(trees, trees.leaves(rows.matrix), total_rows), rows.y, rows.weight)


def _sums(point: Point) -> tuple[float, np.ndarray, np.ndarray]:
    return point.value, point.gradient, point.diagonal


def _hessian_times(point: Point, direction: np.ndarray) -> np.ndarray:
    return point.hessian_times(direction)


def _sample(point: Point, spacing: float) -> Any:
    return point.sample(spacing)
