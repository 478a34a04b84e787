import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.model.fitted import Model
from tests.shops import CHURN, shop, write_tables

QUICK = ["--method", "leaf", "--level", "none", "-o", "model"]
OWN = ["--target", "y", "--time", "cutoff", "--entity", "customer_id", "--horizon", "30d", *QUICK]


@pytest.fixture
def folder(tmp_path):
    return write_tables(tmp_path / "shop", shop())


@pytest.fixture
def labels(cli, folder):
    return pd.read_csv(io.StringIO(cli("labels", "--related", folder, *CHURN).out))


def table_of(result):
    return pd.read_csv(io.StringIO(result.out))


def features():
    return [feature.name for feature in Model.load("model").encoder.features]


def test_from_tables_to_todays_scores_and_their_reasons(cli, folder):
    figures = json.loads(cli("fit", "--related", folder, *CHURN, *QUICK, "--json").out)
    orders = shop()["orders"]
    active = orders.customer_id[orders.ordered_at > orders.ordered_at.max() - pd.Timedelta(days=90)]
    today = table_of(cli("predict", "model", "--related", folder))
    assert figures["auc"] > 0.65 and sorted(today.customer_id) == sorted(set(active))
    assert list(today) == ["customer_id", "cutoff", "probability", "y"]
    reasons = table_of(cli("explain", "model", "--related", folder))
    assert reasons.reason_1.str.contains("orders").mean() > 0.5

    # An earlier day's scores are those that a copy of that day gave.
    earlier = orders[orders.ordered_at < "2024-05-01"]
    lines = shop()["lines"][lambda table: table.order_id.isin(earlier.order_id)]
    then = write_tables(folder.with_name("then"), shop() | {"orders": earlier, "lines": lines})
    scores = [cli("predict", "model", "--at", "2024-05-01", "--related", place).out for place in (folder, then)]
    assert scores[0] == scores[1] and len(scores[0].splitlines()) > 30

    assert "Give them with --related" in cli("predict", "model", folder / "customers.csv", status=1).err
    today.to_csv("new.csv", index=False)
    assert "put it before --related" in cli("predict", "model", "--related", folder, "new.csv", status=1).err
    assert "The related tables lack" in cli("predict", "model", "--related", folder / "customers.csv", status=1).err
    assert "related tables (--related) cannot be exported" in cli("export", "model", "-o", "out", status=1).err
    today.assign(cutoff="2025-06-01").to_csv("later.csv", index=False)
    assert "ends on 2024-06-23" in cli("predict", "model", "later.csv", "--on-drift", "warn", "--related", folder).err
    for name, changed, said in (
        ("renamed", orders.rename(columns={"amount": "total"}), "lacks 'amount'"),
        ("cents", orders.assign(amount=100 * orders.amount), "'amount' is usually about 1,9"),
        ("blank", orders.assign(amount=None), "'amount' is blank in 100%"),
    ):
        broken = write_tables(folder.with_name(name), shop() | {"orders": changed})
        assert said in cli("predict", "model", "--related", broken, status=1).err
    Path("strangers.csv").write_text("customer_id\nc3\nC4\n")
    assert (
        "line 3, column 'customer_id': no related" in cli("predict", "model", "strangers.csv", "--related", folder).err
    )
    recent = write_tables(folder.with_name("recent"), shop() | {"orders": orders[orders.ordered_at > "2024-02-01"]})
    assert "Give the whole table" in cli("predict", "model", "--on-drift", "warn", "--related", recent).err


def test_labels_says_what_they_came_to(cli, folder):
    churned = cli("labels", "--related", folder, *CHURN)
    assert f"y is 1 in {table_of(churned).y.mean():.1%} of the rows" in churned.err
    counted = cli("labels", "--related", folder, *CHURN, "--outcome", "count")
    y = table_of(counted).y
    assert f"y runs from 0 to {y.max()}, with a mean of {y.mean():g}" in counted.err


def test_own_labels_of_several_classes_are_evaluated_and_compared(cli, folder):
    counts = table_of(cli("labels", "--related", folder, *CHURN, "--outcome", "count"))
    counts["y"] = np.array(["none", "one", "more"])[np.minimum(counts.y, 2)]
    counts[counts.cutoff < "2024-03-01"].to_csv("train.csv", index=False)
    counts[counts.cutoff > "2024-04-01"].to_csv("test.csv", index=False)
    cli("fit", "train.csv", *OWN, "--no-validate", "--related", folder)
    assert json.loads(cli("evaluate", "model", "test.csv", "--json", "--related", folder).out)["auc"] > 0.62
    cli("fit", "train.csv", *OWN[:-1], "alone", "--no-validate")
    ranked = cli("compare", "alone", "model", "--data", "test.csv", "--related", folder).out.splitlines()
    assert {line.split()[0] for line in ranked if line} >= {"alone", "model"}


