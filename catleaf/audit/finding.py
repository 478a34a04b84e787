"""What a check reports, and the tests of size and chance that the checks share."""

from dataclasses import dataclass

import numpy as np

from catleaf.features.sums import LevelSums, smoothed
from catleaf.saved.records import saved
from catleaf.tasks.auc import Estimate, auc_estimate

SIGMAS = 4
_SAMPLE_ROWS = 20_000
_RANGES = 32


@saved("finding")
@dataclass
class Finding:
    check: str
    columns: list[str]
    message: str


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
