"""The figures and the report of a fit that was validated, for `catleaf fit` and the estimators."""

from catleaf.core.console import quiet
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Assessment, audit_parameters, figures, importance, kind_of_rows, parameters_of
from catleaf.evaluate.baselines import fixed_baselines, recent_means, trees_alone
from catleaf.evaluate.threshold import with_own_thresholds
from catleaf.evaluate.verdict import account
from catleaf.features.encoding import encode
from catleaf.model.fitted import Model
from catleaf.pipeline.local.fit import Fit
from catleaf.tasks import Figures, Scored
from catleaf.validation.split import divided


def validated_figures(fit: Fit, settings: Settings, every_baseline: bool = False) -> Figures:
    """Measure the folds' rows. Unless `every_baseline` is asked for, there are only a log's, which are quick."""
    rounds = [divided(fit.examples, fold) for fold in fit.folds if every_baseline or fit.examples.split_by == "time"]
    if every_baseline:
        baselines = fixed_baselines(rounds) | trees_alone(rounds, settings, fit.model.task)
    else:
        baselines = recent_means(rounds) if rounds else {}
    return figures(fit.model, _scored(fit, settings), baselines)


def record_quality(model: Model, results: Figures) -> None:
    model.figures, model.quality = results, account(model, results, "validated")


def validated_report(fit: Fit, settings: Settings, results: Figures, warnings: list[str]) -> tuple[str, list[str]]:
    """Return the report's page, and the segments on which it finds the model clearly worse, in words."""
    from catleaf.evaluate.report.page import report_page

    model, examples, scored = fit.model, fit.examples, _scored(fit, settings)
    method = f"{kind_of_rows(model)}, each scored by a model refitted without it"
    parameters, shares = parameters_of(model) | audit_parameters(settings), importance(model, examples)
    assessment = Assessment(results, scored, None, shares, fit.findings, method, parameters, warnings=warnings)
    assessment = assessment.by_column(model, fit.coder, examples, examples)
    with quiet():
        matrix = encode(examples, settings).training.matrix if fit.matrix is None else fit.matrix
    return report_page(model, examples, matrix, assessment), assessment.weak_spots


def _scored(fit: Fit, settings: Settings) -> Scored:
    assert fit.scored is not None
    return with_own_thresholds(fit.scored, settings.train.threshold)
