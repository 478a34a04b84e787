"""Compiled scoring gives the very numbers of xgboost, numpy and Arrow."""

import json
import subprocess
import sys
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from catleaf import CatLeafClassifier, load, read_table
from catleaf.cli.main import main
from catleaf.core.graph import column, lookup
from catleaf.core.settings.sections import Derived
from catleaf.features.basis import Curve
from catleaf.features.encoder import Inputs
from catleaf.features.text.reading import TextFeatures
from catleaf.inference.compiled.arithmetic import Instructions
from catleaf.inference.compiled.record import _deriving
from catleaf.inference.compiled.text import TextReader
from catleaf.inference.predictor import Compiled
from catleaf.learners.network import Network
from catleaf.learners.solvers.perceptron import Perceptron
from catleaf.model.prepare import prepare
from catleaf.prepare.derive import derive
from catleaf.prepare.texts import TextColumn, Texts
from catleaf.tables.frames import as_table
from catleaf.tables.types.cells import as_array
from catleaf.trees.compiled.packed import Packed
from catleaf.trees.ensemble import Ensemble
from catleaf.trees.ranges import range_of
from tests.helpers import ROOT, every_kind, every_kind_model, settings_for

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
SAVED = sorted(path for rows in (ROOT / "tests/saved").glob("*/rows.csv") for path in rows.parent.glob("*.catleaf"))


@cache
def boosted(objective, depth):
    random = np.random.RandomState(0)
    X = np.where(random.rand(1500, 4) < 0.1, np.nan, random.randn(1500, 4)).astype(np.float32)
    y = random.randint(3 if "multi" in objective else 2, size=1500) + ("gamma" in objective)
    parameters = {"objective": objective, "max_depth": depth, "max_bin": 600, "min_child_weight": 0, "lambda": 0.1}
    parameters |= {"num_class": 3} if "multi" in objective else {}
    return X, xgboost.train(parameters, xgboost.DMatrix(X, y), 30 if depth < 10 else 3)


@pytest.mark.parametrize("depth", [1, 6, 8, 30])
@pytest.mark.parametrize(
    ("objective", "link"),
    [
        ("binary:logistic", "logit"),
        ("multi:softprob", "softmax"),
        ("reg:gamma", "log"),
        ("reg:squarederror", "identity"),
    ],
)
def test_packed_trees_give_xgboost_s_scores_to_the_last_bit(objective, link, depth):
    X, booster = boosted(objective, depth)
    packed = Packed([ensemble := Ensemble.of(booster, link)])
    # The rows' own values are the thresholds, so many lie on a split's edge.
    for rows in (X, X[:3]):
        expected = booster.inplace_predict(rows, predict_type="margin").reshape(len(rows), -1)
        np.testing.assert_array_equal(packed.mean(np.ascontiguousarray(rows.T)), expected)
        np.testing.assert_array_equal(ensemble.walked(rows).reshape(len(rows), -1), expected)


@settings(max_examples=15)
@given(st.sampled_from([2, 3, 16, 17, 256, 257]), st.integers(1, 9), st.sampled_from([0, 1, 47, 48, 512, 513]))
def test_lopsided_trees_of_any_size_are_packed(leaves, trees, rows):
    X, _ = boosted("reg:squarederror", 1)
    parameters = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": leaves, "lambda": 0}
    booster = xgboost.train(parameters, xgboost.DMatrix(X, np.exp(np.nan_to_num(X).sum(axis=1))), trees)
    ensemble, X = Ensemble.of(booster, "identity"), X[:rows]
    np.testing.assert_array_equal(Packed([ensemble]).mean(np.ascontiguousarray(X.T))[:, 0], ensemble.score(X))


@pytest.mark.parametrize(("classes", "hidden"), [(1, [5, 3]), (11, [16, 9]), (200, [7])])
@pytest.mark.parametrize("rows", [0, 1, 13])
def test_a_network_of_any_shape_scores_as_with_numpy(classes, hidden, rows):
    X, random = boosted("reg:squarederror", 1)[0].copy(), np.random.RandomState(0)
    X[:, 3] = X[:, 3] > 0
    curves, members = [Curve.fit(at, X[:, at], pieces) for at, pieces in enumerate([12, 1, 5, 1])], []
    for count in 0, 4, 20:
        sizes = [count, *hidden, classes]
        weights, biases = (
            [random.randn(*shape).astype("f4") for shape in shapes] for shapes in (pairwise(sizes), zip(sizes[1:]))
        )
        members.append(Perceptron(random.permutation(24)[:count], weights, biases))
    X[:2] = [[1e30], [-1e30]]
    network, inputs = Network(curves, members), Inputs(None, X[:rows])
    np.testing.assert_array_equal(network.compiled()(inputs), network.score(inputs))


