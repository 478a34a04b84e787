"""The Dask engine beside the local one, on real worker processes."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.planted import ROWS, ordinary
from catleaf import CatleafWarning, load
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.dask import partitions
from catleaf.pipeline.dask.features import StoredEncoding, read_features
from catleaf.prepare.store import read_examples
from catleaf.validation import split
from tests.helpers import churn, payments
from tests.pipeline.engines import LINKED, assert_same_rows, customers, one_cluster, write_parts


@pytest.fixture
def few_trials(cluster, monkeypatch):
    """A small table gets five trials, and each is a round of work for the cluster."""
    usual = split._ENOUGH_VALIDATION_ROWS
    monkeypatch.setattr(split, "_ENOUGH_VALIDATION_ROWS", 1)
    with cluster.get_client() as client:
        client.run(lambda: setattr(split, "_ENOUGH_VALIDATION_ROWS", 1))
        yield
        client.run(lambda: setattr(split, "_ENOUGH_VALIDATION_ROWS", usual))


@one_cluster
@pytest.mark.parametrize(
    ("by", "loo", "form", "outcome"),
    [
        ("random", {"keys": [["store", "plan"], ["months"]]}, "csv", None),
        ("group", {"smoothing": 3}, "parquet", None),
        ("time", {}, "csv", None),
        ("time", {"scheme": "ordered", "folds": 3}, "parquet", None),
        ("stratified", {"scheme": "loo", "counts": False}, "parquet", None),
        ("group", {}, "csv", "queue"),
        ("time", {"scheme": "ordered"}, "parquet", "queue"),
        ("stratified", {}, "csv", "margin"),
    ],
)
@pytest.mark.long
def test_splits_groups_and_statistics_are_the_local_engines(run, tmp_path, request, by, loo, form, outcome):
    if outcome or by in ("group", "stratified") or loo.get("scheme") == "ordered":
        request.getfixturevalue("few_trials")
    write_parts(customers(2500 if outcome else 5000, 0, outcome).sort_values("joined"), tmp_path / "input/train", form)
    write_parts(customers(300, 1).drop(columns="Churn"), tmp_path / "input/score", form)
    data = LINKED | {"score": "score", "time": "joined", "derived": {"area": {"column": "store", "pattern": "^.."}}}
    if loo.get("scheme") == "ordered":
        data |= {"entity": ["store", "phone"], "label_delay": "20d"}
    sections = {"split": {"by": by}, "loo": loo, "encode": {"method": "loo", "keep_negatives": 1 if outcome else 0.7}}
    said = [run(kind, "encode", data, **sections) for kind in ("local", "dask")]
    for pattern in r"linked .*", r"target .*", r"The group key .*", r"loo: .*":
        assert re.search(pattern, said[0])[0] in said[1]
    local, dask = tmp_path / "local", tmp_path / "dask"
    assert (local / workspace.PREPARATION).read_bytes() == (dask / workspace.PREPARATION).read_bytes()
    for rows in workspace.TRAINING_ROWS, workspace.TEST_ROWS:
        assert_same_rows(local / rows, dask / rows)

    expected, found = (
        read_archive(Encoding, local / workspace.ENCODING),
        read_archive(StoredEncoding, workspace.ENCODING),
    )
    pairs = [(expected.training, found.training)]
    for fold, other in zip(expected.folds, found.folds, strict=True):
        pairs += [(fold.fit, other.fit), (fold.valid, other.valid)]
    for rows, stored in pairs:
        matrix = np.concatenate([read_features(path).matrix for path in stored.paths(workspace.ENCODING.parent)])
        np.testing.assert_array_equal(matrix, rows.matrix)
    held = read_examples(local / workspace.TEST_ROWS).rows
    np.testing.assert_array_equal(found.encoder.transform(held), expected.encoder.transform(held))
    assert found.encoder.kept_negatives == expected.encoder.kept_negatives


@one_cluster
@pytest.mark.parametrize(
    "sections",
    [
        {"train": {"C": 0.1}, "gb": {"n_estimators": 20, "colsample": 1}},
        # The two forests draw differently, and with 100 trees a seed alone moves the loss by 0.004.
        {"encode": {"method": "loo", "keep_negatives": 0.5}, "train": {"n_estimators": 600}},
    ],
    ids=["leaf", "loo"],
)
@pytest.mark.long
def test_a_whole_run_gives_the_local_figures_and_an_ordinary_model(run, cli, tmp_path, sections):
    write_parts(customers(9000), tmp_path / "input/train")
    write_parts(customers(6000, 2), tmp_path / "input/test", "parquet")
    write_parts(new := customers(4500, 1).drop(columns="Churn"), tmp_path / "input/score")
    for kind in "local", "dask":
        run(kind, "report", LINKED | {"score": "score", "test": "test"}, **sections)
    local, dask = (json.loads((tmp_path / kind / workspace.METRICS).read_text()) for kind in ("local", "dask"))
    assert (dask.keys(), dask["rows"]) == (local.keys(), local["rows"])
    assert dask["baselines"]["logistic"] == local["baselines"]["logistic"]
    for name in "auc", "train_auc", "log_loss":
        assert dask[name] == pytest.approx(local[name], abs=0.004)
    scores = pd.read_csv(workspace.PREDICTIONS / "predictions.csv")
    assert scores.customer.tolist() == new.customer.tolist()
    np.testing.assert_allclose(scores.probability, load(workspace.MODEL).predict_proba(new)[:, 1], rtol=1e-12)
    assert "Strongest leaves" in workspace.REPORT.read_text()
    assert "its training table" in cli("update", workspace.MODEL, tmp_path / "input/train", status=1).err
    assert list(Path().rglob("*.partial")) == []


@one_cluster
@pytest.mark.usefixtures("few_trials")
@pytest.mark.parametrize(
    ("outcome", "method", "model", "last"),
    [
        ("queue", "leaf", "logistic", "report"),
        ("price", "leaf", "logistic", "report"),
        ("queue", "none", "forest", "predict"),
    ],
)
@pytest.mark.long
def test_several_classes_and_numbers_get_the_local_figures(run, cli, tmp_path, outcome, method, model, last):
    # Sorted, so that most partitions lack a class or a range.
    write_parts(customers(2200, 0, outcome).sort_values("Churn"), tmp_path / "input/train")
    write_parts(customers(2000, 2, outcome), tmp_path / "input/test", "parquet")
    write_parts(new := customers(300, 1).drop(columns="Churn"), tmp_path / "input/score")
    sections = {
        "encode": {"method": method},
        "gb": {"n_estimators": 10, "learning_rate": 0.4, "colsample": 1},
        "train": {"model": model, "n_estimators": 150, "max_depth": 6, "C": 0.01},
    }
    data = {"score": "score", "test": "test", "drop": ["card", "phone"]}
    run("local", "evaluate", data, **sections)
    said = run("dask", last, data, predict={"refit": True}, **sections)
    assert "Possible leak" not in said and "Dask cannot refit" in said
    assert workspace.FINAL_MODEL.read_bytes() == workspace.MODEL.read_bytes()
    local, dask = (json.loads((tmp_path / kind / workspace.METRICS).read_text()) for kind in ("local", "dask"))
    assert dask.keys() == local.keys()
    for name in "auc", "train_auc", "log_loss" if outcome == "queue" else "rmse":
        assert dask[name] == pytest.approx(local[name], rel=0.03)
    assert Model.load(workspace.MODEL).task == Model.load(tmp_path / "local" / workspace.MODEL).task
    cli("predict", workspace.MODEL, tmp_path / "input/score", "-o", "direct.csv")
    pd.testing.assert_frame_equal(pd.read_csv(workspace.PREDICTIONS / "predictions.csv"), pd.read_csv("direct.csv"))
    if outcome != "queue":
        assert dask["coverage"] == pytest.approx(0.9, abs=0.04)  # calibrated on 440 rows
        cli("predict", workspace.MODEL, tmp_path / "input/score", "--interval", 0.9, "-o", "ranges.csv")
        widths = pd.read_csv("ranges.csv").eval("Churn_high - Churn_low").groupby(new.plan).mean()
        assert widths["basic"] > 1.5 * widths["pro"]


@one_cluster
def test_the_target_is_read_as_a_whole_and_unread_text_is_named(run, tmp_path):
    """Only `spend` shows that 1.200 is over a thousand."""
    random, words = np.random.RandomState(0), ["the", "parcel", "came", "late", "and", "was", "broken", "again"]
    frame = churn(400).assign(Churn=[f"{1 + at % 9}.{at:03d}" for at in range(400)])
    frame["note"] = [" ".join(random.choice(words, 6)) for _ in range(400)]
    (tmp_path / "input/train").mkdir(parents=True)
    for number in 0, 1:
        frame[number::2].to_csv(tmp_path / f"input/train/{number}.csv", sep="\t", index=False, decimal=",")
    assert "does not read the words of the free text in 'note'" in run("dask", "prepare")
    assert read_examples(workspace.TRAINING_SAMPLE).y.min() >= 1000
    assert "keep-negatives) needs two outcomes" in run("dask", "encode", status=1, encode={"keep_negatives": 0.5})


@one_cluster
@pytest.mark.parametrize(
    ("leaky", "message"),
    [
        (lambda frame: pd.concat([frame, frame.assign(customer=frame.customer + "b")]), "of the rows have a copy"),
        (lambda frame: frame.sort_values("Churn").assign(customer=range(len(frame))), "The row ID 'customer' predicts"),
    ],
)
@pytest.mark.long
def test_the_audit_sees_leaks_through_its_samples(run, tmp_path, monkeypatch, leaky, message):
    monkeypatch.setattr(partitions, "_SAMPLE_ROWS", 3000)
    write_parts(leaky(churn(6000)), tmp_path / "input/train")
    said = run("dask", "report", encode={"method": "none"}, gb={"n_estimators": 3})
    assert (message in said, said.count("Possible leak")) == (True, 1)
    assert json.loads(workspace.METRICS.read_text())["baselines"]["tree"]["training_rows"] < 3300
    assert "on a sample" in workspace.REPORT.read_text()


@one_cluster
@pytest.mark.parametrize(("kind", "test"), [("every row with jitter", None), ("SMOTE", None), ("SMOTE", "test")])
def test_copies_are_treated_as_on_the_local_engine(run, tmp_path, few_trials, kind, test):
    random = np.random.RandomState(0)
    write_parts(ROWS[kind](ordinary(900, 0, random), random), tmp_path / "input/train")
    write_parts(ordinary(200, 0, random), tmp_path / "input/test")
    for engine in "local", "dask":
        said = run(engine, "encode", {"target": "y", "id": None, "test": test}, encode={"method": "loo"})
        assert ("Left out" in said) == (kind == "SMOTE")
    local = tmp_path / "local"
    assert (local / workspace.PREPARATION).read_bytes() == workspace.PREPARATION.read_bytes()
    for rows in workspace.TRAINING_ROWS, workspace.TEST_ROWS:
        assert_same_rows(local / rows, rows)
    paths = read_archive(StoredEncoding, workspace.ENCODING).training.paths(workspace.ENCODING.parent)
    matrix = np.concatenate([read_features(path).matrix for path in paths])
    np.testing.assert_array_equal(matrix, read_archive(Encoding, local / workspace.ENCODING).training.matrix)


@one_cluster
def test_a_column_from_after_the_outcome_is_left_out(run, tmp_path):
    write_parts(churn(2000).assign(refund=lambda frame: (frame.Churn == "Yes") * 5.5), tmp_path / "input/train")
    said = run("dask", "evaluate", encode={"method": "none"}, gb={"n_estimators": 3})
    figures = json.loads(workspace.METRICS.read_text())
    assert (said.count("Left out 'refund'"), said.count("Possible leak")) == (1, 0)
    assert figures["auc"] < 0.9 < figures["suspect_columns"]["refund"]["auc_with"]


@one_cluster
@pytest.mark.long
def test_a_history_reaches_the_test_and_score_files(run, tmp_path):
    log = payments(6000)
    for name, part in zip(("train", "test", "score"), (log[:4000], log[4000:5000], log[5000:]), strict=True):
        write_parts(part.sample(frac=1, random_state=0), tmp_path / "input" / name, "parquet")
    data = {"target": "fraud", "id": "id", "time": "at", "entity": "shop", "label_delay": "1d"}
    sections = {"split": {"by": "auto"}, "encode": {"method": "none"}, "gb": {"n_estimators": 9}}
    for kind in "local", "dask":
        run(kind, "predict", data | {"test": "test", "score": "score"}, **sections)
    assert_same_rows(tmp_path / "local" / workspace.TEST_ROWS, workspace.TEST_ROWS)
    assert json.loads(workspace.METRICS.read_text())["auc"] > 0.8
    scores = pd.read_csv(workspace.PREDICTIONS / "predictions.csv")
    with pytest.warns(CatleafWarning, match="stale"):
        expected = load(workspace.MODEL).predict_proba(log.set_index("id").loc[scores.id].reset_index())
    np.testing.assert_allclose(scores.probability, expected[:, 1], rtol=1e-12)


@one_cluster
def test_the_automatic_split_is_random_or_refused(run, tmp_path):
    write_parts(payments(300), tmp_path / "input/train")
    data = {"target": "fraud", "id": None}
    said = run("dask", "prepare", data, status=1, split={"by": "auto"})
    assert "split.by=auto cannot run on Dask" in said
    assert "'at'" in said
    shutil.rmtree("data")
    write_parts(payments(300)[["amount", "fraud"]], tmp_path / "input/plain")
    assert "split by random" in run("dask", "prepare", data | {"train": "plain"}, split={"by": "auto"})


@one_cluster
def test_types_are_settled_over_all_files(run, tmp_path):
    files = {
        1: {"zip": "123", "gaps": "NA", "day": "01/02/2024", "amount": "1.250", "mixed": "1", "load": "1 kg"},
        2: {"zip": "012", "gaps": "4", "day": "13/02/2024", "amount": "2,5", "mixed": "x", "load": "2 lb"},
    }
    (tmp_path / "input/train").mkdir(parents=True)
    for number, cells in files.items():
        churn(60, number).assign(**cells).to_csv(
            tmp_path / f"input/train/{number}.csv", sep=";", index=False, decimal=","
        )
    said = [run(kind, "prepare") for kind in ("local", "dask")][1]
    assert "'mixed' holds category and number values in different parts" in said
    assert "'load' has different units in different parts ('kg', 'lb')" in said
    assert_same_rows(tmp_path / "local" / workspace.TRAINING_ROWS, workspace.TRAINING_ROWS)
    types = {
        column.name: (column.kind, column.convention)
        for column in read_archive(Preparation, workspace.PREPARATION).preparer.schema.types
    }
    assert [types[name] for name in files[1]] == [
        ("category", None),
        ("number", None),
        ("date", "dmy"),
        ("number", ","),
        ("category", None),
        ("category", None),
    ]


@one_cluster
def test_words_extreme_numbers_and_filler_are_read_as_on_the_local_engine(run, tmp_path):
    (tmp_path / "input/train").mkdir(parents=True)
    for number, word in enumerate(["refused", "unsure"]):
        rows = churn(80, number)
        rows = rows.assign(months=rows.months.astype(str).mask(rows.index % 5 == 0, word), spend=rows.spend * 1e-50)
        filler = ",,,0,0,,0\n" * 9
        (tmp_path / f"input/train/{number}.csv").write_text(rows.to_csv(index=False) + filler)
    for kind in ("local", "dask"):
        assert "filler rows" in run(kind, "prepare")
    assert_same_rows(tmp_path / "local" / workspace.TRAINING_ROWS, workspace.TRAINING_ROWS)
    names = [maker.feature.name for maker in read_archive(Preparation, workspace.PREPARATION).preparer.makers]
    assert {"months", "months (word)", "spend (times 1e+47)"} <= set(names)


@one_cluster
def test_wrong_labels_are_left_out_as_on_the_local_engine(run, tmp_path):
    (tmp_path / "input/train").mkdir(parents=True)
    for number, wrong in enumerate([-999, 4.2e9]):
        rows = churn(80, number)
        rows.assign(Churn=(rows.months * 1.5).mask(rows.index == 5, wrong)).to_csv(
            tmp_path / f"input/train/{number}.csv", index=False
        )
    for kind in ("local", "dask"):
        said = run(kind, "prepare")
        assert "line 7" in said and "4,200,000,000 seems a slip" in said and "in 158 rows" in said
    assert_same_rows(tmp_path / "local" / workspace.TRAINING_ROWS, workspace.TRAINING_ROWS)
