"""Columns that know more of their rows' later children than a fixed trait could.

A plan may set a customer's rate of orders, but not the luck of how many come. Each half of the orders then tells as
much of the plan as the other, so all of them tell at most twice as much. A total is told far better by all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.column_names import quantity_and_price
from catleaf.database.keys import NO_KEY
from catleaf.leaks.overwritten.curves import SUSPECT, curves, neighbour_errors, ranked, residuals
from catleaf.leaks.overwritten.sample import MIN_ROWS, Children, Sample, aspects_of, codes_at

# The whole record must leave less than this of a column's variance, and this share of the least that a trait leaves.
_UNEXPLAINED, _MARGIN = 0.6, 0.7
_MOST_VALUES = 12
# The summaries that come first get a curve, and the others a line while there are so many rows for each.
_CURVED, _ROWS_FOR_A_LINE = 3, 40
# A column of so few values is one of classes. So in part is one in which a value has this share of the rows.
_CLASSES, _TIED = 5, 0.2
_ROWS_TO_COMPARE = 1000
_NEWEST = (0.01, 0.03, 0.1, 0.3)


@dataclass
class Luck:
    """What one table of children shows of each column of their parents."""

    # Those that know more than a trait could.
    beyond: list[str]
    # Those that go with the children among rows of one age, as a trait may too.
    suspects: set[str]


def luck_in(sample: Sample, children: Children) -> Luck:
    targets = np.column_stack([ranked(aspect.values.astype(float)) for aspect in sample.aspects])
    ties = [np.unique(target, return_counts=True)[1] for target in targets.T]
    targets = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-9)
    # Where events repeat their entity's columns, those are no part of the record.
    repeated = sample.names if children.frame is sample.frame and not sample.has_own_time else []
    of_age, values = curves(ranked(sample.age)), _values(children, repeated)
    record = _summaries(children, values, len(sample))
    whole, by_age = _errors(targets, record, of_age), np.mean(residuals(targets, of_age) ** 2, axis=0)
    explained = 1 - whole.mean(axis=0) / np.maximum(by_age, 1e-9)
    told, found = np.flatnonzero(explained > 1 - _UNEXPLAINED), set()
    for kept in _halves(sample, children) if len(told) else ():
        half = _summaries(children.only(kept), [value[kept] for value in values], len(sample))
        for at, errors in zip(told, _errors(targets[:, told], half, of_age).T, strict=True):
            gain = max(2, 1 / kept.mean())
            if _beats_a_trait(whole[:, at] / by_age[at], errors / by_age[at], gain, ties[at]):
                found.add(at)
    columns = [aspect.column for aspect in sample.aspects]
    beyond = [columns[at] for at in sorted(found) if not _is_ahead(targets[:, at], record)]
    return Luck(beyond, {columns[at] for at in np.flatnonzero(explained > SUSPECT)})


def copies_of_last(sample: Sample, children: Children) -> Iterator[str]:
    """The columns that hold a value of the latest child where the first had another, as a current plan does."""
    several = np.flatnonzero(~children.is_first[children.is_last])[:: len(sample) // _ROWS_TO_COMPARE + 1]
    first, last = children.rows[children.is_first][several], children.rows[children.is_last][several]
    rows = sample.rows[children.parent[children.is_last][several]]
    own = {name: codes_at(sample.frame.columns[name], rows) for name in sample.columns}
    for name, values in children.frame.columns.items():
        if name not in children.frame.layout.grains:
            latest = codes_at(values, last)
            if (changed := (latest != codes_at(values, first)) & (latest != NO_KEY)).sum() >= MIN_ROWS / 2:
                yield from (column for column in own if _are_alike(own[column][changed], latest[changed]))


def _are_alike(codes: np.ndarray, others: np.ndarray) -> bool:
    """Whether nearly all are equal, and not just because nearly all have one value."""
    return bool(np.mean(codes != others) < 0.1 * np.mean(codes != np.roll(others, 1)))


def _values(children: Children, but: list[str]) -> list[np.ndarray]:
    """What a total may add up: the children's amounts, their quantity times their price, and their common values."""
    frame = children.frame
    names = [name for name in frame.columns if name not in (*frame.layout.key_columns, *frame.layout.grains, *but)]
    aspects = [aspect for name in names for aspect in aspects_of(frame, name, children.rows)]
    amounts = {aspect.column: aspect.values for aspect in aspects if aspect.is_amount}
    products = [amounts[pair[0]] * amounts[pair[1]]] if (pair := quantity_and_price(list(amounts))) else []
    return [*products, *amounts.values(), *(aspect.values for aspect in aspects if not aspect.is_amount)][:_MOST_VALUES]


