"""The number of characters in a text."""

import math
import unicodedata
from functools import cache

from catleaf.core.errors import quote
from catleaf.core.graph import ANYTHING, Node, equal, matches, position_among, required, total, where

# No two share a factor, so their remainders tell apart all lengths under their product, 446 million.
_DIVISORS = (23, 25, 27, 29, 31, 32)
_CHARACTER = r"[\s\S]"


def length_of(text: Node, name: str, engine: str) -> Node:
    """The length, which is missing for the empty text. `name` is the column's."""
    length = Node("length", "number", [text])
    if engine == "onnx":
        message = f"column {quote(name)} holds an accent that stands apart; compose it, as Unicode's NFC does"
        length = required(_by_remainders(text), ~matches(text, f"{ANYTHING}{uncountable()}{ANYTHING}"), message)
    return where(equal(text, ""), math.nan, length)


def _by_remainders(text: Node) -> Node:
    """ONNX can only test a pattern. That gives the length's remainders, and the Chinese remainder theorem the rest."""
    product, terms = math.prod(_DIVISORS), []
    for divisor in _DIVISORS:
        patterns = [f"{_CHARACTER}{{{rest}}}" for rest in range(1, divisor)]
        others = product // divisor
        terms.append(
            position_among(text, patterns, f"(?:{_CHARACTER}{{{divisor}}})*") * (others * pow(others, -1, divisor))
        )
    return total(terms) % product


@cache
def uncountable() -> str:
    """A class of the characters that NFC may join to the one before or take apart, which changes the length."""
    found = {chr(point) for point in (*range(0x1161, 0x1176), *range(0x11A8, 0x11C3))}  # Hangul's vowels and endings
    for character in filter(unicodedata.decomposition, map(chr, range(0x20000))):
        composed = unicodedata.normalize("NFC", character)
        found.update(unicodedata.normalize("NFD", character)[1:] if len(composed) == 1 else character)
    return f"[{''.join(sorted(found))}]"
