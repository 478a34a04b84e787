"""The top of the report: the verdict, how rows were held out, and every warning and exemption."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from catleaf.core.errors import listing, plural, quote
from catleaf.evaluate.assessment import TEST_FILE, Assessment
from catleaf.evaluate.report.tiles import sentence
from catleaf.evaluate.verdict import cautions, lack_of_skill, miscalibration, standing, verdict
from catleaf.leaks.measures import MIN_AUDIT_ROWS
from catleaf.model.drift.discretion import HIDDEN
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# A warning about a cell gives its place and then its value, which may be that of a single row.
_CELLS = re.compile(rf"(column {_QUOTED}:) {_QUOTED}")


@dataclass
class Banner:
    # Red if the figures or the model are at fault, amber if they come with a reservation, and otherwise green.
    level: Literal["alarm", "notice", "clear"]
    verdict: str
    # The gravest first.
    points: list[str]
    held_out: str
    audit: str
    # The run's other warnings, such as those about the file.
    warnings: list[str]


def banner(model: Model, training: Examples | None, assessment: Assessment) -> Banner:
    """Without the `training` rows it is not known how the audit was run, so only its findings are told."""
    figures, task, findings = assessment.figures, model.task, assessment.findings
    doubts = [finding.message for finding in findings if finding.action == "warned"]
    doubts += model.preparation.validation.caveats
    faults = doubts + cautions(model, figures)
    points = [*faults, *filter(None, [miscalibration(task, figures)])]
    points += [finding.message for finding in findings if finding.action != "warned"]
    exemption, place = "" if training is None else _exemption(assessment, len(training)), standing(task, figures)
    alarm = faults or lack_of_skill(task, figures) or place == "beaten"
    others = [said for said in dict.fromkeys(assessment.warnings) if not any(point in said for point in points)]
    return Banner(
        "alarm" if alarm else "notice" if points or exemption or place == "behind" else "clear",
        verdict(task, figures, bool(doubts)),
        points,
        _held_out(model, training, assessment),
        exemption or "The leak audit found nothing." * (not findings and training is not None),
        [_CELLS.sub(rf"\1 {HIDDEN}", said) for said in others],
    )


def _exemption(assessment: Assessment, rows: int) -> str:
    """Say what the audit did not check or act on, if anything."""
    if assessment.parameters["audit.on_leak"] == "ignore":
        return "The leak audit was not run, as audit.on_leak is ignore."
    if rows < MIN_AUDIT_ROWS:
        return f"The leak audit was not run, as it takes {MIN_AUDIT_ROWS} rows."
    allowed = assessment.parameters.get("audit.allow")
    return f"Exempt from the leak audit, by audit.allow (--allow): {listing(allowed, len(allowed))}." if allowed else ""


def _held_out(model: Model, training: Examples | None, assessment: Assessment) -> str:
    """Say how the scored rows were kept from the model."""
    validation, data = model.preparation.validation, model.preparation.data
    if training is None:
        return "The model has not learnt the scored rows, so the figures hold for rows that are like them."
    if assessment.method == TEST_FILE:
        return "The scored rows are those of the test file, so the figures hold for rows that are like them."
    if validation.reason:
        how = sentence(validation.reason)
    else:
        whole = f"each {quote(data.entity[0])}" if data.entity else "each linked group"
        how = {
            "random": "Rows were held out at random",
            "stratified": "Rows were held out at random within each outcome",
            "time": f"The latest rows by {quote(data.time)} were held out",
        }.get(validation.by, f"The rows of {whole} were held out together")
        gap = data.label_delay or (validation.gap and f"{validation.gap:,.10g}")
        how += f", after a gap of {gap}" * bool(gap) + ", as split.by asks" * (model.settings.split.by != "auto")
    if (families := training.rows.duplicates) is not None:
        how += f". Each of {plural(int(np.count_nonzero(families >= 0)), 'training row')} stayed with its copies"
    return f"{how}."
