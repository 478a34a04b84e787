"""Each learner's raw scores in the graph's operations: a list with one for each class, or a single one."""

import math

import numpy as np

from catleaf.core.graph import (
    FAR,
    Node,
    as_node,
    at_least,
    clipped,
    dense,
    equal,
    filled,
    float32,
    if_missing,
    items,
    lines,
    log,
    packed,
    refused,
    sums,
    total,
    where,
)
from catleaf.features.basis import Curve
from catleaf.features.encoder import Encoder
from catleaf.learners import Learner, extra_trees, logistic
from catleaf.learners.network import Network
from catleaf.learners.xgboost import Trees
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.ranges import ranges


def scores_of(learner: Learner, encoder: Encoder, features: list[Node], width: int) -> list[Node]:
    if isinstance(learner, Trees):
        read = _indicators(encoder.trees, features) if learner.on_leaves and encoder.trees else features
        return mean([boosted(ensemble, read) for ensemble in learner.ensembles])
    if isinstance(learner, extra_trees.ExtraTrees):
        return _extra_trees(learner, features)
    if isinstance(learner, logistic.Linear):
        return _linear(learner, features)
    if isinstance(learner, Network):
        return _network(learner, features)
    return [refused("number", f"the learner {type(learner).__name__}", "another train.model")] * width


def mean(members: list[list[Node]]) -> list[Node]:
    return [total(own) / len(members) for own in zip(*members, strict=True)]


def boosted(ensemble: Ensemble, features: list[Node]) -> list[Node]:
    return ensemble.graph(features)


def _indicators(ensemble: Ensemble, features: list[Node]) -> list[Node]:
    """In a sparse matrix, xgboost takes the leaves that a row does not reach for missing."""
    reached = items(ensemble.nodes.leaves_graph(features))
    trees = np.repeat(np.arange(len(reached)), ensemble.leaf_counts)
    return [where(equal(reached[tree], leaf), 1, math.nan) for leaf, tree in enumerate(trees.tolist())]


def _extra_trees(learner: extra_trees.ExtraTrees, features: list[Node]) -> list[Node]:
    trees, smoothing = learner.trees, extra_trees.SMOOTHING
    values = trees.means[trees.children[:, 0] < 0].astype(np.float64)
    means = [one / len(trees.roots) for one in items(sums(trees.leaves_graph(features), values))]
    if learner.task.link == "identity":
        return means
    means = [
        one * (1 - smoothing) + smoothing * max(usual, 1e-6) for one, usual in zip(means, trees.baseline, strict=True)
    ]
    return [log(mean / at_least(as_node(1) - mean, 1e-9) if learner.task.link == "logit" else mean) for mean in means]


def _linear(learner: logistic.Linear, features: list[Node]) -> list[Node]:
    coefficients = np.asarray(learner.coefficients, np.float64).reshape(-1, learner.width)
    levels, numbers, of_numbers, start = [], [], [], 0
    for term in learner.terms:
        value = features[term.feature]
        if term.kind == "levels":
            levels.append(clipped(filled(value, -1) + 1, 0, term.width - 1) + start)
        else:
            if term.kind == "rate":
                value = clipped(value, 1e-3, 1 - 1e-3)
                value = log(value / (as_node(1) - value))
            value = ((log(value + 1) if term.kind == "count" else value) - term.centre) / term.scale
            numbers += [
                filled(clipped(value, -logistic.MAX_DEVIATIONS, logistic.MAX_DEVIATIONS), 0),
                if_missing(value, 1, 0),
            ]
            of_numbers += [start, start + 1]
        start += term.width
    parts = [list(map(as_node, coefficients[-1]))]
    if numbers:
        parts = [items(dense(packed(numbers), coefficients[of_numbers], coefficients[-1]))]
    if levels:
        parts.append(items(sums(packed(levels), coefficients[:-1])))
    return [total(own) for own in zip(*parts, strict=True)]


def _network(learner: Network, features: list[Node]) -> list[Node]:
    read = np.unique(np.concatenate([member.columns for member in learner.members]))
    inputs, members = _expanded(learner.curves, features, read) if len(read) else packed([]), []
    for member in learner.members:
        first = np.zeros((len(read) or 1, member.weights[0].shape[1]), member.weights[0].dtype)
        first[read.searchsorted(member.columns)] = member.weights[0]
        layer = inputs
        for at, (weights, biases) in enumerate(zip([first, *member.weights[1:]], member.biases, strict=True), 1):
            layer = dense(layer, weights, biases, rectified=at < len(member.biases))
        members.append(items(layer))
    return [float32(one) for one in mean(members)]


def _expanded(curves: list[Curve], features: list[Node], read: np.ndarray) -> Node:
    """These inputs of the curves. Each has a piece for missing values, one below the knots and one from each knot."""
    every = [(number, at) for number, curve in enumerate(curves) for at in range(curve.width)]
    inputs = [every[at] for at in read]
    used = list(dict.fromkeys(number for number, _ in inputs))
    numbers = packed([filled(features[curves[number].feature], -FAR) for number in used])
    edges = [np.append(-FAR / 2, curves[number].knots) for number in used]
    first_piece = np.cumsum([0, *(len(edge) + 1 for edge in edges)])
    source = np.array([used.index(number) for number, _ in inputs])
    pieces = [_pieces(curves[number], at) for number, at in inputs]
    starts = np.cumsum([0, *(piece.shape[1] for piece in pieces)])[:-1]
    return lines(numbers, ranges(numbers, edges), source, starts - first_piece[source], *np.hstack(pieces))


def _pieces(curve: Curve, at: int) -> np.ndarray:
    """Shape (3, knots + 2): each piece's first knot, its value there, and its slope."""
    marks = at == curve.values.shape[1]
    values = np.zeros(len(curve.knots)) if marks else curve.values[:, at]
    slopes = np.diff(values) / np.diff(curve.knots)
    return np.array([[0, 0, *curve.knots], [marks, values[0], *values], [0, 0, *slopes, 0]], np.float64)
