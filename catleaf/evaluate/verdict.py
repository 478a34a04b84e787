"""What the figures come to, in words: for the terminal and for the top of the report."""

import math
from typing import Literal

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
    "recent_mean": "The recent mean",
    "seasonal_mean": "The recent mean by season",
}
# The model beside its best baseline, and what is then said of that baseline.
Standing = Literal["ahead", "level", "behind", "beaten"]
_STANDINGS = {
    "ahead": "is worse: its {} lies outside the model's interval",
    "level": "is close: its {} lies inside the model's interval",
    "behind": "is a little better, though its {} lies inside the model's interval",
    "beaten": "is better: its {} lies outside the model's interval",
}
_IN_SHORT = {
    "ahead": "which is clearly worse",
    "level": "which is about as good",
    "behind": "which is a little better, though within noise",
    "beaten": "which is clearly better",
}
# How far short of its promise an interval may fall, since it was calibrated on only so many rows.
_COVERAGE_SLACK = 0.02
# What is too little to mention: a ratio of predicted to observed positives, and a bias as a share of the RMSE.
_CALIBRATION_SLACK, _BIAS_SLACK = 1.1, 0.25
# With this R2, an error is a trifle even if all of it is bias.
_NEARLY_EXACT = 0.999


def shown_loss(task: Task, loss: float, decimals: int = 4) -> str:
    """A number's loss in its unit, and any other with so many decimals."""
    return in_unit(loss) if task.name == "regression" else f"{loss:.{decimals}f}"


def account(model: Model, figures: Figures, title: str) -> str:
    """Give the figures in full, as a model records them: the main ones, the decision, the intervals and a baseline.

    Where new rows may have new entities or known ones, each line stands twice, with the cautious one first.
    """
    lines = [f"{title}: {model.task.headline(measured)}{case}" for case, measured in cases(model, figures).items()]
    for case, measured in cases(model, figures).items():
        if "decision" in measured:
            lines += [line + case for line in decision_lines(model, measured["decision"])]
        if "coverage" in measured:
            covered, width = in_words(measured, "coverage", "{:.1%}".format), in_unit(measured["interval_width"])
            intervals = f"its {COVERAGE:.0%} prediction intervals"
            lines.append(f"{intervals} hold {covered} of the rows{case}, and are {width} wide on average")
    return "\n".join([*lines, *filter(None, [_better_recent_mean(model.task, figures)])])


def cases(model: Model, figures: Figures) -> dict[str, Figures]:
    """The figures for new entities and for known ones, by the words that tell them apart, or else the only ones."""
    if "known" not in figures:
        return {"": figures}
    entity = quote(model.preparation.data.entity[0])
    return {f" with a new {entity}": figures, f" with a known {entity}": figures["known"]}


def report_figures(model: Model, figures: Figures, title: str) -> None:
    """Log the figures in full and the strong columns, and warn of any cautions."""
    for line in account(model, figures, title).splitlines():
        log.info("%s", line)
    for finding in model.preparation.findings:
        if finding.action in ("kept", "allowed"):
            log.info("%s", finding.message)
    for caution in cautions(model, figures):
        warn(caution)


def _better_recent_mean(task: Task, figures: Figures) -> str | None:
    name, baselines = task.loss_name, figures.get("baselines", {})
    losses = {key: baselines[key][name] for key in ("recent_mean", "seasonal_mean") if key in baselines}
    if not losses or losses[best := min(losses, key=losses.__getitem__)] >= figures[name]:
        return None
    loss = shown_loss(task, losses[best])
    return f"{_BASELINES[best].lower()} does better than the model on these rows: its {task.loss_title} is {loss}"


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
    if figures["log_loss"] >= figures["constant_log_loss"]:
        return "The model ranks better than chance, but the classes' shares alone are better probabilities."
    return None


def miscalibration(task: Task, figures: Figures) -> str | None:
    """Say so if the predictions are clearly too high or too low on the whole, which their ranking does not show."""
    name = "bias" if task.name == "regression" else "calibration"
    low, high = (figures.get(name + end, math.nan) for end in ("_low", "_high"))
    if task.name == "regression":
        slack = _BIAS_SLACK * figures["rmse"]
        if (low > slack or high < -slack) and figures["r2"] < _NEARLY_EXACT:
            return f"The predictions are {in_unit(abs(figures[name]))} too {'high' if low > 0 else 'low'} on average."
    elif low > _CALIBRATION_SLACK or high < 1 / _CALIBRATION_SLACK:
        return (
            f"The probabilities are too {'high' if low > 1 else 'low'}: "
            f"they add up to {figures[name]:.2f} times the positives that these rows have."
        )
    return None


def _rival(task: Task, figures: Figures, name: str) -> tuple[str, Standing] | None:
    """Find the best baseline by one figure, and how the model stands to it."""
    sign = 1 if name == "auc" else -1
    rivals = baselines_by_title(task, figures).items()
    # A baseline that gives every row the same score does not rank at all.
    useless = (None, 0.5) if name == "auc" else (None,)
    if not (merits := {title: sign * rival[name] for title, rival in rivals if rival[name] not in useless}):
        return None
    best = max(merits, key=merits.__getitem__)
    low, high = sorted(sign * figures[name + end] for end in ("_low", "_high"))
    if merits[best] > sign * figures[name]:
        return best, "beaten" if merits[best] > high else "behind"
    return best, "ahead" if merits[best] < low else "level"


def _deciding_rival(task: Task, figures: Figures) -> tuple[str, str, Standing] | None:
    """Return the title of the figure that decides, the best baseline by it, and how the model stands to that.

    Two outcomes go by AUC, unless a baseline clearly has the better probabilities.
    """
    by_loss = _rival(task, figures, task.loss_name)
    if task.name != "binary" or (by_loss and by_loss[1] == "beaten"):
        return by_loss and (task.loss_title, *by_loss)
    return (by_auc := _rival(task, figures, "auc")) and (task.ranking_title, *by_auc)


def standing(task: Task, figures: Figures) -> Standing | None:
    return (rival := _deciding_rival(task, figures)) and rival[2]


def beside_best_baseline(task: Task, figures: Figures) -> str | None:
    """Give the best baseline's deciding figure, and say how the model stands to it."""
    if not (rival := _deciding_rival(task, figures)):
        return None
    measure, best, place = rival
    baseline = baselines_by_title(task, figures)[best]
    figure = shown_loss(task, baseline[task.loss_name if measure == task.loss_title else "auc"], 3)
    return f"the best baseline ({best[0].lower()}{best[1:]}) has {measure} {figure}, {_IN_SHORT[place]}"


def verdict(task: Task, figures: Figures, in_doubt: bool) -> str:
    if in_doubt:
        return "Do not trust these figures until the warnings below are explained."
    if lack := lack_of_skill(task, figures):
        return lack
    beats = "The model beats chance."
    if task.name == "regression":
        beats = f"The model explains {figures['r2']:.0%} of the variance."
    if not (rival := _deciding_rival(task, figures)):
        return beats
    measure, best, place = rival
    return f"{beats} The best baseline ({best[0].lower()}{best[1:]}) {_STANDINGS[place].format(measure)}."
