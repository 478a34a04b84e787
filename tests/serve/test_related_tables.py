"""Serving a model whose features come from related tables."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from catleaf import CatLeafClassifier, load, save
from catleaf.serve import source
from catleaf.serve.source import ModelFile
from tests.servers import serving
from tests.shops import on_postgres, shop, write_tables

pytestmark = pytest.mark.xdist_group("serve related")
TABLES = shop()
LATER = pd.DataFrame([[1, "c1", pd.Timestamp("2024-06-25 12:00"), 9.5, "web"]], columns=TABLES["orders"].columns)


def fitted(path, tables):
    rule = {"events": "orders", "entity": "customer_id", "outcome": "none", "horizon": "30d"}
    save(CatLeafClassifier("leaf", n_estimators=15, C=0.1, related=tables, **rule).fit(), path)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(
        tmp_path_factory.mktemp("related") / "model", {name: TABLES[name] for name in ("customers", "orders")}
    )


@pytest.fixture(scope="module")
def of_orders(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("related") / "model", {"orders": TABLES["orders"]})


def settle(files):
    files.look()
    files.look()


def test_a_request_gives_the_entity_and_gets_the_scores_of_predict(model, cli, tmp_path):
    folder = write_tables(tmp_path / "shop", TABLES)
    cli("predict", model, "--related", folder, "--on-drift", "ignore", "-o", "today.parquet")
    today = pd.read_parquet("today.parquet")
    expected = today.assign(cutoff=today.cutoff.map(pd.Timestamp.isoformat)).to_dict("records")
    with serving(model, related=[folder]) as client:
        assert client.source.served.model.preparation.related.columns
        # A parent's column is no input, even if it is sent.
        records = [{"customer_id": name, "customers.age": "none"} for name in today.customer_id]
        assert client.predict(records) == expected
        [earlier] = client.predict(records[0] | {"cutoff": "2024-03-01"})
        rows = today[:1].assign(cutoff=pd.Timestamp("2024-03-01"))
        assert earlier["probability"] == load(model, related=folder).predict_proba(rows)[0, 1]
        assert "long before" in client.ask("/predict", records[0] | {"cutoff": "2026-01-01"}).json["warnings"][0]
        assert client.ask("/predict", {}, status=422).json["field"] == "customer_id"
        assert client.ask("/predict", records[0] | {"cutoff": "soon"}, status=422).json["field"] == "cutoff"
        assert client.ask("/drift").json["records"] == len(records) + 2

        document = client.ask("/openapi.json").json
        record, prediction = (document["components"]["schemas"][name] for name in ("Record", "Prediction"))
        assert (sorted(record["properties"]), record["required"]) == (["customer_id", "cutoff"], ["customer_id"])
        assert set(expected[0]) <= set(prediction["properties"])
        example = document["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert list(example[0]) == ["customer_id"]


def test_changed_tables_are_read_again_and_broken_ones_are_not_taken(model, tmp_path):
    folder = write_tables(tmp_path / "shop", TABLES)
    with serving(model, related=[folder]) as client:
        [before], files = client.predict({"customer_id": "c1"}), client.source
        write_tables(folder, TABLES)
        settle(files)
        assert (files.reloads, files.problem) == (0, None)
        (folder / "orders.csv").unlink()
        settle(files)
        assert "lack 'orders'" in client.ask("/health").json["problem"]
        assert client.predict({"customer_id": "c1"}) == [before]
        pd.concat([TABLES["orders"], LATER]).to_parquet(folder / "orders.parquet", index=False)
        settle(files)
        [after] = client.predict({"customer_id": "c1"})
        assert (files.reloads, files.problem, after["cutoff"]) == (1, None, "2024-06-25T12:00:01")
        assert after["probability"] != before["probability"]


def test_rows_that_are_still_in_the_log_of_sqlite_are_noticed(of_orders, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
        TABLES["orders"].to_sql("orders", connection, index=False)
        files = ModelFile(str(of_orders), None, [str(tmp_path)])
        LATER.to_sql("orders", connection, index=False, if_exists="append")
        settle(files)
    assert files.served.scorer.defaults == {"cutoff": "2024-06-25T12:00:01"}


def test_a_database_server_is_read_again_after_a_while(of_orders, postgres, monkeypatch):
    files = ModelFile(str(of_orders), None, [on_postgres(postgres, TABLES["orders"])])
    postgres.query("INSERT INTO orders VALUES (1, 'c1', '2024-06-25 12:00', 9.5, 'web')")
    settle(files)
    assert files.reloads == 0
    monkeypatch.setattr(source, "SERVER_SECONDS", 0)
    files.look()
    assert files.served.scorer.defaults == {"cutoff": "2024-06-25T12:00:01"}
    postgres.query("DROP TABLE orders")
    files.look()
    assert files.reloads == files.failures == 1
    assert postgres.password not in files.problem


def test_a_model_without_its_tables_is_refused_at_the_start(model, cli):
    assert "Give them with --related" in cli("serve", model, "--port", 0, status=1).err
