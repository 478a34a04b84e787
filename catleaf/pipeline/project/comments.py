"""Taking the comments out of a YAML file, and putting them back once its content has been rearranged.

ruamel.yaml ties a comment to the line above it, so removing one stage would take the next stage's comment along.
Here a comment belongs to the key or item that it stands above or beside.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.tokens import ScalarToken

from catleaf.core.settings.tracked import name_of
from catleaf.pipeline.project.yaml_files import dumped, parsed

# The keys and items that lead to a line, such as ("stages", "train", "deps", "data/encoded").
Place = tuple[str, ...]


@dataclass
class Comment:
    """A comment or, with no text, a blank line. An empty place is the end of the file."""

    place: Place
    text: str
    beside: bool = False


def without_comments(text: str) -> tuple[Any, list[Comment]]:
    """The content of a file, and its comments and blank lines."""
    places: dict[int, Place] = {}
    for place, number in _lines_of(parsed(text)):
        places.setdefault(number, place)
    bare, comments = [], []
    for number, (line, masked) in enumerate(zip(text.split("\n"), _values_masked(text).split("\n"), strict=True)):
        code, mark, _ = masked.partition("#")
        if code.strip():
            bare.append(line[: len(code)])
            owner = max((at for at in places if at <= number), default=-1)
        else:
            owner = min((at for at in places if at > number), default=-1)
        if mark or not code.strip():
            comments.append(Comment(places.get(owner, ()), line[len(code) :].rstrip(), beside=bool(code.strip())))
    return parsed("\n".join(bare) + "\n"), comments


def with_comments(content: Any, comments: list[Comment]) -> str:
    """The text of a file. A comment whose place has gone stands above the nearest key that held it."""
    text = dumped(content)
    lines = text.rstrip("\n").split("\n")
    numbers = dict(_lines_of(parsed(text))) | {(): len(lines)}
    # No comment can follow a line that ends inside a value.
    is_whole = [not line.endswith("…") for line in _values_masked(text).split("\n")]
    lines.append("")
    above: list[list[str]] = [[] for _ in lines]
    for comment in comments:
        place = next(comment.place[:end] for end in range(len(comment.place), -1, -1) if comment.place[:end] in numbers)
        number = numbers[place]
        if comment.beside and place == comment.place and is_whole[number]:
            lines[number] += f" {comment.text}"
        elif comment.text:
            above[number].append(" " * (len(lines[number]) - len(lines[number].lstrip())) + comment.text)
        elif place == comment.place and (previous := [lines[number - 1], *above[number]][-1]) and previous[-1] != ":":
            above[number].append("")
    return "\n".join(line for before, last in zip(above, lines, strict=True) for line in (*before, last)).strip() + "\n"


def with_gaps(pipeline: Any, comments: list[Comment]) -> str:
    """The text of a dvc.yaml, with a blank line before each stage and each section."""
    places = [*(("stages", name) for name in pipeline["stages"]), *((key,) for key in pipeline)]
    return with_comments(without_comments(dumped(pipeline))[0], [Comment(place, "") for place in places] + comments)


def _lines_of(node: Any, place: Place = ()) -> Iterator[tuple[Place, int]]:
    """Each key and item, with the number of its line."""
    if isinstance(node, dict):
        for key, value in node.non_merged_items():  # type: ignore[attr-defined]
            yield (*place, str(key)), node.lc.key(key)[0]  # type: ignore[attr-defined]
            yield from _lines_of(value, (*place, str(key)))
    elif isinstance(node, list):
        for at, item in enumerate(node):
            yield (*place, name_of(item)), node.lc.item(at)[0]  # type: ignore[attr-defined]
            yield from _lines_of(item, place)


def _values_masked(text: str) -> str:
    """The same lines with x for each character of a value, where a # starts no comment, and … where one goes on."""
    for token in reversed(list(YAML(typ="safe", pure=True).scan(text))):
        if isinstance(token, ScalarToken):
            start = token.start_mark.index
            value = text[start : token.end_mark.index].rstrip()
            text = text[:start] + re.sub(".", "x", value).replace("\n", "…\n") + text[start + len(value) :]
    return text
