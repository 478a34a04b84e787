"""Leaks that show only when each entity's rows are read in the order of time."""

from collections.abc import Iterator

from catleaf.core.errors import quote
from catleaf.leaks.finding import Finding
from catleaf.leaks.running_totals import MIN_PAIRS, successive_rows
from catleaf.prepare.rows import Examples
from catleaf.validation.entities import comparable, persistence_of

_PERSISTENT = 0.6


def overlapping_outcomes(training: Examples, entity: list[str]) -> Iterator[Finding]:
    """Find outcomes that repeat the entity's last one, where no label delay is set. For a number that is the rule."""
    if training.rows.delay or training.task.name == "regression" or not (pairs := successive_rows(training)):
        return
    persistence = persistence_of(comparable(training.task, training.y), *pairs)
    if len(pairs[0]) >= MIN_PAIRS and persistence > _PERSISTENT:
        message = (
            f"The outcome mostly repeats that of the last row with the same {quote(entity[0])} (correlation "
            f"{persistence:.2f}), and the figures take that one to be known. If an outcome takes time to be known, as "
            "churn within six months does, set --label-delay (label_delay) to that time; if not, list delay under "
            "audit.allow."
        )
        yield Finding("delay", [], message)
