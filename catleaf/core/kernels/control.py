"""Loops and branches that a kernel takes as it runs. Python's own `for` and `if` act while it is compiled.

Each is a generator that writes its head, lets the caller write the body, and then writes its end.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from catleaf.core.kernels.values import Array, Value, as_value, listing

T = TypeVar("T")


class Variable(Value):
    """A value that a loop may `set`, and that keeps its last value after the loop."""

    def __init__(self, start: Value | int) -> None:
        value = start if isinstance(start, Value) else as_value(start)
        super().__init__(value.name, value.dtype, value.lanes)
        listing.get().variables.append(self)

    def set(self, value: Value) -> None:
        self.name = value.astype(self.dtype).name


def repeat(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop."""
    code = listing.get()
    before, label, carried = code.block, f"loop{len(code.lines)}", list(code.variables)
    _begin(label, f"br label %{label}")
    # At the head, a variable comes from before the loop or from the end of its body, which is not yet written.
    heads = {}
    for variable in carried:
        name = f"%v{len(code.lines)}"
        heads[len(code.lines)] = name
        code.lines.append(f"{name} = phi {variable.type} [{variable.name}, %{before}]")
        variable.name = name
    _begin(f"{label}.body", f"br {condition()}, label %{label}.body, label %{label}.end")
    yield
    for variable, (line, name) in zip(carried, heads.items(), strict=True):
        code.lines[line] += f", [{variable.name}, %{code.block}]"
        variable.name = name
    _begin(f"{label}.end", f"br label %{label}")
    code.variables = carried


def loop(start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
    """A `for` loop over a range."""
    at, stop = Variable(as_value(start)), as_value(stop)
    for _ in repeat(lambda: at < stop):
        yield as_value(at)
        at.set(at + step)


def cases(number: Value, choices: Iterable[T]) -> Iterator[T]:
    """Write a body for each choice, of which only that at the position `number` runs. None may set outer variables."""
    code, choices = listing.get(), list(choices)
    label, outer = f"case{len(code.lines)}", list(code.variables)
    targets = " ".join(f"i64 {at}, label %{label}.{at}" for at in range(len(choices)))
    jump, names = f"switch {as_value(number)}, label %{label}.end [{targets}]", [each.name for each in outer]
    for at, choice in enumerate(choices):
        _begin(f"{label}.{at}", jump)
        yield choice
        jump, code.variables = f"br label %{label}.end", list(outer)
        for variable, name in zip(outer, names, strict=True):
            variable.name = name
    _begin(f"{label}.end", jump)


def last_reached(numbers: list[Value], edges: Array, first: Value, count: Value) -> list[Value]:
    """For each number, which of the `count` rising edges from `first` on is the last that it reaches, or else 0.

    The binary searches go in step and have no branch to mispredict. The first edge is never read.
    """
    places, left = [Variable(0) for _ in numbers], Variable(count)
    for _ in repeat(lambda: left > 1):
        half = left >> 1
        for number, place in zip(numbers, places, strict=True):
            place.set(place + (number >= edges[first + half + place]) * half)
        left.set(left - half)
    return list(places)


def _begin(label: str, jump: str) -> None:
    """End the block with this jump, and begin another."""
    code = listing.get()
    code.lines += [jump, f"{label}:"]
    code.block = label
