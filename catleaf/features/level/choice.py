"""Whether a log's model follows a level, added or multiplied, and whether it weighs recent rows more."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.core.threads import side_by_side
from catleaf.features.blocks import Block
from catleaf.features.blocks.history import Past
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.encoder import Encoder
from catleaf.features.keys import Key, KeyColumn
from catleaf.features.level.block import Level
from catleaf.features.level.series import entity_columns, panel_columns
from catleaf.features.level.smoother import Smoother, best_smoother, shrinkage
from catleaf.features.level.timeline import Timeline, timeline_of
from catleaf.features.quick import QuickModel
from catleaf.features.sampling import by_recency
from catleaf.features.time_proxies import time_proxies
from catleaf.prepare.hashing import draws
from catleaf.prepare.monotone import is_free
from catleaf.prepare.rows import Examples, Rows
from catleaf.tasks.inference import rescaled
from catleaf.tasks.regression import POWERS
from catleaf.validation.split import folds

_FOLDS = 3
_MOST_ROWS, _MOST_SERIES, _SERIES_CUTS = 40_000, 200, 40
_MIN_ROWS_TO_WEIGH = 300
# Of the variance: what a level must have foretold in the past to be tried on a log of events.
_MIN_DRIFT = 0.003
# Of the loss on later rows.
_WORTH, _WORTH_OF_RECENCY = 0.003, 0.005
# Of the log's span.
_HALF_LIFE = 0.2
_RARE_RATE = 0.2


@dataclass
class Following:
    """How a model follows its log."""

    level: Level | None = None
    half_life: float | None = None
    choices: tuple[str, ...] = ()

    @property
    def lowest(self) -> float | None:
        """The least value that the learners may meet, where a subtracted level could leave any."""
        return -np.inf if self.level and not self.level.multiplied else None

    def added_to(self, encoder: Encoder, rows: Rows) -> Encoder:
        blocks, used = list(encoder.blocks), {name for feature in encoder.features for name in feature.sources}
        if self.level:
            # A model holds nothing of a column that it does not use.
            columns = [at for at in self.level.columns if used.issuperset(rows.features[at].sources)]
            blocks.append(replace(self.level, columns=columns))
        return replace(encoder, blocks=blocks, choices=[*self.choices, *encoder.choices], half_life=self.half_life)

    def flattened(self, examples: Examples, settings: Settings) -> tuple[Examples, Level | None]:
        """The rows as the learners will fit them, with their task, and the level that was fitted on them."""
        level = None
        if self.level:
            level, outputs = self.level.fit(examples, settings)
            examples = level.levelled(examples, outputs[0])
            examples.rows = replace(examples.rows, level=np.asarray(outputs).T)
            examples.task = rescaled(examples.task, examples.y, examples.weight)
        return by_recency(examples, self.half_life), level


def choose_following(examples: Examples, settings: Settings, whole: bool = True) -> Following:
    """Choose on the training rows. A sample of them shows the whole table's level, but not each series' own."""
    if examples.split_by != "time" or settings.encode.level == "none" or not (timeline := timeline_of(examples.rows)):
        return Following()
    proxies, features = time_proxies(examples, beside_a_level=True), examples.rows.features
    sources = features[timeline.columns[0]].sources
    columns = [
        at
        for at, feature in enumerate(features)
        if not (
            feature.optional
            or at in proxies
            or set(feature.sources) & set(sources)
            or feature.name in examples.rows.id_ranks
        )
    ]
    free = [at for at in columns if is_free(features[at], features)]
    panel = panel_columns(examples.rows, free)
    parts = [at for at in (entity_columns(examples.rows) if panel is None else panel) if at in free and whole]
    sample = _sample(examples, parts)
    is_series = panel is not None and examples.task.name == "regression"
    levels = []
    for multiplied in _forms(examples, settings) if is_free(features[timeline.columns[0]], features) else []:
        level, drift = _tuned(sample, timeline, multiplied, [at for at in columns if at not in parts], parts)
        if not is_series and drift < _MIN_DRIFT:
            break
        levels.append(level)
    rounds = [(sample.take(fit), sample.take(valid)) for fit, valid in folds(sample, 5, 0)[:_FOLDS]]
    if not rounds or not (levels or len(sample) >= _MIN_ROWS_TO_WEIGH):
        return Following()

    def losses(following: Following) -> np.ndarray:
        # Without a level, trees follow a drift by the date.
        unused = [at for at in proxies if following.level or features[at].kind == "code"]
        each = side_by_side(
            lambda pair: _loss(following, pair[0], pair[1], unused, is_series, settings), rounds, sample.shape
        )
        return np.array(list(each))

    # A series always gets a level, since one that stays put costs nothing.
    options = [
        *[Following()] * (not (is_series and levels)),
        *(Following(level, choices=(_described(level),)) for level in levels),
    ]
    tried = [losses(option) for option in options]
    at = int(
        np.argmin(
            [
                np.mean(each / tried[0]) + _WORTH * bool(option.level)
                for each, option in zip(tried, options, strict=True)
            ]
        )
    )
    best, least = options[at], tried[at]
    if len(sample) >= _MIN_ROWS_TO_WEIGH:
        gains = 1 - losses(recent := replace(best, half_life=_HALF_LIFE)) / least
        if gains.mean() > _WORTH_OF_RECENCY and gains.min() > 0:
            return replace(recent, choices=(*best.choices, "recent rows weigh more, which validated better"))
    return best


def _forms(examples: Examples, settings: Settings) -> list[bool]:
    """Whether the level multiplies, for each form that the target allows."""
    if examples.task.name != "regression":
        return [bool(examples.base_rate < _RARE_RATE)] if examples.task.name == "binary" else []
    may_multiply = examples.y.min() >= 0 and examples.y.max() > 0
    # What is left after a subtraction may be negative, which those objectives cannot fit.
    return [True] * bool(may_multiply) + [False] * (
        settings.gb.objective not in POWERS or settings.gb.objective == "squared"
    )


def _sample(examples: Examples, parts: list[int]) -> Examples:
    """Some whole series if there are many, and otherwise some rows."""
    if len(examples) <= _MOST_ROWS:
        return examples
    key = Key.of([KeyColumn(at) for at in parts], examples.rows) if parts else None
    units = key.levels(examples.rows) if key and key.size >= _MOST_SERIES else np.arange(len(examples))
    return examples.take(np.flatnonzero(draws(units, 0) < _MOST_ROWS / len(examples)))


def _tuned(
    examples: Examples, timeline: Timeline, multiplied: bool, columns: list[int], parts: list[int]
) -> tuple[Level, float]:
    """An unfitted level with the smoothers that forecast best, and the share of the variance that they foretold."""
    rows, y, steady = examples.rows, examples.y, Smoother([1.0, 1.0], 0.0, 0.0, 0.0)
    key = Key.of([KeyColumn(at) for at in parts], rows) if parts else None
    sources = list(dict.fromkeys([*rows.features[timeline.columns[0]].sources, *(key.sources if key else [])]))
    scaling = multiplied, float(examples.base_rate), float(y.std() or 1), examples.task.name == "binary"
    level = Level(*scaling, timeline, sources, columns, steady, key, steady if key else None)
    fitted = level.with_effects(examples)
    points, cuts, delay = fitted.of_whole(examples), fitted.cuts(examples), timeline.delay / timeline.horizon
    tested = best_smoother(points, cuts, 1, 0.0, delay)
    level.whole, level.caution, drift = tested.smoother, tested.caution, tested.gain
    if key:
        points = fitted.of_series(examples, points, cuts, level.whole.along(points, cuts, 1)[1])
        # A level wanders about as far in a tenth of the log as the noise of this much weight does.
        periods = np.unique(
            points.series * 11 + (10 * points.time / points.time.max()).astype(int), return_inverse=True
        )[1]
        prior = shrinkage(periods, points.value, points.weight)
        some = np.argsort(draws(np.arange(key.size), 0))[:_MOST_SERIES]
        points = points.take(np.flatnonzero(np.isin(points.series, some)))
        points.series = np.unique(points.series, return_inverse=True)[1]
        tested = best_smoother(points, cuts[::-1][:: len(cuts) // _SERIES_CUTS + 1][::-1], len(some), prior, delay)
        level.each, drift = tested.smoother, drift + tested.gain
    return level, drift


def _loss(
    following: Following, fit: Examples, valid: Examples, unused: list[int], arriving: bool, settings: Settings
) -> float:
    """The loss of a quick model on later rows. If their outcomes are `arriving`, the level follows them."""
    flat, level = following.flattened(fit, settings)
    model = QuickModel(_blocks(flat, unused), flat, settings)
    predicted = model.predictions(model.features(valid.rows))
    if level:
        predicted = level.restored(predicted, level.transform((level.ahead(valid) if arriving else valid).rows)[0])
    return max(valid.task.loss(valid.y, predicted, valid.weight), 1e-300)


def _blocks(examples: Examples, unused: list[int]) -> list[Block]:
    rows = examples.rows
    used = [at for at, feature in enumerate(rows.features) if not feature.optional and at not in unused] or unused[:1]
    keyed = [at for at in used if rows.features[at].levels > 2]
    statistics = Statistics([Key.of([KeyColumn(at)], rows) for at in keyed], False)
    return [statistics, Plain.of(rows, [at for at in used if at not in keyed] or [0]), Past(rows.history_features)]


def _described(level: Level) -> str:
    has_trend = any(smoother and smoother.trend_share for smoother in (level.whole, level.each))
    what = "a level and a damped trend" if has_trend else "a level"
    whose = f" for the whole table and for each {level.key.name}" if level.key else ""
    return (
        f"following {what}{whose}, {'multiplied' if level.multiplied else 'added'}, and validated up to "
        f"{level.timeline.horizon_in_words} ahead; --horizon changes that"
    )
