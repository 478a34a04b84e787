"""The seasons, and the plain effects of the columns, from one regression beside a flexible trend.

A level that was smoothed from the raw target would take a warm week, or a run of large customers, for a drift. So it
is smoothed from what these effects leave. The seasons are then put back into the forecast, and the columns' effects
are left to the learners. Effects add up on the target's scale or, where they multiply, on its logarithm's.
"""

from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import Node, clipped, floor, if_missing, lookup
from catleaf.core.saved.records import saved
from catleaf.prepare.rows import Rows

# Each season's length in days, the phases that it is tabled at, and its most harmonics.
_DATED_SEASONS = [(1.0, 24, 12), (7.0, 7, 3), (365.2425, 366, 10)]
_NAMES = dict(zip((length for length, _, _ in _DATED_SEASONS), ("daily", "weekly", "yearly"), strict=True))
# Where the time only counts periods: quarters, days, months, hours or weeks.
_COUNTED_SEASONS = (4, 7, 12, 24, 52)
_MIN_CYCLES = 1.3
_PARTS_OF_A_SEASON = 48
# A wave must have so many times the power that wandering gives it on average.
_SURE = 3.0
_TREND_PIECES = 12
_MOST_COLUMNS, _MOST_CODES, _KNOTS = 20, 12, 4
_MOST_ROWS = 20_000
_NEWTON_STEPS = 4
_LARGEST_LOG = 10.0
# Beyond it, engines would round a time's phase in their own ways.
_LATEST = 1e13


@saved("season")
@dataclass
class Season:
    length: float
    # The effect in each of equal parts of the cycle.
    effects: np.ndarray

    def name(self, dated: bool) -> str:
        return _NAMES[self.length] if dated else f"every {len(self.effects)} periods"

    def phases(self, time: np.ndarray) -> np.ndarray:
        # The nudge keeps a whole hour, which has no exact binary fraction of a day, in its own part.
        return np.asarray(
            np.floor(time.clip(-_LATEST, _LATEST) * (len(self.effects) / self.length) + 1e-6) % len(self.effects)
        )

    def at(self, time: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(time), 0, self.effects[self.phases(np.nan_to_num(time)).astype(np.intp)])

    def graph(self, time: Node, known: Node) -> Node:
        """`at`, where `known` is the time with any filling."""
        phase = floor(clipped(known, -_LATEST, _LATEST) * (len(self.effects) / self.length) + 1e-6) % len(self.effects)
        return if_missing(time, 0, lookup(phase, np.arange(len(self.effects)), self.effects, 0))


@saved("column_effect")
@dataclass
class ColumnEffect:
    """Linear between the knots, and 0 for a missing value."""

    column: int
    knots: np.ndarray
    effects: np.ndarray

    def at(self, rows: Rows) -> np.ndarray:
        values = rows.columns[self.column]
        known = ~np.isnan(values) if rows.features[self.column].kind == "number" else np.isin(values, self.knots)
        return np.where(known, np.interp(values, self.knots, self.effects), 0)


