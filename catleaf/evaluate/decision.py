"""What a threshold does on the scored rows: in counts, in words, and whether it is any use."""

import math

import numpy as np

from catleaf.core.errors import quote
from catleaf.core.settings.goals import Goal
from catleaf.evaluate.classes import confusion
from catleaf.evaluate.threshold import with_own_thresholds
from catleaf.model.fitted import Model
from catleaf.tasks import Figures, Scored
from catleaf.tasks.averages import Share, in_words, wilson, with_interval
from catleaf.tasks.cuts import costs, shares

_MEASURES = {"recall": "recall", "precision": "precision", "top": "share flagged", "accuracy": "accuracy", "f1": "F1"}
_SET_A_GOAL = "Give --threshold (train.threshold) a goal, such as recall:0.8, top:0.05 or cost:1:20."
_percent = "{:.1%}".format


def count(amount: float) -> str:
    """Write a count of rows, or their summed weights."""
    return f"{amount:,.0f}" if amount >= 10 or amount == round(amount) else f"{amount:.2g}"


def goal_of(model: Model) -> Goal | None:
    asked = model.settings.train.threshold
    return Goal.of(asked) if isinstance(asked, str) else None


def decision_figures(model: Model, scored: Scored) -> Figures:
    """Count what the model's own threshold does, and measure its goal."""
    goal, part = goal_of(model), {}
    if goal and goal.by_rank and model.preparation.validation.by == "time" and scored.fold.any():
        # The threshold is on the scale of the latest fold's model, and means something else to the earlier ones.
        scored = with_own_thresholds(scored.take(scored.fold == 0), model.settings.train.threshold)
        part = {"latest_rows": len(scored.y)}
    flagged = scored.prediction > model.threshold
    cells = confusion(scored, flagged, 2) / model.preparation.weight_scale
    counts = (cells.astype(int) if model.preparation.weights is None and scored.weight is None else cells).tolist()
    (cleared, false_alarms), (missed, caught) = counts
    each = shares(scored, flagged)
    figures = {
        "flagged": caught + false_alarms,
        "caught": caught,
        "missed": missed,
        "false_alarms": false_alarms,
        "cleared": cleared,
        **with_interval("share_flagged", each["top"]),
        **with_interval("recall", each["recall"]),
        **with_interval("precision", each["precision"]),
    }
    if goal and goal.kind == "cost":
        figures |= with_interval("cost", scored.mean_loss(cells.sum() * costs(scored, flagged, goal)))
    return figures | part | (_goal_figures(model, scored, goal) if goal else {})


def _goal_figures(model: Model, scored: Scored, goal: Goal) -> Figures:
    """Measure the goal on rows that did not choose their threshold, since the best of many cuts flatters its own."""
    cross_fitted = scored.thresholds is not None
    flagged = scored.prediction > (model.threshold if scored.thresholds is None else scored.thresholds)
    if goal.share:
        reached = shares(scored, flagged)[goal.kind]
        if not model.threshold_rows or math.isnan(reached.value):
            return {}
        # The two variances add. Thresholds that were chosen among these very rows have no other luck than theirs.
        rows = 1 / (1 / reached.rows + (not cross_fitted) / model.threshold_rows)
    elif cross_fitted and goal.kind != "cost":
        # F1 is accuracy with each positive that is caught counted twice, and no negative that is cleared.
        counted = np.add(flagged, scored.y, dtype=int) if goal.kind == "f1" else 1
        reached = Share.of(flagged == scored.y, scored.weights * counted, scored.cluster)
        rows = reached.rows
    else:
        return {}
    low, high = map(float, wilson(reached.value, rows))
    return {"goal": reached.value, "goal_low": low, "goal_high": high, "goal_cross_fitted": cross_fitted}


def _totals(decision: Figures) -> tuple[float, float]:
    """How many rows are really positive, and how many negative."""
    return decision["caught"] + decision["missed"], decision["false_alarms"] + decision["cleared"]


def counts_with_intervals(model: Model, decision: Figures) -> Figures:
    """What to expect among as many rows, and as many positives, as these."""
    positives = decision["caught"] + decision["missed"]
    rows = positives + decision["false_alarms"] + decision["cleared"]
    low, high = (positives * decision[end] if positives else 0 for end in ("recall_low", "recall_high"))
    counts = {
        "flagged": (decision["flagged"], rows * decision["share_flagged_low"], rows * decision["share_flagged_high"]),
        "caught": (decision["caught"], low, high),
        "missed": (decision["missed"], positives - high, positives - low),
    }
    return (
        counts
        if model.preparation.weights
        else {name: tuple(map(round, estimate)) for name, estimate in counts.items()}
    )


