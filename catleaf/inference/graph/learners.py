"""Each learner's raw scores in the graph's operations: a list with one for each class, or a single one."""

from catleaf.core.graph import Node, total
from catleaf.features.encoder import Encoder
from catleaf.learners import Learner
from catleaf.trees.ensemble import Ensemble

boosted = Ensemble.graph


def scores_of(learner: Learner, encoder: Encoder, features: list[Node], width: int) -> list[Node]:
    return learner.graph(encoder, features)


def mean(members: list[list[Node]]) -> list[Node]:
    return [total(scores) / len(members) for scores in zip(*members, strict=True)]
