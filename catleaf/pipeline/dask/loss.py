"""The loss on the leaves, summed over partitions. Only vectors with one entry for each leaf travel."""

from functools import reduce
from operator import add, attrgetter, methodcaller
from pathlib import Path

import numpy as np
from scipy.sparse import vstack

from catleaf.learners.solvers.leaf_design import design_of
from catleaf.learners.solvers.newton import Point, RowsLoss
from catleaf.pipeline.dask.boosting import read_part
from catleaf.pipeline.dask.session import Cluster
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble


class PartitionedLoss:
    """A loss over partitions. The sums are added in the partitions' order, so they do not depend on the workers."""

    def __init__(self, cluster: Cluster, task: Task, paths: list[Path], trees: Ensemble, rows: int) -> None:
        self.cluster, self.rows = cluster, rows
        self.parts = cluster.spread(_loss, paths, task, trees, rows)

    def __len__(self) -> int:
        return self.rows

    def total(self, coefficients: np.ndarray) -> float:
        return float(sum(self.cluster.each(RowsLoss.total, self.parts, coefficients)))

    def at(self, coefficients: np.ndarray) -> Point:
        points = self.cluster.map(RowsLoss.at, self.parts, coefficients)
        sums = self.cluster.each(attrgetter("value", "gradient", "diagonal"), points)
        value, gradient, diagonal = (reduce(add, terms) for terms in zip(*sums, strict=True))
        return Point(
            value,
            gradient,
            diagonal,
            lambda direction: reduce(add, self.cluster.each(methodcaller("hessian_times", direction), points)),
            lambda spacing: vstack(self.cluster.each(methodcaller("sample", spacing), points), format="csr"),
        )


def _loss(path: Path, task: Task, trees: Ensemble, total_rows: int) -> RowsLoss:
    matrix, y, weight = (read_part(path, name) for name in ("matrix", "y", "weight"))
    return RowsLoss(task, design_of(trees, trees.leaves(matrix), total_rows), y, weight)
