"""How many rows fall in each bin of a column. No bin's edge, level or word is that of fewer than CROWD rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.saved.records import saved
from catleaf.model.drift.evidence import evidence, evidence_of_mix, shares
from catleaf.prepare.words import Pieces, words
from catleaf.tables.table import as_mask

CROWD = 10
_QUANTILES = np.array([0.001, 0.01, *np.linspace(0.05, 0.95, 19), 0.99, 0.999])
# A value is still on an edge after it has been stored as float32.
_ON_EDGE = 1e-6
_STEPS = 10.0 ** np.arange(6, -5, -1)
_LEVELS = 40
_WORDS = 300
_CHARACTERS = 80


@dataclass
class Histogram(ABC):
    # The last bin is of missing values.
    counts: list[int]

    @cached_property
    def known(self) -> np.ndarray:
        return np.array(self.counts)

    @abstractmethod
    def bins(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def change(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Among the values that are present: their distance from the known ones, from 0 to 1, and its evidence.

        `counts` has the shape (bins,) or (groups, bins).
        """

    def count(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.bins(values), minlength=len(self.counts))

    def plus(self, values: np.ndarray, each: float = 1.0) -> Self:
        """A copy with these values counted too, each standing for so many rows."""
        return replace(self, counts=(self.known + np.rint(each * self.count(values)).astype(int)).tolist())


