"""How long an entity's outcomes overlap, as those of "leaves within six months" do from one month to the next.

A model that has learnt January's outcome knows most of February's, though nobody could have known it by then.
"""

from dataclasses import dataclass

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.errors import quote
from catleaf.validation.entities import NOBODY, less_trend

_MIN_PAIRS = 50
_PERIODS, _ROWS_A_PERIOD = 50, 40
_SAMPLE_ROWS = 50_000
# Lags, in usual steps from one of an entity's rows to its next.
_LAGS = np.unique(np.round(1.25 ** np.arange(40)))
# How much more alike successive outcomes must be than distant ones. Events also come in honest bursts, snapshots not.
_FADING, _FADING_IN_BURSTS = 0.2, 0.6
# The overlap is over when this share of that is left.
_FADED = 0.1
# Outcomes that stay this alike overlap for longer than the log can show.
_UNFADED = 0.5
_LONGEST_SHARE = 1 / 3
_ROWS_A_SNAPSHOT = 10


@dataclass
class Overlap:
    entity: str
    # The correlation of an outcome with the entity's next.
    strength: float
    # In the units of the time. Infinite if a gap so long would leave too few rows to learn from.
    length: float

    def __str__(self) -> str:
        return f"the outcomes of one {quote(self.entity)} seem to overlap in time (correlation {self.strength:.2f})"


def overlap_of(entity: str, codes: np.ndarray, time: np.ndarray, outcomes: np.ndarray) -> Overlap | None:
    """Measure how the likeness of an entity's outcomes fades with time. `outcomes` is from `comparable`."""
    rows = np.flatnonzero((codes != NOBODY) & ~np.isnan(time))
    if len(rows) < _MIN_PAIRS:
        return None
    # A drift of the whole table makes any rows alike that lie close in time.
    deviations = less_trend(outcomes[:, rows], time[rows], min(len(rows) // _ROWS_A_PERIOD, _PERIODS))
    order = np.lexsort((time[rows], codes[rows]))[:_SAMPLE_ROWS]
    units, when = np.unique(codes[rows][order], return_inverse=True)[1], time[rows][order]
    deviations, span = deviations[:, order], np.ptp(when)
    steps = np.diff(when)[(np.diff(units) == 0) & (np.diff(when) > 0)]
    if len(steps) < _MIN_PAIRS or not (variance := np.square(deviations).sum(axis=0).mean()):
        return None
    step, clock = np.median(steps), units * 3.0 + (when - when.min()) / span
    lags, alike = [], []
    for lag in _LAGS[_LAGS * step <= 1.1 * span]:
        # Months differ in length, so a partner may come a little early.
        partners = np.minimum(np.searchsorted(clock, clock + (lag - 0.2) * step / span), len(clock) - 1)
        paired = np.flatnonzero((units[partners] == units) & (when[partners] >= when + (lag - 0.21) * step))
        if len(paired) < max(_MIN_PAIRS, len(steps) / 20):
            break
        lags.append(lag * step)
        alike.append((deviations[:, paired] * deviations[:, partners[paired]]).sum(axis=0).mean() / variance)
    if not alike or not beyond_chance(normal_surprise(alike[0], (units[-1] + 1) ** -0.5 / 2)):
        return None
    # What is left at long lags is the entity's own level, which later rows will share.
    level = max(0.0, float(np.median(alike[-(len(alike) // 4 + 1) :])))
    is_number, in_snapshots = outcomes.dtype.kind == "f", len(np.unique(when)) * _ROWS_A_SNAPSHOT <= len(when)
    if level >= _UNFADED and in_snapshots and not is_number:
        return Overlap(entity, alike[0], np.inf)
    if alike[0] - level < (_FADING if in_snapshots else _FADING_IN_BURSTS):
        return None
    faded = next(lag for lag, value in zip(lags, alike, strict=True) if value <= level + _FADED * (alike[0] - level))
    if faded <= _LONGEST_SHARE * span:
        # An outcome that lies a whole window back no longer overlaps, so the gap ends just short of it.
        return Overlap(entity, alike[0], float(faded - 0.2 * step))
    # A number that wanders, as a price does, is honestly known to be near its last value.
    return None if is_number else Overlap(entity, alike[0], np.inf)
