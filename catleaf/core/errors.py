"""The one error and the one warning that users see."""

import difflib
import inspect
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar

# For `quote`: a key of several columns has a long name, and all of it matters.
WHOLE = 1000


class CatleafError(ValueError):
    """Bad input. The message names the file, column, row or parameter, and the remedy."""


class CellError(CatleafError):
    """A cell that cannot be read. The defaults let it be copied from one process to another."""

    def __init__(self, message: str, column: str = "", problem: str = "") -> None:
        super().__init__(message)
        self.column, self.problem = column, problem


class RecordError(CatleafError):
    """A record that cannot be scored: its `index` in the list, from 0, and the `field` at fault, if there is one."""

    def __init__(self, index: int, field: str | None, problem: str) -> None:
        super().__init__(index, field, problem)
        self.index, self.field, self.problem = index, field, problem

    def __str__(self) -> str:
        return f"records[{self.index}]{'' if self.field is None else f'[{quote(self.field)}]'}: {self.problem}"


class CatleafWarning(UserWarning):
    """The work went on, but its result may not be what the user wants."""


# Where warnings go instead, in a task on a worker, whose own output nobody reads.
warning_listener: ContextVar[Callable[[str], None] | None] = ContextVar("warning_listener", default=None)
# Set by `quiet`. Each thread has its own, unlike a logger's level or the warning filters.
silenced: ContextVar[bool] = ContextVar("silenced", default=False)


def warn(message: str) -> None:
    if silenced.get():
        return
    if listener := warning_listener.get():
        listener(message)
    else:
        warnings.warn(message, CatleafWarning, stacklevel=_own_frames())


def _own_frames() -> int:
    """How many of the innermost calls are catleaf's. A warning from just beyond them shows the user's own line."""
    frame, count = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith("catleaf."):
        frame, count = frame.f_back, count + 1
    return count


def quote(value: object, width: int = 60) -> str:
    """Users' text for a message: escaped, so that it cannot drive the terminal, and short."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listing(values: Iterable[object], most: int = 8, width: int = 60) -> str:
    items = list(values)
    shown = ", ".join(quote(item, width) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7):
        return f"Did you mean {quote(by_folded[close[0]])}?"
    return f"Choose from {listing(by_folded.values(), 15)}."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
