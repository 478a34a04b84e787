"""Growing boosted trees, forests and single trees."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from catleaf.core.console import progress
from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Boosting, Train
from catleaf.core.threads import stop_if_unwanted, thread_count
from catleaf.tasks import Link, Task
from catleaf.trees.additive import AdditiveTrees
from catleaf.trees.ensemble import Ensemble

# scikit-learn's boosting takes no NaN, so missing values go below every prepared number.
_BELOW_ALL = -2e30
_FEW_ROWS = 200


def boost(
    features: Any, y: np.ndarray, weight: np.ndarray, gb: Boosting, task: Task, monotone: Sequence[int] = ()
) -> Ensemble:
    if gb.engine == "sklearn" and any(monotone):
        raise CatleafError("gb.engine=sklearn cannot keep a column increasing or decreasing. Use xgboost.")
    if gb.tree_method == "exact" and any(monotone):
        raise CatleafError("gb.tree_method=exact cannot keep a column increasing or decreasing. Use hist.")
    if gb.engine == "sklearn":
        return _boost_with_sklearn(features, y, weight, gb, task)
    parameters = boosting_parameters(gb, task) | constraints(monotone)
    return Ensemble.of(run_xgboost(parameters, features, task.fitted(y), weight, gb.n_estimators), link_of(gb, task))


def constraints(monotone: Sequence[int]) -> dict[str, Any]:
    return {"monotone_constraints": tuple(monotone)} if any(monotone) else {}


def describe_boosting(gb: Boosting) -> str:
    limits = [f"{name} {value}" for name in ("max_leaves", "max_depth") if (value := getattr(gb, name))]
    return f"{gb.n_estimators} {gb.engine} trees ({', '.join(limits)}, learning_rate {gb.learning_rate})"


def link_of(gb: Boosting, task: Task) -> Link:
    return "identity" if gb.objective == "squared" else task.link


def boosting_parameters(gb: Boosting, task: Task) -> dict[str, Any]:
    same = {"tree_method", "learning_rate", "subsample", "min_child_weight", "reg_lambda", "max_bin", "device", "seed"}
    return gb.model_dump(include=same) | {
        **({"objective": "reg:squarederror"} if gb.objective == "squared" else task.objective),
        "grow_policy": "lossguide" if gb.max_leaves else "depthwise",
        "max_leaves": gb.max_leaves or 0,
        "max_depth": gb.max_depth or 0,
        "colsample_bytree": gb.colsample,
    }


def plain_tree_parameters(max_depth: int) -> dict[str, Any]:
    """Parameters that make one round scikit-learn's decision tree: squared error on 0 and 1 gives Gini's splits."""
    return {"max_depth": max_depth, "learning_rate": 1, "reg_lambda": 0, "min_child_weight": 1e-6}


def run_xgboost(parameters: dict[str, Any], features: Any, y: np.ndarray, weight: np.ndarray, rounds: int) -> Any:
    """Train a booster. `y` is on the scale of `Task.fitted`."""
    booster, matrix = start_booster(parameters, features, y, weight)
    for step in progress(range(rounds), "boosting", unit="tree"):
        stop_if_unwanted()
        booster.update(matrix, step)
    return booster


def start_booster(parameters: dict[str, Any], features: Any, y: np.ndarray, weight: np.ndarray) -> tuple[Any, Any]:
    """Return a booster and its binned rows. `features` is a matrix, or else a function that bins them from files."""
    import xgboost

    parameters = {"nthread": thread_count(), **parameters}
    if parameters.pop("merge_copies", False) and len(y) <= _FEW_ROWS:
        # xgboost rounds weight times gradient to float32, so a weight of 3 would differ a little from three copies.
        rows, copy_of = np.unique(np.column_stack([features, y]), axis=0, return_inverse=True)
        features, y, weight = rows[:, :-1], rows[:, -1], np.bincount(copy_of.ravel(), weight)
    weights = None if (weight == 1).all() else weight
    matrix: xgboost.DMatrix
    binned = {"max_bin": parameters.get("max_bin", 256), "nthread": parameters["nthread"]}
    in_bins = features if callable(features) else partial(xgboost.QuantileDMatrix, features)
    if parameters.pop("bins_by_outcome", False):
        # xgboost's bins hold equal weight, so with the outcomes weighted alike, half go to where the rare one lies.
        matrix = in_bins(y, weight=1 / np.bincount(y)[y] * len(y), **binned)
        matrix.set_weight(weight)
    elif parameters.get("tree_method") == "exact":
        matrix = xgboost.DMatrix(features, y, weight=weights, nthread=parameters["nthread"])
    else:
        matrix = in_bins(y, weight=weights, **binned)
    device = parameters.get("device", "cpu")
    if device != "cpu":
        _require_device(device)
    return xgboost.Booster(parameters, [matrix]), matrix


def _require_device(device: str) -> None:
    """Refuse a GPU that is not there, where xgboost would fall back to the CPU with only a warning."""
    import xgboost

    try:
        with xgboost.config_context(verbosity=0):
            probe = xgboost.train({"device": device}, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
        found = json.loads(probe.save_config())["learner"]["generic_param"]["device"] != "cpu"
    except xgboost.core.XGBoostError:
        found = False
    if not found:
        raise CatleafError(f"gb.device is {device!r}, but xgboost finds no usable GPU. Set it to 'cpu'.")


def _boost_with_sklearn(features: Any, y: np.ndarray, weight: np.ndarray, gb: Boosting, task: Task) -> Ensemble:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    dense = isinstance(features, np.ndarray)
    if task.name == "multiclass" and not 2 < len(np.unique(y)) == task.width:
        raise CatleafError("gb.engine=sklearn needs three classes or more, and each in every fold. Use xgboost.")
    model = (GradientBoostingRegressor if task.name == "regression" else GradientBoostingClassifier)(
        n_estimators=gb.n_estimators,
        max_leaf_nodes=gb.max_leaves,
        max_depth=gb.max_depth,
        learning_rate=gb.learning_rate,
        subsample=gb.subsample,
        max_features=gb.colsample,
        random_state=gb.seed,
    )
    with progress(None, "boosting", total=gb.n_estimators, unit="tree") as bar:
        filled = np.nan_to_num(features, nan=_BELOW_ALL) if dense else features
        model.fit(filled, task.fitted(y), sample_weight=weight, monitor=lambda *_: bar.update() and False)
    trees = [
        AdditiveTrees.from_sklearn(tree, gb.learning_rate * tree.value[:, 0, 0], _BELOW_ALL if dense else 0)
        for tree in (estimator.tree_ for estimator in model.estimators_.ravel())
    ]
    intercept = task.constant_score(task.mean(y, weight))
    return Ensemble.from_trees(AdditiveTrees.joined(trees), intercept, features.shape[1], task.link)


def grow_forest(
    features: Any, y: np.ndarray, weight: np.ndarray, train: Train, task: Task, monotone: Sequence[int] = ()
) -> Ensemble:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    kind = RandomForestRegressor if task.name == "regression" else RandomForestClassifier
    forest = kind(train.n_estimators, max_depth=train.max_depth, random_state=train.seed, n_jobs=thread_count())
    return _averaged(forest, features, y, None if (weight == 1).all() else weight, task, monotone)


def grow_tree(
    features: Any, y: np.ndarray, weight: np.ndarray, train: Train, task: Task, monotone: Sequence[int] = ()
) -> Ensemble:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if task.name == "regression" else DecisionTreeClassifier
    return _averaged(kind(max_depth=train.max_depth, random_state=train.seed), features, y, weight, task, monotone)


def _averaged(
    model: Any, features: Any, y: np.ndarray, weight: np.ndarray | None, task: Task, monotone: Sequence[int]
) -> Ensemble:
    """Fit scikit-learn's forest or tree, and convert it.

    A tree of several classes becomes one tree for each, all of the same shape.
    """
    # To xgboost, an entry absent from a sparse matrix is missing; to scikit-learn it is zero.
    missing_as: float | None = None if isinstance(features, np.ndarray) else 0
    if any(monotone):
        # Under constraints, scikit-learn's trees take no NaN.
        features, missing_as = np.nan_to_num(features, nan=_BELOW_ALL), _BELOW_ALL
        model.set_params(monotonic_cst=list(monotone))
    model.fit(features, task.fitted(y), sample_weight=weight)
    fitted, present, trees = getattr(model, "estimators_", [model]), np.unique(y), []
    for estimator in fitted:
        values = estimator.tree_.value[:, 0] / len(fitted)
        if task.name != "regression":
            values = values @ np.eye(max(task.width, 2))[present]
        trees += [AdditiveTrees.from_sklearn(estimator.tree_, column, missing_as) for column in values.T[-task.width :]]
    return Ensemble.from_trees(AdditiveTrees.joined(trees), np.zeros(task.width), features.shape[1], "identity")