def decision_lines(model: Model, decision: Figures) -> list[str]:
    counts = [
        f"{count(value)} {name} (95%: {count(low)} to {count(high)})"
        for name, (value, low, high) in counts_with_intervals(model, decision).items()
    ]
    rates = [
        f"{name} {in_words(decision, name, _percent)}"
        for name in ("recall", "precision")
        if not math.isnan(decision[name])
    ]
    latest = f", on the latest {decision['latest_rows']:,} rows" if "latest_rows" in decision else ""
    start = f"at the threshold {model.threshold:.4g}{latest}{', by weight' * bool(model.preparation.weights)}"
    return [*filter(None, [f"{start}: {', '.join(counts)}", ", ".join(rates), goal_line(model, decision)])]


def goal_line(model: Model, decision: Figures) -> str | None:
    if (goal := goal_of(model)) is None:
        return None
    start = f"goal {model.settings.train.threshold}:"
    if goal.kind == "cost":
        least, answer = _cheapest_answer(model, decision, goal)
        cost = in_words(decision, "cost", count)
        return f"{start} the errors cost {cost}, against {count(least)} for always answering {answer}"
    if "goal" not in decision:
        return None
    reached = f"{start} {_MEASURES[goal.kind]} {in_words(decision, 'goal', _percent)}"
    if decision["goal_cross_fitted"]:
        scale = "; the counts are of refitted models, whose scores may spread unlike the saved one's" * goal.by_rank
        return f"{reached}, with each row judged at a threshold that was chosen without it{scale}"
    return f"{reached}, where the interval also allows for the luck of choosing the threshold"


def _cheapest_answer(model: Model, decision: Figures, goal: Goal) -> tuple[float, str]:
    """The cost of always giving the better answer, and that answer."""
    positives, negatives = _totals(decision)
    labels = model.preparation.labels
    cost, answer = min(
        (goal.miss_cost * positives, labels.negative), (goal.false_alarm_cost * negatives, labels.positive)
    )
    return cost, quote(answer)


def decision_cautions(model: Model, decision: Figures) -> list[str]:
    positives, negatives = _totals(decision)
    if not positives or not negatives:
        return []
    goal, threshold = goal_of(model), f"The threshold {model.threshold:.4g}"
    remedy = "Choose another goal for --threshold (train.threshold)." if goal else _SET_A_GOAL
    if not decision["flagged"]:
        missed = f"catches 0 of {count(positives)} with {quote(model.preparation.labels.positive)}"
        return [f"{threshold} flags nobody, so it {missed}. {remedy}"]
    if not decision["missed"] and not decision["cleared"]:
        return [f"{threshold} flags everybody, so it decides nothing. {remedy}"]
    worse = _worse_than_one_answer(model, decision, goal)
    found = [f"{threshold} {worse}. {remedy}"] if worse else []
    if goal and goal.share and "goal_low" in decision:
        missed = decision["goal_low"] > goal.share if goal.kind == "top" else decision["goal_high"] < goal.share
        found += [
            f"{threshold} misses its goal {model.settings.train.threshold} on these rows by more than luck would. "
            "Fit on rows like these, or ask for less."
        ] * missed
    return found


def _worse_than_one_answer(model: Model, decision: Figures, goal: Goal | None) -> str | None:
    """Say how a threshold does worse than one fixed answer, if it does by its own goal's measure."""
    caught, missed, false_alarms = decision["caught"], decision["missed"], decision["false_alarms"]
    rows = decision["flagged"] + missed + decision["cleared"]
    rate, always = (caught + missed) / rows, f"always answering {quote(model.preparation.labels.positive)}"
    if goal and goal.share:
        worse = decision["precision"] <= rate
        return f"has a precision of {decision['precision']:.1%}, and {always} has {rate:.1%}" if worse else None
    if goal and goal.kind == "f1":
        reached, plain = 2 * caught / (2 * caught + missed + false_alarms), 2 * rate / (1 + rate)
        return f"has an F1 of {reached:.3f}, and {always} has {plain:.3f}" if reached < plain else None
    goal = goal or Goal("accuracy")
    least, answer = _cheapest_answer(model, decision, goal)
    if (reached := goal.miss_cost * missed + goal.false_alarm_cost * false_alarms) <= least:
        return None
    fault = f"costs {count(reached)} in all" if goal.kind == "cost" else f"makes {count(reached)} errors"
    return f"{fault}, which is worse than the {count(least)} of always answering {answer}"
