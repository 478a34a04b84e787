"""The train step, and encoding and training again inside folds."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from operator import call

import numpy as np

from catleaf.core.console import log, progress, quiet
from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import side_by_side
from catleaf.features.encoder import Inputs
from catleaf.features.encoding import Encoding, ValidationFold, encode, for_new_entities
from catleaf.features.objective import require_two_outcomes
from catleaf.features.sampling import corrected
from catleaf.model.automatic import automatic_blend, quick_blend
from catleaf.model.blend import LEARNERS, Blend
from catleaf.model.conformal import ConformalIntervals, bounds_of
from catleaf.model.fitted import Model, scored_rows
from catleaf.model.preparation import Preparation
from catleaf.model.profiling import column_shares, profiled
from catleaf.model.threshold import choose_threshold
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Examples
from catleaf.tasks import Scored, Task
from catleaf.tasks.regression import POWERS, Regression
from catleaf.validation.split import Fold, divided

# On a large table, the learner behind the profile's scores has this many rows, or an eighth of them.
_SIBLING_ROWS = 50_000
# With so many, a learner's scores on its own rows are spread as those on new rows are.
_ROWS_FOR_EACH_WEIGHT = 4
_SCORED_ROWS = 20_000


def fit_model(
    preparation: Preparation, examples: Examples, encoding: Encoding, settings: Settings, rows: int | None = None
) -> Model:
    """Fit the learners on the examples, or on the partitions of all the `rows` if those are a sample."""
    encoding = encoding.with_task(_learner_task(encoding.task, settings), settings)
    blend = fit_blend(examples, encoding, settings)
    threshold, threshold_rows = choose_threshold(
        settings.train.threshold, encoding, lambda: _validated(blend, encoding, settings)
    )
    model = Model(
        settings.of_model,
        preparation.for_encoder(encoding.encoder),
        encoding.encoder,
        blend,
        examples.base_rate,
        threshold,
        _train_auc(blend, encoding),
        threshold_rows=threshold_rows,
    )
    return _with_profile(model, preparation.preparer, examples, encoding, settings, rows or len(examples))


def _learner_task(task: Task, settings: Settings) -> Task:
    """Check the settings under `train` against the encoding's task, and give it an objective that the learner fits."""
    if settings.train.threshold != 0.5:
        require_two_outcomes(task, "train.threshold (--threshold)", 0.5)
    learner = LEARNERS.get(settings.model)
    squared = learner and learner.squared_error_only and settings.gb.objective not in POWERS
    if squared and isinstance(task, Regression) and task.deviance != "squared":
        log.info("train.model=%s is fitted by squared error all the same", settings.model)
        return task.with_deviance("squared")
    return task


