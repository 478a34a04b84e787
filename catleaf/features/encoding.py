"""The encode step: an encoder, the training rows' features, and trials for the model's own choices."""

from dataclasses import dataclass

import numpy as np

from catleaf.features.automatic import auto_layout
from catleaf.features.encoder import Encoder
from catleaf.features.keys import Layout, plain_layout, statistics_layout
from catleaf.features.sampling import kept_rows
from catleaf.features.schemes import CrossFit
from catleaf.features.statistic import warn_if_greedy
from catleaf.prepare.rows import Examples
from catleaf.prepare.split import validation_folds
from catleaf.runtime.console import log, quiet
from catleaf.runtime.errors import CatleafError, plural
from catleaf.settings.sections import Boosting, Settings
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import boost


@dataclass
class Encoded:
    matrix: np.ndarray
    leaves: np.ndarray | None
    y: np.ndarray
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "Encoded":
        leaves = None if self.leaves is None else self.leaves[rows]
        return Encoded(self.matrix[rows], leaves, self.y[rows], self.weight[rows])

    @property
    def base_rate(self) -> float:
        return float(np.average(self.y, weights=self.weight))


@dataclass
class Trial:
    """The encoder fitted again without some training rows, which so become honest validation rows.

    Validating on the main encoding would not do: its trees and its statistics have seen every label.
    """

    fit: Encoded
    valid: Encoded
    trees: Ensemble | None


@dataclass
class Encoding:
    encoder: Encoder
    training: Encoded
    trials: list[Trial]


def encode(examples: Examples, settings: Settings, with_trials: bool = True) -> Encoding:
    layout = choose_layout(examples, settings)
    encoder, training = _fit(layout, examples, settings)
    trials = []
    for number, (fit_rows, valid_rows) in enumerate(
        validation_folds(examples, settings.loo.seed) if with_trials else []
    ):
        with quiet():
            partial, fit = _fit(layout, examples.take(fit_rows), trial_settings(settings, number))
        valid = _kept(examples.take(valid_rows), settings)
        trials.append(Trial(fit, _encoded(partial, partial.transform(valid.rows), valid), partial.trees))
    report_encoder(encoder, examples, settings)
    # Down-sampling can leave a small trial nothing to validate on.
    return Encoding(encoder, training, [trial for trial in trials if len(trial.valid.y)])


def trial_settings(settings: Settings, number: int) -> Settings:
    """Other folds for the statistics give other noise, which an average of the trials' models cancels."""
    return settings.model_copy(update={"loo": settings.loo.model_copy(update={"seed": settings.loo.seed + number + 1})})


def choose_layout(examples: Examples, settings: Settings) -> Layout:
    method = settings.encode.method
    if method == "auto":
        layout = auto_layout(examples, settings)
    else:
        layout = statistics_layout(examples.rows, settings) if method == "loo" else plain_layout(examples.rows)
        if not layout.keys and not layout.plain:
            raise CatleafError(f"encode.method={method} finds no column to learn from. Drop fewer, or use auto.")
    if layout.keys:
        warn_if_greedy(settings.loo)
    return layout


def _fit(layout: Layout, examples: Examples, settings: Settings) -> tuple[Encoder, Encoded]:
    encoder, matrix = Encoder.fit(settings.encode.method, layout, examples, settings.loo, kept_rows(examples, settings))
    kept = _kept(examples, settings)
    if encoder.method == "leaf":
        encoder.trees = boost(matrix, kept.y, kept.weight, settings.gb)
    return encoder, _encoded(encoder, matrix, kept)


def _kept(examples: Examples, settings: Settings) -> Examples:
    return examples if (rows := kept_rows(examples, settings)) is None else examples.take(rows)


def _encoded(encoder: Encoder, matrix: np.ndarray, examples: Examples) -> Encoded:
    return Encoded(matrix, encoder.trees.leaves(matrix) if encoder.trees else None, examples.y, examples.weight)


def report_encoder(encoder: Encoder, examples: Examples, settings: Settings) -> None:
    for line in (_summary(encoder, examples, settings), *encoder.decisions):
        log.info("%s", line)


def _summary(encoder: Encoder, examples: Examples, settings: Settings) -> str:
    features = plural(sum(feature.kind != "level" for feature in encoder.features), "feature")
    if encoder.trees:
        return (
            f"leaf: {encoder.trees.leaf_counts.sum():,} leaves over {features}, from {describe_boosting(settings.gb)}"
        )
    if not encoder.statistics:
        return f"{encoder.method}: {features}, no target statistics"
    loo = settings.loo
    return (
        f"{encoder.method}: {features}, with statistics on {plural(len(encoder.statistics), 'key')} "
        f"(scheme {CrossFit(examples, loo).scheme}, {loo.folds} folds, "
        f"{f'encoder {loo.encoder}' if loo.encoder else f'smoothing {loo.smoothing}'})"
    )


def describe_boosting(gb: Boosting) -> str:
    limits = [
        f"{name} {value}" for name, value in (("max_leaves", gb.max_leaves), ("max_depth", gb.max_depth)) if value
    ]
    return f"{gb.n_estimators} {gb.engine} trees ({', '.join(limits)}, learning_rate {gb.learning_rate})"
