"""Two outcomes: y is 0 or 1, a raw score is log odds, and a prediction is the probability of a 1."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.tasks import Derivatives, Figures, Link, Scored
from catleaf.tasks.auc import Estimate, above_each_score, auc, auc_estimate
from catleaf.tasks.averages import with_interval
from catleaf.tasks.classification import Classification
from catleaf.tasks.labels import Labels

MARGIN = 1e-6


@saved("binary")
@dataclass(frozen=True)
class Binary(Classification):
    name = "binary"
    link: ClassVar[Link] = "logit"
    width = 1
    auc = staticmethod(auc)

    @property
    def objective(self) -> dict[str, Any]:
        return {"objective": "binary:logistic"}

    def outcomes(self, y: np.ndarray) -> list[np.ndarray]:
        return [y]

    def contrast(self, y: np.ndarray) -> np.ndarray:
        return y

    def contrasts(self, y: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield "the label", y

    def predictions(self, score: np.ndarray, link: Link | None = None) -> np.ndarray:
        score = np.asarray(score, np.float64)
        if link != "identity":
            return np.asarray(1 / (1 + np.exp(np.minimum(-score, 700))))
        # Squared-error scores stray beyond 0 and 1. Squeezed into a thin margin, not clipped, they keep their order.
        inside = np.clip(score, MARGIN, 1 - MARGIN)
        return np.asarray(inside + MARGIN * np.tanh(score - inside))

    def constant_score(self, mean: float) -> float:
        rate = min(max(mean, 1e-9), 1 - 1e-9)
        return float(np.log(rate / (1 - rate)))

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score))) - y * score)

    def derivatives(self, y: np.ndarray, score: np.ndarray) -> Derivatives:
        probability = self.predictions(score)
        return Derivatives(probability - y, probability * (1 - probability))

    def typical_hessian(self, mean: float) -> float:
        return mean * (1 - mean)

    def chance_of(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.where(y == 1, prediction, 1 - prediction)

    def explained(self, shares: np.ndarray, link: Link) -> np.ndarray:
        return shares

    def answers(self, labels: Labels, prediction: np.ndarray, threshold: float) -> list[tuple[str, Any]]:
        return [("probability", prediction), (labels.target, labels.name(prediction > threshold))]

    def auc_estimate(self, scored: Scored) -> Estimate:
        return auc_estimate(scored.y, scored.prediction, scored.fold, scored.cluster, scored.weight)

    def figures(self, scored: Scored, base_rate: float, threshold: float) -> Figures:
        y, probability, figures = scored.y, scored.prediction, scored.ranking_and_loss()
        entropy = -(base_rate * math.log(base_rate) + (1 - base_rate) * math.log1p(-base_rate))
        # The best of many cuts flatters the rows that chose it.
        unbiased = threshold if scored.thresholds is None else scored.thresholds
        return figures | {
            "ne": figures["log_loss"] / entropy,
            "constant_log_loss": self.loss(y, np.full(len(y), base_rate), scored.weight),
            **with_interval("calibration", scored.mean_loss(probability).over(scored.mean_loss(y))),
            "average_precision": _average_precision(scored),
            "brier": scored.mean(np.square(probability - y)),
            "accuracy": scored.mean((probability > unbiased) == y),
            "threshold": threshold,
            "rows": len(y),
        }


def _average_precision(scored: Scored) -> float:
    _, hits, alarms = above_each_score(scored.y, scored.prediction, scored.weights)
    return float((np.diff(hits, prepend=0) * hits / (hits + alarms)).sum() / hits[-1]) if hits[-1] else math.nan


BINARY = Binary()
