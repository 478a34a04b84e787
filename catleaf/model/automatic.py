"""The automatic model: early-stopped boosters, averaged, and blended with a linear model if that helps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from catleaf.features.encoder import Encoder
from catleaf.features.encoding import Encoding, Trial
from catleaf.features.sampling import kept_rows
from catleaf.learners.logistic import LinearFit
from catleaf.model.blend import Predictor, tree_inputs
from catleaf.prepare.rows import Examples
from catleaf.runtime.console import progress
from catleaf.runtime.errors import plural
from catleaf.runtime.threads import in_threads
from catleaf.settings.effort import EFFORTS
from catleaf.settings.sections import Settings
from catleaf.solver.penalty import validation_loss
from catleaf.trees.ensemble import Ensemble, to_probability
from catleaf.trees.grow import run_xgboost, start_booster

_MAX_ROUNDS = 5000
_CHECK_EVERY = 5
_SMALL_TABLE_ROWS = 10_000
_UNVALIDATED = {"max_depth": 3, "learning_rate": 0.1, "subsample": 1.0, "colsample_bynode": 1.0}
_UNVALIDATED_ROUNDS = 40
T = TypeVar("T")


@dataclass
class _Stopped:
    parameters: dict[str, Any]
    rounds: int
    loss: float
    scores: np.ndarray
    boosters: list[Any]


def fit_auto(examples: Examples, encoding: Encoding, settings: Settings) -> Predictor:
    effort, trials = EFFORTS[settings.auto.effort], encoding.trials
    usual = _parameters(encoding, settings)
    if not trials:
        booster = _refit(examples, encoding, settings, usual | _UNVALIDATED, _UNVALIDATED_ROUNDS, 0)
        return Predictor(
            f"one booster of {_UNVALIDATED_ROUNDS} small trees (too few rows to validate)",
            [Ensemble.of(booster, "logit")],
        )
    tried = [_stop_early(encoding, usual | {"max_depth": usual["max_depth"] + change}) for change in effort.depths]
    best = min(tried, key=lambda one: one.loss)

    # In time, the trials' models lack the latest rows, which matter most.
    boosters = [] if examples.split_by == "time" else best.boosters
    # Averaging mostly cancels the noise of cross-fitting, so it pays where many features are statistics.
    layout = encoding.encoder.layout
    noisy = len(layout.keys) / (len(layout.keys) + len(layout.plain) + len(layout.flags))
    wanted = round((0.5 + 1.5 * noisy) * min(effort.boosters, effort.booster_rows / len(examples)))
    rounds = round(best.rounds * 1.1)  # a quarter more rows bear a few more trees
    draws = range(max(1, wanted - len(boosters)))
    boosters += _each(lambda draw: _refit(examples, encoding, settings, best.parameters, rounds, draw), draws, usual)
    summary = (
        f"average of {plural(len(boosters), 'booster')} (about {best.rounds:,} trees each by early stopping, "
        f"depth {best.parameters['max_depth']}, rate {usual['learning_rate']:.2g})"
    )
    predictor = Predictor(summary, [Ensemble.of(booster, "logit") for booster in boosters])
    _blend_with_linear(predictor, encoding, best.scores)
    return predictor


def _parameters(encoding: Encoding, settings: Settings) -> dict[str, Any]:
    rows = encoding.training
    rate, small = rows.base_rate, len(rows.y) < _SMALL_TABLE_ROWS
    features = sum(feature.kind != "level" for feature in encoding.encoder.features)
    return {
        "objective": "binary:logistic",
        # More rows need more trees, and bear longer steps.
        "learning_rate": EFFORTS[settings.auto.effort].learning_rate
        * float(np.clip((len(rows.y) / _SMALL_TABLE_ROWS) ** 0.2, 1, 2.5)),
        "max_depth": 4 if small else 6,
        "max_bin": 64 if small else 256,
        # A share of the table's whole curvature, so that rare positives can still be split off.
        "min_child_weight": float(np.clip(rows.weight.sum() * rate * (1 - rate) / 500, 0.1, 5)),
        "reg_lambda": 2,
        "subsample": 0.8,
        "colsample_bynode": float(np.clip(2.5 / features**0.5, 0.2, 1)),
        "device": settings.gb.device,
        "seed": settings.auto.seed,
        # On a small table, threads do more for separate boosters than within one. xgboost keeps one
        # random generator for each thread, so boosters that share threads must seed it at every round.
        **({"nthread": 1, "seed_per_iteration": True} if small else {}),
    }


def _each(job: Callable[[Any], T], items: Sequence[Any], parameters: dict[str, Any]) -> list[T]:
    return list(in_threads(job, items, "nthread" in parameters and len(items) > 1))


def _stop_early(encoding: Encoding, parameters: dict[str, Any]) -> _Stopped:
    """All trials grow in step and stop together, which is steadier than each stopping on its own few rows."""
    trials = encoding.trials
    runs = [
        _Run(encoding.encoder, trial, parameters | {"seed": parameters["seed"] + at}) for at, trial in enumerate(trials)
    ]
    best = _Stopped(parameters, 0, np.inf, np.zeros(0), [])
    patience = max(4 * _CHECK_EVERY, 1.5 / parameters["learning_rate"])
    for rounds in progress(range(_CHECK_EVERY, _MAX_ROUNDS + 1, _CHECK_EVERY), "early stopping", total=float("inf")):
        scores = np.concatenate(_each(_Run.grow, runs, parameters))
        if (loss := validation_loss(scores, trials)) < best.loss * (1 - 1e-4) - 1e-6:
            best = _Stopped(parameters, rounds, loss, scores, [])
        elif rounds - best.rounds >= patience:
            break
    best.boosters = [run.booster[: best.rounds] for run in runs]
    return best


class _Run:
    def __init__(self, encoder: Encoder, trial: Trial, parameters: dict[str, Any]) -> None:
        import xgboost

        self.booster, self.fit = start_booster(
            parameters, tree_inputs(encoder, trial.fit.matrix), trial.fit.y, trial.fit.weight
        )
        self.valid = xgboost.DMatrix(tree_inputs(encoder, trial.valid.matrix))
        self.rounds = 0

    def grow(self) -> np.ndarray:
        for step in range(self.rounds, self.rounds + _CHECK_EVERY):
            self.booster.update(self.fit, step)
        self.rounds += _CHECK_EVERY
        return np.asarray(self.booster.predict(self.valid, output_margin=True), np.float64)


def _refit(
    examples: Examples,
    encoding: Encoding,
    settings: Settings,
    parameters: dict[str, Any],
    rounds: int,
    draw: int,
) -> Any:
    """On all rows. Each further booster gets other folds, since much of a booster's error is their noise."""
    encoder, matrix = encoding.encoder, encoding.training.matrix
    if draw and encoder.layout.keys:
        loo = settings.loo.model_copy(update={"seed": settings.loo.seed + 100 + draw})
        _, matrix = Encoder.fit(encoder.method, encoder.layout, examples, loo, kept_rows(examples, settings))
    seeded = parameters | {"seed": parameters["seed"] + 100 + draw}
    return run_xgboost(seeded, tree_inputs(encoder, matrix), encoding.training.y, encoding.training.weight, rounds)


