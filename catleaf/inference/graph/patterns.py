"""Regular expressions in a spelling that an SQL engine reads as Python and Arrow do."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from catleaf.core.graph import Node, UnportableError

_CLASSES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}
_MOST_REPEATS = 255


def captured(text: Node, pattern: str, engine: str) -> Node:
    """The text that a pattern captures, as Python's `re.search` would find it."""
    parsed = _parser.parse(pattern)
    if parsed.state.flags != re.UNICODE:
        raise UnportableError("flags")
    spelt = "".join(_spelt(parsed, engine))
    return Node("capture", "text", [text], [spelt if parsed.state.groups > 1 else f"({spelt})"])


def without_categories(pattern: str) -> str:
    r"""For PostgreSQL, a pattern with the characters of each category such as \p{L} listed. They stand in brackets."""
    return re.sub(r"\\p\{(\w+)\}", lambda found: _characters_of(found[1]), pattern)


@cache
def _characters_of(category: str) -> str:
    runs = groupby(map(chr, range(sys.maxunicode + 1)), lambda char: unicodedata.category(char).startswith(category))
    return "".join(f"{run[0]}-{run[-1]}" for run in (list(chars) for inside, chars in runs if inside))


def _spelt(parsed: Iterable[tuple[Any, Any]], engine: str) -> Iterator[str]:
    """The pattern in the engine's spelling. PostgreSQL prefers the longest match, so it gets no choices."""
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
            yield f"(?:{'|'.join(''.join(_spelt(branch, engine)) for branch in value[1])})"
        else:
            words = {"BRANCH": "alternatives", "MIN_REPEAT": "lazy repeats", "AT": "word boundaries"}
            raise UnportableError(words.get(name, "lookarounds, back references and flags"))


def _class(members: list[tuple[Any, Any]], engine: str) -> str:
    r"""A class by code points, since engines differ on what \w or \d means, and on what must be escaped."""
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
