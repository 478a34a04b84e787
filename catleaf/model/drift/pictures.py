"""Each column beside what it was, for people to look at."""

import numpy as np

from catleaf.core.large_numbers import abridged
from catleaf.model.drift.categories import level_names
from catleaf.model.drift.column_sample import ColumnSample
from catleaf.model.drift.discretion import discreetly, value_of
from catleaf.model.drift.evidence import shares
from catleaf.model.drift.findings import Bar, Compared, figure, percent
from catleaf.model.drift.histograms import Levels, crowd_quantiles
from catleaf.model.drift.numbers import usual

_BARS = 8
_ENDS = np.array([0.1, 0.9])
_KINDS = {"date": "time", "clock": "time", "id": "id", "length": "text", "words": "text"}


def pictured(column: ColumnSample, reliance: float | None, detail: bool) -> Compared:
    view = column.view
    kind = _KINDS.get(view.role) or _KINDS.get(view.measure, view.measure)
    gaps = [float(shares(counts)[-1]) for counts in (column.known, column.counts)]
    # A later date is no distance.
    distance = abs(gaps[1] - gaps[0]) * bool(len(column.values)) if kind in ("time", "id") else column.distance
    if view.measure == "category" and kind != "time":
        assert isinstance(view.histogram, Levels)
        distance = max(distance, column.counts[-2] / max(column.present, 1) - view.histogram.novelty)
    if not detail:
        return Compared(view.name, kind, reliance, float(distance))
    words, labels, starts = _of_levels(column) if isinstance(view.histogram, Levels) else _of_numbers(column)
    before, now = (
        ", ".join([discreetly(text)] * bool(counts[:-1].any()) + [f"{percent(gap)} {column.gap}"] * bool(gap))
        for text, counts, gap in zip(words, (column.known, column.counts), gaps, strict=True)
    )
    heights = [
        np.add.reduceat(shares(counts), [*starts, len(counts) - 1]).tolist() for counts in (column.known, column.counts)
    ]
    bars = [Bar(*bar) for bar in zip([*labels, column.gap], *heights, strict=True) if bar[1] or bar[2]]
    return Compared(view.name, kind, reliance, float(distance), before, now, bars)


def _of_levels(column: ColumnSample) -> tuple[list[str], list[str], list[int]]:
    """Words for then and now, and each bar's label and first bin."""
    names, words = level_names(column), []
    for counts in (column.known, column.counts):
        mix = shares(counts[:-1])
        top = int(mix[: len(names)].argmax()) if mix[: len(names)].any() else None
        parts = [] if top is None else [f"{percent(mix[top])} {names[top]}"]
        words.append(", ".join(parts + [f"{percent(mix[-1])} unseen"] * bool(mix[-1])) or "rare values")
    shown = min(len(names), _BARS)
    return words, [*names[:shown], "other known", "unseen"], [*range(shown + 1), len(names) + 1]


def _of_numbers(column: ColumnSample) -> tuple[list[str], list[str], list[int]]:
    histogram, values = column.numbers, column.values[~np.isnan(column.values)]
    if column.view.measure == "date":
        ends = [histogram.quantiles(_ENDS), crowd_quantiles(values, _ENDS) if len(values) else [0, 0]]
        before, now = (" to ".join(dict.fromkeys(map(_day, days))) for days in ends)
        words = [f"mostly {before}", f"mostly {value_of(len(values), now)}"]
    else:
        unit = " characters" * (column.view.measure == "length")
        words = [usual(histogram) + unit, usual(histogram, values) + unit if len(values) else ""]
    # Each bar ends on an edge short of the fence, and has about as many training rows as the next.
    up_to = np.cumsum(shares(column.known[:-1]))[1::2]
    last = np.searchsorted(up_to, np.append(np.arange(1, _BARS) / _BARS, 0.99))
    last = np.unique(last.clip(0, max(len(up_to) - 2, 0)))
    tops = np.array(histogram.edges)[last]
    tops = np.floor(tops / histogram.step + 1e-6) * histogram.step if histogram.step else tops
    texts = list(map(_day, tops)) if column.view.measure == "date" else _told_apart(tops)
    # Bars that would have one label become one.
    stops = dict(zip(texts, (2 * last + 2).tolist(), strict=True))
    return words, [*(f"up to {text}" for text in stops), f"over {texts[-1]}"], [0, *stops.values()]


def _told_apart(numbers: np.ndarray) -> list[str]:
    """Write numbers with the fewest digits, of three to five, that tell most of them apart."""
    ways = ([abridged(number, digits) or figure(number, digits) for number in numbers] for digits in (3, 4, 5))
    return max(ways, key=lambda texts: len(set(texts)))


def _day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
