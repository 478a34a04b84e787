"""Whether the scores have clearly shifted."""

from dataclasses import replace

import numpy as np

from catleaf.model.drift.column_sample import CLEAR, MIN_ROWS, ColumnSample
from catleaf.model.drift.evidence import rose, shares
from catleaf.model.drift.findings import Change, percent
from catleaf.model.drift.numbers import usual

_LEVELS = np.linspace(0.005, 0.995, 100)
# The known scores may be those of a sibling model, fitted without some rows. Its ranks may differ where its scores
# hardly do, so the scores must also have moved by this share of their own spread.
_MOVED = 0.3
# Among several classes, a rare one's probability may double and change no answer.
_MOVED_AMONG_CLASSES = 0.01
_FLAGGED_FACTOR = 3


def score_change(column: ColumnSample, threshold: float | None, classes: int) -> Change | None:
    """Find scores that are unlike those of new rows, of the training rows, and of a mix of the two."""
    known, own = column.known, np.array(column.view.own or column.known)
    mix = np.rint((shares(known) + shares(own)) * min(known.sum(), own.sum())).astype(int)
    for counts in (own, mix):
        view = replace(column.view, histogram=replace(column.numbers, counts=counts.tolist()))
        if not _change(replace(column, view=view), threshold, classes):
            return None
    return _change(column, threshold, classes)


def _change(column: ColumnSample, threshold: float | None, classes: int) -> Change | None:
    histogram = column.numbers
    if column.present < MIN_ROWS or not column.known[:-1].sum():
        return None
    rows, known_rows = column.present, column.known[:-1].sum()
    flagged = known_flagged = 0
    if threshold is not None:
        flagged = int((column.values > threshold).sum())
        known_flagged = column.known[histogram.bins(np.array([threshold]))[0] + 1 : -1].sum()
    factor = _FLAGGED_FACTOR * (1 + 10 * column.swing)
    flags_differ = rose(flagged, rows, known_flagged, known_rows, (factor - 1) * known_flagged / known_rows) or rose(
        known_flagged, known_rows, flagged, rows, (factor - 1) * flagged / rows
    )
    if not flags_differ and not column.is_clear(*column.change, 0.75 * CLEAR):
        return None
    before, now = histogram.quantiles(_LEVELS), histogram.quantiles(_LEVELS, column.counts)
    least = max(_MOVED * abs(before - np.median(before)).mean(), _MOVED_AMONG_CLASSES * (classes > 1))
    if not flags_differ and abs(now - before).mean() < least:
        return None
    what = f"have shifted: {column.name} is {usual(histogram, column.values)}, against {usual(histogram)} before"
    if threshold is not None:
        share, known_share = percent(flagged / rows), percent(known_flagged / known_rows)
        what += f", and {share} of the rows are flagged, against {known_share}"
    return Change("scores", what, "Mend any column that is named, and measure the model on recent labelled rows")
