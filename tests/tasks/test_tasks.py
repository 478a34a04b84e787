"""Several classes and numbers, through the library and the commands."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from catleaf import (
    CatLeafClassifier,
    CatleafError,
    CatLeafRegressor,
    CatleafWarning,
    LeafEncoder,
    LeafLogisticClassifier,
    TargetStatsEncoder,
    load,
    save,
)
from catleaf.core.settings.sections import Predict, ReadOptions
from catleaf.evaluate.assessment import figures
from catleaf.evaluate.verdict import cautions
from catleaf.inference.score import scored_batches, write_predictions
from tests.helpers import churn_xy, fitted, outcomes_xy, settings_for

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
TARGETS = ["queue", "margin", "price"]
SMALL = {"gb": {"n_estimators": 25}, "train": {"n_estimators": 10}, "auto": {"effort": 1}}
CLASSES = ["billing", "sales", "Tech"]


@cache
def estimator(target, method, model=None):
    kind = CatLeafClassifier if target == "queue" else CatLeafRegressor
    return kind(method, model=model, config=SMALL).fit(*outcomes_xy(target, 600))


def written(target, rows, seed, path):
    X, y = outcomes_xy(target, rows, seed)
    X.assign(**{target: y}).to_csv(path, index=False)
    return X


def frame(result):
    return pd.read_csv(io.StringIO(result.out))


def values(model, X):
    """Probabilities are in the order of the command's columns."""
    return model.predict(X) if isinstance(model, CatLeafRegressor) else model.predict_proba(X)[:, [1, 2, 0]]


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
@pytest.mark.parametrize("target", ["queue", "price"])
def test_every_route_gives_the_same_predictions(cli, target, method):
    written(target, 600, 0, "train.csv")
    new, library = written(target, 50, 1, "new.csv"), estimator(target, method)
    Path("small.yaml").write_text(json.dumps(SMALL))
    flags = ["--target", target, "--method", method, "--config", "small.yaml", "--no-validate", "-o", "m"]
    said = {"queue": "target 'queue': 3 classes", "price": "target 'price': a number"}[target]
    assert sum(line.startswith(said) for line in cli("fit", "train.csv", *flags).err.splitlines()) == 1
    scored = frame(cli("predict", "m", "new.csv"))
    chances = [f"probability_{name}" for name in CLASSES if target == "queue"]
    assert list(scored) == ["row", *chances, target]
    np.testing.assert_allclose(scored[chances or target], values(library, new), rtol=1e-12)
    assert scored[target].tolist() == pytest.approx(library.predict(new).tolist())

    save(library, "saved")
    assert cli("predict", "saved", "new.csv").out == cli("predict", "m", "new.csv").out
    for loaded in load("m"), load("saved"):
        assert type(loaded) is type(library)
        np.testing.assert_array_equal(values(loaded, new), values(library, new))
    if method == "leaf":
        settings = settings_for({"target": target}, split={"by": "auto"}, **SMALL)
        staged, *_ = fitted(pd.read_csv("train.csv", dtype=str), settings, split=False)
        write_predictions(staged, scored_batches(staged, "new.csv", ReadOptions()), Path(), Predict())
        pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), scored)
        pd.testing.assert_frame_equal(pd.read_csv("submission.csv"), scored[["row", target]])


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
@pytest.mark.parametrize("target", TARGETS)
def test_each_method_learns(target, method):
    X, y = outcomes_xy(target, 1000, 1)
    least = y.value_counts(normalize=True).max() + 0.1 if target == "queue" else 0.6
    assert estimator(target, method).score(X, y) > least


MODELS = [("leaf", None), ("none", "forest"), ("none", "xgboost")]


@pytest.mark.parametrize(("method", "model"), [*MODELS, ("auto", None)])
@pytest.mark.parametrize("target", TARGETS)
def test_contributions_sum_to_what_is_explained(cli, target, method, model):
    trained, new = estimator(target, method, model), written(target, 12, 1, "new.csv")
    save(trained, "m")
    reasons, expected = frame(cli("explain", "m", "new.csv", "--top", 2)), values(trained, new)
    if target == "queue":
        assert reasons["class"].tolist() == trained.predict(new).tolist()
        np.testing.assert_allclose(reasons.probability, expected.max(axis=1))
        scores = expected if model == "forest" else np.log(expected) - np.log(expected).mean(axis=1, keepdims=True)
        for sums in frame(cli("explain", "m", "new.csv", "--class", "tech")).score, trained.explain(new, label="Tech"):
            np.testing.assert_allclose(pd.DataFrame(sums).sum(axis=1), scores[:, 2], atol=1e-4)
        expected = scores.max(axis=1)
    parts = reasons[["baseline", "contribution_1", "contribution_2", "other"]]
    for sums in reasons.score, parts.sum(axis=1), trained.explain(new).sum(axis=1):
        np.testing.assert_allclose(sums, expected, atol=1e-5 * np.abs(expected).max() + 1e-4)


