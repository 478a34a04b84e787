"""catleaf among other people's numbers, estimators, settings and logs."""

import json
import logging
import re
import tomllib
from itertools import chain

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tqdm.std
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from sklearn import config_context
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score

from catleaf import CatLeafClassifier, CatleafError, CatleafWarning, TargetStatsEncoder, load, save
from catleaf.core.console import progress
from catleaf.core.saved import records
from catleaf.core.settings.params import settings_for_fit
from catleaf.evaluate.report.rules import RuleBook
from catleaf.features.blocks import as_matrix
from catleaf.features.blocks.plain import Plain
from catleaf.prepare.rows import Feature, Rows
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.frames import as_table
from catleaf.tables.text import TEXT
from catleaf.tables.types.keys import as_keys
from catleaf.tasks.labels import Labels
from tests.helpers import ROOT, churn_xy, fitted, settings_for

STEPS = np.random.RandomState(0).randint(20, size=400)
CLOSE = {
    "ids": 4_000_000_000 + STEPS,
    "two ranges and a zero": np.where(STEPS, STEPS + np.where(STEPS < 10, 4e9, 7e14), 0),
    "seconds": 1.7e9 + STEPS * 3 + np.linspace(0, 1, len(STEPS)),
    "fractions": -1e6 + STEPS / 1000,
}


def for_trees(values):
    rows = Rows([Feature("x", ["x"], "number")], [np.asarray(values, float)])
    return as_matrix(Plain.of(rows, [0]).transform(rows))[:, 0]


@pytest.mark.parametrize(("kind", "method"), [("ids", "auto"), *((kind, "leaf") for kind in CLOSE)])
def test_large_close_numbers_stay_apart(kind, method, tmp_path):
    X, y = pd.DataFrame({"x": CLOSE[kind]}), STEPS // 5 % 2
    config = {"gb": {"n_estimators": 20}}
    save(CatLeafClassifier(method, effort=1, on_leak="ignore", config=config).fit(X[:300], y[:300]), tmp_path / "model")
    assert roc_auc_score(y[300:], load(tmp_path / "model").predict_proba(X[300:])[:, 1]) > 0.99


@given(start=st.integers(-(2**52), 2**52), steps=st.lists(st.integers(0, 10**6), min_size=1, max_size=40))
def test_recurring_whole_numbers_keep_their_order(start, steps):
    seen = for_trees([*(start + step for step in steps * 2), np.nan])
    assert np.isnan(seen[-1])
    assert (np.unique(seen[:-1], return_inverse=True)[1] == np.unique(steps * 2, return_inverse=True)[1]).all()


def test_other_numbers_stay_as_they_are():
    for values in np.random.RandomState(0).uniform(1.5e9, 1.7e9, 5000), [0.3, 0.1 + 0.2] * 5:
        assert (for_trees(values) == np.float32(values)).all()


def test_rules_and_the_export_speak_of_the_numbers_themselves(cli, tmp_path):
    frame = pd.DataFrame({"x": CLOSE["ids"], "y": STEPS >= 7})
    model, training, encoding, _ = fitted(frame, settings_for(gb={"n_estimators": 5}))
    rules = RuleBook(model, training, encoding.training.matrix).strongest()
    assert rules[0].conditions[0].text == "≥ 4000000007"
    model.save(tmp_path / "model")
    cli("export", "model", "-o", "out")
    (about,) = json.loads((tmp_path / "out/features.json").read_text())["features"]
    ranks = np.interp(frame[["x"]], about["knots"], range(len(about["knots"])))
    stock = xgboost.Booster(model_file=tmp_path / "out/model.json").inplace_predict(ranks)
    assert stock == pytest.approx(load(tmp_path / "model").predict_proba(frame)[:, 1], abs=1e-6)


def test_rows_to_score_may_lack_what_the_model_ignored(cli, tmp_path):
    X, y = churn_xy(200)
    X.assign(batch="A", tier=X.plan.str.upper(), y=y).to_csv("train.csv")
    cli("fit", "train.csv", "--target", "y", "-o", "model", "--effort", 1, "--no-validate")
    X.assign(y=y).to_csv("lacking.csv", index=False)
    X.assign(y=y, unnamed_1="no number", Batch="B").to_csv("other.csv", index=False)
    for command in "predict", "explain":
        results = [cli(command, "model", file) for file in ("train.csv", "lacking.csv", "other.csv")]
        assert len({(result.out, result.err) for result in results}) == 1
    assert (
        cli("evaluate", "model", "lacking.csv", "--all-rows", "--json").out
        == cli("evaluate", "model", "train.csv", "--all-rows", "--json").out
    )
    assert (load("model").partial_fit(*churn_xy(10, seed=1)).predict_proba(X) != load("model").predict_proba(X)).any()
    with pytest.raises(CatleafError, match="lacks the column 'plan'"):
        load("model").predict(X.drop(columns="plan"))


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda inner: VotingClassifier([("one", inner)], voting="soft"),
        lambda inner: StackingClassifier([("one", inner)], cv=2),
        lambda inner: BaggingClassifier(inner, n_estimators=1, random_state=0),
    ],
    ids=["voting", "stacking", "bagging"],
)
def test_positive_inside_a_meta_estimator(wrapped):
    X, y = STEPS[:, None], np.where(STEPS < 6, "left", "stayed")
    with pytest.warns(CatleafWarning, match="positive is 'left', but y holds 0 and 1"):
        ensemble = wrapped(CatLeafClassifier("leaf", n_estimators=20, positive="left", on_leak="ignore")).fit(X, y)
    assert (ensemble.predict(X) == y).all()


