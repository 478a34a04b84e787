"""The network, the extra trees, and the greedy blend."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

from catleaf import CatLeafClassifier, CatLeafRegressor
from catleaf.core.settings.effort import EFFORTS
from catleaf.features.basis import Curve, expanded
from catleaf.features.encoder import Inputs
from catleaf.learners import network
from catleaf.learners.network import Network
from catleaf.learners.solvers.perceptron import Lesson, Training, backpropagate
from catleaf.model.greedy import greedy_weights
from catleaf.tables.frames import as_table
from catleaf.tasks.binary import BINARY
from catleaf.tasks.multiclass import Multiclass
from catleaf.tasks.regression import Regression
from catleaf.trees.averaged import AveragedTrees


@pytest.mark.parametrize(
    "task", [BINARY, Multiclass(list("abc"), [0, 1, 2]), Regression(), Regression(1.0, 1.0, "tweedie")], ids=str
)
def test_the_gradient_is_that_of_finite_differences(task):
    random = np.random.RandomState(0)
    rows = Lesson(random.randn(30, 4), random.randint(max(task.width, 2), size=30), random.rand(30))
    training = Training(task, np.zeros(task.width), random.rand(4) + 0.5, (6, 5), 0)
    at, gradient, mask = (
        training.parameters + random.randn(len(training.parameters)) / 9,
        np.zeros(999),
        np.ones((30, 6)),
    )
    backpropagate(task, rows, mask, training.parts(at), training.parts(gradient[: len(at)]))

    def loss(parameters):
        training.average = parameters
        scores = training.perceptron(np.arange(4)).layers(rows.inputs)[-1]
        return rows.weight @ task.losses(rows.y, scores.squeeze())

    differences = [(loss(at + step) - loss(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))]
    np.testing.assert_allclose(gradient[: len(at)], differences, atol=1e-5)


@given(st.lists(st.floats(-(2.0**99), 2.0**99, width=32) | st.just(np.nan), min_size=1, max_size=60))
def test_inputs_are_bounded_and_keep_a_number_s_order(values):
    curve = Curve.fit(0, np.float32(values), 5)
    new = np.sort(np.float32([*values, -3e38, 0, 3e38]))
    inputs = expanded([curve], new[:, None])
    assert (np.abs(inputs) < 20).all()
    assert (np.diff(inputs[~np.isnan(new)], axis=0) >= -1e-6).all()


def squares(errors):
    return np.square(errors).mean()


def test_greedy_weights_mix_those_that_err_differently_and_drop_the_rest():
    random = np.random.RandomState(0)
    first, second, poor = random.randn(3, 5000)
    weights = greedy_weights([first, 2 * second, first + 3 * poor, first], [1e-3] * 4, squares, 0.15)
    assert weights == [0.8, 0.2, 0, 0]
    assert greedy_weights([first, 0 * first], [0, 0], squares, 0.15) == [0.15, 0.85]
    assert greedy_weights([first, 2 * second], [0, 0.5], squares, 0.15) == [1, 0]


def slanted(rows, seed):
    """A smooth function of many columns at once, which trees can only approach by steps."""
    X = pd.DataFrame(np.random.RandomState(seed).randn(rows, 12)).add_prefix("x")
    return X, np.abs(X.iloc[:, :6].sum(axis=1)) + 0.3 * np.random.RandomState(seed + 9).randn(rows)


def test_the_blend_takes_a_network_where_trees_are_weak_and_its_shares_add_up():
    (X, y), (new, truth) = slanted(1200, 0), slanted(1000, 1)
    model = CatLeafRegressor().fit(X, y)
    assert any(isinstance(learner, Network) for learner in model._model.blend.learners)
    assert 1 - model.score(new, truth) < (1 - CatLeafRegressor(effort=1).fit(X, y).score(new, truth)) / 2
    shares = model.explain(new[:50])
    np.testing.assert_allclose(shares.sum(axis=1), model.predict(new[:50]), atol=1e-4)
    assert shares.iloc[:, 6:12].abs().to_numpy().mean() < shares.iloc[:, :6].abs().to_numpy().mean() / 10
    np.testing.assert_array_equal(model.predict(new[7:8]), model.predict(new)[7:8])


def test_on_a_log_the_boosters_keep_half_and_set_the_level():
    X, y = slanted(1200, 0)
    X = X.assign(at=pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(1200), "h"))
    model = CatLeafRegressor(time="at", split="time").fit(X, y)._model
    assert model.blend.weights[0] == 0.5
    latest = Inputs(model.encoder, model.encoder.transform(model.rows(as_table(X[-200:]))))
    assert model.blend.score(latest).mean() == pytest.approx(model.blend.learners[0].score(latest).mean(), abs=0.02)


def test_a_network_alone_follows_the_rows_weights():
    X = pd.DataFrame({"x": np.random.RandomState(0).randn(900)})
    y = np.arange(900) % 3
    model = CatLeafClassifier("none", model="network").fit(X, y, sample_weight=np.where(y == 2, 8, 1))
    assert model.predict_proba(X).mean(axis=0) == pytest.approx([0.1, 0.1, 0.8], abs=0.03)


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(1, 3))
def test_averaged_trees_predict_as_scikit_learn_does(seed, outcomes):
    random = np.random.RandomState(seed)
    X, new = np.where(random.rand(2, 60, 4) < 0.1, np.nan, random.randn(2, 60, 4).round(1)).astype(np.float32)
    forest = ExtraTreesRegressor(4, random_state=0).fit(X[:, [3, 1]], random.randn(60, outcomes).squeeze())
    trees = AveragedTrees.from_sklearn(forest, np.array([3, 1]))
    expected, shares = forest.predict(new[:, [3, 1]]).reshape(60, -1), trees.contributions(new)
    np.testing.assert_allclose(trees.predict(new), expected, atol=1e-6)
    np.testing.assert_allclose(shares.sum(axis=2) + trees.baseline, expected, atol=1e-6)
    assert not shares[..., [0, 2]].any()


@pytest.mark.parametrize("model", ["extra_trees", "network"])
def test_a_learner_s_shares_add_up_for_several_classes_and_for_counts(model):
    X, y = slanted(300, 0)
    classes = CatLeafClassifier("none", model=model).fit(X, np.digitize(y, [1, 2]))
    logs = np.log(classes.predict_proba(X))
    np.testing.assert_allclose(classes.explain(X, label=2).sum(axis=1), logs[:, 2] - logs.mean(axis=1), atol=1e-5)
    counts = CatLeafRegressor("none", model=model, config={"gb": {"objective": "poisson"}}).fit(X, np.abs(y).round())
    np.testing.assert_allclose(counts.explain(X).sum(axis=1), counts.predict(X), atol=1e-4)
    assert counts.score(X, np.abs(y).round()) > 0.3


@pytest.mark.parametrize(("noise", "units"), [(0.1, 128), (6, 64)])
def test_only_a_table_with_little_noise_gets_the_larger_network(noise, units, monkeypatch):
    sizes, train = [], network._stopped_early
    monkeypatch.setattr(network, "_stopped_early", lambda *given: sizes.append(given[2].hidden[0]) or train(*given))
    monkeypatch.setattr(network, "_LARGER", network._LARGER._replace(checks=10))
    monkeypatch.setitem(EFFORTS, 2, replace(EFFORTS[2], network_checks=10))
    random = np.random.RandomState(0)
    X = pd.DataFrame(random.randn(5000, 2)).add_prefix("x")
    model = CatLeafRegressor("none", model="network").fit(X, 2 * X.x0 * X.x1 + noise * random.randn(5000))
    assert max(sizes) == len(model._model.blend.learners[0].members[0].biases[0]) == units
