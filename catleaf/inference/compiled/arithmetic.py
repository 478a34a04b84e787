"""The graph's operations on numbers, as a list of instructions that one kernel runs."""

from collections.abc import Callable, Sequence
from inspect import signature

import numpy as np

from catleaf.core.graph import Forest, Node, in_order
from catleaf.core.kernels import kernel
from catleaf.core.kernels.control import Variable, cases, last_reached, loop, repeat
from catleaf.core.kernels.values import Array, Span, Value, as_value, at_most, where
from catleaf.trees.ranges import range_of

# The operations that take several rows at once. A truth value is 1 or 0.
_BY_VECTOR: dict[str, Callable[..., Value]] = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "float32": lambda x: x.astype(np.float32),
    "less": lambda x, y: x < y,
    "equal": lambda x, y: x.equals(y),
    "and": lambda x, y: x * y,
    "where": lambda condition, then, otherwise: where(condition.equals(0), otherwise, then),
    "missing": lambda x: x.is_nan(),
    "filled": lambda x, filling: where(x.is_nan(), filling, x),
}
_OPS = (*_BY_VECTOR, "input", "constant", "take", "find", "range")
_INPUT, _CONSTANT, _TAKE, _FIND, _RANGE = range(len(_BY_VECTOR), len(_OPS))
# So many rows' values of every node stay in the processor's cache.
_ROWS, _LANES = 128, 4
# Fibonacci hashing.
_SPREAD = 0x9E3779B97F4A7C15


class Instructions:
    """A graph as a flat program.

    Instruction k makes value k, from up to three arguments: earlier values, or places in `numbers` and `slots`.

    An input's name is its position. The outputs are rounded to float32.
    """

    def __init__(self, outputs: Sequence[Node]) -> None:
        outputs = _unrounded(outputs)
        self._numbers, self._slots = _Heap(np.zeros(0)), _Heap(np.zeros((0, 2)))
        self._places: dict[Node, int] = {}
        instructions: list[list[int]] = []
        for node in in_order(outputs):
            if node.kind != "list":
                self._places[node] = len(instructions)
                instructions.append([*self._instruction(node), 0, 0][:4])
        self._steps, self._outputs = len(instructions), len(outputs)
        self._run = _run(
            np.array(instructions, np.int64).reshape(-1, 4),
            self._numbers.joined(),
            self._slots.joined(),
            np.array([self._places[output] for output in outputs], np.int64),
        )
        del self._numbers, self._slots, self._places

    @staticmethod
    def can_run(outputs: Sequence[Node]) -> bool:
        nodes = (node for node in in_order(_unrounded(outputs)) if node.kind != "list")
        return all(node.kind != "text" and (node.op in _OPS or _as_range(node) is not None) for node in nodes)

    def _instruction(self, node: Node) -> list[int]:
        if node.op == "input":
            return [_INPUT, int(node.data[0])]
        if node.op == "constant":
            return [_CONSTANT, self._numbers.add(np.array(node.data))]
        if search := _as_range(node):
            number, edges = search
            return [_RANGE, self._places[number], self._numbers.add(edges), len(edges)]
        arguments = [self._places[arg] for arg in node.args]
        if node.op == "take":
            return [_TAKE, *arguments, self._numbers.add(node.data[0])]
        if node.op == "find":
            bits = len(node.data[0]).bit_length() + 1
            return [_FIND, *arguments, self._slots.add(_hashed(node.data[0], bits)), bits]
        return [_OPS.index(node.op), *arguments]

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """The outputs, of shape (outputs, rows), from doubles of the shape (inputs, rows)."""
        outputs = np.empty((self._outputs, inputs.shape[1]), np.float32)
        values = np.zeros((self._steps, min(_ROWS, inputs.shape[1] + -inputs.shape[1] % _LANES)))
        self._run(inputs, values, outputs)
        return outputs


def _unrounded(outputs: Sequence[Node]) -> list[Node]:
    return [output.args[0] if output.op == "float32" else output for output in outputs]


def _as_range(node: Node) -> tuple[Node, np.ndarray] | None:
    """The number and the edges from which `range_of` made this node, if it did."""
    if node.op != "item" or (search := node.args[0]).op != "leaves" or search.args[0].op != "pack":
        return None
    number, edges = search.args[0].args[0], Forest(*search.data[1:]).threshold
    return (number, edges) if range_of(number, edges) == node else None


class _Heap:
    """Arrays end to end."""

    def __init__(self, empty: np.ndarray) -> None:
        self.parts, self.size = [empty], 0

    def add(self, values: np.ndarray) -> int:
        self.parts.append(values)
        self.size += len(values)
        return self.size - len(values)

    def joined(self) -> np.ndarray:
        return np.concatenate(self.parts)


def _hashed(keys: np.ndarray, bits: int) -> np.ndarray:
    """A hash table of shape (slots, 2): a key and its position.

    An empty slot has NaN, and the position after the last.
    """
    slots = np.tile([np.nan, len(keys)], (1 << bits, 1))
    _insert(np.ascontiguousarray(keys, float), np.array([bits]))(slots)
    return slots


@kernel
def _insert(keys: Array, bits: Array, slots: Array) -> None:
    for position in loop(0, keys.shape[0]):
        slot = _slot(keys[position], slots, 0, bits[0])
        slot[0], slot[1] = keys[position], at_most(slot[1], position)


def _slot(key: Value, slots: Array, first: Value | int, bits: Value) -> Array:
    """The key's slot in the table that begins at `first`, or else the empty one where it would go."""
    # Adding zero turns -0.0 into 0.0.
    at = Variable((key + 0.0).view(np.int64) * _SPREAD >> as_value(64) - bits)
    for _ in repeat(lambda: (slots[first + at, 0].equals(key) | slots[first + at, 0].is_nan()) ^ 1):
        at.set((at + 1) & ((as_value(1) << bits) - 1))
    return slots[first + at]


@kernel
def _run(
    instructions: Array, numbers: Array, slots: Array, results: Array, inputs: Array, values: Array, outputs: Array
) -> None:
    for start in loop(0, inputs.shape[1], _ROWS):
        rows = at_most(inputs.shape[1] - start, _ROWS)
        for k in loop(0, instructions.shape[0]):
            code, a, b, c = instructions[k].first(4)
            made, x, y, z = (values[at] for at in (k, a, b, c))
            for op in cases(code, _OPS):
                for row in loop(0, rows, _LANES if op in _BY_VECTOR else 1):
                    if op in _BY_VECTOR:
                        some, apply = Span(row, _LANES), _BY_VECTOR[op]
                        made[some] = apply(*(each[some] for each in (x, y, z)[: len(signature(apply).parameters)]))
                    elif op == "input":
                        made[row] = inputs[a, start + row]
                    elif op == "constant":
                        made[row] = numbers[a]
                    elif op == "take":
                        made[row] = numbers[b + as_value(x[row])]
                    elif op == "find":
                        made[row] = _slot(x[row], slots, b, c)[1]
                    else:
                        made[row] = last_reached([x[row]], numbers, b - 1, c + 1)[0]
        for output in loop(0, results.shape[0]):
            result, own = values[results[output]], outputs[output]
            for row in loop(0, rows):
                own[start + row] = result[row]
