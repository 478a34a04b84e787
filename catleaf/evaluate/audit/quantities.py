"""Columns that give a number away: as a copy on another scale, its ranges, a part of it, or by being filled in.

Honest columns follow a number closely too, as a diamond's weight does its price, so a copy must be all but exact.
"""

import re
from collections.abc import Iterator

import numpy as np

from catleaf.core.errors import listing, quote
from catleaf.evaluate.audit.columns import Marks
from catleaf.evaluate.audit.combinations import formula_for
from catleaf.evaluate.audit.finding import Finding, leaking, random_rows
from catleaf.evaluate.audit.traces import follows_from, missing_in
from catleaf.prepare.names import words
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks.auc import auc
from catleaf.validation.split import middle_ranks

_GLANCE_ROWS = 5000
_MIN_ROWS = 30
_COPY = 0.9975
# A balance may hardly move in a month, so a column that is named as the past must be the very same.
_COPY_OF_THE_PAST = 0.999995
_PAST = re.compile(r"last|prev|previous|prior|past|lag\d*|lagged|before|earlier|yesterdays?|ago|opening|open")
_GIVEAWAY_AUC = 0.95
_VARIED = 20


def number_giveaways(training: Examples, time_columns: list[str]) -> list[Finding]:
    """A number that only grows follows the time, and that is no leak."""
    rows = random_rows(training, _GLANCE_ROWS)
    found: dict[tuple[str, ...], Finding] = {}
    named = [
        (feature, values)
        for feature, values in zip(rows.rows.features, rows.rows.columns, strict=True)
        if set(feature.sources).isdisjoint(time_columns)
    ]
    target = _Target(rows)
    for feature, values in named:
        if evidence := next(target.given_away(feature, values), None):
            found.setdefault(tuple(feature.sources), leaking(evidence, feature.sources))
    numbers = [(one, values) for one, values in named if one.kind == "number" and tuple(one.sources) not in found]
    terms = [numbers[at][0] for at in formula_for(rows.y, [values for _, values in numbers])]
    if not all(map(_is_past, terms)):
        evidence = f"The target can be worked out from {listing(term.name for term in terms)}, as a sum or a product."
        return [*found.values(), leaking(evidence, [name for term in terms for name in term.sources])]
    for feature, values in numbers:
        if not _is_past(feature) and _is_part(values, rows.y):
            evidence = (
                f"The column {quote(feature.name)} follows the target and never exceeds it, as a part of it would."
            )
            found.setdefault(tuple(feature.sources), leaking(evidence, feature.sources))
    return list(found.values())


def rank_correlation(values: np.ndarray, y: np.ndarray) -> float:
    """Spearman's, over the rows that have a value."""
    values, y = values[known := ~np.isnan(values)], y[known]
    if len(y) < _MIN_ROWS or not np.ptp(values) or not np.ptp(y):
        return 0.0
    return float(np.corrcoef(middle_ranks(values), middle_ranks(y))[0, 1])


def _likeness(values: np.ndarray, y: np.ndarray) -> float:
    """Noise breaks the ties of a rating or a count, and so lowers the rank correlation. This puts them back."""
    if not (plain := rank_correlation(values, y)):
        return 0.0
    values, y, sign = values[known := ~np.isnan(values)], y[known], np.sign(plain)
    tied = np.sort(y)[(middle_ranks(sign * values) * len(y)).astype(int)]
    return float(sign * max(abs(plain), rank_correlation(tied, y)))


class _Target:
    def __init__(self, rows: Examples) -> None:
        self.y, halves = rows.y, rows.task.contrast(rows.y)
        self.halves = Marks(halves, float(halves.mean()))
        # Where many rows have no claim or no sale, whether there is one is an outcome of its own.
        some = (self.y != 0).view(np.int8)
        self.some = Marks(some, float(some.mean())) if 0.2 * len(some) <= (some == 0).sum() < len(some) else None

    def given_away(self, feature: Feature, values: np.ndarray) -> Iterator[str]:
        name, y, missing = quote(feature.name), self.y, missing_in(feature, values)
        if follows_from(missing, y, ordered=True):
            yield f"Whether {name} is missing tells which range the target lies in."
        if follows_from(values, y, ordered=True):
            yield f"Each value of {name} stands for one range of the target, as in a binned copy."
        if feature.kind == "number":
            # A few values that most rows share would make any two columns agree.
            usual = (values == _commonest(values)) & (y == _commonest(y))
            likeness = min((_likeness(values, y), _likeness(values[~usual], y[~usual])), key=abs)
            if abs(likeness) >= (_COPY_OF_THE_PAST if _is_past(feature) else _COPY):
                subject = f"Where it is filled in, {name}" if missing.mean() > 0.1 else f"The column {name}"
                yield f"{subject} is nearly the target on another scale: their rank correlation is {likeness:.4f}."
        if min(missing.sum(), (~missing).sum()) >= max(_MIN_ROWS, len(y) / 50):
            if (apart := abs(auc(missing.view(np.int8), y) - 0.5) + 0.5) >= _GIVEAWAY_AUC:
                yield f"Whether {name} is missing tells high values of the target from low ones (AUC {apart:.3f})."
            for marked, how in (missing, "missing"), (~missing, "filled in"):
                if rows := self.halves.one_sided(marked, 0.2, 100):
                    yield f"Whether {name} is {how} gives the target away: {rows} lie in one half of its values."
        # A blank is often written as 0 or N/A.
        filled = ~missing if missing.any() else values != _commonest(values)
        if (
            self.some
            and filled[y != 0].mean() > filled[y == 0].mean()
            and (rows := self.some.one_sided(filled, 0.5, 100))
        ):
            yield f"Whether {name} is filled in gives the target away: it is other than 0 in {rows}."


def _commonest(values: np.ndarray) -> float:
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()])


def _is_past(feature: Feature) -> bool:
    return any(map(_PAST.fullmatch, words(feature.name)))


def _is_part(values: np.ndarray, y: np.ndarray) -> bool:
    """It stays under the target where chance would often put it above, and is counted in the target's own unit."""
    values, y = values[known := ~np.isnan(values)], y[known]
    if len(y) < 100 or values.min() < 0 or min(len(np.unique(values)), len(np.unique(y))) < _VARIED:
        return False
    if np.mean(values > y) > 0.001 or np.mean(values > np.roll(y, 1)) < 0.05:
        return False
    # The other parts may be nothing at times, and need not grow with this one.
    whole, slope = np.count_nonzero((values == y) & (y > 0)) >= 5, np.cov(values, y / values.std())[0, 1] / values.std()
    return rank_correlation(values, y) >= 0.6 and bool(whole or 0.85 <= slope <= 1.3)
