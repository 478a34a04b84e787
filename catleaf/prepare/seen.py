"""Knowing rows again without holding them: the smallest of their hashes are a fair sample, and merge by union.

New rows also equal old ones by chance, as in a table of a few small categories. Good and Turing showed how often: a
new row meets a row that was seen just once as often as old rows come in pairs. Only what exceeds that is overlap.

Once the sample no longer holds every row, a Bloom filter keeps a trace of each. It never misses a row that it was
given, and those that it takes for such a row are a random few, so the rest are a fair sample of the new rows.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.chance import MANY_TRIES, beyond_chance, binomial_surprise
from catleaf.core.errors import plural
from catleaf.core.saved.records import saved
from catleaf.prepare.hashing import row_hashes
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Columns

_SIZE = 2**16
# Forty bits tell a billion rows apart, and the rest compress to nothing.
_DROPPED_BITS = np.uint64(24)
# One megabyte, which clears nine new rows in ten after a million old ones, and three after ten million.
_FILTER_BITS = 2**23
_LEAST_SHARE = 0.01
_TOLERATED_CHANCE = 0.05


@dataclass
class Overlap:
    share: float = 0.0
    # Which rows, if the sketch holds every hash and few match by chance.
    rows: np.ndarray | None = None
    # The rows to leave out so that no old one remains. Unless they are `rows`, some new ones go with them.
    suspects: np.ndarray | None = None
    # Whether those new ones are a random few. If not, they are the ones that equal an old row, outcome and all.
    fair: bool = True

    @property
    def left_out(self) -> str:
        """Say that the suspects are left out."""
        if self.rows is not None or self.suspects is None:
            return "They are left out."
        return f"The {plural(int(self.suspects.sum()), 'row')} that may be among them are left out."

    def __str__(self) -> str:
        if self.rows is None:
            return f"about {self.share:.0%} of the rows"
        return f"{'all' if self.rows.all() else f'{self.rows.sum():,} of the'} {len(self.rows):,} rows"


@saved("sketch")
@dataclass
class MinHash:
    hashes: np.ndarray
    counts: np.ndarray
    # The Bloom filter's packed bits. None while `hashes` has every row, and in an older model.
    bloom: np.ndarray | None = None

    @classmethod
    def of(cls, hashes: np.ndarray) -> "MinHash":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:_SIZE].copy(), counts[:_SIZE].copy(), _bloom(distinct) if len(distinct) >= _SIZE else None)

    def __add__(self, other: "MinHash") -> "MinHash":
        distinct, inverse = np.unique(np.concatenate([self.hashes, other.hashes]), return_inverse=True)
        counts = np.bincount(inverse, np.concatenate([self.counts, other.counts]))
        merged = MinHash(distinct[:_SIZE].copy(), counts[:_SIZE].astype(np.int64))
        if not merged.whole:
            ours, theirs = (_bloom(sketch.hashes) if sketch.whole else sketch.bloom for sketch in (self, other))
            merged.bloom = None if ours is None or theirs is None else ours | theirs
        return merged

    @property
    def whole(self) -> bool:
        return len(self.hashes) < _SIZE

    def overlap(self, hashes: np.ndarray, more_chance: float = 0.0) -> Overlap:
        """Find the old rows among these. `more_chance` is how often a new row matches for some other reason."""
        sampled = np.ones(len(hashes), bool) if self.whole else hashes <= self.hashes[-1]
        asked, total = hashes[sampled], self.counts.sum()
        places = np.minimum(np.searchsorted(self.hashes, asked), len(self.hashes) - 1)
        known = self.hashes[places] == asked
        singles, pairs = (np.count_nonzero(self.counts == count) for count in (1, 2))
        met = places[known & (self.counts[places] == 1)]
        chance = 2 * pairs / total + more_chance
        at_most = chance + 6 * math.sqrt(pairs + 1) / total
        # One row that is repeated among the new ones is one piece of evidence.
        surprise = binomial_surprise(len(np.unique(met)), len(asked), at_most)
        if singles / total <= at_most or not beyond_chance(surprise, MANY_TRIES):
            return Overlap()
        rarely_equal = 1 - singles / total + more_chance < _TOLERATED_CHANCE
        if self.whole and rarely_equal:
            return Overlap(float(known.mean()), known, known)
        estimate = (len(met) / len(asked) - chance) / (singles / total - chance)
        share = 1.0 if known.all() else float(min(estimate, known.mean()))
        if share < _LEAST_SHARE:
            return Overlap()
        suspects = np.ones(len(hashes), bool) if self.bloom is None else _in_bloom(self.bloom, hashes)
        # Equal rows are interchangeable, so where new rows often equal old ones, only as many go as were learnt.
        suspects[sampled] = known if rarely_equal else known & (_ordinals(asked) < self.counts[places])
        return Overlap(share, None, suspects, rarely_equal)


def _bloom(hashes: np.ndarray) -> np.ndarray:
    bits = np.zeros(_FILTER_BITS, bool)
    bits[hashes % np.uint64(_FILTER_BITS)] = True
    return np.packbits(bits)


def _in_bloom(bloom: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    bits = np.unpackbits(bloom).view(bool)
    return np.asarray(bits[hashes % np.uint64(len(bits))])


def _ordinals(hashes: np.ndarray) -> np.ndarray:
    """For each hash, how many equal ones come before it."""
    order, ordinals = np.argsort(hashes, kind="stable"), np.empty(len(hashes), np.int64)
    ordinals[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return ordinals


@saved("seen")
@dataclass
class Seen:
    """The labelled rows that a model has learnt."""

    columns: list[str]
    contents: MinHash
    # Of the rows with their IDs, if they had any.
    identified: MinHash | None

    @classmethod
    def of(cls, names: list[str], columns: Columns, y: np.ndarray, ids: pa.Array | None) -> "Seen":
        contents, identified = _hashes(names, columns, y, ids)
        return cls(names, MinHash.of(contents), None if identified is None else MinHash.of(identified))

    def __add__(self, other: "Seen") -> "Seen":
        ours, theirs = self.identified, other.identified
        return Seen(self.columns, self.contents + other.contents, ours + theirs if ours and theirs else ours or theirs)

    def overlap(self, columns: Columns, y: np.ndarray, ids: pa.Array | None, under_any_id: bool) -> Overlap:
        contents, identified = _hashes(self.columns, columns, y, ids)
        if self.identified is None or identified is None:
            return self.contents.overlap(contents)
        # Where every file numbers its rows from 1, a row matches whenever it equals its namesake.
        counts = self.contents.counts.astype(float)
        found = self.identified.overlap(identified, float(counts @ (counts - 1) / counts.sum() ** 2))
        if not under_any_id:
            return found
        # An estimate must not displace the rows that their IDs name, unless it shows more than its own error.
        alike = self.contents.overlap(contents)
        error = _TOLERATED_CHANCE * (found.rows is not None and alike.rows is None)
        return alike if alike.share > found.share + error else found


def _hashes(
    names: list[str], columns: Columns, y: np.ndarray, ids: pa.Array | None
) -> tuple[np.ndarray, np.ndarray | None]:
    start = (
        y.astype(np.float32).view(np.uint32).astype(np.uint64)
        if y.dtype.kind == "f"
        else y.astype(np.uint64) + np.uint64(1)
    )
    contents = row_hashes([columns[name] for name in names], start)
    usable = ids is not None and not pa.types.is_nested(ids.type)
    return contents >> _DROPPED_BITS, row_hashes([as_keys(ids)], contents) >> _DROPPED_BITS if usable else None
