"""Columns that give the label away: by their values, by being filled in, by their digits, or two together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catleaf.core.errors import plural, quote
from catleaf.evaluate.audit.finding import Finding, balanced_sample, beyond, leaking, lookup_auc, ranges
from catleaf.prepare.rows import Examples, Feature
from catleaf.prepare.seen import surprise
from catleaf.tasks.auc import auc

_GIVEAWAY_AUC = 0.95
_MIN_OUTCOME_ROWS = 10
# In nats, since a wide table has thousands of marks to try.
_SURPRISE = math.log(1e12)
# How many times more often one outcome has a mark, when the mark alone says nothing about why.
_OVERWHELMING = 100
_NEARLY_ALL = 0.9
_GLANCE_ROWS = 3000
_PAIRS = 8
_PAIR_CORRELATION = 0.7
# The evidence, with a place for the two names, and the two features.
_Pair = tuple[str, Feature, Feature]


@dataclass
class Marks:
    """Judges a mark that some rows have. `base_rate` is the whole table's, since `y` may be a balanced sample."""

    y: np.ndarray
    base_rate: float
    # One class among many is so rare that a mark can favour it a hundredfold, and still mostly mean another.
    must_decide: bool = False

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.y, minlength=2)

    @cached_property
    def glance(self) -> np.ndarray:
        """Enough rows to see a large effect."""
        return balanced_sample(self.y, _GLANCE_ROWS)

    @cached_property
    def of_glance(self) -> "Marks":
        return Marks(self.y[self.glance], self.base_rate, self.must_decide)

    def one_sided(self, marked: np.ndarray, share: float, times: float, rare_only: bool = False) -> str | None:
        """In words, if `share` of one outcome's rows have the mark, and hardly any others.

        A mark that is only `times` more common must also leave the outcome nearly certain, which it was not before.
        """
        positives = np.count_nonzero(self.y & marked)
        sizes, counts = self.sizes, np.array([np.count_nonzero(marked) - positives, positives])
        label = int((counts / sizes).argmax())
        own, strays = int(counts[label]), int(counts[1 - label])
        prior = self.base_rate if label else 1 - self.base_rate
        if own < share * sizes[label] or (rare_only and prior > 0.5):
            return None
        ratio = own / sizes[label] * sizes[1 - label] / strays if strays else math.inf
        decides = prior < 2 / 3 and ratio >= times and ratio * prior / (1 - prior) >= _NEARLY_ALL / (1 - _NEARLY_ALL)
        enough = decides or (ratio >= _OVERWHELMING and not self.must_decide)
        if enough and surprise(own, own + strays, sizes[label] / sizes.sum()) > _SURPRISE:
            return f"{f'all but {strays:,}' if strays else 'all'} of the {plural(own + strays, 'such row')} checked"
        return None


def giveaways(sample: Examples, base_rate: float) -> list[Finding]:
    if np.bincount(sample.y, minlength=2).min() < _MIN_OUTCOME_ROWS:
        return []
    found: list[Finding] = []
    marks = Marks(sample.y, base_rate)

    def report(evidence: str, sources: list[str]) -> None:
        """Once for each column, though it may be behind several features."""
        if all(set(sources).isdisjoint(earlier.columns) for earlier in found):
            found.append(leaking(evidence, sources))

    named = list(zip(sample.rows.features, sample.rows.columns, strict=True))
    for feature, values in named:
        if evidence := next(_evidence(feature, values, marks), None):
            report(evidence, feature.sources)
    guilty = {name for one in found for name in one.columns}
    innocent = [(feature, values[marks.glance]) for feature, values in named if guilty.isdisjoint(feature.sources)]
    pairs = (*_similar_pairs(innocent, marks.of_glance), *_flag_pairs(innocent, marks.of_glance.y))
    for evidence, one, other in pairs:
        report(evidence.format(f"{quote(one.name)} and {quote(other.name)}"), one.sources + other.sources)
    return found