def test_plug_ins_when_every_transformer_is_to_give_polars():
    X, y = pl.DataFrame({"k": STEPS}), STEPS % 3 == 0
    usual = TargetStatsEncoder(encoder="woe", folds=2).fit_transform(X, y)
    with config_context(transform_output="polars"):
        assert (TargetStatsEncoder(encoder="woe", folds=2).fit_transform(X, y).to_numpy() == usual).all()


def test_leaks_are_saved_with_the_model(tmp_path):
    with pytest.warns(CatleafWarning):
        leaky = CatLeafClassifier("leaf", n_estimators=5).fit(pd.DataFrame({"x": STEPS}), STEPS > 9)
    save(leaky, tmp_path / "model")
    assert load(tmp_path / "model").leaks_ == leaky.leaks_ != []


@pytest.mark.parametrize("encode", [{}, None, {"keep_negatives": 0.5}])
def test_a_section_without_a_method_leaves_the_automatic_one(encode):
    assert settings_for_fit({"encode": encode}, {}, {}, "test").encode.method == "auto"


def test_a_number_may_be_quoted_where_a_word_is_allowed_too():
    settings = settings_for(train={"threshold": "0.25"}, loo={"smoothing": "3"})
    assert (settings.train.threshold, settings.loo.smoothing) == (0.25, 3)


def test_memory_in_the_spellings_that_dask_takes():
    for memory in "3GB", "3g", "3 GiB", "1.5e3MB", "500 mb", 4e9, 2_000_000_000, 0.25, 0, "auto":
        assert settings_for(engine={"memory": memory}).engine.memory == str(memory)
    for memory in 4, "4B", "lots", "-1GB", True:
        with pytest.raises(CatleafError, match=r"engine.memory is .* should be an amount such as 3GB"):
            settings_for(engine={"memory": memory})


def test_long_key_names_are_whole():
    random = np.random.RandomState(0)
    X = pd.DataFrame(
        {f"the_{letter}_column_of_a_table_with_long_names": random.randint(6, size=1500) for letter in "ab"}
    )
    y = (X.sum(axis=1) % 2 == 0) ^ (random.rand(len(X)) < 0.1)
    decisions = CatLeafClassifier(effort=1).fit(X, y).decisions_
    (keys,) = [decision for decision in decisions if decision.startswith("combinations")]
    assert all(name in keys for name in X)


def test_progress_in_a_log_is_a_few_plain_lines(monkeypatch, caplog, capsys):
    now = 0
    monkeypatch.setattr(tqdm.std, "time", lambda: now)
    with caplog.at_level(logging.INFO, "catleaf"):
        for _ in progress(range(3600), "boosting"):
            now += 1
    assert caplog.messages[0] == "boosting: 10 of 3,600 after 00:10"
    assert 3 < len(caplog.messages) < 10
    assert not capsys.readouterr().err


def test_a_model_that_an_older_pyarrow_gave_separate_accents_still_knows_its_values():
    record = records.pack(Vocabulary(pa.array(["Bo", "Zoe\u0308"], TEXT)), "vocabulary", files := {})
    vocabulary = records.unpack(record, "vocabulary", files, version=1)
    assert vocabulary.codes(as_keys(pa.array(["Zoë", "Zoe\u0308", "Bo"]))).tolist() == [1, 1, 0]
    labels = Labels("y", "reste\u0301", "parti", "")
    assert labels.read(as_table(pd.DataFrame({"y": ["resté", "parti"]}))).tolist() == [0, 1]


def test_the_lowest_pins_are_the_declared_bounds():
    pins = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements-lowest.txt").read_text(), re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        project["optional-dependencies"][name] for name in ["pipeline", "dask", "serve", "onnx", "postgres", "delta"]
    ]
    for needed in map(Requirement, chain(project["dependencies"], *extras)):
        (bound,) = (limit for limit in needed.specifier if limit.operator == ">=")
        assert Version(pins[canonicalize_name(needed.name)]) == Version(bound.version), needed
