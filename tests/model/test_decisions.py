"""Thresholds chosen for a goal, what they are said to do, and a column of weights."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from catleaf import CatLeafClassifier, CatleafError, CatLeafRegressor
from catleaf.core.settings.goals import Goal
from catleaf.evaluate.assessment import figures
from catleaf.evaluate.threshold import with_own_thresholds
from catleaf.evaluate.verdict import cautions
from catleaf.model.fitted import Model
from catleaf.model.threshold import on_latest_scale
from catleaf.tasks.binary import BINARY
from catleaf.tasks.cuts import best_threshold, shares
from tests.evaluate.test_task_figures import WEIGHTS, flats, scored
from tests.helpers import fitted, settings_for

FEW_TREES = {"gb": {"n_estimators": 20, "max_leaves": 4}}
QUICK = ("--method", "none", "--config", "few.json", "-o", "m")


def loans(rows, seed=0):
    """One in eight goes bad, and none is likelier to than not."""
    random = np.random.RandomState(seed)
    debt = random.rand(rows).round(3)
    bad = random.rand(rows) < 0.38 * debt**2
    return pd.DataFrame({"debt": debt, "amount": random.randint(1, 50, rows) * 1000, "y": np.where(bad, "bad", "good")})


@pytest.fixture
def few(cli):
    Path("few.json").write_text(json.dumps(FEW_TREES | {"cv": {"folds": 2}}))


@pytest.fixture(scope="module")
def model():
    return fitted(loans(300), settings_for(encode={"method": "none"}, **FEW_TREES))[0]


def with_goal(model, goal, threshold, rows=None):
    return replace(model, settings=settings_for(train={"threshold": goal}), threshold=threshold, threshold_rows=rows)


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 19), WEIGHTS), min_size=2, max_size=40), st.floats(0.05, 1))
def test_a_goal_is_met_by_flagging_as_few_or_as_many_as_can_be(rows, share):
    y, p, w = np.array(rows, float).T / [[1], [20], [1]]
    assume(0 < y.mean() < 1)
    cuts = [p > cut for cut in [0, *np.unique(p)]]
    met = {
        "recall": min((cut for cut in cuts if w @ (cut * y) >= (share - 1e-9) * (w @ y)), key=sum),
        "top": max((cut for cut in cuts if w @ cut <= (share + 1e-9) * w.sum()), key=sum),
    }
    if precise := [cut for cut in cuts if cut.sum() >= 10 and w @ (cut * y) >= (share - 1e-9) * (w @ cut)]:
        met["precision"] = max(precise, key=sum)
    for kind, expected in met.items():
        np.testing.assert_array_equal(p > best_threshold(scored(BINARY, y, p, w), Goal(kind, share)), expected)


def test_costs_cut_where_they_break_even_unless_the_probabilities_are_off():
    random, goal = np.random.RandomState(0), Goal.of("cost:1:4")
    chance = random.rand(3000)
    y = random.rand(3000) < chance
    assert best_threshold(scored(BINARY, y, chance), goal) == 0.2
    assert best_threshold(scored(BINARY, y, chance / 4), goal) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("goal", ["recall", "recall:80", "top:0", "cost:1", "cost:0:1", "cost:1:nan", "auc", 1, True])
def test_a_misspelt_goal_is_refused_with_an_example(goal):
    with pytest.raises(CatleafError, match=r"train.threshold is .* (recall|top|cost):\d"):
        settings_for(train={"threshold": goal})


def test_each_interval_covers_what_it_says(model):
    """The plain one holds this threshold's true recall, and the goal's holds the goal."""
    random, covered = np.random.RandomState(0), []
    for _ in range(300):
        choice, held = (scored(BINARY, np.arange(rows) % 2, random.rand(rows)) for rows in (300, 1500))
        threshold = best_threshold(choice, Goal("recall", 0.8))
        rows = shares(choice, choice.prediction > threshold)["recall"].rows
        decision = figures(with_goal(model, "recall:0.8", threshold, rows), held)["decision"]
        covered.append(
            [
                decision["recall_low"] < 1 - threshold < decision["recall_high"],
                decision["goal_low"] < 0.8 < decision["goal_high"],
            ]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize(
    ("goal", "threshold", "said"),
    [
        (0.5, 0.5, "flags nobody"),
        (0.2, 0.2, "errors, which is worse than the \\d+ of always answering 'good'"),
        ("f1", -1.0, "flags everybody"),
        ("cost:1:100", 0.3, "worse than .* always answering 'bad'"),
        ("recall:0.8", 0.3, "misses its goal"),
        ("recall:0.8", 0.13, None),
        ("cost:1:5", 1 / 6, None),
    ],
)
def test_a_useless_threshold_is_a_warning(model, goal, threshold, said):
    frame, model = loans(4000), with_goal(model, goal, threshold, 300)
    found = cautions(
        model, figures(model, scored(BINARY, (frame.y == "bad").to_numpy(int), 0.38 * frame.debt.values**2))
    )
    assert [bool(re.search(said, warning)) for warning in found] == [True] * bool(said)


@pytest.mark.parametrize(("method", "kept"), [("auto", 1), ("auto", 0.3), ("leaf", 0.3)])
def test_a_goal_holds_on_new_rows(method, kept):
    old, new = loans(3000), loans(3000, 1)
    config = FEW_TREES if method == "leaf" else {"auto": {"effort": 1}}
    model = CatLeafClassifier(method, threshold="top:0.2", keep_negatives=kept, config=config).fit(old[["debt"]], old.y)
    assert np.mean(model.predict(new) == "bad") == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("folds", [1, 5])
def test_a_chosen_threshold_finds_no_accuracy_in_noise(model, folds):
    random, found = np.random.RandomState(0), []
    for _ in range(100):
        rows = replace(scored(BINARY, random.randint(2, size=80), random.rand(80)), fold=np.arange(80) % folds)
        chosen = with_goal(model, "accuracy", best_threshold(rows, Goal("accuracy")))
        measured = figures(chosen, with_own_thresholds(rows, "accuracy"))
        decision = measured["decision"]
        found.append([(decision["caught"] + decision["cleared"]) / 80, measured["accuracy"], decision["goal"]])
    on_its_own_rows, *printed = np.mean(found, axis=0)
    assert on_its_own_rows > 0.55 and printed == pytest.approx([0.5, 0.5], abs=0.02)


@given(
    st.sampled_from(["top:0.1", "recall:0.7", "precision:0.6", "f1", "cost:1:3"]),
    st.floats(0.1, 0.9),
    st.integers(0, 99),
)
def test_the_counts_are_those_of_the_saved_threshold(model, goal, threshold, seed):
    random = np.random.RandomState(seed)
    p = random.rand(200)
    y = (random.rand(200) < p).astype(int)
    rows = with_own_thresholds(replace(scored(BINARY, y, p), fold=np.arange(200) % 5), goal)
    measured = figures(with_goal(model, goal, threshold, 200), rows)
    counts = [measured["decision"][name] for name in ("cleared", "false_alarms", "missed", "caught")]
    assert counts == theirs.confusion_matrix(y, p > threshold).ravel().tolist()
    assert measured["accuracy"] == pytest.approx(theirs.accuracy_score(y, p > rows.thresholds))
    if goal == "f1":
        assert measured["decision"]["goal"] == pytest.approx(theirs.f1_score(y, p > rows.thresholds))


@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=20), min_size=1, max_size=4))
def test_the_latest_scale_keeps_each_folds_order_and_the_latest_folds_values(folds):
    moved = np.split(on_latest_scale(list(map(np.array, folds))), np.cumsum(list(map(len, folds)))[:-1])
    assert moved[0].tolist() == folds[0]
    for before, after in zip(folds, moved, strict=True):
        assert set(after) <= set(folds[0]) and (np.diff(after[np.argsort(before)]) >= 0).all()


def test_on_a_log_the_threshold_is_on_the_scale_of_the_latest_rows(cli):
    """Debts have risen, so a cut among all the folds' scores would flag twice its share from now on."""
    random, day = np.random.RandomState(0), np.arange(4000)
    debt = random.randn(4000) + 1.5 * (day > 2000)
    frame = pd.DataFrame({"day": day // 10, "debt": debt, "y": 1 * (debt + random.logistic(size=4000) > 2)})
    frame[:3000].to_csv("old.csv", index=False)
    frame[3000:].to_csv("new.csv", index=False)
    flags = ["--target", "y", "--time", "day", "--effort", "1", "--threshold", "top:0.2", "--json", "-o", "m"]
    result = cli("fit", "old.csv", *flags)
    decision = json.loads(result.out)["decision"]
    assert decision["flagged"] + decision["missed"] + decision["cleared"] == decision["latest_rows"] == 500
    assert f"on the latest 500 rows: {decision['flagged']} flagged" in result.err and "warning" not in result.err
    for measured in decision, json.loads(cli("evaluate", "m", "new.csv", "--json").out)["decision"]:
        assert measured["share_flagged"] == pytest.approx(0.2, abs=0.1)  # seeds scatter by 0.05


def test_the_terminal_and_the_report_give_the_counts(cli, few):
    loans(1500).to_csv("old.csv", index=False)
    (new := loans(900, 1)).to_csv("new.csv", index=False)
    said = cli(
        "fit", "old.csv", "--target", "y", "--drop", "amount", *QUICK, "--threshold", ".7", "--report", "r.html"
    ).err
    page = Path("r.html").read_text(encoding="utf-8")
    assert "warning: The threshold 0.7 flags nobody" in said
    assert page.index("verdict alarm") < page.index("flags nobody") < page.index("Missed")
    assert "warning" not in cli("fit", "old.csv", "--target", "y", *QUICK, "--threshold", "recall:0.8").err
    flagged, bad = pd.read_csv(io.StringIO(cli("predict", "m", "new.csv").out)).y == "bad", new.y == "bad"
    said = cli("evaluate", "m", "new.csv").err
    for name, rows in {"flagged": flagged, "caught": flagged & bad, "missed": ~flagged & bad}.items():
        assert f"{rows.sum()} {name} (95%: " in said
    assert "luck of choosing" in said
    refused = cli("fit", "old.csv", "--target", "debt", *QUICK, "--threshold", "f1", status=1).err
    assert "(--threshold) needs two outcomes" in refused


def test_weights_reach_the_figures_and_are_no_feature(cli, few):
    old, new = loans(600), loans(400, 1)
    old.loc[:9, "amount"] = new.loc[:9, "amount"] = 0
    old.to_csv("old.csv", index=False)
    new.to_csv("new.csv", index=False)
    new[["debt", "y"]].to_csv("bare.csv", index=False)
    cli("fit", "old.csv", "--target", "y", "--weight", "Amount", "--threshold", "0.2", *QUICK, "--no-validate")
    assert Model.load("m").columns == ["debt"]
    p, bad = pd.read_csv(io.StringIO(cli("predict", "m", "bare.csv").out)).probability, new.y == "bad"
    ours = json.loads(cli("evaluate", "m", "new.csv", "--json").out)
    assert ours["auc"] == pytest.approx(theirs.roc_auc_score(bad, p, sample_weight=new.amount), abs=1e-5)
    assert (ours["rows"], ours["decision"]["caught"]) == (390, pytest.approx(new.amount[bad & (p > 0.2)].sum()))
    assert "all its rows weigh the same" in cli("evaluate", "m", "bare.csv").err
    library = CatLeafClassifier("none", weight="amount", config=FEW_TREES).fit(old[["debt", "amount"]], old.y)
    np.testing.assert_allclose(library.predict_proba(new[["debt"]])[:, 0], p, atol=1e-5)


@pytest.mark.parametrize(("kind", "target"), [(CatLeafClassifier, "kind"), (CatLeafRegressor, "price")])
def test_a_column_of_weights_acts_as_sample_weights_do_whatever_its_unit(kind, target):
    X = flats(300)
    y, weight = X.pop(target), np.tile([0.0, 0.25, 0.25, 2.5], 75)

    def answers(model, X, **given):
        model.fit(X[:200], y[:200], **{name: values[:200] for name, values in given.items()})
        model.partial_fit(X[200:], y[200:], force=True, **{name: values[200:] for name, values in given.items()})
        return getattr(model, "predict_proba", model.predict)(X.drop(columns="w", errors="ignore"))

    expected = answers(kind("leaf", config=FEW_TREES), X, sample_weight=weight)
    np.testing.assert_allclose(answers(kind("leaf", weight="w", config=FEW_TREES), X.assign(w=1024 * weight)), expected)


def test_prediction_intervals_cover_the_weight():
    random = np.random.RandomState(0)
    x, heavy = random.rand(6000), random.rand(6000) < 0.3
    frame = pd.DataFrame({"x": x, "w": 1 + 19 * heavy, "y": x + random.randn(6000) * (0.1 + 0.4 * heavy)})
    settings = settings_for({"weight": "w"}, split={"test_size": 0.5}, encode={"method": "none"}, **FEW_TREES)
    model, *_, held = fitted(frame, settings)
    assert figures(model, model.scored(held))["coverage"] == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize(
    ("cell", "said"),
    [("-1", "is negative"), ("", "is missing"), ("inf", "is infinite"), ("lots", "is not a number")],
)
def test_a_bad_weight_is_named_with_its_place(cli, cell, said):
    frame = loans(60).astype(str)
    frame.loc[7, "amount"] = cell
    frame.to_csv("a.csv", index=False)
    message = cli("fit", "a.csv", "--target", "y", "--weight", "amount", "-o", "m", status=1).err
    assert "line 9, column 'amount'" in message and said in message


def test_weights_that_leave_nothing_or_have_another_role_are_refused(cli, stages):
    loans(90).assign(none=0, bad=lambda frame: 1 * (frame.y == "bad")).to_csv("a.csv", index=False)
    cases = {"none": "all zero", "bad": "only one outcome", "y": "also be the weight", "amount --id amount": "also be"}
    for flags, said in cases.items():
        assert said in cli("fit", "a.csv", "--target", "y", "-o", "m", "--weight", *flags.split(), status=1).err
