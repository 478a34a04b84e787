"""The columns that are read by their parts: free text, dirty categories and lists of tags. No label has a say."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.saved.records import saved
from catleaf.prepare.words import Pieces, tags, words
from catleaf.tables.table import as_mask
from catleaf.tables.text import TEXT

T = TypeVar("T")
Kind = Literal["text", "category", "tags"]
_SAMPLE = 500
_SAMPLE_CHARACTERS = 400
_MIN_LEVELS = 33
# A category's parts can add to its statistics only for the rows of its rare levels.
_RARE_ROWS, _MIN_RARE_SHARE = 20, 0.02
_MIN_WORDS, _MIN_CHARACTERS = 4, 5
_PROSE_WORDS = 5
_SEPARATORS = "|;,"
_MAX_WORDS_IN_A_TAG = 5
# Of any alphabet and with no digit, or an emoji.
_WORD = r"^([\pL\pM]{2,}|[\p{Lo}\p{So}][\pM\p{Cf}]*)$"
_ALL_DIFFERENT = 0.75


@saved("text_column")
@dataclass(frozen=True)
class TextColumn:
    name: str
    sources: list[str]
    kind: Kind
    # Between tags.
    separator: str | None = None
    # The user has named it, or a fitted model reads it.
    wanted: bool = False

    @property
    def length(self) -> str:
        """The name of the prepared feature that counts its characters."""
        return f"{self.name} (length)"


@dataclass(eq=False)
class Corpus:
    """A column's cells. Every subset of the rows shares it, and so shares whatever has been worked out from it."""

    cells: pa.Array
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def encoded(self) -> pa.DictionaryArray:
        return self.cells.cast(TEXT).dictionary_encode()

    @cached_property
    def codes(self) -> np.ndarray:
        return np.asarray(self.encoded.indices.fill_null(-1).to_numpy())

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = work()
        kept: T = self._kept[key]
        return kept


@dataclass
class Texts:
    """Some rows' cells in one text column."""

    column: TextColumn
    corpus: Corpus
    places: np.ndarray

    @classmethod
    def of(cls, column: TextColumn, cells: pa.Array) -> "Texts":
        return cls(column, Corpus(cells), np.arange(len(cells)))

    @classmethod
    def joined(cls, parts: list["Texts"]) -> "Texts":
        return cls.of(parts[0].column, pa.concat_arrays([part.cells for part in parts]))

    def take(self, rows: np.ndarray | slice) -> "Texts":
        return replace(self, places=self.places[rows])

    @property
    def cells(self) -> pa.Array:
        return self.corpus.cells.take(self.places)

    @property
    def codes(self) -> np.ndarray:
        """Each row's position among the corpus's distinct texts, or -1."""
        return np.asarray(self.corpus.codes[self.places])

    @property
    def all_different(self) -> bool:
        """Whether so few texts repeat that the column is no use as a category."""
        if self.column.kind != "text":
            return False
        sizes = np.bincount(self.codes + 1)[1:]
        return bool(np.count_nonzero(sizes) > _ALL_DIFFERENT * sizes.sum())


def kind_of(levels: pa.Array, sizes: np.ndarray, wanted: bool = False) -> tuple[Kind, str | None] | None:
    """How to read a column, from its levels and their sizes. None for IDs, hashes, codes and plain categories."""
    if len(levels) < _MIN_LEVELS and not wanted:
        return None
    sample = _sample(levels)
    if separator := next((separator for separator in _SEPARATORS if _lists_tags(sample, separator)), None):
        return "tags", separator
    if sizes[sizes < _RARE_ROWS].sum() < _MIN_RARE_SHARE * sizes.sum() and not wanted:
        return None
    pieces = words(sample)
    real = _real(pieces)
    all_different = len(levels) > _ALL_DIFFERENT * sizes.sum()
    if not wanted and not _in_words(sample, pieces, real, all_different):
        return None
    return "text" if all_different or len(real.owner) >= _MIN_WORDS * len(sample) else "category", None


def is_prose(levels: pa.Array) -> bool:
    """Whether these distinct values have so many words that two people would hardly write the same."""
    sample = _sample(levels)
    wordy = len(_real(words(sample)).owner) >= _PROSE_WORDS * len(sample)
    return wordy and not any(_lists_tags(sample, separator) for separator in _SEPARATORS)


def _sample(levels: pa.Array) -> pa.Array:
    spread = np.unique(np.linspace(0, len(levels) - 1, _SAMPLE).astype(int))
    return pc.utf8_slice_codeunits(levels.take(spread).cast(TEXT), 0, _SAMPLE_CHARACTERS)


def _real(pieces: Pieces) -> Pieces:
    return pieces.filter(as_mask(pc.match_substring_regex(pieces.values, _WORD)))


def _lists_tags(sample: pa.Array, separator: str) -> bool:
    """Whether the texts list short pieces that recur and vary in number, as those of `Surname, Name` do not."""
    if pc.match_substring(sample, separator).true_count < len(sample) / 2:
        return False
    found = tags(sample, separator)
    counts = np.bincount(found.owner, minlength=len(sample))
    spaces = pc.count_substring(found.values, " ").to_numpy()
    if not len(spaces) or spaces.mean() >= _MAX_WORDS_IN_A_TAG or _recurring(found) < 0.6:
        return False
    # A list of fixed length is one if a tag may stand in any place.
    places = np.arange(len(found.owner)) - (np.cumsum(counts) - counts)[found.owner]
    first, later = (found.filter(where).values for where in (places == 0, places > 0))
    return bool(np.bincount(counts).max() < 0.9 * len(sample) or pc.is_in(first, later).true_count > len(first) / 2)


def _in_words(sample: pa.Array, pieces: Pieces, real: Pieces, all_different: bool) -> bool:
    """Whether the texts are mostly words, and differ in those and not in a number. Random letters never recur."""
    letters, written = (int(pc.binary_length(lists.values).to_numpy().sum()) for lists in (real, pieces))
    if 2 * letters < written or written < _MIN_CHARACTERS * len(sample):
        return False
    starts = np.searchsorted(real.owner, np.arange(len(sample) + 1))
    wordings = pc.binary_join(pa.LargeListArray.from_arrays(starts, real.values), pa.scalar(" ", TEXT))
    if len(wordings.unique()) < min(_MIN_LEVELS, len(sample) / 2):
        return False
    # Thai has no spaces, so its "words" are whole phrases.
    unspaced = 2 * pc.match_substring_regex(real.values, r"\p{Lo}").true_count > len(real.owner)
    return not all_different or unspaced or _recurring(real) > 0.2


def _recurring(pieces: Pieces) -> float:
    counts = pieces.values.value_counts().field("counts").to_numpy()
    return float(counts[counts > 1].sum() / max(1, counts.sum()))
