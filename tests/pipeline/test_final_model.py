"""What the pipeline gives after its held-out run, and what `catleaf inspect` says of a model."""

import io
import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import ReadOptions
from catleaf.evaluate.new_rows import learnt_rows
from catleaf.model.fitted import Model
from catleaf.pipeline.project import create
from catleaf.tables.read import load_table
from tests.helpers import ROOT, churn

pytestmark = pytest.mark.filterwarnings("default::catleaf.CatleafWarning")
QUICK = "gb: {n_estimators: 8}\ncv: {folds: 3}"
STEPS = ["download", "prepare", "baselines", "encode", "train", "evaluate", "predict"]


@pytest.fixture
def pipeline(cli, stages, monkeypatch):
    """A project's steps in this process."""
    monkeypatch.setattr(create, "_put_under_version_control", lambda folder, sources: [])

    def run(frame, *flags, status=0):
        frame.to_csv("train.csv", index=False)
        churn(20, seed=2).to_csv("new.csv", index=False)
        Path("quick.yaml").write_text(QUICK)
        cli("init", ".", "--data", "train.csv", "--score", "new.csv", "--config", "quick.yaml", *flags)
        return stages(*STEPS, status=status)

    return run


def written(name):
    return pd.read_csv(workspace.PREDICTIONS / f"{name}.csv")


@pytest.mark.parametrize("with_test", [False, True])
def test_the_final_model_is_that_of_fit_on_all_rows_and_the_metrics_stay_held_out(cli, pipeline, with_test):
    train, test = churn(300), churn(100, seed=1)
    test.iloc[:, ::-1].rename(columns=str.upper).to_csv("test.csv", index=False)
    roles = ["--target", "Churn", "--id", "customer"]
    pipeline(train, *roles, "--submission", "probability", *["--test", "test.csv"] * with_test)
    pd.concat([train, *[test] * with_test]).to_csv("all.csv", index=False)
    cli("fit", "all.csv", *roles, "--method", "leaf", "--config", "quick.yaml", "--no-validate", "-o", "all")
    expected = pd.read_csv(io.StringIO(cli("predict", "all", "new.csv").out))
    assert written("predictions").equals(expected)
    assert written("submission").to_dict("list") == {"customer": [*expected.customer], "Churn": [*expected.probability]}
    assert cli("predict", workspace.MODEL, "new.csv").out != cli("predict", workspace.FINAL_MODEL, "new.csv").out

    metrics = json.loads(workspace.METRICS.read_text())
    assert metrics["rows"] == (100 if with_test else 60)
    assert f"before the refit on all rows: AUC {metrics['auc']:.4f}" in cli("inspect", workspace.FINAL_MODEL).out
    assert f"held out: AUC {metrics['auc']:.4f}" in cli("inspect", workspace.MODEL).out
    assert "no record" in cli("inspect", Path("all").rename("data/other")).out
    assert set(written("out_of_fold").fold) == {1, 2, 3} | (set() if with_test else {0})


@pytest.fixture
def finished(stages):
    """Run the steps on the files in this folder. Give what they said, and how many rows the final model learnt."""

    def run(refit, **files):
        data = {"train": "train.csv", "target": "Churn", "id": "customer"} | files
        quick = {"encode": {"method": "none"}, "gb": {"n_estimators": 5}, "predict": {"refit": refit}}
        Path("params.yaml").write_text(json.dumps({"input_dir": ".", "dataset": "d", "datasets": {"d": data}} | quick))
        return stages(*STEPS).err, Model.load(workspace.FINAL_MODEL).preparation.seen.contents.counts.sum()

    return run


@pytest.mark.parametrize(
    ("refit", "score", "learnt"), [("auto", "train.csv", 200), ("auto", None, 160), (False, "train.csv", 160)]
)
def test_there_is_always_a_final_model_and_it_says_if_it_was_not_refitted(cli, finished, refit, score, learnt):
    churn(200).to_csv("train.csv", index=False)
    said, rows = finished(refit, score=score)
    assert rows == learnt and ("has not learnt the held-out rows" in said) == (learnt == 160)
    assert "AUC" in cli("inspect", workspace.FINAL_MODEL).out
    if score:
        assert (
            cli("predict", workspace.FINAL_MODEL, score).out == (workspace.PREDICTIONS / "predictions.csv").read_text()
        )


