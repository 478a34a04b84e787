"""What users add to a project: stages, files outside input_dir, sections of params.yaml and edits to the scripts."""

import json
import re
from pathlib import Path

import pytest

from catleaf import CatleafError, pipeline
from catleaf.core.settings.params import load_settings
from tests.helpers import ROOT, churn
from tests.projects import Project, stages_run

PARAMS = {"dataset": "d", "datasets": {"d": {"target": "y"}}, "exports": {"folders": ["far"]}}
READER = {"cmd": "true", "params": ["exports"]}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))


@pytest.mark.long
def test_the_manuals_own_stage_and_edited_script(cli, tmp_path):
    section = (ROOT / "docs/pipeline.md").read_text().partition("## A stage of your own")[2].partition("\n## ")[0]
    script, parameters, stage, evaluate = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    (rows := churn(3000)).to_csv("churn.csv", index=False)
    cli("init", "mine", "--data", "churn.csv", "--target", "Churn", "--id", "customer")
    project = Project(tmp_path / "mine")
    (project.folder / "stages/clean.py").write_text(script)
    (project.folder / "stages/evaluate.py").write_text(evaluate)
    project.edit("params.yaml", "split:", f"{parameters}\nsplit:")
    project.edit("params.yaml", "by: auto", "by: random")
    project.edit("params.yaml", "train: churn.csv", "train: data/clean.csv")
    project.edit("dvc.yaml", "artifacts:", f"{stage}\nartifacts:")
    assert "deps of the download stage" in project.run("dvc", "repro", fails=True)
    project.edit("dvc.yaml", "      - ${input_dir}\n", "      - ${input_dir}\n      - data/clean.csv\n")
    assert stages_run(project.run("dvc", "repro"))[:2] == ["clean", "download"]
    assert project.metrics["rows"] == pytest.approx((rows.months >= 3).sum() / 5, abs=1)

    project.commit()
    project.experiment("clean.least_months=6")
    assert project.metrics["rows"] == pytest.approx((rows.months >= 6).sum() / 5, abs=1)
    project.edit("params.yaml", "ranges: {}", "ranges: {gb.n_estimators: [20]}")
    project.edit("params.yaml", "defaults: true", "defaults: false")
    assert "Verdict" in project.run("catleaf", "tune", "--trials", "1")


@pytest.mark.parametrize(
    ("path", "stage"),
    [
        ("dvc.yaml", READER),
        ("dvc.yaml", {"cmd": "true", "params": ["exports.folders"]}),
        ("dvc.yaml", {"cmd": "true", "params": [{"params.yaml": None}]}),
        ("dvc.yaml", {"cmd": "true", "deps": ["params.yaml"]}),
        ("dvc.yaml", {"cmd": "ls ${exports.folders[0]}"}),
        ("dvc.yaml", {"foreach": ["a", "b"], "do": READER}),
        ("reports/dvc.yaml", {"cmd": "true", "params": [{"../params.yaml": ["exports"]}]}),
    ],
)
def test_a_section_is_the_users_if_dvc_reads_it_and_misspellings_are_still_caught(path, stage):
    write("params.yaml", PARAMS)
    write("dvc.yaml", {"stages": {"other": {"cmd": "true", "params": ["gb", {"other.yaml": ["exports"]}]}}})
    with pytest.raises(CatleafError, match=r"exports is not a parameter.*list it in dvc.yaml"):
        load_settings()
    write(path, {"stages": {"mine": stage}})
    assert load_settings().data.target == "y"
    for misspelt, meant in ({"trian": {"C": 1}}, "train"), ({"gb": {"n_estimator": 1}}, "n_estimators"):
        write("params.yaml", PARAMS | misspelt)
        with pytest.raises(CatleafError, match=f"is not a parameter. Did you mean '{meant}'"):
            load_settings()


def test_fit_takes_a_projects_params_with_the_users_section(cli, churn_file):
    write("project/params.yaml", {"exports": {}, "encode": {"method": "none"}})
    write("project/dvc.yaml", {"stages": {"mine": READER}})
    cli("fit", churn_file, "--target", "Churn", "--config", "project/params.yaml", "--no-validate", "-o", "model")


@pytest.mark.parametrize(
    ("place", "dependency", "is_tracked"),
    [
        ("far/rows.csv", "far/rows.csv", True),
        ("far/rows.csv", "./far", True),
        ("far", "far/", True),
        ("far/rows.csv", "${exports.folders[0]}/${name}", True),
        ("far", "far/rows.csv", False),
        ("far/rows.csv", "far/other.csv", False),
        ("far/rows.csv", "fa", False),
    ],
)
def test_a_file_outside_input_dir_serves_if_download_depends_on_it(place, dependency, is_tracked):
    write("far/rows.csv", "y")
    write("params.yaml", params := PARAMS | {"datasets": {"d": {"target": "y", "train": place}}})
    download = {"cmd": "true", "deps": ["data/input", dependency], "outs": ["data/raw"]}
    # That another stage depends on it would not rerun the download.
    stages = {"download": download, "mine": READER | {"deps": [place]}}
    write("dvc.yaml", {"vars": [{"name": "rows.csv"}], "stages": stages})
    if is_tracked:
        assert pipeline.download(params) == {"train": Path("data/raw/train", Path(place).name)}
        assert [path.read_text() for path in Path("data/raw").rglob("rows.csv")] == ['"y"']
    else:
        with pytest.raises(CatleafError, match="deps of the download stage"):
            pipeline.download(params)
