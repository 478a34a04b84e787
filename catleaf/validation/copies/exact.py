"""Finding rows that are equal, and more often so than chance explains.

Rows are also equal by chance, as in a table of a few small categories, and new rows will then equal old ones too.
Shuffling one column among the distinct rows shows how much equality chance makes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.core.chance import MANY_TRIES, beyond_chance, binomial_surprise
from catleaf.prepare.hashing import fingerprints
from catleaf.tasks import Task
from catleaf.tasks.binary import BINARY
from catleaf.validation.copies.families import EXCESS, LEAST_SHARE, MANY_FAMILIES, MIN_ROWS, SHUFFLED_COLUMNS

# Beyond this many rows per distinct row, a table without a fine-grained column is small categories.
_MAX_DUPLICATES = 5
_ALL_DISTINCT = 0.98
_SAME_OUTCOME = 0.8


@dataclass
class _Outcome:
    """The distinct rows of one outcome."""

    prints: np.ndarray
    first: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, prints: np.ndarray, rows: np.ndarray) -> "_Outcome":
        distinct, first, counts = np.unique(prints[rows], return_index=True, return_counts=True)
        return cls(distinct, rows[first], counts)

    @property
    def families(self) -> int:
        return int(np.count_nonzero(self.counts > 1))

    @property
    def repeated(self) -> float:
        return self.families / len(self.counts)

    @property
    def extra(self) -> float:
        """Further rows for each distinct one. A row of placeholders, repeated without end, must not decide it."""
        return float(np.minimum(self.counts, 20).mean() - 1)

    def beyond_chance(self, columns: Sequence[np.ndarray]) -> bool:
        if self.repeated < LEAST_SHARE:
            return False
        random, chance = np.random.RandomState(0), LEAST_SHARE / EXCESS
        finest = sorted(range(len(columns)), key=lambda at: -len(np.unique(columns[at][self.first[:2000]])))
        for at in finest[:SHUFFLED_COLUMNS]:
            terms = _term(columns[at][self.first], at)
            counts = np.unique(self.prints - terms + random.permutation(terms), return_counts=True)[1]
            chance = max(chance, counts[counts > 1].sum() / len(terms))
            if self.repeated < EXCESS * chance:
                return False
        return beyond_chance(binomial_surprise(self.families, len(self.counts), chance), MANY_TRIES)


def find_duplicates(
    columns: Sequence[np.ndarray], y: np.ndarray, restamped: bool = False, task: Task = BINARY
) -> np.ndarray | None:
    """Give each row a number that it shares with its duplicates, or -1. None if there are none to speak of.

    With `restamped`, a duplicate may differ in columns that differ in every row, such as the time of its export.
    """
    if len(y) < MIN_ROWS or len(columns) < 2 or y.min() == y.max():
        return None
    halves = task.contrast(y)
    if restamped and np.ptp(halves):
        columns = _without_stamps(columns, [np.flatnonzero(halves == label) for label in (0, 1)])
    prints = np.zeros(len(y), np.uint64)
    for at, column in enumerate(columns):
        prints += _term(column, at)
    labelled = prints + (fingerprints([y]) if task.name == "regression" else y.astype(np.uint64))
    if task.name == "multiclass":
        # Oversampling leaves the class with most rows of its own as it was.
        halves = y != np.bincount(y[np.unique(labelled, return_index=True)[1]]).argmax()
    members = [np.flatnonzero(halves == label) for label in (0, 1)]
    if all(_distinct_share(prints[rows]) > 1 - LEAST_SHARE for rows in members):
        return None
    outcomes = [_Outcome.of(prints, rows) for rows in members]
    smaller, larger = sorted(outcomes, key=lambda outcome: len(outcome.counts))
    common, rare = outcomes if task.name == "multiclass" else (larger, smaller)
    if _oversampled(rare, common, columns):
        duplicated = halves == halves[rare.first[0]]
    elif _repeated(smaller, larger, columns):
        duplicated = np.ones(len(y), bool)
    else:
        return None
    _, family, sizes = np.unique(labelled, return_inverse=True, return_counts=True)
    # One product sold at slightly different prices falls in one half too, but a duplicate has the very same outcome.
    if len(y) - len(sizes) < _SAME_OUTCOME * (len(y) - len(rare.counts) - len(common.counts)):
        return None
    return np.where(duplicated & (sizes[family] > 1), family, -1)


def _oversampled(rare: _Outcome, common: _Outcome, columns: Sequence[np.ndarray]) -> bool:
    # Shuffling a handful of rows shows nothing, so they count only if the other outcome's hardly ever repeat.
    enough = rare.families >= MANY_FAMILIES or common.repeated < LEAST_SHARE
    return enough and rare.extra > EXCESS * common.extra and rare.beyond_chance(columns)


def _repeated(rare: _Outcome, common: _Outcome, columns: Sequence[np.ndarray]) -> bool:
    """Whether both outcomes have duplicates. A product's columns also make equal rows, but with mixed outcomes."""
    mixed = np.isin(rare.prints, common.prints).mean()
    if common.families < MANY_FAMILIES or mixed > common.repeated / 5:
        return False
    fine = any(len(np.unique(column[common.first])) >= max(50, len(common.first) / 2) for column in columns)
    return (fine or common.counts.mean() < _MAX_DUPLICATES) and common.beyond_chance(columns)


def _without_stamps(columns: Sequence[np.ndarray], members: list[np.ndarray]) -> Sequence[np.ndarray]:
    """Drop the columns that differ in every row, if a measurement remains that rows would hardly share by chance."""
    glance = slice(None, None, len(columns[0]) // 500 + 1)
    fine = [at for at, column in enumerate(columns) if _distinct_share(column[glance]) > 0.3]
    measured = {at for at in fine if (np.floor(columns[at][glance]) < columns[at][glance]).any()}
    if len(fine) < 2 or not measured:
        return columns
    stamps = {at for at in fine if all(_distinct_share(columns[at][rows]) >= _ALL_DISTINCT for rows in members)}
    return [column for at, column in enumerate(columns) if at not in stamps] if measured - stamps else columns


def _distinct_share(values: np.ndarray) -> float:
    ordered = np.sort(values)
    return (1 + np.count_nonzero(ordered[1:] > ordered[:-1])) / len(values)


def _term(column: np.ndarray, place: int) -> np.ndarray:
    """Hash one column. A row's fingerprint is the sum of these, so one column can be exchanged alone."""
    return (fingerprints([column]) + np.uint64(1)) * fingerprints([np.array([place + 1])])[0]
