"""Rendering templates. Every value is escaped, so users' text stays text."""

from typing import Any

import jinja2
import numpy as np

from catleaf.evaluate.assessment import Assessment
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
    model: Model, training: Examples, matrix: np.ndarray, assessment: Assessment, sample: Examples | None = None
) -> str:
    """Render the report. `matrix` has the features that the model was trained on: of `training`, or of a `sample`.

    Given a sample, `training` needs only its labels and groups.
    """
    book = RuleBook(model, training if sample is None else sample, matrix)
    return render("report.html", summary=summarise(model, training, assessment, book))


def new_rows_page(model: Model, assessment: Assessment) -> str:
    """Render the report without the parts that need the training rows: the baselines, the leaves and the groups."""
    return render("report.html", summary=summarise(model, None, assessment, None))
