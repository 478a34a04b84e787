"""What the audit reports, and what was done about it."""

from dataclasses import dataclass
from typing import Literal

from catleaf.core.saved.records import saved

# Only a finding that is `warned` of leaves the figures in doubt. One that is `kept` is of a very strong column.
Action = Literal["warned", "left out", "kept", "allowed"]


@saved("finding")
@dataclass
class Finding:
    check: str
    columns: list[str]
    # The evidence, and what was done or can be done, in whole sentences.
    message: str
    action: Action = "warned"
    # A quick model's cross-validated AUC with and without the columns of all findings that were treated alike.
    auc_with: float | None = None
    auc_without: float | None = None


def is_allowed(check: str, columns: list[str], allow: list[str]) -> bool:
    """Whether audit.allow names the check, or all of these columns."""
    allowed = {name.casefold() for name in allow}
    return check in allowed or bool(columns and {name.casefold() for name in columns} <= allowed)


def left_out(findings: list[Finding]) -> list[str]:
    return [name for finding in findings if finding.action == "left out" for name in finding.columns]


def by_column(findings: list[Finding]) -> dict[str, dict[str, str | float | None]]:
    """What was done about each column, and the figures with and without it."""
    return {
        name: {"action": finding.action, "auc_with": finding.auc_with, "auc_without": finding.auc_without}
        for finding in findings
        for name in finding.columns
    }
