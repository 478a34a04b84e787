"""Whether the scores have clearly shifted."""

import numpy as np

from catleaf.model.drift.column_sample import CLEAR, MIN_ROWS, ColumnSample
from catleaf.model.drift.evidence import rose
from catleaf.model.drift.findings import Change, percent
from catleaf.model.drift.histograms import Numbers
from catleaf.model.drift.numbers import usual

_LEVELS = np.linspace(0.005, 0.995, 100)
# The known scores may be those of a sibling model, fitted without some rows. Its ranks may differ where its scores
# hardly do, so the scores must also have moved by this share of their own spread.
_MOVED = 0.3
# Among several classes, a rare one's probability may double and change no answer.
_MOVED_AMONG_CLASSES = 0.01
_FLAGGED_FACTOR = 3


def score_change(seen: ColumnSample, threshold: float | None, classes: int) -> Change | None:
    tally = seen.view.tally
    assert isinstance(tally, Numbers)
    if seen.present < MIN_ROWS or not seen.known[:-1].sum():
        return None
    rows, known_rows = seen.present, seen.known[:-1].sum()
    flagged = known_flagged = 0
    if threshold is not None:
        flagged = int((seen.values > threshold).sum())
        known_flagged = seen.known[tally.bins(np.array([threshold]))[0] + 1 : -1].sum()
    factor = _FLAGGED_FACTOR * (1 + 10 * seen.swing)
    flags_differ = rose(flagged, rows, known_flagged, known_rows, (factor - 1) * known_flagged / known_rows) or rose(
        known_flagged, known_rows, flagged, rows, (factor - 1) * flagged / rows
    )
    if not flags_differ and not seen.is_clear(*seen.change, 0.75 * CLEAR):
        return None
    before, now = tally.quantiles(_LEVELS), tally.quantiles(_LEVELS, seen.counts)
    least = max(_MOVED * abs(before - np.median(before)).mean(), _MOVED_AMONG_CLASSES * (classes > 1))
    if not flags_differ and abs(now - before).mean() < least:
        return None
    what = f"have shifted: {seen.view.name} is {usual(tally, seen.values)}, against {usual(tally)} before"
    if threshold is not None:
        share, known_share = percent(flagged / rows), percent(known_flagged / known_rows)
        what += f", and {share} of the rows are flagged, against {known_share}"
    return Change("scores", what, "Mend any column that is named, and measure the model on recent labelled rows")
