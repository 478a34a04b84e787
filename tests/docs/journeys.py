"""For each page whose code must run: the files that it assumes, and what it promises of the results."""

import json
import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest

from catleaf import load
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.model.fitted import Model
from tests.docs.pages import blocks_of
from tests.helpers import churn
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run
from tests.shops import shop, write_tables

JOURNEYS = {}


def journey(name):
    return lambda function: JOURNEYS.setdefault(name, function)


def write(reader, name, rows):
    rows.to_csv(reader.folder / name, index=False)


def read(reader, name):
    return pd.read_csv(reader.folder / name)


def write_churn(reader):
    write(reader, "churn.csv", churn(400).drop(columns="joined"))
    write(reader, "new.csv", churn(40, 1).drop(columns=["joined", "Churn"]))


@journey("README.md")
def readme(reader):
    write_churn(reader)
    write_tables(reader.folder / "shop", shop(80))
    reader.follow("catleaf fit")
    assert len(read(reader, "scores.csv")) == 40
    assert load_settings(reader.folder / "my-project/params.yaml").data.target == "Churn"
    reader.follow("CatLeafClassifier")
    reader.follow("--related")
    assert read(reader, "data/predictions/predictions.csv").customer_id.is_unique

    # The tests' environment stands in for .venv, which needs a network to build. And this is `make test` already.
    reader.folder = Project.copy_of_repository(reader.folder.parent / "clone").folder
    (reader.folder / ".venv").mkdir()
    (reader.folder / ".venv/installed").touch()
    output = reader.follow("make run", {"make test": "make --dry-run test"})
    assert f'"auc": {reader.metrics["auc"]}' in output and "pytest" in output
    reader.commit()
    output = reader.follow("dvc metrics diff")
    assert stages_run(output) == AFTER_A_MODEL_CHANGE and re.search(r"metrics/auc.json +auc ", output)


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


def tune_with_a_kill_in_the_middle(reader):
    # A short search. Its ranges are an uncommitted change.
    reader.edit("params.yaml", "ranges: {}", "ranges: {gb.n_estimators: [20, 40], encode.method: [none, loo]}")
    reader.edit("params.yaml", "experiments: 3", "experiments: 1")
    before = state_of(reader)
    tune_until_killed(reader, "trial 2:")
    assert state_of(reader) == before
    (record,) = reader.folder.glob(".dvc/tmp/tune/*/trials.json")
    kept = json.loads(record.read_text())
    output = reader.follow("catleaf tune", {"40": str(len(kept) + 2)})
    assert len(kept) >= 3 and json.loads(record.read_text())[:-3] == kept and "trial 2:" not in output
    assert state_of(reader) == before and not list(reader.folder.glob(".dvc/tmp/tune/clones/*"))
    assert "Which parameters mattered" in (reader.folder.parent / "tuning.svg").read_text()

    name, changes = re.search(r"^(tune-\w+-\d+) +\S+ +(.*)", output, re.MULTILINE).groups()
    loss = re.search(rf"Verdict: {name} is .*\n.* its log loss is (\S+)", output)[1]
    assert re.search(rf"^{name} .* {loss} ", reader.run("catleaf", "compare", "--by", "loss"), re.MULTILINE)
    reader.follow("dvc exp apply", {"tune-3fa9c1-17": name})
    assert f"encode.method={load_settings(reader.folder / 'params.yaml').encode.method}" in changes
    assert reader.metrics["log_loss"] == pytest.approx(float(loss), abs=1e-4)
    assert stages_run(reader.run("dvc", "repro", "--force", "--single-item", "train")) == ["train"]
    assert stages_run(reader.run("dvc", "repro")) == []


