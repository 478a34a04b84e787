"""`catleaf init`, its flags, and the surroundings that a project may find itself in."""

import re
from pathlib import Path

import numpy as np
import pytest

from catleaf import CatleafError
from catleaf.core.settings.effects import dotted, idle_under
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.sections import Source
from catleaf.model.fitted import Model
from catleaf.pipeline.project import create
from catleaf.tables.sources.fetch import fetch
from tests.helpers import churn, fitted, settings_for

pytestmark = pytest.mark.filterwarnings("default::catleaf.CatleafWarning")


@pytest.fixture
def without_dvc(monkeypatch):
    monkeypatch.setattr(create, "_put_under_version_control", lambda folder, sources: [])


def test_init_takes_every_flag_of_fit_that_is_a_setting(cli, churn_file, without_dvc):
    fit, init = (set(re.findall(r"--[\w-]+", cli(command, "--help").out)) for command in ("fit", "init"))
    assert fit - init == {"--output", "--json", "--report", "--no-validate"}
    Path("config.yaml").write_text(
        "gb: {max_leaves: null, max_depth: 3}\ncv: {folds: 3}\ndataset: a\n"
        "datasets: {a: {target: Churn, derived: {year: {column: joined, separator: '-'}}}}"
    )
    flags = "--config config.yaml --method none --keep-negatives 0.5 --on-leak fail --drop plan,spend --missing ?"
    cli("init", "new", "--data", churn_file, *flags.split())
    made = load_settings("new/params.yaml")
    assert (made.encode.method, made.encode.keep_negatives, made.audit.on_leak) == ("none", 0.5, "fail")
    assert (made.gb.max_leaves, made.gb.max_depth, made.cv.folds, made.split.by) == (None, 3, 3, "auto")
    assert (made.data.drop, made.data.read.missing, list(made.data.derived)) == (["plan", "spend"], ["?"], ["year"])
    cli("init", "plain", "--data", churn_file, "--target", "Churn")
    assert load_settings("plain/params.yaml").encode.method == "leaf"


@pytest.mark.parametrize(
    "arguments",
    [
        "--drop plan store churn.csv --target Churn",
        "--target Churn --drop plan --drop store churn.csv",
        "--drop plan store --categorical months churn.csv --target Churn",
        "churn.csv --drop plan store --target Churn",
    ],
)
def test_a_list_of_columns_leaves_the_file_alone(cli, churn_file, arguments):

    Path("store").mkdir()  # which is still a column, since the command has its file
    cli("fit", "-o", "model", "--method", "none", "--no-validate", *arguments.split())
    assert Model.load("model").preparation.data.drop == ["plan", "store"]
    assert cli("predict", "--missing", "?", "model", "churn.csv").out == cli("predict", "model", "churn.csv").out
    assert "--drop takes every word after it" in cli("fit", "-o", "model", "--drop", "a", "gone.csv", status=2).err


OTHER_VALUES = {
    "gb.engine": "sklearn",
    "gb.n_estimators": 3,
    "gb.max_depth": 1,
    "gb.reg_lambda": 50,
    "gb.seed": 5,
    "loo.smoothing": 500,
    "loo.counts": False,
    "auto.effort": 1,
    "train.C": 50,
    "train.shrink_to": "zero",
    "train.n_estimators": 3,
    "train.max_depth": 1,
}


@pytest.mark.parametrize(
    ("method", "model", "engine"),
    [
        ("leaf", None, "xgboost"),
        ("leaf", "tree", "sklearn"),
        ("loo", None, "xgboost"),
        ("loo", "logistic", "xgboost"),
        ("none", None, "xgboost"),
        ("auto", None, "xgboost"),
    ],
)
def test_just_the_settings_that_are_called_idle_change_no_prediction(method, model, engine):
    def run(names):
        sections = {
            "encode": {"method": method},
            "gb": {"n_estimators": 8, "engine": engine},
            "train": {"model": model, "n_estimators": 8, "C": 0.1},
        }
        for section, key in (name.split(".") for name in names):
            sections.setdefault(section, {})[key] = OTHER_VALUES[f"{section}.{key}"]
        settings = settings_for({"target": "Churn", "id": "customer"}, **sections)
        made, _, _, held = fitted(churn(150), settings)
        return made.scored(held).prediction, dotted(settings)

    usual, parameters = run([])
    idle = [name for name in OTHER_VALUES if idle_under(name, parameters)]
    np.testing.assert_array_equal(run(idle)[0], usual)
    for name in (name for name in OTHER_VALUES if name not in idle and OTHER_VALUES[name] != parameters[name]):
        assert not np.array_equal(run([name])[0], usual), name


def test_an_idle_setting_is_named_by_fit_the_pipeline_and_compare(cli, stages, churn_file, without_dvc):
    fit = ["fit", churn_file, "--target", "Churn", "--no-validate", "--method", "none", "-o"]
    assert "no effect" not in cli(*fit, "plain").err
    assert "(--effort) has no effect on the model under encode.method=none" in cli(*fit, "keen", "--effort", 3).err
    churn(200, seed=1).to_csv("new.csv", index=False)
    assert "In keen, auto.effort has no effect" in cli("compare", "plain", "keen", "--data", "new.csv").out
    Path("idle.yaml").write_text("gb: {n_estimators: 200, colsample: 1}\ntrain: {n_estimators: 3}")
    cli("init", ".", "--data", churn_file, "--target", "Churn", "--method", "loo", "--config", "idle.yaml")
    said = stages("download", "prepare", "encode", "train").err
    assert said.count("gb.n_estimators, gb.colsample have no effect on the model under") == 1


def test_a_linked_folder_that_dvc_cannot_see_into_is_refused(tmp_path):
    inputs, outside = tmp_path / "input", tmp_path / "outside"
    for folder in (inputs / "logs", inputs / "older", outside):
        folder.mkdir(parents=True)
        (folder / "rows.csv").write_text("a\n1\n")
    (inputs / "logs/older").symlink_to(inputs / "older")
    copy, _ = fetch(Source(**{"from": "logs"}), inputs, tmp_path / "raw")
    assert (copy / "older/rows.csv").is_file()
    (inputs / "older/far").symlink_to(outside)
    for place in ("logs", "older/far", "older/far/rows.csv"):
        with pytest.raises(CatleafError, match="far is a link to a folder outside input_dir"):
            fetch(Source(**{"from": place}), inputs, tmp_path / "raw")
    (inputs / "older/far").unlink()
    (inputs / "older/loop").symlink_to(inputs / "logs")
    with pytest.raises(CatleafError, match="a folder that holds it"):
        fetch(Source(**{"from": "logs"}), inputs, tmp_path / "raw")


def test_a_failed_init_leaves_nothing_behind(cli, churn_file, monkeypatch):
    def fail(folder, *arguments):
        raise CatleafError("dvc failed")

    monkeypatch.setattr(create, "dvc", fail)
    Path(".gitignore").write_text("data/")
    for folder in (".", "new/project"):
        cli("init", folder, "--data", churn_file, "--target", "Churn", status=1)
        assert sorted(path.name for path in Path().iterdir()) == [".gitignore", "churn.csv"]
    assert Path(".gitignore").read_text() == "data/"
