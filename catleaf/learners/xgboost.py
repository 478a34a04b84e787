"""Boosted trees. Other learners of trees differ only in how they are grown."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.graph import Node
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Boosting, Settings
from catleaf.features.encoder import Encoder, Inputs
from catleaf.features.encoding import Encoding
from catleaf.learners import Learner, Scorer, squeezed
from catleaf.tasks import Link
from catleaf.trees.compiled.packed import Packed
from catleaf.trees.ensemble import Ensemble, mean_graph
from catleaf.trees.grow import boost, describe_boosting


@saved("trees")
@dataclass
class Trees(Learner):
    """The average of one or more ensembles."""

    supports_monotone = True
    ensembles: list[Ensemble]
    # They were grown on the encoder's leaf indicators, not on its features.
    on_leaves: bool = False
    # For each leaf, once the model has been updated: see model/online.py.
    squared_gradients: np.ndarray | None = None

    @property
    def link(self) -> Link | None:
        return self.ensembles[0].link

    @property
    def weight_count(self) -> float:
        return sum(len(ensemble.nodes.leaves) for ensemble in self.ensembles)

    @classmethod
    def fit(cls, encoding: Encoding, settings: Settings) -> tuple[Learner, str]:
        on_leaves = encoding.encoder.leaves is not None
        if on_leaves and any(encoding.encoder.monotone):
            raise CatleafError(
                f"train.model={settings.model} on leaves cannot keep a column increasing or decreasing. Use logistic."
            )
        if partitions := encoding.training.partitions:
            ensemble = partitions.trees(encoding.task, settings, encoding.encoder.monotone)
        else:
            ensemble = cls.grow(encoding.inputs.for_trees(on_leaves), encoding, settings)
        return Trees([ensemble], on_leaves), cls.describe(settings)

    @staticmethod
    def grow(features: np.ndarray, encoding: Encoding, settings: Settings) -> Ensemble:
        rows = encoding.training
        return boost(features, rows.y, rows.weight, _by_xgboost(settings), encoding.task, encoding.encoder.monotone)

    @staticmethod
    def describe(settings: Settings) -> str:
        return f"boosting: {describe_boosting(_by_xgboost(settings))}"

    def score(self, inputs: Inputs) -> np.ndarray:
        features = inputs.for_trees(self.on_leaves)
        return np.asarray(np.mean([ensemble.score(features) for ensemble in self.ensembles], axis=0))

    def contributions(self, inputs: Inputs, exact: bool, mix: np.ndarray | None = None) -> np.ndarray:
        features, leaves = inputs.for_trees(self.on_leaves), inputs.encoder.leaves
        shares = squeezed(np.asarray(sum(ensemble.contributions(features, exact, mix) for ensemble in self.ensembles)))
        shares /= len(self.ensembles)
        used = shares[..., :-1] @ leaves.shares_of_inputs() if self.on_leaves and leaves else shares[..., :-1]
        unused = np.zeros((*shares.shape[:-1], inputs.matrix.shape[1] - used.shape[-1]))
        return np.concatenate([used, unused, shares[..., -1:]], axis=-1)

    def graph(self, encoder: Encoder, features: list[Node]) -> list[Node]:
        if self.on_leaves and encoder.trees:
            features = encoder.trees.indicators_graph(features)
        return mean_graph(self.ensembles, features)

    def edges(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        return [] if self.on_leaves else [self.ensembles[0].nodes.edges]

    def compiled(self) -> Scorer:
        if self.on_leaves:
            return self.score
        packed = Packed(self.ensembles)
        return lambda inputs: squeezed(packed.mean(inputs.by_feature))


def _by_xgboost(settings: Settings) -> Boosting:
    """The `gb` settings with xgboost as their engine, since gb.engine chooses who grows the leaves, not the learner."""
    return settings.gb.model_copy(update={"engine": "xgboost"})
