"""Comparing the rows that a model scores with those that it learnt from, and acting on the result."""

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, warn
from catleaf.core.settings.sections import OnDrift
from catleaf.model.drift.findings import Drift
from catleaf.model.drift.monitor import Monitor
from catleaf.model.drift.profile import vocabularies
from catleaf.model.fitted import Model
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns
from catleaf.validation.split import MIN_ROWS_TO_VALIDATE

NO_PROFILE = (
    "The model has no profile of its training rows, so drift cannot be checked. It was fitted by an older catleaf, "
    f"or on too few rows. Fit it again, on {MIN_ROWS_TO_VALIDATE} rows or more"
)
_MOST_NAMED = 5


def monitor_of(model: Model) -> Monitor | None:
    """A new monitor for the model, or None if it has no profile."""
    if model.profile is None:
        return None
    threshold = model.threshold if model.task.name == "binary" else None
    preparer = model.preparation.preparer
    word_columns = {column.name: column.word_column for column in preparer.schema.types if column.words}
    return Monitor(model.profile, vocabularies(preparer), threshold, word_columns)


def typed_columns(model: Model, table: Table) -> Columns:
    """A table's columns in the model's types, as a monitor takes them."""
    return model.preparation.preparer.columns(table.with_blank(model.unused))


def monitor_for(model: Model, on_drift: OnDrift) -> Monitor | None:
    """The monitor that `on_drift` asks for. A model that lacks a profile says so before any row is scored."""
    monitor = None if on_drift == "ignore" else monitor_of(model)
    if on_drift == "fail" and monitor is None:
        raise CatleafError(f"{NO_PROFILE}, or set on_drift (--on-drift) to warn.")
    if on_drift != "ignore" and monitor is None:
        tell("%s.", NO_PROFILE)
    return monitor


def raise_or_warn(drift: Drift, source: str, on_drift: OnDrift) -> None:
    """Act on drift, naming the columns that the model relies on most, and the scores."""
    broken_first = sorted(drift.findings, key=lambda finding: not finding.broken)
    of_columns = [finding.message for finding in broken_first if finding.column is not None]
    lines = of_columns[:_MOST_NAMED] + [finding.message for finding in drift.findings if finding.column is None]
    if (more := len(of_columns) - _MOST_NAMED) > 0:
        lines.append(f"{more:,} more of its columns changed, on which the model relies less. See catleaf drift.")
    if (lines and on_drift == "fail") or (drift.broken and on_drift == "auto"):
        broken = [finding.column for finding in drift.findings if finding.broken]
        problem = f"seems to have wrong values in {listing(broken)}" if broken else "is unlike the training rows"
        head = f"{source} {problem}, so no predictions are written."
        raise CatleafError("\n  ".join([f"{head} To score it anyway, set on_drift (--on-drift) to warn.", *lines]))
    for line in lines + drift.notes:
        warn(f"{source}: {line}")
