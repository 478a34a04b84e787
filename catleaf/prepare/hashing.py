"""Numbers that depend on a row alone, and so are the same however the rows are ordered or partitioned."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from catleaf.tables.text import TextBytes, is_text

_BLOCK_ROWS = 200_000


def fingerprints(columns: Sequence[np.ndarray]) -> np.ndarray:
    prints = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        prints = _mixed(prints ^ np.nan_to_num(column + 0.0, nan=-1e300).view(np.uint64))
    return prints


def draws(numbers: np.ndarray, seed: int) -> np.ndarray:
    """For each whole number, one between 0 and 1 that looks random."""
    offset = _mixed(np.array([seed + 1], np.uint64))
    return np.asarray((_mixed(numbers.astype(np.uint64) + offset) >> np.uint64(11)) / 2.0**53)


def digest(columns: Sequence[pa.Array], y: np.ndarray) -> int:
    """A number that tells one set of typed, labelled rows from another. Its parts' numbers add up to it, mod 2**64."""
    total = 0
    for start in range(0, len(y), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        total += int(fingerprints([y[block] + 1, *(value_hashes(column[block]) for column in columns)]).sum())
    return total % 2**64


def row_hashes(columns: Sequence[pa.Array], start: np.ndarray) -> np.ndarray:
    """Continues the hashes in `start`. A fraction counts to 11 digits, since saving may change the rest."""
    hashes = _mixed(start)
    for first in range(0, len(start), _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        for column in columns:
            values = value_hashes(column[block]) + 0.0
            values[np.isnan(values)] = -1e300
            bits = values.view(np.uint64)
            if (fraction := values != np.floor(values)).any():
                bits = np.where(fraction, (bits + np.uint64(2**15)) >> np.uint64(16), bits)
            hashes[block] = _mixed(hashes[block] ^ bits)
    return hashes


def value_hashes(values: pa.Array) -> np.ndarray:
    """Numbers as they are, 53 bits for each text, and NaN for a missing value."""
    if not is_text(values):
        numbers = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
        return np.asarray(numbers.to_numpy(zero_copy_only=False))
    encoded = values.dictionary_encode()
    hashes = text_hashes(encoded.dictionary) >> np.uint64(11)
    return np.asarray(np.append(hashes, np.nan)[encoded.indices.fill_null(-1).to_numpy()])


def text_hashes(texts: pa.Array) -> np.ndarray:
    """64 bits for each text."""
    text = TextBytes(texts)
    ends = np.cumsum(text.lengths)
    places = np.arange(len(text.all)) - np.repeat(ends - text.lengths, text.lengths)
    sums = np.append(np.uint64(0), np.cumsum(_mixed((256 * places + text.all + 129).astype(np.uint64))))
    return np.asarray(sums[ends] - sums[ends - text.lengths])


def combined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """64 bits for each row of several columns of 64-bit integers."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        hashes = _mixed(hashes + part.view(np.uint64) + np.uint64(1))
    return hashes.view(np.int64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Saved digests rest on it."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
