"""A row's way from raw cells to its answer, as a graph of small operations that each format then spells.

A node holds one value for each row: a number (a double, or missing), a text (empty if missing), a flag, or a list of
numbers with none missing. Arithmetic on a missing number is missing, and a comparison with one is false. An engine may
work out both sides of a `where`, so neither side may fail.
"""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Union

import numpy as np

Kind = Literal["number", "text", "flag", "list"]
Value = Union["Node", float, str]
# Beyond every feature and every threshold, and still a float32. It stands for a missing number in a list.
FAR = float(np.float32(3e38))


class UnportableError(Exception):
    """An operation has no form for the engine at hand. The message says what the engine lacks."""


class Node:
    """One operation on all rows. Equal nodes are one node, so whatever is asked for twice is worked out once."""

    def __init__(self, op: str, kind: Kind, args: Sequence[Value] = (), data: Sequence[Any] = ()) -> None:
        self.op, self.kind, self.args, self.data = op, kind, tuple(map(as_node, args)), tuple(data)
        digest = hashlib.sha256(f"{op} {kind}".encode())
        for part in (*self.args, *self.data):
            digest.update(hashlib.sha256(_as_bytes(part)).digest())
        self.digest = digest.digest()
        self.may_miss: bool = kind == "number" and any(arg.may_miss for arg in self.args)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.digest == other.digest

    def missing_if(self, possible: bool) -> "Node":
        self.may_miss = possible
        return self

    def __add__(self, other: Value) -> "Node":
        return self if other == 0 else Node("add", "number", [self, other])

    def __sub__(self, other: Value) -> "Node":
        return self if other == 0 else Node("subtract", "number", [self, other])

    def __mul__(self, other: Value) -> "Node":
        return self if other == 1 else Node("multiply", "number", [self, other])

    def __truediv__(self, other: Value) -> "Node":
        """Divides by `other`, which must never be zero."""
        return self if other == 1 else Node("divide", "number", [self, other])

    def __floordiv__(self, other: float) -> "Node":
        return floor(self / other)

    def __mod__(self, other: float) -> "Node":
        return self - self // other * other

    def __lt__(self, other: Value) -> "Node":
        return Node("less", "flag", [self, other])

    def __gt__(self, other: Value) -> "Node":
        return Node("less", "flag", [other, self])

    def __and__(self, other: "Node") -> "Node":
        return Node("and", "flag", [self, other])

    def __or__(self, other: "Node") -> "Node":
        return Node("or", "flag", [self, other])

    def __invert__(self) -> "Node":
        return Node("not", "flag", [self])


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, Node):
        return value.digest
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape}".encode() + value.tobytes()
    return repr(value).encode()


