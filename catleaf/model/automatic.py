"""The automatic model: early-stopped boosters, averaged, and blended with each other learner that helps."""

from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, cast

import numpy as np

from catleaf.core.console import progress
from catleaf.core.errors import plural
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import in_threads, side_by_side
from catleaf.features.blocks.plain import Plain
from catleaf.features.encoder import Encoder, Inputs
from catleaf.features.encoding import Encoding, ValidationFold, with_other_folds
from catleaf.learners import Candidate
from catleaf.learners.logistic import Linear
from catleaf.learners.xgboost import Trees
from catleaf.model.blend import LEARNERS, Blend
from catleaf.model.greedy import greedy_weights
from catleaf.prepare.rows import Examples
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import boosting_parameters, constraints, run_xgboost, start_booster

_MAX_ROUNDS = 5000
_CHECK_EVERY = 5
_QUICKER = 2.5
# All the rows bear a few more trees than a fold's do.
_MORE_ROUNDS = 1.1
# A booster that has learnt this share of a partitioned table is not worth growing again on the whole.
_NEARLY_ALL = 0.9
_SMALL_TABLE_ROWS = 10_000
_SHALLOW, _DEEP = 3, 6
# Rounds times the learning rate.
_SHORT_PATH = 6
_TIE = 5e-4
_UNVALIDATED = {"max_depth": 3, "learning_rate": 0.1, "subsample": 1.0, "colsample_bynode": 1.0, "merge_copies": True}
_UNVALIDATED_ROUNDS = 40
_RARE_SHARE = 0.02
_MIN_RARE_ROWS = 200
# The least in the blend. What won in one period of a log may not win in the next.
_BOOSTERS_SHARE, _BOOSTERS_SHARE_ON_A_LOG = 0.15, 0.5


@dataclass
class _Stopped:
    parameters: dict[str, Any]
    rounds: int
    loss: float
    scores: np.ndarray
    boosters: list[Any]


def automatic_blend(examples: Examples, encoding: Encoding, settings: Settings) -> Blend:
    usual = _parameters(encoding, settings)
    if not encoding.folds:
        booster = _refit(examples, encoding, settings, usual | _UNVALIDATED, _UNVALIDATED_ROUNDS, 0)
        summary = f"one booster of {_UNVALIDATED_ROUNDS} small trees (too few rows to validate)"
        return Blend.of(encoding.task, Trees([Ensemble.of(booster, encoding.task.link)]), summary)
    learners = [
        learner for learner in LEARNERS.values() if learner.supports_monotone or not any(encoding.encoder.monotone)
    ]
    jobs = [partial(learner.candidate, encoding, settings) for learner in learners]
    (blend, scores), *offered = side_by_side(
        call, [partial(_boosters, examples, encoding, settings, usual), *jobs], encoding.training.matrix.shape
    )
    blend.validated = _blend_in(list(filter(None, offered)), blend, scores, encoding)
    return cast(Blend, blend)


def _boosters(
    examples: Examples, encoding: Encoding, settings: Settings, usual: dict[str, Any]
) -> tuple[Blend, np.ndarray]:
    """The average of the boosters, and their raw scores on the folds."""
    effort = EFFORTS[settings.auto.effort]
    best = _best_depth(encoding, usual, effort.depths)

    if encoding.training.partitions:
        best, boosters = _on_partitions(encoding, best.parameters)
    else:
        boosters = _with_refits(examples, encoding, settings, best)
    summary = (
        f"average of {plural(len(boosters), 'booster')} (about {best.rounds:,} trees each by early stopping, "
        f"depth {best.parameters['max_depth']}, rate {usual['learning_rate']:.2g})"
    )
    trees = Trees([Ensemble.of(booster, encoding.task.link) for booster in boosters])
    return Blend.of(encoding.task, trees, summary), best.scores


def _best_depth(encoding: Encoding, usual: dict[str, Any], changes: tuple[int, ...]) -> _Stopped:
    """Stop early at each depth, and at a shallow one too if deep trees soon begin to fit noise."""
    tried = [_stop_early(encoding, usual | {"max_depth": usual["max_depth"] + change}) for change in changes]
    best = min(tried, key=lambda stopped: stopped.loss)
    # What is noise in a sample may be a pattern in the whole table.
    if encoding.training.count > len(encoding.training.y):
        return best
    # Few rounds also make this trial cheap. Shallow trees are quicker to score, so they win a tie.
    if usual["max_depth"] == _DEEP and best.rounds * usual["learning_rate"] < _SHORT_PATH:
        shallow = _stop_early(encoding, usual | {"max_depth": _SHALLOW})
        return shallow if shallow.loss <= best.loss * (1 + _TIE) else best
    return best


