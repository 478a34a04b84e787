"""Giving a fitted model the profile of its training rows, by which it notices drift."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote
from catleaf.core.settings.sections import Dataset
from catleaf.features.encoder import Inputs
from catleaf.features.encoding import Encoding
from catleaf.features.sampling import down_sampled
from catleaf.features.time_proxies import rises_with_time
from catleaf.model.drift.clocks import follows_the_day, groups_of, stretches, swing, tells_the_time
from catleaf.model.drift.histograms import Levels, Numbers, common_words
from catleaf.model.drift.profile import Profile, Role, View, as_numbers, by_class
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.prepare.calendar import DAYS
from catleaf.prepare.hashing import draws
from catleaf.prepare.preparer import Maker, Preparer
from catleaf.prepare.roles import with_sources
from catleaf.prepare.rows import Examples
from catleaf.tables.text import is_text
from catleaf.validation.entities import may_be_entity
from catleaf.validation.split import validation_folds

_MOST_ROWS, _MOST_CELLS = 50_000, 2_000_000
_SCORED_ROWS, _OWN_ROWS = 5000, 2000
_RELIANCE_SCORES = 500
_MOST_SCORES = 50_000
_TEXT_ROWS = 2000
_ID_LEVELS = 32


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


def profiled(
    model: Model,
    coder: Preparer,
    examples: Examples,
    encoding: Encoding,
    y: np.ndarray,
    held_out: np.ndarray,
    rows: int,
) -> Model:
    """Add the drift profile to the model.

    `held_out` has predictions such as new rows would get, for encoded rows whose outcomes are `y`.

    `coder` prepared the `examples`, which may be a sample of the `rows` that the model has learnt.
    """
    most = min(_MOST_ROWS, max(_MOST_CELLS // max(len(examples.rows.features), 1), _SCORED_ROWS))
    novelty = _novelty(examples)
    sample = examples.take(np.sort(np.argsort(draws(examples.records, 0))[:most])) if len(examples) > most else examples
    makers = _main_makers(coder, model)
    read = {name: _views(model.preparation, coder.makers[at], at, sample, novelty) for name, at in makers.items()}
    calendar = _calendar(model.preparation.data, coder, sample, [pair for pairs in read.values() for pair in pairs])
    sources = {name: coder.makers[at].feature.sources for name, at in makers.items()}
    used = [name for name in read if not set(sources[name]) & model.unused]
    for view, values in (pair for name in used for pair in read[name] if pair[0].role == "plain"):
        view.swings = calendar.swings(view, values)
        if view.measure in ("number", "category") and _is_dated(view, values, calendar):
            view.role = "dated"
    shares = column_shares(model, examples, encoding.training.matrix)
    reliance = {name: round(max(shares.get(source, 0.0) for source in sources[name]), 4) for name in used}
    views = [view for name in used for view, _ in read[name]]
    scores = _scores(model, y, held_out, sample, calendar)
    profile = Profile(rows, len(sample), views, reliance, scores, calendar.clock)
    return replace(model, profile=profile, column_shares=shares)


def column_shares(model: Model, examples: Examples, matrix: np.ndarray) -> dict[str, float]:
    """Each column's importance, as in the report, but with a history feature counted for its source columns."""
    some = np.random.RandomState(0).permutation(len(matrix))[: max(_RELIANCE_SCORES // model.task.width, 100)]
    rows = (examples if len(matrix) == len(examples) else down_sampled(examples, model.settings)).rows.take(some)
    by_reason = model.contributions_of(rows, Inputs(model.encoder, matrix[some]), exact=False)
    shares = model.importance(model.reasons.by_whole(by_reason))
    for feature in model.encoder.past.features:
        share = shares.pop(feature.name, 0.0)
        for name in feature.sources:
            shares[name] = shares.get(name, 0.0) + share / len(feature.sources)
    return shares


def _main_makers(coder: Preparer, model: Model) -> dict[str, int]:
    """For each column, the maker whose feature says most of it. A code's parts count only if the whole has none."""
    found: dict[str, int] = {}
    texts = {text.name for text in coder.texts}
    for at, (maker, kept) in enumerate(zip(coder.makers, model.preparation.preparer.makers, strict=True)):
        # Values that the model does not keep cannot be counted in new rows. An unused column may still be a clock.
        if kept.knows_nothing and maker.column not in texts and model.unused.isdisjoint(maker.feature.sources):
            continue
        if not maker.since and not (maker.feature.part and set(maker.feature.sources) <= found.keys()):
            found.setdefault(maker.column, at)
    return found


def _views(
    preparation: Preparation, maker: Maker, at: int, sample: Examples, novelty: dict[int, float]
) -> list[tuple[View, np.ndarray]]:
    name, values, data = maker.column, sample.rows.columns[at], preparation.data
    if maker.date_part:
        days = values if maker.date_part == DAYS else np.where(np.isnan(values), np.nan, 0)
        return [(View(name, "date", Numbers.of(days, ()), "clock"), days)]
    read_by_words = any(text.name == name and text.kind == "text" for text in preparation.preparer.texts)
    if name in sample.rows.texts and (read_by_words or maker.length or preparation.preparer.makers[at].knows_nothing):
        return _text_views(name, sample.rows.texts[name].cells)
    if maker.vocabulary is not None and is_text(maker.vocabulary.levels):
        view = View(name, "category", Levels.of(values, round(max(maker.novelty, novelty.get(at, 0.0)), 4)))
        view.role = _role(data, maker, np.where(values < 0, np.nan, values), sample, is_number=False)
        return [(view, values)]
    if maker.vocabulary is not None:  # the classic recipe's factorized numbers
        values = np.append(as_numbers(maker.vocabulary.levels), np.nan)[values]
    elif maker.scale != 1:
        values = as_numbers(pa.array(values / maker.scale))
    return [(View(name, "number", Numbers.of(values), _role(data, maker, values, sample, True)), values)]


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


def _calendar(data: Dataset, coder: Preparer, sample: Examples, read: list[tuple[View, np.ndarray]]) -> _Calendar:
    clocks = [(view, values) for view, values in read if view.role == "clock"]
    # The stated time comes first, and then the date that is most often there.
    clocks.sort(
        key=lambda clock: (clock[0].name != data.time, clock[0].measure != "date", clock[0].histogram.counts[-1])
    )
    calendar = _Calendar(time=sample.rows.time)
    if calendar.time is not None:
        calendar.clock, calendar.long = data.time or "", [stretches(calendar.time)]
    for view, values in clocks:
        groups = groups_of(values)
        calendar.short.append(groups)
        calendar.long.append(stretches(groups))
        if calendar.day is None and (view.measure == "date" or view.name == data.time):
            calendar.clock, calendar.day = view.name, groups
    hours = [at for at, maker in enumerate(coder.makers) if maker.date_part == "hour"]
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


def _scores(model: Model, y: np.ndarray, held_out: np.ndarray, sample: Examples, calendar: _Calendar) -> list[View]:
    labels, random = model.preparation.labels, np.random.RandomState(0)
    if (kept := model.encoder.kept_negatives) < 1:
        # Down-sampling has thinned the negatives, so the positives are thinned alike.
        held_out = held_out[(y == 0) | (random.rand(len(y)) < kept)]
    if model.task.name == "regression":
        names = [f"the predicted {quote(labels.target)}"]
    else:
        classes = labels.names if model.task.width > 1 else [labels.positive]
        names = [f"the probability of {quote(name)}" for name in classes]
    also = (0.0, model.threshold) if model.task.name == "binary" else (0.0,)
    pairs = zip(names, by_class(held_out[random.permutation(len(held_out))[:_MOST_SCORES]]), strict=True)
    views = [View(name, "score", Numbers.of(values, also)) for name, values in pairs]
    some = slice(None, None, len(sample) // (_SCORED_ROWS if calendar.long else _OWN_ROWS) + 1)
    scores = by_class(model.predictions(sample.rows.take(np.arange(len(sample))[some])))
    for view, values in zip(views, scores, strict=True):
        # Scores that follow a level are meant to move.
        view.role = "dated" if model.encoder.level else view.role
        view.own, view.swings = view.histogram.count(values).tolist(), calendar.swings(view, values, some)
    return views
