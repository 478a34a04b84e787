import shutil

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from catleaf import CatleafError, CatleafWarning
from catleaf.core.settings.goals import Goal
from catleaf.core.settings.sections import Boosting, Train
from catleaf.learners.solvers import newton
from catleaf.learners.solvers.leaf_design import LeafDesign
from catleaf.learners.solvers.newton import Problem, RowsLoss, scores
from catleaf.tasks import Scored
from catleaf.tasks.auc import auc
from catleaf.tasks.binary import BINARY
from catleaf.tasks.cuts import best_threshold
from catleaf.trees.ensemble import indicators
from catleaf.trees.grow import boost, grow_forest
from tests.helpers import churn, fitted, settings_for


@pytest.fixture(scope="module")
def data():
    random = np.random.RandomState(0)
    X = random.randn(6000, 5).astype(np.float32)
    return (
        X,
        (X[:, 0] * X[:, 1] + X[:, 2] + random.logistic(size=len(X)) > 0).astype(np.int8),
        random.rand(len(X)) + 0.5,
    )


@pytest.mark.parametrize("c", [0.01, 1.0])
def test_the_solver_reaches_scikit_learns_optimum(data, c):
    X, y, weight = data
    trees = boost(X, y, weight, Boosting(n_estimators=30), BINARY)
    leaves = trees.leaves(X)
    design, matrix = LeafDesign.of(leaves, trees.leaf_counts), indicators(leaves, trees.leaf_counts, np.float64)
    assert leaves.dtype == np.uint8
    assert design.codes.size <= matrix.nnz / 2
    ours = Problem(RowsLoss(BINARY, design, y, weight), np.zeros(matrix.shape[1] + 1)).solve(c)
    # The weights carry C, which scikit-learn 1.10 deprecates.
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(matrix, y, c * weight)
    np.testing.assert_allclose(scores(design, ours), theirs.decision_function(matrix), atol=0.01)
    np.testing.assert_allclose(trees.with_leaf_values(ours[:-1], ours[-1]).score(X), scores(design, ours), atol=1e-5)


def test_a_strong_penalty_gives_the_trees_back_and_a_cut_solve_says_so(data, monkeypatch):
    X, y, weight = data
    trees = boost(X, y, weight, Boosting(n_estimators=30), BINARY)
    design = LeafDesign.of(trees.leaves(X), trees.leaf_counts)
    problem = Problem(RowsLoss(BINARY, design, y, weight), np.append(trees.leaf_values, trees.intercept))
    np.testing.assert_allclose(scores(design, problem.solve(1e-9)), trees.score(X), atol=0.02)
    monkeypatch.setattr(newton, "_MAX_NEWTON_STEPS", 1)
    with pytest.warns(CatleafWarning, match="did not converge"):
        problem.solve(10)


def test_converted_trees_score_as_scikit_learn_does(data):
    X, y, weight = data
    gaps = np.where(np.random.RandomState(1).rand(*X.shape) < 0.1, np.nan, X.round(1))
    forest = RandomForestClassifier(10, max_depth=9, random_state=3).fit(gaps[:3000], y[:3000], weight[:3000])
    np.testing.assert_allclose(
        grow_forest(gaps[:3000], y[:3000], weight[:3000], Train(n_estimators=10, max_depth=9, seed=3), BINARY).score(
            gaps
        ),
        forest.predict_proba(gaps)[:, 1],
        atol=1e-6,
    )
    booster = GradientBoostingClassifier(
        n_estimators=10, max_leaf_nodes=12, max_depth=None, max_features=0.5, random_state=0
    )
    ours = boost(X, y, weight, Boosting(engine="sklearn", n_estimators=10), BINARY)
    np.testing.assert_allclose(
        BINARY.predictions(ours.score(X), "logit"), booster.fit(X, y, weight).predict_proba(X)[:, 1], atol=1e-6
    )


def test_a_forest_on_sparse_leaves_scores_as_scikit_learn_does(data):
    X, y, weight = data
    trees = boost(X, y, weight, Boosting(n_estimators=5), BINARY)
    matrix = indicators(trees.leaves(X), trees.leaf_counts)
    theirs = RandomForestClassifier(5, max_depth=6, random_state=0).fit(matrix, y, weight).predict_proba(matrix)[:, 1]
    np.testing.assert_allclose(
        grow_forest(matrix, y, weight, Train(n_estimators=5, max_depth=6, seed=0), BINARY).score(matrix),
        theirs,
        atol=1e-6,
    )


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine may have a GPU")
def test_a_missing_gpu_is_no_silent_fallback(data):
    with pytest.raises(CatleafError, match="no usable GPU"):
        boost(*data, Boosting(device="cuda:0"), BINARY)


@pytest.mark.parametrize("model", ["logistic", "forest", "xgboost", "tree"])
@pytest.mark.parametrize("method", ["leaf", "loo", "auto", "none"])
def test_every_model_learns_after_every_encoding_and_explains_itself(method, model):
    settings = settings_for(
        {"target": "Churn"}, encode={"method": method}, train={"model": model}, gb={"n_estimators": 40}
    )
    fit, _, _, held = fitted(churn(2000), settings)
    probability = fit.predictions(held.rows)
    assert auc(held.y, probability) > 0.63
    total = fit.contributions(held.rows).sum(axis=1)
    np.testing.assert_allclose(BINARY.predictions(total, fit.blend.link), probability, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "scheme", "model"),
    [
        ("leaf", "guarded", None),
        *(("auto", scheme, None) for scheme in ("guarded", "kfold", "ordered")),
        *(
            ("loo", scheme, model)
            for scheme in ("guarded", "kfold", "ordered")
            for model in ("logistic", "forest", "xgboost", "tree")
        ),
    ],
)
def test_shuffled_labels_give_chance_and_the_base_rate(method, scheme, model):
    frame = churn(4000).assign(household=np.random.RandomState(1).randint(1500, size=4000).astype(str))
    frame["Churn"] = np.random.RandomState(2).permutation(frame.Churn)
    data = {"target": "Churn", "categorical": ["household"]}
    fit, training, _, held = fitted(
        frame, settings_for(data, encode={"method": method}, loo={"scheme": scheme}, train={"model": model})
    )
    probability = fit.predictions(held.rows)
    assert auc(held.y, probability) == pytest.approx(0.5, abs=0.06)
    assert probability.mean() == pytest.approx(training.base_rate, abs=0.025)
    assert np.abs(probability - training.base_rate).mean() < (0.03 if method == "auto" else 0.1)


def test_the_best_threshold_is_the_best_of_all_cuts():
    random = np.random.RandomState(0)
    probability = random.rand(300).round(2)
    y = (random.rand(300) < probability**3).astype(int)
    merits = {
        "accuracy": lambda cut: np.mean((probability > cut) == y),
        "f1": lambda cut: y[probability > cut].sum() / (y.sum() + (probability > cut).sum()),
    }
    for goal, merit in merits.items():
        assert merit(best_threshold(Scored(BINARY, y, y, probability, y, None), Goal(goal))) == max(
            map(merit, probability)
        )


def test_squared_error_scores_keep_their_order_as_probabilities():
    probability = BINARY.predictions(np.array([-0.2, -0.1, 0.3, 1.1, 1.2]), "identity")
    assert (np.diff([0, *probability, 1]) > 0).all()
    assert probability[2] == 0.3
