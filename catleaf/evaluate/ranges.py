"""Cutting numbers or dates into ranges of about equal size, whose names give away no single row's value."""

import numpy as np

from catleaf.evaluate.raw_values import date_text, roundest
from catleaf.model.drift.histograms import CROWD


def in_ranges(numbers: np.ndarray, count: int, fewest_rows: int, dated: bool) -> tuple[list[str], np.ndarray]:
    """Each range's name, and each row's range or -1. A name has values that many rows share, or round numbers."""
    known = np.sort(numbers[~np.isnan(numbers)])
    if not (count := min(count, len(known) // fewest_rows)):
        return [], np.full(len(numbers), -1)
    values, sizes = np.unique(known, return_counts=True)
    common = set(values[sizes >= CROWD].tolist())
    # Where each range may start among the rows, with the number that it starts at, or None if just above a heap.
    starts: dict[int, float | None] = {}
    for at in (part * len(known) // count for part in range(1, count)):
        cut = known[at] if known[at] in common else _round(known[at - CROWD // 2], known[at + CROWD // 2], dated)
        start, stop = (int(np.searchsorted(known, cut, side)) for side in ("left", "right"))
        starts[start] = cut
        if stop - start >= len(known) / count:  # a value that many rows share becomes a range of its own
            starts.setdefault(stop, None)
    edges = [0]
    for edge in sorted(starts):
        if min(edge - edges[-1], len(known) - edge) >= fewest_rows:
            edges.append(edge)
    stops = [*edges[1:], len(known)]
    lows = [known[edge] if known[edge] in common else starts.get(edge) if edge else None for edge in edges]
    highs = [known[stop - 1] if known[stop - 1] in common else starts.get(stop) for stop in stops]
    ends = sorted({float(end) for end in (*lows, *highs) if end is not None})
    written = [date_text(end, known[-1] - known[0]) for end in ends] if dated else _short(ends)
    texts: dict[float | None, str] = dict(zip(ends, written, strict=True))
    under, over, onwards = ("before", "after", "or later") if dated else ("under", "over", "or more")
    names = []
    for at, (low, high) in enumerate(zip(lows, highs, strict=True)):
        first = texts.get(low) or (f"{over} {texts[highs[at - 1]]}" if at else None)
        if first is None:
            names.append(f"{'up to' if high in common else under} {texts[high]}" if high is not None else "any value")
        elif high is None:
            names.append(first if low is None else f"{first} {onwards}")
        else:
            names.append(" to ".join(dict.fromkeys([first, texts[high]])))
    return names, np.where(np.isnan(numbers), -1, np.searchsorted(known[edges], numbers, "right") - 1)


def _round(low: float, high: float, dated: bool) -> float:
    """A round number between two others or, for dates in seconds, the start of a year, a month, a day or an hour."""
    if not dated:
        return roundest(low, high)
    starts = (np.datetime64(int(high), "s").astype(f"M8[{unit}]").astype("M8[s]").astype(float) for unit in "YMDh")
    return float(next((start for start in starts if start > low), high))


def _short(numbers: list[float]) -> list[str]:
    """Write numbers with as few digits as keep them apart, and every whole digit."""
    for digits in range(3, 18):
        rounded = [round(number) if abs(number) >= 10**digits else float(f"{number:.{digits}g}") for number in numbers]
        if len(set(rounded)) == len(numbers):
            break
    return [f"{number:,.15g}" if abs(number) >= 1e4 else f"{number:.15g}" for number in rounded]
