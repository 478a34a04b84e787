"""Tables for a terminal and for Markdown."""

import re


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def plain_table(rows: list[list[str]]) -> str:
    from tabulate import tabulate  # slow to import, and no stage needs it

    return tabulate([map(printable, row) for row in rows], tablefmt="plain", disable_numparse=True)


def markdown_text(text: str) -> str:
    """Escape text, so that no markup, link, HTML or mention survives."""
    return re.sub(r"([\\`*_\[\]<>|~&#!$:@])", r"\\\1", printable(text)).replace("@", "@\u200b")


def markdown_table(rows: list[list[str]]) -> str:
    lines = [" | ".join(map(markdown_text, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in [lines[0], " | ".join(["---"] * len(rows[0])), *lines[1:]])
