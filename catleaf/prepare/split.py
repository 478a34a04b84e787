"""Holding rows out: once for the test, and in folds for validation and cross-fitting."""

import math

import numpy as np

from catleaf.prepare.rows import Examples
from catleaf.runtime.errors import CatleafError
from catleaf.settings.sections import Split

Fold = tuple[np.ndarray, np.ndarray]
_VALIDATION_FOLDS = 5
_ENOUGH_VALIDATION_ROWS = 5000
_ENOUGH_VALIDATION_POSITIVES = 300
_MIN_ROWS_TO_VALIDATE = 50


def random_split(rows: int, test_size: float, seed: int) -> Fold:
    """The rows of scikit-learn's train_test_split, without the seconds that importing it takes."""
    order = np.random.RandomState(seed).permutation(rows)
    held = math.ceil(test_size * rows)
    return order[held:], order[:held]


def hold_out(y: np.ndarray, split: Split, group: np.ndarray | None, time: np.ndarray | None) -> Fold:
    """Training rows and held-out rows, each in the file's order."""
    if split.by == "random":
        held = np.zeros(len(y), bool)
        held[random_split(len(y), split.test_size, split.seed)[1]] = True
    else:
        held = _positions(split.by, y, group, time, split.seed) >= 1 - split.test_size
    if not held.any() or len(np.unique(y[~held])) < 2:
        lack = "no rows to hold out" if not held.any() else "one outcome only to train on"
        raise CatleafError(
            f"split.by={split.by} with split.test_size={split.test_size} leaves {lack}. "
            "Change one of them, or add rows."
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def positions(examples: Examples, seed: int, stratify: bool = False) -> np.ndarray:
    """A place between 0 and 1 for each row, shared by rows that must stay together.

    Unless `stratify` is set, no label affects it, which cross-fitting relies on.
    """
    by = examples.split_by if examples.split_by in ("group", "time") else "stratified" if stratify else "random"
    return _positions(by, examples.y, examples.rows.group, examples.rows.time, seed)


def _positions(by: str, y: np.ndarray, group: np.ndarray | None, time: np.ndarray | None, seed: int) -> np.ndarray:
    random = np.random.RandomState(seed)
    if by == "time":
        assert time is not None
        return middle_ranks(time)
    if by == "group":
        assert group is not None
        _, own = np.unique(np.where(group < 0, -1 - np.arange(len(group)), group), return_inverse=True)
        return middle_ranks(random.permutation(own.max() + 1)[own])
    places = np.empty(len(y))
    for members in (y == label for label in np.unique(y)) if by == "stratified" else [np.ones(len(y), bool)]:
        places[members] = (random.permutation(members.sum()) + 0.5) / max(1, members.sum())
    return places


def middle_ranks(values: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(counts) - counts / 2) / len(values))[inverse])


def folds(examples: Examples, count: int, seed: int) -> list[Fold]:
    """Rows to fit and rows to validate on. In time, each fold is fitted on the past alone, latest first."""
    in_time = examples.split_by == "time"
    fold = (positions(examples, seed, stratify=True) * (count + in_time)).astype(int)
    parts = [
        (np.flatnonzero(fold < k if in_time else fold != k), np.flatnonzero(fold == k))
        for k in (range(count, 0, -1) if in_time else range(count))
    ]
    return [(fit, valid) for fit, valid in parts if len(valid) and len(np.unique(examples.y[fit])) == 2]


def validation_folds(examples: Examples, seed: int) -> list[Fold]:
    """As many of five folds as a steady choice needs: all for a small table, one for a large one."""
    chosen: list[Fold] = []
    if len(examples) < _MIN_ROWS_TO_VALIDATE:
        return chosen
    for part in folds(examples, _VALIDATION_FOLDS, seed):
        chosen.append(part)
        seen = np.concatenate([examples.y[valid] for _, valid in chosen])
        if (
            len(seen) >= _ENOUGH_VALIDATION_ROWS
            and np.bincount(seen, minlength=2).min() >= _ENOUGH_VALIDATION_POSITIVES
        ):
            break
    return chosen
