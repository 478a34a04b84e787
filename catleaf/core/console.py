"""Messages and progress. The library is quiet; stages and commands switch them on, to stderr.

`log.info` is for details, which a command shows under -v, and `tell` for the few lines that it always shows.
For a program that uses the library, both are records of the level INFO.
"""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from catleaf.core.errors import CatleafError, CatleafWarning, silenced, warn, warning_listener
from catleaf.core.status_line import StatusLine

log = logging.getLogger("catleaf")
# An environment variable, since DVC would run a stage again for a flag or a parameter.
VERBOSE = "CATLEAF_VERBOSE"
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


def tell(message: str, *arguments: object) -> None:
    """Log what the user should see without -v: a result, or something that was done to their data."""
    log.info(message, *arguments, extra={"told": True}, stacklevel=2)


def wants_details(flag: bool = False) -> bool:
    return flag or os.environ.get(VERBOSE, "") not in ("", "0")


def _status_line() -> StatusLine | None:
    return next((handler for handler in log.handlers if isinstance(handler, StatusLine)), None)


def step(name: str) -> AbstractContextManager[None]:
    """Name the work inside on a command's terminal, until it ends. Nothing may print to stdout meanwhile."""
    return line.showing(name) if (line := _status_line()) and not silenced.get() else nullcontext()


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    """A tqdm bar that appears only once the work has proved slow.

    Within a `step` it joins that step's line. In a log it is a few plain lines among the details.
    """
    from tqdm import tqdm

    class Lines(tqdm):
        # tqdm would start a thread for each such class, and never end it.
        monitor_interval = 0
        # Not by a longer `mininterval`, whose change in mid-loop makes tqdm count items twice.
        next_line = 0.0

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            if msg is None and (elapsed := self.format_dict["elapsed"]) >= self.next_line:
                log.info("%s: %s after %s", label, _done(self), self.format_interval(elapsed), extra={"progress": True})
                self.next_line = 2 * elapsed

    class InStep(Lines):
        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            assert line
            line.detail = f"{label}: {_done(self)}" if msg is None else ""

    line, on_terminal = _status_line(), sys.stderr.isatty()
    kind = InStep if line and line.steps else tqdm if on_terminal else Lines
    interval = 0.2 if on_terminal else _FIRST_LINE_SECONDS
    disable = silenced.get() or not log.isEnabledFor(logging.INFO)
    return kind(items, desc=label, delay=3, leave=False, mininterval=interval, disable=disable, **options)


def _done(bar: Any) -> str:
    return f"{bar.n:,} of {bar.total:,}" if bar.total else f"{bar.n:,}"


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
def program(verbose: bool = False, only_warnings: bool = False) -> Iterator[None]:
    """Run a stage or a command: messages go to stderr, and bad input ends it without a traceback."""
    # OpenMP threads that spin while they wait make two runs at once, as in a parallel sweep, many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    handler = (StatusLine if sys.stderr.isatty() and not only_warnings else logging.StreamHandler)(sys.stderr)
    if not wants_details(verbose):
        handler.addFilter(lambda record: record.levelno > logging.INFO or hasattr(record, "told"))
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if only_warnings else logging.INFO)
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