WRITERS = {
    "comma.csv": lambda frame, name: frame.to_csv(name, index=False),
    "german.csv": lambda frame, name: frame.to_csv(name, index=False, sep=";", decimal=",", date_format="%d.%m.%Y"),
    "typed.parquet": lambda frame, name: frame.to_parquet(name),
}


@pytest.mark.parametrize(("train", "test"), list(permutations(WRITERS, 2)))
def test_train_and_test_files_in_different_formats_are_both_learnt(finished, train, test):
    rows = churn(200).astype({"joined": "datetime64[s]"}).assign(unused=np.arange(200) / 8)
    WRITERS[train](rows[:150], train)
    WRITERS[test](rows[150:], test)
    assert finished(True, train=train, test=test, drop="unused")[1] == 200
    rows.to_parquet("all.parquet")
    found, _ = learnt_rows(Model.load(workspace.FINAL_MODEL).preparation, load_table("all.parquet", ReadOptions()))
    assert found.rows.all()


def test_a_refit_that_fails_leaves_a_warning_and_the_held_out_model(finished):
    rows = churn(200).assign(share=1 + np.arange(200) / 8)
    rows[:150].to_parquet("train.parquet")
    rows[150:].to_csv("test.csv", index=False)
    said, learnt = finished(True, train="train.parquet", test="test.csv", weight="share")
    assert learnt == 150 and "since the refit failed. The column 'share'" in said


def test_out_of_fold_rows_join_back_and_give_the_cross_validated_loss(pipeline):
    frame = churn(300).assign(plan=lambda frame: frame.plan.mask(frame.index % 50 == 3))
    pipeline(frame, "--target", "plan", "--submission", "probability", "--drop", "customer")
    rows, classes = written("out_of_fold"), ["basic", "pro", "team"]
    assert list(rows) == ["row", "fold", *(f"probability_{name}" for name in classes), "observed"]
    assert rows.observed.tolist() == frame.plan[rows.row - 1].tolist() == frame.plan.dropna().tolist()
    losses = -np.log([row[f"probability_{row.observed}"] for _, row in rows.iterrows()])
    metrics = json.loads(workspace.METRICS.read_text())
    assert losses[rows.fold > 0].mean() == pytest.approx(metrics["cv"]["log_loss"], abs=1e-5)
    assert losses[rows.fold == 0].mean() == pytest.approx(metrics["log_loss"], abs=1e-5)
    assert list(written("submission")) == ["row", *classes]


def test_a_number_has_no_probability_to_submit(cli, pipeline):
    flags = ["--target", "months", "--id", "customer", "--submission", "probability"]
    assert "Set predict.submission to answer" in pipeline(churn(200), *flags, status=1).err
    assert list(written("out_of_fold")) == ["customer", "fold", "prediction", "observed"]
    assert "predicts 'months': a number" in cli("inspect", workspace.MODEL).out


def test_inspect_says_what_a_model_is_what_it_needs_and_how_good_it_was(cli):
    churn(300).assign(ticket=[f"T{at}" for at in range(300)]).to_csv("rows.csv", index=False)
    flags = ["--target", "Churn", "--id", "customer", "--method", "none", "--threshold", "f1"]
    said = cli("fit", "rows.csv", *flags, "-o", "model").err
    (estimate,) = (line for line in said.splitlines() if line.startswith("validated:"))
    text = cli("inspect", "model").out
    assert f"'Yes' when its probability is above {Model.load('model').threshold:.4g}, which was chosen for f1" in text
    assert ["store", "category"] in [line.split() for line in text.splitlines()]
    assert "does not use 'ticket'" in text and estimate in text
    Path("cut").write_bytes(Path("model").read_bytes()[:500])
    assert "is damaged" in cli("inspect", "cut", status=1).err
    for old in (ROOT / "tests/saved").glob("format[12]/[ah]*.catleaf"):
        assert "no record" in cli("inspect", old).out
