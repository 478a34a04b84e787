"""Columns that move with an overwritten one in the same table."""

import numpy as np

from catleaf.leaks.overwritten.curves import SUSPECT, correlations_at_one_age, neighbour_errors, ranked
from catleaf.leaks.overwritten.sample import MIN_ROWS, Sample

_ROWS = 3000
# A function of another column leaves less than this of what age leaves unexplained. A trait may come close to a
# mean of many events, so an amount must leave next to nothing.
_LEFT, _LEFT_OF_AMOUNT = 0.05, 0.001


def moving_with(sample: Sample, overwritten: list[str]) -> tuple[set[str], dict[str, str]]:
    """The other columns that go with one of these, and those that follow from one, as a tier does from a total."""
    amounts = {aspect.column: aspect.values for aspect in sample.aspects if aspect.is_amount} | sample.dates
    others = [aspect for aspect in sample.aspects if aspect.column not in overwritten]
    left = np.where([aspect.is_amount for aspect in others], _LEFT_OF_AMOUNT, _LEFT)
    suspects, functions = set(), dict[str, str]()
    for name in (name for name in overwritten if name in amounts and others):
        # Which rows have a value at all may well depend on their kind.
        rows = np.flatnonzero(~np.isnan(amounts[name]))
        if len(rows := rows[:: len(rows) // _ROWS + 1]) < MIN_ROWS:
            continue
        targets = np.column_stack([ranked(aspect.values[rows].astype(float)) for aspect in others])
        sibling, age = ranked(amounts[name][rows]), sample.age[rows]
        correlations = correlations_at_one_age(targets, sibling[:, None], age)[:, 0]
        by_age = neighbour_errors(targets, age)
        is_function = neighbour_errors(targets, sibling).sum(axis=0) < left * by_age.sum(axis=0)
        suspects |= {others[at].column for at in np.flatnonzero(correlations**2 > SUSPECT)}
        functions = {others[at].column: name for at in np.flatnonzero(is_function)} | functions
    return suspects, functions
