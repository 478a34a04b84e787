"""Which leaf each row reaches, as one small integer for each row and tree."""

from typing import Any

import numpy as np

from catleaf.core.threads import in_threads
from catleaf.trees.additive import Tree

_BLOCK_ROWS = 131_072
_BATCH_CELLS = 4_000_000
_MIN_ROWS_BY_COLUMN = 2000
_MAX_LEAVES_BY_COLUMN = 64


def find_leaves(trees: list[Tree], booster: Any, features: Any) -> np.ndarray:
    most = max(len(tree.leaves) for tree in trees)
    leaves = np.empty((features.shape[0], len(trees)), np.min_scalar_type(most - 1), order="F")
    if isinstance(features, np.ndarray) and len(features) >= _MIN_ROWS_BY_COLUMN and most <= _MAX_LEAVES_BY_COLUMN:
        _by_column(trees, features, leaves)
    else:
        _by_row(trees, booster, features, leaves)
    return leaves


def _by_column(trees: list[Tree], features: np.ndarray, leaves: np.ndarray) -> None:
    """Test every split on every row. For a small tree, that vectorised waste beats walking down it row by row."""

    def fill(start: int) -> None:
        columns = np.ascontiguousarray(features[start : start + _BLOCK_ROWS].T, np.float32)
        for at, tree in enumerate(trees):
            leaves[start : start + _BLOCK_ROWS, at] = _below(tree, 0, columns)

    list(in_threads(fill, range(0, len(features), _BLOCK_ROWS), len(features) > _BLOCK_ROWS))


def _below(tree: Tree, node: int, columns: np.ndarray) -> Any:
    if tree.left[node] < 0:
        return np.uint8(tree.leaves.searchsorted(node))
    values, threshold = columns[tree.feature[node]], tree.threshold[node]
    # A missing value fails either test, and so stays on its own side.
    if tree.missing_left[node]:
        stays, moves, moved = tree.left[node], tree.right[node], values >= threshold
    else:
        stays, moves, moved = tree.right[node], tree.left[node], values < threshold
    reached, result = _below(tree, stays, columns), moved.view(np.uint8)
    result *= reached ^ _below(tree, moves, columns)
    result ^= reached
    return result


def _by_row(trees: list[Tree], booster: Any, features: Any, leaves: np.ndarray) -> None:
    import xgboost

    rank = np.zeros((len(trees), max(len(tree.left) for tree in trees)), leaves.dtype)
    for at, tree in enumerate(trees):
        rank[at, tree.leaves] = np.arange(len(tree.leaves))
    starts = (np.arange(len(trees)) * rank.shape[1]).astype(np.int32)
    step = max(1, _BATCH_CELLS // len(trees))
    for start in range(0, len(leaves), step):
        nodes = booster.predict(xgboost.DMatrix(features[start : start + step]), pred_leaf=True)
        leaves[start : start + step] = rank.take(nodes.reshape(-1, len(trees)).astype(np.int32) + starts)