def _with_refits(examples: Examples, encoding: Encoding, settings: Settings, best: _Stopped) -> list[Any]:
    effort = EFFORTS[settings.auto.effort]
    # In time, the folds' models lack the latest rows, which matter most.
    boosters = [] if encoding.in_time else best.boosters
    # Averaging mostly cancels the noise of cross-fitting, so it pays where many features are statistics.
    statistics = encoding.encoder.statistics
    noisy = len(statistics.fitted) / (len(encoding.encoder.tree_features) - statistics.counts * len(statistics.keys))
    wanted = round((0.5 + 1.5 * noisy) * min(effort.boosters, effort.booster_rows / len(examples)))
    draws = range(max(1 if boosters else 2, wanted - len(boosters)))
    refit = partial(_refit, examples, encoding, settings, best.parameters, round(best.rounds * _MORE_ROUNDS))
    return boosters + list(side_by_side(refit, draws, encoding.training.matrix.shape))


def _on_partitions(encoding: Encoding, parameters: dict[str, Any]) -> tuple[_Stopped, list[Any]]:
    """Grow the boosters on all the rows of which the encoding holds a sample, with the parameters that it chose."""
    (fold,), task, everywhere = encoding.folds, encoding.task, encoding.training.partitions
    assert everywhere and fold.fit.partitions
    # Every worker scores all the validation rows, and so all stop at one round. They need no statistics for that.
    valid, encoder = fold.valid, Encoder("auto", [Plain([], encoding.encoder.tree_features)])
    best = fold.fit.partitions.boosted(
        lambda own: _stop_early(Encoding(task, encoder, own, [ValidationFold(own, valid, None)]), parameters)
    )
    if not encoding.in_time and fold.fit.count >= _NEARLY_ALL * everywhere.rows:
        return best, best.boosters
    rounds, seeded = round(best.rounds * _MORE_ROUNDS), parameters | {"seed": parameters["seed"] + 100}
    refitted = everywhere.boosted(
        lambda own: run_xgboost(seeded, own.for_trees(encoder), task.fitted(own.y), own.weight, rounds)
    )
    return best, [refitted, *([] if encoding.in_time else best.boosters)]


def quick_blend(encoding: Encoding, settings: Settings) -> Blend:
    """The average of the folds' early-stopped boosters, at a small part of the automatic model's cost.

    Under the leaf method they are grown as `gb` says. Otherwise a linear model may join them.
    """
    task, candidates = encoding.task, []
    if encoding.encoder.method == "leaf":
        parameters = boosting_parameters(settings.gb, task) | task.objective | constraints(encoding.encoder.monotone)
        best = _stop_early(encoding, parameters, settings.gb.n_estimators)
    else:
        parameters = _parameters(encoding, settings)
        best = _stop_early(encoding, parameters | {"learning_rate": _QUICKER * parameters["learning_rate"]})
        candidates = list(filter(None, [Linear.candidate(encoding, settings)]))
    summary = f"{plural(len(best.boosters), 'booster')} of {best.rounds:,} trees"
    blend = Blend.of(task, Trees([Ensemble.of(booster, task.link) for booster in best.boosters]), summary)
    blend.validated = _blend_in(candidates, blend, best.scores, encoding)
    return blend


def _parameters(encoding: Encoding, settings: Settings) -> dict[str, Any]:
    rows, task = encoding.training, encoding.task
    hessian, small = task.typical_hessian(task.mean(rows.y, rows.weight)), rows.count < _SMALL_TABLE_ROWS
    return {
        **task.objective,
        # More rows need more trees, and bear longer steps.
        "learning_rate": EFFORTS[settings.auto.effort].learning_rate
        * float(np.clip((rows.count / _SMALL_TABLE_ROWS) ** 0.2, 1, 2.5)),
        "max_depth": 4 if small else _DEEP,
        "max_bin": 64 if small else 256,
        # A share of the table's summed Hessian, so that rare positives can still be split off.
        "min_child_weight": float(np.clip(rows.weight.sum() * hessian / 500, 0.1, 5)),
        "reg_lambda": 2,
        "subsample": 0.8,
        "colsample_bynode": float(np.clip(2.5 / len(encoding.encoder.tree_features) ** 0.5, 0.2, 1)),
        **constraints(encoding.encoder.monotone),
        "device": settings.gb.device,
        "seed": settings.auto.seed,
        **({"max_bin": 512, "bins_by_outcome": True} if task.name == "binary" and _is_rare(rows.y) else {}),
        # On a small table, threads do more for separate boosters than within one. xgboost keeps one
        # random generator for each thread, so boosters that share threads must seed it at every round.
        **({"nthread": 1, "seed_per_iteration": True} if small else {}),
    }


def _is_rare(y: np.ndarray) -> bool:
    """Whether one outcome is rare enough for bins of its own.

    A rare outcome may fill a tail that is narrower than one bin. Bins need enough of its rows to follow.
    """
    return bool(_MIN_RARE_ROWS <= np.bincount(y, minlength=2).min() < _RARE_SHARE * len(y))