@pytest.mark.parametrize("depth", [1, 6, 30])
@pytest.mark.parametrize(("objective", "link"), [("binary:logistic", "logit"), ("multi:softprob", "softmax")])
def test_shap_values_are_xgboost_s(objective, link, depth):
    X, booster = boosted(objective, depth)
    ensemble, X = Ensemble.of(booster, link), X[:300]
    expected = booster.predict(xgboost.DMatrix(X), pred_contribs=True).reshape(len(X), ensemble.width, -1)
    np.testing.assert_allclose(shares := ensemble.contributions(X, exact=True), expected, atol=1e-5)
    np.testing.assert_array_equal(ensemble.contributions(X[7:8], exact=True), shares[7:8])


def test_the_nodes_that_pruning_leaves_behind_are_no_leaves():
    X, _ = boosted("reg:squarederror", 1)
    y = np.nan_to_num(X[:, 0]) + np.random.RandomState(1).randn(len(X))
    booster = xgboost.train({"tree_method": "exact", "gamma": 6}, xgboost.DMatrix(X, y), 3)
    ensemble, expected = Ensemble.of(booster, "identity"), booster.inplace_predict(X, predict_type="margin")
    assert len(ensemble.nodes.splits) + len(ensemble.nodes.leaves) < len(ensemble.nodes.children)
    assert ensemble.leaf_counts.tolist() == [tree.count("leaf=") for tree in booster.get_dump()]
    np.testing.assert_array_equal(Packed([ensemble]).mean(np.ascontiguousarray(X.T))[:, 0], expected)
    rewritten = ensemble.with_leaf_values(ensemble.leaf_values, ensemble.intercept)
    np.testing.assert_array_equal(rewritten.score(X), expected)


def test_a_model_s_binary_json_is_read_as_its_text():
    _, booster = boosted("multi:softprob", 1)
    nodes = Ensemble.of(booster, "softmax").nodes
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    sizes = [len(tree["parents"]) for tree in trees]
    left, right = np.where(nodes.children < 0, -1, nodes.children - nodes.roots.repeat(sizes)[:, None]).T
    ours = {
        "left_children": left,
        "right_children": right,
        "split_indices": nodes.feature,
        "split_conditions": nodes.threshold,
        "default_left": nodes.missing_left,
        "sum_hessian": nodes.cover,
        "loss_changes": nodes.gain,
    }
    for key, values in ours.items():
        np.testing.assert_array_equal(values, np.concatenate([tree[key] for tree in trees]).astype(values.dtype))


@given(st.lists(st.floats(-1e30, 1e30), unique=True, max_size=40), st.lists(st.floats(-1e30, 1e30), max_size=5))
def test_lookups_and_ranges_are_those_of_a_dict_and_of_numpy(keys, others):
    values, number = np.array([*keys, *others, -0.0] * 30), column("0", "number").missing_if(False)
    outputs = [lookup(number, keys, range(len(keys)), -1), range_of(number, np.sort(keys))]
    found, ranges = Instructions(outputs).run(values[None])
    assert found.tolist() == [keys.index(value) if value in keys else -1 for value in values]
    assert ranges.tolist() == np.searchsorted(np.sort(keys), values, "right").tolist()


def assert_the_same_every_way(estimator, frame):
    model = estimator._model
    rows = model.rows(as_table(frame))
    expected = model.predictions(rows)
    np.testing.assert_array_equal(Compiled(model).predictions(rows), expected)
    if not model.preparation.history:
        records = frame.to_dict("records")
        each = [list(estimator.predict_records([record])[0].values())[1:][: model.task.width] for record in records]
        np.testing.assert_array_equal(each, expected.reshape(len(frame), -1))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_models_score_the_same_every_way(path):
    assert_the_same_every_way(load(path), read_table(path.with_name("rows.csv"), as_text=True))


@pytest.mark.parametrize("name", ["auto", "leaf_logistic", "none_logistic"])
def test_a_small_file_is_scored_the_same_with_no_large_library(name, capsys):
    folder = ROOT / "tests/saved/format2"
    arguments = ["predict", str(folder / f"{name}.catleaf"), str(folder / "rows.csv")]
    script = "import sys; from catleaf.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    alone = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert not {"duckdb", "llvmlite", "numba", "pandas", "scipy", "sklearn", "xgboost"} & set(alone.stderr.split())
    main(arguments)  # Here xgboost scores, since it is imported.
    assert alone.stdout == capsys.readouterr().out


@pytest.mark.xdist_group("every kind")
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_every_kind_of_feature_and_learner_scores_the_same_every_way(task):
    assert_the_same_every_way(every_kind_model(task), every_kind(300, seed=1, spoilt=True)[0])


