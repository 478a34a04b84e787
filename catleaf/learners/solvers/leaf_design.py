"""The leaf indicators as a linear map, without the matrix of ones.

Neighbouring trees cut the rows in much the same way, so a bundle of several has far fewer distinct
combinations of leaves than there are rows. X then factors as (rows by combinations) times
(combinations by leaves), and a product with it touches one entry per bundle, not one per tree.

Large designs use compiled loops. They add in the same order as numpy does here, so the results are the same.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from catleaf.core.threads import compiled, in_threads, thread_count
from catleaf.trees.ensemble import Ensemble, indicators

_ROWS_PER_COMBINATION = 48
_MAX_COMBINATIONS = 2048
_COMPILED_FROM_CELLS = 10_000_000


@dataclass
class LeafDesign:
    # For each bundle and row, the combination's number within the bundle.
    codes: np.ndarray
    # Where each bundle's combinations start, and the last one's end.
    starts: np.ndarray
    leaves_of_combinations: Any
    large: bool
    width: ClassVar[int] = 1

    @classmethod
    def of(cls, leaves: np.ndarray, leaf_counts: np.ndarray, total_rows: int = 0) -> "LeafDesign":
        """Bundle the trees. `total_rows` is that of the whole table, if these are one partition's leaves."""
        from scipy.sparse import block_diag

        rows, trees = leaves.shape
        large = max(rows, total_rows) * trees >= _COMPILED_FROM_CELLS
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
                seen = np.bincount(code, minlength=len(table) * width) > 0
                kept = np.flatnonzero(seen)
                (np.cumsum(seen) - 1).take(code, out=code, mode="clip")
                table = np.column_stack([table[kept // width], kept % width])
                tree += 1
            codes.append(code.astype(np.uint16 if len(table) <= 2**16 else np.uint32))
            tables.append(indicators(table, leaf_counts[first:tree], np.float64))
        starts = np.cumsum([0, *(table.shape[0] for table in tables)])
        return cls(np.array(codes), starts, block_diag(tables, format="csr"), large)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        table, result = self.leaves_of_combinations @ coefficients, np.zeros(self.codes.shape[1])
        if self.large:
            self._in_shares(compiled(_gather), len(result), table, result)
        else:
            for code, start in zip(self.codes, self.starts, strict=False):
                result += table[start:].take(code)
        return result

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        if self.large:
            sums = np.zeros(self.starts[-1])
            self._in_shares(compiled(_scatter), len(self.codes), values, sums)
        else:
            sizes = np.diff(self.starts)
            sums = np.concatenate(
                [np.bincount(code, values, size) for code, size in zip(self.codes, sizes, strict=True)]
            )
        return np.asarray(self.leaves_of_combinations.T @ sums)

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        return self.transposed_times(values)

    def rows(self, chosen: np.ndarray) -> Any:
        return indicators(self.codes[:, chosen].T, np.diff(self.starts)) @ self.leaves_of_combinations

    def _in_shares(self, kernel: Any, count: int, given: np.ndarray, result: np.ndarray) -> None:
        """Run a kernel in threads. Each entry of the result belongs to one share, whose thread adds it up alone."""
        edges = np.linspace(0, count, thread_count() + 1).astype(int)
        shares = range(len(edges) - 1)
        list(in_threads(lambda at: kernel(self.codes, self.starts, given, result, edges[at], edges[at + 1]), shares))


@dataclass
class ClassDesigns:
    """One design for each class. A leaf adds only to the score of the class that its tree was grown for."""

    designs: list[LeafDesign]
    # For each class, its leaves' places among all the leaves.
    places: list[np.ndarray]

    @property
    def width(self) -> int:
        return len(self.designs)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [design.times(coefficients[places]) for design, places in zip(self.designs, self.places, strict=True)]
        )

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        sums = np.empty(sum(map(len, self.places)))
        for design, places, column in zip(self.designs, self.places, np.ascontiguousarray(values.T), strict=True):
            sums[places] = design.transposed_times(column)
        return sums

    def squares_times(self, values: np.ndarray) -> np.ndarray:
        return self.transposed_times(values)

    def rows(self, chosen: np.ndarray) -> Any:
        raise NotImplementedError("A sketch serves one score for each row.")


def design_of(trees: Ensemble, leaves: np.ndarray, total_rows: int = 0) -> LeafDesign | ClassDesigns:
    counts, width = trees.leaf_counts, trees.width
    designs = [LeafDesign.of(leaves[:, at::width], counts[at::width], total_rows) for at in range(width)]
    owner = np.repeat(np.arange(len(counts)) % width, counts)
    return ClassDesigns(designs, [np.flatnonzero(owner == at) for at in range(width)]) if width > 1 else designs[0]


def _gather(codes: np.ndarray, starts: np.ndarray, table: np.ndarray, result: np.ndarray, low: int, high: int) -> None:
    block, whole = result[low:high], len(codes) - len(codes) % 4
    for at in range(0, whole, 4):
        codes_a, codes_b = codes[at, low:high], codes[at + 1, low:high]
        codes_c, codes_d = codes[at + 2, low:high], codes[at + 3, low:high]
        a, b, c, d = table[starts[at] :], table[starts[at + 1] :], table[starts[at + 2] :], table[starts[at + 3] :]
        for row in range(len(block)):
            block[row] = block[row] + a[codes_a[row]] + b[codes_b[row]] + c[codes_c[row]] + d[codes_d[row]]
    for at in range(whole, len(codes)):
        codes_a, a = codes[at, low:high], table[starts[at] :]
        for row in range(len(block)):
            block[row] += a[codes_a[row]]


def _scatter(codes: np.ndarray, starts: np.ndarray, values: np.ndarray, sums: np.ndarray, low: int, high: int) -> None:
    # Sorted rows hit one sum again and again, and each addition waits for the last. Other bundles fill the wait.
    whole = high - (high - low) % 4
    for at in range(low, whole, 4):
        codes_a, codes_b, codes_c, codes_d = codes[at], codes[at + 1], codes[at + 2], codes[at + 3]
        a, b, c, d = sums[starts[at] :], sums[starts[at + 1] :], sums[starts[at + 2] :], sums[starts[at + 3] :]
        for row in range(len(values)):
            value = values[row]
            a[codes_a[row]] += value
            b[codes_b[row]] += value
            c[codes_c[row]] += value
            d[codes_d[row]] += value
    for at in range(whole, high):
        codes_a, a = codes[at], sums[starts[at] :]
        for row in range(len(values)):
            a[codes_a[row]] += values[row]
