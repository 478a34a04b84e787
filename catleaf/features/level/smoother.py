"""A level and a damped trend for each of several series, by discounted least squares (Brown's smoothing).

A line is fitted to a series' past, in which a row counts half as much for each long half-life of its age. The level is
the line's, plus a share of how far the rows of a short half-life lie from it. Rows may come at any times and with any
weights. Times are in horizons, and a value of 0 is the usual one.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from catleaf.core.saved.records import saved

# A slope that was measured over less than about a quarter of the horizon is not followed.
_LEAST_SPREAD = 1 / 16
# A trend fades over so many of the half-lives that measured it.
_FADING = 2.0
_TREND_SHARES, _RECENT_SHARES = (0.0, 0.5, 1.0), (0.5, 1.0)
_LADDER = 8
# What a trend must gain, in one horizon's errors, as under Akaike's criterion.
_TREND_WORTH = 3.0
# How far the variance of past forecasts' errors understates the next ones', if one horizon had shown them all.
_CAUTION = 7.0
_TINY = 1e-12


@dataclass
class Points:
    """Observations of some series, which are numbered from 0."""

    time: np.ndarray
    series: np.ndarray
    value: np.ndarray
    weight: np.ndarray

    def take(self, rows: np.ndarray) -> "Points":
        return Points(self.time[rows], self.series[rows], self.value[rows], self.weight[rows])

    def sums(self, cuts: np.ndarray, size: int, half_life: float = np.inf) -> np.ndarray:
        """Sum the weight times 1, t, value, t² and t·value between the cuts. The shape is (cuts, 5, series)."""
        block = np.minimum(np.searchsorted(cuts, self.time), len(cuts) - 1)
        cell, time = block * size + self.series, self.time
        weight = self.weight * 0.5 ** (np.maximum(cuts[block] - time, 0) / half_life)
        terms = (1.0, time, self.value, time * time, time * self.value)
        return np.stack([np.bincount(cell, weight * term, len(cuts) * size).reshape(-1, size) for term in terms], 1)


@saved("smoother")
@dataclass
class Smoother:
    # The short half-life and the long one.
    half_lives: list[float]
    trend_share: float
    recent_share: float
    # The weight of the usual value, toward which a series of few rows is shrunk.
    prior: float
    # The discounted sums at the time `origin`, of shape (2, 5, series).
    sums: np.ndarray | None = None
    origin: float = 0.0

    def along(self, points: Points, cuts: np.ndarray, size: int) -> tuple["Smoother", np.ndarray, np.ndarray]:
        """Take in the points. Also return the levels and slopes before them and at each cut: (1 + cuts, series)."""
        before = np.zeros((2, 5, size))
        if self.sums is not None:
            before[..., : self.sums.shape[-1]] = self.sums
        origins = np.append(cuts[:1] if self.sums is None else self.origin, cuts)
        short, long = (_running(points, origins, *pair) for pair in zip(before, self.half_lives, strict=True))
        after = replace(self, sums=np.stack([short[-1], long[-1]]), origin=float(origins[-1]))
        return after, *self._line(short, long, origins)

    @property
    def latest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each series' level and slope at the origin."""
        assert self.sums is not None
        levels, slopes = self._line(self.sums[:1], self.sums[1:], np.array([self.origin]))
        return levels[0], slopes[0]

    @property
    def fading(self) -> float:
        return _FADING * self.half_lives[1]

    def damped(self, ahead: np.ndarray) -> np.ndarray:
        """How far the trend has carried after this time."""
        return np.asarray(self.fading * (1 - np.exp(np.maximum(ahead, 0) / -self.fading)))

    def _line(self, short: np.ndarray, long: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight, times, values, squares, products = long.transpose(1, 0, 2)
        middle, mean = times / (weight + _TINY), values / (weight + self.prior + _TINY)
        spread = np.maximum(squares - middle * times, 0) + (weight + 4 * self.prior) * _LEAST_SPREAD + _TINY
        slope = self.trend_share * (products - middle * values) / spread
        weight, times, values = short.transpose(1, 0, 2)[:3]
        off = (values - mean * weight - slope * (times - middle * weight)) / (weight + self.prior + _TINY)
        # A series that has fallen silent keeps the level at which it stopped.
        since = np.minimum(origins[:, None] - middle, self.fading)
        return mean + slope * since + self.recent_share * off, slope


def _running(points: Points, origins: np.ndarray, before: np.ndarray, half_life: float) -> np.ndarray:
    """The discounted sums at each origin, of which the first are given. Shape (origins, 5, series)."""
    sums = np.concatenate([before[None], points.sums(origins[1:], before.shape[-1], half_life)])
    for at, kept in enumerate(0.5 ** (np.diff(origins) / half_life)):
        sums[at + 1] += kept * sums[at]
    return sums


@dataclass
class Backtest:
    smoother: Smoother
    # By what share of their variance it foretold the points better than each series' mean so far did.
    gain: float
    # How much wider than past errors an interval must be, since few horizons showed them and also chose the smoother.
    caution: float


def best_smoother(points: Points, cuts: np.ndarray, size: int, prior: float, delay: float) -> Backtest:
    """Choose the smoother whose forecasts from each cut over one horizon erred least."""
    span, origins, nothing = float(np.ptp(points.time)), np.append(cuts[0], cuts), np.zeros((5, size))
    ladder = np.geomspace(min(span / len(cuts), 0.1), 2 * span, _LADDER).tolist()
    sums = [_running(points, origins, nothing, half_life)[1:] for half_life in ladder]
    # The forecasts of the first cuts rest on too little, and the later ones are the more like the next.
    tested = np.flatnonzero((cuts + delay < cuts[-1]) & (cuts >= cuts[0] + span / 5))
    worth = ((cuts[tested] - cuts[0]) / span)[:, None]
    totals = np.cumsum(points.sums(cuts, size), axis=0)
    first = np.minimum(np.searchsorted(cuts, cuts[tested] + delay, "right") - 1, len(cuts) - 2)
    last = np.maximum(np.searchsorted(cuts, cuts[tested] + delay + 1, "right") - 1, first + 1)
    weight, times, values, squares, products = (totals[last] - totals[first]).transpose(1, 0, 2) * worth
    now = cuts[tested, None]
    ahead, ahead_squared, moved = (
        times - now * weight,
        squares - 2 * now * times + now**2 * weight,
        products - now * values,
    )

    def error(smoother: Smoother, short: np.ndarray, long: np.ndarray) -> float:
        """The squared error, less the part that is the same for every forecast."""
        level, slope = smoother._line(short[tested], long[tested], cuts[tested])
        slope = slope * smoother.damped(np.array(delay + 0.7)) / (delay + 0.7)
        squared = level**2 * weight + 2 * level * slope * ahead + slope**2 * ahead_squared
        return float((squared - 2 * (level * values + slope * moved)).sum())

    steady = Smoother([ladder[-1]] * 2, 0.0, 0.0, prior)
    if not (total := float(weight.sum())):
        return Backtest(steady, 0.0, 1.0)
    squared = replace(points, value=points.value**2).sums(cuts, size)[:, 2].cumsum(axis=0)
    constant = float(((squared[last] - squared[first]) * worth).sum())
    least = of_mean = error(steady, totals, totals) + constant
    # No level could do better than each horizon's own mean. The rest of an error rests on few independent horizons.
    noise = constant - float((values**2 / (weight + _TINY)).sum())
    horizons = max(1.0, 0.8 * span) * np.count_nonzero(weight) / len(tested)
    best, handicapped = steady, of_mean
    for long, trend_share in product(range(_LADDER), _TREND_SHARES):
        for short, recent_share in [(long, 0.0), *product(range(long), _RECENT_SHARES)]:
            smoother = Smoother([ladder[short], ladder[long]], trend_share, recent_share, prior)
            found = error(smoother, sums[short], sums[long]) + constant
            if (cautious := found + max(found - noise, 0) * _TREND_WORTH * trend_share**0.5 / horizons) < handicapped:
                best, least, handicapped = smoother, found, cautious
    of_level = max(least - noise, 0) / max(least, _TINY * total)
    return Backtest(
        best, (of_mean - least) / max(of_mean, _TINY * total), (1 + _CAUTION * of_level / horizons**0.5) ** 0.5
    )


def shrinkage(series: np.ndarray, value: np.ndarray, weight: np.ndarray) -> float:
    """The weight at which a series' own mean and the common one deserve equal trust: variance within over between."""
    weights = np.bincount(series, weight) + 1e-12
    means = np.bincount(series, weight * value) / weights
    within = float(weight @ np.square(value - means[series])) / max(len(value) - len(means), 1)
    between = (weights @ np.square(means) - len(means) * within) / weights.sum()
    return within / max(between, 1e-4 * within, 1e-12) + 1e-9
