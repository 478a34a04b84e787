"""The leaf indicators as a linear map, without the matrix of ones.

Neighbouring trees cut the rows in much the same way, so a bundle of several has far fewer distinct
combinations of leaves than there are rows. X then factors as (rows by combinations) times
(combinations by leaves), and a product with it touches one entry per bundle, not one per tree.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.trees.ensemble import indicators

_ROWS_PER_COMBINATION = 24
_MAX_COMBINATIONS = 8192


@dataclass
class LeafDesign:
    combinations_of_rows: Any
    leaves_of_combinations: Any

    @classmethod
    def of(cls, leaves: np.ndarray, leaf_counts: np.ndarray) -> "LeafDesign":
        from scipy.sparse import block_diag

        rows, trees = leaves.shape
        enough = min(rows // _ROWS_PER_COMBINATION, _MAX_COMBINATIONS)
        codes, tables, tree = [], [], 0
        while tree < trees:
            first = tree
            code, table = leaves[:, tree].astype(np.intp), np.arange(leaf_counts[tree])[:, None]
            tree += 1
            while tree < trees and 2 * len(table) <= enough:
                width = int(leaf_counts[tree])
                code *= width
                code += leaves[:, tree]
                seen = np.zeros(len(table) * width, bool)
                seen[code] = True
                kept = np.flatnonzero(seen)
                code, table = (
                    (np.cumsum(seen) - 1).take(code),
                    np.column_stack([table[kept // width], kept % width]),
                )
                tree += 1
            codes.append(code.astype(np.min_scalar_type(len(table))))
            tables.append(indicators(table, leaf_counts[first:tree], np.float64))
        sizes = np.array([table.shape[0] for table in tables])
        return cls(indicators(np.array(codes).T, sizes, np.float64), block_diag(tables, format="csr"))

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(self.combinations_of_rows @ (self.leaves_of_combinations @ coefficients))

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.leaves_of_combinations.T @ (self.combinations_of_rows.T @ values))

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        return self.transposed_times(values)
