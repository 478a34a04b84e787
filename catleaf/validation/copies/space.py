"""A distance between rows of numbers and categories, in which no single column can outweigh the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.prepare.hashing import fingerprints

_SAMPLE = 2000
_MOST_COLUMNS = 32
# Beyond the inverse hyperbolic sine of any number that is likely to come.
MISSING = -30.0


@dataclass
class Column:
    # NaN where a value is missing.
    values: np.ndarray
    # Whether the values only name categories.
    is_code: bool

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.values[rows], self.is_code)


@dataclass
class Space:
    """Columns on a scale where 1 is a standard deviation, or the gap between two categories."""

    columns: list[Column]
    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def fit(cls, columns: Sequence[Column]) -> "Space":
        """Scale the columns that vary most, by a sample."""
        rows = len(columns[0].values) if columns else 0
        sample, found = np.random.RandomState(0).randint(max(rows, 1), size=_SAMPLE), []
        for column in columns:
            values = column.values[sample].astype(float)
            known = np.sort(np.clip(values[np.isfinite(values)], -1e100, 1e100))
            if len(known) and known[0] < known[-1]:
                spread = np.clip(known, known[len(known) // 100], known[-1 - len(known) // 100]).std() or known.std()
                # The chance that two rows are equal in it.
                equal = np.square(np.unique(values, return_counts=True)[1] / _SAMPLE).sum()
                found.append((equal, column, known[len(known) // 2], spread or 1.0))
        found = sorted(found, key=lambda entry: entry[0])[:_MOST_COLUMNS]
        return cls([entry[1] for entry in found], *(np.array([entry[at] for entry in found]) for at in (2, 3)))

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Shape (columns, rows). Categories are whole numbers, and the tails of a number are drawn in."""
        points = np.empty((len(self.columns), len(rows)), np.float32)
        for at, column in enumerate(self.columns):
            if column.is_code:
                points[at] = fingerprints([column.values[rows]]) % np.uint64(2**20)
            else:
                with np.errstate(over="ignore"):
                    scaled = np.arcsinh((column.values[rows] - self.centres[at]) / self.spreads[at])
                points[at] = np.where(np.isfinite(scaled), scaled, MISSING)
        return points


def similar_rows(columns: Sequence[np.ndarray], most: int, random: np.random.RandomState) -> np.ndarray:
    """Take some rows that lie together, by halving on one column after another. A random sample would part copies."""
    rows = np.arange(len(columns[0]))
    for at in np.tile(random.permutation(len(columns)), 20):
        if len(rows) <= most:
            break
        values = np.nan_to_num(columns[at][rows], nan=-1e300)
        middle = np.median(values[:: len(values) // 1000 + 1])
        lower = min(values < middle, values <= middle, key=lambda half: abs(half.mean() - 0.5))
        if 0.2 < lower.mean() < 0.8:
            rows = rows[lower == lower[random.randint(len(rows))]]
    return rows[:most]


def gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far points lie apart in a column, up to 1."""
    apart = np.subtract(first, second)
    return np.asarray(np.minimum(np.abs(apart, out=apart), 1, out=apart))


def distances(first: Iterable[np.ndarray], second: Iterable[np.ndarray], tolerances: Iterable[float]) -> np.ndarray:
    """Sum log(1 + (gap / tolerance)²) over the columns, which is minus the log likelihood of noise with heavy tails."""
    total = np.zeros((), np.float32)
    for ours, theirs, tolerance in zip(first, second, tolerances, strict=True):
        term = gaps(ours, theirs)
        term *= term
        term *= np.float32(tolerance**-2)
        term += 1
        total = np.add(np.log(term, out=term), total, out=term)
    return total
