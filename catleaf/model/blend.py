"""A weighted sum of learners' raw scores. A single learner is a blend of one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catleaf.core.graph import Node, total, where
from catleaf.core.imports import classes_by_file
from catleaf.core.saved.records import saved
from catleaf.features.encoder import LEVEL_COLUMN, Encoder, Inputs
from catleaf.features.sampling import corrected
from catleaf.learners import Learner
from catleaf.learners.xgboost import Trees
from catleaf.model.conformal import ConformalIntervals, within
from catleaf.tasks import Link, Task
from catleaf.tasks.shares import stretched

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
        first, *others = [weight * each.score(inputs) for each, weight in zip(self.learners, self.weights, strict=True)]
        return self._corrected(np.asarray(sum(others, first)) + self.offset, inputs.encoder.kept_negatives)

    def predictions(self, inputs: Inputs) -> np.ndarray:
        return self.finished(self.task.predictions(self.score(inputs), self.link), inputs)

    def finished(self, learnt: np.ndarray, inputs: Inputs) -> np.ndarray:
        """Put the level back into the learners' predictions, and keep them within the target's bounds."""
        return within(self._with_level(learnt, inputs), self.bounds)

    def _with_level(self, learnt: np.ndarray, inputs: Inputs) -> np.ndarray:
        return level.restored(learnt, inputs.level) if (level := inputs.encoder.level) else learnt

    def contributions(self, inputs: Inputs, exact: bool, classes: np.ndarray | None = None) -> np.ndarray:
        """Each of the encoder's features' share of each score, then the baseline, on the last axis.

        With several classes, `classes` may name one for each row, whose shares alone are then worked out.
        """
        shares = self._own_contributions(inputs, exact, classes)
        if self.newcomers and (new := inputs.is_new).any():
            theirs = self.newcomers.contributions(inputs.take(new), exact, None if classes is None else classes[new])
            # All rows keep one baseline. What the newcomers' own differs by is the share of being new.
            theirs[..., inputs.encoder.newcomer_column] += theirs[..., -1] - shares[new][..., -1]
            shares[new, ..., :-1] = theirs[..., :-1]
        if (level := inputs.encoder.level) and self.link == "logit":
            shares[:, LEVEL_COLUMN - 1] = np.log(level.odds_ratio(inputs.level))
        elif level:
            shares[:, LEVEL_COLUMN - 1] = self._with_level(learnt := shares.sum(axis=1), inputs) - learnt
        # A prediction that is held at a bound has all its shares shrunk alike.
        return stretched(shares, within(shares.sum(axis=1), self.bounds), shares[:, -1]) if self.bounds else shares

    def _own_contributions(self, inputs: Inputs, exact: bool, classes: np.ndarray | None) -> np.ndarray:
        # What is shown for one class is a weighted sum of all the classes' raw scores.
        mix = None if classes is None else self.task.explained(np.eye(self.task.width)[classes], self.link)
        each = [self.task.width] * (self.task.width > 1 and mix is None)
        shares = np.zeros((len(inputs.matrix), *each, inputs.matrix.shape[1] + 1))
        for learner, weight in zip(self.learners, self.weights, strict=True) if len(shares) else []:
            shares += weight * learner.contributions(inputs, exact, mix)
        shares[..., -1] += self.offset if mix is None else (mix * self.offset).sum(axis=1)
        if (kept := inputs.encoder.kept_negatives) < 1:
            shares = stretched(shares, *(self._corrected(score, kept) for score in (shares.sum(axis=1), shares[:, -1])))
        return self.task.explained(shares, self.link) if mix is None else shares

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
        if kept_negatives == 1:
            return score
        if self.link == "logit":
            return score + math.log(kept_negatives)
        return corrected(self.task.predictions(score, self.link), kept_negatives)