def test_overwritten_columns_are_left_out_unless_they_are_allowed(cli, folder):
    tables = shop()
    spent = tables["customers"].customer_id.map(tables["orders"].groupby("customer_id").amount.sum()).fillna(0)
    write_tables(folder, {"customers": tables["customers"].assign(value=spent)})
    said = cli("fit", "--related", folder, *CHURN, *QUICK, "--no-validate").err
    assert "Left out 1 column of 'customers'" in said and "customers.value" not in features()
    assert "by their future" in cli("labels", "--related", folder, *CHURN, "--where", "value > 99", status=1).err
    cli("fit", "--related", folder, *CHURN, *QUICK, "--no-validate", "--allow", "customers.value", "--drop", "lines")
    assert "customers.value" in features() and not any("lines" in name for name in features())


def test_labels_that_lie_among_the_tables_do_not_come_back_as_features(cli, folder, labels):
    last = labels[labels.cutoff == labels.cutoff.max()].drop(columns="cutoff")
    tables = shop()
    tables["customers"] = tables["customers"].merge(last, how="left")
    tables["orders"]["shop_id"] = tables["orders"].order_id % 7
    last.assign(shop_id=np.arange(len(last)) % 7).to_csv("train.csv", index=False)
    write_tables(folder, tables)
    flags = ["--target", "y", "--entity", "customer_id", "shop_id", *QUICK, "--no-validate", "--related", folder]
    assert "train.csv has no time" in cli("fit", "train.csv", *flags, status=1).err
    cli("fit", "train.csv", "--at", labels.cutoff.max(), "--allow", "overwritten", *flags)
    assert not any(".y" in name for name in features())


def test_one_cut_off_serves_for_later_ones(cli, folder, labels):
    first, later = (labels[labels.cutoff == cutoff] for cutoff in labels.cutoff.unique()[[-3, -1]])
    first.to_csv("train.csv", index=False)
    later.to_csv("test.csv", index=False)
    assert "all rows have one cut-off" in cli("fit", "train.csv", *OWN, "--related", folder).err
    assert json.loads(cli("evaluate", "model", "test.csv", "--json", "--related", folder).out)["rows"] == len(later)


@pytest.mark.parametrize("method", ["leaf", "auto"])
def test_rows_and_tables_with_no_time_are_summed_up_whole(cli, tmp_path, method):
    orders = shop()["orders"].drop(columns="ordered_at")
    folder = write_tables(tmp_path / "shop", {"orders": orders})
    spent = orders.groupby("customer_id").amount.mean()
    (spent > spent.median()).rename("y").to_csv("train.csv")
    flags = ["--target", "y", "--method", method, "--effort", "1", "-o", "model", "--json", "--report", "page.html"]
    assert json.loads(cli("fit", "train.csv", *flags, "--related", folder).out)["auc"] > 0.95
    assert len(table_of(cli("predict", "model", "train.csv", "--related", folder))) == len(spent)
    assert table_of(cli("explain", "model", "train.csv", "--related", folder)).reason_1[0].startswith("mean of amount")


def test_a_table_with_no_time_gives_nothing_to_rows_that_have_one(cli, folder):
    write_tables(folder, {"complaints": shop()["orders"][["customer_id", "amount"]]})
    assert (
        "left out 'complaints', since no time" in cli("fit", "--related", folder, *CHURN, *QUICK, "--no-validate").err
    )
    assert not any("complaints" in name for name in features())


def test_notes_that_only_some_orders_have_do_not_describe_the_order_that_is_predicted(cli, folder):
    orders = shop()["orders"].assign(y=lambda table: table.order_id % 3 == 0)
    write_tables(folder, {"refunds": orders[orders.y][["order_id", "amount"]].rename(columns={"amount": "refunded"})})
    orders.to_csv("train.csv", index=False)
    flags = ["--target", "y", "--time", "ordered_at", "--on-leak", "ignore", "--no-validate", *QUICK]
    assert "left out 'refunds'" in cli("fit", "train.csv", *flags, "--related", folder).err
    assert not any("refunds" in name for name in features())


def test_rows_whose_keys_match_nothing_are_refused(cli, folder, labels):
    labels.assign(customer_id=labels.customer_id.str.upper()).to_csv("train.csv", index=False)
    assert "Write the keys alike" in cli("fit", "train.csv", *OWN, "--related", folder, status=1).err
