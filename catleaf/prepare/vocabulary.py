"""Factorizing: values to codes, and the same codes for later rows.

What a model saves is sorted by default. In order of first appearance, two columns' values line up into rows again.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.graph import FAR, Node, field, filled, literal, lookup, mapped, matches, where
from catleaf.core.saved.records import saved
from catleaf.prepare.distinct import encoded
from catleaf.tables.text import TextBytes, is_text
from catleaf.tables.types.float32 import Rounding
from catleaf.tables.types.keys import WHOLE_NUMBER, ZERO_ENDINGS, as_keys, spellings_of

MISSING = -1
_FEW_VALUES = 16
# Such as yes, no and unknown.
_FLAG_LEVELS = 8
# Among no more levels than these, one yes and one no are known by all their spellings.
_ANSWER_LEVELS = 3
_ANSWERS = (("true", "1", "yes", "y", "t"), ("false", "0", "no", "n", "f"))
_LEVELS_WITH_TWINS = 10_000
# An unseen key such as 1.00 or 1,0 is looked up once more, as 1.
_RESPELT = f"({WHOLE_NUMBER})(?:{'|'.join(map(literal, ZERO_ENDINGS))})"
# An odd multiplier above every code keeps pairs distinct and spreads them over the hash table.
PAIRING = 2**31 + 11


@saved("vocabulary")
@dataclass
class Vocabulary:
    """A column's levels. They have the codes from 0, unseen values share the next one, and missing is -1."""

    levels: pa.Array

    def __len__(self) -> int:
        return len(self.levels)

    @classmethod
    def fit(cls, values: pa.Array, sort: bool = False) -> tuple["Vocabulary", np.ndarray]:
        """The levels, sorted or else in order of first appearance, and each value's code."""
        coded = encoded(_comparable(values))
        levels, codes = coded.dictionary, coded.indices.fill_null(MISSING).to_numpy()
        if not sort:
            return cls(levels), codes
        order, ranks = pc.sort_indices(levels).to_numpy(), np.full(len(levels) + 1, MISSING, np.int32)
        ranks[order] = np.arange(len(levels))
        return cls(levels.take(order)), ranks[codes]

    def __getstate__(self) -> dict[str, Any]:
        return {"levels": self.levels}

    @cached_property
    def _rounding(self) -> Rounding | None:
        return Rounding.among(self.levels)

    @cached_property
    def _keys(self) -> pa.Array:
        """The levels in the form in which they are looked up."""
        return self._rounding.of_column(self.levels) if self._rounding else self.levels

    @cached_property
    def _code_of(self) -> dict[Any, int]:
        """Each level's code, for scoring row by row: Arrow would hash every level again at each call."""
        return {None: MISSING} | {level: code for code, level in enumerate(self._keys.to_pylist())}

    def code(self, value: Any) -> int:
        """The code of one value, where None and NaN are missing."""
        if (code := self._code_of.get(value)) is not None:
            return code
        if isinstance(value, str) and (found := re.fullmatch(_RESPELT, value)):
            value = found[1]
        elif self._rounding:
            value = self._rounding.of_other(value)
        return self._code_of.get(self.aliases.get(value, value), len(self.levels) if value == value else MISSING)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Other spellings of a flag's levels. A spreadsheet writes true as 1, and a database reads yes as true."""
        if not is_text(self.levels) or len(self) > _FLAG_LEVELS:
            return {}
        levels, found = self.levels.to_pylist(), dict[str, str]()
        sides = [[level for level in levels if level.lower() in words] for words in _ANSWERS]
        paired = len(levels) <= _ANSWER_LEVELS and all(sides)
        for words, same in zip(_ANSWERS, sides, strict=True):
            if len(same) == 1:
                spellings = [spelt for word in words for spelt in (word, word.title(), word.upper())]
                stored = words[:2] if same[0] == words[0] and len(levels) <= 2 else words[:1]
                found |= dict.fromkeys(spellings if paired else stored, same[0])
        return {alias: level for alias, level in found.items() if alias not in levels}

    def twin(self, unseen: str) -> str | None:
        """The first level that differs from an unseen key only in case or leading zeros."""
        return self._twins.get(unseen.lower().lstrip("0"))

    @cached_property
    def _twins(self) -> dict[str, str]:
        return {key.lower().lstrip("0"): key for key in as_keys(self.levels[:_LEVELS_WITH_TWINS]).to_pylist()[::-1]}

    @property
    def spellings(self) -> list[str]:
        """Texts among which are all that have a known code."""
        return spellings_of([*self.levels.to_pylist(), *self.aliases]) if is_text(self.levels) else []

    def codes(self, values: pa.Array) -> np.ndarray:
        if len(values) <= _FEW_VALUES:
            return np.array(list(map(self.code, values.to_pylist())), np.int32)
        codes = pc.index_in(self._rounding.of_column(values) if self._rounding else _comparable(values), self._keys)
        if not codes.null_count:
            return np.asarray(codes.to_numpy())
        found = codes.to_numpy(zero_copy_only=False, writable=True)
        lacking = np.flatnonzero(np.isnan(found))
        found[lacking] = MISSING
        if len(lacking) > values.null_count:
            unseen = (
                lacking[values.is_valid().to_numpy(zero_copy_only=False)[lacking]] if values.null_count else lacking
            )
            found[unseen] = self._of_respelt(values.take(unseen)) if is_text(values) else len(self)
        return np.asarray(found, np.int32)

    def _of_respelt(self, texts: pa.Array) -> np.ndarray | int:
        """The codes of texts that match no level exactly."""
        if self.aliases:
            distinct = texts.dictionary_encode()
            return np.array(list(map(self.code, distinct.dictionary.to_pylist())))[distinct.indices.to_numpy()]
        if not TextBytes(texts).has("".join(ending[0] for ending in ZERO_ENDINGS)):
            return len(self)
        whole = pc.replace_substring_regex(texts, f"^{_RESPELT}$", r"\1")
        if whole.equals(texts):
            return len(self)
        return np.asarray(pc.index_in(whole, self.levels).fill_null(len(self)).to_numpy())

    def node(self, value: Node) -> Node:
        """The codes in a graph: always a lookup, so that whatever follows from the code alone shares its dictionary."""
        levels, unseen = self._keys.to_pylist(), len(self)
        if not is_text(self.levels):
            # No number lies between FAR and the double below it by chance.
            gap = float(np.nextafter(FAR, 0))
            value = self._rounding.of_node(value) if self._rounding else value
            return lookup(filled(value, gap), [*levels, gap], [*range(unseen), MISSING], unseen)
        known = dict(zip(levels, range(unseen), strict=True)) | {"": MISSING}
        known |= {alias: known[level] for alias, level in self.aliases.items()}
        if any(re.fullmatch(WHOLE_NUMBER, key) for key in known):
            stem = value
            for mark in dict.fromkeys(ending[0] for ending in ZERO_ENDINGS):
                stem = field(stem, mark, 0)
            whole = where(matches(value, _RESPELT), stem, value)
            # An exact match comes first.
            exact = [level for level in levels if re.fullmatch(_RESPELT, level)]
            value = where(lookup(value, exact, [1] * len(exact), 0) > 0, value, whole) if exact else whole
        return lookup(value, list(known), list(known.values()), unseen)

    def extended(self, values: pa.Array) -> "Vocabulary":
        """A copy with the new values after the known ones, whose codes stay."""
        unseen = values.filter(self.codes(values) == len(self))
        return Vocabulary(pa.concat_arrays([self.levels, _comparable(unseen).unique().sort()]))


