"""Finding the values of a number that stand for missing, or that lie far beyond all the others."""

import re
from dataclasses import dataclass, field

import numpy as np

from catleaf.core.saved.records import saved

_NINES = re.compile(r"-9+(\.9+)?|9{2,}(\.9+)?")
# Codes of surveys and of loggers, and the ends of the integer types.
_OTHER_CODES = (-1, -777, -888, -998, -8888, -9998, -(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1)
# How many times as far out as the other values one must lie: to be looked at, to be a code, and to be an outlier.
_OUTERMOST, _APART, _FAR = 1.5, 2.0, 5.0
# From here no column excuses a code, and any value that recurs is taken for one.
_ABSURD_CODE, _ABSURD = 20.0, 1000.0
# How often a Pareto tail, the heaviest that is met with, may lose an honest value.
_CHANCE = 0.002
_LEAST_TAIL, _TAIL_ROWS = 4, (10, 100)
_MOST_CODES = 20
_SEVERAL, _PILE = 3, 5
_LEAST_AMOUNT = 20


@saved("label_range")
@dataclass
class LabelRange:
    """Where some honest values lie."""

    low: float
    median: float
    high: float
    # How many times as far from the median as the furthest of them another may lie. None if they are too few to tell.
    stretch: float | None

    @classmethod
    def of(cls, values: np.ndarray) -> "LabelRange":
        median = float(np.median(values))
        return cls(float(values.min()), median, float(values.max()), _stretch(_distances(values, median)))

    @property
    def reach(self) -> float:
        return max(self.high - self.median, self.median - self.low)


@dataclass
class Suspects:
    # These stand for missing.
    stand_ins: list[float] = field(default_factory=list)
    # These are wrong unless a column explains their rows.
    far: list[float] = field(default_factory=list)
    # These could end the tail of the others, and are wrong only if the columns contradict them.
    outermost: list[float] = field(default_factory=list)


def suspects(y: np.ndarray, known: LabelRange | None = None) -> Suspects:
    """Find the values that may be wrong. Of later rows, all within the `known` range of the training rows are right."""
    y = y[~np.isnan(y)]
    if not len(y) or (known and known.low <= y.min() and y.max() <= known.high):
        return Suspects()
    stand_ins, far = _stand_ins(y, known)
    far += far_values(y[~np.isin(y, stand_ins + far)], known)
    return Suspects(stand_ins, far, far_values(y[~np.isin(y, stand_ins + far)], known, _OUTERMOST))


def far_values(values: np.ndarray, known: LabelRange | None = None, stretch: float | None = None) -> list[float]:
    """Find the few values that lie `stretch` times as far out as the rest, or further than the rest's tail explains.

    Many such values, or several equal ones, are a kind of row and no slips.
    """
    if not len(values):
        return []
    median = known.median if known else float(np.median(values))
    distances = _distances(values, median)
    for count in range(min(few_of(len(distances)), len(values) // 2, len(distances) - 1), 0, -1):
        nearest, others = distances[count - 1], distances[count:]
        if nearest < (stretch or _FAR) * others[0]:
            continue
        of_tail, reach = (known.stretch, known.reach) if known else (_stretch(others), others[0])
        far, rows = np.unique(values[np.abs(values - median) >= nearest], return_counts=True)
        if of_tail and nearest >= (stretch or of_tail) * reach and rows.max() < _SEVERAL:
            return list(far.tolist())
    return []


def few_of(rows: int) -> int:
    """How many of so many rows may be slips."""
    return max(2, min(rows // 100, 10), rows // 2000)


def _distances(values: np.ndarray, median: float) -> np.ndarray:
    """How far from the median the other values lie, the furthest first. A heap of zeros says nothing of the tail."""
    return np.sort(np.abs(values[values != median] - median))[::-1]


def _stretch(distances: np.ndarray) -> float | None:
    """The ratio of the two largest values that such a tail hardly ever gives, by Hill's estimate and its error."""
    rows = min(int(np.clip(len(distances) // 10, *_TAIL_ROWS)), len(distances) - 1)
    if rows < _LEAST_TAIL:
        return None
    index = np.log(distances[:rows]).mean() - np.log(distances[rows])
    return max(_FAR, float(np.exp(min(index * rows * (_CHANCE ** (-1 / rows) - 1), 100))))


def _stand_ins(y: np.ndarray, known: LabelRange | None) -> tuple[list[float], list[float]]:
    values, counts = np.unique(y, return_counts=True)
    ends = np.unique([*values[:_MOST_CODES], *values[-_MOST_CODES:]]).tolist()
    ends = [value for value in ends if not (known and known.low <= value <= known.high)]
    # Where prices end in 9, so may the highest.
    priced = np.mean(values[:: len(values) // 1000 + 1] // 1 % 10 == 9) > 0.5
    apart = _set_apart([value for value in ends if _is_code(value) and not (priced and 0 < value < 1e5)], y, known)
    sure = [code for code in apart if code < 0 or apart[code] >= _ABSURD_CODE]
    doubtful = [code for code in apart if code not in sure]
    if not known:
        sure += [code for code in _negative_pile(values, counts) if code not in sure]
    largest = max((value for value in ends if value not in apart), key=abs, default=0.0)
    if (
        _SEVERAL <= np.sum(y == largest) < len(y) / 2
        and (others := _others(y, [*apart, largest], known))
        and others.stretch
    ):
        doubtful += [largest] * (abs(largest - others.median) > max(_ABSURD, others.stretch) * others.reach)
    return sure, doubtful


def _set_apart(codes: list[float], y: np.ndarray, known: LabelRange | None) -> dict[float, float]:
    """The codes that lie apart from all other values, and how many times as far out they lie."""
    if not codes or not (others := _others(y, codes, known)):
        return {}
    apart = {code: abs(code - others.median) / others.reach for code in codes}
    # Among amounts that are never negative a code may lie near, though -1 beside 0 and 1 is only the next step down.
    near = [code for code in codes if code < 0 <= others.low and (code < -1 or others.median >= _LEAST_AMOUNT)]
    found = [code for code in codes if apart[code] >= _APART or code in near]
    return apart if len(found) == len(codes) else _set_apart(found, y, known)


def _is_code(value: float) -> bool:
    return value in _OTHER_CODES or bool(_NINES.fullmatch(f"{value:.15g}"))


def _others(y: np.ndarray, codes: list[float], known: LabelRange | None) -> LabelRange | None:
    """The range of the values that are no codes, if they have one."""
    rest = y[~np.isin(y, codes)]
    if known:
        low, high = float(rest.min(initial=known.low)), float(rest.max(initial=known.high))
        return LabelRange(low, known.median, high, known.stretch) if high > low else None
    return LabelRange.of(rest) if len(rest) and np.ptp(rest) else None


def _negative_pile(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """A code such as -999 among values of its own size, which is far commoner than any of them."""
    by_count = [at for at in np.argsort(-counts)[:3] if values[at]]
    if len(by_count) < 2 or counts[by_count[0]] < _PILE * counts[by_count[1]]:
        return []
    value = float(values[by_count[0]])
    return [value] if value <= -99 and _is_code(value) else []