def as_node(value: Value) -> Node:
    if isinstance(value, Node):
        return value
    if isinstance(value, str):
        return Node("constant", "text", data=[value])
    return Node("constant", "number", data=[float(value)]).missing_if(math.isnan(value))


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that the outputs need, each node after its arguments."""
    done: dict[Node, None] = {}
    waiting = list(outputs)[::-1]
    while waiting:
        if waiting[-1] not in done and (first := [arg for arg in waiting[-1].args if arg not in done]):
            waiting += first[::-1]
        else:
            done[waiting.pop()] = None
    return list(done)


def column(name: str, kind: Kind) -> Node:
    return Node("input", kind, data=[name]).missing_if(kind == "number")


def refused(kind: Kind, what: str, remedy: str, columns: Sequence[str] = ()) -> Node:
    """A node that cannot be exported. That matters only if an answer depends on it."""
    return Node("refused", kind, data=[what, remedy, tuple(columns)]).missing_if(kind == "number")


def required(value: Node, holds: Node, message: str) -> Node:
    """A number that stops the engine with the message, in a row where `holds` is false."""
    return Node("required", "number", [value, holds], [message])


# Numbers


def equal(left: Node, right: Value) -> Node:
    return Node("equal", "flag", [left, right])


def among(value: Node, options: Iterable[Value]) -> Node:
    return folded([equal(value, option) for option in options], Node.__or__)


def where(flag: Node, then: Value, otherwise: Value) -> Node:
    return Node("where", as_node(then).kind, [flag, then, otherwise])


def if_missing(number: Node, then: Value, otherwise: Value) -> Node:
    return where(Node("missing", "flag", [number]), then, otherwise) if number.may_miss else as_node(otherwise)


def filled(number: Node, filling: Value) -> Node:
    return (
        Node("filled", "number", [number, filling]).missing_if(as_node(filling).may_miss) if number.may_miss else number
    )


def at_least(number: Node, low: Value) -> Node:
    return where(number < low, low, number)


def clipped(number: Node, low: float, high: float) -> Node:
    return where(number < low, low, where(number > high, high, number))


def floor(number: Node) -> Node:
    return Node("floor", "number", [number])


def log(number: Node) -> Node:
    return Node("log", "number", [number])


def exp(number: Node, most: float = 300) -> Node:
    """The exponential of a clipped number, since PostgreSQL stops at an overflow and at an underflow."""
    return Node("exp", "number", [clipped(number, -300, most)])


def float32(number: Node) -> Node:
    if number.op == "take":
        return mapped(number, lambda values: values.astype(np.float32))
    return Node("float32", "number", [number])


def folded(values: Sequence[Any], join: Callable[[Any, Any], Any]) -> Any:
    """Joins the values in pairs, so that no expression grows deep."""
    if len(values) == 1:
        return values[0]
    return join(folded(values[: len(values) // 2], join), folded(values[len(values) // 2 :], join))


def total(numbers: Sequence[Node]) -> Node:
    return folded(numbers, Node.__add__)


# Texts

# What `trimmed` removes, as Python and Arrow do.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
# In a pattern, since engines differ on whether a dot matches a line end.
ANYTHING = r"[\s\S]*"
# More may not fit RE2's memory.
_PATTERNS_IN_A_TEST = 2000


def literal(text: str) -> str:
    """A pattern for just this text."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)


def in_any_case(words: Iterable[str]) -> str:
    """A pattern for any of these words, which are given in lower case."""
    return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", "|".join(map(literal, words)))


def trimmed(text: Node) -> Node:
    return Node("trim", "text", [text])


def composed(text: Node) -> Node:
    return Node("compose", "text", [text])


def matches(text: Node, pattern: str) -> Node:
    r"""Whether the whole text matches. The pattern must mean the same to RE2 and PostgreSQL, but may hold [\p{L}]."""
    return Node("matches", "flag", [text], [pattern])


def field(text: Node, separator: str, at: int) -> Node:
    """The field at `at` between separators, counted from the end if negative, and empty if there are too few."""
    return Node("field", "text", [text], [separator, at])


def after(text: Node, separator: str) -> Node:
    """All that follows the first separator."""
    return Node("after", "text", [text], [separator])


def joined(*texts: Value) -> Node:
    return folded(texts, lambda left, right: Node("join", "text", [left, right]))


def position_among(text: Node, patterns: list[str], before: str = "") -> Node:
    """The position of the one pattern that matches after `before`, from 1, or else 0. Each bit takes one test."""
    digits = []
    for start in range(0, len(patterns), _PATTERNS_IN_A_TEST):
        numbered = list(enumerate(patterns[start : start + _PATTERNS_IN_A_TEST], start + 1))
        for bit in range(len(patterns).bit_length()):
            if with_bit := [pattern for at, pattern in numbered if at >> bit & 1]:
                digits.append(where(matches(text, f"{before}(?:{'|'.join(with_bit)})"), 1 << bit, 0))
    return total(digits)


def label(position: Node, texts: list[str]) -> Node:
    """The text at this position. Only ONNX has it, for want of a capture."""
    return Node("label", "text", [position], [texts])


def number_in(text: Node, pattern: str, otherwise: Value = math.nan) -> Node:
    """The number in a text that matches, or else `otherwise`. The pattern must match only plain numbers."""
    fits = matches(text, pattern)
    return where(fits, Node("to_number", "number", [where(fits, text, "0")]), otherwise)


def digits_of(whole: Node) -> Node:
    return Node("to_text", "text", [whole])


