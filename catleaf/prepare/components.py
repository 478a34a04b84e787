"""The connected components of a graph given by its edges, numbered in the order of their first nodes."""

import numpy as np

from catleaf.core.threads import compiled

_COMPILED_FROM_EDGES = 2_000_000


def components(tails: np.ndarray, heads: np.ndarray, nodes: int) -> np.ndarray:
    if len(tails) >= _COMPILED_FROM_EDGES:
        return compiled(_union_find)(tails.astype(np.int32, copy=False), heads.astype(np.int32, copy=False), nodes)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(nodes, nodes))
    return np.asarray(connected_components(graph, directed=False)[1])


def _union_find(tails: np.ndarray, heads: np.ndarray, nodes: int) -> np.ndarray:
    """Find the components by union-find with path halving, several times faster than scipy, which sorts the edges."""
    parent = np.arange(nodes).astype(np.int32)
    for edge in range(len(tails)):
        tail, head = tails[edge], heads[edge]
        while parent[tail] != tail:
            parent[tail] = parent[parent[tail]]
            tail = parent[tail]
        while parent[head] != head:
            parent[head] = parent[parent[head]]
            head = parent[head]
        parent[max(tail, head)] = min(tail, head)
    # A parent comes before its children, so it already holds its component's number when they are reached.
    count = 0
    for node in range(nodes):
        if parent[node] == node:
            parent[node] = count
            count += 1
        else:
            parent[node] = parent[parent[node]]
    return parent
