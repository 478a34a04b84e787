"""Cutting texts into words, tags or runs of characters, a whole column at a time and in any script."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.text import TEXT, TextBytes

_SPACE, _LETTER, _MARK, _ALONE = range(4)
# Chinese and Japanese put no space between words, so each character is one, and pairs make up the longer ones.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC")
AROUND_A_TAG = " \t\r\n[]{}'\""
_BLOCK_BYTES = 2_000_000


@dataclass
class Pieces:
    values: pa.Array
    # For each, the position of the text that it was cut from.
    owner: np.ndarray

    def filter(self, kept: np.ndarray) -> "Pieces":
        return Pieces(self.values.filter(kept), self.owner[kept])

    @classmethod
    def joined(cls, parts: list["Pieces"]) -> "Pieces":
        return cls(pa.concat_arrays([part.values for part in parts]), np.concatenate([part.owner for part in parts]))


def words(texts: pa.Array) -> Pieces:
    """Runs of letters and digits, in lower case. Any other sign, such as an emoji, is a word by itself.

    >>> words(pa.array(["Won't DO!", "好吃"], TEXT)).values.to_pylist()
    ['won', "'", 't', 'do', '!', '好', '吃']
    """
    parts, step = [], _BLOCK_BYTES * len(texts) // (texts.nbytes + 1) + 1
    for start in range(0, max(len(texts), 1), step):
        block = texts[start : start + step]
        characters = _Characters(pc.utf8_lower(block if TextBytes(block).lowest >= 0 else _decomposed(block)))
        kind = characters.kinds()
        # An accent, or a vowel sign, is of a piece with what it follows.
        base = kind[np.maximum.accumulate(np.arange(len(kind)) * ((kind != _MARK) | characters.first))]
        goes_on = (kind == _MARK) | ((kind == _LETTER) & (np.roll(base, 1) == _LETTER))
        starts = np.flatnonzero(~goes_on | characters.first)
        runs = Pieces(characters.between(np.append(starts, len(kind))), characters.owner[starts] + start)
        parts.append(runs.filter(kind[starts] != _SPACE))
    return Pieces.joined(parts)


def pairs(pieces: Pieces) -> Pieces:
    """Each piece joined by a space to the next of its text."""
    both = pc.binary_join_element_wise(pieces.values[:-1], pieces.values[1:], pa.scalar(" ", TEXT))
    return Pieces(both, pieces.owner[1:]).filter(pieces.owner[1:] == pieces.owner[:-1])


def runs(texts: pa.Array, lengths: tuple[int, ...]) -> Pieces:
    """Every run of so many characters, with a space before and after each text.

    >>> sorted(runs(pa.array(["née"], TEXT), (3,)).values.to_pylist())
    [' né', 'née', 'ée ']
    """
    space, nothing = pa.scalar(" ", TEXT), pa.scalar("", TEXT)
    characters, parts = _Characters(pc.binary_join_element_wise(nothing, texts, nothing, space)), []
    owner = characters.owner
    for length in lengths:
        for first in range(length):
            # Runs that lie end to end are a view of the same bytes.
            cuts = np.arange(min(first, len(owner)), len(owner) + 1, length)
            starts, ends = owner[cuts[:-1]], owner[cuts[1:] - 1]
            parts.append(Pieces(characters.between(cuts), starts).filter(starts == ends))
    return Pieces.joined(parts)


def tags(texts: pa.Array, separator: str) -> Pieces:
    """Each text's tags as they are written, without the brackets, quotes and spaces around them.

    >>> tags(pa.array(["['Sci-Fi', 'Film noir']", "[]"], TEXT), ",").values.to_pylist()
    ['Sci-Fi', 'Film noir']
    """
    lists = pc.split_pattern(texts, separator)
    found = Pieces(pc.utf8_trim(lists.flatten(), AROUND_A_TAG), pc.list_parent_indices(lists).to_numpy())
    return found.filter(pc.binary_length(found.values).to_numpy() > 0)


def as_written(piece: str) -> str:
    """A piece for people to read: accents are back on their letters, and a pair of Chinese characters has no space."""
    first, _, second = piece.partition(" ")
    unspaced = first and second and all(unicodedata.name(word[0], "").startswith(_UNSPACED) for word in (first, second))
    return unicodedata.normalize("NFC", first + second if unspaced else piece)


def _decomposed(texts: pa.Array) -> pa.Array:
    """The texts in NFKD, so that a letter is the same however its accent is stored, and whatever its width."""
    return pc.utf8_normalize(texts, "NFKD")


class _Characters:
    """The characters of some texts, end to end. No text may be missing."""

    def __init__(self, texts: pa.Array) -> None:
        text = TextBytes(texts)
        self._bytes = text.all
        # In UTF-8, the bytes from 0x80 to 0xBF continue a character.
        self._places = np.append(np.flatnonzero(text.all >= -64), len(text.all))
        self.owner = np.repeat(np.arange(len(texts), dtype=np.int32), pc.utf8_length(texts).to_numpy())
        self.first = np.diff(self.owner, prepend=-1) > 0

    def kinds(self) -> np.ndarray:
        points = np.frombuffer(self._bytes.tobytes().decode().encode("utf-32-le"), np.int32)
        present, table = np.flatnonzero(np.bincount(points)), np.zeros(points.max(initial=0) + 1, np.int8)
        table[present] = list(map(_kind, present.tolist()))
        return np.asarray(table[points])

    def between(self, cuts: np.ndarray) -> pa.Array:
        offsets = self._places[cuts].astype(np.int64)
        return pa.Array.from_buffers(TEXT, len(cuts) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(self._bytes)])


@cache
def _kind(point: int) -> int:
    category = unicodedata.category(character := chr(point))
    if category[0] == "Z" or category == "Cc" or character == "\N{ZERO WIDTH SPACE}":
        return _SPACE
    if category[0] == "M" or category == "Cf":
        return _MARK
    return _LETTER if category[0] in "LN" and not unicodedata.name(character, "").startswith(_UNSPACED) else _ALONE
