"""The average of a few small neural networks, one or more from each fold."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catleaf.core.console import progress
from catleaf.core.errors import CatleafError, plural
from catleaf.core.graph import (
    Node,
    float32,
    packed,
    total,
)
from catleaf.core.saved.records import saved
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import one_blas_thread, stop_if_unwanted
from catleaf.features.basis import Curve, expanded, expanded_graph, features_of, fit_curves
from catleaf.features.encoder import Encoded, Encoder, Inputs
from catleaf.features.encoding import Encoding
from catleaf.learners import Candidate, Learner, Scorer, squeezed
from catleaf.learners.compiled.network import CompiledNetwork
from catleaf.learners.solvers.perceptron import Lesson, Perceptron, Training

_MIN_ROWS, _MIN_ROWS_FOR_LARGER = 500, 5000
_PIECES = 5
_MAX_CELLS = 30_000_000
_BLOCK_ROWS = 4096
_MIN_STEPS = 25
_MIN_GAIN = 3e-4
_MANY_CHECKS = 16
# As a share of a constant answer's loss.
_LITTLE = 0.1


class _Size(NamedTuple):
    hidden: tuple[int, ...]
    features: int
    checks: int
    penalty: float = 1


_LARGER = _Size((128, 64), 288, 100, 0.4)


@saved("network")
@dataclass
class Network(Learner):
    # By being blind to the monotone features.
    supports_monotone = True
    curves: list[Curve]
    members: list[Perceptron]

    @classmethod
    def fit(cls, encoding: Encoding, settings: Settings) -> tuple[Learner, str]:
        if any(encoding.encoder.monotone):
            raise CatleafError("train.model=network cannot keep a column increasing or decreasing. Choose another.")
        if not (candidate := _best_size(encoding, settings)):
            raise CatleafError(
                "train.model=network needs columns that vary, and enough rows to tell when to stop. Choose another."
            )
        return candidate.finish(), candidate.summary

    @classmethod
    def candidate(cls, encoding: Encoding, settings: Settings) -> Candidate | None:
        wanted = EFFORTS[settings.auto.effort].networks and len(encoding.training.y) >= _MIN_ROWS
        return _best_size(encoding, settings) if wanted else None

    def score(self, inputs: Inputs) -> np.ndarray:
        blocks = np.split(inputs.matrix, range(_BLOCK_ROWS, len(inputs.matrix), _BLOCK_ROWS))
        each = (expanded(self.curves, block).astype(np.float64) for block in blocks)
        return self._rounded(np.concatenate(list(map(self._mean, each))))

    def _mean(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(np.mean([member.layers(inputs)[-1] for member in self.members], axis=0))

    @staticmethod
    def _rounded(scores: np.ndarray) -> np.ndarray:
        """Round to float32, as the trees do. BLAS's order of summing, which varies with the rows, must not show."""
        return squeezed(scores).astype(np.float32).astype(np.float64)

    def contributions(self, inputs: Inputs, exact: bool, mix: np.ndarray | None = None) -> np.ndarray:
        from scipy.sparse import eye_array

        basis, features = expanded(self.curves, inputs.matrix).astype(np.float64), inputs.matrix.shape[1]
        of_inputs = np.asarray(sum(member.contributions(basis, mix) for member in self.members)) / len(self.members)
        to_features = eye_array(features + 1, format="csr")[np.append(features_of(self.curves), features)]
        shares = (of_inputs.reshape(-1, basis.shape[1] + 1) @ to_features).reshape(*of_inputs.shape[:2], features + 1)
        return squeezed(shares)

    def graph(self, encoder: Encoder, features: list[Node]) -> list[Node]:
        read = np.unique(np.concatenate([member.columns for member in self.members]))
        inputs = expanded_graph(self.curves, features, read) if len(read) else packed([])
        each = [member.graph(inputs, read) for member in self.members]
        return [float32(total(scores) / len(each)) for scores in zip(*each, strict=True)]

    def edges(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        return [(np.full(len(curve.knots), curve.feature), curve.knots) for curve in self.curves]

    def compiled(self) -> Scorer:
        if not self.curves:
            return self.score
        loops = CompiledNetwork(self.curves, self.members)
        return lambda inputs: self._rounded(loops.mean(inputs.by_feature))


class _Run:
    """One fold's networks, on the features that a small booster finds most useful among its rows."""

    def __init__(self, encoding: Encoding, curves: list[Curve], number: int, size: _Size, settings: Settings) -> None:
        task, fold, effort = encoding.task, encoding.folds[number], EFFORTS[settings.auto.effort]
        gains = encoding.gains[number]
        useful = np.argsort(-gains[[curve.feature for curve in curves]], kind="stable")[: size.features]
        self.curves = [curves[at] for at in np.sort(useful)]
        behind = features_of(self.curves)
        self.columns = np.flatnonzero(np.isin(features_of(curves), behind))
        self.lesson, self.valid = self.lesson_of(fold.fit), expanded(self.curves, fold.valid.matrix)
        self.batch = 128 if len(self.lesson.y) < 10_000 else 256
        self.steps = max(_MIN_STEPS, len(self.lesson.y) // self.batch // 2)
        gates = gains[behind] / (gains[np.unique(behind)].mean() or 1) + 0.03
        start = task.constant_score(task.mean(fold.fit.y, fold.fit.weight))
        repeats = -(-max(effort.networks, 1) // len(encoding.folds))
        self.trainings = [
            Training(task, start, np.sqrt(gates), size.hidden, settings.auto.seed + 100 * number + repeat, size.penalty)
            for repeat in range(repeats)
        ]

    def lesson_of(self, rows: Encoded) -> Lesson:
        some = slice(None, None, len(rows.y) * len(self.columns) // _MAX_CELLS + 1)
        return Lesson(expanded(self.curves, rows.matrix[some]), rows.y[some], rows.weight[some])

    def advance(self) -> np.ndarray:
        """Train on, and score the validation rows."""
        for training in self.trainings:
            stop_if_unwanted()
            training.run(self.lesson, self.steps, self.batch)
        columns = np.arange(len(self.columns))
        return np.asarray(
            np.mean([training.perceptron(columns).layers(self.valid)[-1] for training in self.trainings], axis=0)
        )


def _best_size(encoding: Encoding, settings: Settings) -> Candidate | None:
    """Train the effort's network and, if that seems held back, a larger one. Offer the better."""
    effort = EFFORTS[settings.auto.effort]
    features = encoding.encoder.tree_features
    curves = fit_curves(features, encoding.training.matrix, _PIECES)
    curves = [curve for curve in curves if curve.width and not features[curve.feature].direction]
    if not curves or not encoding.folds:
        return None
    size = _Size(effort.hidden, effort.network_features, effort.network_checks)
    usual, checks = _stopped_early(encoding, curves, size, settings)
    suited = _MIN_ROWS_FOR_LARGER <= len(encoding.training.y) <= effort.larger_network_rows
    if not suited or not _held_back(encoding, usual.scores, checks):
        return usual
    size = _LARGER._replace(
        hidden=max(size.hidden, _LARGER.hidden),
        features=max(size.features, _LARGER.features),
        checks=max(size.checks, _LARGER.checks),
    )
    larger, _ = _stopped_early(encoding, curves, size, settings)
    return min(usual, larger, key=lambda candidate: encoding.validation_loss(candidate.scores))


def _held_back(encoding: Encoding, scores: np.ndarray, checks: int) -> bool:
    """Whether a network is limited by its size and penalties, not by noise: it gains for long, or leaves little."""
    task, rows = encoding.task, encoding.training
    constant = np.broadcast_to(task.constant_score(task.mean(rows.y, rows.weight)), scores.shape)
    return checks >= _MANY_CHECKS or encoding.validation_loss(scores) < _LITTLE * encoding.validation_loss(constant)


def _stopped_early(encoding: Encoding, curves: list[Curve], size: _Size, settings: Settings) -> tuple[Candidate, int]:
    """Train all folds' networks in step and stop them together. Also return the last check at which they gained."""
    runs = [_Run(encoding, curves, number, size, settings) for number in range(len(encoding.folds))]
    least, checks, best, kept = np.inf, 0, np.zeros(0), []
    # Threads gain nothing on matrices this small, and would make the result depend on their number.
    with one_blas_thread():
        for check in progress(range(1, size.checks + 1), "network", total=float("inf")):
            scores = np.concatenate([run.advance() for run in runs], dtype=np.float64)
            scores = squeezed(scores)
            if (loss := encoding.validation_loss(scores)) < least * (1 - _MIN_GAIN):
                least, checks, best, kept = loss, check, scores, [deepcopy(run.trainings) for run in runs]
            elif check - checks >= size.checks // 10:
                break

    def finish() -> Network:
        # With few folds, some rows have been in no network's training, and on a log those are the latest.
        with one_blas_thread():
            for run, trainings in zip(runs, kept, strict=True) if encoding.in_time or len(runs) < 3 else []:
                lesson = run.lesson_of(encoding.training)
                for training in trainings:
                    training.run(lesson, run.steps * -(-checks // 3), run.batch)
        each = zip(runs, kept, strict=True)
        return _pruned(curves, [training.perceptron(run.columns) for run, trainings in each for training in trainings])

    units, fits = " and ".join(map(str, size.hidden)), plural(sum(map(len, kept)), "fit")
    return Candidate(f"a neural network ({units} hidden units, the average of {fits})", best, finish), checks


def _pruned(curves: list[Curve], members: list[Perceptron]) -> Network:
    """The network without the curves that no member reads."""
    behind = features_of(curves)
    read = behind[np.concatenate([member.columns for member in members])]
    place = np.cumsum(np.isin(behind, read)) - 1
    moved = [Perceptron(place[member.columns], member.weights, member.biases) for member in members]
    return Network([curve for curve in curves if curve.feature in read], moved)
