"""Messages and progress. The library is quiet; stages and commands switch them on, to stderr."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from catleaf.core.errors import CatleafError, CatleafWarning, silenced, warn, warning_listener

log = logging.getLogger("catleaf")
_FIRST_LINE_SECONDS = 10
_held: ContextVar[list[Callable[[], None]] | None] = ContextVar("held", default=None)


def _is_shown(record: logging.LogRecord) -> bool:
    if silenced.get():
        return record.levelno >= logging.ERROR
    if (held := _held.get()) is None or hasattr(record, "progress"):
        return True
    held.append(partial(log.handle, record))
    return False


log.addFilter(_is_shown)


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    """A tqdm bar that appears only once the work has proved slow. In a log it is a few plain lines."""
    from tqdm import tqdm

    class Lines(tqdm):
        # tqdm would start a thread for each such class, and never end it.
        monitor_interval = 0
        # Not by a longer `mininterval`, whose change in mid-loop makes tqdm count items twice.
        next_line = 0.0

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if msg is None and (elapsed := self.format_dict["elapsed"]) >= self.next_line:
                done = f"{self.n:,} of {self.total:,}" if self.total else f"{self.n:,}"
                log.info("%s: %s after %s", label, done, self.format_interval(elapsed), extra={"progress": True})
                self.next_line = 2 * elapsed

    kind, interval = (tqdm, 0.2) if sys.stderr.isatty() else (Lines, _FIRST_LINE_SECONDS)
    disable = silenced.get() or not log.isEnabledFor(logging.INFO)
    return kind(items, desc=label, delay=3, leave=False, mininterval=interval, disable=disable, **options)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence this thread, as for a refit inside validation, whose messages would only repeat the main fit's."""
    token = silenced.set(True)
    try:
        yield
    finally:
        silenced.reset(token)


@contextmanager
def held_back() -> Iterator[Callable[[], None]]:
    """Hold back all messages but progress, for work that may be thrown away. Yield what says them afterwards."""
    held: list[Callable[[], None]] = []

    def say() -> None:
        for message in held:
            message()

    of_log, of_warnings = _held.set(held), warning_listener.set(lambda message: held.append(partial(warn, message)))
    try:
        yield say
    finally:
        _held.reset(of_log)
        warning_listener.reset(of_warnings)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Warn as usual, and also gather the messages."""
    said: list[str] = []

    def listen(message: str) -> None:
        said.append(message)
        warnings.warn(message, CatleafWarning, stacklevel=4)

    token = warning_listener.set(listen)
    try:
        yield said
    finally:
        warning_listener.reset(token)


@contextmanager
def program(verbose: bool = True) -> Iterator[None]:
    """Run a stage or a command: messages go to stderr, and bad input ends it without a traceback."""
    # OpenMP threads that spin while they wait make two runs at once, as in a parallel sweep, many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    handler = logging.StreamHandler(sys.stderr)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if verbose else logging.WARNING)
    # A polite kill then unwinds like Ctrl-C, and temporary files are removed.
    on_terminate = signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except (CatleafError, OSError) as error:
        log.error("error: %s", error)
        sys.exit(1)
    except MemoryError:
        log.error("error: out of memory. Use fewer rows or trees, or a larger machine.")
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(handler)
        log.setLevel(level)