@pytest.mark.parametrize(("method", "model"), MODELS)
@pytest.mark.parametrize("target", TARGETS)
def test_stock_xgboost_gives_an_exports_predictions_on_the_users_scale(cli, target, method, model):
    trained, (new, _) = estimator(target, method, model), outcomes_xy(target, 100, 1)
    assert (trained._model.task.link == "log") == (target == "price" and model != "forest")
    save(trained, "m")
    cli("export", "m", "-o", "out")
    about = json.loads(Path("out/features.json").read_text())
    assert (about["task"], about.get("classes")) == (trained._model.task.name, CLASSES if target == "queue" else None)
    matrix, expected = trained._model.encoder.transform(trained._rows(new)), values(trained, new)
    stock = xgboost.Booster(model_file="out/model.json").predict(xgboost.DMatrix(matrix))
    np.testing.assert_allclose(stock, expected, atol=3e-6 * np.abs(expected).max())


@pytest.mark.parametrize("method", ["leaf", "auto"])
@pytest.mark.parametrize("target", ["margin", "price"])
def test_intervals_cover_as_asked_and_are_wider_where_the_noise_is(cli, target, method):
    trained, (X, y) = estimator(target, method), outcomes_xy(target, 3000, 1)
    for coverage in 0.5, 0.9:
        low, high = trained.predict_interval(X, coverage).T
        assert y.between(low, high).mean() == pytest.approx(coverage, abs=0.06)
    assert (high - low)[X.plan == "basic"].mean() > 1.3 * (high - low)[X.plan != "basic"].mean()
    save(trained, "m")
    X[:9].to_csv("new.csv", index=False)
    scored = frame(cli("predict", "m", "new.csv", "--interval", 0.9))
    assert list(scored) == ["row", target, f"{target}_low", f"{target}_high"]
    np.testing.assert_allclose(scored.iloc[:, 2:], np.column_stack([low, high])[:9])


