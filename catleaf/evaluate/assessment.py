"""The evaluate step: figures, importance and the audit's findings, as data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, quote
from catleaf.core.saved.archive import read_archive
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import MODEL_SECTIONS, Settings
from catleaf.evaluate.curves import curves
from catleaf.evaluate.decision import decision_figures
from catleaf.evaluate.dependence import Dependence, dependences
from catleaf.evaluate.segments import Segments, by_segment
from catleaf.leaks.finding import Finding, by_column
from catleaf.model.fit import out_of_fold
from catleaf.model.fitted import Model
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Examples
from catleaf.tasks import Figures, Scored
from catleaf.validation.split import folds

_IMPORTANCE_ROWS = 2000
TEST_FILE, NEW_ROWS = "rows of the test file", "new labelled rows"


class Results(NamedTuple):
    """What the evaluate stage writes and says: an assessment without its rows, which may be many."""

    # The content of metrics/auc.json, and the points of each plot.
    figures: Figures
    plots: dict[str, Any]
    findings: list[Finding]
    weak_spots: list[str]


@saved("assessment")
@dataclass
class Assessment:
    # The content of metrics/auc.json.
    figures: Figures
    scored: Scored
    cross_validated: Scored | None
    importance: dict[str, float]
    findings: list[Finding]
    # Where the scored rows came from, in words.
    method: str
    parameters: dict[str, Any]
    dependences: list[Dependence] = field(default_factory=list)
    segments: Segments | None = None
    # All that the run warned of before it came to the figures.
    warnings: list[str] = field(default_factory=list)

    def by_column(self, model: Model, coder: Preparer, training: Examples, held_out: Examples) -> "Assessment":
        """Add what only the report shows. `held_out` has the scored rows, or a sample of them.

        `coder` prepared the rows, and so knows the values that the model does not keep.
        """
        model = replace(model, preparation=replace(model.preparation, preparer=coder))
        segments = by_segment(model, self.scored, held_out, self.importance)
        for fault in segments.first_faults:
            log.info("%s", fault)
        return replace(self, dependences=dependences(model, training, self.importance), segments=segments)

    @property
    def weak_spots(self) -> list[str]:
        """The segments on which the model is clearly worse, in words."""
        return self.segments.first_faults if self.segments else []

    def results(self) -> Results:
        shares = [{"column": name, "importance": share} for name, share in self.importance.items()]
        return Results(self.figures, curves(self.scored) | {"importance": shares}, self.findings, self.weak_spots)


def assessment_of(model: Model, path: Path) -> Assessment | None:
    """The pipeline's assessment, if `path` has it and it is of this very model."""
    if not path.is_file() or len(model.preparation.learnt) > 1:
        return None
    assessment = read_archive(Assessment, path)
    recorded = assessment.parameters | {"train_auc": assessment.figures["train_auc"]}
    of_model = parameters_of(model, train_auc=model.train_auc)
    return assessment if all(recorded.get(name, value) == value for name, value in of_model.items()) else None


def assess(
    model: Model,
    scored: Scored,
    baselines: Figures,
    cross_validated: Scored | None,
    training: Examples,
    findings: list[Finding],
    settings: Settings,
    warnings: Sequence[str] = (),
) -> Assessment:
    """Give the pipeline's account of its held-out rows. `warnings` are those of the stages before train."""
    results = figures(model, scored, baselines, cross_validated)
    of_run = {"cv.folds": settings.cv.folds, **audit_parameters(settings), "engine.kind": settings.engine.kind}
    if settings.labels.events:
        of_run |= {f"labels.{key}": value for key, value in settings.labels.model_dump().items()}
    parameters = parameters_of(model, dataset=settings.dataset) | of_run
    method = TEST_FILE if settings.data.test else f"held-out {kind_of_rows(model)}"
    shares, said = importance(model, training), [*warnings, *model.warnings]
    return Assessment(results, scored, cross_validated, shares, findings, method, parameters, warnings=said)


def assess_new_rows(model: Model, rows: Examples, warnings: list[str]) -> Assessment:
    """Give an account of labelled rows that the model has not learnt, with no training row at hand."""
    scored, findings = model.scored(rows), model.preparation.findings
    results, shares = figures(model, scored), importance(model, rows)
    assessment = Assessment(results, scored, None, shares, findings, NEW_ROWS, parameters_of(model), warnings=warnings)
    return assessment.by_column(model, model.preparation.preparer, rows, rows)


def audit_parameters(settings: Settings) -> dict[str, Any]:
    return {f"audit.{key}": value for key, value in settings.audit.model_dump().items()}


def figures(
    model: Model, scored: Scored, baselines: Figures | None = None, cross_validated: Scored | None = None
) -> Figures:
    result: Figures = model.task.figures(scored, model.base_rate, model.threshold) | {"train_auc": model.train_auc}
    if model.task.name == "binary":
        result["decision"] = decision_figures(model, scored)
    if scored.known and len(scored.known.y):
        result["known"] = model.task.figures(scored.known, model.base_rate, model.threshold)
        if "decision" in result:
            result["known"]["decision"] = decision_figures(model, scored.known)
    if cross_validated:
        result["cv"] = cross_validated.ranking_and_loss()
    if model.preparation.findings:
        result["suspect_columns"] = by_column(model.preparation.findings)
    return result | {"baselines": baselines or {}}


def kind_of_rows(model: Model) -> str:
    """What the held-out rows are, beside the training rows."""
    by, entity = model.preparation.validation.by, model.preparation.data.entity
    if by in ("group", "mixed"):
        return f"rows with a new {quote(entity[0])}" if entity else "rows of new groups"
    return "later rows" if by == "time" else "rows"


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
            f"under a {examples.split_by} split. Lower it."
        )
    scored = out_of_fold(examples, settings, parts)
    results = examples.task.figures(scored, examples.base_rate, 0.5)
    log.info("%d-fold cross-validation: %s", len(parts), examples.task.headline(results))
    return scored


def importance(model: Model, examples: Examples) -> dict[str, float]:
    """Each original column's share of how far the rows' scores move, largest first."""
    rows = examples.rows.take(np.random.RandomState(0).permutation(len(examples))[:_IMPORTANCE_ROWS])
    return model.importance(model.contributions(rows, exact=False))
