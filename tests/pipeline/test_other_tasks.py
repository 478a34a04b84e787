"""Projects made by `init`, with the real dvc: the experiment loop for several classes and for a number."""

import json
import re
from pathlib import Path

import pytest

from tests.helpers import outcomes_xy
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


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
