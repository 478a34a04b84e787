"""Derivatives, leaf weights and target statistics for several classes and for numbers, against references."""

import category_encoders
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_tweedie_deviance
from sklearn.preprocessing import TargetEncoder

from catleaf import CatLeafRegressor, TargetStatsEncoder
from catleaf.tasks.binary import BINARY
from catleaf.tasks.multiclass import Multiclass
from catleaf.tasks.regression import POWERS, Regression
from catleaf.trees.ensemble import indicators
from tests.helpers import fitted, outcomes_xy, settings_for

NUMBERS = [Regression(3.0, 2.0, name) for name in POWERS]


@pytest.mark.parametrize("task", [BINARY, Multiclass(list("abcd"), [0, 1, 2, 3]), *NUMBERS])
def test_derivatives_agree_with_finite_differences(task):
    random, step = np.random.RandomState(0), 1e-4
    y = random.gamma(2, 2, 50) if task.name == "regression" else random.randint(max(2, task.width), size=50)
    score = random.randn(50, task.width).squeeze()
    derivatives = task.derivatives(y, score)
    for at, move in enumerate(np.eye(task.width) * step):
        below, here, above = (task.losses(y, score + sign * move) for sign in (-1, 0, 1))
        np.testing.assert_allclose(derivatives.gradient.reshape(50, -1)[:, at], (above - below) / (2 * step), atol=1e-6)
        np.testing.assert_allclose(
            derivatives.hessian.reshape(50, -1)[:, at], (above - 2 * here + below) / step**2, atol=1e-5
        )


@pytest.mark.parametrize("task", NUMBERS)
def test_a_numbers_loss_is_half_the_deviance(task):
    random, power = np.random.RandomState(0), POWERS[task.deviance]
    y, score = random.gamma(2, 2, 50), random.randn(50)
    unit = task.centre if power else task.scale
    theirs = mean_tweedie_deviance(y / unit, task.predictions(score) / unit, power=power)
    assert 2 * task.losses(y, score).mean() == pytest.approx(theirs)


def on_leaves(target, shrink_to):
    """The model's scores; the leaves as a matrix, the centre of the penalty, and the rows."""
    X, y = outcomes_xy(target, 300)
    settings = settings_for(gb={"n_estimators": 4, "max_leaves": 5}, train={"C": 0.5, "shrink_to": shrink_to})
    model, _, encoding, _ = fitted(X.assign(y=y), settings, split=False, weight=1.0 + np.arange(300) % 3)
    trees, rows = encoding.encoder.trees, encoding.training
    design = indicators(rows.leaves, trees.leaf_counts, np.float64).toarray()
    return model.blend.predictions(encoding.inputs), design, trees.leaf_values * (shrink_to == "trees"), encoding


@pytest.mark.parametrize("shrink_to", ["trees", "zero"])
def test_ridge_leaf_weights_are_scikit_learns(shrink_to):
    ours, design, centre, encoding = on_leaves("margin", shrink_to)
    rows, offset = encoding.training, encoding.task.scale * design @ centre
    theirs = Ridge(alpha=1 / 0.5).fit(design, rows.y - offset, rows.weight).predict(design) + offset
    np.testing.assert_allclose(ours, theirs, atol=2e-3 * rows.y.std())


@pytest.mark.parametrize("shrink_to", ["trees", "zero"])
def test_softmax_leaf_weights_are_a_general_optimisers(shrink_to):
    ours, design, centre, encoding = on_leaves("queue", shrink_to)
    rows, counts = encoding.training, encoding.encoder.trees.leaf_counts
    # A leaf adds to the score of its own tree's class alone.
    of_class, truth = np.eye(3)[np.repeat(np.arange(len(counts)) % 3, counts)], np.eye(3)[rows.y]

    def scores(b):
        return design @ (b[:-3, None] * of_class) + b[-3:]

    def objective(b):
        return -rows.weight @ (truth * log_softmax(scores(b), axis=1)).sum(axis=1) + np.square(b[:-3] - centre).sum()

    best = minimize(objective, np.append(centre, [0, 0, 0]), method="L-BFGS-B", options={"ftol": 1e-12, "maxfun": 1e5})
    np.testing.assert_allclose(ours, softmax(scores(best.x), axis=1), atol=1e-3)


