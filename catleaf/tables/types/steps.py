"""The kinds of step by which a cell's text becomes a value. keys.py says which steps there are, and with what words.

Each step has three forms: for a table's column, for a record's single text, and for an export's graph. A missing value
is null in a column, and the empty text in the other two.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.graph import Node, among, composed, field, in_any_case, literal, matches, trimmed, where
from catleaf.tables.text import TEXT, TextBytes

_NULL = pa.nulls(1, TEXT)[0]  # pa.scalar and pa.array import pandas, which no module may do as it loads


class Step(ABC):
    @abstractmethod
    def of_column(self, values: pa.Array) -> pa.Array: ...

    @abstractmethod
    def of_text(self, text: str) -> str: ...

    @abstractmethod
    def of_node(self, text: Node) -> Node: ...

    @abstractmethod
    def examples(self, key: str) -> list[str]:
        """Texts that this step changes, made from `key` where they can be. An export is checked on them."""


class Trim(Step):
    """Removes white space from both ends."""

    def of_column(self, values: pa.Array) -> pa.Array:
        text = TextBytes(values)
        if text.lowest <= ord(" ") and min(text.at(0).min(), text.at(-1).min()) <= ord(" "):
            values = pc.utf8_trim_whitespace(values)
            text = TextBytes(values)
        if values.null_count or not text.lengths.all():
            values = blank_where(values, pc.equal(pc.binary_length(values), 0))
        return values

    def of_text(self, text: str) -> str:
        return text.strip()

    def of_node(self, text: Node) -> Node:
        return trimmed(text)

    def examples(self, key: str) -> list[str]:
        return [" ", f"  {key} "]


@dataclass
class BlankWords(Step):
    """Makes exactly these words missing."""

    words: Collection[str]

    def of_column(self, values: pa.Array) -> pa.Array:
        return blank_where(values, pc.is_in(values, pa.array(self.words, TEXT)))

    def of_text(self, text: str) -> str:
        return "" if text in self.words else text

    def of_node(self, text: Node) -> Node:
        return where(among(text, self.words), "", text)

    def examples(self, key: str) -> list[str]:
        return list(self.words)


@dataclass
class BlankMarkers(Step):
    """Makes these words missing in any case, and likewise the errors that match `error` but not `unless`."""

    words: list[str]
    error: str
    unless: str
    # Every error begins with one of these.
    starts: tuple[str, ...]
    sample_errors: list[str]

    def of_column(self, values: pa.Array) -> pa.Array:
        if any(pc.any(pc.starts_with(values, start)).as_py() for start in self.starts):
            error, unless = (pc.match_substring_regex(values, f"^(?:{rule})$") for rule in (self.error, self.unless))
            values = pc.if_else(pc.and_not(error, unless), _NULL, values)
        words = pa.array(self.words, TEXT)
        short = pc.less_equal(pc.binary_length(values), max(len(word.encode()) for word in self.words))
        if not pc.any(pc.is_in(pc.ascii_lower(values.filter(short)), words)).as_py():
            return values
        return pc.if_else(pc.is_in(pc.ascii_lower(values), words), _NULL, values)

    def of_text(self, text: str) -> str:
        # Python's patterns have no class for letters, so Arrow decides wherever there is doubt.
        if text.startswith(self.starts) or text.lower() in self.words:
            return self.of_column(pa.array([text], TEXT))[0].as_py() or ""
        return text

    def of_node(self, text: Node) -> Node:
        marked = matches(text, f"{in_any_case(self.words)}|{self.error}")
        return where(marked & ~matches(text, self.unless), "", text)

    def examples(self, key: str) -> list[str]:
        return [*map(str.upper, self.words), *self.sample_errors]


@dataclass
class DropEnding(Step):
    """Removes `ending` from a text that otherwise matches `stem`, which cannot hold the ending's first character."""

    stem: str
    ending: str

    def of_column(self, values: pa.Array) -> pa.Array:
        if TextBytes(values).has(self.ending[0]) and pc.ends_with(values, self.ending).true_count:
            return pc.replace_substring_regex(values, f"^({self.stem}){literal(self.ending)}$", r"\1")
        return values

    def of_text(self, text: str) -> str:
        stem = text.removesuffix(self.ending)
        return stem if stem == text or re.fullmatch(self.stem, stem) else text

    def of_node(self, text: Node) -> Node:
        return where(matches(text, self.stem + literal(self.ending)), field(text, self.ending[0], 0), text)

    def examples(self, key: str) -> list[str]:
        return [key + self.ending]


class Compose(Step):
    """Joins each letter and its accents into one character, as Unicode's NFC does."""

    def of_column(self, values: pa.Array) -> pa.Array:
        return normalized(values, "NFC") if TextBytes(values).lowest < 0 else values

    def of_text(self, text: str) -> str:
        return unicodedata.normalize("NFC", text)

    def of_node(self, text: Node) -> Node:
        return composed(text)

    def examples(self, key: str) -> list[str]:
        return [unicodedata.normalize("NFD", key)]


@dataclass
class LowerWords(Step):
    """Puts exactly these words, which begin with capitals, in lower case."""

    words: list[str]

    def of_column(self, values: pa.Array) -> pa.Array:
        if not any(map(TextBytes(values).has_all, self.words)):
            return values
        found = pc.is_in(values, pa.array(self.words, TEXT))
        return pc.if_else(found, pc.ascii_lower(values), values) if found.true_count else values

    def of_text(self, text: str) -> str:
        return text.lower() if text in self.words else text

    def of_node(self, text: Node) -> Node:
        for lower in dict.fromkeys(map(str.lower, self.words)):
            text = where(among(text, [word for word in self.words if word.lower() == lower]), lower, text)
        return text

    def examples(self, key: str) -> list[str]:
        return self.words


def through_column(steps: list[Step], values: pa.Array) -> pa.Array:
    for step in steps:
        values = step.of_column(values)
    return values


def through_text(steps: list[Step], text: str) -> str:
    for step in steps:
        text = step.of_text(text)
    return text


def through_node(steps: list[Step], text: Node) -> Node:
    for step in steps:
        text = step.of_node(text)
    return text


def blank_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, _NULL, values) if mask.true_count else values


def normalized(values: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Normalizes through Python, since before version 26 pyarrow takes accents apart and never composes them."""
    if unicodedata.is_normalized(form, str(TextBytes(values).all.data, errors="replace")):
        return values
    encoded = values.dictionary_encode()
    texts = [unicodedata.normalize(form, text) for text in encoded.dictionary.to_pylist()]
    return pa.array(texts, TEXT).take(encoded.indices)
