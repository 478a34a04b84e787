"""What the figures come to, in words: for the terminal and for the top of the report."""

import math

from catleaf.core.console import log
from catleaf.core.errors import listing, quote, warn
from catleaf.evaluate.decision import decision_cautions, decision_lines
from catleaf.model.fitted import COVERAGE, Model
from catleaf.tasks import Figures, Task
from catleaf.tasks.averages import in_words
from catleaf.tasks.classes import Classes
from catleaf.tasks.quantity import in_unit

_BASELINES = {
    "trees": "Boosted trees alone",
    "xgboost": "xgboost at its defaults",
    "logistic": "Logistic regression alone",
    "tree": "One tree of depth 8",
}
# How far short of its promise an interval may fall, since it was calibrated on only so many rows.
_COVERAGE_SLACK = 0.02


def shown_loss(task: Task, loss: float, decimals: int = 4) -> str:
    """A number's loss in its unit, and any other with so many decimals."""
    return in_unit(loss) if task.name == "regression" else f"{loss:.{decimals}f}"


def account(model: Model, figures: Figures, title: str) -> str:
    """A line of figures or, where new rows may have new entities or known ones, two with the cautious one first."""
    return "\n".join(
        f"{title}: {model.task.headline(measured)}{case}" for case, measured in _cases(model, figures).items()
    )


def _cases(model: Model, figures: Figures) -> dict[str, Figures]:
    if "known" not in figures:
        return {"": figures}
    entity = quote(model.preparation.data.entity[0])
    return {f" with a new {entity}": figures, f" with a known {entity}": figures["known"]}


def say_more(model: Model, figures: Figures) -> None:
    """Log what follows the line of figures: strong columns, the decision, the intervals and any cautions."""
    for finding in model.preparation.findings:
        if finding.action in ("kept", "allowed"):
            log.info("%s", finding.message)
    for case, measured in _cases(model, figures).items():
        for line in decision_lines(model, measured["decision"]) if "decision" in measured else []:
            log.info("%s%s", line, case)
        if "coverage" in measured:
            covered, width = in_words(measured, "coverage", "{:.1%}".format), in_unit(measured["interval_width"])
            intervals = f"its {COVERAGE:.0%} prediction intervals"
            log.info("%s hold %s of the rows%s, and are %s wide on average", intervals, covered, case, width)
    for caution in cautions(model, figures):
        warn(caution)


def cautions(model: Model, figures: Figures) -> list[str]:
    """Faults that a good ranking can hide."""
    found = decision_cautions(model, figures["decision"]) if "decision" in figures else []
    if math.isnan(figures["auc"]):
        found.append(
            f"The rows to evaluate on have one outcome only, so they have no {model.task.ranking_title}. "
            "Add rows, or set split.by=stratified."
        )
    labels = model.preparation.labels
    if isinstance(labels, Classes) and (unlearnt := [at for at, share in enumerate(model.base_rate) if not share]):
        found.append(
            f"No training row has the class {listing(labels.names[at] for at in unlearnt)}, so the model cannot "
            "predict it, and each such row counts as an error. Merge it with another, or fit on rows that have it."
        )
    if figures.get("coverage_high", 1) < COVERAGE - _COVERAGE_SLACK:
        found.append(
            f"The {COVERAGE:.0%} prediction intervals hold only {figures['coverage']:.1%} of these rows, so they "
            "differ from the rows that calibrated them. Fit on rows like these, or ask for a wider interval."
        )
    return found


def baselines_by_title(task: Task, figures: Figures) -> dict[str, Figures]:
    titles = _BASELINES | ({"logistic": "Ridge regression alone"} if task.name == "regression" else {})
    return {
        title + ", on a sample" * ("rows" in baseline): baseline
        for name, title in titles.items()
        if (baseline := figures["baselines"].get(name))
    }


def lack_of_skill(task: Task, figures: Figures) -> str | None:
    if math.isnan(figures["auc"]):
        return "The scored rows have one outcome only, so the model's ranking cannot be judged."
    if task.name == "regression":
        return None if figures["r2_low"] > 0 else "These rows do not show the model to be better than their own mean."
    if figures["auc_low"] <= 0.5 or figures["auc"] <= 0.5:
        return "These rows do not show the model to be better than chance."
    if task.name == "multiclass" and figures["ne"] >= 1:
        return "The model ranks better than chance, but the classes' shares alone are better probabilities."
    return None


def verdict(task: Task, figures: Figures, leaks: bool) -> str:
    if leaks:
        return "Do not trust these figures until the warnings below are explained."
    if lack := lack_of_skill(task, figures):
        return lack
    name, beats = "auc" if task.name == "binary" else task.loss_name, "The model beats chance."
    if task.name == "regression":
        beats = f"The model explains {figures['r2']:.0%} of the variance."
    rivals = {
        title: rival[name] for title, rival in baselines_by_title(task, figures).items() if rival[name] is not None
    }
    if not rivals:
        return "The model ranks rows better than chance." if name == "auc" else beats
    best = (max if name == "auc" else min)(rivals, key=rivals.__getitem__)
    below, above = rivals[best] < figures[f"{name}_low"], rivals[best] > figures[f"{name}_high"]
    rival = f"{beats} The best baseline ({best[0].lower()}{best[1:]})"
    place = "below" if below else "above" if above else "inside"
    if name == "auc":
        return f"{rival} lies {place} its AUC interval."
    standing = "better" if below else "worse" if above else "close"
    return f"{rival} is {standing}: its {task.loss_title} lies {place} the model's interval."
