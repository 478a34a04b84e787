"""The figures of metrics/auc.json."""

import math
from typing import Any

import numpy as np

from catleaf.model.fit import Scored
from catleaf.tasks.auc import Estimate, above_each_score, auc_estimate
from catleaf.tasks.loss import log_loss


def average_precision(y: np.ndarray, probability: np.ndarray) -> float:
    _, hits, alarms = above_each_score(y, probability)
    return float((np.diff(hits, prepend=0) * hits / (hits + alarms)).sum() / hits[-1]) if hits[-1] else math.nan


def scored_auc(scored: Scored) -> Estimate:
    return auc_estimate(scored.y, scored.probability, scored.fold, scored.cluster)


def ranking_and_loss(scored: Scored) -> dict[str, Any]:
    estimate = scored_auc(scored)
    low, high = estimate.interval()
    return {
        "auc": estimate.value,
        "auc_low": low,
        "auc_high": high,
        "log_loss": log_loss(scored.y, scored.probability),
    }


def metrics(scored: Scored, base_rate: float, threshold: float) -> dict[str, Any]:
    """`base_rate` is that of the training rows, as normalized entropy is defined."""
    y, probability = scored.y, scored.probability
    figures = ranking_and_loss(scored)
    entropy = -(base_rate * math.log(base_rate) + (1 - base_rate) * math.log1p(-base_rate))
    return figures | {
        "ne": figures["log_loss"] / entropy,
        "calibration": float(probability.sum() / y.sum()) if y.any() else math.nan,
        "average_precision": average_precision(y, probability),
        "brier": float(np.square(probability - y).mean()),
        "accuracy": float(((probability > threshold) == y).mean()),
        "threshold": threshold,
        "rows": len(y),
    }


def headline(figures: dict[str, Any]) -> str:
    if math.isnan(figures["auc"]):
        ranking = "no AUC (one outcome only)"
    elif math.isnan(figures["auc_low"]):
        ranking = f"AUC {figures['auc']:.4f}"
    else:
        ranking = f"AUC {figures['auc']:.4f} (95%: {figures['auc_low']:.4f} to {figures['auc_high']:.4f})"
    return ranking + ", log loss {log_loss:.4f}, accuracy {accuracy:.4f} on {rows:,} rows".format(**figures)
