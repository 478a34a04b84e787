"""Extremely randomised trees, grown deep. They answer with the outcomes of a row's near neighbours."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import (
    Node,
    as_node,
    at_least,
    items,
    log,
    sums,
)
from catleaf.core.saved.records import saved
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import thread_count
from catleaf.features.encoder import Encoded, Encoder, Inputs
from catleaf.features.encoding import Encoding
from catleaf.learners import Candidate, Learner, Scorer, squeezed
from catleaf.tasks import Task
from catleaf.tasks.shares import mixed, stretch
from catleaf.trees.averaged import AveragedTrees
from catleaf.trees.compiled.teams import Teams
from catleaf.trees.compiled.walk import Walk

_MIN_ROWS = 500
_FEATURES = 40
# Leaves times classes in one tree, about. This bounds the saved model.
_LEAF_CELLS = 15_000
_BLOCK_ROWS = 2048
# More would crowd out the other learners' among the rows that check an export.
_MOST_EDGES = 2500
# A rate of 0 has no log odds, so this share of each prediction is the training rows' mean.
_SMOOTHING = 0.05
_LEAST_BASELINE, _LEAST_REST = 1e-6, 1e-9
# They weigh megabytes, so they must lower the loss by more than other learners.
_WORTH_KEEPING = 2e-3


@saved("extra_trees")
@dataclass
class ExtraTrees(Learner):
    task: Task
    trees: AveragedTrees

    @classmethod
    def fit(cls, encoding: Encoding, settings: Settings) -> tuple[Learner, str]:
        columns, count = np.arange(len(encoding.encoder.tree_features)), settings.train.n_estimators
        return cls.grown(encoding.task, encoding.training, columns, count, settings.train.seed), f"{count} extra trees"

    @classmethod
    def candidate(cls, encoding: Encoding, settings: Settings) -> Candidate | None:
        effort = EFFORTS[settings.auto.effort]
        count, task, seed = effort.extra_trees, encoding.task, settings.auto.seed
        # The statistics of crossed keys would lead them to the boosters' errors.
        plain = np.flatnonzero(
            [
                tree_feature.kind == "number" or len(tree_feature.sources) == 1
                for tree_feature in encoding.encoder.tree_features
            ]
        )
        if not count or not len(plain) or not _MIN_ROWS <= len(encoding.training.y) <= effort.extra_tree_rows:
            return None

        def grown(rows: Encoded, gains: np.ndarray, count: int) -> ExtraTrees:
            return cls.grown(task, rows, plain[np.argsort(-gains[plain], kind="stable")[:_FEATURES]], count, seed)

        scores = [
            grown(fold.fit, gains, count // 3).score(Inputs(encoding.encoder, fold.valid.matrix))
            for fold, gains in zip(encoding.folds, encoding.gains, strict=True)
        ]
        return Candidate(
            f"{count} extra trees",
            np.concatenate(scores),
            lambda: grown(encoding.training, np.sum(encoding.gains, axis=0), count),
            _WORTH_KEEPING,
        )

    @classmethod
    def grown(cls, task: Task, rows: Encoded, columns: np.ndarray, count: int, seed: int) -> "ExtraTrees":
        from sklearn.ensemble import ExtraTreesRegressor

        # Squared error on the classes' indicators makes Gini's splits.
        y = np.eye(task.width)[rows.y] if task.width > 1 else task.fitted(rows.y)
        forest = ExtraTreesRegressor(
            count,
            min_samples_leaf=y.size // _LEAF_CELLS + 1,
            max_features=0.35,
            random_state=seed,
            n_jobs=thread_count(),
        )
        forest.fit(rows.matrix[:, columns], y, sample_weight=rows.weight)
        return cls(task, AveragedTrees.from_sklearn(forest, columns))

    def score(self, inputs: Inputs) -> np.ndarray:
        blocks = np.split(inputs.matrix, range(_BLOCK_ROWS, len(inputs.matrix), _BLOCK_ROWS))
        return squeezed(self._raw(np.concatenate(list(map(self.trees.predict, blocks)))))

    def contributions(self, inputs: Inputs, exact: bool, mix: np.ndarray | None = None) -> np.ndarray:
        """The contributions to the mean outcome, stretched alike to sum to the raw score."""
        means, baseline = self.trees.predict(inputs.matrix), self.trees.baseline
        factors = stretch(means - baseline, self._raw(means) - self._raw(baseline))
        if mix is None:
            shares = self.trees.contributions(inputs.matrix) * factors[..., None]
        else:
            shares = self.trees.contributions(inputs.matrix, mix * factors)
        return squeezed(np.dstack([shares, mixed(np.broadcast_to(self._raw(baseline), means.shape), mix)]))

    def _raw(self, means: np.ndarray) -> np.ndarray:
        """Turn mean outcomes into raw scores."""
        if self.task.link == "identity":
            return means
        means = (1 - _SMOOTHING) * means + _SMOOTHING * np.maximum(self.trees.baseline, _LEAST_BASELINE)
        return np.asarray(np.log(means / np.maximum(1 - means, _LEAST_REST) if self.task.link == "logit" else means))

    def graph(self, encoder: Encoder, features: list[Node]) -> list[Node]:
        trees = self.trees
        totals = items(sums(trees.leaves_graph(features), trees.means[trees.leaves].astype(np.float64)))
        means = [summed / len(trees.roots) for summed in totals]
        if self.task.link == "identity":
            return means
        floors = _SMOOTHING * np.maximum(trees.baseline, _LEAST_BASELINE)
        means = [mean * (1 - _SMOOTHING) + floor for mean, floor in zip(means, floors, strict=True)]
        if self.task.link == "logit":
            means = [mean / at_least(as_node(1) - mean, _LEAST_REST) for mean in means]
        return list(map(log, means))

    def edges(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        features, thresholds = self.trees.edges
        return [(features[:_MOST_EDGES], thresholds[:_MOST_EDGES])]

    def compiled(self) -> Scorer:
        trees, zeros = self.trees, np.zeros((1, self.task.width))
        walk = Walk(Teams.of(trees, trees.means, [trees.roots]))
        return lambda inputs: squeezed(self._raw(walk.sums(inputs.by_feature, zeros)[0] / len(trees.roots)))