def _with_profile(
    model: Model, coder: Preparer, examples: Examples, encoding: Encoding, settings: Settings, rows: int
) -> Model:
    """Add the drift profile.

    Its scores must be like those of new rows. If the learner may know its own rows by heart, a sibling is fitted.
    """
    if not encoding.folds:
        return replace(model, column_shares=column_shares(model, examples, encoding.training.matrix))
    if model.blend.validated is not None:
        y, _ = encoding.observed_labels
        return profiled(model, coder, examples, encoding, y, _validated(model.blend, encoding, settings), rows)
    if _ROWS_FOR_EACH_WEIGHT * model.blend.learners[0].weight_count <= rows * encoding.encoder.kept_negatives:
        some = np.random.RandomState(0).permutation(len(encoding.training.y))[:_SCORED_ROWS]
        predicted = model.blend.predictions(Inputs(encoding.encoder, encoding.training.matrix[some]))
        return profiled(
            model, coder, examples, encoding, encoding.encoder.observed(encoding.training)[0][some], predicted, rows
        )
    fold = encoding.folds[0]
    if (count := len(fold.fit.y)) > (most := max(_SIBLING_ROWS, rows // 8)):
        fold = replace(fold, fit=fold.fit.take(np.sort(np.random.RandomState(0).permutation(count)[:most])))
    return profiled(
        model,
        coder,
        examples,
        encoding,
        encoding.encoder.observed(fold.valid)[0],
        _held_out(encoding, fold, settings),
        rows,
    )


def _train_auc(blend: Blend, encoding: Encoding) -> float:
    task, (y, weight) = encoding.task, encoding.encoder.observed(encoding.training)
    score = (
        blend.predictions(encoding.inputs) if task.width > 1 or encoding.encoder.level else blend.score(encoding.inputs)
    )
    if weight.min() == weight.max():
        return task.auc(y, score)
    return Scored(task, np.arange(len(y)), y, score, np.zeros(len(y), np.int8), None, weight=weight).auc.value


def fit_blend(examples: Examples, encoding: Encoding, settings: Settings) -> Blend:
    if settings.model in LEARNERS:
        if any(encoding.encoder.monotone) and not LEARNERS[settings.model].supports_monotone:
            raise CatleafError(
                f"train.model={settings.model} cannot keep a column increasing or decreasing. Use another."
            )
        blend = Blend.of(encoding.task, *LEARNERS[settings.model].fit(encoding, settings))
    else:
        blend = automatic_blend(examples, encoding, settings)
    if encoding.task.name == "regression":
        blend.bounds = bounds_of(examples.y)
        if encoding.folds:
            blend.intervals = ConformalIntervals.fit(encoding, _validated(blend, encoding, settings), blend.bounds)
    if encoding.encoder.newcomer:
        with quiet():
            _add_newcomers(blend, examples, encoding, settings)
    log.info("%s", blend.summary)
    return blend


def _add_newcomers(blend: Blend, examples: Examples, encoding: Encoding, settings: Settings) -> None:
    """Give the blend a small second one for new entities, fitted with every entity hidden and held out whole.

    Learners that know the entities lean on them, and on whatever else tells them apart, so they are too sure of a new
    one. Hiding the entity in some of their own rows would cost accuracy on the known ones.
    """
    anonymous = for_new_entities(encoding, examples, settings)
    if not anonymous.folds:
        return
    # A linear model on leaves is a sum of trees too.
    if settings.model not in LEARNERS or (encoding.encoder.leaves and settings.model == "logistic"):
        blend.newcomers = quick_blend(anonymous, settings)
    else:
        blend.newcomers = Blend.of(encoding.task, *LEARNERS[settings.model].fit(anonymous, settings))
    blend.summary += f"; for a new {quote(examples.rows.entity_name)}, {blend.newcomers.summary}"
    if blend.intervals:
        blend.intervals = blend.intervals.with_newcomers(anonymous, _validated(blend.newcomers, anonymous, settings))


def _validated(blend: Blend, encoding: Encoding, settings: Settings) -> np.ndarray:
    """The predictions for the folds' validation rows, end to end."""
    if blend.validated is None:
        return np.concatenate([_held_out(encoding, fold, settings) for fold in encoding.folds])
    predicted, kept = blend.task.predictions(blend.validated), encoding.encoder.kept_negatives
    valid = Inputs(encoding.encoder, np.concatenate([fold.valid.matrix for fold in encoding.folds]))
    return blend.finished(corrected(predicted, kept) if kept < 1 else predicted, valid)


def _held_out(encoding: Encoding, fold: ValidationFold, settings: Settings) -> np.ndarray:
    """The predictions for a fold's validation rows, by the learner fitted on its other rows."""
    encoder = encoding.encoder.with_trees(fold.trees)
    of_fold = replace(encoding, encoder=encoder, training=fold.fit, folds=[fold])
    with quiet():
        blend = Blend.of(of_fold.task, *LEARNERS[settings.model].fit(of_fold, settings))
    return blend.predictions(Inputs(encoder, fold.valid.matrix, fold.valid.leaves))


def refitted(fit: Examples, valid: Examples, settings: Settings, with_folds: bool = True) -> Scored:
    """Score `valid`, having fitted every step that sees labels on `fit` alone."""
    with quiet():
        encoding = encode(fit, settings, with_folds)
        encoding = encoding.with_task(_learner_task(encoding.task, settings), settings)
        return scored_rows(encoding.encoder, fit_blend(fit, encoding, settings), valid)


def out_of_fold(examples: Examples, settings: Settings, folds: list[Fold]) -> Scored:
    return joined_folds(side_by_side(call, refits(examples, settings, folds), examples.shape), len(folds))


def refits(examples: Examples, settings: Settings, folds: list[Fold]) -> list[Callable[[], Scored]]:
    """For each fold, a job that scores its held-out rows."""
    return [partial(lambda fold: refitted(*divided(examples, fold), settings), fold) for fold in folds]


def joined_folds(parts: Iterable[Scored], count: int) -> Scored:
    return Scored.joined(list(progress(parts, "validating", total=count, unit="fold")))
