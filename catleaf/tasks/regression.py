"""A number. Predictions are means on the user's scale, and raw scores lie near zero whatever its unit.

Every objective is a Tweedie deviance, whose `power` says how the variance grows with the mean: 0 is squared error, and
the others, which take the log link, are Poisson's at 1 and the gamma distribution's at 2. Each is least at the true
mean, so no prediction needs the correction that a model of log(y) would.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.tasks import Derivatives, Figures, Link, Scored, Task
from catleaf.tasks.auc import Estimate, auc_estimate
from catleaf.tasks.averages import Average, MeanLoss, in_words, with_interval
from catleaf.tasks.concordance import concordance
from catleaf.tasks.quantity import Quantity, in_unit
from catleaf.tasks.shares import stretched

POWERS = {"squared": 0.0, "poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
_STRATA = 10
LARGEST_LOG = 50
_RANKED_ROWS = 200_000


@saved("regression")
@dataclass(frozen=True)
class Regression(Task):
    # The training rows' mean and standard deviation.
    centre: float = 0.0
    scale: float = 1.0
    deviance: str = "squared"
    name = "regression"
    width = 1
    loss_name = "rmse"
    loss_title = "RMSE"
    ranking_title = "concordance"

    @classmethod
    def of(cls, mean: float, deviation: float) -> "Regression":
        """Make the task, rounding to binary fractions so that the order of summing the rows makes no difference."""
        step = 2.0 ** (math.frexp(deviation or 1)[1] - 12)
        return cls(round(mean / step) * step, round((deviation or 1) / step) * step)

    def with_deviance(self, deviance: str) -> "Regression":
        return replace(self, deviance=deviance)

    @property
    def link(self) -> Link:
        return "identity" if self.deviance == "squared" else "log"

    @property
    def objective(self) -> dict[str, Any]:
        if self.deviance in ("squared", "gamma"):
            return {"objective": "reg:gamma" if self.deviance == "gamma" else "reg:squarederror"}
        # count:poisson halves its steps. A leaf whose rows were predicted near zero would otherwise overshoot.
        return {"objective": "reg:tweedie", "tweedie_variance_power": POWERS[self.deviance], "max_delta_step": 1}

    def outcomes(self, y: np.ndarray) -> list[np.ndarray]:
        return [(y - self.centre) / self.scale]

    def contrast(self, y: np.ndarray) -> np.ndarray:
        above, from_it = y > (middle := np.median(y)), y >= middle
        return (above if above.mean() >= 1 - from_it.mean() else from_it).view(np.int8)

    def contrasts(self, y: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield "which half the target lies in", self.contrast(y)

    def strata(self, y: np.ndarray) -> np.ndarray:
        count = int(np.clip(len(y) // _STRATA, 1, _STRATA))
        return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)

    def fitted(self, y: np.ndarray) -> np.ndarray:
        return self.outcomes(y)[0] if self.link == "identity" else y / self.centre

    def predictions(self, score: np.ndarray, link: Link | None = None) -> np.ndarray:
        score = np.asarray(score, np.float64)
        if self.link == "identity":
            return self.centre + self.scale * score
        return self.centre * (score if link == "identity" else np.exp(np.minimum(score, LARGEST_LOG)))

    def constant_score(self, mean: float) -> float:
        fitted = float(self.fitted(np.array(mean)))
        return fitted if self.link == "identity" else math.log(max(fitted, 1e-9))

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Half the deviance."""
        from scipy.special import xlogy

        y, power = self.fitted(y), POWERS[self.deviance]
        if not power:
            return np.asarray(np.square(score - y) / 2)
        score = np.clip(score, -LARGEST_LOG, LARGEST_LOG)
        if power == 1:
            return np.asarray(xlogy(y, y) - y * score - y + np.exp(score))
        if power == 2:
            return np.asarray(score - np.log(y) + y * np.exp(-score) - 1)
        return np.asarray(2 * np.square(np.sqrt(y) - np.exp(score / 2)) * np.exp(-score / 2))

    def derivatives(self, y: np.ndarray, score: np.ndarray) -> Derivatives:
        y, power = self.fitted(y), POWERS[self.deviance]
        if not power:
            return Derivatives(score - y, np.ones_like(score))
        score = np.clip(score, -LARGEST_LOG, LARGEST_LOG)
        pull, push = y * np.exp((1 - power) * score), np.exp((2 - power) * score)
        return Derivatives(push - pull, (power - 1) * pull + (2 - power) * push)

    def typical_hessian(self, mean: float) -> float:
        return 1.0

    def row_losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.asarray(np.square(prediction - y))

    def loss(self, y: np.ndarray, prediction: np.ndarray, weight: np.ndarray | None = None) -> float:
        return math.sqrt(np.average(self.row_losses(y, prediction), weights=weight))

    def explained(self, shares: np.ndarray, link: Link) -> np.ndarray:
        """Put the shares in the target's unit.

        Under the log link, the way from the baseline is shared in proportion.
        """
        whole, baseline = (self.predictions(score, link) for score in (shares.sum(axis=1), shares[:, -1]))
        slope = baseline if link == "log" else self.scale if self.link == link else self.centre
        return stretched(shares, whole, baseline, slope)

    def answers(self, labels: Quantity, prediction: np.ndarray, threshold: float) -> list[tuple[str, Any]]:
        return [(labels.target, prediction)]

    def auc(self, y: np.ndarray, score: np.ndarray) -> float:
        some = np.random.RandomState(0).permutation(len(y))[:_RANKED_ROWS]
        return auc_estimate(y[some], score[some], of_fold=concordance).value

    def auc_estimate(self, scored: Scored) -> Estimate:
        return auc_estimate(scored.y, scored.prediction, scored.fold, scored.cluster, scored.weight, concordance)

    def loss_estimate(self, scored: Scored) -> MeanLoss:
        return super().loss_estimate(scored).root()

    def figures(self, scored: Scored, base_rate: float, threshold: float) -> Figures:
        y, errors = scored.y, scored.prediction - scored.y
        variance = scored.mean_loss(np.square(y - scored.mean(y)) * (np.ptp(y) > 0))
        unexplained = scored.mean_loss(np.square(errors)).over(variance)
        least, most = unexplained.interval()
        figures = scored.ranking_and_loss() | with_interval("mae", scored.mean_loss(np.abs(errors)))
        figures |= {"r2": 1 - unexplained.value, "r2_low": 1 - most, "r2_high": 1 - least}
        figures |= with_interval("bias", Average.of(errors, scored.weights, scored.cluster))
        if scored.interval is not None:
            low, high = scored.interval.T
            figures |= with_interval("coverage", scored.share((low <= y) & (y <= high)))
            figures["interval_width"] = scored.mean(high - low)
        return figures | {"rows": len(y)}

    def headline(self, figures: Figures) -> str:
        errors = f"RMSE {in_words(figures, 'rmse', in_unit)}, MAE {in_unit(figures['mae'])}"
        ranking = f"R2 {figures['r2']:.4f}, concordance {figures['auc']:.4f}"
        return f"{errors}, {'one value only' if math.isnan(figures['auc']) else ranking} on {figures['rows']:,} rows"
