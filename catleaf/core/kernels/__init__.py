"""The loops of scoring, written in Python and compiled by LLVM for this processor.

A kernel's function runs once, on stand-ins for its arguments, and what it does with them is written down as LLVM's
assembly. numba takes thirty times as long to compile such loops, and cannot keep a vector in a register.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from catleaf.core.kernels.values import Array, Listing, Value, listing

# An array's type, and its number of axes.
_Kind = tuple[np.dtype, int]
_CACHE_LINE = 64
_compiling = Lock()


def kernel(function: Callable[..., None]) -> Callable[..., Callable[..., None]]:
    """Make a function a kernel, which is called as `function(*fixed_arrays, **constants)(*other_arrays)`.

    It is compiled when it first runs with these types of array and these constants. It runs without the GIL, and
    checks no index.
    """

    @cache
    def compiled(kinds: tuple[_Kind, ...], **constants: Any) -> Any:
        with _compiling:
            return _machine_code(_assembly(function, kinds, constants), len(kinds))

    def bound(*fixed: np.ndarray, **constants: Any) -> Callable[..., None]:
        kinds = tuple(map(_kind, fixed))
        code = cache(lambda *others: compiled(kinds + others, **constants))
        return lambda *arrays: code(*map(_kind, arrays))(*fixed, *arrays)

    return bound


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """Room for a kernel's vectors, of which none then straddles two of the processor's cache lines."""
    length = size * np.dtype(dtype).itemsize
    room = np.zeros(length + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:length].view(dtype)


def _kind(array: np.ndarray) -> _Kind:
    if array.strides[-1] != array.itemsize and array.size and array.shape[-1] > 1:
        raise ValueError("A kernel needs the items of an array's last axis to lie side by side.")
    return array.dtype, array.ndim


def _assembly(function: Callable[..., None], kinds: tuple[_Kind, ...], constants: dict) -> str:
    names, written = [f"%array{at}" for at in range(len(kinds))], Listing()
    token = listing.set(written)
    try:
        function(*(Array.of_numpy(Value(name), *kind) for name, kind in zip(names, kinds, strict=True)), **constants)
    finally:
        listing.reset(token)
    head = f"define void @kernel({', '.join(f'i64 {name}' for name in names)}) nounwind {{"
    return "\n".join([*written.declarations, head, "entry:", *written.lines, "ret void }"])


def _machine_code(assembly: str, arguments: int) -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell them on every system.
        features = ""
    machine = target.create_target_machine(binding.get_host_cpu_name(), features, opt=2, jit=True)
    (module := binding.parse_assembly(assembly)).verify()
    (engine := binding.create_mcjit_compiler(module, machine)).finalize_object()
    code: Any = ctypes.CFUNCTYPE(None, *[ctypes.py_object] * arguments)(engine.get_function_address("kernel"))
    code.engine = engine  # which owns the code's memory
    return code