def _evidence(feature: Feature, values: np.ndarray, marks: Marks) -> Iterator[str]:
    name, is_code = quote(feature.name), feature.kind == "code"
    missing, few = values < 0 if is_code else np.isnan(values), values[marks.glance]
    if is_code and feature.levels > _GLANCE_ROWS / 100:
        estimate = lookup_auc(values + 1, marks.y)
    else:
        estimate = lookup_auc(few + 1 if is_code else ranges(few), marks.of_glance.y)
    if beyond(estimate, _GIVEAWAY_AUC):
        by_absence = abs(auc(marks.y, missing) - 0.5) >= _GIVEAWAY_AUC - 0.5
        subject = f"Whether {name} is missing" if by_absence else f"The column {name}"
        yield f"{subject} nearly gives the label away: alone it reaches AUC {estimate.value:.3f}."
    if 0.1 <= np.mean(~missing) <= 0.9 and np.bincount(marks.y[~missing], minlength=2).min() >= _MIN_OUTCOME_ROWS:
        filled = values[~missing]
        if beyond(estimate := lookup_auc(filled if is_code else ranges(filled), marks.y[~missing]), _GIVEAWAY_AUC):
            yield f"Where {name} is filled in, it nearly gives the label away: it reaches AUC {estimate.value:.3f}."

    levels, counts = np.unique(values[~missing], return_counts=True)
    # A field such as the date of cancelling is filled in for one outcome, though not for all its rows.
    rows = marks.one_sided(~missing, 0.1, 15)
    if not rows and counts.max(initial=0) > len(values) / 4:  # a blank is often written as 0 or N/A
        rows = marks.one_sided(values != levels[counts.argmax()], 0.1, 25)
    if rows:
        yield f"Whether {name} is filled in gives the label away: {rows} share one outcome."
    if rows := marks.one_sided(missing, 0.2, 50):
        yield f"Whether {name} is missing gives the label away: {rows} share one outcome."
    # Honest categories often rule the rarer outcome out, and seldom rule it in.
    common = np.argsort(-counts, kind="stable")[:20]
    # Among varied numbers, a heap is a sentinel, or gaps that were filled with the outcome's own mean.
    share = 0.1 if not is_code and len(levels) > 50 else 0.25
    for level in levels[common[counts[common] >= share * marks.sizes.min()]]:
        if rows := marks.one_sided(values == level, share, _OVERWHELMING, rare_only=True):
            yield f"One value of {name} gives the label away: {rows} share one outcome."
    if not is_code and len(levels) > 20 and (rows := finer_digits(few, marks.of_glance)):
        yield (
            f"Some values of {name} have more digits than the rest, and {rows} share one outcome. "
            "If oversampling made those rows, remove them; if they come from another source, round them alike."
        )


def finer_digits(values: np.ndarray, marks: Marks) -> str | None:
    """Jitter and interpolation leave the grid that real values lie on, such as whole years or cents."""
    y, usable = marks.y, np.isfinite(values) & (values != 0)
    sizes = np.bincount(y[usable], minlength=2)
    for decimals in range(-3, 7) if sizes.min() >= 2 * _MIN_OUTCOME_ROWS else []:
        # As far as float32 can tell, since the column may have passed through it.
        finer = usable & (np.abs(np.round(values, decimals) - values) > 2e-7 * np.abs(values))
        if (np.bincount(y[finer], minlength=2) / sizes).min() < 0.02:
            return marks.one_sided(finer, 0.1, _OVERWHELMING)
    return None


def _similar_pairs(named: list[tuple[Feature, np.ndarray]], marks: Marks) -> Iterator[_Pair]:
    """Two numbers that are nearly the same, as billed and paid are, can hide the label in what parts them."""
    numbers = [(feature, values) for feature, values in named if feature.kind == "number"]
    if len(numbers) < 2:
        return
    scaled = standardised(np.array([values for _, values in numbers]))
    likeness = np.triu(scaled @ scaled.T / len(marks.y), 1)
    for at in np.argsort(-np.abs(likeness), axis=None, kind="stable")[:_PAIRS]:
        first, second = divmod(int(at), len(numbers))
        if abs(slope := likeness[first, second]) < _PAIR_CORRELATION:
            return
        (feature, one), (partner, other) = numbers[first], numbers[second]
        ratio = np.divide(one, other, np.full(len(one), np.nan), where=np.abs(other) > 1e-30)
        for values in one - np.sign(slope) * other, ratio, scaled[first] - slope * scaled[second]:
            if beyond(estimate := lookup_auc(ranges(values), marks.y), _GIVEAWAY_AUC):
                yield (
                    f"Together, {{}} nearly give the label away: they reach AUC {estimate.value:.3f}.",
                    feature,
                    partner,
                )
        if rows := marks.one_sided(np.abs(one - other) > 0, 0.1, 25):
            yield f"Whether {{}} differ gives the label away: {rows} share one outcome.", feature, partner


def _flag_pairs(named: list[tuple[Feature, np.ndarray]], y: np.ndarray) -> Iterator[_Pair]:
    """Two flags that say nothing alone, and agree for one outcome only."""
    flags = [(feature, values == values[0]) for feature, values in named if len(np.unique(values)) == 2]
    if len(flags) < 2 or len(y) < 10 * _MIN_OUTCOME_ROWS:
        return
    signs = np.array([np.where(values, 1.0, -1.0) for _, values in flags])
    # The mean product among the positives less that among the negatives, halved, is 2 AUC - 1.
    weight = np.where(y == 1, 0.5, -0.5) / np.bincount(y)[y]
    strength, weak = np.abs(np.triu(signs * weight @ signs.T, 1)), np.abs(signs @ weight) < 0.3
    for first, second in np.argwhere((strength >= 2 * _GIVEAWAY_AUC - 1) & weak & weak[:, None])[:_PAIRS]:
        if beyond(lookup_auc((signs[first] == signs[second]).astype(int), y), _GIVEAWAY_AUC):
            yield "Whether {} agree nearly gives the label away.", flags[first][0], flags[second][0]


def standardised(matrix: np.ndarray) -> np.ndarray:
    """Shape (columns, rows). A missing value takes the mean."""
    known = ~np.isnan(matrix)
    means = np.nansum(matrix, axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = np.where(known, matrix - means, 0)
    # A constant column leaves nothing but its mean's rounding error.
    spread = centred.std(axis=1, keepdims=True)
    return np.asarray(centred / np.where(spread > 1e-14 * np.abs(means), np.maximum(spread, 1e-300), np.inf))
