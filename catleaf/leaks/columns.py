"""The search for columns that give the label away, for every task.

Each kind of evidence is a function from training rows to findings, and needs no encoding and no model.
"""

from collections.abc import Iterable
from dataclasses import replace

from catleaf.leaks.combinations import combined_columns
from catleaf.leaks.finding import Finding
from catleaf.leaks.marks import marked_columns
from catleaf.leaks.running_totals import running_totals
from catleaf.leaks.strength import strong_columns
from catleaf.leaks.target_encodings import target_encodings
from catleaf.leaks.traces import traces_of_the_target
from catleaf.prepare.rows import Examples


def leaking_columns(training: Examples, time_columns: list[str], entity: list[str]) -> list[Finding]:
    """Name each suspect column once, with the first evidence against it."""
    # A number that only grows follows the time, and that is no leak.
    suspects = _without(training, time_columns) if training.task.name == "regression" else training
    alone = [
        *strong_columns(suspects),
        *traces_of_the_target(suspects),
        *marked_columns(suspects),
        *target_encodings(training),
        *running_totals(training, entity),
    ]
    others = _without(suspects, (name for finding in alone for name in finding.columns))
    found: list[Finding] = []
    # A column comes before any feature that joins it with another.
    for finding in sorted([*alone, *combined_columns(others)], key=lambda finding: len(finding.columns)):
        if all(set(finding.columns).isdisjoint(earlier.columns) for earlier in found):
            found.append(finding)
    return found


def _without(examples: Examples, columns: Iterable[str]) -> Examples:
    return replace(examples, rows=examples.rows.without(set(columns)))
