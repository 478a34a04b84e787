"""Holding rows out: once for the test, and in folds for validation and cross-fitting."""

import math
from dataclasses import replace

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Split
from catleaf.prepare.rows import Examples
from catleaf.tasks.auc import as_units

Fold = tuple[np.ndarray, np.ndarray]
_VALIDATION_FOLDS = 5
_ENOUGH_VALIDATION_ROWS = 5000
_ENOUGH_VALIDATION_POSITIVES = 300
MIN_ROWS_TO_VALIDATE = 50


def random_split(rows: int, test_size: float, seed: int) -> Fold:
    """Split as scikit-learn's train_test_split does, without the seconds that importing it takes."""
    order = np.random.RandomState(seed).permutation(rows)
    held_out = math.ceil(test_size * rows)
    return order[held_out:], order[:held_out]


def hold_out(examples: Examples, split: Split) -> Fold:
    """Split into training rows and held-out rows, each in the file's order."""
    y, by = examples.y, examples.split_by
    if by == "random" and examples.rows.duplicates is None:
        held_out = np.zeros(len(y), bool)
        held_out[random_split(len(y), split.test_size, split.seed)[1]] = True
    else:
        held_out = positions(examples, split.seed, stratify=True) >= 1 - split.test_size
    fit = known_before(examples, np.flatnonzero(~held_out), np.flatnonzero(held_out))
    if not held_out.any() or not _varies(y[fit]):
        lack = "no rows to hold out" if not held_out.any() else "one outcome only to train on"
        other = "label_delay" if examples.rows.delay else "split.by"
        raise CatleafError(
            f"A {by} split with split.test_size={split.test_size} leaves {lack}. Change that or {other}, or add rows."
        )
    return fit, np.flatnonzero(held_out)


def known_before(examples: Examples, fit: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Those of the rows to fit whose outcomes were known when the first held-out row happened."""
    time, delay = examples.rows.time, examples.rows.delay
    return fit if time is None or not delay or not len(held_out) else fit[time[fit] <= time[held_out].min() - delay]


def positions(examples: Examples, seed: int, stratify: bool = False) -> np.ndarray:
    """A place between 0 and 1 for each row, shared by rows that must stay together.

    Unless `stratify` is set, no label affects it, which cross-fitting relies on.
    """
    random, by, y, rows = np.random.RandomState(seed), examples.split_by, examples.y, examples.rows
    if rows.duplicates is not None:
        _, originals, original_of = np.unique(as_units(rows.duplicates), return_index=True, return_inverse=True)
        bare = replace(examples, rows=replace(rows, columns=[], id_ranks={}, duplicates=None))
        return positions(bare.take(originals), seed, stratify)[original_of]
    if by == "time":
        assert rows.time is not None
        return middle_ranks(rows.time)
    if by == "group" or (by == "mixed" and stratify):
        assert rows.together is not None
        units, alone = as_units(rows.together), -1 - np.arange(len(y))
        if by == "group":
            return middle_ranks(_shuffled(units, random))
        # Places go by entity, not by row, so that one large entity cannot leave a fold with no new ones.
        whole, places = _shuffled(units, random) < 0.5, np.empty(len(y))
        places[whole], places[~whole] = _shuffled(units[whole], random), _shuffled(alone[~whole], random)
        return places
    places = np.empty(len(y))
    strata = examples.task.strata(y) if stratify else np.zeros(len(y), np.int8)
    for members in (strata == stratum for stratum in np.unique(strata)):
        places[members] = (random.permutation(members.sum()) + 0.5) / max(1, members.sum())
    return places


def _shuffled(units: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """A place between 0 and 1 for each unit."""
    distinct, unit_of = np.unique(units, return_inverse=True)
    return np.asarray((random.permutation(len(distinct))[unit_of] + 0.5) / len(distinct))


def divided(examples: Examples, fold: Fold) -> tuple[Examples, Examples]:
    """Take a fold's two parts. Under a mixed split, mark the held-out rows whose entity is known."""
    fit, held_out = map(examples.take, fold)
    if examples.split_by == "mixed":
        assert held_out.rows.entities is not None and fit.rows.entities is not None
        held_out.rows.known = are_known(held_out.rows.entities, fit.rows.entities)
        if held_out.rows.known.all():
            raise CatleafError("No held-out row has a new entity. Raise split.test_size, or lower cv.folds.")
    return fit, held_out


def are_known(entities: np.ndarray, of_training: np.ndarray) -> np.ndarray:
    """Which rows have an entity that the training rows have. A row with none is new."""
    return np.asarray(np.isin(entities, of_training) & (entities >= 0))


def middle_ranks(values: np.ndarray) -> np.ndarray:
    """Rank values between 0 and 1. Ties share the middle of their ranks."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(counts) - counts / 2) / len(values))[inverse])


def folds(examples: Examples, count: int, seed: int) -> list[Fold]:
    """Split into rows to fit and rows to validate on. In time, each fold is fitted on its past, latest first."""
    in_time = examples.split_by == "time"
    fold = (positions(examples, seed, stratify=True) * (count + in_time)).astype(int)
    parts = [
        (np.flatnonzero(fold < k if in_time else fold != k), np.flatnonzero(fold == k))
        for k in (range(count, 0, -1) if in_time else range(count))
    ]
    parts = [(known_before(examples, fit, valid), valid) for fit, valid in parts]
    return [(fit, valid) for fit, valid in parts if len(valid) and _varies(examples.y[fit])]


def _varies(y: np.ndarray) -> bool:
    return bool((y != y[:1]).any())


def validation_folds(examples: Examples, seed: int) -> list[Fold]:
    """Take as many of five folds as a steady choice needs: all for a small table, one for a large one."""
    chosen: list[Fold] = []
    if len(examples) < MIN_ROWS_TO_VALIDATE:
        return chosen
    for part in folds(examples, _VALIDATION_FOLDS, seed):
        chosen.append(part)
        seen = examples.task.strata(np.concatenate([examples.y[valid] for _, valid in chosen]))
        if len(seen) >= _ENOUGH_VALIDATION_ROWS and len(seen) - np.bincount(seen).max() >= _ENOUGH_VALIDATION_POSITIVES:
            break
    return chosen
