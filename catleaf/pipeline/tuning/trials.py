"""The record of a search. It is rewritten whole after each trial, so a kill loses only the one that was running."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from catleaf.core.atomic import write_text
from catleaf.core.errors import CatleafError


@dataclass
class Trial:
    # The starting point is number 0.
    number: int
    method: str
    # What Optuna drew, and what that changes in params.yaml.
    drawn: dict[str, Any]
    changes: dict[str, Any]
    # For a trial that was stopped early, an estimate from the folds that it had. None if it failed.
    loss: float | None = None
    folds: int = 0
    finished: bool = False
    seconds: float = 0.0
    error: str | None = None

    @property
    def in_words(self) -> str:
        shown = {name: value if isinstance(value, str) else json.dumps(value) for name, value in self.changes.items()}
        return " ".join(f"{name}={value}" for name, value in shown.items()) or "the starting point"


@dataclass
class Trials:
    path: Path
    all: list[Trial] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Trials":
        try:
            return cls(path, [Trial(**stored) for stored in json.loads(path.read_text())] if path.is_file() else [])
        except (ValueError, TypeError):
            raise CatleafError(f"{path} is damaged. Delete it to start the search again.") from None

    def add(self, trial: Trial) -> None:
        self.all.append(trial)
        write_text(self.path, json.dumps([asdict(trial) for trial in self.all], indent=1))

    @property
    def ranked(self) -> list[Trial]:
        """The trials that had every fold, best first. The earlier wins a tie."""
        return sorted((trial for trial in self.all if trial.finished), key=lambda trial: trial.loss or 0)

    def of(self, method: str) -> list[Trial]:
        return [trial for trial in self.all if trial.method == method]
