"""The figures and the report of a fit that was validated, for `catleaf fit` and the estimators."""

from collections.abc import Sequence

from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Assessment, audit_parameters, figures, importance, kind_of_rows, parameters_of
from catleaf.evaluate.baselines import fixed_baselines, recent_means, trees_alone
from catleaf.evaluate.threshold import with_own_thresholds
from catleaf.evaluate.verdict import account
from catleaf.model.fitted import Model
from catleaf.pipeline.local.fit import Fit
from catleaf.tasks import Figures, Scored
from catleaf.validation.split import divided


def record_quality(fit: Fit, settings: Settings) -> Figures:
    """Give the model its figures on the folds, and return them. Only a log's baselines are quick enough to be there."""
    rounds = [divided(fit.examples, fold) for fold in fit.folds if fit.examples.split_by == "time"]
    results = figures(fit.model, _scored(fit, settings), recent_means(rounds) if rounds else None)
    fit.model.figures, fit.model.quality = results, account(fit.model, results, "validated")
    return results


def validated_report(fit: Fit, settings: Settings, warnings: Sequence[str]) -> tuple[Figures, str]:
    """Return the figures with every baseline, and the report's page."""
    from catleaf.evaluate.report.page import report_page

    model, examples, scored = fit.model, fit.examples, _scored(fit, settings)
    rounds = [divided(examples, fold) for fold in fit.folds]
    results = figures(model, scored, fixed_baselines(rounds) | trees_alone(rounds, settings, model.task))
    parameters, shares = parameters_of(model) | audit_parameters(settings), importance(model, examples)
    assessment = Assessment(
        results, scored, None, shares, fit.findings, validated_on(model), parameters, warnings=list(warnings)
    ).by_column(model, fit.coder, examples, examples)
    return results, report_page(model, examples, fit.matrix, assessment)


def validated_on(model: Model) -> str:
    return f"{kind_of_rows(model)}, each scored by a model refitted without it"


def _scored(fit: Fit, settings: Settings) -> Scored:
    assert fit.scored is not None
    return with_own_thresholds(fit.scored, settings.train.threshold)
