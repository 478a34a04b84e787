"""Features as smooth models need them: on one scale, bounded, with no gaps, and cut into linear pieces."""

from dataclasses import dataclass

import numpy as np

from catleaf.core.graph import FAR, Node, filled, lines, packed
from catleaf.core.saved.records import saved
from catleaf.prepare.rows import Feature
from catleaf.trees.ranges import ranges

_SAMPLE_ROWS = 20_000
_KNOTS = np.union1d(np.linspace(0, 1, 33), [0.005, 0.995])
_MAX_DEVIATIONS = 3.0
# Standardised in full, a rare flag would outweigh every other input in the rows that have it.
_MIN_FLAG_SPREAD = 0.35
_PIECE_HEIGHT = 1.5


@saved("curve")
@dataclass
class Curve:
    """One feature's inputs. All are linear between the knots, flat beyond them, and 0 for a missing value."""

    feature: int
    knots: np.ndarray
    # Shape (knots, inputs).
    values: np.ndarray
    # Whether there is one more input, which is 1 for a missing value.
    marks_missing: bool

    @classmethod
    def fit(cls, at: int, column: np.ndarray, pieces: int) -> "Curve":
        known = column[~np.isnan(column)].astype(np.float64)
        distinct, counts = np.unique(known, return_counts=True)
        if len(distinct) < 2:
            return cls(at, np.zeros(1), np.zeros((1, 0)), 0 < len(known) < len(column))
        if len(distinct) == 2:
            share = counts[1] / len(known)
            values = np.array([[-share], [1 - share]]) / max(np.sqrt(share * (1 - share)), _MIN_FLAG_SPREAD)
            return cls(at, distinct, values, len(known) < len(column))
        ends = np.unique(np.quantile(known, np.linspace(0, 1, pieces + 1), method="nearest"))
        knots = np.union1d(np.quantile(known, _KNOTS, method="nearest"), ends)
        ranks = ((np.cumsum(counts) - counts / 2) / len(known))[np.searchsorted(distinct, knots)]
        whole = _scores(knots, ranks, known)
        ramps = [_PIECE_HEIGHT * np.interp(knots, ends[at : at + 2], [0, 1]) for at in range(len(ends) - 1)]
        inputs = [whole / np.interp(known, knots, whole).std(), *(ramps if len(ramps) > 1 else [])]
        values = np.column_stack([heights - np.interp(known, knots, heights).mean() for heights in inputs])
        return cls(at, knots, values, len(known) < len(column))

    @property
    def width(self) -> int:
        return int(self.values.shape[1] + self.marks_missing)

    def fill(self, column: np.ndarray, inputs: np.ndarray) -> None:
        """Write the curve's values into `inputs`, which has the shape (inputs, rows)."""
        missing = np.isnan(column)
        place = np.interp(np.where(missing, 0, column), self.knots, np.arange(len(self.knots)))
        below = place.astype(np.intp)
        slopes = np.diff(self.values, axis=0, append=self.values[-1:])
        inputs[: self.values.shape[1]] = (self.values.T[:, below] + slopes.T[:, below] * (place - below)) * ~missing
        inputs[self.values.shape[1] :] = missing


def _scores(knots: np.ndarray, ranks: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Half normal scores, which tame a skew, and half the softly clipped number, which keeps sums and gaps."""
    from scipy.special import ndtri

    deviations = (knots - np.median(known)) / known.std()
    return np.asarray(ndtri(np.clip(ranks, 0.002, 0.998)) + deviations / np.hypot(1, deviations / _MAX_DEVIATIONS))


def fit_curves(features: list[Feature], matrix: np.ndarray, pieces: int) -> list[Curve]:
    """Fit each feature's curve, without labels.

    Target statistics are not cut into pieces, which would only follow their noise.
    """
    sample = matrix[:: len(matrix) // _SAMPLE_ROWS + 1]
    each = enumerate(features)
    return [Curve.fit(at, sample[:, at], pieces if feature.kind in ("number", "code") else 1) for at, feature in each]


def features_of(curves: list[Curve]) -> np.ndarray:
    """The feature behind each input."""
    return np.repeat([curve.feature for curve in curves], [curve.width for curve in curves]).astype(np.intp)


def expanded(curves: list[Curve], matrix: np.ndarray) -> np.ndarray:
    """The curves' inputs, of shape (rows, inputs)."""
    ends = np.cumsum([0, *(curve.width for curve in curves)])
    inputs = np.empty((ends[-1], len(matrix)), np.float32)
    for curve, start, end in zip(curves, ends, ends[1:], strict=False):
        curve.fill(matrix[:, curve.feature], inputs[start:end])
    return np.ascontiguousarray(inputs.T)


def expanded_graph(curves: list[Curve], features: list[Node], read: np.ndarray) -> Node:
    """A list of the inputs `read`. Each has a piece for missing values, one below the knots and one from each knot."""
    every = [(number, at) for number, curve in enumerate(curves) for at in range(curve.width)]
    inputs = [every[at] for at in read]
    used = list(dict.fromkeys(number for number, _ in inputs))
    numbers = packed([filled(features[curves[number].feature], -FAR) for number in used])
    edges = [np.append(-FAR / 2, curves[number].knots) for number in used]
    first_piece = np.cumsum([0, *(len(edge) + 1 for edge in edges)])
    source = np.array([used.index(number) for number, _ in inputs])
    pieces = [_pieces(curves[number], at) for number, at in inputs]
    starts = np.cumsum([0, *(piece.shape[1] for piece in pieces)])[:-1]
    return lines(numbers, ranges(numbers, edges), source, starts - first_piece[source], *np.hstack(pieces))


def _pieces(curve: Curve, at: int) -> np.ndarray:
    """Shape (3, knots + 2): each piece's first knot, its value there, and its slope."""
    marks = at == curve.values.shape[1]
    values = np.zeros(len(curve.knots)) if marks else curve.values[:, at]
    slopes = np.diff(values) / np.diff(curve.knots)
    return np.array([[0, 0, *curve.knots], [marks, values[0], *values], [0, 0, *slopes, 0]], np.float64)
