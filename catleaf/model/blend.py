"""A weighted sum of learners' raw scores. A single learner is a blend of one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catleaf.core.graph import Node, total, where
from catleaf.core.imports import classes_by_file
from catleaf.core.saved.records import saved
from catleaf.features.encoder import Encoder, Inputs
from catleaf.features.sampling import corrected
from catleaf.learners import Learner
from catleaf.learners.xgboost import Trees
from catleaf.model.conformal import ConformalIntervals, within
from catleaf.tasks import Link, Task

LEARNERS = classes_by_file("catleaf.learners", Learner)


@saved("blend", spread="intervals")
@dataclass
class Blend:
    task: Task
    summary: str
    learners: list[Learner]
    weights: list[float]
    # A number, or one for each class.
    offset: Any = 0.0
    # For a number: how far off its predictions are.
    intervals: ConformalIntervals | None = None
    # It scores the rows whose entity is new, in this blend's place and under the same link.
    newcomers: "Blend | None" = None
    # For a number: what the target cannot go below and above, or None.
    bounds: list[float | None] | None = None

    def __post_init__(self) -> None:
        # Raw scores for the folds' validation rows, end to end, where fitting has made them. They are not saved.
        self.validated: np.ndarray | None = None

    @classmethod
    def of(cls, task: Task, learner: Learner, summary: str) -> "Blend":
        return cls(task, summary, [learner], [1.0])

    @property
    def link(self) -> Link:
        return self.learners[0].link or self.task.link

    @property
    def trees(self) -> Trees | None:
        return next((learner for learner in self.learners if isinstance(learner, Trees)), None)

    def score(self, inputs: Inputs) -> np.ndarray:
        if not self.newcomers or not (new := inputs.is_new).any():
            return self._own_score(inputs)
        if new.all():
            return self.newcomers.score(inputs)
        own = self._own_score(inputs.take(~new))
        scores = np.empty((len(new), *own.shape[1:]))
        scores[~new], scores[new] = own, self.newcomers.score(inputs.take(new))
        return scores

    def _own_score(self, inputs: Inputs) -> np.ndarray:
        parts = (weight * learner.score(inputs) for learner, weight in zip(self.learners, self.weights, strict=True))
        return self._corrected(np.asarray(sum(parts)) + self.offset, inputs.encoder.kept_negatives)

    def predictions(self, inputs: Inputs) -> np.ndarray:
        return self.finished(self.task.predictions(self.score(inputs), self.link), inputs)

    def finished(self, learnt: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Put the level back into the learners' predictions, and keep them within the target's bounds."""
        return within(self._with_level(learnt, inputs), self.bounds)

    def _with_level(self, learnt: np.ndarray, inputs: Inputs) -> np.ndarray:
        return level.restored(learnt, inputs.matrix[:, -2]) if (level := inputs.encoder.level) else learnt

    def contributions(self, inputs: Inputs, exact: bool) -> np.ndarray:
        """Each of the encoder's features' share of each score, then the baseline, on the last axis."""
        shares = self._own_contributions(inputs, exact)
        if self.newcomers and (new := inputs.is_new).any():
            theirs = self.newcomers.contributions(inputs.take(new), exact)
            # All rows keep one baseline. What the newcomers' own differs by is the share of being new.
            theirs[..., inputs.encoder.newcomer_column] += theirs[..., -1] - shares[new][..., -1]
            shares[new, ..., :-1] = theirs[..., :-1]
        if (level := inputs.encoder.level) and self.link == "logit":
            shares[:, -3] = np.log(level.odds_ratio(inputs.matrix[:, -2]))
        elif level:
            shares[:, -3] = self._with_level(learnt := shares.sum(axis=1), inputs) - learnt
        if self.bounds:
            # A prediction that is held at a bound has all its shares shrunk alike.
            moved = shares[:, :-1].sum(axis=1)
            allowed = within(moved + shares[:, -1], self.bounds) - shares[:, -1]
            shares[:, :-1] *= np.divide(allowed, moved, np.ones(len(moved)), where=abs(moved) > 1e-9)[:, None]
        return shares

    def _own_contributions(self, inputs: Inputs, exact: bool) -> np.ndarray:
        classes = [self.task.width] * (self.task.width > 1)
        shares = np.zeros((len(inputs.matrix), *classes, inputs.matrix.shape[1] + 1))
        for learner, weight in zip(self.learners, self.weights, strict=True) if len(shares) else []:
            shares += weight * learner.contributions(inputs, exact)
        shares[..., -1] += self.offset
        if (kept := inputs.encoder.kept_negatives) < 1:
            # The correction moves the baseline, and stretches each row's other shares alike to keep their sum.
            whole, baseline = (self._corrected(score, kept) for score in (shares.sum(axis=1), shares[:, -1]))
            moved = shares[:, :-1].sum(axis=1)
            shares[:, :-1] *= np.divide(whole - baseline, moved, np.ones(len(moved)), where=abs(moved) > 1e-9)[:, None]
            shares[:, -1] = baseline
        return self.task.explained(shares, self.link)

    def graph(self, encoder: Encoder, features: list[Node]) -> list[Node]:
        """`score` in the graph's operations, before the correction for down-sampling."""
        by_learner = [learner.graph(encoder, features) for learner in self.learners]
        offsets = np.broadcast_to(self.offset, self.task.width)
        scores = [
            total([score * weight for score, weight in zip(learnt, self.weights, strict=True)]) + offset
            for learnt, offset in zip(zip(*by_learner, strict=True), offsets, strict=True)
        ]
        if not self.newcomers:
            return scores
        new, theirs = features[encoder.newcomer_column] > 0, self.newcomers.graph(encoder, features)
        return [where(new, *pair) for pair in zip(theirs, scores, strict=True)]

    def with_each_learner(self, change: Callable[[Learner], Learner]) -> "Blend":
        newcomers = self.newcomers and self.newcomers.with_each_learner(change)
        return replace(self, learners=list(map(change, self.learners)), newcomers=newcomers)

    def _corrected(self, score: np.ndarray, kept_negatives: float) -> np.ndarray:
        if self.link == "logit" or kept_negatives == 1:
            return score + math.log(kept_negatives)
        return corrected(self.task.predictions(score, self.link), kept_negatives)
