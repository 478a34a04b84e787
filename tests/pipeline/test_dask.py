"""The Dask engine beside the local one, on real worker processes."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.planted import ROWS, ordinary
from catleaf import CatleafWarning, load
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.params import settings_of
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.features.encoding import Encoding
from catleaf.features.keys import Key
from catleaf.features.sampling import down_sampled
from catleaf.features.schemes import CrossFit
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.common.prepared import partitions_of
from catleaf.pipeline.dask.boosting import read_part
from catleaf.pipeline.dask.encode import ALL_ROWS
from catleaf.pipeline.dask.statistics import PartitionPlan
from catleaf.prepare.store import read_examples
from tests.helpers import churn, payments
from tests.pipeline.engines import (
    IN_ONE_SAMPLE,
    LINKED,
    all_rows,
    assert_same_rows,
    customers,
    one_cluster,
    write_parts,
)


@one_cluster
@pytest.mark.parametrize(
    ("by", "form", "outcome", "more"),
    [
        ("random", "csv", None, {"weight": "months"}),
        ("group", "parquet", "queue", {}),
        ("time", "parquet", None, {"entity": ["store", "phone"], "label_delay": "20d"}),
        ("stratified", "csv", "margin", {}),
        ("auto", "csv", None, {"time": None}),
    ],
)
@pytest.mark.long
def test_a_table_that_fits_in_a_sample_is_prepared_as_on_the_local_engine(run, tmp_path, by, form, outcome, more):
    write_parts(customers(2500, 0, outcome).sort_values("joined"), tmp_path / "input/train", form)
    write_parts(customers(300, 1).drop(columns="Churn"), tmp_path / "input/score", form)
    data = LINKED | {"score": "score", "time": "joined", "derived": {"area": {"column": "store", "pattern": "^.."}}}
    sections = {"split": {"by": by}, "encode": {"method": "loo"}, "engine": IN_ONE_SAMPLE}
    said = [run(kind, "encode", data | more, **sections) for kind in ("local", "dask")]
    for pattern in r"linked .*", r"target .*", r"The group key .*", r"loo: .*":
        assert re.search(pattern, said[0])[0] in said[1]
    local = tmp_path / "local"
    for path in workspace.PREPARATION, workspace.ENCODING:
        assert (local / path).read_bytes() == path.read_bytes()
    for rows in workspace.TRAINING_ROWS, workspace.TEST_ROWS:
        assert_same_rows(local / rows, rows)


@one_cluster
@pytest.mark.parametrize(
    ("by", "loo", "outcome", "more"),
    [
        ("random", {"keys": [["store", "plan"], ["months"]]}, None, {}),
        ("group", {"smoothing": 3}, "queue", {}),
        ("time", {}, None, {"entity": ["store"], "label_delay": "20d"}),
        ("stratified", {"scheme": "loo", "counts": False}, None, {}),
        ("random", {}, "margin", {"weight": "months"}),
    ],
)
@pytest.mark.long
def test_merged_statistics_are_those_of_the_whole_table(run, tmp_path, monkeypatch, by, loo, outcome, more):
    write_parts(customers(5000, 0, outcome).sort_values("joined"), tmp_path / "input/train", "parquet")
    encode = {"method": "loo", "level": "none", "keep_negatives": 1 if outcome else 0.7}
    run("dask", "encode", LINKED | {"time": "joined"} | more, split={"by": by}, loo=loo, encode=encode)
    settings, found = (
        settings_of(read_yaml(workspace.PARAMS), workspace.PARAMS),
        read_archive(Encoding, workspace.ENCODING),
    )
    examples, sample = (
        replace(all_rows(workspace.TRAINING_ROWS), task=found.task),
        read_examples(workspace.TRAINING_SAMPLE),
    )
    assert len(sample) < 0.6 * len(examples)

    # The local code, given nothing but the same folds.
    folds = PartitionPlan.of(sample, settings.loo).for_rows(examples).folds
    monkeypatch.setattr(CrossFit, "folds", folds)
    statistics = found.encoder.statistics
    keys = [Key.of(key.parts, examples.rows) if key.parts else key for key in statistics.keys]
    blocks = [replace(block, keys=keys) if block is statistics else block for block in found.encoder.blocks]
    encoder, expected = replace(found.encoder, blocks=blocks).fit(examples, settings)
    matrix = np.concatenate([read_part(path, "matrix") for path in partitions_of(workspace.ENCODING.parent / ALL_ROWS)])
    np.testing.assert_allclose(matrix, expected.matrix, rtol=1e-6, atol=1e-7)
    held_out = all_rows(workspace.TEST_ROWS).rows
    np.testing.assert_allclose(found.encoder.transform(held_out), encoder.transform(held_out), rtol=1e-6, atol=1e-7)
    assert found.encoder.kept_negatives == pytest.approx(encoder.kept_negatives)
    in_sample = np.isin(down_sampled(examples, settings).records, sample.records)
    np.testing.assert_array_equal(found.training.matrix, matrix[in_sample])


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
    assert dask["baselines"]["logistic"]["auc"] == pytest.approx(local["baselines"]["logistic"]["auc"], abs=0.03)
    for name in "auc", "log_loss":
        assert dask[name] == pytest.approx(local[name], abs=0.004)
    assert dask["train_auc"] == pytest.approx(local["train_auc"], abs=0.025)  # of a sample of 2,000 rows
    scores = pd.read_csv(workspace.PREDICTIONS / "predictions.csv")
    assert scores.customer.tolist() == new.customer.tolist()
    np.testing.assert_allclose(scores.probability, load(workspace.MODEL).predict_proba(new)[:, 1], rtol=1e-12)
    assert "Strongest leaves" in workspace.REPORT.read_text()
    assert "its training table" in cli("update", workspace.MODEL, tmp_path / "input/train", status=1).err
    assert list(Path().rglob("*.partial")) == []


@one_cluster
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
    write_parts(customers(2600, 0, outcome).sort_values("Churn"), tmp_path / "input/train")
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
    task, of_local = (Model.load(folder / workspace.MODEL).task for folder in (Path(), tmp_path / "local"))
    assert task.objective == of_local.objective and task.outcome_names == of_local.outcome_names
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
def test_the_audit_sees_leaks_through_its_samples(run, tmp_path, leaky, message):
    write_parts(leaky(churn(6000)), tmp_path / "input/train")
    said = run("dask", "report", encode={"method": "none"}, gb={"n_estimators": 3}, engine={"partition_rows": 3000})
    assert (message in said, said.count("Possible leak")) == (True, 1)
    assert json.loads(workspace.METRICS.read_text())["baselines"]["tree"]["training_rows"] < 3300
    assert "on a sample" in workspace.REPORT.read_text()


@one_cluster
@pytest.mark.parametrize(("kind", "test"), [("every row with jitter", None), ("SMOTE", None), ("SMOTE", "test")])
def test_copies_are_treated_as_on_the_local_engine(run, tmp_path, kind, test):
    random = np.random.RandomState(0)
    write_parts(ROWS[kind](ordinary(900, 0, random), random), tmp_path / "input/train")
    write_parts(ordinary(200, 0, random), tmp_path / "input/test")
    for engine in "local", "dask":
        said = run(
            engine, "encode", {"target": "y", "id": None, "test": test}, encode={"method": "loo"}, engine=IN_ONE_SAMPLE
        )
        assert ("Left out" in said) == (kind == "SMOTE")
    local = tmp_path / "local"
    assert (local / workspace.PREPARATION).read_bytes() == workspace.PREPARATION.read_bytes()
    for rows in workspace.TRAINING_ROWS, workspace.TEST_ROWS:
        assert_same_rows(local / rows, rows)
    assert (local / workspace.ENCODING).read_bytes() == workspace.ENCODING.read_bytes()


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
