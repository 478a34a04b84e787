"""The train step, and encoding and training again inside folds."""

from dataclasses import replace

import numpy as np

from catleaf.features.encoder import Inputs
from catleaf.features.encoding import Encoding, Trial, encode
from catleaf.features.text.choice import without_unread_text
from catleaf.model.automatic import automatic_blend
from catleaf.model.blend import LEARNERS, Blend
from catleaf.model.fitted import Model, scored_rows
from catleaf.model.spread import Spread
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.rows import Examples
from catleaf.prepare.split import Fold, divided, validation_folds
from catleaf.runtime.console import log, progress, quiet
from catleaf.runtime.errors import warn
from catleaf.settings.sections import Settings
from catleaf.tasks import Scored
from catleaf.tasks.binary import BINARY


def fit_model(preparation: Preparation, examples: Examples, encoding: Encoding, settings: Settings) -> Model:
    blend, threshold = fit_blend(examples, encoding, settings), _threshold(examples.inside, settings)
    train_auc = examples.task.auc(
        encoding.training.y,
        blend.predictions(encoding.inputs) if examples.task.width > 1 else blend.score(encoding.inputs),
    )
    preparation = replace(preparation, preparer=without_unread_text(preparation.preparer, examples, encoding.encoder))
    return Model(
        settings.of_model,
        preparation.only({one.name for one in encoding.encoder.past.features}),
        encoding.encoder,
        blend,
        examples.base_rate,
        threshold,
        train_auc,
    )


def fit_blend(examples: Examples, encoding: Encoding, settings: Settings) -> Blend:
    if settings.model in LEARNERS:
        blend = Blend.of(encoding.task, *LEARNERS[settings.model].fit(encoding, settings))
        if encoding.task.name == "regression" and encoding.trials:
            blend.spread = Spread.fit(
                encoding, np.concatenate([_held_out(encoding, one, settings) for one in encoding.trials])
            )
    else:
        blend = automatic_blend(examples, encoding, settings)
    log.info("%s", blend.summary)
    return blend


def _held_out(encoding: Encoding, trial: Trial, settings: Settings) -> np.ndarray:
    """The predictions for a trial's validation rows, by the learner fitted on its other rows."""
    leaves = encoding.encoder.leaves
    encoder = replace(encoding.encoder, leaves=leaves and replace(leaves, trees=trial.trees))
    own = replace(encoding, encoder=encoder, training=trial.fit, trials=[trial])
    with quiet():
        blend = Blend.of(own.task, *LEARNERS[settings.model].fit(own, settings))
    return blend.predictions(Inputs(encoder, trial.valid.matrix, trial.valid.leaves))


def refitted(fit: Examples, valid: Examples, settings: Settings) -> Scored:
    """Score `valid`, having fitted every step that sees labels on `fit` alone."""
    with quiet():
        encoding = encode(fit, settings)
        return scored_rows(encoding.encoder, fit_blend(fit, encoding, settings), valid)


def out_of_fold(examples: Examples, settings: Settings, folds: list[Fold]) -> Scored:
    bar = progress(folds, "validating", unit="fold")
    return Scored.joined([refitted(*divided(examples, fold), settings) for fold in bar])


def _threshold(examples: Examples, settings: Settings) -> float:
    goal = settings.train.threshold
    if isinstance(goal, float):
        return goal
    folds = validation_folds(examples, settings.split.seed)
    if not folds:
        warn(f"There are too few rows to choose the threshold for {goal}, so it stays at 0.5.")
        return 0.5
    weight = np.concatenate([examples.weight[valid] for _, valid in folds])
    threshold = BINARY.best_threshold(out_of_fold(examples, settings, folds), weight, goal)
    log.info("threshold %.4f, the best for %s on training rows held out in folds", threshold, goal)
    return threshold
