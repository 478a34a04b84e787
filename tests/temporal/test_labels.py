import numpy as np
import pandas as pd
import pytest

from catleaf.core.errors import CatleafError, CatleafWarning
from catleaf.temporal.labels import labels_from_events
from tests.shops import database, related_settings, shop

DAY = pd.Timedelta(days=1)


def labels(tables, entity="customer_id", horizon="30d", declared=None, **labelling):
    settings = related_settings(
        labels={"events": "orders", "outcome": "any"} | labelling, entity=entity, horizon=horizon
    )
    return labels_from_events(database(tables, declared), settings).cells.to_pandas()


def cutoffs(*arguments, **labelling):
    return [str(cutoff.date()) for cutoff in labels(*arguments, **labelling).cutoff.unique()]


@pytest.mark.parametrize(
    ("outcome", "of_orders"),
    [
        ("any", lambda orders: int(len(orders) > 0)),
        ("none", lambda orders: int(not len(orders))),
        ("count", len),
        ("count:amount > 25", lambda orders: (orders.amount > 25).sum()),
        ("sum:amount", lambda orders: orders.amount.sum()),
        ("mean:amount * 2", lambda orders: 2 * orders.amount.mean()),
    ],
)
def test_a_label_is_what_an_active_entity_did_within_the_horizon(outcome, of_orders):
    tables, wanted = shop(40), {}
    made = labels(tables, outcome=outcome, where="channel <> 'shop'", active="45d", every="3mo")
    for customer, orders in tables["orders"].query("channel != 'shop'").groupby("customer_id"):
        for cutoff in made.cutoff.unique():
            if orders.ordered_at.between(cutoff - 45 * DAY, cutoff, "left").any():
                wanted[customer, cutoff] = of_orders(
                    orders[orders.ordered_at.between(cutoff, cutoff + 30 * DAY, "left")]
                )
    found = made.set_index(["customer_id", "cutoff"]).y.to_dict()
    assert len(found) > 30 and found == pytest.approx({row: y for row, y in wanted.items() if not np.isnan(y)})


def test_lines_take_their_entity_their_time_and_their_price_from_their_parents():
    tables = shop(40)
    made = labels(tables, events="lines", outcome="sum:quantity*price", at=["2024-01-01"])
    lines = tables["lines"].merge(tables["orders"]).merge(tables["products"])
    lines = lines[lines.ordered_at.between("2024-01-01", "2024-01-31", "left")]
    wanted = (lines.quantity * lines.price).groupby(lines.customer_id).sum().round(2)
    assert made.y.any() and made.y.tolist() == wanted.reindex(made.customer_id, fill_value=0).tolist()


def days(*dates):
    return {"orders": pd.DataFrame({"customer_id": "a", "date": pd.to_datetime(list(dates))})}


def test_a_label_covers_its_cut_off_and_not_the_end_of_its_horizon():
    tables = days("2024-01-02", "2024-01-10", "2024-01-20", "2024-02-08")
    assert labels(tables, horizon="10d", outcome="count", at=["2024-01-10", "2024-01-11"]).y.tolist() == [1, 1]
    assert labels(tables, horizon="11d", outcome="count", at=["2024-01-10"]).y.tolist() == [2]


def test_a_window_that_the_data_does_not_cover_gives_no_label():
    tables = days("2024-01-02", "2024-01-10", "2024-01-20")
    with pytest.warns(CatleafWarning, match="does not cover the 10 days from '2024-01-12'"):
        assert cutoffs(tables, horizon="10d", at=["2024-01-11", "2024-01-12"]) == ["2024-01-11"]


def test_the_cut_offs_go_back_from_the_end_and_a_mistyped_year_does_not_move_them():
    tables = shop()
    usual = cutoffs(tables)
    assert usual[-2:] == ["2024-04-24", "2024-05-24"] and usual[0] >= "2023-04-01"
    assert cutoffs(tables, every="1mo")[-2:] == ["2024-04-01", "2024-05-01"]
    tables["orders"].loc[7, "ordered_at"] = pd.Timestamp("2042-03-01 10:00")
    with pytest.warns(CatleafWarning, match="only 1 row for a long time after that, such as row 8"):
        assert cutoffs(tables) == usual


@pytest.mark.parametrize("days", [[74, 74, 75], range(1, 50, 4)])
def test_a_trail_of_pre_orders_makes_no_labels(days):
    orders = shop()["orders"].drop(columns="order_id")
    early = orders[: len(days)].assign(ordered_at=orders.ordered_at.max() + np.array(days) * DAY)
    with pytest.warns(CatleafWarning, match="is taken to end on 2024-06-2"):
        assert cutoffs({"orders": pd.concat([early, orders])})[-1] < "2024-05-28"


@pytest.mark.parametrize("dated", ["by the second", "by the month"])
def test_a_month_is_the_calendars(dated):
    orders = shop(40)["orders"]
    month = orders.ordered_at.dt.to_period("M").dt.start_time
    table, horizon = (orders, "1mo") if dated == "by the second" else (orders.assign(ordered_at=month), "30d")
    made = labels({"orders": table}, horizon=horizon, outcome="count").set_index(["customer_id", "cutoff"]).y
    wanted = orders.groupby(["customer_id", month]).size().reindex(made.index, fill_value=0)
    assert len(made) > 100 and made.tolist() == wanted.tolist()


