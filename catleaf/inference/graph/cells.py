"""Raw cells as catleaf reads them: tables/keys.py and prepare/vocabulary.py, in the graph's operations."""

import math
import re
from collections.abc import Iterable

import numpy as np

from catleaf.core.graph import (
    FAR,
    Node,
    Value,
    composed,
    equal,
    field,
    filled,
    folded,
    lookup,
    matches,
    trimmed,
    where,
)
from catleaf.prepare.vocabulary import MISSING, Vocabulary
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import MISSING_MARKERS, numbers_among, spellings_of

_WHOLE = "-?(?:0|[1-9][0-9]*)"
_RESPELT = f"{_WHOLE}[.,]00?"


def literal(text: str) -> str:
    """A pattern for just this text."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def in_any_case(words: Iterable[str]) -> str:
    return "|".join("".join(f"[{one}{one.upper()}]" if "a" <= one <= "z" else literal(one) for one in w) for w in words)


_SPREADSHEET_ERRORS = ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#nv", "#error"]
MARKERS = in_any_case([*MISSING_MARKERS, *_SPREADSHEET_ERRORS]) + "|###+"


def among(value: Node, options: Iterable[Value]) -> Node:
    return folded([equal(value, option) for option in options], Node.__or__)


def number_cell(number: Node, missing: list[str]) -> Node:
    markers = numbers_among(missing)
    return where(among(number, markers), math.nan, number) if markers else number


def text_cell(text: Node, missing: list[str], markers: bool) -> Node:
    """`missing` has the user's own words. With `markers`, NA and its like are missing too."""
    text = trimmed(text)
    if words := spellings_of(missing):
        text = where(among(text, words), "", text)
    return where(matches(text, MARKERS), "", text) if markers else text


def as_key(text: Node) -> Node:
    text = composed(where(matches(text, _WHOLE + "[.]0"), field(text, ".", 0), text))
    return where(among(text, ["True", "TRUE"]), "true", where(among(text, ["False", "FALSE"]), "false", text))


def codes(value: Node, vocabulary: Vocabulary) -> Node:
    """Always a lookup, so that whatever follows from the code alone is one more column of its dictionary."""
    levels, unseen = vocabulary.levels.to_pylist(), len(vocabulary)
    if not is_text(vocabulary.levels):
        # No number lies between FAR and the double below it by chance.
        gap = float(np.nextafter(FAR, 0))
        return lookup(filled(value, gap), [*levels, gap], [*range(unseen), MISSING], unseen)
    known = dict(zip(levels, range(unseen), strict=True)) | {"": MISSING}
    known |= {alias: known[level] for alias, level in vocabulary.aliases.items()}
    if any(re.fullmatch(_WHOLE, one) for one in known):
        whole = where(matches(value, _RESPELT), field(field(value, ".", 0), ",", 0), value)
        # An exact match comes first.
        exact = [level for level in levels if re.fullmatch(_RESPELT, level)]
        value = where(lookup(value, exact, [1] * len(exact), 0) > 0, value, whole) if exact else whole
    return lookup(value, list(known), list(known.values()), unseen)