# Dictionaries. Each is one `find`, with a `take` for each of its columns.


def lookup(key: Node, keys: Sequence[Any] | np.ndarray, values: Sequence[float] | np.ndarray, other: float) -> Node:
    """The value of each key, or `other`. `keys` are distinct. A lookup in another's result shares its dictionary."""
    values = np.append(np.asarray(values, np.float64), other)
    if key.op == "take":
        position = {key: at for at, key in enumerate(np.asarray(keys).tolist())}
        return mapped(key, lambda codes: values[[position.get(code, -1) for code in codes.tolist()]])
    keys = list(keys) if key.kind == "text" else np.asarray(keys, np.float64)
    return _take(Node("find", "number", [key], [keys]), values) if len(keys) else _take(_nowhere(key), values[[0, 0]])


def _nowhere(key: Node) -> Node:
    """A find that stands for an empty dictionary, which engines refuse."""
    return Node("find", "number", [key], [[""] if key.kind == "text" else np.zeros(1)])


def _take(position: Node, values: np.ndarray) -> Node:
    """The value at each position that a find gives. The last is for a key that was not found."""
    return Node("take", "number", [position], [values]).missing_if(bool(np.isnan(values).any()))


def mapped(found: Node, function: Callable[[np.ndarray], np.ndarray]) -> Node:
    """Any function of a lookup's result, worked out now for each of its values."""
    assert found.op == "take"
    return _take(found.args[0], np.asarray(function(found.data[0]), np.float64))


def picked(found: Node, values: np.ndarray) -> Node:
    """The values at the positions that a lookup gives, where -1 is the last."""
    return mapped(found, lambda positions: values[positions.astype(np.int64)])


# Lists


@dataclass
class Forest:
    """Trees whose splits are numbered from 0, and then their leaves. A row goes left if it is below the threshold."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    # Shape (splits, 2).
    children: np.ndarray

    @property
    def depth(self) -> int:
        nodes, depth = self.roots, 0
        while len(nodes := nodes[nodes < len(self.feature)]):
            nodes, depth = self.children[nodes].ravel(), depth + 1
        return depth


def _list(op: str, args: Sequence[Value], width: int, *data: Any) -> Node:
    return Node(op, "list", args, [width, *data])


def width_of(numbers: Node) -> int:
    return int(numbers.data[0])


def packed(numbers: Sequence[Node]) -> Node:
    assert not any(number.may_miss for number in numbers)
    return _list("pack", numbers or [0], len(numbers) or 1)


def items(numbers: Node) -> list[Node]:
    return [Node("item", "number", [numbers], [at]) for at in range(width_of(numbers))]


def leaves(numbers: Node, forest: Forest) -> Node:
    """The leaf that the row reaches in each tree, counted from 0 through the whole forest."""
    return _list("leaves", [numbers], len(forest.roots), *vars(forest).values())


def sums(positions: Node, values: np.ndarray, turns: int = 1) -> Node:
    """The sum of these rows of `values`, in order and in their precision. With turns, that many sums side by side."""
    return _list("sums", [positions], turns * values.shape[1], values, turns)


def dense(numbers: Node, weights: np.ndarray, biases: np.ndarray, rectified: bool = False) -> Node:
    """A matrix product. `weights` has the shape (inputs, outputs)."""
    return _list("dense", [numbers], len(biases), weights, biases, rectified)


def lines(
    numbers: Node,
    pieces: Node,
    source: np.ndarray,
    shift: np.ndarray,
    knot: np.ndarray,
    value: np.ndarray,
    slope: np.ndarray,
) -> Node:
    """For each source and shift: with p = pieces[source] + shift, value[p] + slope[p] * (numbers[source] - knot[p]).

    The results are rounded to float32.
    """
    return _list("lines", [numbers, pieces], len(source), source, shift, knot, value, slope)


@dataclass
class Program:
    """A whole export. `inputs` has each raw column that the outputs need, with its kind: number, category or date."""

    inputs: dict[str, str]
    outputs: list[tuple[str, Node]]

    @property
    def nodes(self) -> list[Node]:
        return in_order(node for _, node in self.outputs)
