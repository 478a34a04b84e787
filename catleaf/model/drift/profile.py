"""What a model keeps of its training rows, to compare new rows with: counts in bins, and no row."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.saved.records import saved
from catleaf.model.drift.histograms import Histogram, Numbers, familiarity
from catleaf.prepare.preparer import LARGEST_NUMBER, Preparer
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Columns

UNSEEN = -2
Role = Literal["plain", "clock", "id", "dated"]
# Cutting texts into words is slow.
_TEXT_ROWS = 1024
# With fewer rows than this, an update cannot show how it has moved the scores.
_TELLING_ROWS = 20


@saved("view", tally="histogram")
@dataclass
class View:
    """One way to look at a column. A text has two: how familiar its words are, and its length."""

    name: str
    measure: Literal["number", "category", "date", "words", "length", "score"]
    histogram: Histogram
    # A `clock` says when a row happened, and an `id` which it is. Neither is expected to stay as it was.
    # One that is `dated` follows from the date, so it may be anything once the date has moved.
    role: Role = "plain"
    # The furthest that the training rows of one day or hour, and of one longer stretch, lay from them all.
    swings: list[float] = field(default_factory=lambda: [0.0, 0.0])
    words: list[str] = field(default_factory=list)
    # Of a score: the counts in the same bins of the model's own training rows, which it may score unlike new ones.
    own: list[int] = field(default_factory=list)

    def read(self, cells: pa.Array, vocabulary: Vocabulary | None) -> np.ndarray:
        """The values that the histogram bins. Those of words are of evenly spaced rows."""
        if self.measure == "category":
            assert vocabulary is not None
            codes = vocabulary.codes(cells)
            return np.where(codes == len(vocabulary), UNSEEN, codes)
        if self.measure == "words":
            return familiarity(cells.take(np.arange(0, len(cells), len(cells) // _TEXT_ROWS + 1)), self.words)
        return as_numbers(cells)


def as_numbers(cells: pa.Array) -> np.ndarray:
    """A date's days since 1970, or a text's length."""
    if pa.types.is_timestamp(cells.type):
        return np.asarray(cells.cast(pa.int64()).to_numpy(zero_copy_only=False) // 86400, np.float64)
    numbers = np.asarray((pc.utf8_length(cells) if is_text(cells) else cells).to_numpy(zero_copy_only=False), float)
    return np.maximum(np.minimum(numbers, LARGEST_NUMBER), -LARGEST_NUMBER)


def vocabularies(preparer: Preparer) -> dict[str, Vocabulary]:
    return {maker.column: maker.vocabulary for maker in preparer.makers if maker.vocabulary is not None}


@saved("profile")
@dataclass
class Profile:
    # How many rows the model has learnt, and how many of them the histograms count.
    rows: int
    counted: int
    views: list[View]
    # For each column, its share of how far the model's scores move.
    reliance: dict[str, float]
    # Such as new rows should get: one view, or one for each class.
    scores: list[View]
    # The column by which the swings were measured, if the rows had a time.
    clock: str | None = None

    def plus(self, columns: Columns, preparer: Preparer, before: np.ndarray, after: np.ndarray) -> "Profile":
        """A copy with an update's rows. `before` and `after` are their scores by the old weights and by the new."""
        each, known = self.counted / self.rows, vocabularies(preparer)
        views = []
        for view in self.views:
            values = view.read(columns[view.name], known.get(view.name))
            views.append(replace(view, histogram=view.histogram.plus(values, each * len(before) / max(len(values), 1))))
        scores = []
        for view, old, new in zip(self.scores, by_class(before), by_class(after), strict=False):
            assert isinstance(view.histogram, Numbers)
            histogram = view.histogram.plus(old, view.histogram.known.sum() / self.rows)
            histogram = _moved(histogram, old, new) if len(old) >= _TELLING_ROWS else histogram
            own = view.own and replace(histogram, counts=view.own).plus(new, sum(view.own) / self.rows).counts
            scores.append(replace(view, histogram=histogram, own=own))
        counted = self.counted + round(each * len(before))
        return replace(self, rows=self.rows + len(before), counted=counted, views=views, scores=scores)


def by_class(predictions: np.ndarray) -> np.ndarray:
    """Predictions in the shape (scores, rows)."""
    return np.atleast_2d(np.asarray(predictions, np.float64).T)


def _moved(histogram: Numbers, old: np.ndarray, new: np.ndarray) -> Numbers:
    """Move each edge to where the new weights have taken its rank among the update's rows."""
    edges, old, new = np.array(histogram.edges), np.sort(old), np.sort(new)
    moved = edges + np.interp(edges, old, new - old)
    return replace(histogram, edges=np.maximum.accumulate(moved).tolist())
