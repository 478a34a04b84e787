"""What is predicted. A task owns the labels, the objective, the link, the decision and the metrics."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol

import numpy as np

from catleaf.saved.records import saved
from catleaf.tables.table import Table
from catleaf.tasks.auc import Estimate
from catleaf.tasks.labels import Labels, label_counts, place_of_label

# Under the identity link a raw score is the prediction itself, as a forest's is.
Link = Literal["logit", "identity"]
Figures = dict[str, Any]


class Task(Protocol):
    """`y`, raw scores and predictions are arrays with one entry for each row."""

    @property
    def objective(self) -> str:
        """xgboost's name for the loss."""

    def labels(
        self, written: Counter[str], source: str, target: str, positive: str | None, place: Callable[[str], str]
    ) -> Labels:
        """`written` counts the rows of each label as it is spelt, and `place` finds one of them."""

    def predictions(self, score: np.ndarray, link: Link = "logit") -> np.ndarray: ...

    def constant_score(self, mean: float) -> float:
        """The raw score that predicts `mean`."""

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Each row's loss. Its gradient in the raw score is the prediction less `y`."""

    def hessian(self, prediction: Any) -> Any:
        """The loss's second derivative in the raw score."""

    def row_losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """As `losses`, from predictions."""

    def loss(self, y: np.ndarray, prediction: np.ndarray, weight: np.ndarray | None = None) -> float: ...

    def best_threshold(self, scored: "Scored", weight: np.ndarray, goal: str) -> float: ...

    def answers(self, labels: Labels, prediction: np.ndarray, threshold: float) -> list[tuple[str, Any]]:
        """The named columns that `predict` writes, the decision last."""

    def auc(self, y: np.ndarray, score: np.ndarray) -> float: ...

    def auc_estimate(self, scored: "Scored") -> Estimate: ...

    def figures(self, scored: "Scored", base_rate: float, threshold: float) -> Figures:
        """Those of metrics/auc.json. `base_rate` is the training rows' mean outcome."""

    def headline(self, figures: Figures) -> str: ...


@saved("scored")
@dataclass
class Scored:
    """Labelled rows with predictions from models that had not seen them."""

    task: Task
    records: np.ndarray
    y: np.ndarray
    prediction: np.ndarray
    # Which model scored the row, and which rows are not independent of one another.
    fold: np.ndarray
    cluster: np.ndarray | None
    # Each row's own, where the model's threshold was chosen on these rows.
    thresholds: np.ndarray | None = None
    # Under a mixed split these rows have new entities, and those with known ones are kept apart.
    known: "Scored | None" = None

    @classmethod
    def joined(cls, folds: list["Scored"], one_model: bool = False) -> "Scored":
        names = ["records", "y", "prediction"] + ["cluster"] * (folds[0].cluster is not None)
        arrays: Any = {name: np.concatenate([getattr(one, name) for one in folds]) for name in names}
        numbers = np.zeros(len(folds), np.int8) if one_model else np.arange(len(folds), dtype=np.int8)
        known = cls.joined([one.known for one in folds if one.known], one_model) if folds[0].known else None
        return replace(folds[0], fold=np.repeat(numbers, [len(one.y) for one in folds]), known=known, **arrays)

    def take(self, rows: np.ndarray) -> "Scored":
        return replace(self, **{name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)})

    @property
    def auc(self) -> Estimate:
        return self.task.auc_estimate(self)

    @property
    def loss(self) -> float:
        return self.task.loss(self.y, self.prediction)

    def decisions(self, threshold: float) -> np.ndarray:
        return self.prediction > (threshold if self.thresholds is None else self.thresholds)

    def ranking_and_loss(self) -> Figures:
        estimate = self.auc
        low, high = estimate.interval()
        return {"auc": estimate.value, "auc_low": low, "auc_high": high, "log_loss": self.loss}


def fit_labels(task: Task, table: Table, target: str, positive: str | None) -> Labels:
    place = partial(place_of_label, table, target)
    return task.labels(label_counts(table, target), table.origin.name, target, positive, place)