@pytest.mark.xdist_group("every kind")
def test_the_models_for_these_tests_have_every_kind_of_feature_and_learner():
    models = [every_kind_model(task)._model for task in ("binary", "multiclass", "regression")]
    blocks = {block.record for model in models for block in model.encoder.blocks if block.features}
    assert blocks == {"plain", "flags", "statistics", "arithmetic", "relative"}
    for model in models:
        assert {learner.record for learner in model.blend.learners} == {"trees", "linear", "network", "extra_trees"}
        assert model.preparation.preparer.derived and model.preparation.preparer.groups


@pytest.mark.xdist_group("every kind")
@pytest.mark.parametrize("exact", [True, False])
def test_one_class_s_contributions_are_as_among_all(exact):
    model, classes = every_kind_model("multiclass")._model, np.arange(50) % 3
    inputs = Inputs(
        model.encoder, model.encoder.transform(model.rows(as_table(every_kind(50, seed=1, spoilt=True)[0])))
    )
    expected = model.blend.contributions(inputs, exact)[np.arange(50), classes]
    np.testing.assert_allclose(model.blend.contributions(inputs, exact, classes), expected, atol=1e-12)


@pytest.mark.xdist_group("every kind")
def test_many_rows_are_scored_in_blocks(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    model = every_kind_model("binary")._model
    rows = model.rows(as_table(every_kind(9000, seed=2)[0]))
    np.testing.assert_array_equal(Compiled(model).predictions(rows), model.predictions(rows))


@pytest.mark.xdist_group("every kind")
@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.convert_dtypes, lambda X: X.iloc[:, ::-1]])
def test_a_data_frame_of_one_row_scores_as_among_many(convert, monkeypatch):
    estimator, X = every_kind_model("multiclass"), convert(every_kind(120, seed=1, spoilt=True)[0])
    expected = estimator.predict_proba(X)
    monkeypatch.setattr(estimator, "_rows", None)  # the way through a table
    np.testing.assert_array_equal([estimator.predict_proba(X[at : at + 1])[0] for at in range(40)], expected[:40])


def test_a_short_data_frame_is_checked_as_a_long_one_is():
    X, y = every_kind(200)
    X, y = X[["plan", "a"]], y > 0
    strict = CatLeafClassifier("none", strict_columns=True).fit(X, y)
    for _ in range(2):
        with pytest.raises(ValueError, match="same order"):
            strict.predict_proba(X[["a", "plan"]][:1])
        with pytest.raises(ValueError, match="row 1, column 'a': 'many' is not a number"):
            strict.predict_proba(X[:1].assign(a="many"))


@cache
def reading(kind):
    random = np.random.RandomState(0)
    cells = [" ".join(random.choice(WORDS, 6)) + "," + random.choice(WORDS) for _ in range(300)]
    texts = Texts.of(TextColumn("x", ["x"], kind, "," if kind == "tags" else None), as_array(cells, "category"))
    examples = prepare(
        as_table(pd.DataFrame({"x": range(300), "y": ["tea" in cell for cell in cells]})), settings_for(), split=False
    )[1]
    return TextFeatures.of(texts, examples, 0).fit(texts, examples)[0]


WORDS = ["tea", "Tea's", "TEA", "x9", "?!", "né", "[a]", "_", "\t", "\x7f", ",", *(f"word{at}" for at in range(30))]


@pytest.mark.parametrize("kind", ["text", "category", "tags"])
@given(st.lists(st.sampled_from([*WORDS[:13], " ", " "]), min_size=1, max_size=8).map("".join) | st.none())
def test_one_text_is_read_as_in_a_column(kind, text):
    features = reading(kind)
    expected = features.transform(Texts.of(features.column, as_array([text], "category")))[:, 0]
    np.testing.assert_allclose(TextReader(features).features(text), expected, rtol=1e-12, atol=1e-14)


RULES = [
    *(
        Derived(column="x", separator="/", part=part, kind=kind)
        for part in (0, 1, -2)
        for kind in ("category", "number")
    ),
    *(Derived(column="x", pattern=pattern) for pattern in ("^([A-Za-z]+)", r"\d\.?\d", "(a)?/")),
]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["/", "/", "a", "TRUE", "7", "07", ".0", " ", "é", "-", "1,5"]), min_size=1, max_size=6)
)
def test_a_record_s_parts_are_cut_as_a_column_s_are(pieces):
    text = "".join(pieces)
    for rule in RULES:
        ours = _deriving(rule, {"x": "category"})({"x": text})
        assert as_array([ours], rule.kind) == derive(rule, {"x": as_array([text], "category")})
