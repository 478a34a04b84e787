"""Whether some errors follow a column, as a p-value."""

import numpy as np

from catleaf.validation.split import middle_ranks

# A rare outcome may lie in a tail, so the ranges are narrow there.
_RANGES = (0.01, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.99)


class Errors:
    def __init__(self, errors: np.ndarray) -> None:
        """`errors` has the shape (scores, rows)."""
        errors = errors[errors.std(axis=1) > 0]
        self.values = (errors - errors.mean(axis=1, keepdims=True)) / errors.std(axis=1, keepdims=True)
        self.kurtosis = np.mean(self.values**4, axis=1) - 3

    def p_value(self, column: np.ndarray, is_category: bool) -> float:
        """Test a number for a trend and by ranges, and a category by its levels. Bonferroni joins the tests."""
        found = [self._by_levels(np.unique(column, return_inverse=True)[1])] if is_category else []
        if column.dtype.kind == "f":
            known, ranks = ~np.isnan(column), np.full(len(column), 0.5)
            ranks[known] = middle_ranks(column[known])
            ranges = np.where(known, np.searchsorted(_RANGES, ranks), len(_RANGES) + 1)
            found += [self._by_trend(ranks - 0.5), self._by_levels(ranges)]
        return float(np.min(np.multiply(found, np.size(found)), initial=1))

    def _by_trend(self, centred: np.ndarray) -> np.ndarray:
        from scipy.special import chdtrc

        return np.asarray(chdtrc(1, np.square(self.values @ centred) / (centred @ centred or 1)))

    def _by_levels(self, levels: np.ndarray) -> np.ndarray:
        """Test the squares between levels. Among small levels, rare outcomes spread them more widely than a chi-square.

        So one is fitted to their variance over all shuffles of the rows (Haldane 1940, Satterthwaite 1946).
        """
        from scipy.special import chdtrc

        sizes = np.bincount(levels)
        sums = np.reshape([np.bincount(levels, value) for value in self.values], (-1, len(sizes)))[:, sizes > 0]
        sizes, rows = sizes[sizes > 0], len(levels)
        if not 1 < (count := len(sizes)) < rows:
            return np.ones(len(sums))
        unevenness = np.sum(1 / sizes) - (count**2 + 2 * count - 2) / rows
        variance = 2 * (count - 1) * (rows - count) / rows + self.kurtosis * unevenness
        scale = np.maximum(variance, 1e-9) / (2 * (count - 1))
        return np.asarray(chdtrc((count - 1) / scale, np.sum(sums**2 / sizes, axis=1) / scale))
