"""Columns that give the label away together: two whose difference does, or the terms of a number's sum or product."""

import math
from collections.abc import Iterator

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.column_names import PAST, says
from catleaf.core.errors import listing, quote
from catleaf.leaks.marks import Contrast, Limit
from catleaf.leaks.measures import (
    GIVEAWAY_AUC,
    MIN_OUTCOME_ROWS,
    balanced_sample,
    lookup_auc,
    random_glance,
    ranges,
    rank_correlation,
    rarer_count,
    reaches,
    standardised,
)
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples, Feature

_PAIR_ROWS = 3000
_PAIRS = 8
_PAIR_CORRELATION = 0.7
_DIFFERING = Limit(0.1, 25)
_VARIED = 20
_MOST_COLUMNS = 60
_ROWS_PER_COLUMN = 8
_MIN_ROWS = 50
_MOST_TERMS = 4
# So many of the rows must fit, which leaves room for gaps and corrections, to within so much of the target's spread.
_FITTING = 0.8
_TOLERANCE = 0.02
_ROUNDS = 4
# Columns that correlate less than this, in rank, are taken to be unrelated.
_UNRELATED = 0.15


def combined_columns(training: Examples) -> Iterator[Suspect]:
    """Try formulas for a number, and pairs for two outcomes. Two honest columns often tell one class of several."""
    if training.task.name == "regression":
        yield from _formulas(random_glance(training))
    elif training.task.name == "binary" and rarer_count(training.y) >= MIN_OUTCOME_ROWS:
        sample = training.take(balanced_sample(training.y, _PAIR_ROWS))
        yield from _similar_pairs(sample, float(training.y.mean()))
        yield from _flag_pairs(sample)


def _similar_pairs(sample: Examples, base_rate: float) -> Iterator[Suspect]:
    """Find two numbers that are nearly the same, as billed and paid are, and hold the label in what parts them."""
    numbers, y = sample.rows.numbers, sample.y
    if len(numbers) < 2:
        return
    scaled = standardised(np.array([values for _, values in numbers]))
    likeness = np.triu(scaled @ scaled.T / len(y), 1)
    for at in np.argsort(-np.abs(likeness), axis=None, kind="stable")[:_PAIRS]:
        first, second = divmod(int(at), len(numbers))
        if abs(slope := likeness[first, second]) < _PAIR_CORRELATION:
            return
        (feature, left), (partner, right) = numbers[first], numbers[second]
        names, sources = (
            f"{quote(feature.name)} and {quote(partner.name)}",
            _by_blame(numbers[first], numbers[second], y),
        )
        ratio = np.divide(left, right, np.full(len(y), np.nan), where=np.abs(right) > 1e-30)
        for values in left - np.sign(slope) * right, ratio, scaled[first] - slope * scaled[second]:
            if reaches(auc := lookup_auc(ranges(values), y), GIVEAWAY_AUC):
                evidence = f"Together, {names} nearly give the label away: they reach AUC {auc.value:.3f}."
                yield Suspect(evidence, sources, Grade.SIGN)
        if counted := Contrast(y, base_rate).one_sided(np.abs(left - right) > 0, _DIFFERING):
            yield Suspect(f"Whether {names} differ gives away the label: {counted}.", sources, Grade.SIGN)


def _by_blame(first: tuple[Feature, np.ndarray], second: tuple[Feature, np.ndarray], y: np.ndarray) -> list[str]:
    """The columns of two features, ending with the later in the file unless the other clearly says more alone.

    Either could have been made from the other and the label. Without the stronger, the figure is the cautious one.
    """
    alone = [lookup_auc(ranges(values), y) for _, values in (first, second)]
    swap = beyond_chance(normal_surprise(alone[0].value - alone[1].value, math.hypot(alone[0].error, alone[1].error)))
    return second[0].sources + first[0].sources if swap else first[0].sources + second[0].sources


def _flag_pairs(sample: Examples) -> Iterator[Suspect]:
    """Find two flags that say nothing alone, and agree for one outcome only."""
    y, flags = (
        sample.y,
        [(feature, values) for feature, values in sample.rows.by_feature if len(np.unique(values)) == 2],
    )
    if len(flags) < 2 or len(y) < 10 * MIN_OUTCOME_ROWS:
        return
    signs = np.array([np.where(values == values[0], 1.0, -1.0) for _, values in flags])
    # The mean product among the positives less that among the negatives, halved, is 2 AUC - 1.
    weight = np.where(y == 1, 0.5, -0.5) / np.bincount(y)[y]
    strength, weak = np.abs(np.triu(signs * weight @ signs.T, 1)), np.abs(signs @ weight) < 0.3
    for first, second in np.argwhere((strength >= 2 * GIVEAWAY_AUC - 1) & weak & weak[:, None])[:_PAIRS]:
        if reaches(lookup_auc((signs[first] == signs[second]).astype(int), y), GIVEAWAY_AUC):
            feature, partner = flags[first][0], flags[second][0]
            evidence = f"Whether {quote(feature.name)} and {quote(partner.name)} agree nearly gives the label away."
            yield Suspect(evidence, feature.sources + partner.sources, Grade.FIT)


