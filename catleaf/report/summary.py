"""Everything that the report says, as data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.audit.checks import MIN_AUDIT_ROWS
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.curves import curves
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples
from catleaf.report.charts import Axis, Chart
from catleaf.report.group_charts import group_charts
from catleaf.report.rules import Rule, RuleBook
from catleaf.tasks import Scored
from catleaf.tasks.labels import Labels

_BASELINES = {
    "trees": "Boosted trees alone",
    "xgboost": "xgboost at its defaults",
    "logistic": "Logistic regression alone",
    "tree": "One tree of depth 8",
}


@dataclass
class Summary:
    labels: Labels
    assessment: Assessment
    verdict: str
    audit: str
    training_rows: int
    base_rate: float
    # Name, AUC and log loss, the model first.
    models: list[tuple[str, float | None, float | None]]
    charts: list[Chart]
    # Rows are the actual label and columns the predicted one, negative first.
    confusion: list[list[int]]
    rules: list[Rule]
    rule_rows: int
    group_charts: list[Chart]
    decisions: list[str]


def summarise(model: Model, training: Examples, assessment: Assessment, book: RuleBook) -> Summary:
    figures, scored = assessment.figures, assessment.scored
    baselines = [
        (title + ", on a sample" * ("rows" in one), one["auc"], one["log_loss"])
        for name, title in _BASELINES.items()
        if (one := figures["baselines"].get(name))
    ]
    audited = assessment.parameters["audit.on_leak"] != "ignore" and len(training) >= MIN_AUDIT_ROWS
    cells = np.bincount(2 * scored.y + scored.decisions(model.threshold), minlength=4)
    return Summary(
        labels=model.preparation.labels,
        assessment=assessment,
        verdict=_verdict(figures, baselines, bool(assessment.findings)),
        audit="The leak audit found nothing." if audited else "The leak audit was not run.",
        training_rows=len(training),
        base_rate=model.base_rate,
        models=[("This model", figures["auc"], figures["log_loss"]), *baselines],
        charts=_curve_charts(scored) if 0 < scored.y.mean() < 1 else [],
        confusion=cells.reshape(2, 2).tolist(),
        rules=book.strongest(),
        rule_rows=len(book.examples),
        group_charts=group_charts(training),
        decisions=[
            *filter(None, [model.preparation.validation.reason]),
            f"encoding: {model.encoder.method}",
            *model.encoder.decisions,
            model.blend.summary,
        ],
    )


def _verdict(figures: dict[str, Any], baselines: list[tuple[str, Any, Any]], leaks: bool) -> str:
    if leaks:
        return "Do not trust these figures until the warnings below are explained."
    if math.isnan(figures["auc"]):
        return "The scored rows have one outcome only, so the model's ranking cannot be judged."
    if figures["auc_low"] <= 0.5 or figures["auc"] <= 0.5:
        return "These rows do not show the model to be better than chance."
    rivals = [(auc, name) for name, auc, _ in baselines if auc is not None]
    if not rivals:
        return "The model ranks rows better than chance."
    auc, name = max(rivals)
    place = "below" if auc < figures["auc_low"] else "above" if auc > figures["auc_high"] else "inside"
    return f"The model beats chance. The best baseline ({name[0].lower()}{name[1:]}) lies {place} its AUC interval."


def _curve_charts(scored: Scored) -> list[Chart]:
    points = {name: [(x, y) for x, y in map(dict.values, curve)] for name, curve in curves(scored).items()}
    rate, top = float(scored.y.mean()), max(max(point) for point in points["calibration"])

    def share(label: str, high: float = 1) -> Axis:
        return Axis.around(label, [0, high], percent=True)

    return [
        Chart(
            "ROC",
            share("False positive rate"),
            share("True positive rate"),
            "Dashed: chance.",
            points["roc"],
            guide=[(0, 0), (1, 1)],
        ),
        Chart(
            "Precision and recall",
            share("Recall"),
            share("Precision"),
            "Dashed: chance.",
            points["precision_recall"],
            guide=[(0, rate), (1, rate)],
        ),
        Chart(
            "Calibration",
            share("Predicted", top),
            share("Observed", top),
            "Each dot is a tenth of the rows. Dashed: perfect.",
            points["calibration"],
            points["calibration"],
            guide=[(0, 0), (top, top)],
        ),
        Chart(
            "Lift",
            share("Share of rows, highest scores first"),
            Axis.around("Times the base rate", [0, *(lift for _, lift in points["lift"])]),
            "Dashed: chance.",
            points["lift"],
            guide=[(0, 1), (1, 1)],
        ),
    ]