def test_another_table_may_say_who_is_active():
    tables = shop()
    orders = tables["orders"]
    tables["complaints"] = orders[orders.order_id % 9 == 0][["customer_id", "ordered_at"]]
    made = labels(tables, events="complaints", active="orders:60d", at=["2024-01-01"])
    complaints = tables["complaints"][lambda table: table.ordered_at.between("2024-01-01", "2024-01-31", "left")]
    assert set(made.customer_id) == set(orders.customer_id[orders.ordered_at.between("2023-11-02", "2024-01-01")])
    assert made.y.any() and made.y.tolist() == made.customer_id.isin(complaints.customer_id).tolist()


def test_an_entity_that_two_links_lead_to_is_refused():
    tables = shop()
    orders = tables["orders"].rename(columns={"customer_id": "buyer_id"})
    with pytest.raises(CatleafError, match="by each of 'buyer_id', 'seller_id'"):
        labels(tables | {"orders": orders.assign(seller_id=orders.buyer_id[::-1].to_numpy())})


def test_default_cut_offs_stop_at_enough_rows_and_then_take_whole_entities(monkeypatch):
    whole = labels(shop())
    for module in ("cutoffs", "labels"):
        monkeypatch.setattr(f"catleaf.temporal.{module}.ENOUGH_ROWS", 120)
    some = labels(shop())
    wanted = whole[whole.customer_id.isin(some.customer_id) & (whole.cutoff >= whole.cutoff.unique()[-4])]
    assert 80 < len(some) < 160 and some.equals(wanted.reset_index(drop=True))
    assert labels(shop(), every="30d").equals(whole)


def test_events_that_are_reported_late_leave_the_last_stretch_uncovered():
    orders = shop()["orders"]
    orders = orders.assign(booked=orders.ordered_at + 20 * DAY)[lambda table: table.booked < orders.ordered_at.max()]
    declared = {"orders": {"time": "ordered_at", "known": "booked"}}
    assert cutoffs({"orders": orders}, declared=declared)[-1] == "2024-05-04"


def test_seasons_give_cut_offs_at_the_new_year():
    seasons = pd.DataFrame({"customer_id": ["a", "b"] * 4 + ["a"] * 2, "year": np.repeat(range(2016, 2021), 2)})
    made = labels({"orders": seasons}, horizon="365d", active="365d")
    made = made[made.customer_id == "b"]
    assert (made.cutoff.tolist(), made.y.tolist()) == (list(pd.date_range("2017", "2020", freq="YS")), [1, 1, 1, 0])


def test_times_may_be_plain_steps():
    visits = pd.DataFrame({"customer_id": ["a"] * 20 + ["b"] * 10, "week": [*range(20), *range(10)]})
    made = labels({"orders": visits}, horizon="2", outcome="count", at=["9", "10"])
    assert made.to_numpy().tolist() == [["a", 9, 2], ["b", 9, 1], ["a", 10, 2], ["b", 10, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": "order"}, "no table 'order', named as the events. Did you mean 'orders'"),
        ({"events": "products"}, "No time was found in products"),
        ({"entity": "customerid2"}, "no column 'customerid2', named as the entity"),
        ({"outcome": "total"}, "should be any, none, count"),
        ({"outcome": "sum:amont"}, "'amont' cannot be worked out.*'amount', 'channel', 'signup_date'"),
        ({"outcome": "sum:channel"}, "'channel' cannot be worked out"),
        ({"where": "channel = web"}, "single quotes around text"),
        ({"where": "channel = 'Web'"}, "No row of 'orders' meets"),
        ({"where": "max(amount) > 1"}, "cannot be worked out"),
        ({"horizon": "30"}, "Give a length with its unit"),
        ({"horizon": "900d"}, "leave no room for a past and a horizon of 900 days"),
        ({"at": ["soon"]}, "--at is 'soon'. Write it as 2024-12-31"),
        ({"at": ["2030-01-01"]}, "Give other cut-offs"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(CatleafError, match=message):
        labels(shop(40), **change)


def test_a_condition_reads_no_file(tmp_path):
    (path := tmp_path / "other.csv").write_text("n\n1\n")
    with pytest.raises(CatleafError, match="cannot be worked out"):
        labels(shop(40), where=f"amount > (SELECT max(n) FROM read_csv('{path}'))")


def test_the_labels_of_online_retail_are_the_published_ones(public_data):
    related, how = public_data / "related", {"where": "InvoiceNo NOT LIKE 'C%'", "every": "1mo"}
    lines = {"orders": related / "online_retail/lines.csv.gz"}
    made = labels(lines, "CustomerID", outcome="sum:Quantity*UnitPrice", **how).astype({"CustomerID": int})
    parts = [related / f"labels/retail-spend-{part}.csv.gz" for part in ("train", "test")]
    wanted = pd.concat(pd.read_csv(part, parse_dates=["cutoff"]) for part in parts)
    assert sorted(made.itertuples(index=False)) == sorted(wanted.itertuples(index=False))