def _summaries(children: Children, values: list[np.ndarray], parents: int) -> list[np.ndarray]:
    """Each parent's number of visits, last time, time from first to last, count, sums and means, as ranks."""
    first, last = (children.at(one, children.time, parents) for one in (children.is_first, children.is_last))
    sums = [np.bincount(children.parent, np.nan_to_num(value), parents) for value in values]
    counts = [np.bincount(children.parent, ~np.isnan(value), parents) for value in values]
    means = [total / np.where(count, count, np.nan) for total, count in zip(sums, counts, strict=True)]
    rows, visits = (np.bincount(children.parent, weights, parents) for weights in (None, children.opens_visit))
    # Rounding errors in a mean would give its count away.
    rounded = [summary.astype(np.float32) for summary in sums + means]
    return [ranked(summary.astype(float)) for summary in (visits, last, last - first, rows, *rounded)]


def _halves(sample: Sample, children: Children) -> Iterator[np.ndarray]:
    """A random half of the visits, and the early half. Both keep each parent's first, which it may well repeat."""
    visit = np.cumsum(children.opens_visit) - 1
    is_first = children.is_first[children.opens_visit][visit]
    yield is_first | (np.random.default_rng(0).random(len(visit)) < 0.5)[visit]
    # Time is counted in events, since a log may grow, or begin long after its parents.
    times = np.sort(children.time)
    halfway = times[np.minimum((np.searchsorted(times, sample.start) + len(times)) // 2, len(times) - 1)]
    yield is_first | (children.time <= halfway[children.parent])


def _errors(targets: np.ndarray, record: list[np.ndarray], of_age: np.ndarray) -> np.ndarray:
    """Each target's squared errors, by the whole of a record or by its best summary."""
    lines = record[_CURVED:][: len(targets) // _ROWS_FOR_A_LINE]
    best = residuals(targets, np.column_stack([of_age, *map(curves, record[:_CURVED]), *lines]))[1:] ** 2
    for summary in record:
        errors = neighbour_errors(targets, summary)
        better = errors.mean(axis=0) < best.mean(axis=0)
        best[:, better] = errors[:, better]
    return best


def _beats_a_trait(whole: np.ndarray, half: np.ndarray, gain: float, ties: np.ndarray) -> bool:
    """Whether the errors fall by more than a record that is `gain` times as long can account for."""

    def least(left: float) -> float:
        # An amount's ratio of signal to noise grows with the record, where doubt about a class falls exponentially.
        of_amount = left / (left + gain * (1 - left))
        if ties.max() < _TIED * ties.sum():
            return of_amount
        return float(left**gain if len(ties) <= _CLASSES else max(left**gain, of_amount / 2))

    left = min(1, half.mean())
    error = least(left) - least(max(0, left - half.std() / np.sqrt(len(half))))
    error = np.hypot(error, whole.std() / np.sqrt(len(whole)))
    return whole.mean() < _MARGIN * least(left) and beyond_chance(normal_surprise(least(left) - whole.mean(), error))


def _is_ahead(target: np.ndarray, record: list[np.ndarray]) -> bool:
    """Whether the newest rows have their usual values while their children are still to come, as a loan's term has."""
    summary = min(record, key=lambda summary: neighbour_errors(target, summary).mean())
    missed = residuals(target[:, None], curves(summary))[:, 0]
    for share in _NEWEST:
        newest = slice(max(10, int(share * len(target))))
        expected, gap = (target - missed)[newest].mean(), missed[newest]
        shortfall = -np.sign(expected) * gap.mean()
        error = max(gap.std(), missed.std()) / np.sqrt(len(gap))
        if shortfall > 0.6 * abs(expected) and target[newest].mean() ** 2 < 0.25 and shortfall > 3 * error:
            return True
    return False
