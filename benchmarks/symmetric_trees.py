"""CatBoost's symmetric trees on catleaf's features, as a learner that benchmarks.ingredients offers to the blend."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.features.encoder import Encoded, Inputs
from catleaf.features.encoding import Encoding
from catleaf.learners import Candidate
from catleaf.tasks import Task

LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "regression": "RMSE"}
PARAMETERS = {"learning_rate": 0.06, "rsm": 0.3, "border_count": 64, "thread_count": 1, "allow_writing_files": False}
MOST_TREES, PATIENCE = 1000, 40
# As a share of the mean, since a prediction below zero has no logarithm.
LEAST_PREDICTION = 0.01


@dataclass
class SymmetricTrees:
    """It has only what a fit and a prediction ask of a learner."""

    task: Task
    model: Any
    link = None
    supports_monotone = False
    weight_count = np.inf

    @classmethod
    def candidate(cls, encoding: Encoding, settings: Settings) -> Candidate:
        runs = [cls.grown(encoding, fold.fit, MOST_TREES, fold.valid) for fold in encoding.folds]
        valid = (Inputs(encoding.encoder, fold.valid.matrix) for fold in encoding.folds)
        scores = np.concatenate([run.score(inputs) for run, inputs in zip(runs, valid, strict=True)])
        count = round(1.1 * np.mean([run.model.tree_count_ for run in runs]))
        return Candidate(f"{count} symmetric trees", scores, lambda: cls.grown(encoding, encoding.training, count))

    @classmethod
    def grown(cls, encoding: Encoding, rows: Encoded, count: int, valid: Encoded | None = None) -> "SymmetricTrees":
        from catboost import CatBoost, Pool

        def pool(rows: Encoded) -> Pool:
            y = encoding.task.fitted(rows.y) if encoding.task.name == "regression" else rows.y
            return Pool(rows.for_trees(encoding.encoder), y, weight=rows.weight)

        model = CatBoost(PARAMETERS | {"iterations": count, "loss_function": LOSSES[encoding.task.name]})
        model.fit(pool(rows), eval_set=valid and pool(valid), early_stopping_rounds=PATIENCE, verbose=False)
        return cls(encoding.task, model)

    def score(self, inputs: Inputs) -> np.ndarray:
        raw = self.model.predict(inputs.for_trees(), "RawFormulaVal", thread_count=1)
        return np.log(np.maximum(raw, LEAST_PREDICTION)) if self.task.link == "log" else raw

    def compiled(self):
        return self.score
