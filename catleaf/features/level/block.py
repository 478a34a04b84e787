"""The level as a block. No learner reads its features: they take the level out of the target, and put it back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from catleaf.core.graph import Node, as_node, at_least, exp, filled, lookup, picked, total, where
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block, Outputs, RowNodes
from catleaf.features.keys import Key
from catleaf.features.level.effects import ColumnEffect, Season, fit_effects
from catleaf.features.level.scaling import Scaling
from catleaf.features.level.smoother import Points, Smoother, shrinkage
from catleaf.features.level.timeline import Timeline
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.trees.ranges import range_of

_MOST_CUTS, _FEWEST_CUTS, _MOST_CELLS = 256, 8, 500_000
# A level that multiplies stays above this share of the usual one, and a trend takes no more than the rest of it.
_LEAST_RATIO, _LEAST_LEFT = 1e-3, 0.2


@saved("level")
@dataclass
class Level(Scaling, Block):
    timeline: Timeline
    sources: list[str]
    # The columns whose effects are not to be taken for a drift.
    columns: list[int]
    whole: Smoother
    # What tells the series apart, and their own smoother, which follows how each departs from its usual effect.
    key: Key | None = None
    each: Smoother | None = None
    series_effects: np.ndarray | None = None
    seasons: list[Season] = field(default_factory=list)
    column_effects: list[ColumnEffect] = field(default_factory=list)
    # Shape (3, origins): the whole table's origins, levels and slopes, so that an earlier row gets its own time's.
    path: np.ndarray | None = None
    # How much wider than the validated errors the intervals must be.
    caution: float = 1.0

    @cached_property
    def features(self) -> list[Feature]:  # type: ignore[override]
        return [Feature("level and season", self.sources, "offset"), Feature("horizons ahead", self.sources, "offset")]

    def fit(self, examples: Examples, settings: Settings) -> tuple[Self, Outputs]:
        """Fit the effects on all rows. Each row's level is then forecast from the outcomes known before it."""
        return self.with_effects(examples).learnt(examples)

    def transform(self, rows: Rows) -> Outputs:
        if rows.level is not None:
            return rows.level.T
        assert self.path is not None
        time = self.timeline.of(rows)
        at, ahead = self._origins(self.path[0], time)
        whole, each = self._forecast(self.whole, self.path[1, at], self.path[2, at], ahead), np.zeros(len(time))
        if self.key and self.each:
            series = self.key.levels(rows)
            level, slope = (np.append(part, 0)[series] for part in self.each.latest)
            each = np.where(at == self.path.shape[1] - 1, self._forecast(self.each, level, slope, ahead), 0)
        return [self._combined(self._calendar_and_series(rows, time), whole, each), ahead]

    def graph(self, row: RowNodes) -> list[Node]:
        assert self.path is not None
        time, timeline, (origins, levels, slopes) = self.timeline.graph(row), self.timeline, self.path
        now = filled((time - timeline.start) / timeline.horizon, origins[-1] + timeline.lag + 0.5)
        at = lookup(range_of(now, origins[1:] + timeline.lag), np.arange(len(origins)), np.arange(len(origins)), 0)
        ahead = at_least(now - picked(at, origins), 0)
        whole, each = self._forecast_graph(self.whole, picked(at, levels), picked(at, slopes), ahead), as_node(0)
        effects = [as_node(0), *(season.graph(time, filled(time, 0)) for season in self.seasons)]
        if self.key and self.each and self.series_effects is not None:
            series = self.key.graph(row)
            effect, level, slope = (picked(series, np.append(of, 0)) for of in (self.series_effects, *self.each.latest))
            effects.append(effect)
            each = where(at < len(origins) - 1, 0, self._forecast_graph(self.each, level, slope, ahead))
        if self.multiplied:
            return [at_least(exp(total(effects)) * (whole + 1) * (each + 1), _LEAST_RATIO), ahead]
        return [total(effects) + whole + each, ahead]

    def made_from(self, output: int) -> list[int]:
        return [*self.timeline.columns, *(self.key.columns if self.key else [])]

    def learnt(self, examples: Examples) -> tuple[Self, Outputs]:
        """A copy that has also seen these rows, and each row's level as forecast from the outcomes before it."""
        level = self._with_series_of(examples.rows)
        return level.followed(examples, level.cuts(examples))

    def ahead(self, examples: Examples) -> Examples:
        """Give later rows their level as forecast up to one horizon ahead. The outcomes arrive after each horizon."""
        time = np.unique(self.timeline.in_horizons(self.timeline.usual(examples.rows)))
        if not len(time := time[time > self.whole.origin]):
            return examples
        first = self.whole.origin + self.timeline.delay / self.timeline.horizon
        ends = first + np.unique(np.ceil(time - first - 1e-7))
        cuts = time[np.searchsorted(time, ends[:: len(ends) // _MOST_CUTS + 1] + 1e-7) - 1]
        cuts = np.unique([*(cuts - self.timeline.delay / self.timeline.horizon), time[-1]])
        _, outputs = self._with_series_of(examples.rows).followed(examples, cuts[cuts > self.whole.origin])
        return replace(examples, rows=replace(examples.rows, level=np.asarray(outputs).T))

    # Fitting

    def with_effects(self, examples: Examples) -> Self:
        """Fit the seasons, the columns' effects and each series' usual one."""
        rows, value, weight = examples.rows, self._relative(examples.y), examples.weight
        time = self.timeline.usual(rows)
        time = np.nan_to_num(time, nan=self.timeline.start)
        level = replace(self, key=self.key and Key.of(self.key.parts, rows), series_effects=None)
        series = level.key.levels(rows) if level.key else None
        # The columns come first, so that what a column says of a series is learnt for new series too.
        for _ in range(2 if level.key else 1):
            given = np.zeros(len(time)) if level.series_effects is None else level.series_effects[series]
            level.seasons, level.column_effects, trend = fit_effects(
                rows, self.columns, time, self.timeline.dated, value, weight, given, self.multiplied
            )
            if series is not None and self.each:
                others = level._calendar_and_series(rows, time) + level._of_columns(rows) + trend - given
                off, worth = self._departures(value, weight, np.exp(others) if self.multiplied else others)
                means = np.bincount(series, off * worth) / (np.bincount(series, worth) + shrinkage(series, off, worth))
                level.series_effects = np.log(np.maximum(1 + means, _LEAST_RATIO)) if self.multiplied else means
        return level

    def cuts(self, examples: Examples) -> np.ndarray:
        """The times after which the smoothers make new forecasts: all that the rows have, or evenly spaced ones."""
        time = np.unique(self.timeline.in_horizons(self.timeline.usual(examples.rows)))
        time = time[time > (-np.inf if self.path is None else self.whole.origin)]
        most = int(np.clip(_MOST_CELLS // (self.key.size if self.key else 1), _FEWEST_CUTS, _MOST_CUTS))
        return time[::-1][:: (len(time) - 1) // most + 1][::-1] if len(time) else np.array([self.whole.origin])

    def of_whole(self, examples: Examples) -> Points:
        """How the rows depart from their effects. A row with no time is left out by its weight."""
        rows, time = examples.rows, self.timeline.usual(examples.rows)
        effects = self._calendar_and_series(rows, time) + self._of_columns(rows)
        expected, weight = np.exp(effects) if self.multiplied else effects, examples.weight * ~np.isnan(time)
        now = np.nan_to_num(self.timeline.in_horizons(time))
        return Points(now, np.zeros(len(now), np.intp), *self._departures(self._relative(examples.y), weight, expected))

    def of_series(self, examples: Examples, points: Points, cuts: np.ndarray, levels: np.ndarray) -> Points:
        """How they depart from the whole table's `levels` too, once those have taken them in."""
        assert self.key
        whole = levels[1 + np.minimum(np.searchsorted(cuts, points.time), len(cuts) - 1), 0]
        expected = np.maximum(1 + whole, _LEAST_RATIO) if self.multiplied else whole
        departures = self._departures(points.value + self.multiplied, points.weight, expected)
        return Points(points.time, self.key.levels(examples.rows), *departures)

    def followed(self, examples: Examples, cuts: np.ndarray) -> tuple[Self, Outputs]:
        """Take in the rows' outcomes. Also return each row's features, as forecast from the last cut that it knows."""
        points, time = self.of_whole(examples), self.timeline.usual(examples.rows)
        whole, levels, slopes = self.whole.along(points, cuts, 1)
        path = np.stack([cuts, levels[1:, 0], slopes[1:, 0]])
        before = 0 if self.path is None else np.count_nonzero(self.path[0] < cuts[0])
        if self.path is not None:
            path = np.hstack([self.path[:, :before], path])
        at, ahead = self._origins(path[0], time)
        level, of_each = replace(self, whole=whole, path=path), np.zeros(len(time))
        if self.key and self.each:
            points = self.of_series(examples, points, cuts, levels)
            level.each, levels, slopes = self.each.along(points, cuts, self.key.size)
            cell = np.maximum(at + 1 - before, 0), points.series
            of_each = np.where(at + 1 >= before, self._forecast(self.each, levels[cell], slopes[cell], ahead), 0)
        of_whole = self._forecast(whole, path[1, at], path[2, at], ahead)
        return level, [self._combined(self._calendar_and_series(examples.rows, time), of_whole, of_each), ahead]

    def _with_series_of(self, rows: Rows) -> Self:
        if self.key is None or self.series_effects is None:
            return self
        key = self.key.extended(rows)
        return replace(self, key=key, series_effects=np.pad(self.series_effects, (0, key.size - self.key.size)))

    def _calendar_and_series(self, rows: Rows, time: np.ndarray) -> np.ndarray:
        effects = sum((season.at(time) for season in self.seasons), np.zeros(len(time)))
        if self.key is None or self.series_effects is None:
            return effects
        return np.asarray(effects + np.append(self.series_effects, 0)[self.key.levels(rows)])

    def _of_columns(self, rows: Rows) -> np.ndarray:
        return sum((effect.at(rows) for effect in self.column_effects), np.zeros(len(rows)))

    # Forecasting

    def _origins(self, origins: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last origin that each row knows, or else the first, and the time since. A row with no time is new."""
        now = np.nan_to_num(self.timeline.in_horizons(time), nan=origins[-1] + self.timeline.lag + 0.5)
        at = np.searchsorted(origins[1:] + self.timeline.lag, now, side="right")
        return at, np.maximum(now - origins[at], 0)

    def _forecast(self, smoother: Smoother, level: np.ndarray, slope: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        moved = level + slope * smoother.damped(ahead)
        if not self.multiplied:
            return np.asarray(moved)
        return np.asarray(np.maximum(moved, np.maximum((level + 1) * _LEAST_LEFT, _LEAST_RATIO) - 1))

    def _forecast_graph(self, smoother: Smoother, level: Node, slope: Node, ahead: Node) -> Node:
        moved = level + slope * ((as_node(1) - exp(ahead / -smoother.fading)) * smoother.fading)
        return at_least(moved, at_least((level + 1) * _LEAST_LEFT, _LEAST_RATIO) - 1) if self.multiplied else moved

    def _combined(self, effects: np.ndarray, whole: np.ndarray, each: np.ndarray) -> np.ndarray:
        if self.multiplied:
            return np.asarray(np.maximum(np.exp(effects) * (whole + 1) * (each + 1), _LEAST_RATIO))
        return np.asarray(effects + whole + each)
