"""Simple models on the same rows, so that a figure has something to be compared with."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from catleaf.evaluate.metrics import scored_auc
from catleaf.features.encoder import Encoder
from catleaf.features.encoding import encode
from catleaf.features.keys import plain_layout
from catleaf.model.blend import Predictor
from catleaf.model.fit import Scored
from catleaf.model.fitted import probabilities
from catleaf.model.train import train
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.split import folds
from catleaf.runtime.console import progress, quiet
from catleaf.settings.sections import Encode, Settings, Train
from catleaf.tasks.loss import log_loss
from catleaf.trees.ensemble import Ensemble, to_probability
from catleaf.trees.grow import boost, plain_tree_parameters, run_xgboost

# Pairs of rows to fit and rows to score: one held-out set, or several folds.
Rounds = list[tuple[Examples, Examples]]
Baseline = Callable[[Examples, Rows], np.ndarray]
_TREE_DEPTH = 8
_TREE_FOLDS = 5


def fixed_baselines(rounds: Rounds) -> dict[str, dict[str, Any]]:
    """Those that no model parameter touches."""
    training = rounds[0][0]
    if not plain_layout(training.rows).plain:
        return {}
    tree = _of_trees(_one_tree)
    models = {"tree": tree, "logistic": _logistic, "xgboost": _of_trees(_plain_xgboost)}
    figures = {name: _figures(models[name], rounds) for name in progress(models, "baselines")}
    inner = [(training.take(fit), training.take(valid)) for fit, valid in folds(training, _TREE_FOLDS, 0)]
    figures["tree"]["cv_auc"] = _figures(tree, inner)["auc"] if inner else None
    return figures


def trees_alone(rounds: Rounds, settings: Settings, fitted: Encoder | None = None) -> dict[str, dict[str, Any]]:
    """The `gb` trees on the prepared columns. Under the leaf method, `fitted` already has them."""
    if fitted and fitted.trees:
        alone = Predictor("", [fitted.trees])
        return {"trees": _figures(lambda _, rows: probabilities(fitted, alone, rows), rounds)}
    if not plain_layout(rounds[0][0].rows).plain:
        return {}
    return {"trees": _figures(_of_trees(partial(boost, gb=settings.gb)), rounds)}


def _figures(baseline: Baseline, rounds: Rounds) -> dict[str, Any]:
    return baseline_figures(Scored.joined([Scored.of(held, baseline(fit, held.rows)) for fit, held in rounds]))


def baseline_figures(scored: Scored) -> dict[str, Any]:
    return {"auc": scored_auc(scored).value, "log_loss": log_loss(scored.y, scored.probability)}


def _of_trees(grow: Callable[..., Ensemble]) -> Baseline:
    def baseline(fit: Examples, rows: Rows) -> np.ndarray:
        encoder, matrix = Encoder.fit("none", plain_layout(fit.rows), fit, Settings().loo)
        trees = grow(matrix, fit.y, fit.weight)
        return to_probability(trees.score(encoder.transform(rows)), trees.link)

    return baseline


def _one_tree(features: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Ensemble:
    """By xgboost, since importing scikit-learn takes longer than all the baselines do."""
    exact = plain_tree_parameters(_TREE_DEPTH) | {"tree_method": "exact"}
    return Ensemble.of(run_xgboost(exact, features, y, weight, 1), "identity")


def _plain_xgboost(features: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Ensemble:
    return Ensemble.of(run_xgboost({"objective": "binary:logistic"}, features, y, weight, 100), "logit")


def _logistic(fit: Examples, rows: Rows) -> np.ndarray:
    settings = Settings(encode=Encode(method="none"), train=Train(model="logistic"))
    with quiet():
        encoding = encode(fit, settings)
        return probabilities(encoding.encoder, train(fit, encoding, settings), rows)
