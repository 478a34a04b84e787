"""A binary search among sorted edges in the graph's operations, where it is a tree with a split for each edge."""

import numpy as np

from catleaf.core.graph import FAR, Forest, Node, filled, items, leaves, packed


def ranges(numbers: Node, edges: list[np.ndarray]) -> Node:
    """For each number, how many of its rising edges it has reached, plus the ranges of the numbers before it."""
    splits, children = sum(map(len, edges)), []

    def search(low: int, high: int, number: int) -> int:
        """Add a split for each of these edges, and return their root."""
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
    """Count the edges that a number has reached, as numpy's searchsorted does.

    A missing number is in the first range.
    """
    return items(ranges(packed([filled(number, -FAR)]), [edges]))[0]