@journey("docs/tutorials/first-project.md")
def first_project(reader):
    reader.follow("default_rng")
    assert "collector" in reader.follow("catleaf init")
    assert list(reader.metrics["suspect_columns"]) == ["collector"] and reader.metrics["auc"] < 0.9

    first = (reader.folder / workspace.FINAL_MODEL).read_bytes()
    output = reader.follow("dvc metrics diff")
    assert stages_run(output) == AFTER_A_MODEL_CHANGE
    assert re.search(r"metrics/auc.json +auc ", output) and re.search(r"HEAD +100 .* baseline", output)
    assert "up to date" in reader.run("dvc", "status") and (reader.folder / workspace.FINAL_MODEL).read_bytes() == first

    tune_with_a_kill_in_the_middle(reader)
    tuned = reader.metrics
    assert re.search(r"recall \d+% and precision \d+%", reader.follow("train.threshold"))
    decision = reader.metrics["decision"]
    assert decision["recall_low"] < 0.8 < decision["recall_high"] and reader.metrics["auc"] == tuned["auc"]
    assert "chosen for recall:0.8" in reader.follow("catleaf inspect")
    submission = read(reader, "data/predictions/submission.csv")
    assert (list(submission), len(submission), set(submission.default)) == (["loan", "default"], 100, {"yes", "no"})


@journey("docs/tutorials/notebook.md")
def notebook(reader):
    reader.unread.insert(0, blocks_of("docs/tutorials/first-project.md")[0])
    reader.follow_the_rest()
    saved = load(reader.folder / "loans.catleaf")
    assert list(saved.validation_["suspect_columns"]) == ["collector"] and 0.7 < saved.validation_["auc"] < 0.9
    assert reader.variables["importances"]["amount"] > 0.2 and (reader.folder / "report.html").exists()


@journey("docs/tutorials/event-log.md")
def event_log(reader):
    # Every 25th flight keeps this quick.
    reader.follow("read_csv", {".dropna(": "[::25].dropna("})
    assert "stale" not in reader.follow_the_rest()
    assert len(read(reader, "scores.csv")) == len(read(reader, "reasons.csv")) == len(read(reader, "tomorrow.csv"))
    assert Model.load(reader.folder / "flights.catleaf").encoder.past.features


@journey("docs/tutorials/database.md")
def database(reader):
    reader.follow("copytree")
    # An eighth of the planes keeps this quick.
    flights = read(reader, "nyc/flights.csv.zip")
    write(reader, "nyc/flights.csv.zip", flights := flights[flights.tailnum.factorize()[0] % 8 == 0])
    output = reader.follow_the_rest()
    scores = read(reader, "data/predictions/predictions.csv")
    assert set(scores.tailnum) <= set(flights.tailnum[flights.month >= 11]) and len(scores) > 300
    assert reader.metrics["auc"] > 0.75 and stages_run(output)[-5:] == AFTER_A_MODEL_CHANGE
    assert read(reader, "reasons.csv").reason_1.str.contains("flights").mean() > 0.5


@journey("docs/how-to/churn.md")
def churn_from_orders(reader):
    write_tables(reader.folder / "shop", tables := shop(60))
    reader.follow_the_rest()
    assert list(read(reader, "labels.csv")) == ["customer_id", "cutoff", "y"]
    today, orders = read(reader, "today.csv"), tables["orders"]
    recent = orders.ordered_at >= pd.Timestamp(today.cutoff[0]) - pd.Timedelta("90D")
    assert sorted(today.customer_id) == sorted(set(orders.customer_id[recent]))
    assert list(read(reader, "reasons.csv").customer_id) == list(today.customer_id)


@journey("docs/how-to/forecast.md")
def forecast(reader):
    days = pd.date_range("2025-01-01", periods=228)
    rows = pd.MultiIndex.from_product([days, ["north", "south", "west"]], names=["day", "shop"]).to_frame(index=False)
    usual = rows.shop.map({"north": 50, "south": 90, "west": 140}) * (
        1 + rows.index / 900 + (rows.day.dt.day_of_week > 4) / 2
    )
    rows["units"] = np.random.RandomState(0).poisson(usual)
    actual = rows[rows.day >= days[200]].reset_index(drop=True)
    write(reader, "sales.csv", rows[rows.day < days[200]])
    write(reader, "coming.csv", actual.drop(columns="units"))
    write(reader, "actual.csv", actual)
    assert "recent mean" in reader.follow_the_rest()
    forecast = read(reader, "forecast.csv")
    assert list(forecast.shop) == list(actual.shop) and (forecast.units / actual.units - 1).abs().mean() < 0.1
    assert actual.units.between(forecast.units_low, forecast.units_high).mean() > 0.8
    assert (reader.folder / "sales.previous.catleaf").exists()


