"""Deciding which families of copies a split must keep whole."""

import numpy as np

from catleaf.core.console import log
from catleaf.prepare.rows import Examples
from catleaf.tasks.auc import as_units
from catleaf.validation.copies.families import MANY_FAMILIES

# The latest fifth of a log is validated on. Copies matter once this share of it repeats earlier rows.
_LATEST, _REPEATING = 0.2, 0.1
_FAMILIES_PER_ENTITY = 2


def kept_together(examples: Examples, families: np.ndarray, automatic: bool) -> np.ndarray | None:
    """Number the families that the split would part, or return None if there are none.

    A split by group keeps them together itself. One that the user named is overruled for oversampling alone.
    """
    rows, by = examples.rows, examples.split_by
    if by == "group" or families.max() + 1 == len(families):
        return None
    if by == "time":
        assert rows.time is not None
        # An entity's later rows are meant to learn from its earlier ones.
        if not automatic or rows.entities is not None or rows.delay or not _span_the_split(families, rows.time):
            return None
    elif rows.entities is not None:
        entities = np.unique(as_units(rows.entities), return_inverse=True)[1]
        families = np.unique(families * len(families) + entities, return_inverse=True)[1]
        # Families that are the entities themselves would leave no known ones to measure.
        if by == "mixed" and families.max() < _FAMILIES_PER_ENTITY * entities.max():
            return None
    duplicates = np.where(np.bincount(families)[families] > 1, families, -1)
    if (duplicates < 0).all() or not (automatic or of_some_outcomes(duplicates, examples)):
        return None
    log.info("%s rows have a copy, and are held out together with it", f"{np.count_nonzero(duplicates >= 0):,}")
    return duplicates


def times_of_originals(families: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Give each row the earliest time of its family, so that no copy lies in the future of another."""
    units = np.unique(as_units(families), return_inverse=True)[1]
    earliest = np.full(units.max() + 1, np.inf)
    np.minimum.at(earliest, units, time)
    return np.asarray(earliest[units], time.dtype)


def of_some_outcomes(duplicates: np.ndarray, examples: Examples) -> bool:
    """Whether an outcome or a class has no duplicates, as oversampling leaves the commonest."""
    spared = ~np.isin(examples.y, examples.y[duplicates >= 0])
    if examples.task.name == "multiclass":
        return bool(spared.sum() * np.mean(duplicates[~spared] >= 0) >= MANY_FAMILIES)
    return examples.task.name == "binary" and bool(spared.any())


def _span_the_split(families: np.ndarray, time: np.ndarray) -> bool:
    """Whether many of the latest rows copy earlier ones, and the originals alone can still be split by time."""
    earliest, cut = times_of_originals(families, time), np.quantile(time, 1 - _LATEST)
    return bool(np.mean(earliest[time >= cut] < cut) >= _REPEATING and np.ptp(np.quantile(earliest, [0.1, 0.9])))