@pytest.mark.parametrize(
    ("target", "arguments", "message"),
    [
        ("queue", ["predict", "--interval", 0.9], "(--interval) is for a number"),
        ("price", ["predict", "--interval", 90], "Give a share, such as 0.9"),
        ("price", ["predict", "--interval", 0.9999], "too few for an interval"),
        ("price", ["explain", "--class", "a"], "--class chooses among several classes"),
        ("queue", ["explain", "--class", "legal"], "no class 'legal'"),
        ("price", ["fit", "--keep-negatives", 0.5], "(--keep-negatives) needs two outcomes, not a number"),
        ("queue", ["fit", "--keep-negatives", 0.5], "(--keep-negatives) needs two outcomes, not several classes"),
        ("queue", ["fit", "--threshold", "f1"], "(--threshold) needs two outcomes, not several classes"),
        ("queue", ["fit", "--task", "multiclass", "--positive", "sales"], "means nothing for the task multiclass"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(cli, target, arguments, message):
    written(target, 60, 1, "new.csv")
    save(estimator(target, "leaf"), "m")
    command, *flags = arguments
    operands = ["new.csv", "--target", target] if command == "fit" else ["m", "new.csv"]
    assert message in cli(command, *operands, *flags, "-o", "out.csv", status=1).err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("command", ["evaluate", "update"])
def test_a_class_that_training_never_had_is_named(cli, command):
    X, y = outcomes_xy("queue", 60, 1)
    X.assign(queue=y.mask(y.index == 7, "legal")).to_csv("new.csv", index=False)
    save(estimator("queue", "leaf"), "m")
    assert "line 9, column 'queue': 'legal' is none of the classes" in cli(command, "m", "new.csv", status=1).err


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
def test_a_class_that_only_held_out_rows_have_is_named_and_counts_as_errors(method):
    X, y = outcomes_xy("queue", 200)
    rows = X.assign(day=X.index, y=y.mask(y.index >= 190, "legal"))
    model, *_, held_out = fitted(
        rows, settings_for({"time": "day"}, split={"by": "time"}, encode={"method": method}, **SMALL)
    )
    measured = figures(model, model.scored(held_out))
    assert measured["rows"] == 40 and measured["accuracy"] <= 0.75 and np.isfinite(measured["log_loss"])
    assert cautions(model, measured)[0].startswith("No training row has the class 'legal'")


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
def test_a_class_of_one_row_gets_a_warning_and_a_small_probability(method):
    X, y = outcomes_xy("queue", 200)
    with pytest.warns(CatleafWarning, match="fewer than 5 rows of 'legal'"):
        model = CatLeafClassifier(method, config=SMALL).fit(X, y.mask(y.index == 7, "legal"))
    chances = model.predict_proba(outcomes_xy("queue", 100, 1)[0])
    assert model.classes_[2] == "legal" and chances[:, 2].mean() < 0.03
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_a_constant_or_infinite_target_at_evaluation(cli):
    X, y = outcomes_xy("price", 30, 1)
    save(model := estimator("price", "leaf"), "m")
    X.assign(price=5).to_csv("new.csv", index=False)
    measured = json.loads(cli("evaluate", "m", "new.csv", "--json").out)
    assert (measured["auc"], measured["r2"], measured["mae"]) == (
        None,
        None,
        pytest.approx(abs(model.predict(X) - 5).mean()),
    )
    X.assign(price=y.mask(y.index == 3, np.inf)).to_csv("new.csv", index=False)
    assert "line 5, column 'price': the target is infinite" in cli("evaluate", "m", "new.csv", status=1).err


def test_inspect_takes_the_task(cli):
    Path("t.csv").write_text("x,y\n" + "a,1\nb,2\nc,3\n" * 9)
    assert "3 classes" in cli("inspect", "t.csv", "--target", "y").out
    assert "a number (as set)" in cli("inspect", "t.csv", "--target", "y", "--task", "regression").out
    refused = cli("inspect", "t.csv", "--target", "y", "--task", "regression", "--positive", "1", status=1)
    assert "means nothing for the task" in refused.err


def test_output_columns_never_collide(cli):
    labels = ["a", "a_", "=b,c"] * 10
    pd.DataFrame({"probability_a_": range(30), "x": labels, "probability_a": labels}).to_csv("t.csv", index=False)
    flags = ["--target", "probability_a", "--id", "probability_a_", "--on-leak", "ignore", "--no-validate"]
    cli("fit", "t.csv", *flags, "-o", "m")
    scored = frame(cli("predict", "m", "t.csv"))
    assert list(scored)[1:] == ["probability_=b,c", "probability_a__", "probability_a_", "probability_a"]
    assert scored.probability_a[:3].tolist() == ["a", "a_", "'=b,c"]
    assert scored.iloc[:3, 1:4].to_numpy().argmax(axis=1).tolist() == [1, 2, 0]


@pytest.mark.parametrize("names", [[30, -1, 4], [2.0, 10.0, 1.0], ["b", "C", "a"], ["10", "9", "1"]])
def test_classes_keep_the_callers_values_and_scikit_learns_order(tmp_path, names):
    X, y = np.arange(30)[:, None] % 3, np.array(names * 10)
    save(trained := LeafLogisticClassifier(10, C=1).fit(X, y), tmp_path / "m")
    for model in trained, load(tmp_path / "m"):
        assert model.classes_.tolist() == sorted(names)
        assert model.predict(X).tolist() == model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == list(y)
        assert model.predict(X).dtype == y.dtype and model.threshold_ is None
        assert model.predict_proba(X[:0]).shape == (0, 3)
        assert model.explain(X[:0]).shape == (0, 2)


def test_a_classifier_takes_many_codes_for_classes_and_a_regressor_few_for_a_number():
    X = np.arange(120)[:, None] % 12
    assert CatLeafClassifier("none", n_estimators=2).fit(X, X[:, 0] ** 2).predict_proba(X).shape == (120, 12)
    assert CatLeafRegressor("none", n_estimators=2).fit(X, X[:, 0] % 2).predict(X).std() < 0.2
    with pytest.raises(CatleafError, match="use CatLeafRegressor"):
        CatLeafClassifier().fit(X, X[:, 0] / 7)
    with pytest.raises(CatleafError, match="Use CatLeafRegressor"):
        CatLeafClassifier(task="regression").fit(X, X[:, 0])
    assert not {"threshold", "positive", "keep_negatives", "task"} & CatLeafRegressor().get_params().keys()


def test_a_classifier_refuses_strays_unless_told_and_predicts_one_class_against_the_rest():
    X, y = churn_xy(200)
    y[:2] = "Yse"
    with pytest.raises(CatleafError, match=r"'Yse'.*set task"):
        CatLeafClassifier("none").fit(X, y)
    assert len(CatLeafClassifier("none", n_estimators=2, task="multiclass").fit(X, y).classes_) == 3
    X, y = outcomes_xy("queue", 200)
    model = CatLeafClassifier("none", n_estimators=20, positive="sales").fit(X, y)
    assert model.classes_.tolist() == ["not sales", "sales"]
    assert model.score(X, y) == np.mean((model.predict(X) == "sales") == (y == "sales")) > 0.7


def test_a_regressor_reads_spelt_numbers_whatever_y_is_named():
    X, y = outcomes_xy("price", 200)
    plain, spelt = (CatLeafRegressor("none", n_estimators=5).fit(X, prices) for prices in (y, y.map("${:,.2f}".format)))
    more, more_y = outcomes_xy("price", 10, 1)
    plain.partial_fit(more, more_y), spelt.partial_fit(more, more_y.to_numpy())
    np.testing.assert_array_equal(plain.predict(X), spelt.predict(X))


@pytest.mark.parametrize("encoder", [LeafEncoder(60, max_leaves=4), TargetStatsEncoder(["plan", "store"])], ids=type)
@pytest.mark.parametrize(("target", "last", "least"), [("queue", LogisticRegression(), 0.5), ("margin", Ridge(), 0.6)])
def test_the_encoders_feed_a_linear_model(encoder, target, last, least):
    pipeline = make_pipeline(encoder, last).fit(*outcomes_xy(target, 2000))
    X, y = outcomes_xy(target, 600, 1)
    assert pipeline.score(X, y) > least
    assert len(encoder.get_feature_names_out()) == encoder.transform(X).shape[1]
