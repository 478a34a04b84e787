"""The names of a folder's parts, and the samples on which choices are made."""

import numpy as np

from catleaf.prepare.hashing import draws

# Any but the usual seeds, so that a sample owes nothing to the negatives that down-sampling keeps.
_SAMPLE_SEED = 2**40


def part_name(number: int) -> str:
    return f"part-{number:06d}.parquet"


def sampled_units(units: np.ndarray, share: float) -> np.ndarray:
    """Sample whole units of one partition's rows. One unit of endless rows must not fill the sample."""
    return sampled(units, share)[: round(4 * share * len(units)) + 100]


def sampled(numbers: np.ndarray, share: float) -> np.ndarray:
    """Which of these numbers are in a sample. A smaller share takes some of a larger one's."""
    return np.flatnonzero(draws(numbers, _SAMPLE_SEED) < share)