def _blend_with_linear(predictor: Predictor, encoding: Encoding, tree_scores: np.ndarray) -> None:
    linear = LinearFit(encoding, ("number", "level"))
    if not linear.terms:
        return
    choice = linear.validate()
    scores = linear.validation_scores(choice)
    shares = np.arange(10) / 10
    losses = [validation_loss(share * scores + (1 - share) * tree_scores, encoding.trials) for share in shares]
    share = float(shares[np.argmin(losses)])
    if share:
        # Sparse indicators err toward the common label on new rows, and should not move the trees' mean.
        shift = _shift_to_mean(share * scores + (1 - share) * tree_scores, tree_scores)
        predictor.linear, predictor.linear_share = linear.finish(choice.c, choice.solutions[0], tolerance=1e-3), share
        predictor.linear.coefficients[-1] += shift / share
        predictor.summary += (
            f", blended with {share:.0%} of a logistic regression on the raw indicators (C={choice.c:g})"
        )
    else:
        predictor.summary += "; a logistic regression on the raw indicators did not help"


def _shift_to_mean(scores: np.ndarray, reference: np.ndarray) -> float:
    """What to add to log odds so that their mean probability is that of `reference`."""
    from scipy.optimize import brentq

    wanted = to_probability(reference, "logit").mean()
    return float(brentq(lambda shift: to_probability(scores + shift, "logit").mean() - wanted, -50, 50, xtol=1e-4))