@saved("number_tally")
@dataclass
class Numbers(Histogram):
    """Below the first edge, on it, between it and the next, and so on. The distance is Kolmogorov and Smirnov's."""

    # Quantiles and zero. Beyond the first and the last, which are fences, a value is far out.
    edges: list[float]
    # The largest power of ten of which most values are multiples, or 0.
    step: float

    @classmethod
    def of(cls, values: np.ndarray, also: tuple[float, ...] = (0,)) -> "Numbers":
        present = np.sort(values[~np.isnan(values)])
        # A column that is mostly zeros has its unit in the others.
        others = present[present != 0]
        inner = np.unique([*_quantiles(present), *_quantiles(others if 2 * len(others) < len(present) else [])])
        if not len(inner):
            return cls([0] * 4, [0.0], 0.0).plus(values)
        reach = np.ptp(inner) or abs(inner[0]) or 1.0
        edges = np.unique([inner[0] - reach, *inner, *also, inner[-1] + reach])
        return cls([0] * (2 * len(edges) + 2), edges.tolist(), step_of(others)).plus(values)

    @cached_property
    def _cuts(self) -> np.ndarray:
        edges = np.array(self.edges)
        gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
        slack = np.minimum(_ON_EDGE * abs(edges), np.minimum(gaps[:-1], gaps[1:]) / 1000)
        # NaN sorts after infinity, into the last bin.
        return np.append(np.column_stack([edges - slack, np.nextafter(edges + slack, np.inf)]), np.inf)

    def bins(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._cuts, values, "right")

    def change(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return cumulative_change(counts[..., :-1], self.known[:-1])

    def quantiles(self, levels: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """Quantiles of the known values or of others, which are taken to lie evenly within each bin."""
        below = np.cumsum(shares((self.known if counts is None else counts)[:-1]))[:-1]
        return np.asarray(np.interp(levels, below, np.repeat(self.edges, 2)))

    def on_steps(self, values: np.ndarray) -> np.ndarray:
        """Round values as the known ones were."""
        return np.rint(values / self.step) * self.step if self.step else values

    @cached_property
    def zero(self) -> int:
        """The bin that holds zero."""
        return int(self.bins(np.zeros(1))[0])


@saved("level_tally")
@dataclass
class Levels(Histogram):
    """Each common level, the rare ones, and the unseen. The distance is the share of rows that would have to change."""

    # Of the common levels, in the column's vocabulary.
    codes: list[int]
    # The share of new rows' values that should be unseen.
    novelty: float

    @classmethod
    def of(cls, codes: np.ndarray, novelty: float) -> "Levels":
        sizes = np.bincount(codes[codes >= 0])
        common = [int(code) for code in np.argsort(-sizes, kind="stable")[:_LEVELS] if sizes[code] >= CROWD]
        return cls([0] * (len(common) + 3), common, novelty).plus(codes)

    def bins(self, values: np.ndarray) -> np.ndarray:
        """Each code's bin, with -1 for missing and -2 for unseen."""
        return np.asarray(self._bin_of[np.minimum(values, len(self._bin_of) - 3)])

    @cached_property
    def _bin_of(self) -> np.ndarray:
        rare = len(self.codes)
        bins = np.append(np.full(max(self.codes, default=0) + 2, rare), [rare + 1, rare + 2])
        bins[self.codes] = np.arange(rare)
        return bins

    def change(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        new, old = self.mix(counts), self.mix(self.known)
        return abs(shares(new) - shares(old)).sum(axis=-1) / 2, evidence_of_mix(new, old)

    @staticmethod
    def mix(counts: np.ndarray) -> np.ndarray:
        """Merge the bins of rare and of unseen levels, since a rare one of training may as well have been unseen."""
        return np.concatenate([counts[..., :-3], counts[..., -3:-1].sum(axis=-1, keepdims=True)], axis=-1)


def cumulative_change(counts: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    new, old = np.cumsum(counts, axis=-1), np.cumsum(known)
    rows = new[..., -1:]
    distance = abs(new / np.maximum(rows, 1) - old / max(old[-1], 1)).max(axis=-1)
    return distance * (rows[..., 0] * old[-1] > 0), evidence(new, rows, old, old[-1]).max(axis=-1)


def step_of(values: np.ndarray, share: float = 0.95) -> float:
    some = values[:: len(values) // 200 + 1, None] / _STEPS
    whole = (abs(some - np.rint(some)) < _ON_EDGE * abs(some)).sum(axis=0) > share * len(some)
    return float(_STEPS[whole.argmax()]) if whole.any() else 0.0


def common_words(texts: pa.Array) -> list[str]:
    pieces = _words_of(texts.drop_null())
    coded = pieces.values.dictionary_encode()
    size = len(coded.dictionary) + 1
    rows = np.bincount(np.unique(pieces.owner.astype(np.int64) * size + coded.indices.to_numpy()) % size)
    return sorted(coded.dictionary[int(at)].as_py() for at in np.argsort(-rows)[:_WORDS] if rows[at] >= CROWD)


def familiarity(texts: pa.Array, common: list[str]) -> np.ndarray:
    """The share of each text's first words that are common ones."""
    pieces = _words_of(texts.fill_null(""))
    hits = as_mask(pc.is_in(pieces.values, pa.array(common, pieces.values.type)))
    found, written = (np.bincount(pieces.owner, weight, len(texts)) for weight in (hits, None))
    return np.where(as_mask(texts.is_null()), np.nan, found / np.maximum(written, 1))


def _words_of(texts: pa.Array) -> Pieces:
    """The first words of each text, without punctuation and digits, which are the same in every language."""
    pieces = words(pc.utf8_slice_codeunits(texts, 0, _CHARACTERS))
    return pieces.filter(as_mask(pc.utf8_is_alpha(pc.utf8_slice_codeunits(pieces.values, 0, 1))))


def crowd_quantiles(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles of which each is the mean of a crowd of neighbours, or of all the values if they are fewer."""
    ordered, size = np.sort(values), min(len(values), CROWD)
    starts = np.clip(np.rint(levels * len(ordered)).astype(int) - size // 2, 0, len(ordered) - size)
    return np.asarray(ordered[starts[:, None] + np.arange(size)].mean(axis=1))


def _quantiles(ordered: np.ndarray | list[float]) -> np.ndarray:
    """Quantiles of sorted values. Each is the mean of a crowd of neighbours, and the most extreme rows are in none."""
    ordered, spare = np.asarray(ordered), CROWD // 2
    if len(ordered) < 2 * CROWD:
        return np.zeros(0)
    starts = np.clip(np.rint(_QUANTILES * len(ordered)).astype(int) - spare, spare, len(ordered) - CROWD - spare)
    # Two crowds that differed by one row would tell of that row.
    crowds = ordered[np.unique(spare + (starts - spare) // CROWD * CROWD)[:, None] + np.arange(CROWD)]
    return np.where(crowds[:, 0] == crowds[:, -1], crowds[:, 0], crowds.mean(axis=1))
