"""Projects around a database: `init`, the labels stage and those after it, `upgrade`, tuning and comparing."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.sections import Dataset, ReadOptions
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.database.opening import open_database
from catleaf.model.fitted import Model
from catleaf.pipeline.local.prepare import raw_database
from catleaf.pipeline.project import create, tuning
from catleaf.prepare.store import read_examples
from catleaf.tables.sources.related import tables_at
from tests.projects import AFTER_A_MODEL_CHANGE, Project, stages_run
from tests.shops import CHURN, shop, write_tables

pytestmark = pytest.mark.filterwarnings("default::catleaf.CatleafWarning")
STEPS = ["prepare", "encode", "train", "baselines", "evaluate", "report", "predict"]


@pytest.fixture
def init(cli, monkeypatch):
    """Make a project with a small model and without DVC, and go there."""
    monkeypatch.setattr(create, "_put_under_version_control", lambda folder, sources: [])
    write_tables(Path("shop"), shop())

    def made(*flags, **sections):
        Path("config.yaml").write_text(json.dumps({"gb": {"n_estimators": 8}} | sections))
        said = cli("init", "made", "--config", "config.yaml", *flags)
        monkeypatch.chdir("made")
        return said

    return made


def structure(database):
    return [replace(layout, alias=None) for layout in database.layouts]


def test_a_database_gives_labels_a_model_and_scores_of_the_active_entities(init, stages, cli):
    Path("shop/notes.md").write_text("no table")
    where = ["--where", "order_id > 5000"]  # A key must stay a number when the model reads it again.
    cli("labels", "--related", "shop", *CHURN, *where, "-o", "expected.parquet")
    init("--related", "shop", *CHURN, *where, "--submission", "probability", cv={"folds": 2})
    assert sorted(path.stem for path in Path("data/input").iterdir()) == sorted(shop())
    line = "  orders: {from: orders.csv, key: order_id, time: ordered_at, links: {customer_id: customers}}\n"
    assert line in Path("params.yaml").read_text()
    assert list(read_yaml("dvc.yaml")["stages"])[:3] == ["download", "labels", "prepare"]

    assert "warning" not in stages("download", "labels", *STEPS).err
    labels = pd.read_parquet(workspace.LABELS)
    pd.testing.assert_frame_equal(labels, pd.read_parquet("../expected.parquet"))
    assert Model.load(workspace.FINAL_MODEL).preparation.seen.contents.counts.sum() == len(labels)
    orders, submitted = shop()["orders"], pd.read_csv(workspace.SUBMISSION)
    lately = orders[orders.ordered_at > orders.ordered_at.max() - pd.Timedelta("90D")]
    assert list(submitted) == ["customer_id", "cutoff", "y"]
    assert sorted(submitted.customer_id) == sorted(set(lately.customer_id))
    cli("predict", workspace.FINAL_MODEL, "--related", "../shop", "-o", "direct.csv")
    np.testing.assert_array_equal(submitted.y, pd.read_csv("direct.csv").probability)
    folds = pd.read_csv(workspace.OUT_OF_FOLD, parse_dates=["cutoff"]).merge(labels)
    assert len(folds) > 100 and (folds.observed == folds.y).all()

    with tuning.only_search():
        search = tuning.open_search(load_settings())
    np.testing.assert_array_equal(search.examples.rows.history, read_examples(workspace.TRAINING_ROWS).rows.history)


def test_labels_of_ones_own_are_refitted_with_their_test_file(init, stages, cli):
    flags = ["--events", "orders", "--entity", "customer_id", "--outcome", "sum:amount", "--horizon", "30d"]
    cli("labels", "--related", "shop", *flags, "-o", "all.csv")
    rows = pd.read_csv("all.csv").rename(columns={"y": "spend", "cutoff": "day"})
    later = rows.day >= sorted(set(rows.day))[-2]
    rows[~later].to_csv("train.csv", index=False)
    rows[later].to_csv("test.csv", index=False)
    rows[["customer_id"]][:7].to_csv("new.csv", index=False)
    files = "--data train.csv --test test.csv --score new.csv --related shop --drop products orders.channel"
    init(*files.split(), *["--target", "spend", "--time", "day", "--entity", "customer_id", "--horizon", "30d"])
    assert "labels" not in read_yaml("dvc.yaml")["stages"] and not Path("stages/labels.py").exists()
    assert not Path("data/input/products.csv").exists()
    assert f"refitted on all {len(rows):,} labelled" in stages("download", *STEPS).err
    submitted = pd.read_csv(workspace.SUBMISSION)
    assert list(submitted) == ["customer_id", "day", "spend"] and list(submitted.customer_id) == list(
        rows.customer_id[:7]
    )


def test_what_init_declares_is_the_database_that_it_found(init, stages):
    tables = shop()
    tables["orders"]["ordered_at"] = tables["orders"].ordered_at.dt.strftime("%Y-%m-%d")
    tables["days"] = pd.DataFrame({"day": sorted(set(tables["orders"].ordered_at))}).assign(
        rain=lambda at: at.index % 3
    )
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("CREATE TABLE days (day PRIMARY KEY, rain)")
        connection.execute("CREATE TABLE orders (order_id, customer_id, ordered_at REFERENCES days, amount, channel)")
        for name in ("days", "orders", "lines"):
            tables[name].to_sql(name, connection, if_exists="append", index=False)
    places = ["shop.db", "shop/customers.csv", "shop/products.csv"]
    found = open_database(tables_at(places, ReadOptions()), {}, Dataset())
    assert [link.table for link in found["orders"].layout.links] == ["days", "customers"]
    init("--related", *places, *CHURN)
    assert sorted(path.name for path in Path("data/input").iterdir()) == ["customers.csv", "products.csv", "shop.db"]
    stages("download")
    assert structure(raw_database(load_settings())) == structure(found)


def test_a_server_is_recorded_without_its_password(init, stages, postgres, monkeypatch):
    rows = shop()["orders"][["customer_id", "ordered_at", "amount"]].to_csv(index=False, header=False)
    table = "CREATE TABLE orders (customer_id text, ordered_at timestamp, amount float);"
    postgres.query(f"{table} COPY orders FROM STDIN CSV;\n{rows}\\.\n")
    address = f"127.0.0.1:{postgres.port}/postgres"
    said = init("--related", f"postgresql://catleaf:{postgres.password}@{address}", *CHURN)
    assert "PGPASSWORD" in said.out and load_settings().related == [f"postgresql://catleaf@{address}"]
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    assert "labels: " in stages("download", "labels").err
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(postgres.password.encode() in text for text in [*written, (said.out + said.err).encode()])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--related", "shop"], "Give one of the two"),
        (["--related", "shop", "--data", "shop/orders.csv", *CHURN], "Give one of the two"),
        (CHURN, "Give those with --related"),
        (["--related", "shop", *CHURN[:-1], "900d"], "Shorten it"),
    ],
)
def test_a_mistake_is_reported_before_any_file_exists(init, cli, flags, message):
    assert message in cli("init", "made", *flags, status=1).err
    assert not Path("made").exists()


def test_upgrade_adds_the_stage_to_a_project_that_has_gained_events(init, cli, stages):
    cli("init", "fresh", "--related", "shop", *CHURN)
    init("--data", "shop/customers.csv", "--target", "plan", "--id", "customer_id")
    project, fresh = Project(Path()), Path("../fresh")
    project.edit("dvc.yaml", "  encode:\n", "  # Slow.\n  encode:\n")
    Path("params.yaml").write_text((fresh / "params.yaml").read_text())
    assert "Run `catleaf upgrade`" in stages("download", status=1).err
    Path("stages/labels.py").write_text("print('mine')")
    assert "Rename them" in cli("upgrade", status=1).err
    Path("stages/labels.py").unlink()
    assert "added stages/labels.py" in cli("upgrade").out
    assert Path("dvc.yaml").read_text().replace("  # Slow.\n", "") == (fresh / "dvc.yaml").read_text()
    assert "# Slow." in Path("dvc.yaml").read_text() and "already" in cli("upgrade").out
    project.edit("params.yaml", "train: null", "train: customers.csv")
    assert "both are set" in stages("download", status=1).err


@pytest.mark.long
def test_a_project_from_a_database_reruns_what_a_change_concerns(tmp_path):
    tables = shop(200)
    write_tables(tmp_path / "shop", tables | {"orders": tables["orders"][:-100]})
    Project(tmp_path).run("catleaf", "init", "churn", "--related", "shop/", *CHURN)
    project = Project(tmp_path / "churn")
    assert set(stages_run(project.run("dvc", "repro"))) == {"download", "labels", *STEPS}
    assert project.metrics["auc"] > 0.6 and len(pd.read_csv(project.folder / workspace.SUBMISSION)) > 50
    project.commit()

    assert stages_run(project.experiment("gb.n_estimators=20")) == AFTER_A_MODEL_CHANGE
    longer = project.experiment("datasets.mine.horizon=60d", flags=["--name", "longer"])
    assert set(stages_run(longer)) == {"labels", *STEPS}
    compared = project.run("catleaf", "compare", "HEAD", "longer")
    assert re.search("HEAD learnt to predict .* within 30 days, and is judged on .* within 60 days", compared)

    def stale():
        names = json.loads(project.run("dvc", "status", "--json")).keys()
        project.run("git", "checkout", "params.yaml")
        return names

    project.commit()
    project.edit("params.yaml", "active:", "active: 60d #")
    assert stale() == {"labels", "prepare", "evaluate", "predict"}
    project.edit("params.yaml", ", time: signup_date", "")
    assert stale() == {"download", "labels", "prepare", "predict"}
    write_tables(project.folder / "data/input", tables)
    assert set(stages_run(project.run("dvc", "repro"))) == {"download", "labels", *STEPS}
    assert "held out different rows" in project.run("catleaf", "compare", "HEAD", "workspace")