def _stop_early(encoding: Encoding, parameters: dict[str, Any], most_rounds: int = _MAX_ROUNDS) -> _Stopped:
    """Grow all folds' boosters in step and stop them together, which is steadier than by each fold's few rows."""
    folds = encoding.folds
    runs = [_Run(encoding, fold, parameters | {"seed": parameters["seed"] + at}) for at, fold in enumerate(folds)]
    best = _Stopped(parameters, 0, np.inf, np.zeros(0), [])
    patience = max(4 * _CHECK_EVERY, 1.5 / parameters["learning_rate"])
    checks = [*range(_CHECK_EVERY, most_rounds, _CHECK_EVERY), most_rounds]
    for rounds in progress(checks, "early stopping", total=float("inf")):
        scores = np.concatenate(list(in_threads(partial(_Run.grow, rounds=rounds), runs, "nthread" in parameters)))
        if (loss := encoding.validation_loss(scores)) < best.loss * (1 - 1e-4) - 1e-6:
            best = _Stopped(parameters, rounds, loss, scores, [])
        elif rounds - best.rounds >= patience:
            break
    best.boosters = [run.booster[: best.rounds] for run in runs]
    return best


class _Run:
    def __init__(self, encoding: Encoding, fold: ValidationFold, parameters: dict[str, Any]) -> None:
        import xgboost

        encoder, y = encoding.encoder, encoding.task.fitted(fold.fit.y)
        self.booster, self.fit = start_booster(parameters, fold.fit.for_trees(encoder), y, fold.fit.weight)
        self.valid = xgboost.DMatrix(fold.valid.for_trees(encoder))
        self.rounds = 0

    def grow(self, rounds: int) -> np.ndarray:
        for step in range(self.rounds, rounds):
            self.booster.update(self.fit, step)
        self.rounds = rounds
        return np.asarray(self.booster.predict(self.valid, output_margin=True), np.float64)


def _refit(
    examples: Examples,
    encoding: Encoding,
    settings: Settings,
    parameters: dict[str, Any],
    rounds: int,
    draw: int,
) -> Any:
    """Train a booster on all rows.

    Each further booster gets other folds, since much of a booster's error is their noise.
    """
    encoder, rows = encoding.encoder, encoding.training
    if draw and encoder.statistics.keys and not encoding.in_time:
        _, rows = encoder.fit(examples, with_other_folds(settings, 100 + draw))
    seeded = parameters | {"seed": parameters["seed"] + 100 + draw}
    return run_xgboost(seeded, rows.for_trees(encoder), encoding.task.fitted(rows.y), rows.weight, rounds)


def _blend_in(candidates: list[Candidate], blend: Blend, boosted: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Give each candidate the share that validates best. From the boosters' scores on the folds, return the blend's."""
    scores = [boosted, *(candidate.scores for candidate in candidates)]
    least = _BOOSTERS_SHARE_ON_A_LOG if encoding.in_time else _BOOSTERS_SHARE
    weights = greedy_weights(
        scores, [0, *(candidate.worth_keeping for candidate in candidates)], encoding.validation_loss, least
    )
    kept = [(candidate, weight) for candidate, weight in zip(candidates, weights[1:], strict=True) if weight]
    blend.learners += side_by_side(call, [candidate.finish for candidate, _ in kept], encoding.training.matrix.shape)
    blend.weights = [weight for weight in weights if weight]
    if kept:
        blend.summary += ", blended with " + " and ".join(
            f"{weight:.0%} of {candidate.summary}" for candidate, weight in kept
        )
    if idle := [candidate.summary for candidate, weight in zip(candidates, weights[1:], strict=True) if not weight]:
        blend.summary += f"; {' and '.join(idle)} did not help"
    mixed = np.asarray(sum(weight * score for weight, score in zip(weights, scores, strict=True)))
    # Sparse indicators, for one, err toward the common label on new rows, and should not move the trees' mean.
    blend.offset = _shift_to_mean(encoding.task, mixed, boosted) if kept else 0.0
    validated = np.asarray(mixed + blend.offset)
    if kept and encoding.in_time:
        # The finished learners have learnt the latest rows too, and so stand at another level than those validated.
        latest = Inputs(encoding.encoder, encoding.folds[0].valid.matrix)
        latest_scores = [learner.score(latest) for learner in blend.learners]
        blend.offset = _shift_to_mean(encoding.task, np.tensordot(blend.weights, latest_scores, 1), latest_scores[0])
    return validated


def _shift_to_mean(task: Task, scores: np.ndarray, reference: np.ndarray) -> float:
    """What to add to raw scores so that their mean prediction is that of `reference`."""
    from scipy.optimize import brentq

    if task.width > 1:
        return 0.0
    wanted = task.predictions(reference).mean()
    return float(brentq(lambda shift: task.predictions(scores + shift).mean() - wanted, -50, 50, xtol=1e-4))
