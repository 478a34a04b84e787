"""From a table to a model in one process, for `catleaf fit` and the estimators."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from catleaf.core.console import log, step, tell
from catleaf.core.errors import plural
from catleaf.core.settings.sections import MODEL_SECTIONS, Settings
from catleaf.core.threads import side_by_side
from catleaf.evaluate.audit.checks import audit, raise_or_warn
from catleaf.features.encoding import encode
from catleaf.leaks.finding import Finding
from catleaf.model.fit import fit_model, joined_folds, out_of_fold, refits
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.model.prepare import prepare
from catleaf.pipeline.local.budget import within_minutes
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Examples
from catleaf.tables.table import Table
from catleaf.tasks import Scored
from catleaf.validation.split import Fold, folds, validation_folds


@dataclass
class Fit:
    model: Model
    # It prepared the examples, and knows more values than the model keeps.
    coder: Preparer
    examples: Examples
    # The features that the model was trained on, unless they were let go.
    matrix: np.ndarray | None
    findings: list[Finding]
    # If its quality was estimated: the folds, and their held-out rows as models refitted without them score them.
    folds: list[Fold] = field(default_factory=list)
    scored: Scored | None = None


def fit_table(
    table: Table,
    settings: Settings,
    *,
    validate: bool = False,
    keep: Callable[[Fit], None] = lambda fit: None,
    started: float | None = None,
    **for_prepare: Any,
) -> Fit:
    """Fit a model on every labelled row and, to `validate` it, refit it in folds at the same time.

    `keep` is given the fit as soon as it is there, so that it need not wait for the folds.
    auto.minutes count from `started`, a reading of `budget.now`.
    """
    if settings.auto.minutes:
        attempt = partial(fit_table, table, validate=validate, **for_prepare)
        best, choice = within_minutes(attempt, table.cells.shape, settings, started)
        best.model.budget = choice
        tell("%s", choice)
        keep(best)
        return best
    with step("preparing the rows"):
        preparation, examples, _ = prepare(table, settings, **for_prepare)
    parts = _folds(examples, settings) if validate else []
    jobs = [partial(_fit, preparation, examples, settings), *refits(examples, settings, parts)]
    with closing(side_by_side(call, jobs, examples.shape)) as results:
        fit: Fit = next(results)
        keep(fit)
        if parts:
            log.info("estimating its quality by refitting in %s", plural(len(parts), "fold"))
            with step("validating"):
                fit.folds, fit.scored = parts, joined_folds(results, len(parts))
    return fit


def validated(fit: Fit, settings: Settings) -> Fit:
    """Refit in folds afterwards, with the result that `fit_table` would have had."""
    parts = _folds(fit.examples, settings)
    return replace(fit, folds=parts, scored=out_of_fold(fit.examples, settings, parts) if parts else None)


def with_choices_of(model: Model, settings: Settings) -> Settings:
    """The settings that repeat a model, with what auto.minutes chose in its place."""
    return settings.model_copy(update={name: getattr(model.settings, name) for name in MODEL_SECTIONS})


def recovered(model: Model, table: Table, settings: Settings, **for_prepare: Any) -> Fit | None:
    """Make a model's `Fit` again from its training table, without training. None if this is another table."""
    preparation, examples, _ = prepare(table, settings, **for_prepare)
    if preparation.learnt != model.preparation.learnt or not np.allclose(examples.base_rate, model.base_rate, 1e-9, 0):
        return None
    encoding = encode(examples, settings)
    if encoding.encoder.features != model.encoder.features:
        return None
    findings = audit(model.preparation, examples, encoding, None, settings)
    return Fit(model, preparation.preparer, examples, encoding.training.matrix, findings)


def _folds(examples: Examples, settings: Settings) -> list[Fold]:
    count, seed = settings.cv.folds, settings.split.seed
    return (not count and validation_folds(examples, seed)) or folds(examples, count or 5, seed)


def _fit(preparation: Preparation, examples: Examples, settings: Settings) -> Fit:
    """The audit comes before training, so that a leak fails early."""
    with step("making the features"):
        encoding = encode(examples, settings)
    with step("checking for leaks"):
        findings = audit(preparation, examples, encoding, None, settings)
    raise_or_warn(findings, settings.audit)
    with step("training"):
        model = fit_model(preparation, examples, encoding, settings)
    model.leaks = [finding.message for finding in findings]
    return Fit(model, preparation.preparer, examples, encoding.training.matrix, findings)
