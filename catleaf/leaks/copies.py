"""Acting on the copies among the rows: those that oversampling added are left out, and the rest kept together."""

import numpy as np

from catleaf.core.errors import warn
from catleaf.core.settings.sections import Audit, Settings
from catleaf.leaks.finding import Action, Finding, is_allowed
from catleaf.prepare.rows import Examples
from catleaf.validation.copies.search import Copies
from catleaf.validation.copies.together import kept_together, times_of_originals


def rows_to_keep(copies: Copies, audit: Audit) -> np.ndarray:
    """Return the rows to learn from and to measure on.

    Holding an oversampled class out in families is not enough: the noise that made its copies marks them, which
    flatters the figures, and the probabilities follow the inflated rate.
    """
    leaves_out = audit.on_leak == "drop" and not is_allowed("copies", [], audit.allow)
    return np.flatnonzero(~(copies.added & leaves_out))


def keep_together(examples: Examples, copies: Copies, kept: np.ndarray, settings: Settings) -> list[Finding]:
    """Mark the families in `examples`, which are the rows `kept`, and return what the user must be told."""
    rows, families = examples.rows, np.unique(copies.families[kept], return_inverse=True)[1]
    rows.duplicates = kept_together(examples, families, settings.split.by == "auto" or copies.added[kept].any())
    if rows.duplicates is not None and rows.time is not None and examples.split_by == "time":
        rows.time = times_of_originals(rows.duplicates, rows.time)
    if len(copies.left_out(kept)):
        remedy = "If new rows will repeat so too, --allow copies (audit.allow) puts them back."
        return [Finding("copies", [], f"Left out {_added(copies)}. {remedy}", "left out")]
    parted = rows.duplicates is None and examples.split_by in ("random", "stratified")
    remedy = "Remove the copies, or set " + ("audit.on_leak=drop." if copies.added.any() else "split.by=auto.")
    action: Action = "allowed" if is_allowed("copies", [], settings.audit.allow) else "warned"
    return [] if settings.audit.on_leak == "ignore" else remaining_copies(copies, parted, remedy, action)


def told(findings: list[Finding]) -> list[Finding]:
    """Say which rows were left out. The audit speaks of the other findings."""
    for finding in findings:
        if finding.action == "left out":
            warn(finding.message)
    return findings


def remaining_copies(copies: Copies, parted: bool, remedy: str, action: Action = "warned") -> list[Finding]:
    """Name the copies that still mislead: any that oversampling added, and others if the split has `parted` them."""
    share = np.mean(np.bincount(copies.families)[copies.families] > 1)
    if copies.added.any():
        evidence = f"The table has {_added(copies)}. The probabilities follow the inflated rate."
    elif parted and share:
        evidence = f"{share:.0%} of the rows have a copy, more than chance explains. Validation rewards that."
    else:
        return []
    return [Finding("copies", [], f"{evidence} {remedy}", action)]


def _added(copies: Copies) -> str:
    return f"{copies.added.sum():,} rows that were made from others of their class, as by oversampling, jitter or SMOTE"
