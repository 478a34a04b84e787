"""The search, in this process. tests/docs/journeys.py runs it with the real dvc."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from catleaf import CatleafError, CatleafWarning
from catleaf.evaluate.assessment import cross_validate
from catleaf.evaluate.comparison import Run
from catleaf.model.prepare import prepare
from catleaf.pipeline.project.scratch_clone import _copy_inputs
from catleaf.pipeline.project.tuning import only_search, open_search
from catleaf.pipeline.tuning.importance import importance
from catleaf.pipeline.tuning.proposals import propose
from catleaf.pipeline.tuning.report import as_svg, as_text, verdict
from catleaf.pipeline.tuning.search import Search
from catleaf.pipeline.tuning.space import changed, methods_of
from catleaf.pipeline.tuning.trials import Trial, Trials
from catleaf.tables.frames import as_table
from catleaf.tasks import Scored
from catleaf.tasks.binary import BINARY
from tests.helpers import churn, outcomes_xy, settings_for

QUICK = {"gb": {"n_estimators": 5}, "cv": {"folds": 3}}
FEW_TREES = {"gb.n_estimators": {"low": 1, "high": 20}, "encode.method": ["leaf", "none", "loo"]}


def search_of(folder, target="Churn", **tune):
    frame = churn(400).drop(columns="customer")
    if target != "Churn":
        X, y = outcomes_xy(target, 400)
        frame = X.assign(**{target: y})
    settings = settings_for({"target": target}, **QUICK, tune={"ranges": FEW_TREES} | tune)
    return Search.open(prepare(as_table(frame), settings, split=True)[1], settings, folder)


def outline(search):
    return [(trial.changes, trial.loss, trial.folds) for trial in search.trials.all]


def proposed(settings, count, loss=lambda changes: 1.0):
    """Trials whose losses are made up, and which are never written."""
    methods, trials = methods_of(settings), Trials(Path())
    while len(trials.all) < count and (trial := propose(methods, trials, settings)):
        trial.loss, trial.finished = loss(trial.changes), True
        trials.all.append(trial)
    return trials.all


@pytest.mark.parametrize("target", ["Churn", "queue", "margin"])
def test_a_trial_has_the_loss_that_the_pipeline_cross_validates_and_poor_ones_stop(tmp_path, target):
    search = search_of(tmp_path, target, experiments=2)
    search.run(10)
    trials = search.trials.all
    assert len(trials) == 11 and {trial.method for trial in trials} == {"leaf", "none", "loo"}
    for trial in search.trials.ranked:
        assert trial.loss == cross_validate(search.examples, changed(search.start, trial.changes)).loss
    stopped = [trial for trial in trials if not trial.finished]
    assert stopped and all(trial.folds < 3 and trial.loss > search.trials.ranked[1].loss for trial in stopped)
    shares = importance(search.methods, trials)
    assert next(iter(shares)) in ElementTree.fromstring(as_svg(search, shares)).itertext()


def test_a_search_that_resumes_takes_the_same_path(tmp_path):
    whole = search_of(tmp_path / "whole")
    whole.run(7)
    search_of(tmp_path / "parts").run(seconds=1e-9)
    assert len(search_of(tmp_path / "parts").trials.all) == 1
    search_of(tmp_path / "parts").run(4)
    (resumed := search_of(tmp_path / "parts")).run(7)
    assert outline(resumed) == outline(whole)
    (tmp_path / "parts/trials.json").write_text("[{")
    with pytest.raises(CatleafError, match="is damaged"):
        search_of(tmp_path / "parts")


def test_the_held_out_rows_change_no_trial_and_other_data_or_settings_start_anew(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    churn(200).to_csv("train.csv", index=False)

    def searched(seed, trials=0, **sections):
        churn(100, seed).to_csv("test.csv", index=False)
        data = {"train": "train.csv", "test": "test.csv", "target": "Churn", "id": "customer"}
        with only_search():
            search = open_search(settings_for(data, input_dir=".", tune={"ranges": FEW_TREES}, **QUICK | sections))
            with pytest.raises(CatleafError, match="Another `catleaf tune`"), only_search():
                pass
        known = len(search.trials.all)
        search.run(trials)
        return known, outline(search)

    assert searched(1, 4) == searched(2, 4)
    assert searched(1, train={"threshold": "f1"})[0] == 5
    assert searched(1, gb={"n_estimators": 6})[0] == 0


def test_the_search_homes_in_and_names_the_parameter_that_mattered():
    def loss(changes):
        method = 0 if changes.get("encode.method") == "none" else 0.3
        return method + abs(np.log(changes.get("gb.min_child_weight", 1) / 10))

    settings = settings_for()
    trials = proposed(settings, 41, loss)
    assert [trial.method for trial in trials[:4]] == ["leaf", "auto", "none", "loo"]
    assert len({json.dumps(trial.changes) for trial in trials}) == 41
    first, last = (np.median([trial.loss for trial in part]) for part in (trials[4:14], trials[-10:]))
    assert last < first / 2
    assert {name for trial in trials if trial.method == "auto" for name in trial.changes} <= {
        "encode.method",
        "auto.effort",
    }
    shares = importance(methods_of(settings), trials)
    assert next(iter(shares)) == "gb.min_child_weight" and sum(shares.values()) == pytest.approx(1, abs=0.05)
    # Here the two methods do equally well, and one draw of each cannot tell which parameter made the difference.
    few = [replace(trial, loss=float(trial.number > 3)) for trial in trials[2:] if trial.method in ("none", "loo")]
    few = [
        next(trial for trial in few if (trial.method, trial.loss) == kind) for kind in product(["none", "loo"], [0, 1])
    ]
    assert importance(methods_of(settings), few) == {}


def test_the_users_ranges_hold_in_every_trial_and_run_out():
    ranges = {"gb.max_leaves": [4, 8], "gb.n_estimators": {"low": 5, "high": 7}, "gb.subsample": 0.9}
    trials = proposed(settings_for(tune={"ranges": ranges, "defaults": False}), 40)
    assert sorted(tuple(trial.changes.values()) for trial in trials[1:]) == [
        (a, b, 0.9) for a in (4, 8) for b in (5, 6, 7)
    ]
    trials = proposed(settings_for(train={"model": "forest"}, tune={"ranges": {"gb.max_leaves": [4]}}), 12)
    assert all(trial.changes["gb.max_leaves"] == 4 for trial in trials[1:] if trial.method != "auto")
    assert all(("train.model" in trial.changes) == (trial.method != "leaf") for trial in trials)
    with pytest.warns(CatleafWarning, match="auto.effort, which has no effect"):
        methods_of(settings_for(tune={"ranges": {"auto.effort": [1, 3]}, "defaults": False}))


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"gb.max_leafs": [2]}, "gb.max_leaves"),
        ({"split.seed": [1, 2]}, "judged on the same rows"),
        ({"gb.subsample": {"low": 0.5, "high": 2}}, "gb.subsample is 2.0"),
        ({"gb.max_leaves": {"low": 2.5, "high": 9}}, "gb.max_leaves is 2.5"),
        ({"gb.reg_lambda": {"low": 0, "high": 1, "log": True}}, "above 0 with log"),
        ({"gb.reg_lambda": {"low": 1}}, "tune.ranges.gb.reg_lambda.high is missing"),
        ({"encode.method": ["best"]}, "encode.method is 'best'"),
        ({"gb.max_leaves": []}, "one value or more"),
        ({"loo.counts": {"low": 0, "high": 1}}, "List its values"),
        ({}, "nothing to search"),
    ],
)
def test_a_faulty_range_is_named(ranges, message):
    with pytest.raises(CatleafError, match=message):
        methods_of(settings_for(tune={"ranges": ranges, "defaults": False}))


def test_a_failed_trial_is_reported_and_the_verdict_follows_the_held_out_rows(tmp_path):
    search = search_of(tmp_path, ranges={"gb.objective": ["poisson"]}, defaults=False)
    search.run(5)
    random = np.random.RandomState(0)
    y, noise = random.randint(2, size=(2, 500))

    def run(name, skill, blur=0.0):
        chance = 0.5 + skill * (y - 0.5) + blur * (noise - 0.5)
        return Run(name, {}, Scored(BINARY, np.arange(500), y, chance, np.zeros(500, np.int8), None))

    text = as_text(search, {0: run("start", 0.2)}, {})
    assert "1 failed, the first with: gb.objective=poisson is for a number" in text and "no trial beat" in text
    search.trials.all.append(Trial(2, "leaf", {}, {}, loss=0.01, finished=True))
    better, same, worse = (
        verdict(search, {0: run("start", 0.2), 2: run("best", skill, 0.05)}) for skill in (0.4, 0.2, 0.0)
    )
    assert "best is better than" in better and better.endswith("dvc exp apply best")
    assert "best is within noise of" in same
    assert "best is worse than" in worse and "apply" not in worse


def test_tune_says_what_it_lacks(cli):
    assert "--trials is 0" in cli("tune", "--trials", 0, status=1).err
    assert "no DVC project" in cli("tune", status=1).err
    Path(".dvc").mkdir()
    Path("dvc.yaml").touch()
    Path("params.yaml").write_text("engine: {kind: dask}")
    assert "works in memory" in cli("tune", status=1).err
    Path("params.yaml").write_text("")
    assert "start from a commit" in cli("tune", status=1).err


def test_links_among_the_inputs_still_lead_to_their_rows_in_the_clone(tmp_path):
    inputs, copy = tmp_path / "input", tmp_path / "deeper/clone/input"
    (inputs / "logs").mkdir(parents=True)
    (tmp_path / "far.csv").write_text("far")
    (inputs / "outer.csv").symlink_to("../far.csv")
    (inputs / "inner").symlink_to(inputs / "logs")
    _copy_inputs(inputs, copy)
    assert (copy / "outer.csv").read_text() == "far" and (copy / "inner").resolve() == copy / "logs"
