"""The evaluate step: figures, importance and the audit's findings, as data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.audit.checks import Finding
from catleaf.evaluate.curves import curves
from catleaf.evaluate.metrics import headline, metrics, ranking_and_loss
from catleaf.model.fit import MODEL_SECTIONS, Scored, out_of_fold
from catleaf.model.fitted import Model
from catleaf.model.score import hints_for, options_for
from catleaf.prepare.preparation import labelled_examples
from catleaf.prepare.rows import Examples
from catleaf.prepare.split import folds
from catleaf.runtime.atomic import to_json, write_text
from catleaf.runtime.console import log
from catleaf.runtime.errors import CatleafError, warn
from catleaf.settings import workspace
from catleaf.settings.sections import ReadOptions, Settings
from catleaf.tables.read import FilePath, load_table

_IMPORTANCE_ROWS = 2000


@dataclass
class Assessment:
    # The content of metrics/auc.json.
    figures: dict[str, Any]
    scored: Scored
    cross_validated: Scored | None
    importance: dict[str, float]
    findings: list[Finding]
    # Where the scored rows came from, in words.
    method: str
    parameters: dict[str, Any]


def score(model: Model, examples: Examples) -> Scored:
    return Scored.of(examples, model.probabilities(examples.rows))


def score_file(model: Model, source: FilePath, options: ReadOptions) -> Scored:
    table = load_table(source, options_for(model, options), hints_for(model))
    return _checked(score(model, labelled_examples(model.preparation, table)))


def _checked(scored: Scored) -> Scored:
    if scored.y.min() == scored.y.max():
        warn(
            "The rows to evaluate on have one outcome only, so they have no AUC. Add rows, or set split.by=stratified."
        )
    return scored


def assess(
    model: Model,
    scored: Scored,
    baselines: dict[str, Any],
    cross_validated: Scored | None,
    training: Examples,
    findings: list[Finding],
    settings: Settings,
) -> Assessment:
    """The pipeline's account of its held-out rows."""
    results = figures(model, _checked(scored), baselines, cross_validated)
    own = {"cv.folds": settings.cv.folds, "audit.on_leak": settings.audit.on_leak, "engine.kind": settings.engine.kind}
    parameters = parameters_of(model, dataset=settings.dataset) | own
    return Assessment(
        results, scored, cross_validated, importance(model, training), findings, "held-out rows", parameters
    )


def plot_points(assessment: Assessment) -> dict[str, Any]:
    shares = [{"column": name, "importance": share} for name, share in assessment.importance.items()]
    return {**curves(assessment.scored), "importance": shares}


def write_results(results: dict[str, Any], plots: dict[str, Any]) -> None:
    for name, points in plots.items():
        write_text(workspace.PLOTS / f"{name}.json", to_json(points))
    write_text(workspace.METRICS, to_json(results))
    log.info("held out: %s", headline(results))


def figures(
    model: Model,
    scored: Scored,
    baselines: dict[str, Any] | None = None,
    cross_validated: Scored | None = None,
) -> dict[str, Any]:
    result = metrics(scored, model.base_rate, model.threshold) | {"train_auc": model.train_auc}
    if cross_validated:
        result["cv"] = ranking_and_loss(cross_validated)
    return result | {"baselines": baselines or {}}


def parameters_of(model: Model, **more: Any) -> dict[str, Any]:
    """The settings that made a model, under their dotted names."""
    data = model.preparation.data.model_dump(exclude={"train", "test", "score", "read"})
    sections = {name: getattr(model.settings, name).model_dump() for name in MODEL_SECTIONS} | {"data": data}
    return more | {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}


def cross_validate(examples: Examples, settings: Settings) -> Scored | None:
    if settings.cv.folds is None:
        return None
    parts = folds(examples, settings.cv.folds, settings.split.seed)
    if len(parts) < settings.cv.folds:
        raise CatleafError(
            f"cv.folds is {settings.cv.folds}, but the training rows give only {len(parts)} usable folds "
            f"under split.by={settings.split.by}. Lower it."
        )
    scored = out_of_fold(examples, settings, parts)
    log.info("%d-fold cross-validation: %s", len(parts), headline(metrics(scored, examples.base_rate, 0.5)))
    return scored


def importance(model: Model, examples: Examples) -> dict[str, float]:
    """Each original column's share of how far the rows' scores move, largest first."""
    rows = examples.rows.take(np.random.RandomState(0).permutation(len(examples))[:_IMPORTANCE_ROWS])
    shares = model.contributions(rows, exact=False)[:, :-1]
    spread = np.abs(shares - shares.mean(axis=0)).mean(axis=0)
    spread /= spread.sum() or 1
    return {model.columns[at]: float(spread[at]) for at in np.argsort(-spread, kind="stable")}
