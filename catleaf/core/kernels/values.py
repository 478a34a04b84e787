"""Stand-ins for a kernel's numbers and arrays. Each operation on them writes a line of LLVM's assembly."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

_BOOL, _INT = np.dtype(bool), np.dtype(np.int64)


@dataclass
class Listing:
    """The kernel that is being written."""

    lines: list[str] = field(default_factory=list)
    declarations: set[str] = field(default_factory=set)
    # The label of the block that the next line goes into, and the variables that exist there.
    block: str = "entry"
    variables: list["Value"] = field(default_factory=list)


listing: ContextVar[Listing] = ContextVar("listing")


@cache
def _type(dtype: np.dtype, lanes: int) -> str:
    item = {"b1": "i1", "f4": "float", "f8": "double"}.get(dtype.str[1:], f"i{8 * dtype.itemsize}")
    return item if lanes == 1 else f"<{lanes} x {item}>"


def _made(instruction: str, dtype: np.dtype, lanes: int) -> "Value":
    lines = listing.get().lines
    lines.append(f"%v{len(lines)} = {instruction}")
    return Value(f"%v{len(lines) - 1}", dtype, lanes)


def _operator(of_integers: str, of_floats: str = "") -> Callable[["Value", Any], "Value"]:
    def apply(left: "Value", right: Any) -> "Value":
        a, b = alike(left, right)
        name = of_floats if a.dtype.kind == "f" else of_integers
        return _made(f"{name} {a}, {b.name}", _BOOL if "cmp" in name else a.dtype, a.lanes)

    return apply


@dataclass(eq=False)
class Value:
    """A number, or a vector of them with one in each lane. Integers compare as signed, and shift as unsigned."""

    name: str
    dtype: np.dtype = _INT
    lanes: int = 1

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __truediv__ = _operator("sub", "fsub"), _operator("", "fdiv")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __gt__ = _operator("icmp slt", "fcmp olt"), _operator("icmp sgt", "fcmp ogt")
    __ge__, equals = _operator("icmp sge", "fcmp oge"), _operator("icmp eq", "fcmp oeq")

    def __bool__(self) -> bool:
        raise TypeError("A kernel's value is not known until it runs. Use `where` or `repeat`.")

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def type(self) -> str:
        return _type(self.dtype, self.lanes)

    def is_nan(self) -> "Value":
        return _made(f"fcmp uno {self}, {self.name}", _BOOL, self.lanes)

    def astype(self, dtype: Any) -> "Value":
        old, new = self.dtype, np.dtype(dtype)
        if _type(new, self.lanes) == self.type:
            return Value(self.name, new, self.lanes)
        wider = new.itemsize >= old.itemsize
        if old.kind == "f":
            cast = "fptosi" if new.kind != "f" else "fpext" if wider else "fptrunc"
        elif new.kind == "f":
            cast = "sitofp" if old.kind == "i" else "uitofp"
        else:
            cast = "trunc" if not wider else "sext" if old.kind == "i" else "zext"
        return _made(f"{cast} {self} to {_type(new, self.lanes)}", new, self.lanes)

    def view(self, dtype: Any) -> "Value":
        """The same bits as numbers of another type, in as many lanes as they fill."""
        lanes = self.lanes * self.dtype.itemsize // np.dtype(dtype).itemsize
        return _made(f"bitcast {self} to {_type(np.dtype(dtype), lanes)}", np.dtype(dtype), lanes)

    def broadcast(self, lanes: int) -> "Value":
        return self if lanes == self.lanes else vector([self] * lanes)


def as_value(number: Any, dtype: Any = _INT) -> Value:
    if isinstance(number, Value):
        return number.astype(dtype)
    dtype = np.dtype(dtype)
    if dtype.kind != "f":
        return Value(str(int(number)), dtype)
    return Value(f"0x{int(np.float64(dtype.type(number)).view(np.uint64)):016X}", dtype)


def alike(*numbers: Any) -> list[Value]:
    """Give numbers the type that numpy would, and the same lanes. A Python number takes the others' type."""
    values = [number for number in numbers if isinstance(number, Value)]
    dtype = np.result_type(*(value.dtype for value in values)) if values else _INT
    lanes = max((value.lanes for value in values), default=1)
    return [as_value(number, dtype).broadcast(lanes) for number in numbers]


