"""Numbers that depend on a row alone, and so are the same however the rows are ordered or partitioned."""

from collections.abc import Sequence

import numpy as np

from catleaf.prepare.rows import Examples


def fingerprints(columns: Sequence[np.ndarray]) -> np.ndarray:
    prints = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        prints = _mixed(prints ^ np.nan_to_num(column + 0.0, nan=-1e300).view(np.uint64))
    return prints


def draws(numbers: np.ndarray, seed: int) -> np.ndarray:
    """For each whole number, one between 0 and 1 that looks random."""
    offset = _mixed(np.array([seed + 1], np.uint64))
    return np.asarray((_mixed(numbers.astype(np.uint64) + offset) >> np.uint64(11)) / 2.0**53)


def digest(examples: Examples) -> int:
    """Tells one set of labelled rows from another. The digests of its parts add up to it, modulo 2**64."""
    rows = examples.rows
    keys = [rows.group] if rows.group is not None and not rows.columns else []
    return int(fingerprints([np.ones(len(examples)), *rows.columns, *keys, examples.y]).sum())


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Saved digests rest on it."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
