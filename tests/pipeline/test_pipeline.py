"""The real dvc, on a copy of this repository."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, load, pipeline, read_table
from catleaf.core.settings.yaml_reader import read_yaml
from tests.helpers import ROOT, churn
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]


@pytest.fixture
def project(tmp_path):
    return Project.copy_of_repository(tmp_path / "project")


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_is_one_script_that_calls_one_public_function(name):
    assert (STAGES[name]["cmd"], STAGES[name]["deps"][0]) == (f"python -m stages.{name}", f"stages/{name}.py")
    script = (ROOT / f"stages/{name}.py").read_text()
    assert re.findall(r".*import.*", script) == ["from catleaf import pipeline"]
    assert re.findall(r"pipeline\.(\w+)\(", script) == ["stage", name] and name in pipeline.__all__


def test_a_stage_imports_no_library_that_it_can_do_without(tmp_path):
    churn(200).to_csv(tmp_path / "churn.csv", index=False)
    data = {"train": "churn.csv", "target": "Churn"}
    (tmp_path / "params.yaml").write_text(json.dumps({"input_dir": ".", "dataset": "d", "datasets": {"d": data}}))
    project = Project(tmp_path, PYTHONPATH=str(ROOT))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/model.catleaf").touch()  # With nothing to score, predict only copies it.
    for name, needed in {"download": [], "prepare": ["numpy"], "encode": ["numpy", "xgboost"], "predict": []}.items():
        code = f"import runpy, sys; runpy.run_module('stages.{name}', run_name='__main__'); print(*sys.modules)"
        imported = project.run("python", "-c", code).splitlines()[-1].split()
        assert [name for name in ("numba", "numpy", "pandas", "sklearn", "xgboost") if name in imported] == needed


@pytest.mark.long
def test_the_experiment_loop_on_adult(project):
    assert stages_run(project.run("dvc", "repro")) == list(STAGES)
    first = project.metrics
    assert first["auc"] >= 0.924
    assert first["auc"] == pytest.approx(json.loads((ROOT / "metrics/auc.json").read_text())["auc"], abs=0.001)
    assert first["baselines"].keys() == {"tree", "logistic", "xgboost", "trees"}
    assert stages_run(project.run("dvc", "repro")) == []
    project.commit()

    assert stages_run(project.experiment("gb.n_estimators=200")) == AFTER_A_MODEL_CHANGE
    change = json.loads(project.run("dvc", "metrics", "diff", "--json"))["metrics/auc.json"]["auc"]
    assert change["old"] == first["auc"] != change["new"]
    assert len(json.loads(project.run("dvc", "plots", "diff", "--json"))["data"]) == 5
    assert stages_run(project.experiment("gb.n_estimators=100")) == []  # All of it comes from DVC's cache.
    assert project.metrics == first
    assert stages_run(project.experiment("train.C=0.1")) == ["train", "evaluate", "report", "predict"]
    assert project.metrics["auc"] != first["auc"]

    project.edit("stages/report.py", '"""', '"""Edited. ')
    assert stages_run(project.run("dvc", "repro", "encode", "report", "predict")) == ["report"]
    project.edit("catleaf/evaluate/report/templates/report.css", "{", "{ ")
    assert json.loads(project.run("dvc", "status", "--json")).keys() == STAGES.keys() - {"download"}


@pytest.mark.long
def test_a_queued_sweep_of_the_group_recipe_and_its_comparison(project):
    project.edit("params.yaml", "dataset: adult", "dataset: titanic")
    project.edit("params.yaml", "method: leaf", "method: loo")
    assert "887 groups" in project.run("dvc", "repro")
    assert project.metrics["auc"] > project.metrics["baselines"]["xgboost"]["auc"]
    project.commit()
    project.experiment("train.max_depth=1,4,0", flags=["--queue", "--name", "depth"])
    project.run("dvc", "exp", "run", "--run-all")
    assert all(f"depth-{number}" in project.run("dvc", "exp", "show", "--csv") for number in (1, 2))

    text = project.run("catleaf", "compare", "--plot", "sweep.svg", "--markdown", "sweep.md")
    verdicts = {line.split()[0]: line.split("  ")[-1].strip() for line in text.splitlines()[1:4]}
    assert (verdicts["HEAD"], verdicts["depth-2"], len(verdicts)) == ("baseline", "within noise", 3)
    assert "depth-3 failed" in text
    assert "train.max_depth" in (project.folder / "sweep.svg").read_text()
    assert (project.folder / "sweep.md").read_text().startswith("| run |")


def titanic_parameters(dataset="titanic"):
    return (ROOT / "params.yaml").read_text().replace("dataset: adult", f"dataset: {dataset}")


def test_kaggles_files_give_a_submission(stages, public_data):
    Path("params.yaml").write_text(titanic_parameters("titanic_kaggle").replace("method: leaf", "method: loo"))
    assert "titanic/train.csv: no such file" in stages("download", status=1).err
    shutil.copytree(public_data / "titanic", "data/input/titanic")
    stages("download", "prepare", "encode", "train", "baselines", "evaluate", "predict")
    submission = pd.read_csv("data/predictions/submission.csv")
    truth = pd.read_csv(public_data / "titanic/test_labels.csv")
    assert (list(submission), submission.PassengerId.tolist()) == (list(truth), truth.PassengerId.tolist())
    assert (submission.Survived == truth.Survived).mean() == pytest.approx(0.79665, abs=0.0001)


@pytest.mark.long
def test_own_files_three_routes_a_kill_and_an_edit(project, cli):
    inputs = project.folder / "data/input"
    for name, frame in {
        "train": churn(700),
        "test": churn(300, 1),
        "score": churn(50, 2).drop(columns="Churn"),
    }.items():
        frame.to_csv(inputs / f"{name}.csv", sep=";", decimal=",", index=False)
    files = [f"datasets.mine.{name}={name}.csv" for name in ("train", "test", "score")]
    project.experiment(
        "dataset=mine",
        *files,
        "datasets.mine.target=Churn",
        "datasets.mine.id=customer",
        "encode.method=auto",
        "cv.folds=2",
        "predict.refit=false",
        "prepare.factorize=sorted",
    )
    assert project.metrics["cv"]["auc"] > 0.6

    from_pipeline = (project.folder / "data/predictions/predictions.csv").read_text()
    cli("fit", inputs / "train.csv", "--target", "Churn", "--id", "customer", "--no-validate", "-o", "model")
    assert cli("predict", "model", inputs / "score.csv").out == from_pipeline
    X, new = read_table(inputs / "train.csv"), read_table(inputs / "score.csv")
    expected = read_table(project.folder / "data/predictions/predictions.csv").probability
    for model in (
        CatLeafClassifier(id="customer").fit(X.drop(columns="Churn"), X.Churn),
        load(project.folder / "data/model.catleaf"),
    ):
        np.testing.assert_array_equal(model.predict_proba(new)[:, 1], expected)

    before = (project.folder / "metrics/auc.json").read_bytes()
    options = {"cwd": project.folder, "env": project.environment, "text": True, "start_new_session": True}
    with subprocess.Popen(
        ["dvc", "repro", "--force", "--downstream", "train"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        **options,
    ) as running:
        assert any("stages.train" in line for line in running.stdout)
        os.killpg(running.pid, signal.SIGKILL)
    project.run("dvc", "repro")
    assert (project.folder / "data/model.catleaf").is_file()
    project.run("dvc", "repro", "--force", "--single-item", "evaluate")
    assert (project.folder / "metrics/auc.json").read_bytes() == before

    churn(700).assign(spend=lambda frame: (frame.Churn == "Yes") * 1.5).to_csv(inputs / "train.csv", index=False)
    output = project.experiment("audit.on_leak=fail", "cv.folds=null", fails=True)
    assert stages_run(output) == ["download", "prepare", "encode", "train", "baselines", "evaluate"]
    (error,) = [line for line in output.splitlines() if line.startswith("error:")]
    assert "'spend' nearly gives the label away" in output[output.index(error) :]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("n_estimators: 100", "n_estimator: 100", "gb.n_estimator is not a parameter"),
        ("sha256: c617", "sha256: 0617", "wrong checksum"),
        ("target: survived", "target: pclass\n    task: binary", "has 3 values"),
        ("target: survived", "target: null", "datasets.titanic.target is not set"),
    ],
)
def test_bad_parameters_stop_the_pipeline_with_one_message(stages, old, new, message):
    Path("params.yaml").write_text(titanic_parameters().replace(old, new, 1))
    output = stages("download", "prepare", status=1).err
    (error,) = [line for line in output.splitlines() if line.startswith("error:")]
    assert message in error
