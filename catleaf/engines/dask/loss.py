"""The logistic loss on the leaves, summed over partitions. Only vectors with one entry for each leaf travel."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from catleaf.engines.dask.features import read_features
from catleaf.engines.dask.session import Cluster, Future
from catleaf.solver.leaf_design import LeafDesign
from catleaf.solver.newton import Point, RowsLoss
from catleaf.trees.ensemble import Ensemble


@dataclass
class PartitionedLoss:
    """The sums are added in the partitions' order, so they do not depend on the workers."""

    cluster: Cluster
    parts: list[Future]
    rows: int

    @classmethod
    def of(cls, cluster: Cluster, paths: list[Path], trees: Ensemble, rows: int) -> "PartitionedLoss":
        return cls(cluster, cluster.spread(_loss, paths, trees, rows), rows)

    def __len__(self) -> int:
        return self.rows

    def total(self, coefficients: np.ndarray) -> float:
        return float(sum(self._each(RowsLoss.total, self.parts, coefficients)))

    def at(self, coefficients: np.ndarray) -> Point:
        from scipy.sparse import vstack

        curvatures = self.cluster.map(RowsLoss.curvature, self.parts, coefficients)
        both = list(zip(self.parts, curvatures, strict=True))
        value, gradient, diagonal = map(_added, zip(*self._each(_sums, self.parts, coefficients), strict=True))
        return Point(
            value,
            gradient,
            diagonal,
            lambda direction: _added(self._each(_hessian_times, both, direction)),
            lambda spacing: vstack(self._each(_sample, both, spacing), format="csr"),
        )

    def _each(self, job: Any, items: list[Any], argument: Any) -> list[Any]:
        return self.cluster.gather(self.cluster.map(job, items, argument))


def _added(parts: Iterable[Any]) -> Any:
    return sum(parts)


def _loss(path: Path, trees: Ensemble, total_rows: int) -> RowsLoss:
    rows = read_features(path)
    return RowsLoss(LeafDesign.of(trees.leaves(rows.matrix), trees.leaf_counts, total_rows), rows.y, rows.weight)


def _sums(loss: RowsLoss, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    point = loss.at(coefficients)
    return point.value, point.gradient, point.diagonal


def _hessian_times(part: tuple[RowsLoss, np.ndarray], direction: np.ndarray) -> np.ndarray:
    return part[0].hessian_times(part[1], direction)


def _sample(part: tuple[RowsLoss, np.ndarray], spacing: float) -> Any:
    return part[0].sample(part[1], spacing)
