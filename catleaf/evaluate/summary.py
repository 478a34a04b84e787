"""A model's quality in a few lines, for the end of a command or a stage and for a notebook."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from catleaf.core.errors import listing, plural, quote
from catleaf.evaluate.decision import goal_line
from catleaf.evaluate.report.text_table import printable
from catleaf.evaluate.verdict import beside_best_baseline, cases, cautions, lack_of_skill, miscalibration, standing
from catleaf.leaks.finding import Finding
from catleaf.model.fitted import COVERAGE, Model
from catleaf.model.overview import rows_left_out
from catleaf.tasks import Figures
from catleaf.tasks.averages import in_words
from catleaf.tasks.quantity import in_unit

# Where the scored rows came from: validation folds, one split, or a file of the user's.
Source = Literal["folds", "split", "file"]
_DONE = {
    "warned": "possible leak in {}; do not trust the figures until that is explained",
    "left out": "left out of training as a leak: {}",
    "kept": "very strong, so make sure that it is known before the outcome: {}",
    "allowed": "kept by --allow (audit.allow), though it looks like a leak: {}",
}
_three_places = "{:.3f}".format


@dataclass
class Summary:
    """Each field is a list of plain lines. The text form puts them under headings."""

    quality: list[str] = field(default_factory=list)
    baseline: list[str] = field(default_factory=list)
    measured: list[str] = field(default_factory=list)
    # What the user should look at: suspect columns, rows that were not learnt, and weak spots.
    attention: list[str] = field(default_factory=list)
    # In full, for a reader who has not seen them already.
    warnings: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)

    def sections(self, warnings_are: str | None = None) -> dict[str, list[str]]:
        """The lines under each heading that has any. If `warnings_are` somewhere else, they are only counted."""
        said = self.warnings
        if said and warnings_are:
            said = [f"{plural(len(said), 'warning')} {warnings_are}"]
        every = {
            "Quality": self.quality,
            "Baseline": self.baseline,
            "Measured": self.measured,
            "Check": self.attention + said,
            "Next": self.next_steps,
        }
        return {heading: lines for heading, lines in every.items() if lines}

    def text(self, warnings_are: str | None = None) -> str:
        return "\n".join(
            f"{'' if at else heading:<10}{printable(line)}"
            for heading, lines in self.sections(warnings_are).items()
            for at, line in enumerate(lines)
        )

    def __str__(self) -> str:
        return self.text()


def summary_of(
    model: Model,
    figures: Figures | None,
    source: Source = "folds",
    findings: Sequence[Finding] | None = None,
    warnings: Sequence[str] = (),
) -> Summary:
    """Sum up the `figures` of evaluate/assessment.py, or with None a model that was not measured.

    `findings` are the audit's, and by default those that the model keeps. `warnings` are the run's.
    """
    findings = model.preparation.findings if findings is None else findings
    attention = [*_suspects(findings), *rows_left_out(model)]
    if figures is None:
        return Summary(["not measured"], attention=attention, warnings=list(dict.fromkeys(warnings)))
    if model.preparation.validation.caveats and source != "file":
        attention.insert(0, "the split that was asked for may flatter the figures, as a warning explains")
    return Summary(
        _quality(model, figures),
        _baseline(model, figures),
        _measured(model, figures, source),
        [*filter(None, [lack_of_skill(model.task, figures), miscalibration(model.task, figures)]), *attention],
        list(dict.fromkeys([*warnings, *cautions(model, figures)])),
    )


def next_experiment(model: Model, figures: Figures) -> str:
    """The command that is likeliest to improve a project's model."""
    if model.encoder.method != "auto" and standing(model.task, figures) in ("behind", "beaten"):
        return "dvc exp run -S encode.method=auto"
    more_trees = f"dvc exp run -S gb.n_estimators={2 * model.settings.gb.n_estimators}"
    return more_trees if model.encoder.trees else "catleaf tune"


