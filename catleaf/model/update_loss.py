"""Judging an update by a loss that one row cannot swamp."""

import math
from dataclasses import dataclass

import numpy as np

from catleaf.model.label_checks import Forecast
from catleaf.tasks.quantity import in_unit

# A loss that rises by less than the first share is no worse. Beyond the second it is, however few the rows.
_TOLERATED_RISE = (0.002, 0.05)
_SIGMAS = 2
# A number's errors count as squares up to about this quantile of the held-out ones, and then by their logarithms.
_ORDINARY = 0.99
# A change that the columns explain moves its own rows this many times as far as the others.
_TOLD_APART = 1.35


@dataclass
class Losses:
    """The old model's mean loss on some rows, how far the new one's lies above it, and the standard error of that."""

    loss: float
    rise: float
    error: float
    of_number: bool

    @classmethod
    def of(cls, rows: Forecast, old: np.ndarray, new: np.ndarray) -> "Losses":
        task, share = rows.model.task, rows.share
        before, after = (task.row_losses(rows.y, prediction) for prediction in (old, new))
        if of_number := task.name == "regression":
            knee = np.square(rows.size * (np.quantile(np.abs(rows.known_errors), _ORDINARY) or 1))
            # Each row counts in units of its own likely error, so that a few large amounts cannot decide.
            before, after = (share @ knee * np.log1p(squares / knee) for squares in (before, after))
        rise = float(share @ (after - before))
        return cls(float(share @ before), rise, math.sqrt(np.square(share * (after - before - rise)).sum()), of_number)

    @property
    def have_risen(self) -> bool:
        """Whether the new loss is higher by more than the luck of the rows."""
        least, most = (share * self.loss for share in _TOLERATED_RISE)
        return bool(self.rise > np.clip(_SIGMAS * self.error, least, most))

    def have_risen_far(self, leeway: float) -> bool:
        """Whether it is surely higher, and by more than one part of an honest batch may pay for the others."""
        return self.rise > max(_SIGMAS * self.error, _TOLERATED_RISE[1] * leeway**2 * self.loss)

    def on(self, rows: str) -> str:
        old, new = self.loss, self.loss + self.rise
        if self.of_number:
            return f"robust RMSE on {rows} from {in_unit(old**0.5)} to {in_unit(max(new, 0) ** 0.5)}"
        return f"log loss on {rows} from {old:.4f} to {new:.4f}"


def bystanders(rows: Forecast, rare: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Find the rows that are as expected, if a `rare` minority misses by far and the update moves both alike.

    Nothing then tells the minority apart but its labels, as when wrong ones are scattered through a file.
    """
    if not 0 < rare.mean() < 0.5:
        return np.zeros(0, int)
    moves = (new - old) / rows.size
    toward_labels = np.mean(moves[rare] * np.sign(rows.y - old)[rare])
    return np.flatnonzero(~rare & (toward_labels < _TOLD_APART * np.abs(moves[~rare]).mean()))
