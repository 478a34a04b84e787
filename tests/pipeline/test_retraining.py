"""Comparing runs on two versions of a table, and the gate for CI."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss

from catleaf import CatleafError
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import ReadOptions
from catleaf.evaluate.common_rows import on_common_rows
from catleaf.evaluate.comparison import Run, compare
from catleaf.pipeline.project.experiments import output_at
from catleaf.tables.read import load_table
from tests.helpers import churn, fitted, payments, settings_for
from tests.projects import Project

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
QUICK = {"encode": {"method": "none"}, "gb": {"n_estimators": 15, "learning_rate": 0.3, "colsample": 1}}
CHURN = {"target": "Churn", "id": "customer"}


@pytest.fixture
def versions(tmp_path):
    """Run on each version of a table. Give the runs, their models, and the positions of the rows that each learnt."""

    def run(frames, data, by):
        runs, models, learnt = [], {}, {}
        for name, frame in frames.items():
            frame.to_csv(tmp_path / f"{name}.csv", index=False)
            table = load_table(tmp_path / f"{name}.csv", ReadOptions())
            models[name], training, _, held = fitted(table, settings_for(data, split={"by": by}, **QUICK))
            runs.append(Run(name, {}, models[name].scored(held)))
            learnt[name] = frame.index[training.records]
        return runs, models, learnt

    return run


@pytest.mark.parametrize("by", ["random", "time", "group"])
def test_runs_are_paired_on_just_the_rows_that_neither_has_learnt(versions, tmp_path, by):
    rows = churn(900).sort_values("joined", ignore_index=True)
    rows.loc[::40, "Churn"] = None
    rows.loc[850:, "store"] += "1"
    # The oldest rows have been dropped too, so no row keeps its place.
    frames = {"old": rows[:800], "new": rows[100:]}
    runs, models, learnt = versions(
        frames, CHURN | {"time": "joined"} | ({"entity": "store"} if by == "group" else {}), by
    )
    (old, new), _ = on_common_rows(runs, models, tmp_path / "new.csv")
    expected = frames["new"].dropna(subset="Churn").drop(learnt["new"]).drop(learnt["old"], errors="ignore")
    if by == "group":
        met = frames["new"].store[frames["new"].index.isin(learnt["old"])]
        assert expected.store.isin(met).any()
        expected = expected[~expected.store.isin(met)]
    assert frames["new"].index[new.held_out.records].tolist() == expected.index.tolist()
    expected.to_csv(tmp_path / "expected.csv", index=False)
    for run in old, new:
        model = models[run.name]
        direct = model.predictions(model.rows(load_table(tmp_path / "expected.csv", ReadOptions())))
        np.testing.assert_allclose(run.held_out.prediction, direct)
    assert compare([old, new], "old", []).rows == len(expected)


def test_a_history_has_learnt_its_held_out_rows_too(versions, tmp_path):
    log = payments(2200)
    data = {"target": "fraud", "id": "id", "time": "at", "entity": "shop", "label_delay": "1d"}
    runs, models, _ = versions({"old": log[:2000], "new": log}, data, "time")
    assert models["old"].preparation.history.tracks
    (old, new), _ = on_common_rows(runs, models, tmp_path / "new.csv")
    assert old.held_out.records.tolist() == new.held_out.records.tolist() == list(range(2000, 2200))
    assert old.held_out.auc.value > 0.75
    with pytest.raises(CatleafError, match="Name the run with the newest data last"):
        on_common_rows(runs[::-1], models, tmp_path / "old.csv")


def test_the_gate_fails_only_if_the_last_is_clearly_worse_than_the_first(cli):
    rows, random = churn(600), np.random.RandomState(0)
    for name, frame in {"good": rows, "spoilt": rows.assign(Churn=random.permutation(rows.Churn))}.items():
        frame.to_csv("rows.csv", index=False)
        flags = "--target Churn --id customer --method none --split random --no-validate"
        cli("fit", "rows.csv", *flags.split(), "-o", name)
    shutil.copy("good", "alike")
    churn(500, seed=1).to_csv("new.csv", index=False)
    gate = ["--data", "new.csv", "--fail-if-worse"]
    failed = cli("compare", "good", "alike", "spoilt", *gate, "--markdown", "gate.md", status=1)
    assert "spoilt is clearly worse than good" in failed.err and "worse" in failed.out
    assert "worse" in Path("gate.md").read_text()
    for passing in ["good", "spoilt", "alike"], ["spoilt", "good"]:
        cli("compare", *passing, *gate)
    cli("compare", "good", "spoilt", "--data", "new.csv")


def test_under_a_mixed_split_a_change_for_known_entities_alone_is_seen():
    def run(name, penalty):
        sections = {"split": {"by": "auto"}, "gb": {"n_estimators": 15}, "train": {"C": penalty, "shrink_to": "zero"}}
        model, _, _, held = fitted(churn(900), settings_for(CHURN, **sections))
        return Run(name, {}, model.scored(held))

    usual, flat = run("usual", 0.1), run("flat", 1e-6)
    np.testing.assert_array_equal(usual.held_out.prediction, flat.held_out.prediction)
    comparison = compare([usual, flat], "usual", [], by_loss=True)
    assert comparison.entry("flat").difference > 0.01
    parts = usual.held_out, usual.held_out.known
    y, predictions = (np.concatenate([getattr(part, name) for part in parts]) for name in ("y", "prediction"))
    assert comparison.rows == len(y) and comparison.entry("usual").loss == pytest.approx(log_loss(y, predictions))


def test_a_runs_file_comes_from_a_remote_with_a_relative_path(tmp_path):
    project = Project(tmp_path / "project")
    (project.folder / workspace.RAW).mkdir(parents=True)
    (project.folder / workspace.RAW / "rows.csv").write_text("May")
    project.run("bash", "-ec", "git init; dvc init; dvc remote add -d far ../far; dvc add data/raw; dvc push")
    shutil.rmtree(project.folder / ".dvc/cache")
    project.commit()
    with output_at(project.folder, "HEAD", workspace.RAW) as copy:
        assert (copy / "rows.csv").read_text() == "May"
    for revision, output in ("HEAD", workspace.MODEL), ("unknown", workspace.RAW):
        with output_at(project.folder, revision, output) as copy:
            assert copy is None
