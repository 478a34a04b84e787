"""Finding the rows that SMOTE has made: each lies on the line between two rows of its class.

Such rows chain a whole class together, so they cannot be held out in families, and can only be left out.
They may be missed among numbers that are rounded to a tenth of their standard deviation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.validation.copies.families import EXCESS, MANY_FAMILIES, MIN_ROWS, Outcomes
from catleaf.validation.copies.space import similar_rows

_LEAST_COLUMNS, _MOST_COLUMNS = 3, 12
_LEAST_VALUES = 8
_SAMPLE, _CELL_ROWS, _ASKED_ROWS, _NEIGHBOURS, _BLOCK_ROWS = 2000, 10_000, 60, 48, 1000
_LEAST_SHARE = 0.25
# In steps of the last digit: how long a line must be in two columns, and how far a row moves to show what chance does.
_LEAST_LENGTH, _MOVED = 10, 3
# In standard deviations: what counts as the last digit of a number that was not rounded.
_FINEST_STEP = 1e-5
_MOST_CLASSES, _PASSES = 8, 3


@dataclass
class _Class:
    """The rows of one class."""

    # Shape (rows, columns), in steps of each column's last digit.
    steps: np.ndarray
    # What gives the columns the scale on which neighbours are sought.
    scale: np.ndarray

    def sampled_lines(self, moved: int = 0) -> np.ndarray:
        """The lines through some of the rows, or through points that lie some steps from them."""
        random = np.random.RandomState(0)
        steps = self.steps[similar_rows(list(self.steps.T), _CELL_ROWS, random)]
        points, asked = steps * self.scale, random.permutation(len(steps))[:_ASKED_ROWS]
        apart = np.square(points).sum(axis=1) - 2 * points[asked] @ points.T
        offsets = steps[np.argpartition(apart, _NEIGHBOURS)[:, : _NEIGHBOURS + 1]] - steps[asked, None]
        shift = moved * random.choice([-1, 1], (len(asked), 1, points.shape[1]))
        # Rows that share a value, such as a balance of 0, still do.
        return _lines(_without_short(offsets + shift * (offsets != 0)))

    def between_others(self) -> np.ndarray:
        """Whether each row lies between two others. With those found gone, the next pass reaches further."""
        from scipy.spatial import KDTree

        found = np.zeros(len(self.steps), bool)
        for passes_left in reversed(range(_PASSES)):
            steps = self.steps[rows := np.flatnonzero(~found)]
            tree = KDTree(steps * self.scale)
            for start in range(0, len(rows), _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                nearest = tree.query(tree.data[block], min(_NEIGHBOURS, len(rows)))[1].reshape(len(rows[block]), -1)
                offsets = steps[nearest] - steps[block, None]
                found[rows[block]] = _lines(_without_short(offsets) if passes_left else offsets).any(axis=1)
        return found


def interpolated_rows(numbers: Sequence[np.ndarray], outcomes: Outcomes) -> np.ndarray:
    """Return whether each row was made by interpolation. At least one class has no such rows."""
    made, sizes = np.zeros(len(outcomes), bool), np.bincount(outcomes.labels)
    labels = [label for label in np.argsort(-sizes)[:_MOST_CLASSES] if sizes[label] >= MIN_ROWS]
    if len(labels) < 2 or len(numbers := _measurements(numbers)) < _LEAST_COLUMNS:
        return made
    classes, shares = {}, {}
    for label in labels:
        values = np.transpose([column[outcomes.labels == label] for column in numbers])
        spreads = np.array([_sample(column).std() for column in numbers])
        step = np.maximum([_last_digit(_sample(column)) for column in values.T], _FINEST_STEP * spreads)
        # SMOTE finds its neighbours among the numbers as they are, which may or may not have been standardised.
        scaled = [_Class((values - values[0]) / step, step / spread) for spread in (spreads, spreads.max())]
        lines = [rows.sampled_lines() for rows in scaled]
        best = int(np.argmax([_share(found) for found in lines]))
        shares[label] = _share(lines[best])
        if shares[label] >= _LEAST_SHARE and _point_all_ways(lines[best] * step / spreads):
            classes[label] = scaled[best]
    for label, rows in classes.items():
        if shares[label] >= EXCESS * max(min(shares.values()), _share(rows.sampled_lines(_MOVED))):
            found = rows.between_others()
            if MANY_FAMILIES <= np.count_nonzero(~found) < sizes[min(shares, key=shares.__getitem__)]:
                made[outcomes.labels == label] = found
    return made


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // _SAMPLE + 1]


def _measurements(numbers: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The columns that have most different values, and no gaps."""
    counted = [(len(np.unique(_sample(values))), values) for values in numbers if (np.abs(values) < 1e100).all()]
    varied = [entry for entry in counted if entry[0] >= _LEAST_VALUES and _sample(entry[1]).std() > 1e-100]
    return [values for _, values in sorted(varied, key=lambda entry: -entry[0])[:_MOST_COLUMNS]]


def _last_digit(values: np.ndarray) -> float:
    """The largest power of ten that divides all the values, or 0."""
    powers = 10.0 ** np.arange(4, -9, -1)
    return next((power for power in powers if np.allclose((values / power).round() * power, values, 1e-9, 0)), 0.0)


def _lines(offsets: np.ndarray) -> np.ndarray:
    """For each row, the line between two neighbours that passes through it but for rounding, or zeros.

    `offsets` leads from the row to its neighbours, in the shape (rows, neighbours, columns).
    """
    products = offsets @ offsets.transpose(0, 2, 1)
    squares = np.einsum("rnn->rn", products)
    # The squared height of a triangle over its base, which joins the two neighbours.
    areas = squares[:, :, None] * squares[:, None] - products**2
    bases = squares[:, :, None] + squares[:, None] - 2 * products
    row, first, second = np.nonzero((products < 0) & (areas <= offsets.shape[2] / 3 * bases))
    found, lines = offsets[row, first] - offsets[row, second], np.zeros_like(offsets[:, 0])
    lines[row[_is_long(found)]] = found[_is_long(found)]
    return lines


def _without_short(offsets: np.ndarray) -> np.ndarray:
    """Set aside the neighbours that differ little or in one column alone, which are easily in line with others."""
    return np.asarray(offsets * _is_long(offsets)[..., None])


def _is_long(lines: np.ndarray) -> np.ndarray:
    """Whether a row would hardly lie on the line by chance, once its longest column has said where on it."""
    places = np.maximum(np.abs(lines) / 2, 1)
    return np.asarray(places.prod(axis=-1) / places.max(axis=-1) >= _LEAST_LENGTH / 2)


def _share(lines: np.ndarray) -> float:
    return float(lines.any(axis=1).mean())


def _point_all_ways(lines: np.ndarray) -> bool:
    """Whether the lines span three dimensions. Rows of a class may honestly lie along one line, or in a plane."""
    lines = lines[lines.any(axis=1)]
    extents = np.linalg.svd(lines / np.linalg.norm(lines, axis=1, keepdims=True), compute_uv=False)
    return bool(extents[2] > extents[0] / 20)
