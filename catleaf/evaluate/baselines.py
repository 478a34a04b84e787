"""Simple models on the same rows, so that a figure has something to be compared with."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from catleaf.core.console import progress, quiet
from catleaf.core.settings.sections import Encode, Settings, Train
from catleaf.evaluate.recent_means import recent_mean
from catleaf.features.blocks.history import Past
from catleaf.features.encoder import Encoder
from catleaf.features.encoding import encode
from catleaf.features.methods import plain_encoder, usable_columns
from catleaf.learners.xgboost import Trees
from catleaf.model.blend import LEARNERS, Blend
from catleaf.model.fitted import Model, scored_rows
from catleaf.prepare.rows import Examples
from catleaf.tasks import Figures, Scored, Task
from catleaf.tasks.quantity import in_unit
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.grow import boost, plain_tree_parameters, run_xgboost
from catleaf.validation.split import divided, folds

# Pairs of rows to fit and rows to score: one held-out set, or several folds.
Rounds = list[tuple[Examples, Examples]]
Baseline = Callable[[Examples, Examples], Scored]
BothScored = tuple[Scored, Scored | None]
_TREE_DEPTH = 8
_TREE_FOLDS = 5


def fixed_baselines(rounds: Rounds) -> Figures:
    """The figures of the baselines that no model parameter touches."""
    training = rounds[0][0]
    if not usable_columns(training):
        return recent_means(rounds)
    tree = _of_trees(_one_tree)
    models: dict[str, Baseline] = {"tree": tree, "logistic": _linear, "xgboost": _of_trees(_plain_xgboost)}
    figures = {name: _figures(models[name], rounds) for name in progress(models, "baselines")}
    inner = [divided(training, fold) for fold in folds(training, _TREE_FOLDS, 0)]
    figures["tree"]["cv_auc"] = _figures(tree, inner)["auc"] if inner else None
    return figures | recent_means(rounds)


def recent_means(rounds: Rounds) -> Figures:
    """The figures of the baselines that only a log has."""
    if any(fit.split_by != "time" or held_out.rows.time is None for fit, held_out in rounds):
        return {}
    forms = {"recent_mean": False, "seasonal_mean": True}
    return {name: _figures(partial(recent_mean, seasonal=seasonal), rounds) for name, seasonal in forms.items()}


def trees_alone(rounds: Rounds, settings: Settings, task: Task) -> Figures:
    """The `gb` trees on the prepared columns. `task` is the model's, which for a number has the chosen objective."""
    if not usable_columns(rounds[0][0]):
        return {}
    rounds = [(replace(fit, task=task), held_out) for fit, held_out in rounds]
    return {"trees": _figures(_of_trees(partial(boost, gb=settings.gb)), rounds)}


def scored_with_trees(held_out: Examples, model: Model) -> BothScored:
    """The rows as the model scores them and, under the leaf method, as its trees alone do."""
    trees = model.encoder.trees
    return model.scored(held_out), _scored_by(held_out, model.encoder, trees, model.task) if trees else None


def _scored_by(held_out: Examples, encoder: Encoder, trees: Ensemble, task: Task) -> Scored:
    return scored_rows(encoder, Blend.of(task, Trees([trees]), ""), held_out)


def _linear(fit: Examples, held_out: Examples) -> Scored:
    settings = Settings(encode=Encode(method="none"), train=Train(model="logistic"))
    with quiet():
        encoding = encode(fit, settings)
        blend = Blend.of(encoding.task, *LEARNERS["logistic"].fit(encoding, settings))
    return scored_rows(encoding.encoder, blend, held_out)


def _figures(baseline: Baseline, rounds: Rounds) -> Figures:
    return baseline_figures(Scored.joined([baseline(fit, held_out) for fit, held_out in rounds]))


def baseline_figures(scored: Scored) -> Figures:
    return {"auc": scored.auc.value, scored.task.loss_name: scored.loss}


def baselines_in_words(figures: Figures) -> str:
    if any("rmse" in figure for figure in figures.values()):
        return "held-out RMSE: " + ", ".join(f"{name} {in_unit(figure['rmse'])}" for name, figure in figures.items())
    return "held-out AUC: " + ", ".join(f"{name} {figure['auc']:.4f}" for name, figure in figures.items())


def _of_trees(grow: Callable[..., Ensemble]) -> Baseline:
    def baseline(fit: Examples, held_out: Examples) -> Scored:
        plain = plain_encoder(fit)
        encoder, rows = replace(plain, blocks=[*plain.blocks, Past(fit.rows.history_features)]).fit(fit, Settings())
        return _scored_by(held_out, encoder, grow(rows.matrix, rows.y, rows.weight, task=fit.task), fit.task)

    return baseline


def _one_tree(features: np.ndarray, y: np.ndarray, weight: np.ndarray, task: Task) -> Ensemble:
    """Grow one decision tree by xgboost, since importing scikit-learn takes longer than all the baselines do."""
    exact = plain_tree_parameters(_TREE_DEPTH) | {"tree_method": "exact"}
    wanted = np.eye(task.width)[y] if task.width > 1 else task.fitted(y)
    return Ensemble.of(run_xgboost(exact, features, wanted, weight, 1), "identity")


def _plain_xgboost(features: np.ndarray, y: np.ndarray, weight: np.ndarray, task: Task) -> Ensemble:
    return Ensemble.of(run_xgboost(task.objective, features, task.fitted(y), weight, 100), task.link)
