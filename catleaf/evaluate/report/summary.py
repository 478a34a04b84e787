"""Everything that the report says, as data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.evaluate.assessment import NEW_ROWS, TEST_FILE, Assessment
from catleaf.evaluate.classes import class_figures, confusion
from catleaf.evaluate.decision import counts_with_intervals, goal_line
from catleaf.evaluate.report.banner import banner
from catleaf.evaluate.report.column_charts import dependence_chart, prediction_axis, time_charts
from catleaf.evaluate.report.group_charts import group_charts
from catleaf.evaluate.report.labels import short_names
from catleaf.evaluate.report.related import labels_in_words, table_uses
from catleaf.evaluate.report.rules import RuleBook
from catleaf.evaluate.report.task_charts import task_charts
from catleaf.evaluate.report.tiles import tiles
from catleaf.evaluate.verdict import baselines_by_title
from catleaf.model.fitted import Model
from catleaf.model.overview import feature_choices, rows_left_out
from catleaf.prepare.rows import Examples
from catleaf.tasks import Scored

_CLASSES_IN_MATRIX = 40


@dataclass
class Confusion:
    names: list[str]
    # The actual class down, and the predicted one across.
    cells: list[list[float]]
    # How many of the names are single classes. One more stands for all the rarer ones.
    named: int


def summarise(model: Model, training: Examples | None, assessment: Assessment, book: RuleBook | None) -> dict[str, Any]:
    """The values that templates/report.html shows."""
    figures, scored, task, labels = assessment.figures, assessment.scored, model.task, model.preparation.labels
    axis = prediction_axis(task, assessment.dependences)
    shown = assessment.segments.shown if assessment.segments else []
    periods = next((breakdown for breakdown in shown if breakdown.over_time), None)
    return {
        "task": task,
        "labels": labels,
        "assessment": assessment,
        "banner": banner(model, training, assessment),
        "training_rows": _rows_learnt(model) if training is None else len(training),
        "of_new_rows": training is None,
        "base_rate": model.base_rate,
        "weight": model.preparation.data.weight,
        "labels_made": labels_in_words(model),
        "tables": table_uses(model, assessment.importance),
        "tiles": tiles(task, figures),
        "models": {"This model": figures, **baselines_by_title(task, figures)},
        "charts": task_charts(scored),
        "counts": counts_with_intervals(model, figures["decision"]) if task.name == "binary" else {},
        "goal": goal_line(model, figures["decision"]) if task.name == "binary" else None,
        "confusion": _confusion(model, scored) if task.name == "multiclass" else None,
        "classes": class_figures(scored, labels.names) if task.name == "multiclass" else {},
        "short_names": short_names(labels.names) if task.name == "multiclass" else {},
        "dependences": [(dependence, dependence_chart(dependence, axis)) for dependence in assessment.dependences],
        "prediction_axis": axis,
        "time_charts": time_charts(task, periods) if periods else [],
        "rules": book.strongest() if book else [],
        "rule_rows": len(book.examples) if book else 0,
        "group_charts": [] if training is None else group_charts(training),
        "decisions": [
            # Beside a test file, the split is that of the folds alone.
            *filter(None, [model.preparation.validation.reason] * (assessment.method in (TEST_FILE, NEW_ROWS))),
            *rows_left_out(model),
            f"encoding: {model.encoder.method}",
            *feature_choices(model),
            model.blend.summary,
        ],
    }


def _rows_learnt(model: Model) -> int:
    return model.profile.rows if model.profile else sum(batch.rows for batch in model.preparation.learnt)


def _confusion(model: Model, scored: Scored) -> Confusion:
    labels = model.preparation.labels
    cells = confusion(scored, scored.prediction.argmax(axis=1), len(labels.names)) / model.preparation.weight_scale
    # In the classes' own order, which for grades puts near misses beside the diagonal.
    shown = np.sort(np.argsort(-cells.sum(axis=1), kind="stable")[:_CLASSES_IN_MATRIX])
    names, merging = [labels.names[at] for at in shown], np.eye(len(cells))[shown]
    if rest := len(cells) - len(shown):
        names, merging = [*names, f"({rest} more)"], np.vstack([merging, 1 - merging.sum(axis=0)])
    return Confusion(names, (merging @ cells @ merging.T).tolist(), len(shown))
