"""The ways to cut a piece from a text, as typed operations.

SQL captures a pattern's group itself. ONNX can only test a pattern, so each cut that catleaf makes also has a form in
splits and tests.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.graph import (
    ANYTHING,
    SPACES,
    Node,
    UnportableError,
    after,
    field,
    joined,
    label,
    literal,
    matches,
    position_among,
    where,
)
from catleaf.core.settings.sections import Derived
from catleaf.tables.text import TEXT

# In a code such as 10.2.3.4 or E11.9, each of these starts a finer level.
BETWEEN_LEVELS = "./-:_ "
MOST_DIGITS = 7


class Cut(ABC):
    @property
    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """The keys of `Derived` that stand for this cut in params.yaml and in a saved model."""

    @abstractmethod
    def of_text(self, text: str) -> str | None: ...

    @abstractmethod
    def of_node(self, text: Node, known: list[str] | None) -> Node:
        """The cut in a graph, without capturing. If the piece is only looked up, `known` has all that can be found."""

    def of_column(self, texts: pa.Array) -> pa.Array:
        return pa.array(map(self.of_text, texts.to_pylist()), TEXT)


@dataclass
class Field(Cut):
    """One of the fields between separators, counted from the end if `part` is negative."""

    separator: str
    part: int

    @property
    def stored(self) -> dict[str, Any]:
        return {"separator": self.separator, "part": self.part}

    def of_text(self, text: str) -> str | None:
        parts = text.split(self.separator)
        return parts[self.part] if -len(parts) <= self.part < len(parts) else None

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        return field(text, self.separator, self.part)

    def of_column(self, texts: pa.Array) -> pa.Array:
        parts = pc.split_pattern(texts, self.separator)
        offsets = parts.offsets.to_numpy()
        starts, ends = offsets[:-1], offsets[1:]
        at = (starts if self.part >= 0 else ends) + self.part
        return parts.values.take(pa.array(at, mask=(at < starts) | (at >= ends)))


class Capture(Cut):
    """The first group of a pattern's first match, or all of the match if it has no group."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @property
    def stored(self) -> dict[str, Any]:
        return {"pattern": self.pattern}

    def of_text(self, text: str) -> str | None:
        found = self._compiled.search(text)
        return found[min(1, self._compiled.groups)] if found else None

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        raise UnportableError("regular expressions that capture")


class FirstFields(Capture):
    """All before the `count`-th separator."""

    def __init__(self, separator: str, count: int) -> None:
        super().__init__(f"^([^{separator}]*(?:[{separator}][^{separator}]*){{0,{count - 1}}})")
        self.separator, self.count = separator, count

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        mark, start = self.separator, field(text, self.separator, 0)
        for at in range(1, self.count):
            present = matches(text, f"(?:[^{mark}]*[{mark}]){{{at}}}{ANYTHING}")
            start = where(present, joined(start, mark, field(text, mark, at)), start)
        return start


class AfterLast(Capture):
    """All after the last of the characters `marks`, if that is the first of them."""

    def __init__(self, marks: str) -> None:
        super().__init__(f"{literal(marks[0])}([^{marks}]+)$")
        self.marks = marks

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        present = matches(text, f"{ANYTHING}[{self.marks[0]}][^{self.marks}]+")
        return where(present, field(text, self.marks[0], -1), "")


class Host(Capture):
    """A web address's host, with or without its first folder."""

    def __init__(self, folder: bool) -> None:
        super().__init__(f"://([^/?#]+{'(?:/[^/?#]+)?' * folder})")
        self.folder = folder

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        rest = after(text, "://")
        # After file:/// no host follows, and the search goes on to an address inside this one.
        rest = where(matches(rest, f"[/?#]{ANYTHING}"), after(rest, "://"), rest)
        path = field(field(rest, "?", 0), "#", 0)
        host = field(path, "/", 0)
        if not self.folder:
            return host
        return where(matches(path, f"[^/]+/[^/]{ANYTHING}"), joined(host, "/", field(path, "/", 1)), host)


class Letters(Capture):
    """The letters at the start."""

    def __init__(self) -> None:
        super().__init__("^([A-Za-z]+)")

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        if known is None:
            return super().of_node(text, known)
        patterns = {piece: f"{piece}(?:[^A-Za-z]{ANYTHING})?" for piece in known if self.of_text(piece) == piece}
        return _known_piece(text, patterns, f"[A-Za-z]{ANYTHING}")


class DigitsAfterLetters(Capture):
    def __init__(self) -> None:
        super().__init__(f"^[A-Za-z]+([0-9]{{1,{MOST_DIGITS}}})")

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        digits, found = list("0123456789"), []
        for place in range(MOST_DIGITS):
            patterns = [f"[A-Za-z]+[0-9]{{{place}}}{digit}{ANYTHING}" for digit in digits]
            found.append(label(position_among(text, patterns), ["", *digits]))
        return joined(*found)


class FirstCharacters(Capture):
    """Up to `count` characters of the first line."""

    def __init__(self, count: int) -> None:
        super().__init__(f"^(.{{1,{count}}})")
        self.count = count

    def of_node(self, text: Node, known: list[str] | None) -> Node:
        if known is None:
            return super().of_node(text, known)
        patterns = {}
        for piece in (piece for piece in known if self.of_text(piece) == piece):
            # A shorter piece is what remains when the white space after it is trimmed.
            short = self.count - len(piece)
            padding = f"[{SPACES}]{{{short}}}|[{SPACES}]{{0,{short}}}\\n" if short else ""
            patterns[piece] = f"{literal(piece)}(?:(?:{padding}){ANYTHING})?"
        return _known_piece(text, patterns, f".{ANYTHING}")


def _known_piece(text: Node, patterns: dict[str, str], any_piece: str) -> Node:
    """The piece whose pattern matches; a text unlike them all if only `any_piece` does; or else nothing."""
    unseen = where(matches(text, any_piece), "?" * (max(map(len, patterns), default=0) + 9), "")
    if not patterns:
        return unseen
    pieces = sorted(patterns)
    position = position_among(text, [patterns[piece] for piece in pieces])
    return where(position > 0, label(position, ["", *pieces]), unseen)


_TYPED = [
    *(FirstFields(separator, count) for separator in BETWEEN_LEVELS for count in range(1, 10)),
    *(FirstCharacters(count) for count in range(1, 10)),
    *(AfterLast("@"), AfterLast(".@"), Host(folder=False), Host(folder=True), Letters(), DigitsAfterLetters()),
]
_BY_PATTERN = {cut.pattern: cut for cut in _TYPED}


def cut_of(rule: Derived) -> Cut:
    """The cut that a stored rule stands for: the inverse of `Cut.stored`."""
    if rule.pattern is None:
        return Field(rule.separator or "", rule.part)
    return _BY_PATTERN.get(rule.pattern) or Capture(rule.pattern)
