"""Dividing a table's rows into sides or folds, by rules that each partition can apply alone.

A row's position follows from its own time, entity or number, and a sample says at which positions to cut.
"""

from dataclasses import dataclass

import numpy as np

from catleaf.model.prepare import Placement
from catleaf.prepare.hashing import draws
from catleaf.prepare.rows import Examples
from catleaf.validation.entities import NOBODY
from catleaf.validation.split import middle_ranks

# The last three are in neither: rows that oversampling added, those in the gap of a label delay, and the last rows
# of a log whose outcomes could not be known yet.
TRAINING, HELD_OUT, ADDED, IN_THE_GAP, UNRIPE = range(5)
# Added to the user's seeds, which are often equal, so that one division owes nothing to another.
FOR_TEST, FOR_VALIDATION, FOR_STATISTICS = 2**41, 2**42, 2**43


def positions(examples: Examples, seed: int) -> np.ndarray:
    """Each row's time under a split by time. Otherwise a draw, which rows share if they must stay together."""
    rows, by = examples.rows, examples.split_by
    if by == "time":
        assert rows.time is not None
        return rows.time
    together = rows.together if by in ("group", "mixed") else None
    if by == "mixed" and together is not None:
        together = np.where(draws(together, seed + 1) < 0.5, together, NOBODY)
    return draws(units_of(examples.records, together), seed)


def units_of(records: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A number for each row, which it shares with its group if it has one."""
    return -1 - records if groups is None else np.where(groups < 0, -1 - records, groups)


def starts_of(sample: Examples, seed: int, shares: list[float]) -> np.ndarray:
    """The first position after each of these shares of a log's rows, or else of the units that stay together."""
    values = positions(sample, seed)
    values = values if sample.split_by == "time" else np.unique(values)
    ranks = middle_ranks(values)
    return np.array([values[ranks >= share].min(initial=np.inf) for share in shares])


@dataclass
class Cut:
    """Holds out the rows from one position on."""

    seed: int
    start: float
    ripe_until: float = np.inf

    @classmethod
    def of(cls, sample: Examples, share: float, seed: int, ripe_until: float = np.inf) -> "Cut":
        return cls(seed, starts_of(sample, seed, [1 - share])[0], ripe_until)

    def sides(self, examples: Examples) -> np.ndarray:
        at = positions(examples, self.seed)
        cases = [at > self.ripe_until, at >= self.start, at <= self.start - examples.rows.delay]
        return np.select(cases, [UNRIPE, HELD_OUT, TRAINING], IN_THE_GAP)

    def rows_on(self, side: int, examples: Examples) -> Examples:
        return examples.take(np.flatnonzero(self.sides(examples) == side))


@dataclass
class Listed:
    """The local engine's own split, of a table that fits in one sample. It keeps copies together."""

    # Of the rows that are in use: their places in the table, and the marks that copies have changed.
    records: np.ndarray
    marks: dict[str, np.ndarray]
    # Of all the labelled rows.
    all_records: np.ndarray
    all_sides: np.ndarray

    @classmethod
    def of(cls, placed: Placement, records: np.ndarray) -> "Listed":
        sides, kept, rows = np.full(len(records), UNRIPE, np.int8), placed.kept, placed.examples.rows
        sides[placed.copies.left_out(kept)], sides[kept] = ADDED, IN_THE_GAP
        sides[kept[placed.fit_rows]] = TRAINING
        if placed.fold:
            sides[kept[placed.fold[1]]] = HELD_OUT
        marks = {name: values for name, values in rows.marks.items() if name in ("duplicates", "time")}
        return cls(placed.examples.records, marks, records, sides)

    def sides(self, examples: Examples) -> np.ndarray:
        """Look the rows up, and give them their marks."""
        for name, values in self.marks.items():
            setattr(examples.rows, name, values.take(np.searchsorted(self.records, examples.records), mode="clip"))
        return np.asarray(self.all_sides[np.searchsorted(self.all_records, examples.records)])
