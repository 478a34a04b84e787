"""Refreshing models of several classes and of numbers."""

import copy
import warnings

import numpy as np
import pytest

from catleaf import CatleafWarning, load, save
from catleaf.core.threads import compiled
from catleaf.model import online
from catleaf.tasks.multiclass import Multiclass
from catleaf.tasks.regression import POWERS, Regression
from tests.helpers import outcomes_xy
from tests.tasks.test_tasks import TARGETS, estimator


def drifted(target, rows, seed):
    X, y = outcomes_xy(target, rows, seed)
    changed = {"queue": lambda: "sales", "margin": lambda: y + 300, "price": lambda: y * 2}[target]()
    return X, y.mask(X.plan == "pro", changed)


def loss(model, X, y):
    inner = model._model
    return inner.task.loss(
        y if y.dtype == float else y.map(inner.task.classes.index), inner.predictions(model._rows(X))
    )


@pytest.mark.parametrize("task", [Multiclass(list("abc"), [0, 1, 2]), *(Regression(1, 1, name) for name in POWERS)])
def test_the_online_steps_follow_the_tasks_own_gradient(task):
    random, width = np.random.RandomState(0), task.width
    leaves = 2 * np.arange(width)[:, None] + random.randint(2, size=(60, width, 1))
    y, z = random.randint(3, size=60) if width > 1 else random.gamma(4, 0.25, 60), random.randn(60, width) / 3
    weights, sums = np.zeros(2 * width), np.full(2 * width, 900.0)
    for reached, label, score in zip(leaves[..., 0], y, z, strict=True):
        gradient = task.derivatives(np.array([label]), (score + weights[reached])[None]).gradient[0]
        sums[reached] += gradient**2
        weights[reached] -= 0.1 / (1 + sums[reached] ** 0.5) * gradient
    for descend in online._descend, compiled(online._descend):
        change, lag, squares = np.zeros(2 * width), np.zeros(2 * width), np.full(2 * width, 900.0)
        power = -1.0 if width > 1 else POWERS[task.deviance]
        descend(leaves, z, task.fitted(y * 1.0), np.ones(60), change, lag, squares, 0, 0.1, power)
        np.testing.assert_allclose([change, squares], [weights, sums])


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
@pytest.mark.parametrize("target", TARGETS)
def test_an_update_follows_a_drift_and_costs_little_without_one(target, method):
    frozen = estimator(target, method, "xgboost") if method == "loo" else estimator(target, method)
    for source, most in (drifted, 0.97), (outcomes_xy, 1.02):
        moved, later = copy.deepcopy(frozen).partial_fit(*source(target, 600, 1), force=True), source(target, 1500, 2)
        assert loss(moved, *later) < most * loss(frozen, *later)


@pytest.mark.parametrize("target", ["margin", "price"])
def test_no_rate_makes_a_number_run_away(target):
    X, y = outcomes_xy(target, 300, 1)
    model = copy.deepcopy(estimator(target, "leaf"))
    # As a model of an earlier release, which takes every label as it is written.
    model._model.preparation.labels.usual = None
    model.partial_fit(X, y.mask(y.index == 5, 1e9), rate=10, force=True)
    assert np.abs(model.predict(X)).max() < 1e9


@pytest.mark.parametrize("noisier", [0, 400])
def test_intervals_stay_calibrated_through_an_update(cli, noisier):
    def rows(count, seed):
        X, y = outcomes_xy("margin", count, seed)
        return X, y + noisier * np.random.RandomState(seed).randn(count)

    (X, y), (later, truth) = rows(1600, 1), rows(3000, 2)
    X.assign(margin=y).to_csv("more.csv", index=False)
    save(estimator("margin", "leaf"), "m")
    said = cli("update", "m", "more.csv").err
    assert "RMSE on the newest 400 rows" in said and "prediction intervals cover" in said
    assert ("calibrated anew" in said) == bool(noisier)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert truth.between(*load("m").predict_interval(later).T).mean() == pytest.approx(0.9, abs=0.04)
    assert "already learnt" in cli("update", "m", "more.csv", status=1).err


@pytest.mark.parametrize("rows", [1, 40])
def test_intervals_say_when_an_update_could_not_check_them(tmp_path, rows):
    X, y = outcomes_xy("margin", rows, 1)
    save(copy.deepcopy(estimator("margin", "leaf")).partial_fit(X, y, force=True), tmp_path / "m")
    with pytest.warns(CatleafWarning, match="too few rows to check its prediction intervals"):
        load(tmp_path / "m").predict_interval(X)
    assert (
        not load(tmp_path / "m")
        .partial_fit(*outcomes_xy("margin", 100, 2), force=True)
        ._model.blend.intervals.unchecked
    )


def test_a_batch_that_lacks_a_common_class_is_not_learnt():
    model, (X, y) = copy.deepcopy(estimator("queue", "leaf")), outcomes_xy("queue", 300, 1)
    with pytest.warns(CatleafWarning, match="stays as it was.*0.0% are 'Tech'"):
        model.partial_fit(X[y != "Tech"], y[y != "Tech"])


@pytest.mark.parametrize(
    ("target", "spoilt", "said"),
    [
        ("price", lambda y: y / 1000, "another unit"),
        ("price", lambda y: y * 100, "another unit"),
        ("margin", lambda y: y * 100, "another unit"),
        ("margin", lambda y: -y, "upside down"),
        ("queue", lambda y: y.map({"billing": "sales", "sales": "Tech", "Tech": "billing"}), "upside down"),
    ],
)
def test_outcomes_in_another_unit_or_under_other_names_are_not_learnt(target, spoilt, said):
    model, (X, y) = copy.deepcopy(estimator(target, "leaf")), outcomes_xy(target, 900, 1)
    before = model.predict(X)
    with pytest.warns(CatleafWarning, match=f"stays as it was.*{said}"):
        np.testing.assert_array_equal(model.partial_fit(X, spoilt(y)).predict(X), before)
    assert (model.partial_fit(X, spoilt(y), force=True).predict(X) != before).any()
