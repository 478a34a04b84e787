"""catleaf's trees and its searches among sorted edges, as the graph's forests."""

from collections.abc import Sequence

import numpy as np

from catleaf.core.graph import FAR, Forest, Node, filled, items, leaves, packed
from catleaf.trees.additive import Tree
from catleaf.trees.averaged import AveragedTrees


def _reached(
    features: Sequence[Node],
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
) -> Node:
    """Of nodes that lie end to end, where a leaf's children are -1. The leaves keep their order.

    A missing value becomes the lowest number for a split that sends it left, and the highest for the others.
    """
    split = children[:, 0] >= 0
    number = np.where(split, np.cumsum(split) - 1, split.sum() + np.cumsum(~split) - 1)
    sides, side_of = np.unique(2 * feature[split].astype(np.int64) + (missing_left[split] > 0), return_inverse=True)
    values = [filled(features[side // 2], -FAR if side % 2 else FAR) for side in sides.tolist()]
    position = {value: at for at, value in enumerate(dict.fromkeys(values))}
    read = np.array([position[value] for value in values], np.int64)[side_of]
    return leaves(packed(list(position)), Forest(number[roots], read, threshold[split], number[children[split]]))


def boosted_leaves(features: Sequence[Node], trees: list[Tree]) -> Node:
    """In the order of each tree's `leaves`."""
    children, kept, roots, start = [], [], [], 0
    for tree in trees:
        # Pruning leaves dead nodes behind.
        alive = np.union1d(np.flatnonzero(tree.left >= 0), tree.leaves)
        own = np.column_stack([tree.left, tree.right])[alive]
        children.append(np.where(own < 0, -1, alive.searchsorted(own) + start))
        kept.append(alive)
        roots.append(start)
        start += len(alive)
    splits = (
        np.concatenate([getattr(tree, name)[alive] for tree, alive in zip(trees, kept, strict=True)])
        for name in ("feature", "threshold", "missing_left")
    )
    return _reached(features, np.array(roots), np.concatenate(children), *splits)


def averaged_leaves(features: Sequence[Node], trees: AveragedTrees) -> Node:
    return _reached(features, trees.roots, trees.children, trees.feature, trees.threshold, trees.missing_left)


def ranges(numbers: Node, edges: list[np.ndarray]) -> Node:
    """For each number, how many of its rising edges it has reached, plus the ranges of the numbers before it."""
    splits, children = sum(map(len, edges)), []

    def search(low: int, high: int, number: int) -> int:
        """Each edge is one split."""
        if low == high:
            return splits + low + number
        middle = (low + high) // 2
        children.append((middle, search(low, middle, number), search(middle + 1, high, number)))
        return middle

    ends = np.cumsum([0, *map(len, edges)]).tolist()
    roots = [search(ends[at], ends[at + 1], at) for at in range(len(edges))]
    feature = np.repeat(np.arange(len(edges)), np.diff(ends))
    ways = np.array(sorted(children), np.int64).reshape(-1, 3)[:, 1:]
    return leaves(numbers, Forest(np.array(roots), feature, np.concatenate(edges, dtype=np.float64), ways))


def range_of(number: Node, edges: np.ndarray) -> Node:
    """As numpy's searchsorted from the right. A missing number is in the first range."""
    return items(ranges(packed([filled(number, -FAR)]), [edges]))[0]
