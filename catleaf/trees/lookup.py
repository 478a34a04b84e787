"""Which leaf each row reaches, as one small integer for each row and tree."""

from typing import Any

import numpy as np

from catleaf.core.threads import in_threads
from catleaf.trees.nodes import Nodes

_BLOCK_ROWS = 131_072
_BATCH_CELLS = 4_000_000
_MIN_ROWS_BY_COLUMN = 2000
_MAX_LEAVES_BY_COLUMN = 64


def find_leaves(nodes: Nodes, booster: Any, features: Any) -> np.ndarray:
    """Shape (rows, trees): the reached leaf's rank within its tree. `booster` has the same trees as `nodes`."""
    counts = nodes.count_by_tree(nodes.leaves)
    rank = np.zeros(len(nodes.children), np.min_scalar_type(counts.max() - 1))
    rank[nodes.leaves] = np.arange(len(nodes.leaves)) - np.repeat(np.cumsum(counts) - counts, counts)
    leaves = np.empty((features.shape[0], len(counts)), rank.dtype, order="F")
    many_rows = isinstance(features, np.ndarray) and len(features) >= _MIN_ROWS_BY_COLUMN
    if many_rows and counts.max() <= _MAX_LEAVES_BY_COLUMN:
        _by_column(nodes, rank, features, leaves)
    else:
        _by_row(nodes, rank, booster, features, leaves)
    return leaves


def _by_column(nodes: Nodes, rank: np.ndarray, features: np.ndarray, leaves: np.ndarray) -> None:
    """Test every split on every row. For a small tree, that vectorised waste beats walking down it row by row."""

    def fill(start: int) -> None:
        columns = np.ascontiguousarray(features[start : start + _BLOCK_ROWS].T, np.float32)
        for tree, root in enumerate(nodes.roots):
            leaves[start : start + _BLOCK_ROWS, tree] = _below(nodes, rank, root, columns)

    list(in_threads(fill, range(0, len(features), _BLOCK_ROWS), len(features) > _BLOCK_ROWS))


def _below(nodes: Nodes, rank: np.ndarray, node: int, columns: np.ndarray) -> Any:
    """The rank of the leaf that each row would reach from this node."""
    left, right = nodes.children[node].tolist()
    if left < 0:
        return rank[node]
    values, threshold = columns[nodes.feature[node]], nodes.threshold[node]
    # A missing value fails either test, and so stays on its own side.
    if nodes.missing_left[node]:
        stays, moves, moved = left, right, values >= threshold
    else:
        stays, moves, moved = right, left, values < threshold
    reached, result = _below(nodes, rank, stays, columns), moved.view(np.uint8)
    result *= reached ^ _below(nodes, rank, moves, columns)
    result ^= reached
    return result


def _by_row(nodes: Nodes, rank: np.ndarray, booster: Any, features: Any, leaves: np.ndarray) -> None:
    import xgboost

    roots = nodes.roots.astype(np.int32)
    step = max(1, _BATCH_CELLS // len(roots))
    for start in range(0, len(leaves), step):
        within_trees = booster.predict(xgboost.DMatrix(features[start : start + step]), pred_leaf=True)
        leaves[start : start + step] = rank.take(within_trees.reshape(-1, len(roots)).astype(np.int32) + roots)
