"""Some ensembles, packed once for the kernels, which give xgboost's scores to the last bit."""

from functools import cached_property

import numpy as np

from catleaf.trees.additive import AdditiveTrees
from catleaf.trees.compiled.sweep import MAX_LEAVES, Sweep
from catleaf.trees.compiled.teams import Teams
from catleaf.trees.compiled.walk import Walk
from catleaf.trees.ensemble import Ensemble

# A sweep takes as long for one row as for some hundreds.
_SWEPT_FROM_ROWS = 48


class Packed:
    """Ensembles as sums of trees: one sum for each ensemble and class."""

    def __init__(self, ensembles: list[Ensemble]) -> None:
        nodes, self.width = AdditiveTrees.joined([ensemble.nodes for ensemble in ensembles]), ensembles[0].width
        by_ensemble = np.split(nodes.roots, np.cumsum([len(ensemble.nodes.roots) for ensemble in ensembles])[:-1])
        sums = [roots[at :: self.width] for roots in by_ensemble for at in range(self.width)]
        self.teams = Teams.of(nodes, nodes.value[:, None], sums)
        self.starts = np.concatenate([ensemble.base_margins for ensemble in ensembles])[:, None]

    @cached_property
    def walk(self) -> Walk:
        return Walk(self.teams)

    @cached_property
    def for_many_rows(self) -> Sweep | Walk:
        return Sweep(self.teams) if self.teams.leaf_counts.max() <= MAX_LEAVES else self.walk

    def mean(self, by_feature: np.ndarray) -> np.ndarray:
        """The ensembles' average, of shape (rows, classes), from the shape (features, rows)."""
        rows, count = by_feature.shape[1], len(self.starts) // self.width
        totals = (self.for_many_rows if rows >= _SWEPT_FROM_ROWS else self.walk).sums(by_feature, self.starts)
        by_ensemble = totals.reshape(count, self.width, rows).swapaxes(1, 2).astype(float, order="C")
        return np.asarray(np.add.reduce(by_ensemble) / count)
