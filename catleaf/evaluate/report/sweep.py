"""A comparison of runs as text, as Markdown and as a plot."""

import json
import math
from typing import Any

from catleaf.core.errors import plural
from catleaf.evaluate.comparison import Comparison
from catleaf.evaluate.report.charts import Axis, Chart
from catleaf.evaluate.report.page import render
from catleaf.evaluate.report.text_table import markdown_table, markdown_text, plain_table
from catleaf.evaluate.verdict import shown_loss


def as_text(comparison: Comparison) -> str:
    problems = [f"Not compared: {problem}." for problem in comparison.problems]
    return "\n".join([plain_table(_rows(comparison)), "", _method(comparison), *problems]) + "\n"


def as_markdown(comparison: Comparison) -> str:
    problems = [f"**Not compared:** {markdown_text(problem)}." for problem in comparison.problems]
    return "\n\n".join([markdown_table(_rows(comparison)), markdown_text(_method(comparison)), *problems]) + "\n"


def as_svg(comparison: Comparison) -> str:
    """Plot runs against the parameter with most values. A whisker clear of the dashed line is a real difference."""
    entries = comparison.entries
    swept = max(
        comparison.parameters,
        key=lambda name: len({_shown(entry.parameters[name]) for entry in entries}),
        default=None,
    )
    values: list[Any] = [entry.parameters[swept] if swept else entry.name for entry in entries]
    numeric = all(type(value) in (int, float) for value in values)
    # Sweeps often go in factors of ten, which an even scale would crowd into a corner.
    if numeric and (min(values) <= 0 or max(values) <= 20 * min(values)):
        pad = (max(values) - min(values)) / 50
        x, places = Axis.around(str(swept), [min(values) - pad * (min(values) != 0), max(values) + pad]), values
    else:
        names = list(dict.fromkeys(map(_shown, sorted(values) if numeric else values)))
        x, places = Axis.of_names(swept or "run", names), [names.index(_shown(value)) for value in values]
    heights = {entry.name: entry.loss if comparison.by_loss else entry.auc for entry in entries}
    dots, level = list(zip(places, heights.values(), strict=True)), heights[comparison.baseline]
    whiskers = [
        [(place, height - entry.margin), (place, height + entry.margin)]
        for (place, height), entry in zip(dots, entries, strict=True)
        if math.isfinite(entry.margin)
    ]
    y = Axis.around(_metric(comparison), [height for points in (dots, *whiskers) for _, height in points])
    line = sorted(dots) if numeric and len(comparison.parameters) == 1 else []
    guide = [(x.low, level), (x.high, level)]
    chart = Chart(_metric(comparison), x, y, line=line, dots=dots, whiskers=whiskers, guide=guide)
    return render("chart.svg", chart=chart) + "\n"


def _metric(comparison: Comparison) -> str:
    measure = comparison.task.loss_title if comparison.by_loss else comparison.task.ranking_title
    return f"{'cross-validated' if comparison.cross_validated else 'held-out'} {measure}"


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _rows(comparison: Comparison) -> list[list[str]]:
    task = comparison.task
    rows = [
        ["run", *comparison.parameters, task.ranking_title, task.loss_title, "difference", "95% interval", "verdict"]
    ]
    for entry in comparison.entries:
        difference, low, high = ("+" * (end >= 0) + shown_loss(task, end) for end in entry.estimate)
        change = ["", ""] if entry.name == comparison.baseline else [difference, f"{low} to {high}"]
        figures = [f"{entry.auc:.4f}", shown_loss(task, entry.loss)]
        rows.append([entry.name, *map(_shown, entry.parameters.values()), *figures, *change, entry.verdict])
    return rows


def _method(comparison: Comparison) -> str:
    advice = " Choosing on these rows uses them up; a project's sweep spares them with cv.folds=5."
    return (
        f"Ranked by {_metric(comparison)} on {comparison.rows:,} rows. Differences are paired with "
        f"{comparison.baseline}, and the intervals allow for {plural(len(comparison.entries) - 1, 'comparison')}."
        + advice * (not comparison.cross_validated)
        + "".join(f" {caveat}" for caveat in comparison.caveats)
    )
