"""A column that was recorded after the outcome is left out on every route, and a strong one stays."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from benchmarks.planted import ordinary
from catleaf import CatLeafClassifier, CatleafWarning, load
from catleaf.core.console import quiet
from catleaf.core.settings import workspace
from catleaf.model.fitted import Model
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from tests.helpers import settings_for

ROWS = 1200
QUICK = ("--target", "y", "--method", "none", "--effort", "1")


def table(seed=0):
    random = np.random.RandomState(seed)
    return ordinary(ROWS, 0, random), random


def with_refund(seed=0):
    X, random = table(seed)
    return X.assign(refund=X.amount.where((X.y == 1) & (random.rand(ROWS) < 0.7)))


def with_cause(make, slope):
    X, random = table()
    cause = random.randn(ROWS)
    return X.assign(x=make(cause), y=(slope * cause + X.score + random.logistic(size=ROWS) > 0).astype(int))


def prepared(frame, data=None, split=False, by="auto", **audit):
    params = settings_for(data, split={"by": by}, audit=audit)
    with quiet():
        preparation, training, held_out = prepare(as_table(frame), params, split=split)
    actions = {name: finding.action for finding in preparation.findings for name in finding.columns}
    return actions, {name for feature in training.rows.features for name in feature.sources}, held_out


def numbered(X, numbers):
    return X.sort_values("y").assign(x=numbers)


def by_store(X, statistic):
    return X.groupby("store").y.transform(statistic)


LEAKS = {
    "a number with gaps": lambda X, r: numbered(X, 5000 + np.cumsum(r.randint(1, 9, ROWS))),
    "numbered, then shuffled": lambda X, r: numbered(X, range(ROWS)).sample(frac=1, random_state=r),
    "two sorted files": lambda X, r: pd.concat([X[:600].sort_values("y"), X[600:].sort_values("y")]).assign(
        x=range(ROWS)
    ),
    "the time of the export": lambda X, r: numbered(X, pd.date_range("2024-03-01", periods=ROWS, freq="7s")),
    "a flag of some positives": lambda X, r: X.assign(x=X.y * (r.rand(ROWS) < 0.6)),
    "an amount of some negatives": lambda X, r: X.assign(x=X.amount * (1 - X.y) * (r.rand(ROWS) < 0.6)),
    "a key's count of positives": lambda X, r: X.assign(x=by_store(X, "sum")),
    "a key's rate, with gaps": lambda X, r: X.assign(x=by_store(X, "mean").mask(r.rand(ROWS) < 0.05)),
    "a whole number's rate": lambda X, r: X.assign(
        x=(by_store(X, "sum") - X.y + 1) / (by_store(X, "size") + 3), store=None, k=X.store.str[1:].astype(int)
    ),
}
HONEST = {
    "a strong cause": lambda X, r: with_cause(lambda cause: cause, 12),
    "a cause that is mostly 0": lambda X, r: with_cause(lambda cause: np.maximum(cause - 0.5, 0), 4),
    "a good test": lambda X, r: X.assign(x=2.8 * X.y + r.randn(ROWS)),
    "a flag that rules the outcome out": lambda X, r: X.assign(x=(flag := r.rand(ROWS) < 0.4), y=X.y * ~flag),
    "a gap that rules the outcome out": lambda X, r: X.assign(
        x=np.where(gap := r.rand(ROWS) < 0.4, np.nan, r.rand(ROWS)), y=X.y * ~gap
    ),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_under_a_plain_name_is_left_out(name):
    actions, used, _ = prepared(LEAKS[name](*table()))
    assert actions == {"x": "left out"}
    assert "x" not in used


@pytest.mark.parametrize("name", HONEST)
def test_a_strong_honest_column_stays(name):
    actions, used, _ = prepared(HONEST[name](*table()))
    assert actions == {"x": "kept"}
    assert "x" in used


def test_several_amounts_of_one_outcome_are_all_left_out():
    X, random = table()
    fees = {f"fee{number}": X.y * random.rand(ROWS) * (random.rand(ROWS) < 0.5) for number in range(5)}
    assert prepared(X.assign(**fees))[0] == dict.fromkeys(fees, "left out")


@pytest.mark.parametrize("clock", [np.arange(ROWS), pd.date_range("2020-01-01", periods=ROWS)])
def test_a_number_keeps_the_periods_of_its_trend(clock):
    X, random = table()
    X = X.assign(x=clock, y=np.arange(ROWS) / 100 + X.score + random.randn(ROWS))
    assert "x" in prepared(X, by="random")[1]


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(60, ROWS))
def test_an_ordinary_table_loses_no_column(seed, rows):
    assert prepared(ordinary(rows, seed, np.random.RandomState(seed)))[0] == {}


@pytest.mark.parametrize(
    ("data", "audit", "action"),
    [
        ({}, {"allow": ["Refund"]}, "allowed"),
        ({}, {"allow": ["column"]}, "allowed"),
        ({}, {"on_leak": "warn"}, "warned"),
        ({}, {"on_leak": "ignore"}, None),
        ({"increasing": ["refund"]}, {}, "warned"),
    ],
)
def test_the_users_settings_keep_it(data, audit, action):
    actions, used, _ = prepared(with_refund(), data, **audit)
    assert (actions.get("refund"), "refund" in used) == (action, True)


def test_where_no_other_column_tells_a_copy_goes_and_the_one_cause_is_warned_of():
    X, random = table()
    X = X.assign(y=random.permutation(X.y), x=random.randn(ROWS))
    assert prepared(X.assign(x=X.y + 0.2 * X.x))[0] == {"x": "left out"}
    assert prepared(X.assign(y=X.x > 0.5))[0] == {"x": "warned"}
    assert prepared(X.assign(y=X.x + 0.1 * random.randn(ROWS) > 1.2))[0] == {"x": "kept"}


def test_the_only_column_is_not_left_out():
    X, words = (
        with_refund()[["refund", "y"]],
        ["late", "broken", "wrong", "size", "never", "came", "dear", "rude", "staff"],
    )
    assert prepared(X)[0] == {"refund": "warned"}
    notes = map(" ".join, np.random.RandomState(0).choice(words, (ROWS, 12)))
    assert prepared(X.assign(note=list(notes)))[0] == {"refund": "left out"}


def test_held_out_rows_have_no_say():
    X, random = table()
    X["x"] = np.where(random.rand(ROWS) < 0.02, random.rand(ROWS), np.nan)
    held = prepared(X, split=True, by="random")[2].records
    X.loc[held, "x"] = X.amount.where(X.y == 1)[held]
    X.loc[X.index.difference(held), "x"] = X.x.where(random.rand(ROWS) < 0.3)
    assert prepared(X, split=True, by="random")[0] == {}
    assert prepared(X, by="random")[0] == {"x": "left out"}


def test_the_estimator_predicts_without_it(tmp_path):
    X = with_refund()
    y = X.pop("y")
    with pytest.warns(CatleafWarning, match="Left out 'refund'.*--allow refund"):
        model = CatLeafClassifier("none", model="logistic").fit(X, y)
    without = CatLeafClassifier("none", model="logistic").fit(X.drop(columns="refund"), y)
    np.testing.assert_allclose(model.predict_proba(X), without.predict_proba(X.drop(columns="refund")))
    np.testing.assert_allclose(model.predict_proba(X), model.predict_proba(X.drop(columns="refund")))
    assert CatLeafClassifier("none", model="logistic", allow="refund").fit(X, y).score(X, y) > model.score(X, y) + 0.1


def test_the_command_says_what_it_would_have_given(cli):
    with_refund().to_csv("rows.csv", index=False)
    result = cli("fit", "rows.csv", *QUICK, "--json", "-o", "model")
    figures = json.loads(result.out)
    refund = figures["suspect_columns"]["refund"]
    assert (refund["action"], result.err.count("Left out 'refund'")) == ("left out", 1)
    assert f"AUC {refund['auc_with']:.3f} with it" in result.err
    assert max(figures["auc"], refund["auc_without"]) < refund["auc_with"] - 0.1
    assert load("model").leaks_[0].startswith("Left out 'refund'")
    with_refund(1).drop(columns="refund").to_csv("fresh.csv", index=False)
    assert "auc" in cli("evaluate", "model", "fresh.csv").out
    allowed = cli("fit", "rows.csv", *QUICK, "--json", "-o", "model", "--allow", "refund")
    assert json.loads(allowed.out)["auc"] > figures["auc"] + 0.1
    assert "Allowed 'refund'" in allowed.err


def test_the_figure_without_a_strong_column_stands_beside_the_figure(cli):
    with_cause(lambda cause: cause, 8).to_csv("rows.csv", index=False)
    result = cli("fit", "rows.csv", *QUICK, "--json", "-o", "model", "--report", "report.html")
    strong = json.loads(result.out)["suspect_columns"]["x"]
    assert strong["auc_without"] < 0.7 < 0.95 < strong["auc_with"]
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(f"{strong['auc_without']:.3f} without" in text for text in (result.err, page))
    assert "Do not trust" not in page


def test_the_pipeline_leaves_it_out_of_the_final_model_too(cli, stages):
    with_refund().to_csv("rows.csv", index=False)
    cli("init", ".", "--data", "rows.csv", *QUICK)
    said = stages("download", "prepare", "encode", "train", "baselines", "evaluate", "predict").err
    assert said.count("Left out 'refund'") == 1
    assert json.loads(workspace.METRICS.read_text())["auc"] < 0.8
    assert "refund" not in Model.load(workspace.FINAL_MODEL).columns


@pytest.mark.parametrize(("centres", "seed"), [(2, 1), (2, 4), (3, 1), (3, 4)])
def test_large_measurements_of_one_class_do_not_pass_for_rounded_ones(centres, seed):
    X, y = make_blobs(600, centers=centres, random_state=seed)
    assert "left out" not in prepared(pd.DataFrame(X).add_prefix("x").assign(y=y))[0].values()
