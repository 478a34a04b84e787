"""Down-sampling the negatives. Statistics and counts still come from all rows; only the models see fewer.

Keeping a share w of them multiplies the odds by 1 / w, so log(w) added to a model's log odds corrects it.
That is the same as p / (p + (1 - p) / w).
"""

from dataclasses import replace

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Settings
from catleaf.prepare.hashing import draws
from catleaf.prepare.rows import Examples


def kept_rows(examples: Examples, settings: Settings) -> np.ndarray | None:
    """The rows that down-sampling keeps, or None for all of them."""
    share = settings.encode.keep_negatives
    if share == 1:
        return None
    return np.flatnonzero((examples.y == 1) | (draws(examples.records, settings.gb.seed) < share))


def down_sampled(examples: Examples, settings: Settings) -> Examples:
    return examples if (rows := kept_rows(examples, settings)) is None else examples.take(rows)


def by_recency(examples: Examples, half_life: float | None, log: Examples | None = None) -> Examples:
    """Halve a row's weight for each `half_life` of its age, as a share of the log's span. Their sum stays.

    If the examples are only a part, `log` is a sample of the whole.
    """
    log = examples if log is None else log
    if half_life is None or (time := log.rows.time) is None or not np.ptp(time):
        return examples

    def faded(part: Examples) -> np.ndarray:
        return np.asarray(part.weight * 0.5 ** ((time.max() - part.rows.time) / (half_life * np.ptp(time))))

    return replace(examples, weight=faded(examples) * (log.weight.sum() / faded(log).sum()))


def negative_weight(examples: Examples, rows: np.ndarray | None = None) -> float:
    weight = examples.weight * (examples.y == 0)
    return float(weight.sum() if rows is None else weight[rows].sum())


def kept_share(kept: float, everyone: float) -> float:
    """The share that the draw really kept, which corrects better than the one asked for."""
    if not kept:
        raise CatleafError("encode.keep_negatives leaves no negative rows to train on. Raise it.")
    return kept / everyone


def corrected(probability: np.ndarray, share: float) -> np.ndarray:
    return np.asarray(probability / (probability + (1 - probability) / share))


def spaced_rows(hessians: np.ndarray, spacing: float) -> np.ndarray:
    """Rows drawn in proportion to their Hessians, so that each stands for the same amount."""
    running = np.cumsum(hessians)
    return np.searchsorted(running, np.arange(spacing / 2, running[-1:].sum(), spacing))