@journey("docs/how-to/retrain.md")
def retrain(reader):
    rows = churn(2100).assign(joined=np.repeat(pd.date_range("2025-01-01", periods=210), 10))
    (reader.folder / "months").mkdir()
    for month, part in rows.groupby(rows.joined.dt.month):
        write(reader, f"{'months' if month < 6 else '.'}/2025-{month:02d}.csv", part)

    def rows_learnt(path):
        return Model.load(path).preparation.seen.contents.counts.sum()

    (reader.folder / "quick.yaml").write_text("gb: {n_estimators: 20, learning_rate: 0.3}")
    reader.follow("catleaf init", {"--id customer": "--id customer --time joined --split time --config quick.yaml"})
    final, live = reader.folder / workspace.FINAL_MODEL, reader.folder.parent / "live.catleaf"
    of_may = final.read_bytes()
    assert rows_learnt(final) == 1510 and "within noise" in reader.follow("--fail-if-worse")

    reader.edit("params.yaml", "drop: []", "drop: [plan, store, months]")
    reader.follow("catleaf drift")
    assert "workspace is clearly worse than HEAD" in reader.follow("--fail-if-worse", fails=True)
    reader.follow("git checkout")
    assert final.read_bytes() == of_may and "up to date" in reader.run("dvc", "status")

    reader.follow("catleaf drift")
    # As in CI, last month's run has to come from the remote.
    reader.run("dvc", "push")
    shutil.rmtree(reader.folder / ".dvc/cache")
    assert f"on {reader.metrics['rows']} rows" in reader.follow("--fail-if-worse")
    reader.run("dvc", "fetch")
    reader.follow("Add June")
    assert rows_learnt(live) == 1810
    assert "on 290 rows" in reader.follow("2025-07.csv")
    reader.follow("git revert")
    assert live.read_bytes() == final.read_bytes() == of_may


@journey("docs/how-to/own-stage.md")
def own_stage(reader):
    write(reader, "churn.csv", rows := churn(3000))
    reader.run(
        "catleaf", "init", "mine", "--data", "churn.csv", "--target", "Churn", "--id", "customer", "--split", "random"
    )
    reader.folder /= "mine"
    for words in "params_show", "pipeline.evaluate", "dvc stage add":
        reader.follow(words)
    reader.edit("params.yaml", "train: churn.csv", "train: data/clean.csv")
    assert "deps of the download stage" in reader.follow("dvc repro", fails=True)
    reader.edit("dvc.yaml", "- ${input_dir}\n", "- ${input_dir}\n    - data/clean.csv\n")
    assert stages_run(reader.follow("dvc repro"))[:2] == ["clean", "download"]
    assert reader.metrics["rows"] == pytest.approx((rows.months >= 3).sum() / 5, abs=1)

    reader.follow("dvc exp run")
    assert reader.metrics["rows"] == pytest.approx((rows.months >= 6).sum() / 5, abs=1)
    reader.edit("params.yaml", "ranges: {}", "ranges: {gb.n_estimators: [20]}")
    reader.edit("params.yaml", "defaults: true", "defaults: false")
    assert "Verdict" in reader.run("catleaf", "tune", "--trials", "1")


@journey("docs/how-to/deploy.md")
def deploy(reader):
    write_churn(reader)
    reader.run(
        "catleaf",
        "fit",
        "churn.csv",
        "--target",
        "Churn",
        "--id",
        "customer",
        "--effort",
        "1",
        "--no-validate",
        "-o",
        "churn.catleaf",
    )
    output = reader.follow_the_rest()
    model, record, scores = (reader.variables[name] for name in ("model", "record", "scores"))
    (expected,) = model.predict_records([record])
    served = json.JSONDecoder().raw_decode(output, output.index('{"predictions"'))[0]
    assert served["predictions"] == [expected] and '"status"' in output
    assert reader.variables["probability"].item() == pytest.approx(expected["probability"], abs=1e-5)
    np.testing.assert_allclose(scores.probability, read(reader, "scores.csv").probability, atol=1e-5)
