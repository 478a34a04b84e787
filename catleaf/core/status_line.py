"""The one line of a terminal that says what a command is doing."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TextIO

_SECONDS_BETWEEN_DRAWS = 0.25


class StatusLine(logging.StreamHandler[TextIO]):
    """A handler that keeps the current step below its messages. It needs no escape codes, which some terminals lack."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        # The steps that have begun and not ended, in any thread. The last is shown.
        self.steps: list[str] = []
        # How far a slow loop within the step has come.
        self.detail = ""
        self._started, self._width, self._drawing = monotonic(), 0, threading.RLock()

    @contextmanager
    def showing(self, step: str) -> Iterator[None]:
        """Show a step until it ends. A thread keeps the clock going while the work is in one long call."""
        ended = threading.Event()

        def tick() -> None:
            while not ended.wait(_SECONDS_BETWEEN_DRAWS):
                self._draw()

        clock = threading.Thread(target=tick, daemon=True)
        self.steps.append(step)
        try:
            self._draw()
            clock.start()
            yield
        finally:
            ended.set()
            self.steps.remove(step)
            self._draw()

    def emit(self, record: logging.LogRecord) -> None:
        with self._drawing:
            self._write("")
            super().emit(record)
            self._draw()

    def _draw(self) -> None:
        with self._drawing:
            minutes, seconds = divmod(int(monotonic() - self._started), 60)
            detail = f" ({self.detail})" * bool(self.detail)
            self._write("".join(f"[{minutes}:{seconds:02}] {step}{detail}" for step in self.steps[-1:]))

    def _write(self, text: str) -> None:
        if not (text or self._width):
            return
        # The terminal may have gone, and the work should go on.
        with suppress(OSError, ValueError):
            # A line that wraps could not be overwritten.
            text = text[: (os.get_terminal_size(self.stream.fileno()).columns or 80) - 1]
            self.stream.write(f"\r{text:<{self._width}}" + "\r" * (not text))
            self.stream.flush()
            self._width = len(text)