def _formulas(sample: Examples) -> Iterator[Suspect]:
    """Find the columns of which the target is the sum or the product, or else any that is one part of it."""
    numbers = sample.rows.numbers
    terms = [numbers[at] for at in _formula_for(sample.y, [values for _, values in numbers])]
    if not all(says(feature.name, PAST) for feature, _ in terms):
        yield _blamed_terms(terms, sample.y)
        return
    for feature, values in numbers:
        if not says(feature.name, PAST) and _is_part(values, sample.y):
            evidence = (
                f"The column {quote(feature.name)} follows the target and never exceeds it, as a part of it would."
            )
            yield Suspect(evidence, feature.sources, Grade.FIT)


def _blamed_terms(terms: list[tuple[Feature, np.ndarray]], y: np.ndarray) -> Suspect:
    """Blame every part of a total, or else the one term that was most likely worked out from the target."""
    evidence = f"The target can be worked out from {listing(term.name for term, _ in terms)}, as a sum or a product."
    recent = [(term, values) for term, values in terms if not says(term.name, PAST)]
    columns = np.array([values for _, values in terms])
    if np.median(np.abs(np.nansum(columns, axis=0) - y)) <= _TOLERANCE * np.median(np.abs(y - np.median(y))):
        return Suspect(evidence, [name for term, _ in recent for name in term.sources], Grade.FIT, all_at_fault=True)
    # A term that says nothing alone only serves to undo what was done to the target to make another.
    recent.sort(key=lambda term: abs(rank_correlation(term[1], y)) >= _UNRELATED)
    # Unrelated terms with weights of their own are the causes of an outcome that was measured well.
    scaled = standardised(columns)
    related = np.abs(np.triu(scaled @ scaled.T / len(y), 1)).max() >= _UNRELATED
    is_weighted_sum = np.std(y - _fitted(y, scaled, np.arange(len(y)))[0]) <= _TOLERANCE * y.std()
    grade = Grade.SIGN if not is_weighted_sum else Grade.FIT if related else Grade.STRENGTH
    return Suspect(evidence, [name for term, _ in recent for name in term.sources], grade)


def _is_part(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether it stays under the target where chance would often put it above, and is in the target's own unit."""
    values, y = values[known := ~np.isnan(values)], y[known]
    if len(y) < 100 or values.min() < 0 or min(len(np.unique(values)), len(np.unique(y))) < _VARIED:
        return False
    if np.mean(values > y) > 0.001 or np.mean(values > np.roll(y, 1)) < 0.05:
        return False
    # The other parts may be nothing at times, and need not grow with this one.
    whole, slope = np.count_nonzero((values == y) & (y > 0)) >= 5, np.cov(values, y / values.std())[0, 1] / values.std()
    return rank_correlation(values, y) >= 0.6 and bool(whole or 0.85 <= slope <= 1.3)


def _formula_for(y: np.ndarray, columns: list[np.ndarray]) -> list[int]:
    """The places of two or more columns that give `y` but for rounding, or none."""
    # Rows of zeros fit any formula.
    rows = y != 0
    if len(columns) < 2 or rows.sum() < _MIN_ROWS:
        return []
    y, plain = y[rows], np.array(columns)[:, rows]
    logs = np.log(np.where(plain != 0, np.abs(plain), np.nan))
    # In a sum a blank is nothing.
    forms = [(y, np.nan_to_num(plain)), (np.log(np.abs(y)), logs), (y, logs)]
    return next(filter(None, (_terms(*form) for form in forms)), [])


def _terms(y: np.ndarray, columns: np.ndarray) -> list[int]:
    """Fit `y` by least trimmed squares, and return the places of the columns that the fit cannot do without."""
    if not (spread := np.median(np.abs(y - np.median(y)))):
        return []
    y, scaled = (y - np.median(y)) / spread, standardised(columns)
    most = min(_MOST_COLUMNS, len(y) // _ROWS_PER_COLUMN)
    terms = np.argsort(-np.abs(scaled @ y), kind="stable")[:most].tolist()
    rows = np.arange(len(y))
    for _ in range(_ROUNDS):
        misses = np.abs(y - _fitted(y, scaled[terms], rows)[0])
        rows = np.argsort(misses, kind="stable")[: int(_FITTING * len(y))]
    if misses[rows].max() > _TOLERANCE:
        return []
    for term in terms[::-1]:
        others = [other for other in terms if other != term]
        if np.abs(y - _fitted(y, scaled[others], rows)[0])[rows].std() <= _TOLERANCE:
            terms = others
    if len(terms) > _MOST_TERMS:
        # Only a plain sum has many terms. Anything else is a smooth outcome that was measured well.
        slopes = _fitted(y, scaled[terms], rows)[1] * spread / np.nanstd(columns[terms], axis=1)
        terms = terms if np.allclose(np.abs(slopes), 1, atol=_TOLERANCE) else []
    return sorted(terms) if len(terms) > 1 else []


def _fitted(y: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row's value by least squares on `rows`, and the columns' slopes."""
    design = np.vstack([np.ones(len(y)), columns])
    fitting = design[:, rows]
    weights = np.linalg.lstsq(fitting @ fitting.T, fitting @ y[rows], rcond=1e-12)[0]
    return weights @ design, weights[1:]
