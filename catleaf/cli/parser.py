"""argparse, with errors of one line, and with `--drop a FILE` read as it is meant."""

import argparse
import os
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")


class Command(Parser):
    """A flag that takes several values gives back the last of them, if they are files and the command lacks those."""

    def __init__(self, **options: Any) -> None:
        self.operands: list[argparse.Action] = []
        # The destinations of the flags that can stand in for FILE.
        self.in_place_of_file: list[str] = []
        super().__init__(**options)

    def add_operand(self, metavar: str, text: str) -> None:
        self.operands.append(self.add_argument(metavar.lower(), metavar=metavar, help=text))
        self.operands[-1].required = False

    def parse_known_args(self, args: Sequence[str] | None = None, namespace: Any = None) -> Any:  # type: ignore[override]
        words = list(args or ())
        lists = {name for action in self._actions if action.nargs == "+" for name in action.option_strings}
        while True:
            options, extra = super().parse_known_args(words, namespace)
            missing = [str(operand.metavar) for operand in self.operands if getattr(options, operand.dest) is None]
            if any(getattr(options, flag) for flag in self.in_place_of_file):
                missing = [name for name in missing if name != "FILE"]
            if not missing:
                return options, extra
            flags = [at for at, word in enumerate(words) if word in lists]
            runs = {at: list(takewhile(lambda word: word == "-" or word[:1] != "-", words[at + 1 :])) for at in flags}
            at = max((at for at in flags if _files_at_end(runs[at])), default=None)
            if at is None:
                greedy = next((words[at] for at in reversed(flags) if len(runs[at]) > 1), None)
                hint = f". {greedy} takes every word after it, and the last is no file" if greedy else ""
                self.error(f"the following arguments are required: {', '.join(missing)}{hint}")
            taken = len(runs[at]) - min(_files_at_end(runs[at]), len(missing))
            # Joined by `=`, a flag takes that one value and no more.
            words[at : at + 1 + taken] = [f"{words[at]}={value}" for value in runs[at][:taken]]


def _files_at_end(values: list[str]) -> int:
    return len(list(takewhile(lambda word: word == "-" or os.path.exists(word), reversed(values[1:]))))  # noqa: PTH110
