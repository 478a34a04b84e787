"""The built wheel, away from the checkout. Its dependencies are this environment's, so no network is needed."""

import email
import json
import subprocess
import sys
import zipfile

import pytest

from catleaf import __version__
from tests.helpers import ROOT, churn
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run


@pytest.mark.long
def test_a_wheel_makes_and_runs_a_project(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    required = email.message_from_string(next(tmp_path.glob("site/*.dist-info/METADATA")).read_text()).get_all(
        "Requires-Dist"
    )
    assert [
        name for name in required if "extra" not in name and name.startswith(("dvc", "dask", "dabl", "mglearn"))
    ] == []

    outside = Project(tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert str(tmp_path / "site") in outside.run("python", "-c", "import catleaf; print(catleaf.__file__)")
    churn(400).to_csv(tmp_path / "my churn.csv", index=False)
    arguments = ["catleaf", "init", "mine", "--data", "my churn.csv", "--target", "Churn", "--id", "customer"]
    outside.run(*arguments)
    assert "Nothing was changed" in outside.run(*arguments, fails=True)

    project = Project(tmp_path / "mine", PYTHONPATH=str(tmp_path / "site"))
    project.run("dvc", "repro")
    assert project.metrics["auc"] > 0.6
    assert "my churn.csv" not in project.run("git", "ls-files")
    # A temporary run sees only what git and DVC track, so this also shows that the data is tracked.
    output = project.experiment("gb.n_estimators=200", flags=["--temp"])
    assert stages_run(output) == AFTER_A_MODEL_CHANGE
    assert "gb.n_estimators" in project.run("catleaf", "compare")

    # Another release is installed.
    assert f"version: {__version__}" in (project.folder / "dvc.lock").read_text()
    for name in ("core/version.py", "pipeline/project/template_files/catleaf.yaml"):
        outside.edit(f"site/catleaf/{name}", __version__, "99.0")
    assert "Run `catleaf upgrade`" in project.run("python", "-m", "stages.train", fails=True)
    assert "+version: 99.0" in project.run("catleaf", "upgrade")
    stale = json.loads(project.run("dvc", "status", "--json"))
    assert stale.keys() == {"prepare", "baselines", *AFTER_A_MODEL_CHANGE}
