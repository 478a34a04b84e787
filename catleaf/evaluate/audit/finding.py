"""What a check reports, and the tests of size and chance that the checks share."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.errors import listing, quote
from catleaf.core.saved.records import saved
from catleaf.features.sums import LevelSums, smoothed
from catleaf.prepare.rows import Examples
from catleaf.tasks.auc import Estimate, auc_estimate
from catleaf.tasks.multiclass import Multiclass

SIGMAS = 4
_SAMPLE_ROWS = 20_000
_RANGES = 32


@saved("finding")
@dataclass
class Finding:
    check: str
    columns: list[str]
    message: str


def leaking(evidence: str, sources: list[str]) -> Finding:
    sources = list(dict.fromkeys(sources))
    which = (
        listing(sources)
        if len(sources) == 1
        else f"the {'later' if len(sources) == 2 else 'latest'} of {listing(sources)}"
    )
    remedy = f"If it is recorded after the outcome, list {which} under drop (--drop); if not, under audit.allow."
    return Finding("column", sources, f"{evidence} {remedy}")


def in_halves(examples: Examples, most: int) -> list[tuple[str, np.ndarray]]:
    """The outcome as 0 and 1, with its name: each common class against the rest, or a number's two halves."""
    task, y = examples.task, examples.y
    if isinstance(task, Multiclass):
        common = np.argsort(-np.bincount(y, minlength=task.width), kind="stable")[:most]
        return [(f"the class {quote(task.classes[at])}", (y == at).view(np.int8)) for at in common]
    return [("the label" if task.name == "binary" else "the target's upper half", task.contrast(y))]


def random_rows(examples: Examples, rows: int = _SAMPLE_ROWS) -> Examples:
    return examples.take(np.random.RandomState(0).permutation(len(examples))[:rows])


def balanced_sample(y: np.ndarray, rows: int = _SAMPLE_ROWS) -> np.ndarray:
    """In random order, and with as many rows of the rarer outcome as there is room for."""
    order = np.random.RandomState(0).permutation(len(y))
    place = np.where(y[order] == 1, np.cumsum(y[order] == 1), np.cumsum(y[order] == 0))
    return np.asarray(order[place <= rows // 2])


def ranges(values: np.ndarray, among: np.ndarray | None = None, count: int | None = None) -> np.ndarray:
    among = values if among is None else among
    known, count = among[~np.isnan(among)], count or min(_RANGES, len(among) // 20)
    edges = np.unique(known)
    if len(edges) > count:
        edges = np.unique(np.quantile(known, np.arange(1, count) / count, method="lower"))
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values, side="right"))


def learnt(levels: np.ndarray, y: np.ndarray, asked: np.ndarray) -> np.ndarray:
    sums = LevelSums.of(levels, y, np.ones(len(y)), int(levels.max()) + 1)
    return smoothed(*sums.at(asked), sums.prior, 1.0)


def lookup_auc(levels: np.ndarray, y: np.ndarray) -> Estimate:
    """How well the levels alone predict: each half of the rows is scored by the other half's means."""
    half = np.arange(len(y)) % 2
    score = np.empty(len(y))
    for one in (half == 0, half == 1):
        score[one] = learnt(levels[~one], y[~one], levels[one])
    return auc_estimate(y, score, half)


def beyond(estimate: Estimate, level: float) -> bool:
    return estimate.value >= level and estimate.value - 0.5 > SIGMAS * estimate.error
