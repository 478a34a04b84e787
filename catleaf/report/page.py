"""Rendering templates. Every value is escaped, so users' text stays text."""

import math
import os
from typing import Any

import jinja2

from catleaf.evaluate.assessment import Assessment
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples
from catleaf.report.summary import summarise
from catleaf.runtime.atomic import write_text


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("catleaf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["show"] = _show
    return environment.get_template(template).render(values)


def _show(number: float | None, form: str = ".4f") -> str:
    return "–" if number is None or math.isnan(number) else format(number, form)


def write_report(model: Model, training: Examples, assessment: Assessment, path: str | os.PathLike[str]) -> None:
    write_text(path, render("report.html", summary=summarise(model, training, assessment)))
