"""Encoding and training together: for the final model, and again inside folds."""

from dataclasses import dataclass

import numpy as np

from catleaf.features.encoding import Encoding, encode
from catleaf.model.fitted import Model, probabilities
from catleaf.model.train import train
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.rows import Examples
from catleaf.prepare.split import Fold, validation_folds
from catleaf.runtime.console import log, progress, quiet
from catleaf.runtime.errors import warn
from catleaf.settings.sections import Settings
from catleaf.tasks.auc import above_each_score, auc

MODEL_SECTIONS = ("split", "prepare", "encode", "gb", "loo", "auto", "train")


@dataclass
class Scored:
    """Labelled rows with probabilities from models that had not seen them."""

    records: np.ndarray
    y: np.ndarray
    probability: np.ndarray
    # Which model scored the row, and which rows are not independent of one another.
    fold: np.ndarray
    cluster: np.ndarray | None

    @classmethod
    def of(cls, examples: Examples, probability: np.ndarray) -> "Scored":
        cluster = examples.rows.group if examples.split_by == "group" else None
        return cls(examples.records, examples.y, probability, np.zeros(len(examples), np.int8), cluster)

    @classmethod
    def joined(cls, folds: list["Scored"], one_model: bool = False) -> "Scored":
        records, y, probability = (
            np.concatenate([getattr(one, name) for one in folds]) for name in ("records", "y", "probability")
        )
        numbers = np.zeros(len(folds), np.int8) if one_model else np.arange(len(folds), dtype=np.int8)
        fold = np.repeat(numbers, [len(one.y) for one in folds])
        clusters = [one.cluster for one in folds if one.cluster is not None]
        return cls(records, y, probability, fold, np.concatenate(clusters) if clusters else None)


def fit_model(preparation: Preparation, examples: Examples, encoding: Encoding, settings: Settings) -> Model:
    predictor, encoder, rows = train(examples, encoding, settings), encoding.encoder, encoding.training
    return Model(
        saved_settings(settings),
        preparation,
        encoder,
        predictor,
        examples.base_rate,
        _threshold(examples, settings),
        auc(rows.y, predictor.score(encoder, rows.matrix)),
    )


def saved_settings(settings: Settings) -> Settings:
    return Settings.model_construct(**{name: getattr(settings, name) for name in MODEL_SECTIONS})


def out_of_fold(examples: Examples, settings: Settings, parts: list[Fold]) -> Scored:
    """Score each part's validation rows, having refitted every step that sees labels without them."""
    scored = []
    for fit_rows, valid_rows in progress(parts, "validating", unit="fold"):
        fit, valid = examples.take(fit_rows), examples.take(valid_rows)
        with quiet():
            encoding = encode(fit, settings)
            scored.append(Scored.of(valid, probabilities(encoding.encoder, train(fit, encoding, settings), valid.rows)))
    return Scored.joined(scored)


def _threshold(examples: Examples, settings: Settings) -> float:
    goal = settings.train.threshold
    if isinstance(goal, float):
        return goal
    parts = validation_folds(examples, settings.split.seed)
    if not parts:
        warn(f"There are too few rows to choose the threshold for {goal}, so it stays at 0.5.")
        return 0.5
    scored = out_of_fold(examples, settings, parts)
    weight = np.concatenate([examples.weight[valid] for _, valid in parts])
    threshold = best_threshold(scored.y, scored.probability, weight, goal)
    log.info("threshold %.4f, the best for %s on training rows held out in folds", threshold, goal)
    return threshold


def best_threshold(y: np.ndarray, probability: np.ndarray, weight: np.ndarray, goal: str) -> float:
    values, *counts = above_each_score(y, probability, weight)
    hits, alarms = (np.append(0, count) for count in counts)
    merit = hits - alarms if goal == "accuracy" else hits / np.maximum(hits + alarms + hits[-1], 1e-300)
    edges = np.concatenate([[1.0], values, [0.0]])
    best = int(merit.argmax())
    return float((edges[best] + edges[best + 1]) / 2)