def vector(numbers: list[Value]) -> Value:
    """Numbers of one type, each in a lane."""
    made = Value("undef", numbers[0].dtype, len(numbers))
    for lane, number in enumerate(numbers):
        made = _made(f"insertelement {made}, {number}, i32 {lane}", made.dtype, made.lanes)
    return made


def where(condition: Value, then: Any, otherwise: Any) -> Value:
    a, b = (value.broadcast(max(value.lanes, condition.lanes)) for value in alike(then, otherwise))
    return _made(f"select {condition}, {a}, {b}", a.dtype, a.lanes)


def at_least(value: Value, bound: Any) -> Value:
    """The larger of the two. A missing value stays missing, here and in `at_most`."""
    return where(value < bound, bound, value)


def at_most(value: Value, bound: Any) -> Value:
    return where(value > bound, bound, value)


def multiply_add(left: Value, right: Value, addend: Value) -> Value:
    """`left * right + addend`, in one step and with one rounding where the processor can."""
    a, b, c = alike(left, right, addend)
    function = f"{a.type} @llvm.fmuladd.{f'v{a.lanes}' * (a.lanes > 1)}f{8 * a.dtype.itemsize}"
    listing.get().declarations.add(f"declare {function}({a.type}, {a.type}, {a.type})")
    return _made(f"call {function}({a}, {b}, {c})", a.dtype, a.lanes)


class Span(NamedTuple):
    """As the last index of an array: so many items from `start`, as one vector."""

    start: Any
    lanes: int


@dataclass
class Array:
    """A numpy array. Too few indices give a part of it."""

    address: Value
    dtype: np.dtype
    shape: list[Value]
    # In bytes, of all axes but the last.
    strides: list[Value]

    @classmethod
    def of_numpy(cls, address: Value, dtype: np.dtype, ndim: int) -> "Array":
        """Read the array object at this address, whose first fields numpy's C interface fixes."""
        data, _, shape, strides = cls(address + object.__basicsize__, _INT, [address], []).first(4)
        sizes, steps = (cls(pointer, _INT, [address], []).first(ndim) for pointer in (shape, strides))
        return cls(data, dtype, sizes, steps[:-1])

    def first(self, count: int) -> list[Any]:
        return [self[at] for at in range(count)]

    def __getitem__(self, index: Any) -> Any:
        address, axes, lanes = self._place(index)
        if axes < len(self.shape):
            return Array(address, self.dtype, self.shape[axes:], self.strides[axes:])
        return _made(f"load {_type(self.dtype, lanes)}, {self._pointer(address, lanes)}", self.dtype, lanes)

    def __setitem__(self, index: Any, number: Any) -> None:
        address, _, lanes = self._place(index)
        value = as_value(number, self.dtype).broadcast(lanes)
        line = f"store {value}, {self._pointer(address, lanes)}"
        listing.get().lines.append(line)

    def _place(self, index: Any) -> tuple[Value, int, int]:
        """The address at an index, its number of axes, and its lanes."""
        *indices, last = index if type(index) is tuple else (index,)
        start, lanes = last if isinstance(last, Span) else (last, 1)
        address = self.address
        for at, stride in zip([*indices, start], [*self.strides, self.dtype.itemsize], strict=False):
            address = address + as_value(at) * stride
        return address, len(indices) + 1, lanes

    def _pointer(self, address: Value, lanes: int) -> str:
        pointer = f"{_type(self.dtype, lanes)}*"
        return f"{pointer} {_made(f'inttoptr {address} to {pointer}', _INT, 1).name}, align 1"
