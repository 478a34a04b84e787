"""What two outcomes and several classes have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np

from catleaf.tasks import Figures, Task
from catleaf.tasks.averages import in_words

# A forest can answer exactly 0 or 1, and one such miss must not make the loss infinite.
_EPSILON = 1e-15


class Classification(Task):
    loss_name = "log_loss"
    loss_title = "log loss"
    ranking_title = "AUC"

    @abstractmethod
    def chance_of(self, y: np.ndarray, prediction: np.ndarray) -> Any:
        """The probability that each row's own outcome was given."""

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def fitted(self, y: np.ndarray) -> np.ndarray:
        return y

    def row_losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.asarray(-np.log(np.clip(self.chance_of(y, prediction), _EPSILON, 1)))

    def loss(self, y: np.ndarray, prediction: np.ndarray, weight: np.ndarray | None = None) -> float:
        return float(np.average(self.row_losses(y, prediction), weights=weight))

    def headline(self, figures: Figures) -> str:
        ranking = "no AUC (one outcome only)" if np.isnan(figures["auc"]) else f"AUC {in_words(figures, 'auc')}"
        return ranking + ", log loss {log_loss:.4f}, accuracy {accuracy:.4f} on {rows:,} rows".format(**figures)