def _comparable(values: pa.Array) -> pa.Array:
    # Arrow hashes a float's bits, and adding zero turns -0.0 into 0.0.
    return pc.add(values, 0.0) if pa.types.is_floating(values.type) else values


@saved("key_index")
@dataclass
class KeyIndex:
    """One code for each combination of several columns' values; -1 for a combination not seen."""

    parts: list[Vocabulary]
    joins: list[Vocabulary]
    missing_is_level: bool

    def __len__(self) -> int:
        return len(self.joins[-1]) if self.joins else len(self.parts[0]) + self.missing_is_level

    @classmethod
    def fit(
        cls, columns: Sequence[pa.Array], missing_is_level: bool, sort: bool = True
    ) -> tuple["KeyIndex", np.ndarray]:
        parts, codes = zip(*(Vocabulary.fit(column, sort) for column in columns), strict=True)
        index = cls(list(parts), [], missing_is_level)
        key = codes[0] + missing_is_level
        for part in codes[1:]:
            join, key = Vocabulary.fit(_paired(key, part + missing_is_level), sort)
            index.joins.append(join)
        return index, key

    def codes(self, columns: Sequence[pa.Array]) -> np.ndarray:
        key = self.part_codes(0, columns[0])
        for position, join in enumerate(self.joins, 1):
            key = join.codes(_paired(key, self.part_codes(position, columns[position])))
            key = np.where(key == len(join), MISSING, key)
        return key

    def code(self, values: Sequence[Any]) -> int:
        """The code of one combination."""
        key = MISSING
        for at, (part, value) in enumerate(zip(self.parts, values, strict=True)):
            if (code := part.code(value)) == len(part) or (code := code + self.missing_is_level) < 0:
                return MISSING
            key = self.joins[at - 1].code(key * PAIRING + code) if at else code
            if at and key == len(self.joins[at - 1]):
                return MISSING
        return key

    def node(self, values: list[Node]) -> Node:
        """The codes in a graph, as a lookup."""
        parts = [
            mapped(part.node(value), partial(self._known_only, part))
            for part, value in zip(self.parts, values, strict=True)
        ]
        key = parts[0]
        for codes, part, join in zip(parts[1:], self.parts[1:], self.joins, strict=True):
            # Paired anew, since catleaf's own pairs are too long for a double.
            (left, right), width = np.divmod(join.levels.to_numpy(), PAIRING), len(part) + 2
            key = lookup(key * width + codes, left * width + right, np.arange(len(join)), MISSING)
        return key

    def extended(self, columns: Sequence[pa.Array]) -> "KeyIndex":
        parts = [part.extended(column) for part, column in zip(self.parts, columns, strict=True)]
        index = KeyIndex(parts, [], self.missing_is_level)
        for position, join in enumerate(self.joins, 1):
            index.joins.append(
                join.extended(_paired(index.codes(columns), index.part_codes(position, columns[position])))
            )
        return index

    def values(self, code: int) -> list[Any]:
        """The columns' values behind one code."""
        part_codes = (self.parts_of(np.array([code]))[:, 0] - self.missing_is_level).tolist()
        return [
            part.levels[part_code].as_py() if part_code >= 0 else None
            for part, part_code in zip(self.parts, part_codes, strict=True)
        ]

    def parts_of(self, key: np.ndarray) -> np.ndarray:
        """The `part_codes` behind these codes, of shape (columns, codes)."""
        later: list[np.ndarray] = []
        for join in reversed(self.joins):
            key, last = np.divmod(join.levels.to_numpy()[key], PAIRING)
            later.insert(0, last)
        return np.array([key, *later])

    def part_codes(self, position: int, column: pa.Array) -> np.ndarray:
        """The codes of one column's values, with -1 for an unseen one."""
        return self._known_only(self.parts[position], self.parts[position].codes(column))

    def _known_only(self, part: Vocabulary, codes: np.ndarray) -> np.ndarray:
        return np.where(codes == len(part), MISSING, codes + self.missing_is_level)


def _paired(left: np.ndarray, right: np.ndarray) -> pa.Array:
    unknown = (left < 0) | (right < 0)
    return pa.array(left.astype(np.int64) * PAIRING + right, mask=unknown if unknown.any() else None)


def numbers_of(values: pa.Array) -> np.ndarray:
    """A column as floats, with a date as seconds and a text as its code."""
    if is_text(values):
        return Vocabulary.fit(values)[1].astype(np.float64)
    numbers = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
    return np.asarray(numbers.to_numpy(zero_copy_only=False), np.float64)
