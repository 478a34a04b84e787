"""Some new rows' values under one view, and the checks that every kind of column shares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote
from catleaf.model.drift.discretion import value_of
from catleaf.model.drift.evidence import SURE, evidence, rose, shares
from catleaf.model.drift.findings import Change, percent
from catleaf.model.drift.histograms import Numbers
from catleaf.model.drift.profile import View
from catleaf.prepare.vocabulary import Vocabulary

# The least distance that is named: that of two bell curves half a standard deviation apart.
CLEAR = 0.2
# The least rise in the share of rows with a value that should be rare, such as a missing or an unseen one.
LEAST_RISE = 0.05
# Later rows may go this much further than any stretch of the training rows did.
_BEYOND_SWING = 0.15
# Fewer rows may be of one customer or one place. Only values that training hardly had count against them.
MIN_ROWS = 50
REFIT = "If the change is real, fit the model again on recent rows"


@dataclass
class ColumnSample:
    view: View
    cells: pa.Array | None
    vocabulary: Vocabulary | None
    values: np.ndarray
    # How far time alone may have moved the column.
    swing: float = 0.0
    # Whether the rows are of another time than the training rows.
    later: bool = False
    # The words that stand in place of some of its numbers.
    words: "ColumnSample | None" = None
    # What a row in the last bin is.
    gap: str = "empty"

    @classmethod
    def of(cls, view: View, cells: pa.Array, vocabulary: Vocabulary | None) -> "ColumnSample":
        return cls(view, cells, vocabulary, view.read(cells, vocabulary))

    @property
    def name(self) -> str:
        return self.view.name

    @property
    def numbers(self) -> Numbers:
        """The training rows' histogram, of any column but a category."""
        assert isinstance(self.view.histogram, Numbers)
        return self.view.histogram

    @cached_property
    def bins(self) -> np.ndarray:
        return self.view.histogram.bins(self.values)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.bins, minlength=len(self.view.histogram.counts))

    @property
    def known(self) -> np.ndarray:
        return self.view.histogram.known

    @cached_property
    def present(self) -> int:
        return len(self.values) - int(self.counts[-1])

    @cached_property
    def change(self) -> tuple[float, float]:
        distance, proof = self.view.histogram.change(self.counts)
        return (float(distance), float(proof)) if self.present else (0.0, 0.0)

    @cached_property
    def by_bin(self) -> np.ndarray:
        """The evidence that each bin's share has changed."""
        return evidence(self.counts, len(self.values), self.known, self.known.sum())

    @property
    def distance(self) -> float:
        """The distance from the training rows, in the values or in the share of missing ones."""
        gaps = abs(shares(self.counts)[-1] - shares(self.known)[-1]) if len(self.values) else 0.0
        return max(self.change[0], float(gaps))

    def allowing_for_time(self, least: float) -> float:
        return max(least, self.swing + _BEYOND_SWING) if self.swing else least

    def is_clear(self, distance: float, proof: float, least: float = CLEAR) -> bool:
        return proof >= SURE and distance >= self.allowing_for_time(least) and self.present >= MIN_ROWS

    def after(self, start: int) -> "ColumnSample":
        cells = self.cells and self.cells[start * len(self.cells) // len(self.values) :]
        return replace(self, cells=cells, values=self.values[start:], words=self.words and self.words.after(start))


def gone_missing(column: ColumnSample) -> Change | None:
    rows, known_rows = len(column.values), column.known.sum()
    before, now = column.known[-1] / known_rows, column.counts[-1] / rows
    # A column that is often missing varies more. But one that was mostly there must never vanish unnamed.
    least = max(LEAST_RISE + min(before, CLEAR - LEAST_RISE), min(column.allowing_for_time(0), 0.5) if before else 0)
    if not rose(
        column.counts[-1], rows, column.known[-1], known_rows, min(least, 1 - before) if before < 0.9 else least
    ):
        return None
    if rows < MIN_ROWS and before > LEAST_RISE:
        return None
    if column.words and (change := _worded(column.words, now - before)):
        return change
    what = f"has gone missing: it is {column.gap} in {percent(now)} of the rows, against {percent(before)} in training"
    return Change("missing", what, "Check the export or the join that fills it")


def _worded(words: ColumnSample, lost: float) -> Change | None:
    """Find a word that has taken the place of most of the `lost` share of numbers."""
    if not words.present or words.vocabulary is None:
        return None
    code = int(np.bincount(words.values[words.values >= 0]).argmax())
    now, before = np.mean(words.values == code), shares(words.known)[words.view.histogram.bins(np.array([code]))[0]]
    if now - before < lost / 2:
        return None
    word = words.vocabulary.levels[code].as_py()
    shown = value_of(int((words.values == code).sum()), quote(word))
    what = f"is {shown} in place of a number in {percent(now)} of its rows, against {percent(before)} in training"
    return Change("sentinel", what, "Check the export or the form that fills it", pile=(word, now, before))


def filled_in(column: ColumnSample) -> Change | None:
    before, now = shares(column.known)[-1], shares(column.counts)[-1]
    if not column.is_clear(before - now, column.by_bin[-1]):
        return None
    what = f"is {column.gap} in {percent(now)} of the rows, against {percent(before)} in training"
    return Change("filled", what, f"If its gaps are now filled in, leave them empty. {REFIT}")
