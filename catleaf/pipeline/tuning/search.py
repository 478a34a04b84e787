"""Cross-validating one trial after another on shared folds. The held-out rows never reach this module.

After each fold a trial is paired, row for row, with the last of the best few so far. If it is behind by more than one
standard error, it stops. So poor trials cost one fold, and close ones are measured in full.
"""

import math
import time
from dataclasses import dataclass
from pathlib import Path

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, plural
from catleaf.core.saved.archive import read_archive, write_archive
from catleaf.core.settings.sections import Settings
from catleaf.model.fit import refitted
from catleaf.pipeline.tuning.proposals import propose
from catleaf.pipeline.tuning.space import Method, changed, methods_of
from catleaf.pipeline.tuning.trials import Trial, Trials
from catleaf.prepare.rows import Examples
from catleaf.tasks import Scored
from catleaf.validation.split import Fold, divided, folds

_LARGE = 10_000


@dataclass
class Search:
    examples: Examples
    start: Settings
    methods: list[Method]
    folds: list[Fold]
    trials: Trials

    @classmethod
    def open(cls, examples: Examples, start: Settings, folder: Path) -> "Search":
        """Start a search, with the trials that `folder` has already."""
        parts = folds(examples, start.cv.folds or (5 if len(examples) < _LARGE else 3), start.split.seed)
        if len(parts) < 2:
            raise CatleafError(
                f"The training rows give {plural(len(parts), 'usable fold')} under a {examples.split_by} split, "
                "which is too few to tune on. Add rows, or change split.by."
            )
        return cls(examples, start, methods_of(start), parts, Trials.read(folder / "trials.json"))

    def run(self, trials: float = math.inf, seconds: float = math.inf) -> None:
        """Search until there are so many `trials` beside the starting point, which is always measured."""
        deadline = time.monotonic() + seconds
        while len(self.trials.all) <= trials:
            if (trial := propose(self.methods, self.trials, self.start)) is None:
                tell("every combination in the ranges has been tried")
                return
            if not self._measure(trial, deadline if trial.number else math.inf):
                return
            self.trials.add(trial)
            tell("trial %d: %s; %s", trial.number, self._outcome(trial), trial.in_words)
            kept = {self._path(leader) for leader in self._leaders}
            for path in set(self.trials.path.parent.glob("*.scores")) - kept:
                path.unlink()

    @property
    def best(self) -> list[Trial]:
        """The trials that become experiments, beside the starting point."""
        return [trial for trial in self.trials.ranked if trial.number][: self.start.tune.experiments]

    @property
    def _leaders(self) -> list[Trial]:
        return self.trials.ranked[: self.start.tune.experiments]

    def _measure(self, trial: Trial, deadline: float) -> bool:
        """Fill the trial in, unless time runs out."""
        began, parts = time.monotonic(), []
        full = len(self._leaders) == self.start.tune.experiments
        rival = read_archive(Scored, self._path(self._leaders[-1])) if full else None
        try:
            settings = changed(self.start, trial.changes)
            for fold in self.folds:
                if time.monotonic() > deadline:
                    return False
                parts.append(refitted(*divided(self.examples, fold), settings, _validates_inside(settings)))
                scored = Scored.joined(parts).pooled()
                if not math.isfinite(loss := scored.loss):
                    raise CatleafError("Its loss is not finite.")
                if rival and len(parts) < len(self.folds) and (behind := _behind(scored, rival)):
                    loss = rival.loss + behind
                    break
            trial.loss, trial.folds, trial.finished = loss, len(parts), len(parts) == len(self.folds)
        except CatleafError as error:
            if not trial.number:
                raise
            trial.error = str(error).removeprefix("tune.ranges: ")
        if trial.finished:
            write_archive(scored, self._path(trial), compress=False)
        trial.seconds = time.monotonic() - began
        return True

    def _path(self, trial: Trial) -> Path:
        return self.trials.path.with_name(f"{trial.number}.scores")

    def _outcome(self, trial: Trial) -> str:
        if trial.error:
            return f"failed ({trial.error})"
        loss = f"{self.examples.task.loss_title} {'' if trial.finished else 'about '}{trial.loss:.5g}"
        if not trial.finished:
            return f"{loss}, stopped after {plural(trial.folds, 'fold')}"
        return loss + ", the best so far" * bool(trial.number and trial is self.trials.ranked[0])


def _behind(scored: Scored, rival: Scored) -> float:
    """How far a trial is behind its rival on the folds so far, or 0 if it may still catch up."""
    task = scored.task
    gap = task.loss_estimate(scored) - task.loss_estimate(rival.take(rival.fold <= scored.fold.max()))
    return gap.value if gap.value > gap.error else 0


def _validates_inside(settings: Settings) -> bool:
    """Whether the learner chooses anything on folds of its own, which are most of the work on a small table."""
    if settings.model == "logistic":
        return settings.train.C is None
    return settings.model not in ("xgboost", "forest", "tree")
