"""Marks that only the rows of one outcome have: a cell is filled in, is missing, has one value or has more digits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from catleaf.core.chance import beyond_chance, binomial_surprise
from catleaf.core.errors import plural, quote
from catleaf.leaks.measures import (
    GLANCE_ROWS,
    MIN_OUTCOME_ROWS,
    SAMPLE_ROWS,
    balanced_sample,
    missing_in,
    rarer_count,
)
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.prepare.rows import Examples, Feature
from catleaf.tasks.auc import auc

_MOST_CLASSES = 32
_COMMON_VALUES = 20
# How many times commoner a mark must be on one side, when it leaves the outcome in doubt.
_OVERWHELMING = 100
_NEARLY_CERTAIN_ODDS = 9
# About so many of a wide table's marks are common enough to be judged.
_TRIES = 330
_FEW_LEVELS = 4
# In standard errors of the AUC of unrelated values.
_DOSE_ERRORS = 2.5


class Limit(NamedTuple):
    """The share of one side's rows that must have a mark, how many times commoner it is there, and on which side."""

    share: float
    times: float
    side: Literal["either", "rarer", "named"] = "either"


# A field such as the date of cancelling is filled in for one outcome, though not for all its rows. A blank is often
# written as 0 or N/A, which makes any other value `unusual`. Among varied numbers, a `heap` is a sentinel, or gaps that
# were filled with the outcome's own mean. Honest categories often rule an outcome out, and seldom rule it in.
_LIMITS = {
    "binary": {
        "filled": Limit(0.1, 15),
        "unusual": Limit(0.1, 25),
        "missing": Limit(0.2, 50),
        "value": Limit(0.25, 100, "rarer"),
        "heap": Limit(0.1, 100, "rarer"),
        "digits": Limit(0.1, 100),
    },
    "multiclass": {
        "filled": Limit(0.1, 15, "named"),
        "unusual": Limit(0.1, 100, "named"),
        "missing": Limit(0.2, 50, "named"),
        "value": Limit(0.5, 100, "named"),
        "heap": Limit(0.1, 100, "named"),
        "digits": Limit(0.1, 100),
    },
    # Honest values often lie in one half of a number, as a district's do in the dearer half of prices.
    "regression": {"filled": Limit(0.2, 100), "missing": Limit(0.2, 100)},
    "not zero": {"filled": Limit(0.5, 100, "named"), "unusual": Limit(0.5, 100, "named")},
}
# The far end of an honest scale, or one honest category, can decide the outcome too.
_GRADES = {"unusual": Grade.SIGN, "value": Grade.COPY}


@dataclass
class Contrast:
    """Rows on two sides, 0 and the named 1. `base_rate` is the whole table's, since `y` may be a balanced sample."""

    y: np.ndarray
    base_rate: float
    # One class among many is so rare that a mark can favour it a hundredfold, and still mostly mean another.
    must_decide: bool = False

    def one_sided(self, marked: np.ndarray, limit: Limit) -> str | None:
        """Describe the marked rows, if hardly any lie on one of the sides."""
        named, named_marked = np.count_nonzero(self.y), np.count_nonzero(self.y & marked)
        sizes, counts = (len(self.y) - named, named), (np.count_nonzero(marked) - named_marked, named_marked)
        side = int(counts[1] * sizes[0] > counts[0] * sizes[1])
        hits, exceptions = int(counts[side]), int(counts[1 - side])
        prior = self.base_rate if side else 1 - self.base_rate
        allowed = {"either": True, "rarer": prior <= 0.5, "named": side}[limit.side]
        if not allowed or hits < limit.share * sizes[side]:
            return None
        ratio = hits / sizes[side] * sizes[1 - side] / exceptions if exceptions else math.inf
        decides = prior < 2 / 3 and ratio >= limit.times and ratio * prior / (1 - prior) >= _NEARLY_CERTAIN_ODDS
        if not decides and (self.must_decide or ratio < _OVERWHELMING):
            return None
        # Honest columns are related to the outcome too, so only half the evidence against independence counts.
        if not beyond_chance(binomial_surprise(hits, hits + exceptions, sizes[side] / len(self.y)) / 2, _TRIES):
            return None
        share = f"all but {exceptions:,}" if exceptions else "all"
        return f"{share} of the {plural(hits + exceptions, 'such row')} checked agree on it"


