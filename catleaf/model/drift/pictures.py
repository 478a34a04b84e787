"""Each column beside what it was, for people to look at."""

import numpy as np

from catleaf.model.drift.categories import level_names
from catleaf.model.drift.column_sample import ColumnSample
from catleaf.model.drift.evidence import shares
from catleaf.model.drift.findings import Bar, Compared, figure, percent
from catleaf.model.drift.histograms import Levels, Numbers
from catleaf.model.drift.numbers import usual

_BARS = 8
_KINDS = {"date": "time", "clock": "time", "id": "id", "length": "text", "words": "text"}


def pictured(seen: ColumnSample, reliance: float | None, detail: bool) -> Compared:
    view = seen.view
    kind = _KINDS.get(view.role) or _KINDS.get(view.measure, view.measure)
    gaps = [float(shares(one)[-1]) for one in (seen.known, seen.counts)]
    # A later date is no distance.
    distance = abs(gaps[1] - gaps[0]) * bool(len(seen.values)) if kind in ("time", "id") else seen.distance
    if view.measure == "category" and kind != "time":
        assert isinstance(view.tally, Levels)
        distance = max(distance, seen.counts[-2] / max(seen.present, 1) - view.tally.novelty)
    if not detail:
        return Compared(view.name, kind, reliance, float(distance))
    words, labels, starts = _of_levels(seen) if isinstance(view.tally, Levels) else _of_numbers(seen)
    before, now = (
        ", ".join([text] * bool(counts[:-1].any()) + [f"{percent(gap)} empty"] * bool(gap))
        for text, counts, gap in zip(words, (seen.known, seen.counts), gaps, strict=True)
    )
    heights = [np.add.reduceat(shares(one), [*starts, len(one) - 1]).tolist() for one in (seen.known, seen.counts)]
    bars = [Bar(*one) for one in zip([*labels, "empty"], *heights, strict=True) if one[1] or one[2]]
    return Compared(view.name, kind, reliance, float(distance), before, now, bars)


def _of_levels(seen: ColumnSample) -> tuple[list[str], list[str], list[int]]:
    """Words for then and now, and each bar's label and first bin."""
    names, words = level_names(seen), []
    for counts in (seen.known, seen.counts):
        own = shares(counts[:-1])
        top = int(own[: len(names)].argmax()) if own[: len(names)].any() else None
        parts = [] if top is None else [f"{percent(own[top])} {names[top]}"]
        words.append(", ".join(parts + [f"{percent(own[-1])} unseen"] * bool(own[-1])) or "rare values")
    shown = min(len(names), _BARS)
    return words, [*names[:shown], "other known", "unseen"], [*range(shown + 1), len(names) + 1]


def _of_numbers(seen: ColumnSample) -> tuple[list[str], list[str], list[int]]:
    tally, values = seen.view.tally, seen.values[~np.isnan(seen.values)]
    assert isinstance(tally, Numbers)
    if seen.view.measure == "date":
        ends = [tally.quantiles(np.array([0.1, 0.9])), np.quantile(values, [0.1, 0.9]) if len(values) else [0, 0]]
        words = [f"mostly {_day(low)}" + f" to {_day(high)}" * (_day(low) != _day(high)) for low, high in ends]
    else:
        unit = " characters" * (seen.view.measure == "length")
        words = [usual(tally) + unit, usual(tally, values) + unit if len(values) else ""]
    # Each bar ends on an edge, and has about as many training rows as the next.
    up_to = np.cumsum(shares(seen.known[:-1]))[1::2]
    last = np.unique(np.searchsorted(up_to, np.append(np.arange(1, _BARS) / _BARS, 0.99)).clip(0, len(up_to) - 1))
    tops = np.array(tally.edges)[last]
    tops = np.floor(tops / tally.step + 1e-6) * tally.step if tally.step else tops
    texts = list(map(_day if seen.view.measure == "date" else figure, tops))
    return words, [*(f"up to {text}" for text in texts), f"over {texts[-1]}"], [0, *(2 * last + 2).tolist()]


def _day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
