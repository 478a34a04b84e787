"""A page is passed around, so it shows no value that only a few rows have. The terminal does, to help find them."""

import re

from catleaf.model.drift.histograms import CROWD

HIDDEN = "[not shown]"
# `quote` escapes these characters, so no user's text holds them.
_MARKED = re.compile("\x02(.*?)\x03")


def value_of(rows: int, text: str) -> str:
    """Words for a value that so many rows have, marked if those are few."""
    return text if rows >= CROWD else f"\x02{text}\x03"


def in_full(text: str) -> str:
    return _MARKED.sub(r"\1", text)


def discreetly(text: str) -> str:
    return _MARKED.sub(HIDDEN, text.replace("\x03, \x02", ", "))