def _suspects(findings: Sequence[Finding]) -> list[str]:
    lines = []
    for action, wording in _DONE.items():
        alike = [finding for finding in findings if finding.action == action]
        columns = dict.fromkeys(name for finding in alike for name in finding.columns)
        what = [listing(columns)] * bool(columns) + ["duplicated rows"] * any(not finding.columns for finding in alike)
        lines += [wording.format(" and ".join(what))] * bool(what)
    return lines


def _quality(model: Model, figures: Figures) -> list[str]:
    lines = [_headline(model, measured) + case for case, measured in cases(model, figures).items()]
    case = next(iter(cases(model, figures)))
    if decision := figures.get("decision"):
        rates = [f"{name} {decision[name]:.0%}" for name in ("recall", "precision") if not math.isnan(decision[name])]
        latest = f", on the latest {decision['latest_rows']:,} rows" if "latest_rows" in decision else ""
        lines += [f"{' and '.join(rates)} at the threshold {model.threshold:.4g}{latest}{case}"] * bool(rates)
        lines += [f"{goal}{case}" for goal in filter(None, [goal_line(model, decision)])]
    if "coverage" in figures:
        lines.append(f"its {COVERAGE:.0%} prediction intervals hold {figures['coverage']:.0%} of the rows{case}")
    return lines


def _headline(model: Model, figures: Figures) -> str:
    if model.task.name == "regression":
        explained = f", R2 {figures['r2']:.3f}" * math.isfinite(figures["r2"])
        return f"RMSE {in_words(figures, 'rmse', in_unit)}, MAE {in_unit(figures['mae'])}{explained}"
    ranking = "no AUC" if math.isnan(figures["auc"]) else f"AUC {in_words(figures, 'auc', _three_places)}"
    accuracy = f", accuracy {figures['accuracy']:.1%}" * (model.task.name == "multiclass")
    return f"{ranking}, log loss {figures['log_loss']:.3f}{accuracy}"


def _baseline(model: Model, figures: Figures) -> list[str]:
    """A constant prediction, which needs no fit, and the best of any baselines that were fitted."""
    case, lines = next(iter(cases(model, figures))), []
    if model.task.name != "regression":
        lines.append(
            f"guessing by the classes' shares has AUC 0.500, log loss {figures['constant_log_loss']:.3f}{case}"
        )
    elif figures["r2"] < 1:
        constant = figures["rmse"] / math.sqrt(1 - figures["r2"])
        lines.append(f"always predicting these rows' mean has RMSE {in_unit(constant)}{case}")
    if rival := beside_best_baseline(model.task, figures):
        # Otherwise "the best baseline is clearly worse" would seem to speak for a linear model too.
        only_means = figures["baselines"].keys() <= {"recent_mean", "seasonal_mean"}
        lines.append(rival + "; only recent means were tried" * only_means)
    return lines


def _measured(model: Model, figures: Figures, source: Source) -> list[str]:
    data, validation, rows = model.preparation.data, model.preparation.validation, figures["rows"]
    if "known" in figures:
        known = figures["known"]["rows"]
        which = f"{plural(rows, 'row')} with a new {quote(data.entity[0])} and {known:,} with a known one"
    elif source == "file":
        which = plural(rows, "labelled row")
    elif validation.by == "time":
        which = f"{plural(rows, 'later row')} by {quote(data.time)}"
        which += f", up to {level.timeline.horizon_in_words} ahead" if (level := model.encoder.level) else ""
    elif validation.by in ("group", "mixed"):
        which = f"{plural(rows, 'row')} {f'with a new {quote(data.entity[0])}' if data.entity else 'of new groups'}"
    else:
        which = plural(rows, "random row")
    how = {
        "folds": ", each scored by a model refitted without it",
        "split": ", held out of training",
        "file": " of the file that was given",
    }
    at_once = source != "file" and validation.by == "time" and not (data.label_delay or validation.gap)
    assumed = "each outcome is taken to be known at once; --label-delay says how long it really takes"
    return [f"on {which}{how[source]}", *[assumed] * at_once]
