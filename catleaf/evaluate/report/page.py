"""Rendering templates. Every value is escaped, so users' text stays text."""

from typing import Any

import jinja2
import numpy as np

from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.report.group_charts import group_charts
from catleaf.evaluate.report.rules import RuleBook
from catleaf.evaluate.report.summary import summarise
from catleaf.evaluate.report.tiles import sentence, show
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("catleaf.evaluate.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = show
    environment.filters["sentence"] = sentence
    return environment.get_template(template).render(values)


def report_page(
    model: Model,
    training: Examples,
    matrix: np.ndarray,
    assessment: Assessment,
    rows: int | None = None,
    linked: Examples | None = None,
) -> str:
    """Render the report. `matrix` has the features that the `training` rows were learnt with.

    Those may be a sample of more `rows`. `linked` is then a sample of whole groups, if there are any.
    """
    summary = summarise(model, training, assessment, RuleBook(model, training, matrix))
    if rows:
        summary["training_rows"] = rows
    if linked:
        summary["group_charts"] = group_charts(linked)
    return render("report.html", summary=summary)


def new_rows_page(model: Model, assessment: Assessment) -> str:
    """Render the report without the parts that need the training rows: the baselines, the leaves and the groups."""
    return render("report.html", summary=summarise(model, None, assessment, None))
