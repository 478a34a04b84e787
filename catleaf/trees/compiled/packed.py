"""Some ensembles, packed once for the compiled loops, which give xgboost's scores to the last bit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.trees.additive import AdditiveTrees
from catleaf.trees.compiled.sweep import Sweep
from catleaf.trees.compiled.walk import Walk
from catleaf.trees.ensemble import Ensemble

# A sweep takes as long for one row as for some hundreds.
_SWEPT_FROM_ROWS = 48


@dataclass
class Packed:
    """Ensembles as sums of trees: one sum for each ensemble and class."""

    walk: Walk
    # For each sum, the tree at which it ends, and the value at which it starts.
    ends: np.ndarray
    starts: np.ndarray
    width: int

    @classmethod
    def of(cls, ensembles: list[Ensemble]) -> "Packed":
        nodes, width = AdditiveTrees.joined([ensemble.nodes for ensemble in ensembles]), ensembles[0].width
        by_ensemble = np.split(nodes.roots, np.cumsum([len(ensemble.nodes.roots) for ensemble in ensembles])[:-1])
        groups = [roots[at::width] for roots in by_ensemble for at in range(width)]
        walk = Walk.of(nodes, np.concatenate(groups))
        walk.packed["value"] = nodes.value[walk.source]
        starts = np.concatenate([ensemble.base_margins for ensemble in ensembles])
        return cls(walk, np.cumsum(list(map(len, groups))), starts, width)

    @cached_property
    def sweep(self) -> Sweep | None:
        return Sweep.of(self.walk, self.ends)

    def mean(self, by_feature: np.ndarray) -> np.ndarray:
        """The ensembles' average, of shape (rows, classes), from the shape (features, rows)."""
        rows, count = by_feature.shape[1], len(self.ends) // self.width
        if rows >= _SWEPT_FROM_ROWS and self.sweep and len(by_feature) >= self.walk.features:
            sums = self.sweep.sums(by_feature, self.starts)
        else:
            sums = self.walk.run(by_feature, (self.ends, self.starts))[1]
        return np.ascontiguousarray((sums.reshape(count, self.width, rows).sum(axis=0, dtype=np.float64) / count).T)