@pytest.mark.parametrize("target", ["queue", "price"])
def test_statistics_agree_with_both_libraries(target):
    (X, y), (new, _) = outcomes_xy(target, 200), outcomes_xy(target, 200, 1)
    X, new, y = X[["store", "plan"]], new[["store", "plan"]], y.str.lower() if target == "queue" else y
    ours, theirs = TargetStatsEncoder(smoothing=7).fit(X, y), TargetEncoder(smooth=7).fit(X, y)
    np.testing.assert_allclose(ours.transform(new), theirs.transform(new))
    each = [(y == name).astype(int) for name in sorted(set(y))] if target == "queue" else [y]
    np.testing.assert_allclose(
        TargetStatsEncoder(["store"], scheme="loo", smoothing=0).fit_transform(X, y),
        np.hstack([category_encoders.LeaveOneOutEncoder().fit_transform(X[["store"]], outcome) for outcome in each]),
    )
    ends = ["_billing", "_sales", "_tech"] if target == "queue" else [""]
    counted = TargetStatsEncoder(["plan"], counts=True).set_output(transform="pandas").fit(X, y).transform(new)
    assert list(counted) == ["plan_count", *(f"plan_target{end}" for end in ends)]
    assert counted.plan_count.tolist() == (new.plan.map(X.plan.value_counts()) + 1).tolist()


@pytest.mark.parametrize("target", ["queue", "price"])
def test_ordered_statistics_are_the_pasts_means_and_updates_add_up(target):
    X, y = outcomes_xy(target, 120)
    each = pd.get_dummies(y.str.lower()).to_numpy(float) if target == "queue" else y.to_numpy()[:, None]
    ours = TargetStatsEncoder(["plan"], scheme="ordered", time="months", smoothing=0).fit_transform(X, y)
    for row, record in X.iterrows():
        if (past := (X.plan == record.plan) & (X.months < record.months)).any():
            np.testing.assert_allclose(ours[row], each[past].mean(axis=0), atol=1e-9)
    whole, parts = (TargetStatsEncoder(["plan", "store"], counts=True).fit(X[:end], y[:end]) for end in (120, 50))
    np.testing.assert_allclose(parts.partial_fit(X[50:], y[50:]).transform(X), whole.transform(X))


@given(
    keys=st.lists(st.integers(0, 4), min_size=9, max_size=30),
    scheme=st.sampled_from(["kfold", "ordered"]),
    task=st.sampled_from(["multiclass", "regression"]),
    pick=st.integers(0, 29),
)
def test_a_rows_own_outcome_has_no_effect_on_its_statistics(keys, scheme, task, pick):
    X, y, row = pd.DataFrame({"k": keys}), np.arange(len(keys)) % 3, pick % len(keys)
    other = np.where(np.arange(len(y)) == row, (y + 1) % 3, y)
    encoder = TargetStatsEncoder(scheme=scheme, folds=3, task=task)
    before, after = (encoder.fit_transform(X, labels)[row] for labels in (y, other))
    # Before any row, an ordered statistic guesses the mean of all: one constant, which tells no row from another.
    slack = abs(other.mean() - y.mean()) + 1e-3 if (scheme, task) == ("ordered", "regression") else 1e-7
    np.testing.assert_allclose(before, after, atol=slack)


@pytest.mark.parametrize("scheme", ["guarded", "kfold", "ordered", "loo", "greedy"])
@pytest.mark.parametrize("target", ["queue", "price"])
@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_shuffled_targets_give_no_skill_under_the_safe_schemes_alone(target, scheme):
    """Trees are fitted on the statistics of half the rows, and judged on the statistics of the others."""
    X, y = outcomes_xy(target, 3000)
    X, y = X[["plan", "store"]].assign(rare=np.arange(3000) // 3), np.random.RandomState(0).permutation(y)
    features = TargetStatsEncoder(scheme=scheme, counts=True).fit_transform(X, y)
    y = (y == "sales") * 1.0 if target == "queue" else y
    config = {"gb": {"objective": "squared"}, "audit": {"on_leak": "ignore"}}
    judge = CatLeafRegressor("none", n_estimators=20, split="random", config=config).fit(features[::2], y[::2])
    skill = judge.score(features[1::2], y[1::2])
    assert skill > 0.1 if scheme in ("loo", "greedy") else skill < 0.01
