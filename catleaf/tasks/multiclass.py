"""Several classes: y is a class's position, a row has a raw score for each, and softmax makes them probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from catleaf.core.errors import quote
from catleaf.core.saved.records import saved
from catleaf.tasks import Derivatives, Figures, Link, Scored
from catleaf.tasks.auc import Estimate, auc
from catleaf.tasks.averages import with_interval
from catleaf.tasks.binary import BINARY
from catleaf.tasks.classes import Classes
from catleaf.tasks.classification import Classification

# Each key has a rate for each of this many classes, the commonest.
MAX_FOLLOWED = 32
RAREST_SHARE = 1e-6


@saved("multiclass")
@dataclass(frozen=True)
class Multiclass(Classification):
    classes: list[str]
    # Positions among the classes, the commonest first.
    followed: list[int]
    name = "multiclass"
    link: ClassVar[Link] = "softmax"

    @classmethod
    def of(cls, classes: list[str], counts: np.ndarray) -> "Multiclass":
        return cls(classes, np.argsort(-counts, kind="stable")[:MAX_FOLLOWED].tolist())

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "multi:softprob", "num_class": self.width}

    @property
    def outcome_names(self) -> list[str]:
        return [f"target {self.classes[at]}" for at in sorted(self.followed)]

    def outcomes(self, y: np.ndarray) -> list[np.ndarray]:
        return [(y == at).view(np.int8) for at in sorted(self.followed)]

    def contrast(self, y: np.ndarray) -> np.ndarray:
        """The first, fourth, fifth, eighth... commonest classes against the others, which comes out nearly even."""
        return np.isin(y, [at for rank, at in enumerate(self.followed) if rank % 4 in (0, 3)]).view(np.int8)

    def contrasts(self, y: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each class against the rest, the commonest first."""
        for at in np.argsort(-np.bincount(y, minlength=self.width), kind="stable"):
            yield f"the class {quote(self.classes[at])}", (y == at).view(np.int8)

    def mean(self, y: np.ndarray, weight: np.ndarray | None = None) -> list[float]:
        sums = np.bincount(y, weight, self.width)
        return list((sums / sums.sum()).tolist())

    def predictions(self, score: np.ndarray, link: Link | None = None) -> np.ndarray:
        score = np.asarray(score, np.float64).reshape(-1, self.width)
        odds = np.maximum(score, RAREST_SHARE) if link == "identity" else np.exp(score - score.max(axis=1)[:, None])
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def constant_score(self, mean: list[float]) -> np.ndarray:
        return np.asarray(np.log(np.maximum(mean, RAREST_SHARE)))

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        shifted = score - score.max(axis=1, keepdims=True)
        return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - self.chance_of(y, shifted))

    def derivatives(self, y: np.ndarray, score: np.ndarray) -> Derivatives:
        probabilities = self.predictions(score)
        gradient = probabilities - (y[:, None] == np.arange(self.width))
        return Derivatives(gradient, probabilities * (1 - probabilities), probabilities)

    def typical_hessian(self, mean: list[float]) -> float:
        return float(np.mean([share * (1 - share) for share in mean]))

    def chance_of(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.asarray(prediction[np.arange(len(y)), y])

    def explained(self, shares: np.ndarray, link: Link) -> np.ndarray:
        """Centre the shares over the classes, so that what speaks against the others counts for a class."""
        return shares if link == "identity" else shares - shares.mean(axis=1, keepdims=True)

    def answers(self, labels: Classes, prediction: np.ndarray, threshold: float) -> list[tuple[str, Any]]:
        each = [(f"probability_{name}", prediction[:, at]) for at, name in enumerate(self.classes)]
        return [*each, (labels.target, np.array(self.classes, object).take(prediction.argmax(axis=1)))]

    def auc(self, y: np.ndarray, score: np.ndarray) -> float:
        each = [auc((y == at).view(np.int8), score[:, at]) for at in np.unique(y)]
        return float(np.mean(each))

    def auc_estimate(self, scored: Scored) -> Estimate:
        """The mean of each class against the rest, over the classes that these rows have."""
        each = [against_the_rest(scored, at).auc for at in np.unique(scored.y)]
        return Estimate.mean([estimate for estimate in each if not np.isnan(estimate.value)] or each)

    def figures(self, scored: Scored, base_rate: list[float], threshold: float) -> Figures:
        y, figures, right = scored.y, scored.ranking_and_loss(), scored.prediction.argmax(axis=1) == scored.y
        return figures | {
            "ne": figures["log_loss"] / float(-np.dot(base_rate, self.constant_score(base_rate))),
            "constant_log_loss": self.loss(y, np.tile(base_rate, (len(y), 1)), scored.weight),
            **with_interval("accuracy", scored.share(right)),
            "balanced_accuracy": float(np.mean([scored.share(right, y == at).value for at in np.unique(y)])),
            "rows": len(y),
        }


def against_the_rest(scored: Scored, at: int) -> Scored:
    return replace(scored, task=BINARY, y=(scored.y == at).view(np.int8), prediction=scored.prediction[:, at])
