"""What a fitted estimator can tell of itself: its quality, its columns' importance, and a report."""

import re
import warnings
from collections.abc import Callable

import numpy as np

from catleaf.core.console import recorded_warnings
from catleaf.core.errors import CatleafError, CatleafWarning, plural, warn
from catleaf.core.settings.sections import Settings
from catleaf.database.linked import Database
from catleaf.estimators.held_rows import HeldRows
from catleaf.estimators.inputs import Labelled
from catleaf.evaluate.assessment import assess_new_rows
from catleaf.evaluate.new_rows import examples_without, learnt_rows
from catleaf.evaluate.report.notebook import Quality, Report
from catleaf.evaluate.report.page import new_rows_page, render
from catleaf.evaluate.summary import Summary, summary_of
from catleaf.model.fitted import Model
from catleaf.pipeline.local.fit import Fit, recovered, validated, with_choices_of
from catleaf.pipeline.local.quality import validated_figures, validated_report
from catleaf.tasks import Figures

_COLUMNS_SHOWN = 6
NOT_VALIDATED = "Measure it on labelled rows, its own or new ones, with report(X, y)"
_NOT_YET = "not measured yet. Read validation_ or call report(), which refit the model in folds."
# Users' text, which is quoted and must stay as it is, or a flag that a summary may name, with its setting.
_FLAG = re.compile(
    r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
    r"|--(allow|label-delay|max-rows|minutes|threshold)(?: \([a-z_.]+\))?"
)


def quality_of(model: Model) -> Quality:
    return Quality(model.figures or {}, _summary(model))


def _with_arguments(summary: Summary) -> Summary:
    """Name the estimator's arguments in place of the command line's flags."""

    def reworded(line: str) -> str:
        return _FLAG.sub(lambda found: f"the argument {found[1].replace('-', '_')}" if found[1] else found[0], line)

    return Summary(**{name: list(map(reworded, lines)) for name, lines in vars(summary).items()})


def _summary(model: Model, can_be_validated: bool = False) -> Summary:
    summary = summary_of(model, model.figures, warnings=_other_leaks(model))
    if model.figures is None:
        unknown = _NOT_YET if can_be_validated else f"not measured. {NOT_VALIDATED}."
        # An older file, or the pipeline's, has its figures only in words.
        summary.quality = model.quality.splitlines() if model.quality else [unknown]
    if model.quality and len(model.preparation.learnt) > 1:
        summary.measured.append("before it was updated")
    return _with_arguments(summary)


def _other_leaks(model: Model) -> list[str]:
    """The audit's findings that the model keeps only in words."""
    of_columns = {finding.message for finding in model.preparation.findings}
    return [leak for leak in model.leaks if leak not in of_columns]


def _shares(model: Model) -> dict[str, float] | None:
    return model.profile.reliance if model.column_shares is None and model.profile else model.column_shares


def importances(model: Model, columns: list[str]) -> np.ndarray | None:
    """The share of each of the estimator's `columns`, or None if the model is too old to know."""
    if (shares := _shares(model)) is None:
        return None
    found = np.array([shares.get(name, 0.0) for name in columns])
    if related := model.preparation.related:
        # The rest comes from related tables, and counts for the keys that lead to them.
        keys = np.isin(columns, [name for name in related.rows.schema.names if name != related.rows.time])
        found += keys * max(0.0, 1 - found.sum()) / max(1, keys.sum())
    return np.asarray(found / (found.sum() or 1))


def model_card(model: Model, can_be_validated: bool) -> str:
    strongest = sorted((_shares(model) or {}).items(), key=lambda pair: -pair[1])[:_COLUMNS_SHOWN]
    shares = [(name, share) for name, share in strongest if share > 0]
    return render("model_card.html", sections=_summary(model, can_be_validated).sections(), shares=shares)


def report_of(
    model: Model,
    given: Labelled,
    settings: Settings,
    database: Callable[[], Database | None],
    of_held_rows: Callable[[], Report] | None,
) -> Report:
    """Report on the training table by its folds, and on any other by the rows that the model has not learnt.

    The `settings` and the `database` are those with which the estimator would fit these rows.
    `of_held_rows` reports on the training rows, if the estimator still has them and perhaps their folds.
    """
    table = model.completed(model.joined(given.table))
    found, records = learnt_rows(model.preparation, table)
    left_out, notes = np.zeros(0, np.int64), []
    if found.share or not model.preparation.seen:
        settings = with_choices_of(model, settings)
        # Preparing the training table again would only repeat the warnings of the fit.
        with warnings.catch_warnings(action="ignore", category=CatleafWarning), recorded_warnings() as said:
            fit = recovered(model, given.table, settings, weight=given.weight, database=database())
        if fit:
            return of_held_rows() if of_held_rows else _of_training_rows(validated(fit, settings), settings, said)
    if found.share:
        left_out = records[found.suspects]
        if len(left_out) == len(records):
            raise CatleafError(
                f"The model was trained on {found} of X, so no row is left that is surely new. Pass other rows, or "
                "the whole training table with its order, its sample_weight and the estimator's parameters as they "
                "were in fit. A model that was updated since can be measured only on new rows."
            )
        notes.append(f"The model was trained on {found} of X. {found.left_out}")
    elif not model.preparation.seen:
        notes.append("The model is too old to tell whether it was trained on some of these rows.")
    for note in notes:
        warn(note)
    with recorded_warnings() as said:
        rows = examples_without(model, table, left_out)
    rows.weight = rows.weight * given.weight[~np.isin(table.records, left_out)][rows.records]
    assessment = assess_new_rows(model, rows, [*notes, *said, *_other_leaks(model)])
    summary = summary_of(model, assessment.figures, "file", warnings=[*notes, *_other_leaks(model)])
    summary.measured = [f"on {plural(len(rows), 'new labelled row')}"]
    return _report(assessment.figures, summary, new_rows_page(model, assessment), assessment.weak_spots)


def report_of_held(model: Model, held: HeldRows) -> Report:
    return _of_training_rows(held.measure(model), held.settings, held.warnings)


def _of_training_rows(fit: Fit, settings: Settings, said: list[str]) -> Report:
    if fit.scored is None:
        raise CatleafError("There are too few training rows to report on. Pass other labelled rows, or fit on more.")
    figures = validated_figures(fit, settings, every_baseline=True)
    page, weak_spots = validated_report(fit, settings, figures, said)
    summary = summary_of(fit.model, figures, findings=fit.findings)
    return _report(figures, summary, page, weak_spots)


def _report(figures: Figures, summary: Summary, page: str, weak_spots: list[str]) -> Report:
    summary.attention += weak_spots
    summary.next_steps = ["write_html(path) saves the page, and a notebook shows it"]
    return Report(figures, _with_arguments(summary), page)
