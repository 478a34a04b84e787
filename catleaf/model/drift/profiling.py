"""Making a profile from a model's prepared training rows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from catleaf.core.settings.sections import Dataset
from catleaf.features.time_proxies import rises_with_time
from catleaf.model.drift.clocks import follows_the_day, groups_of, stretches, swing, tells_the_time
from catleaf.model.drift.histograms import Levels, Numbers, common_words
from catleaf.model.drift.profile import Profile, Role, View, as_numbers, by_class, vocabularies
from catleaf.prepare.calendar import DAYS
from catleaf.prepare.hashing import draws
from catleaf.prepare.preparer import Maker, Preparer
from catleaf.prepare.roles import with_sources
from catleaf.prepare.rows import Examples, Rows
from catleaf.tables.text import is_text
from catleaf.validation.entities import may_be_entity
from catleaf.validation.split import validation_folds

_MOST_ROWS, _MOST_CELLS = 50_000, 2_000_000
_SCORED_ROWS = 5000
_TEXT_ROWS = 2000
_ID_LEVELS = 32


@dataclass
class ProfiledModel:
    """As much of a fitted model as its profile needs."""

    data: Dataset
    # As it is saved, and as it prepared the training rows.
    preparer: Preparer
    coder: Preparer
    unused: Collection[str]
    # By the user's column.
    reliance: dict[str, float]
    # Predictions such as new rows should get, and the scores' names.
    held_out: np.ndarray
    score_names: list[str]
    predict: Callable[[Rows], np.ndarray]
    threshold: float | None


@dataclass
class _Calendar:
    """The sampled rows, grouped by when they happened."""

    clock: str | None = None
    time: np.ndarray | None = None
    day: np.ndarray | None = None
    short: list[np.ndarray] = field(default_factory=list)
    long: list[np.ndarray] = field(default_factory=list)

    def swings(self, view: View, values: np.ndarray, rows: slice = slice(None)) -> list[float]:
        bins = view.histogram.bins(values)
        short = swing(view.histogram, bins, [groups[rows] for groups in self.short])
        long = swing(view.histogram, bins, [groups[rows] for groups in self.long])
        return [max(short, long), long]


def profile_of(fitted: ProfiledModel, examples: Examples, rows: int) -> Profile:
    """Profile the training rows. `examples` may be a sample of the `rows` that the model has learnt."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // max(len(examples.rows.features), 1), _SCORED_ROWS))
    novelty = _novelty(examples)
    sample = examples.take(np.sort(np.argsort(draws(examples.records, 0))[:most])) if len(examples) > most else examples
    makers = _main_makers(fitted.coder)
    read = {name: _views(fitted, at, sample, novelty) for name, at in makers.items()}
    calendar = _calendar(fitted, sample, [pair for pairs in read.values() for pair in pairs])
    sources = {name: fitted.coder.makers[at].feature.sources for name, at in makers.items()}
    used = [name for name in read if not set(sources[name]) & set(fitted.unused)]
    for view, values in (pair for name in used for pair in read[name] if pair[0].role == "plain"):
        view.swings = calendar.swings(view, values)
        if view.measure in ("number", "category") and _is_dated(view, values, calendar):
            view.role = "dated"
    reliance = {name: round(max(fitted.reliance.get(source, 0.0) for source in sources[name]), 4) for name in used}
    views = [view for name in used for view, _ in read[name]]
    return Profile(rows, len(sample), views, reliance, _scores(fitted, sample, calendar), calendar.clock)


def _main_makers(preparer: Preparer) -> dict[str, int]:
    """For each column, the maker whose feature says most of it. A code's parts count only if the whole has none."""
    found: dict[str, int] = {}
    for at, maker in enumerate(preparer.makers):
        if not maker.since and not (maker.feature.part and set(maker.feature.sources) <= found.keys()):
            found.setdefault(maker.column, at)
    return found


