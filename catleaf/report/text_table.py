"""Tables for a terminal and for Markdown."""

import re
import unicodedata


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)


def plain_table(rows: list[list[str]]) -> str:
    cells = [list(map(_printable, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )


def markdown_text(text: str) -> str:
    """No markup, link, HTML or mention survives."""
    return re.sub(r"([\\`*_\[\]<>|~&#!$:@])", r"\\\1", _printable(text)).replace("@", "@\u200b")


def markdown_table(rows: list[list[str]]) -> str:
    lines = [" | ".join(map(markdown_text, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in [lines[0], " | ".join(["---"] * len(rows[0])), *lines[1:]])
