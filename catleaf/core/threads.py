"""Using every core. Jobs are cut the same way for any number of threads, so results do not depend on it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar, cast

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
# On fewer rows, starting threads costs more than they save.
MANY_ROWS = 100_000
_SLICE = 65_536


def slices(length: int) -> list[slice]:
    """Cut a length into slices whose temporary arrays stay in the processor's cache."""
    return [slice(start, start + _SLICE) for start in range(0, length, _SLICE)]


def thread_count() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(job: Callable[[Any], T], items: Iterable[Any], worthwhile: bool = True) -> Iterator[T]:
    """Run `job` on each item, and yield the results in order. Few are taken ahead, so a stream stays a stream."""
    threads = thread_count() if worthwhile else 1
    if threads == 1:
        yield from map(job, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[T]] = deque()
        for item in items:
            running.append(pool.submit(copy_context().run, job, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@cache
def compiled(function: F) -> F:
    """Compile a function with numba. That takes half a second or more, so call this for large jobs only."""
    import numba

    from catleaf.core.numba_cache import OptionalCache

    dispatcher = numba.njit(function, nogil=True)
    with suppress(RuntimeError, OSError):  # There may be no folder to cache in.
        dispatcher._cache = OptionalCache(function)  # as cache=True does with numba's own class
    return cast(F, dispatcher)
