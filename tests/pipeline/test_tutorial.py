"""Projects made by `init`, with the real dvc: the tutorial's own commands, and the loop for the other two tasks."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.core.settings.params import load_settings
from tests.helpers import ROOT, churn, outcomes_xy
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def state_of(project):
    """Every file outside .git and .dvc, and git's view of them."""
    paths = [path for path in project.folder.rglob("*") if not {".git", ".dvc"} & set(path.parts) and path.is_file()]
    commands = (["status", "--porcelain", "--branch"], ["stash", "list"], ["rev-parse", "HEAD"])
    return {path: path.read_bytes() for path in paths}, [project.run("git", *command) for command in commands]


def tune_until_killed(project, at):
    options = {"cwd": project.folder, "env": project.environment, "text": True, "start_new_session": True}
    with subprocess.Popen(["catleaf", "tune"], stderr=subprocess.PIPE, **options) as running:
        assert any(line.startswith(at) for line in running.stderr)
        os.killpg(running.pid, signal.SIGKILL)


@pytest.mark.long
def test_the_tutorial_with_a_kill_in_the_middle_of_tune(project):
    names = {"customer": "loan", "Churn": "default"}
    churn(600).rename(columns=names).to_csv(project.folder / "loans.csv", index=False)
    churn(40, 1).rename(columns=names).drop(columns="default").to_csv(project.folder / "applications.csv", index=False)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    start, try_one, tune, apply, threshold, submit = blocks

    def run(block):
        return project.run("bash", "-ec", block)

    run(start)
    project.folder /= "loans"
    output = run(try_one)
    assert "up to date" in project.run("dvc", "status")
    assert stages_run(output) == AFTER_A_MODEL_CHANGE
    # Stores recur in this table, and the trees for new ones stop early.
    assert re.search(r"metrics/auc.json +known.auc ", output) and re.search(r"HEAD +100 .* baseline", output)

    # A short search. Its ranges are an uncommitted change.
    project.edit("params.yaml", "ranges: {}", "ranges: {gb.n_estimators: [20, 40], encode.method: [none, loo]}")
    project.edit("params.yaml", "experiments: 3", "experiments: 1")
    before = state_of(project)
    tune_until_killed(project, "trial 2:")
    assert state_of(project) == before
    (record,) = project.folder.glob(".dvc/tmp/tune/*/trials.json")
    kept = json.loads(record.read_text())
    output = run(tune.replace("40", str(len(kept) + 2)))
    assert len(kept) >= 3 and json.loads(record.read_text())[:-3] == kept and "trial 2:" not in output
    assert state_of(project) == before and not list(project.folder.glob(".dvc/tmp/tune/clones/*"))
    assert "Which parameters mattered" in (project.folder.parent / "tuning.svg").read_text()

    name, changes = re.search(r"^(tune-\w+-\d+) +\S+ +(.*)", output, re.MULTILINE).groups()
    loss = re.search(rf"Verdict: {name} is .*\n.* its log loss is (\S+)", output)[1]
    assert re.search(rf"^{name} .* {loss} ", project.run("catleaf", "compare", "--by", "loss"), re.MULTILINE)
    run(apply.replace("tune-3fa9c1-17", name))
    assert f"encode.method={load_settings(project.folder / 'params.yaml').encode.method}" in changes
    tuned = project.metrics
    parts = tuned, tuned["known"]
    pooled = np.average([part["log_loss"] for part in parts], weights=[part["rows"] for part in parts])
    assert pooled == pytest.approx(float(loss), abs=1e-4)
    assert stages_run(project.run("dvc", "repro", "--force", "--single-item", "train")) == ["train"]
    assert stages_run(project.run("dvc", "repro")) == []

    assert "caught" in run(threshold)
    decision = project.metrics["decision"]
    assert decision["recall_low"] < 0.8 < decision["recall_high"] and project.metrics["auc"] == tuned["auc"]
    assert "chosen for recall:0.8" in run(submit)
    submission = pd.read_csv(project.folder / "data/predictions/submission.csv")
    assert (list(submission), len(submission), set(submission.default)) == (["loan", "default"], 40, {"Yes", "No"})


@pytest.mark.long
def test_the_loop_for_several_classes_and_for_a_number_in_a_subfolder_whose_data_git_ignores(project, cli):
    # So few bins and leaves keep 200 trees quick.
    Path("quick.yaml").write_text("gb: {n_estimators: 10, max_leaves: 3, max_bin: 16}\ntrain: {C: 0.01}")
    for folder, target, loss in ((".", "queue", "log_loss"), ("inner", "price", "rmse")):
        X, y = outcomes_xy(target, 200)
        X.assign(**{target: y}).to_csv("rows.csv", index=False)
        cli("init", folder, "--data", "rows.csv", "--target", target, "--config", "quick.yaml")
        project.folder /= folder
        project.run("dvc", "repro")
        project.commit()
        first = project.metrics
        assert stages_run(project.experiment("gb.n_estimators=200")) == AFTER_A_MODEL_CHANGE
        changes = json.loads(project.run("dvc", "metrics", "diff", "--json"))["metrics/auc.json"]
        assert changes["auc"]["diff"] and (changes[loss]["old"], changes[loss]["new"]) == (
            first[loss],
            project.metrics[loss],
        )
        text = project.run("catleaf", "compare")
        assert re.search(rf"HEAD +10 +{first['auc']:.4f} ", text) and re.search(r" 200 .*(better|worse|noise)", text)
        Path(".gitignore").write_text("*/data/\n")
    assert [name for name in project.run("git", "ls-files", "data").split() if "ignore" not in name] == [
        "data/input.dvc"
    ]


@pytest.mark.long
def test_the_tutorial_on_related_tables(project, monkeypatch):
    page = (ROOT / "docs/related-tutorial.md").read_text()
    monkeypatch.chdir(project.folder)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    # An eighth of the planes keeps this quick.
    flights = pd.read_csv("nyc/flights.csv.zip")
    flights = flights[flights.tailnum.factorize()[0] % 8 == 0]
    flights.to_csv("nyc/flights.csv.zip", index=False)
    output = project.run("bash", "-ec", "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)))
    project.folder /= "idle"
    scores = pd.read_csv(project.folder / "data/predictions/predictions.csv")
    assert set(scores.tailnum) <= set(flights.tailnum[flights.month >= 11]) and len(scores) > 300
    assert project.metrics["auc"] > 0.75 and stages_run(output)[-5:] == AFTER_A_MODEL_CHANGE
    assert pd.read_csv(project.folder / "reasons.csv").reason_1.str.contains("flights").mean() > 0.5
