"""What is predicted. A task owns the objective, the link, the decision and the metrics, and its target the labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import TaskName
from catleaf.tables.table import Table
from catleaf.tasks.auc import Estimate
from catleaf.tasks.averages import MeanLoss, Share, with_interval

# From a raw score to a prediction. A forest's is the identity, whatever the task's own.
Link = Literal["logit", "softmax", "log", "identity"]
Figures = dict[str, Any]
# The mean outcome: the rate of positives, each class's share, or the number's mean.
Mean = Any


class Target(Protocol):
    """How the target column is read."""

    target: str

    def read(self, table: Table) -> np.ndarray:
        """`y` for each row. `is_labelled` tells the rows that have none."""

    def renamed(self, target: str) -> Self:
        """The same target, read from a column of another name."""

    def describe(self, mean: Mean, rows: int) -> str: ...


@dataclass
class Derivatives:
    """The derivatives of each row's loss in its raw scores, and in their shape. `hessian` is the diagonal."""

    gradient: np.ndarray
    hessian: np.ndarray
    # Under softmax, these tie each class's score to the others'.
    probabilities: np.ndarray | None = None


class Task(Protocol):
    """What is predicted. `y` has one entry for each row: 0 or 1, a class's position, or a number on the user's scale.

    Raw scores and predictions have the shape (rows,), or (rows, classes) with several classes.
    """

    name: ClassVar[TaskName]
    # The key of `loss` among the figures.
    loss_name: ClassVar[str]
    # What people call `loss` and `auc`.
    loss_title: ClassVar[str]
    ranking_title: ClassVar[str]

    @property
    def link(self) -> Link: ...

    @property
    def width(self) -> int:
        """How many raw scores a row has."""

    @property
    def objective(self) -> dict[str, Any]:
        """xgboost's parameters for the loss."""

    @property
    def outcome_names(self) -> list[str]:
        """A name for each of `outcomes`."""
        return ["target"]

    def outcomes(self, y: np.ndarray) -> list[np.ndarray]:
        """What target statistics average: whole numbers 0 and 1, or one standardised number."""

    def contrast(self, y: np.ndarray) -> np.ndarray:
        """The rows in two halves by outcome, as 0 and 1, for checks that ask only whether outcomes are alike."""

    def contrasts(self, y: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each question about the outcome that the audit asks: its name, and the answers as 0 and 1."""

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Small whole numbers, which a stratified split keeps in proportion."""

    def fitted(self, y: np.ndarray) -> np.ndarray:
        """`y` as trees are grown on it."""

    def mean(self, y: np.ndarray, weight: np.ndarray | None = None) -> Mean:
        return float(np.average(y, weights=weight))

    def predictions(self, score: np.ndarray, link: Link | None = None) -> np.ndarray:
        """Turn raw scores into predictions, by default under the task's own link."""

    def constant_score(self, mean: Mean) -> Any:
        """The raw score that predicts `mean`."""

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Each row's part of the objective."""

    def derivatives(self, y: np.ndarray, score: np.ndarray) -> Derivatives: ...

    def typical_hessian(self, mean: Mean) -> float:
        """One row's hessian under a model that predicts `mean`."""

    def row_losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Log loss or squared error, by which models are judged whatever their objective."""

    def loss(self, y: np.ndarray, prediction: np.ndarray, weight: np.ndarray | None = None) -> float:
        """Mean log loss, or the root of the mean squared error."""

    def explained(self, shares: np.ndarray, link: Link) -> np.ndarray:
        """Shares of raw scores, the baseline last, on the scale that users are shown."""

    def answers(self, labels: Any, prediction: np.ndarray, threshold: float) -> list[tuple[str, Any]]:
        """The named columns that `predict` writes, the answer last."""

    def auc(self, y: np.ndarray, score: np.ndarray) -> float: ...

    def auc_estimate(self, scored: "Scored") -> Estimate: ...

    def loss_estimate(self, scored: "Scored") -> MeanLoss:
        return scored.mean_loss(self.row_losses(scored.y, scored.prediction))

    def figures(self, scored: "Scored", base_rate: Mean, threshold: float) -> Figures:
        """The figures of metrics/auc.json. `base_rate` is the training rows' mean outcome."""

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
    # Where the model's threshold was chosen on these rows: for each, the one that the other rows would choose.
    thresholds: np.ndarray | None = None
    # Under a mixed split these rows have new entities, and those with known ones are kept apart.
    known: "Scored | None" = None
    # None if all rows weigh the same.
    weight: np.ndarray | None = None
    # For a number, shape (rows, 2): the ends of each row's prediction interval.
    interval: np.ndarray | None = None

    @classmethod
    def joined(cls, folds: list["Scored"], one_model: bool = False) -> "Scored":
        names = ["records", "y", "prediction"] + ["cluster"] * (folds[0].cluster is not None)
        arrays: Any = {name: np.concatenate([getattr(fold, name) for fold in folds]) for name in names}
        weighted, intervals = any(fold.weight is not None for fold in folds), [fold.interval for fold in folds]
        arrays["weight"] = np.concatenate([fold.weights for fold in folds]) if weighted else None
        arrays["interval"] = None if any(interval is None for interval in intervals) else np.concatenate(intervals)  # type: ignore[arg-type]
        numbers = np.zeros(len(folds), np.int8) if one_model else np.arange(len(folds), dtype=np.int8)
        known = cls.joined([fold.known for fold in folds if fold.known], one_model) if folds[0].known else None
        return replace(folds[0], fold=np.repeat(numbers, [len(fold.y) for fold in folds]), known=known, **arrays)

    def take(self, rows: np.ndarray) -> "Scored":
        return replace(
            self, **{name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        )

    def pooled(self) -> "Scored":
        """The rows of new entities and those of known ones as one set, in the file's order."""
        if self.known is None:
            return self
        whole = Scored.joined([replace(self, known=None, thresholds=None), self.known])
        whole.fold = np.append(self.fold, self.known.fold)
        return whole.take(np.argsort(whole.records, kind="stable"))

    @property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self.y)) if self.weight is None else self.weight

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weight))

    def share(self, which: np.ndarray, among: np.ndarray | bool = True) -> Share:
        return Share.of(which, self.weights * among, self.cluster)

    def mean_loss(self, losses: np.ndarray) -> MeanLoss:
        return MeanLoss.of(losses, self.weights, self.cluster)

    @property
    def auc(self) -> Estimate:
        return self.task.auc_estimate(self)

    @property
    def loss(self) -> float:
        return self.task.loss(self.y, self.prediction, self.weight)

    def ranking_and_loss(self) -> Figures:
        return with_interval("auc", self.auc) | with_interval(self.task.loss_name, self.task.loss_estimate(self))
