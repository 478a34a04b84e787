"""The text that a regular expression captures, as Python's `re.search` would find it.

ONNX can test a pattern but not capture with it. The patterns that catleaf makes itself are therefore rebuilt from
splits and tests. SQL can capture, and gets any pattern in a spelling that its engine reads as Python does.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from catleaf.core.graph import Node, after, field, joined, matches, number_in, total, where
from catleaf.inference.graph.cells import literal

# A longer pattern may not fit RE2's memory.
_TEXTS_IN_A_PATTERN = 2000
_ANY = r"[\s\S]"
_CLASSES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}
_MOST_REPEATS = 255


class UnportableError(Exception):
    """The engine cannot capture with this pattern. The message says what it lacks."""


def captured(text: Node, pattern: str, engine: str, known: list[str] | None) -> Node:
    """`known` has all the results that are told apart afterwards, or is None if they are used in other ways."""
    if cut := _by_splits(text, pattern):
        return cut
    if engine != "onnx":
        parsed = _parser.parse(pattern)
        if parsed.state.flags != re.UNICODE:
            raise UnportableError("flags")
        spelt = "".join(_spelt(parsed, engine))
        return Node("capture", "text", [text], [spelt if parsed.state.groups > 1 else f"({spelt})"])
    if pattern == "^[A-Za-z]+([0-9]{1,7})":
        return _digits_after_letters(text)
    if known is not None and pattern == "^([A-Za-z]+)":
        options = {one: f"{one}(?:[^A-Za-z]{_ANY}*)?" for one in known if re.fullmatch("[A-Za-z]+", one)}
        return _one_of(text, options, f"[A-Za-z]{_ANY}*")
    if known is not None and (found := re.fullmatch(r"\^\(\.\{1,([1-9])\}\)", pattern)):
        count = int(found[1])
        padded = [" " * left + one + " " * right for one in known for left in range(count) for right in range(count)]
        ends = {True: f"{_ANY}*", False: f"(?:\\n{_ANY}*)?"}
        options = {one: literal(one) + ends[len(one) == count] for one in padded if 0 < len(one) <= count}
        return _one_of(text, options, f".{_ANY}*")
    raise UnportableError("regular expressions that capture")


def _by_splits(text: Node, pattern: str) -> Node | None:
    if found := re.fullmatch(r"\^\(\[\^(.)\]\*\(\?:\[\1\]\[\^\1\]\*\)\{0,(\d)\}\)", pattern):
        mark, start = found[1], field(text, found[1], 0)
        for more in range(1, int(found[2]) + 1):
            there = matches(text, f"(?:[^{mark}]*[{mark}]){{{more}}}{_ANY}*")
            start = where(there, joined(start, mark, field(text, mark, more)), start)
        return start
    if pattern == "@([^@]+)$":
        return where(matches(text, f"{_ANY}*@[^@]+"), field(text, "@", -1), "")
    if pattern == r"\.([^.@]+)$":
        return where(matches(text, f"{_ANY}*[.][^.@]+"), field(text, ".", -1), "")
    if pattern in ("://([^/?#]+)", "://([^/?#]+(?:/[^/?#]+)?)"):
        rest = after(text, "://")
        # After file:/// no host follows, and the search goes on to an address inside this one.
        rest = where(matches(rest, f"[/?#]{_ANY}*"), after(rest, "://"), rest)
        path = field(field(rest, "?", 0), "#", 0)
        host, folder = field(path, "/", 0), field(path, "/", 1)
        return where(matches(path, f"[^/]+/[^/]{_ANY}*"), joined(host, "/", folder), host) if "(?:" in pattern else host
    return None


def _position(text: Node, patterns: list[str]) -> Node:
    """Of the one pattern that matches, from 1, or else 0. Each binary digit of it takes one test."""
    digits = []
    for start in range(0, len(patterns), _TEXTS_IN_A_PATTERN):
        some = list(enumerate(patterns[start : start + _TEXTS_IN_A_PATTERN], start + 1))
        for bit in range(len(patterns).bit_length()):
            if own := [pattern for at, pattern in some if at >> bit & 1]:
                digits.append(where(matches(text, "|".join(own)), 1 << bit, 0))
    return total(digits)


def _one_of(text: Node, options: dict[str, str], anything: str) -> Node:
    """The option whose pattern matches; a text unlike them all if only `anything` does; or else nothing."""
    other = where(matches(text, anything), "?" * (max(map(len, options), default=0) + 9), "")
    if not options:
        return other
    options = dict(sorted(options.items()))
    position = _position(text, list(options.values()))
    return where(position > 0, Node("label", "text", [position], [["", *options]]), other)


def _digits_after_letters(text: Node) -> Node:
    digits = []
    for place in range(7):
        start = f"[A-Za-z]+[0-9]{{{place}}}"
        position = _position(text, [f"{start}{digit}{_ANY}*" for digit in range(10)])
        digits.append(Node("label", "text", [position], [["", *"0123456789"]]))
    return joined(*digits)


def plain_number(text: Node, otherwise: Node | float) -> Node:
    return number_in(text, "[+-]?(?:[0-9]{1,99}(?:[.][0-9]{0,99})?|[.][0-9]{1,99})(?:[eE][+-]?[0-9][0-9]?)?", otherwise)


def _spelt(parsed: Iterable[tuple[Any, Any]], engine: str) -> Iterator[str]:
    """PostgreSQL prefers the longest match where Python prefers the first, so it gets no choices."""
    for code, value in parsed:
        name = str(code)
        if name in ("LITERAL", "NOT_LITERAL", "IN", "ANY"):
            members = value if name == "IN" else [("LITERAL", ord("\n") if name == "ANY" else value)]
            yield _class([("NEGATE", None)] * (name in ("NOT_LITERAL", "ANY")) + members, engine)
        elif name == "AT" and str(value) in ("AT_BEGINNING", "AT_BEGINNING_STRING", "AT_END", "AT_END_STRING"):
            yield "^" if "BEGINNING" in str(value) else "$"
        elif name == "SUBPATTERN" and not value[1] and not value[2]:
            yield f"({'' if value[0] == 1 else '?:'}{''.join(_spelt(value[3], engine))})"
        elif name == "MAX_REPEAT" or (name == "MIN_REPEAT" and engine == "duckdb"):
            least, most = value[0], "" if value[1] == _parser.MAXREPEAT else value[1]
            if max(least, int(most or 0)) > _MOST_REPEATS:
                raise UnportableError(f"repeats beyond {_MOST_REPEATS}")
            yield f"(?:{''.join(_spelt(value[2], engine))}){{{least},{most}}}{'?' * (name == 'MIN_REPEAT')}"
        elif name == "BRANCH" and engine == "duckdb":
            yield f"(?:{'|'.join(''.join(_spelt(one, engine)) for one in value[1])})"
        else:
            words = {"BRANCH": "alternatives", "MIN_REPEAT": "lazy repeats", "AT": "word boundaries"}
            raise UnportableError(words.get(name, "lookarounds, back references and flags"))


def _class(members: list[tuple[Any, Any]], engine: str) -> str:
    r"""By code point, since engines differ on what \w or \d means, and on what must be escaped."""
    negated, ranges = False, []
    for code, value in members:
        negated |= str(code) == "NEGATE"
        if str(code) == "CATEGORY":
            ranges += _ranges(_CLASSES[str(value).removeprefix("CATEGORY_")])
        elif str(code) != "NEGATE":
            ranges.append(value if str(code) == "RANGE" else (value, value))
    point = "\\x{{{:x}}}" if engine == "duckdb" else "\\U{:08x}"
    return f"[{'^' * negated}{''.join(f'{point}-{point}'.format(*ends) for ends in ranges)}]"


@cache
def _ranges(category: str) -> list[tuple[int, int]]:
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    return [(found.start(), found.end() - 1) for found in re.finditer(f"{category}+", everything)]
