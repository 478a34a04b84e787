"""The real dvc, on a copy of this repository."""

import json
import os
import shutil
import signal
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, load, read_table
from catleaf.core.settings.params import read_yaml
from catleaf.pipeline.project import code
from tests.helpers import ROOT, churn
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run
from tests.stage_code import code_of, modules_of

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]


@pytest.fixture
def project(tmp_path):
    return Project.copy_of_repository(tmp_path / "project")


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_just_the_code_that_it_imports(stage):
    deps, steps = STAGES[stage]["deps"], STAGES[stage]["cmd"].partition("catleaf stage ")[2].split()
    assert {path for path in deps if path.startswith(("catleaf/", "stages/"))} == code_of(stage)
    if stage not in ("check", "download"):
        assert [path for path in deps if "checked" in path] == [f"data/checked/{step}.json" for step in steps]
        for step, engine in product(steps, ["local", "dask"]):
            assert code.modules_of(ROOT / f"stages/{step}.py", engine) == modules_of(step, engine)


def test_the_experiment_loop_on_adult(project):
    assert sorted(stages_run(project.run("dvc", "repro"))) == sorted(STAGES)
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
    # -S lays params.yaml out anew, so it is checked again. All else comes from DVC's cache.
    assert stages_run(project.experiment("gb.n_estimators=100")) == ["check"]
    assert project.metrics == first

    project.edit("catleaf/report/templates/report.css", "74rem", "70rem")
    assert stages_run(project.run("dvc", "repro", "encode", "report", "predict")) == ["check", "evaluate"]

    def steps_changed_by(*names):
        before = {path: path.read_text() for path in (project.folder / "data/checked").iterdir()}
        for name in names:
            project.edit(f"catleaf/{name}", '"""', '"""Edited. ')
        project.run("python", "-m", "stages.record")
        return {path.stem for path in before if path.read_text() != before[path]}

    assert steps_changed_by("engines/dask/train.py", "cli/fit.py") == set()
    assert steps_changed_by("audit/checks.py", "evaluate/curves.py") == {"evaluate", "report", "predict"}
    assert len(steps_changed_by("prepare/split.py")) == 7


@pytest.mark.long
def test_the_first_releases_params_and_project_still_run(project):
    """Neither has heard of the engine."""
    shutil.copyfile(ROOT / "tests/saved/format1/params.yaml", project.folder / "params.yaml")
    project.edit("params.yaml", "dataset: adult", "dataset: titanic")
    project.edit("params.yaml", "method: leaf", "method: loo")
    project.edit("params.yaml", "encoder: null", "encoder: woe")  # which needs pandas and scikit-learn in a stage
    project.run("dvc", "repro")
    first = project.metrics
    shutil.copyfile(ROOT / "tests/saved/format1/dvc.yaml", project.folder / "dvc.yaml")
    (project.folder / "data/engine.json").unlink()
    assert len(stages_run(project.run("dvc", "repro"))) == 8
    assert project.metrics == first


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


def test_kaggles_files_give_a_submission(cli, public_data):
    Path("params.yaml").write_text(titanic_parameters("titanic_kaggle").replace("method: leaf", "method: loo"))
    assert "titanic/train.csv: no such file" in cli("stage", "download", status=1).err
    shutil.copytree(public_data / "titanic", "data/input/titanic")
    cli("stage", "download", "prepare", "encode", "train", "predict")
    submission = pd.read_csv("data/predictions/submission.csv")
    truth = pd.read_csv(public_data / "titanic/test_labels.csv")
    assert (list(submission), submission.PassengerId.tolist()) == (list(truth), truth.PassengerId.tolist())
    assert (submission.Survived == truth.Survived).mean() >= 0.79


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
        assert any("stage encode train" in line for line in running.stdout)
        os.killpg(running.pid, signal.SIGKILL)
    project.run("dvc", "repro")
    assert (project.folder / "data/model.catleaf").is_file()
    project.run("dvc", "repro", "--force", "--single-item", "evaluate")
    assert (project.folder / "metrics/auc.json").read_bytes() == before

    churn(700).assign(spend=lambda frame: (frame.Churn == "Yes") * 1.5).to_csv(inputs / "train.csv", index=False)
    output = project.experiment("audit.on_leak=fail", "cv.folds=null", fails=True)
    assert stages_run(output)[:4] == ["check", "download", "prepare", "baselines"]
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
def test_bad_parameters_stop_the_pipeline_with_one_message(cli, old, new, message):
    Path("params.yaml").write_text(titanic_parameters().replace(old, new, 1))
    output = cli("stage", "check", "download", "prepare", status=1).err
    (error,) = [line for line in output.splitlines() if line.startswith("error:")]
    assert message in error
