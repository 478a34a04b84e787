"""Exact SHAP values of a sum of trees, with the features that are left out following the training rows' paths.

For a feature on the way to a leaf, let `met` be 1 if the row meets all its splits there, and `share` the share of the
training rows that do. If each feature is known with probability t, the leaf is reached with the product of the factors
`share + (met - share) t`. A Shapley value is the integral over t of that product's derivative by one factor (Owen's
multilinear extension), and Gauss's quadrature makes it exact. At each t, a pass down a tree forms the products, and a
pass up sums them over the leaves, so that a node takes a few steps and not, as in TreeSHAP, its depth squared.
"""

import numpy as np

from catleaf.core.kernels import aligned_zeros, kernel
from catleaf.core.kernels.control import loop
from catleaf.core.kernels.values import Array, Span, where
from catleaf.core.threads import in_threads
from catleaf.trees.additive import AdditiveTrees

_LANES, _BLOCKS_OF_A_JOB = 8, 32
# What the kernel keeps for each node of a tree, as a vector of rows.
_MET, _INVERSE, _SLOPE, _PRODUCT, _BELOW = _KEPT = [Span(at * _LANES, _LANES) for at in range(5)]
# No factor may be 0, since some are divided out again.
_LEAST = 1e-30


class Shapley:
    """The trees take turns among `width` classes. Each is laid out level by level, a node with the split above it."""

    def __init__(self, trees: AdditiveTrees, width: int) -> None:
        levels, tree = trees.levels(trees.roots)
        order, parents, cover = np.argsort(tree, kind="stable"), trees.parents, trees.cover.clip(_LEAST).astype(float)
        nodes, tree = np.concatenate(levels)[order], tree[order]
        self.starts = np.searchsorted(tree, np.arange(len(trees.roots) + 1))
        # The nearest node on the way that lies below a split of the same feature, or else the root.
        earlier, share = np.arange(len(parents)), np.ones(len(parents))
        for depth, level in enumerate(levels[1:], 1):
            found = parents[level]
            for _ in range(depth - 1):
                found = np.where(trees.feature[parents[found]] == trees.feature[parents[level]], found, parents[found])
            earlier[level], share[level] = found, (share[found] * cover[level] / cover[parents[level]]).clip(_LEAST)
        place = np.zeros(len(parents), np.int32)
        place[nodes] = np.arange(len(nodes)) - self.starts[tree]
        above = parents[nodes]
        is_right, value = trees.children[above, 1] == nodes, trees.value[nodes] * (trees.children[nodes, 0] < 0)
        links = place[above], place[earlier[nodes]], trees.feature[above], trees.missing_left[above], is_right
        self.links = np.column_stack(links).astype(np.int32)
        self.numbers = np.column_stack([trees.threshold[above], share[nodes], value])
        self.features = int(trees.edges[0].max(initial=-1)) + 1
        self.classes = np.arange(len(trees.roots)) % width
        # Each class's score where no feature is known.
        self.expected = np.bincount(self.classes[tree], value * cover[nodes] / cover[trees.roots[tree]], width)
        points, weights = np.polynomial.legendre.leggauss(max(min(len(levels) - 1, self.features) + 1, 2) // 2)
        self.quadrature = np.column_stack([points + 1, weights]) / 2

    def values(self, features: np.ndarray, mix: np.ndarray | None) -> np.ndarray:
        """The shape is (rows, classes, features). With `mix`, each row has one weighted sum in place of the classes."""
        (rows, count), width = features.shape, len(self.expected)
        if count < self.features:
            raise IndexError(f"The trees read {self.features} features, and the rows have {count}.")
        given, factors = (
            _in_blocks(features.astype(np.float32)),
            _in_blocks(np.ones((rows, width)) if mix is None else mix),
        )
        outputs = self.classes if mix is None else np.zeros_like(self.classes)
        shares = np.zeros((len(given), width if mix is None else 1, count, _LANES))
        trees = self.starts, self.classes, outputs, self.links, self.numbers, self.quadrature

        def add(start: int) -> None:
            some, size = slice(start, start + _BLOCKS_OF_A_JOB), len(_KEPT) * _LANES
            kept = aligned_zeros(np.diff(self.starts).max() * size, float).reshape(-1, size)
            _add_shares(*trees)(given[some], factors[some], kept, shares[some])

        list(in_threads(add, range(0, len(given), _BLOCKS_OF_A_JOB)))
        return np.moveaxis(shares, -1, 1).reshape(-1, *shares.shape[1:-1])[:rows]


def _in_blocks(matrix: np.ndarray) -> np.ndarray:
    """Turn the shape (rows, columns) into (blocks, columns, _LANES)."""
    padded = np.pad(matrix, [(0, -len(matrix) % _LANES), (0, 0)])
    return np.ascontiguousarray(padded.reshape(-1, _LANES, matrix.shape[1]).transpose(0, 2, 1))


@kernel
def _add_shares(
    starts: Array,
    classes: Array,
    outputs: Array,
    links: Array,
    numbers: Array,
    quadrature: Array,
    given: Array,
    factors: Array,
    kept: Array,
    shares: Array,
) -> None:
    rows, root = Span(0, _LANES), kept[0]
    root[_MET], root[_INVERSE], root[_PRODUCT] = 1, 1, 1
    for block in loop(0, given.shape[0]):
        values = given[block]
        for tree in loop(0, classes.shape[0]):
            first, end, own = starts[tree], starts[tree + 1], shares[block, outputs[tree]]
            for point in loop(0, quadrature.shape[0]):
                t, weight = quadrature[point, 0], quadrature[point, 1] * factors[block, classes[tree], rows]
                for at in loop(first + 1, end):
                    parent, earlier, feature, missing_left, is_right = links[at].first(5)
                    (threshold, share, leaf), node, value = (
                        numbers[at].first(3),
                        kept[at - first],
                        values[feature, rows],
                    )
                    right = (value >= threshold.astype(np.float32)) | (value.is_nan() & missing_left.equals(0))
                    node[_MET] = met = where(right.equals(is_right > 0), kept[earlier, _MET], 0)
                    factor = share + (met - share) * t
                    node[_INVERSE] = inverse = root[_INVERSE] / factor
                    node[_SLOPE] = (met - share) * inverse
                    # This factor takes the place of the feature's earlier one.
                    node[_PRODUCT] = product = kept[parent, _PRODUCT] * factor * kept[earlier, _INVERSE]
                    node[_BELOW] = product * leaf * weight
                for back in loop(1, end - first):
                    (parent, earlier, feature), node = links[end - back].first(3), kept[end - back - first]
                    own[feature, rows] += node[_BELOW] * (node[_SLOPE] - kept[earlier, _SLOPE])
                    kept[parent, _BELOW] += node[_BELOW]
