"""The loops of scoring, written in Python and compiled by LLVM for this processor.

A kernel's function runs once, on stand-ins for its arguments, and what it does with them is written down as LLVM's
assembly. numba takes thirty times as long to compile such loops, and cannot keep a vector in a register.
"""

import ctypes
from collections.abc import Callable
from functools import cache, wraps
from threading import Lock
from typing import Any

import numpy as np

from catleaf.core.kernels.values import Array, Listing, Value, listing

_CACHE_LINE = 64
_compiling = Lock()


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function when it is first called with these types and keywords. It runs without the GIL.

    It takes arrays by position, and numbers that are fixed at compile time by keyword. No index is checked.
    """

    @cache
    def compiled(kinds: tuple[tuple[np.dtype, int], ...], **constants: Any) -> Any:
        with _compiling:
            return _machine_code(_assembly(function, kinds, constants), len(kinds))

    @wraps(function)
    def call(*arrays: np.ndarray, **constants: Any) -> None:
        compiled(tuple(map(_kind, arrays)), **constants)(*arrays)

    return call


def aligned_zeros(size: int, dtype: Any) -> np.ndarray:
    """Room for a kernel's vectors, of which none then straddles two of the processor's cache lines."""
    length = size * np.dtype(dtype).itemsize
    room = np.zeros(length + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:length].view(dtype)


def _kind(array: np.ndarray) -> tuple[np.dtype, int]:
    if array.strides[-1] != array.itemsize and array.size and array.shape[-1] > 1:
        raise ValueError("A kernel needs the items of an array's last axis to lie side by side.")
    return array.dtype, array.ndim


def _assembly(function: Callable[..., None], kinds: tuple[tuple[np.dtype, int], ...], constants: dict) -> str:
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
