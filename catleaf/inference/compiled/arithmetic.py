"""The graph's operations on numbers, as a list of instructions that one compiled loop runs."""

from collections.abc import Sequence

import numpy as np

from catleaf.core.graph import Forest, Node, in_order
from catleaf.core.threads import compiled
from catleaf.trees.ranges import range_of

_ARITHMETIC = ("input", "constant", "add", "subtract", "multiply", "divide", "float32")
_INPUT, _CONSTANT, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _FLOAT32 = range(len(_ARITHMETIC))
_OPS = (*_ARITHMETIC, "less", "equal", "and", "where", "missing", "filled")
_LESS, _EQUAL, _AND, _WHERE, _MISSING, _FILLED = range(len(_ARITHMETIC), len(_OPS))
_FIND, _TAKE, _RANGE = range(len(_OPS), len(_OPS) + 3)
# So many rows' values of every node stay in the processor's cache.
_ROWS = 128
# Fibonacci hashing.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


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
        self._program = (
            np.array(instructions, np.int64).reshape(-1, 4),
            self._numbers.joined(),
            self._slots.joined(),
            np.array([self._places[output] for output in outputs], np.int64),
        )
        del self._numbers, self._slots, self._places

    @staticmethod
    def can_run(outputs: Sequence[Node]) -> bool:
        known = (*_OPS, "find", "take")
        nodes = (node for node in in_order(_unrounded(outputs)) if node.kind != "list")
        return all(node.kind != "text" and (node.op in known or _as_range(node) is not None) for node in nodes)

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
            return [_FIND, *arguments, self._slots.add(compiled(_hashed)(node.data[0], bits)), bits]
        return [_OPS.index(node.op), *arguments]

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """The outputs, of shape (outputs, rows), from doubles of the shape (inputs, rows)."""
        outputs = np.empty((len(self._program[-1]), inputs.shape[1]), np.float32)
        compiled(_run)(inputs, *self._program, outputs)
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
    slots = np.empty((1 << bits, 2))
    slots[:, 0], slots[:, 1] = np.nan, len(keys)
    for position in range(len(keys)):
        # Adding zero turns -0.0 into 0.0.
        at = np.int64(np.float64(keys[position] + 0.0).view(np.uint64) * _SPREAD >> np.uint64(64 - bits))
        while slots[at, 1] < len(keys):
            at = (at + 1) & ((1 << bits) - 1)
        slots[at, 0], slots[at, 1] = keys[position], position
    return slots


def _run(
    inputs: np.ndarray,
    instructions: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    results: np.ndarray,
    outputs: np.ndarray,
) -> None:
    values = np.empty((len(instructions), min(_ROWS, inputs.shape[1])))
    for start in range(0, inputs.shape[1], _ROWS):
        rows = min(_ROWS, inputs.shape[1] - start)
        for k in range(len(instructions)):
            op, a, b, c = instructions[k, 0], instructions[k, 1], instructions[k, 2], instructions[k, 3]
            if op == _TAKE:
                for row in range(rows):
                    values[k, row] = numbers[np.uint64(b + np.int64(values[a, row]))]
            elif op == _FIND:
                for row in range(rows):
                    key = values[a, row] + 0.0
                    at = np.int64(np.float64(key).view(np.uint64) * _SPREAD >> np.uint64(64 - c))
                    while slots[b + at, 0] != key and not np.isnan(slots[b + at, 0]):
                        at = (at + 1) & ((1 << c) - 1)
                    values[k, row] = slots[b + at, 1]
            elif op == _INPUT:
                for row in range(rows):
                    values[k, row] = inputs[a, np.uint64(start + row)]
            elif op == _CONSTANT:
                for row in range(rows if not start else 0):
                    values[k, row] = numbers[a]
            elif op == _EQUAL:
                for row in range(rows):
                    values[k, row] = values[a, row] == values[b, row]
            elif op == _WHERE:
                for row in range(rows):
                    then, otherwise = values[b, row], values[c, row]
                    values[k, row] = then if values[a, row] else otherwise
            elif op == _LESS:
                for row in range(rows):
                    values[k, row] = values[a, row] < values[b, row]
            elif op == _ADD:
                for row in range(rows):
                    values[k, row] = values[a, row] + values[b, row]
            elif op == _SUBTRACT:
                for row in range(rows):
                    values[k, row] = values[a, row] - values[b, row]
            elif op in (_MULTIPLY, _AND):
                for row in range(rows):
                    values[k, row] = values[a, row] * values[b, row]
            elif op == _DIVIDE:
                for row in range(rows):
                    values[k, row] = np.divide(values[a, row], values[b, row])
            elif op == _FLOAT32:
                for row in range(rows):
                    values[k, row] = np.float32(values[a, row])
            elif op == _MISSING:
                for row in range(rows):
                    values[k, row] = np.isnan(values[a, row])
            elif op == _FILLED:
                for row in range(rows):
                    value, filling = values[a, row], values[b, row]
                    values[k, row] = filling if np.isnan(value) else value
            elif op == _RANGE:
                for row in range(rows):
                    low, high = 0, int(c)
                    while low < high:
                        middle = (low + high) // 2
                        low, high = (low, middle) if values[a, row] < numbers[b + middle] else (middle + 1, high)
                    values[k, row] = low
        for output in range(len(results)):
            for row in range(rows):
                outputs[output, np.uint64(start + row)] = values[results[output], row]
