"""Related tables on Dask: shares of the entities give what the local engine does."""

import numpy as np
import pandas as pd
import pytest

from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import ReadOptions, Settings
from catleaf.model.preparation import Preparation
from catleaf.pipeline.dask.pieces import Piece, RawTable
from catleaf.pipeline.dask.shares import Share
from catleaf.tables.read import load_table
from catleaf.tables.sources.related import tables_at
from catleaf.temporal.related.scoring import opened
from tests.pipeline.engines import STAGES, all_rows, one_cluster
from tests.shops import CHURN, shop, write_tables

TABLES = {
    "customers": {"from": "customers.csv", "key": "customer_id", "time": "signup_date"},
    "orders": {"from": "orders.csv", "key": "order_id", "time": "ordered_at", "links": {"customer_id": "customers"}},
    "lines": {"from": "lines.csv", "links": {"order_id": "orders", "product_id": "products"}},
    "products": {"from": "products.csv", "key": "product_id"},
}


@pytest.mark.parametrize("lines_name_the_customer", [False, True])
def test_a_share_holds_its_entities_events_and_every_row_that_those_link_to(tmp_path, lines_name_the_customer):
    frames = shop()
    lines = frames["lines"].merge(frames["orders"][["order_id", "customer_id"]])
    folder = write_tables(tmp_path, frames | ({"lines": lines} if lines_name_the_customer else {}))
    tables = {}
    for name, stored in tables_at(folder, ReadOptions()).items():
        table = stored.load()
        halves = map(table.take, np.array_split(np.arange(len(table)), 2))
        pieces = [Piece.written(half, tmp_path / f"{name}{at}.arrow") for at, half in enumerate(halves)]
        tables[name] = RawTable.of(table.names, table.origin, pieces)
    settings = Settings(tables=TABLES, dataset="d", datasets={"d": {"entity": "customer_id"}})
    shares = [share.as_sample(settings) for share in Share(tables, 3).all]
    whole = ["customers", "products", *["orders"] * lines_name_the_customer]
    for name, frame in frames.items():
        records = np.concatenate([database[name].records for database in shares])
        assert list(np.bincount(records)) == [3 if name in whole else 1] * len(frame)
    owners = [set(lines.customer_id[database["lines"].records]) for database in shares]
    assert all(owners) and sum(map(len, owners)) == lines.customer_id.nunique()


@one_cluster
@pytest.mark.long
@pytest.mark.parametrize("own_labels", [False, True])
def test_labels_and_features_from_shares_of_a_database_are_the_local_engines(run, stages, cli, tmp_path, own_labels):
    folder = write_tables(tmp_path / "input", shop())
    cli("labels", "--related", folder, *CHURN, "-o", tmp_path / "local.csv")
    expected = pd.read_csv(tmp_path / "local.csv", parse_dates=["cutoff"])
    data = {"train": None, "target": None, "id": None, "entity": ["customer_id"], "horizon": "30d"}
    sections = {"tables": TABLES, "gb": {"n_estimators": 5}, "engine": {"partition_rows": 500}, "split": {"by": "auto"}}
    if own_labels:  # A second entity is followed by its own key.
        expected["product_id"] = expected.index % 20 + 1
        expected.to_csv(folder / "train.csv", index=False)
        expected[["customer_id", "product_id"]][:600].to_csv(folder / "new.csv", index=False)
        data |= {"train": "train.csv", "score": "new.csv", "target": "y", "time": "cutoff"}
        data["entity"] = ["customer_id", "product_id"]
    run("dask", "download", data, labels=None if own_labels else {"events": "orders", "outcome": "none"}, **sections)
    assert "in shares of 1/2" in stages("labels", *STAGES[1:]).err

    source = folder / "train.csv" if own_labels else workspace.LABELS
    if not own_labels:
        found = pd.read_parquet(source).astype(expected.dtypes)
        pd.testing.assert_frame_equal(*(rows.sort_values([*rows], ignore_index=True) for rows in (found, expected)))
    preparation = read_archive(Preparation, workspace.PREPARATION)
    related = opened(preparation.related, tables_at(folder, ReadOptions()))
    assert {stream.route.start[0] for stream in related.streams} == set(data["entity"])
    rows = all_rows(workspace.TRAINING_ROWS)
    table = related.joined(load_table(source, ReadOptions())).take(rows.records)
    np.testing.assert_array_equal(rows.rows.history[:, -len(related.features) :], related.values(table))
    np.testing.assert_array_equal(rows.rows.columns, preparation.preparer.transform(table).columns)

    cli("predict", workspace.MODEL, *[folder / "new.csv"] * own_labels, "--related", folder, "-o", "local.csv")
    scores = (pd.read_csv(path) for path in (workspace.PREDICTIONS / "predictions.csv", "local.csv"))
    pd.testing.assert_frame_equal(*(rows.sort_values([*rows], ignore_index=True) for rows in scores))
