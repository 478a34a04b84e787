"""A random forest."""

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.features.encoding import Encoding
from catleaf.learners.xgboost import Trees
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import grow_forest


class RandomForest(Trees):
    squared_error_only = True

    @staticmethod
    def grow(features: np.ndarray, encoding: Encoding, settings: Settings) -> Ensemble:
        rows = encoding.training
        return grow_forest(features, rows.y, rows.weight, settings.train, encoding.task, encoding.encoder.monotone)

    @staticmethod
    def describe(settings: Settings) -> str:
        train = settings.train
        return f"random forest of {train.n_estimators} trees (max_depth {train.max_depth}, seed {train.seed})"
