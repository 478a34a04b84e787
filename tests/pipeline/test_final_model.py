"""What the pipeline gives after its held-out run, and what `catleaf inspect` says of a model."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.core.settings import workspace
from catleaf.model.fitted import Model
from catleaf.pipeline.project import create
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
    pipeline(train, *roles, "--refit", "--submission", "probability", *["--test", "test.csv"] * with_test)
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
    estimate = cli("fit", "rows.csv", *flags, "-o", "model").out
    text = cli("inspect", "model").out
    assert f"'Yes' when its probability is above {Model.load('model').threshold:.4g}, which was chosen for f1" in text
    assert ["store", "category"] in [line.split() for line in text.splitlines()]
    assert "does not use 'ticket'" in text and text.endswith(estimate)
    Path("cut").write_bytes(Path("model").read_bytes()[:500])
    assert "is damaged" in cli("inspect", "cut", status=1).err
    for old in (ROOT / "tests/saved").glob("format[12]/[ah]*.catleaf"):
        assert "no record" in cli("inspect", old).out