def seasons_of(time: np.ndarray, dated: bool) -> list[tuple[Season, int]]:
    """The seasons that these times could show, each with its number of harmonics."""
    if len(distinct := np.unique(time)) < 2:
        return []
    step = float(np.median(np.diff(distinct)))
    possible = _DATED_SEASONS if dated else [(step * count, count, min(count // 2, 6)) for count in _COUNTED_SEASONS]
    return [
        (Season(length, np.zeros(phases)), min(harmonics, shown))
        for length, phases, harmonics in possible
        if np.ptp(distinct) + step >= _MIN_CYCLES * length and (shown := int(length / step / 2 + 0.1))
    ]


def fit_effects(
    rows: Rows,
    columns: list[int],
    time: np.ndarray,
    dated: bool,
    value: np.ndarray,
    weight: np.ndarray,
    given: np.ndarray,
    multiplied: bool,
) -> tuple[list[Season], list[ColumnEffect], np.ndarray]:
    """Regress `value` beside the effects that are `given`. Also return each row's value of the trend."""
    seasons, span = seasons_of(time, dated), float(np.ptp(time)) or 1.0
    # A piece of the trend that is shorter than a season could stand in for it.
    longest = max((season.length for season, _ in seasons), default=0.0)
    pieces = max(1, int(span / max(longest, span / _TREND_PIECES) + 1e-9))
    knots = time.min() + np.linspace(0, span, pieces + 1)
    some = np.sort(np.random.RandomState(0).permutation(len(time))[:_MOST_ROWS])
    sample, when, groups = rows.take(some), time[some], [_hats(time[some], knots)]
    # A wave that two seasons have in common goes to the shorter.
    by_length = {round(season.length / k, 9): (season, k) for season, most in seasons[::-1] for k in range(1, most + 1)}
    waves = list(by_length.values())
    groups += [_wave(season, k)[season.phases(when).astype(np.intp)] for season, k in waves]
    curves = [(column, at) for column in columns if len(at := _knots_of(sample, column)) > 1][:_MOST_COLUMNS]
    hats = [_hats(sample.columns[column], at) for column, at in curves]
    groups += [np.where(each.any(axis=1, keepdims=True), each - each.mean(axis=0), 0) for each in hats]

    fit = _Regression(groups, value[some], weight[some], given[some], multiplied)
    doubts = fit.variances(np.minimum((when - knots[0]) / span * max(pieces, 2), max(pieces, 2) - 1).astype(np.intp))
    trend, *found = fit.coefficients
    wandering = fit.wandering(when, longest / _PARTS_OF_A_SEASON) if seasons else 0.0
    for (season, k), amplitudes, doubt in zip(waves, found, doubts[1:], strict=False):
        # A level that wanders for a year or two makes waves of this size by itself.
        by_chance = _SURE * 4 * wandering / ((2 * np.pi * k / season.length) ** 2 * span)
        # The waves have taken one cycle's worth of the evidence against them.
        doubt = max(doubt, by_chance) * span / max(span - season.length, 0.1 * span)
        season.effects += _wave(season, k) @ _shrunk(amplitudes, doubt)
    effects = []
    for (column, at), basis, heights, doubt in zip(
        curves, hats, found[len(waves) :], doubts[1 + len(waves) :], strict=True
    ):
        if (heights := _shrunk(heights, doubt)).any():
            effects.append(ColumnEffect(column, at, heights - heights @ basis.mean(axis=0)))
    return [season for season, _ in seasons if season.effects.any()], effects, np.interp(time, knots, trend)


def _shrunk(coefficients: np.ndarray, variance: float) -> np.ndarray:
    """Keep the share of some coefficients that their summed variance does not explain, as James and Stein do."""
    return coefficients * max(0.0, 1 - variance / (coefficients @ coefficients + 1e-300))


def _wave(season: Season, harmonic: int) -> np.ndarray:
    """Shape (phases, 2): a harmonic's sine and cosine."""
    angles = 2 * np.pi * harmonic * np.arange(len(season.effects)) / len(season.effects)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _hats(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Shape (rows, knots): the basis of the functions that are linear between the knots."""
    return np.nan_to_num(np.column_stack([np.interp(values, knots, peak) for peak in np.eye(len(knots))]))


def _knots_of(rows: Rows, column: int) -> np.ndarray:
    values, feature = rows.columns[column], rows.features[column]
    if feature.kind == "code":
        return np.unique(values).astype(float) if feature.levels <= _MOST_CODES else np.zeros(0)
    if len(known := values[~np.isnan(values)]) < 2:
        return np.zeros(0)
    distinct = np.unique(known)
    return distinct if len(distinct) <= _KNOTS else np.unique(np.quantile(known, np.linspace(0.01, 0.99, _KNOTS)))


class _Regression:
    """Least squares, or Poisson's deviance, on groups of columns. The first group is hardly penalised."""

    def __init__(
        self, groups: list[np.ndarray], y: np.ndarray, weight: np.ndarray, given: np.ndarray, multiplied: bool
    ) -> None:
        self.design, self.ends = np.hstack(groups), np.cumsum([group.shape[1] for group in groups])[:-1]
        ridge = np.diag(np.where(np.arange(self.design.shape[1]) < groups[0].shape[1], 1e-3, 0.5))
        weight, expected = weight / weight.mean(), (y + np.exp(given)) / 2 if multiplied else given
        for _ in range(_NEWTON_STEPS if multiplied else 1):
            working = np.log(expected) + y / expected - 1 if multiplied else y
            weighted = self.design.T * (weight * expected if multiplied else weight)
            self.inverse = np.linalg.inv(weighted @ self.design + ridge)
            solution = self.inverse @ (weighted @ (working - given))
            score = given + self.design @ solution
            expected = np.exp(np.clip(score, -_LARGEST_LOG, _LARGEST_LOG)) if multiplied else score
        self.coefficients = np.split(solution, self.ends)
        self.residuals, self.hessians = weight * (y - expected), weight * expected if multiplied else weight

    def variances(self, periods: np.ndarray) -> list[float]:
        """Each group's summed variance, by how far the periods disagree on it."""
        count = periods.max() + 1
        pulls = (np.eye(count)[periods].T * self.residuals) @ self.design @ self.inverse
        return [
            float(part.sum()) for part in np.split(np.square(pulls).sum(axis=0) * count / max(count - 1, 1), self.ends)
        ]

    def wandering(self, time: np.ndarray, width: float) -> float:
        """The variance that the residuals' level gains in a unit of time, from their means over equal stretches."""
        width = max(width, float(np.median(np.diff(np.unique(time)))))
        stretch = np.unique(np.floor((time - time.min()) / width + 0.5), return_inverse=True)[1]
        means = np.bincount(stretch, self.residuals) / np.bincount(stretch, self.hessians)
        near, far = (np.mean(np.square(means[lag:] - means[:-lag])) if lag < len(means) else 0 for lag in (1, 3))
        return max(0.0, float(far - near) / (2 * width))
