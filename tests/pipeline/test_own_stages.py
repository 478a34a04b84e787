"""What users add to a project: stages, files outside input_dir, sections of params.yaml and edits to the scripts."""

import json
from pathlib import Path

import pytest

from catleaf import CatleafError, pipeline
from catleaf.core.settings.params import load_settings

PARAMS = {"dataset": "d", "datasets": {"d": {"target": "y"}}, "exports": {"folders": ["far"]}}
READER = {"cmd": "true", "params": ["exports"]}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))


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
