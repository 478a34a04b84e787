"""A small booster, by which features are chosen."""

from functools import cached_property

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.core.threads import side_by_side
from catleaf.features.blocks import Block
from catleaf.features.encoder import Encoded, Encoder, Inputs
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.tasks import Task
from catleaf.trees.grow import run_xgboost
from catleaf.validation.split import Fold

# Its own statistics must not leak, whichever scheme the user has asked for.
_SAFE = {"scheme": "kfold", "folds": 5}
_USUAL_HESSIAN = 0.2
_SCREENED_CLASSES = 3
_GAIN_ROWS = 10_000
_SAMPLE_ROWS = 400_000


class QuickModel:
    def __init__(self, blocks: list[Block], examples: Examples, settings: Settings) -> None:
        self.encoder, encoded = Encoder("auto", blocks).fit(examples, Settings.model_validate({"loo": _SAFE}))
        self.task, self.matrix = examples.task, encoded.for_trees(self.encoder)
        hessian = self.task.typical_hessian(examples.base_rate)
        parameters = {
            **self.task.objective,
            "learning_rate": 0.3,
            "max_depth": 4,
            "max_bin": 64,
            "min_child_weight": max(1.0, examples.weight.sum() * hessian / 400),
            "reg_lambda": 5,
            "seed": settings.auto.seed,
        }
        rounds = int(np.clip(len(examples) * hessian / 80, 12, 40))
        self.booster = run_xgboost(parameters, self.matrix, self.task.fitted(examples.y), examples.weight, rounds)

    def features(self, rows: Rows) -> np.ndarray:
        return np.asarray(Inputs(self.encoder, self.encoder.transform(rows)).for_trees())

    def score(self, features: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.inplace_predict(features, predict_type="margin"), np.float64)

    def predictions(self, features: np.ndarray) -> np.ndarray:
        return self.task.predictions(self.score(features))

    def residuals(self, examples: Examples, share_of_trees: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The weighted residuals and Hessians of the rows that it was fitted on, each of shape (scores, rows).

        A residual's variance is its Hessian, as it is by nature for a class. Of many classes, the least certain count.
        """
        first = self.booster[: round(share_of_trees * self.booster.num_boosted_rounds())]
        derivatives = self.task.derivatives(
            examples.y, first.inplace_predict(self.matrix, predict_type="margin").astype(float)
        )
        residual, hessian = (
            np.atleast_2d(values.T) * examples.weight for values in (-derivatives.gradient, derivatives.hessian)
        )
        if self.task.name == "regression":
            # As much as a row with two outcomes has, so that the screens' constants mean the same.
            total = _USUAL_HESSIAN * examples.weight.sum()
            stretch = np.sqrt(total / (-residual @ derivatives.gradient + 1e-300))
            return residual * stretch, hessian * total / hessian.sum()
        kept = np.argsort(-hessian.sum(axis=1), kind="stable")[:_SCREENED_CLASSES]
        return residual[kept], hessian[kept]

    def use_of(self, feature: Feature) -> float:
        """What the splits on all features of its columns gain."""
        return sum(self._use_of_columns.get(name, 0) for name in feature.sources)

    def used_features(self, feature: Feature) -> list[int]:
        """The features that the trees split on, and that are made from just its columns."""
        return [at for at in self._gains if self.encoder.features[at].sources == feature.sources]

    @cached_property
    def _gains(self) -> dict[int, float]:
        return {int(name[1:]): gain for name, gain in self.booster.get_score(importance_type="total_gain").items()}

    @cached_property
    def _use_of_columns(self) -> dict[str, float]:
        use: dict[str, float] = {}
        for at, gain in self._gains.items():
            for source in self.encoder.features[at].sources:
                use[source] = use.get(source, 0) + gain
        return use


def sample_to_choose_on(examples: Examples, settings: Settings) -> Examples:
    order = np.random.RandomState(settings.auto.seed).permutation(len(examples))
    return examples.take(np.sort(order[:_SAMPLE_ROWS])).originals


def validation_loss(blocks: list[Block], examples: Examples, folds: list[Fold], settings: Settings) -> float:
    def loss(fold: Fold) -> float:
        fit, valid = map(examples.take, fold)
        model = QuickModel(blocks, fit, settings)
        return examples.task.loss(valid.y, model.predictions(model.features(valid.rows)), valid.weight)

    return float(np.mean(list(side_by_side(loss, folds, examples.shape))))


def gains_of_features(task: Task, features: np.ndarray, rows: Encoded) -> np.ndarray:
    """What each feature's splits gain in a few small trees, among which a strong feature cannot hide its likes."""
    some = slice(None, None, len(features) // _GAIN_ROWS + 1)
    parameters = {**task.objective, "learning_rate": 0.3, "max_depth": 4, "max_bin": 32, "colsample_bynode": 0.5}
    weight = rows.weight[some] / rows.weight.mean()
    booster = run_xgboost(
        parameters, features[some], task.fitted(rows.y[some]), weight, int(np.clip(45 // task.width, 4, 15))
    )
    gains = booster.get_score(importance_type="total_gain")
    return np.array([gains.get(f"f{at}", 0.0) for at in range(features.shape[1])])
