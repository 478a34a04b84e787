"""Charts along one column: how the prediction moves with it, and quality over time."""

import math
import re

import numpy as np

from catleaf.evaluate.dependence import Dependence
from catleaf.evaluate.raw_values import date_text
from catleaf.evaluate.report.charts import Axis, Chart, Point
from catleaf.evaluate.report.tiles import sentence
from catleaf.evaluate.segments import Breakdown
from catleaf.tasks import Task


def prediction_axis(task: Task, dependences: list[Dependence]) -> Axis:
    """One axis for all the columns, so that a weak one looks weak."""
    means = [mean for dependence in dependences for line in dependence.means.values() for mean in line] or [0, 1]
    if task.name == "regression":
        return Axis.around("Mean prediction", means)
    return Axis.around("Mean probability", [0, *means], percent=True)


def dependence_chart(dependence: Dependence, y: Axis) -> Chart | None:
    """A column's curve, or None for a category, whose names need the room of a table."""
    if dependence.kind == "category":
        return None
    values = dependence.values
    if dependence.kind == "date":
        marks = np.linspace(values[0], values[-1], 7)[1::2].tolist()
        x = Axis("", values[0], values[-1], [(mark, date_text(mark, np.ptp(values))[-11:]) for mark in marks])
    else:
        x = Axis.around("", values)
    lines = {name: list(zip(values, means, strict=True)) for name, means in dependence.means.items()}
    if len(lines) > 1:
        return Chart(dependence.column, x, y, series=lines)
    (line,) = lines.values()
    return Chart(dependence.column, x, y, line=line, dots=line)


def time_charts(task: Task, periods: Breakdown) -> list[Chart]:
    segments = [segment for segment in periods.segments if segment["name"] != "missing"]
    starts = [re.sub("^in | (to|or) .*", "", segment["name"]) for segment in segments]
    x = Axis.of_names(periods.column, [re.sub("^(before|under) ", "<", start) for start in starts])

    def points(name: str) -> list[Point]:
        return [(at, segment[name]) for at, segment in enumerate(segments) if math.isfinite(segment[name])]

    def chart(title: str, name: str, label: str, percent: bool, guide: list[Point], note: str) -> list[Chart]:
        whiskers = [list(ends) for ends in zip(points(f"{name}_low"), points(f"{name}_high"), strict=True)]
        if not (heights := [height for drawn in (points(name), guide, *whiskers) for _, height in drawn]):
            return []
        y = Axis.around(label, heights, percent)
        return [Chart(title, x, y, note, points(name), points(name), guide=guide, whiskers=whiskers)]

    ranking = sentence(task.ranking_title)
    observed = {"binary": "Positive", "multiclass": "Answers that were right", "regression": "Mean"}[task.name]
    note = "Solid: observed, with 95% intervals. Dashed: predicted."
    return [
        *chart(f"{ranking} by period", "auc", ranking, False, [], "With 95% intervals."),
        *chart("Calibration by period", "observed", observed, task.name != "regression", points("predicted"), note),
    ]