def _views(
    fitted: ProfiledModel, at: int, sample: Examples, novelty: dict[int, float]
) -> list[tuple[View, np.ndarray]]:
    maker, values = fitted.coder.makers[at], sample.rows.columns[at]
    name, vocabulary = maker.column, vocabularies(fitted.preparer).get(maker.column)
    if maker.date_part:
        days = values if maker.date_part == DAYS else np.where(np.isnan(values), np.nan, 0)
        return [(View(name, "date", Numbers.of(days, ()), "clock"), days)]
    read_by_words = any(text.name == name and text.kind == "text" for text in fitted.preparer.texts)
    if read_by_words or maker.length or (vocabulary is not None and not len(vocabulary)):
        return _text_views(name, sample.rows.texts[name].cells) if name in sample.rows.texts else []
    if maker.vocabulary is not None and is_text(maker.vocabulary.levels):
        view = View(name, "category", Levels.of(values, round(max(maker.novelty, novelty.get(at, 0.0)), 4)))
        view.role = _role(fitted.data, maker, np.where(values < 0, np.nan, values), sample, is_number=False)
        return [(view, values)]
    if maker.vocabulary is not None:  # the classic recipe's factorized numbers
        values = np.append(as_numbers(maker.vocabulary.levels), np.nan)[values]
    return [(View(name, "number", Numbers.of(values), _role(fitted.data, maker, values, sample, True)), values)]


def _text_views(name: str, cells: pa.Array) -> list[tuple[View, np.ndarray]]:
    lengths, blank = as_numbers(cells), Numbers.of(np.zeros(0))
    words = View(name, "words", blank, words=common_words(cells[:: len(cells) // _TEXT_ROWS + 1]))
    words.histogram = Numbers.of(familiar := words.read(cells, None))
    return [(View(name, "length", Numbers.of(lengths)), lengths), (words, familiar)]


def _role(data: Dataset, maker: Maker, values: np.ndarray, sample: Examples, is_number: bool) -> Role:
    name = maker.column
    if data.time and name in with_sources([data.time], data.derived):
        return "clock"
    if is_number and (name in sample.rows.id_ranks or name in data.entity):
        return "id"
    if is_number and may_be_entity(name) and len(np.unique(values)) > _ID_LEVELS:
        return "id"
    return "clock" if tells_the_time(name, values, sample.records.astype(float), is_number) else "plain"


def _novelty(examples: Examples) -> dict[int, float]:
    """Each category's share of new values in held-out rows. Later rows and other groups have more than random ones."""
    if examples.split_by not in ("time", "group", "mixed"):
        return {}
    found = {}
    for fit, held_out in validation_folds(examples, 0)[:1]:
        for at, (feature, codes) in enumerate(zip(examples.rows.features, examples.rows.columns, strict=True)):
            if feature.kind == "code" and len(later := codes[held_out][codes[held_out] >= 0]):
                found[at] = float(np.mean(np.bincount(codes[fit] + 1, minlength=codes.max() + 2)[later + 1] == 0))
    return found


def _calendar(fitted: ProfiledModel, sample: Examples, read: list[tuple[View, np.ndarray]]) -> _Calendar:
    clocks = [(view, values) for view, values in read if view.role == "clock"]
    # The stated time comes first, and then the date that is most often there.
    clocks.sort(
        key=lambda clock: (clock[0].name != fitted.data.time, clock[0].measure != "date", clock[0].histogram.counts[-1])
    )
    calendar = _Calendar(time=sample.rows.time)
    if calendar.time is not None:
        calendar.clock, calendar.long = fitted.data.time or "", [stretches(calendar.time)]
    for view, values in clocks:
        groups = groups_of(values)
        calendar.short.append(groups)
        calendar.long.append(stretches(groups))
        if calendar.day is None and (view.measure == "date" or view.name == fitted.data.time):
            calendar.clock, calendar.day = view.name, groups
    hours = [at for at, maker in enumerate(fitted.coder.makers) if maker.date_part == "hour"]
    calendar.short += [groups_of(sample.rows.columns[at]) for at in hours]
    return calendar


def _is_dated(view: View, values: np.ndarray, calendar: _Calendar) -> bool:
    time = calendar.day if calendar.time is None else calendar.time
    if view.measure == "number":
        if calendar.day is not None and follows_the_day(values, calendar.day):
            # Such as the day's weather, which may be anything within its range.
            view.swings[0] = 1.0
        return time is not None and rises_with_time(values, time.astype(float))
    return calendar.day is not None and follows_the_day(values, calendar.day)


def _scores(fitted: ProfiledModel, sample: Examples, calendar: _Calendar) -> list[View]:
    also = (0.0,) if fitted.threshold is None else (0.0, fitted.threshold)
    pairs = zip(fitted.score_names, by_class(fitted.held_out), strict=True)
    views = [View(name, "score", Numbers.of(values, also)) for name, values in pairs]
    if calendar.long:
        some = slice(None, None, len(sample) // _SCORED_ROWS + 1)
        scores = by_class(fitted.predict(sample.rows.take(np.arange(len(sample))[some])))
        for view, values in zip(views, scores, strict=True):
            view.swings = calendar.swings(view, values, some)
    return views