def marked_columns(training: Examples) -> Iterator[Suspect]:
    """Try each column's marks against each of the task's contrasts."""
    task, several = training.task, training.task.width > 1
    contrasts = [(*named, _LIMITS[task.name]) for named in islice(task.contrasts(training.y), _MOST_CLASSES)]
    if task.name == "regression" and np.mean(training.y == 0) >= 0.2:
        # Where many rows have no claim or no sale, whether there is one is an outcome of its own.
        contrasts.append(("whether the target is 0", (training.y != 0).view(np.int8), _LIMITS["not zero"]))
    found: list[tuple[str, Suspect]] = []
    for outcome, y, limits in contrasts:
        if rarer_count(y) < MIN_OUTCOME_ROWS * (1 + several):
            continue
        rows = balanced_sample(y, SAMPLE_ROWS if task.name == "binary" else GLANCE_ROWS)
        contrast = Contrast(y[rows], float(y.mean()), must_decide=several)
        for feature, values in training.rows.by_feature:
            for kind, subject, marked in _marks(feature, values[rows], contrast.y):
                if kind in limits and (counted := contrast.one_sided(marked, limits[kind])):
                    evidence = f"{subject} gives away {outcome}: {counted}."
                    is_cause = task.name == "binary" and _acts_as_a_cause(kind, values[rows], marked, contrast)
                    grade = Grade.STRENGTH if is_cause else _GRADES.get(kind, Grade.MARK)
                    found.append((kind, Suspect(evidence, feature.sources, grade)))
    # Finer digits in one column are that column's fault. In several they mark rows that were made or joined on.
    in_several = len({suspect.columns[-1] for kind, suspect in found if kind == "digits"}) > 1
    for kind, suspect in found:
        if kind == "digits" and in_several:
            advice = " If oversampling made those rows, remove them; if another source did, round them alike."
            yield replace(suspect, evidence=suspect.evidence + advice, check="digits")
        else:
            yield suspect


def _acts_as_a_cause(kind: str, values: np.ndarray, marked: np.ndarray, contrast: Contrast) -> bool:
    """Whether a one-sided mark is of a sort that honest columns have.

    A gap or a category may rule the rare outcome out, as having no loan does a default. And the exceptions to a cause
    that is mostly 0 lie among its smallest values, whereas slips in a record of the outcome lie anywhere.
    """
    values, y = values[marked], contrast.y[marked]
    is_category = kind == "unusual" and len(np.unique(values)) <= _FEW_LEVELS
    if (kind == "missing" or is_category) and contrast.base_rate < 0.5 and y.mean() < contrast.y.mean():
        return True
    if kind != "unusual" or not rarer_count(y):
        return False
    dose = auc(y == (y.mean() > 0.5), np.abs(np.nan_to_num(values)))
    return dose - 0.5 > _DOSE_ERRORS / math.sqrt(12 * rarer_count(y))


def _marks(feature: Feature, values: np.ndarray, y: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield each mark's kind, its description, and the rows that have it."""
    name, missing, is_number = quote(feature.name), missing_in(feature, values), feature.kind != "code"
    levels, counts = np.unique(values[~missing], return_counts=True)
    yield "filled", f"Whether {name} is filled in", ~missing
    if counts.max(initial=0) >= len(values) / 5:
        yield "unusual", f"Whether {name} is filled in", values != levels[counts.argmax()]
    yield "missing", f"Whether {name} is missing", missing
    common = np.argsort(-counts, kind="stable")[:_COMMON_VALUES]
    for level in levels[common[counts[common] >= rarer_count(y) / 10]]:
        yield "heap" if is_number and len(levels) > 50 else "value", f"One value of {name}", values == level
    if is_number and len(levels) > 20 and (finer := _finer_digits(values, y)) is not None:
        yield "digits", f"The number of digits in {name}", finer


def _finer_digits(values: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """The rows that leave the grid of one side's values, such as whole years or cents, as jitter makes them do."""
    usable = np.isfinite(values) & (values != 0)
    sizes = np.bincount(y[usable], minlength=2)
    for decimals in range(-3, 7) if sizes.min() >= 2 * MIN_OUTCOME_ROWS else []:
        # As far as float32 can tell, since the column may have passed through it.
        finer = usable & (np.abs(np.round(values, decimals) - values) > 2e-7 * np.abs(values))
        if 10.0**-decimals < 2e-6 * np.quantile(np.abs(values[usable]), 0.95):
            break  # large values would lie on so fine a grid whatever their digits
        if (np.bincount(y[finer], minlength=2) / sizes).min() < 0.02:
            return np.asarray(finer)
    return None
