"""The search for columns that give the label away, for every task.

Each kind of evidence is a function from training rows to suspects, and needs no encoding and no model.
"""

from collections.abc import Iterable
from dataclasses import replace

from catleaf.leaks.combinations import combined_columns
from catleaf.leaks.marks import marked_columns
from catleaf.leaks.order import running_numbers
from catleaf.leaks.running_totals import running_totals
from catleaf.leaks.strength import strong_columns
from catleaf.leaks.suspect import Suspect
from catleaf.leaks.target_encodings import target_encodings
from catleaf.leaks.traces import traces_of_the_target
from catleaf.prepare.rows import Examples


def suspect_columns(training: Examples, time_columns: list[str], entity: list[str]) -> list[Suspect]:
    """Name each suspect column once, with the gravest evidence against it."""
    # A number that only grows follows the time, and that is no leak.
    rest = _without(training, time_columns) if training.task.name == "regression" else training
    alone = [
        *running_numbers(rest),
        *strong_columns(rest),
        *traces_of_the_target(rest),
        *marked_columns(rest),
        *target_encodings(training),
        *running_totals(training, entity),
    ]
    # A column that is merely strong may yet be a term of a formula.
    others = _without(rest, (name for suspect in alone if suspect.check != "strength" for name in suspect.columns))
    found: list[Suspect] = []
    # A column comes before any feature that joins it with another.
    for suspect in sorted([*alone, *combined_columns(others)], key=_precedence):
        if all(set(suspect.columns).isdisjoint(earlier.columns) for earlier in found):
            # Of the days from the time to another date, the other is at fault.
            columns = sorted(dict.fromkeys(suspect.columns), key=lambda name: name not in time_columns)
            found.append(replace(suspect, columns=columns))
    return found


def _precedence(suspect: Suspect) -> tuple[bool, int, int]:
    return suspect.check in ("strength", "digits"), len(suspect.columns), suspect.grade


def _without(examples: Examples, columns: Iterable[str]) -> Examples:
    return replace(examples, rows=examples.rows.without(set(columns)))
