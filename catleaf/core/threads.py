"""Using every core. Jobs are cut the same way for any number of threads, so results do not depend on it."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, TypeVar, cast

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
# On fewer rows, starting threads costs more than they save.
MANY_ROWS = 100_000
_SLICE = 65_536
# Of the tables of the fits that run at once, which bounds their memory. A narrow table gains features.
_CELLS_AT_ONCE, _FEWEST_COLUMNS = 30_000_000, 30
# Two threads that import parts of one package at once may find it half made.
_SHARED_MODULES = ("xgboost", "scipy.linalg", "scipy.optimize", "scipy.special")


def slices(length: int) -> list[slice]:
    """Cut a length into slices whose temporary arrays stay in the processor's cache."""
    return [slice(start, start + _SLICE) for start in range(0, length, _SLICE)]


@dataclass
class _Pool:
    """Jobs that run at once. They divide the threads of whatever started them."""

    outer: "_Pool | None"
    width: int
    # The last jobs, once there are no more to come.
    last: Sequence[Future[Any]] = ()
    abandoned: bool = False

    @property
    def threads_of_a_job(self) -> int:
        busy = min(self.width, sum(not job.done() for job in self.last) or self.width)
        return max(1, (self.outer.threads_of_a_job if self.outer else _all_threads()) // busy)


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
_unwanted: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=lambda: False)
_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_blas_lock = Lock()
_blas_limits: list[Any] = []


def _all_threads() -> int:
    if given := _threads.get():
        return given
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """How many threads the caller may use: all of them, or within a job its share."""
    return pool.threads_of_a_job if (pool := _pool.get()) else _all_threads()


@contextmanager
def with_threads(count: int) -> Iterator[None]:
    """Give the work inside so many threads, whatever the environment says."""
    token = _threads.set(count)
    try:
        yield
    finally:
        _threads.reset(token)


def stop_if_unwanted() -> None:
    """End a job whose result nobody waits for, as after Ctrl-C or another job's error. Long loops call this."""
    pool = _pool.get()
    while pool and not pool.abandoned:
        pool = pool.outer
    if pool or _unwanted.get()():
        raise CancelledError


@contextmanager
def unwanted_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Have the work inside, and its jobs, raise CancelledError soon after the condition holds."""
    token = _unwanted.set(condition)
    try:
        yield
    finally:
        _unwanted.reset(token)


def in_threads(
    job: Callable[[Any], T], items: Iterable[Any], worthwhile: bool = True, most: int = sys.maxsize
) -> Generator[T, None, None]:
    """Run `job` on each item, `most` at once, and yield the results in order.

    Few are taken ahead, so a stream stays a stream.
    """

    def run(item: Any) -> T:
        stop_if_unwanted()
        return job(item)

    pool = _Pool(_pool.get(), min(thread_count(), most, len(items) if isinstance(items, Sized) else most))
    if pool.width <= 1 or not worthwhile:
        yield from map(run, items)
        return
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(pool.width) as executor:
        try:
            for item in items:
                (context := copy_context()).run(_pool.set, pool)
                running.append(executor.submit(context.run, run, item))
                if len(running) > 2 * pool.width:
                    yield running.popleft().result()
            pool.last = list(running)
            while running:
                yield running.popleft().result()
        finally:
            pool.abandoned = True


def side_by_side(job: Callable[[Any], T], items: Sequence[Any], shape: tuple[int, ...]) -> Generator[T, None, None]:
    """`in_threads` for whole fits, each on a table of this shape. The larger that is, the fewer run at once.

    One job at most may log or warn, so that the messages keep their order.
    """
    most = min(thread_count(), len(items), _CELLS_AT_ONCE // max(1, shape[0] * max(shape[1], _FEWEST_COLUMNS)))
    if most > 1:
        for name in _SHARED_MODULES:
            import_module(name)
    with one_blas_thread() if most > 1 else nullcontext():
        yield from in_threads(job, items, most=most)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is the whole process's, so the first to come sets it and the last lifts it."""
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(None if _blas_limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            if limit := _blas_limits.pop():
                limit.restore_original_limits()


@cache
def compiled(function: F) -> F:
    """Compile a function with numba. That takes half a second or more, so call this for large jobs only."""
    import numba

    from catleaf.core.numba_cache import OptionalCache

    dispatcher = numba.njit(function, nogil=True)
    with suppress(RuntimeError, OSError):  # There may be no folder to cache in.
        dispatcher._cache = OptionalCache(function)  # as cache=True does with numba's own class
    return cast(F, dispatcher)
