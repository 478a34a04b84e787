import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.core.errors import CatleafError, CatleafWarning
from catleaf.database import frame as frame_module
from catleaf.database.keys import NO_KEY, key_codes
from catleaf.database.opening import declared_form
from catleaf.database.times import ends, grain_of, span_of, starts, time_in_words
from catleaf.tables.frames import as_table
from tests.shops import database, shop

SHOP = {
    "customers": {"key": "customer_id", "time": "signup_date"},
    "orders": {"key": "order_id", "time": "ordered_at", "links": {"customer_id": "customers"}},
    "lines": {"links": {"order_id": "orders", "product_id": "products"}},
    "products": {"key": "product_id"},
}


def found(tables, **settings):
    return {layout.name: declared_form(layout) for layout in database(tables, **settings).layouts}


def test_keys_times_and_links_are_found_by_their_names():
    assert found(shop()) == SHOP == found(shop(), declared=SHOP)


def test_a_child_takes_the_time_of_its_event_and_never_that_of_a_customer_or_a_product():
    tables = shop()
    tables["products"]["created_at"] = pd.date_range("2022-01-01", periods=20)
    tables["wishes"] = pd.DataFrame({"customer_id": ["c1", "c1", "c2"] * 5, "product_id": range(1, 16)})
    opened = database(tables)
    ordered = tables["lines"].order_id.map(tables["orders"].set_index("order_id").ordered_at)
    assert np.array_equal(opened.known("lines"), ordered.to_numpy("M8[s]").astype(float))
    assert opened.known("wishes") is None


@pytest.mark.parametrize(("share", "later_date", "timed"), [(0.3, False, False), (0.85, True, False), (1, True, True)])
def test_children_that_only_some_events_have_came_later_and_take_no_time(share, later_date, timed):
    orders = shop()["orders"]
    notes = orders[["order_id"]].sample(frac=share, random_state=0).assign(stars=3)
    orders = orders.assign(delivery_date=orders.ordered_at + pd.Timedelta(days=5)) if later_date else orders
    assert database({"orders": orders, "notes": pd.concat([notes, notes])})["notes"].layout.is_timed == timed


def test_two_links_to_one_table_and_a_link_to_itself_are_found_by_their_values():
    random = np.random.RandomState(0)
    users = pd.DataFrame({"id": np.arange(1, 201), "invited_by": random.randint(1, 201, 200)})
    trades = pd.DataFrame({name: random.randint(1, 201, 900) for name in ("buyer_id", "seller_id")})
    trades = trades.assign(id=np.arange(900), kind_id=random.randint(1, 15, 900), items=random.randint(1, 201, 900))
    assert found({"users": users, "trades": trades}) == {
        "users": {"key": "id", "links": {"invited_by": "users"}},
        "trades": {"key": "id", "links": {"buyer_id": "users", "seller_id": "users"}},
    }


def test_a_key_of_two_columns_and_a_bare_year():
    teams = pd.DataFrame([(year, team, year % 7) for year in range(2001, 2006) for team in "ABC"])
    teams.columns = ["year", "team_id", "wins"]
    games = teams[["team_id", "year"]].loc[teams.index.repeat(3)].assign(goals=1)
    assert found({"standings": teams, "games": games}) == {
        "standings": {"key": ["year", "team_id"], "time": "year"},
        "games": {"time": "year", "links": {"year, team_id": "standings"}},
    }


@pytest.mark.parametrize("name", ["last_order", "stand"])
def test_a_date_that_follows_a_parents_events_is_not_its_time(name):
    tables = shop()
    last = tables["orders"].groupby("customer_id").ordered_at.max() + pd.Timedelta(hours=1)
    customers = tables["customers"].drop(columns="signup_date")
    tables["customers"] = customers.assign(**{name: customers.customer_id.map(last).fillna(last.min())})
    assert found(tables)["customers"] == {"key": "customer_id"}


@pytest.mark.parametrize("declared", [{}, SHOP])
def test_a_repeated_key_is_refused_with_its_rows(declared):
    tables = shop()
    tables["customers"] = pd.concat([tables["customers"], tables["customers"][3:4]])
    with pytest.raises(CatleafError, match="key 'customer_id' repeats in 1 row, such as 'c3' in row 4 and row 151"):
        database(tables, declared)


def test_a_link_that_matches_almost_nothing_is_named_with_a_value_from_each_side():
    tables, said = shop(), r"'customer_id', such as 'C-\d+', matches the key 'customer_id' of 'customers', such as 'c0'"
    tables["orders"]["customer_id"] = tables["orders"].customer_id.str.replace("c", "C-")
    with pytest.warns(CatleafWarning, match=said):
        assert "links" not in found(tables)["orders"]
    with pytest.raises(CatleafError, match=said):
        database(tables, SHOP)


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"time": "orderd_at"}, r"no column 'orderd_at', named as tables.orders.time. Did you mean 'ordered_at'"),
        ({"time": "channel"}, "'channel' holds neither dates nor numbers"),
        ({"time": "amount"}, "holds dates and 'orders.amount' plain numbers"),
        ({"links": {"customer_id": "clients"}}, "no table 'clients'"),
        ({"key": None}, "links 'order_id' to 'orders', which has no key"),
    ],
)
def test_a_wrong_declaration_is_named(orders, message):
    with pytest.raises(CatleafError, match=message):
        database(shop(), SHOP | {"orders": SHOP["orders"] | orders})


@given(st.lists(st.integers(-(10**15), 10**15) | st.none(), min_size=1))
def test_a_key_has_one_code_however_it_is_stored(keys):
    codes = [NO_KEY if key is None else key for key in keys]
    texts = [None if key is None else f"{key}.0" for key in keys]
    for stored in pa.array(keys, pa.int64()).cast(pa.float64()), pa.array(texts, pa.string()):
        assert key_codes(stored).tolist() == codes


def test_keys_that_only_look_alike_differ():
    assert len(set(key_codes(pa.array(["7", "07", "7.5", "ab", "ba", "NA", "1" * 30, "1" * 29 + "2"])))) == 8


@pytest.mark.parametrize(
    ("name", "values", "known"),
    [
        ("at", ["2024-02-27 10:00", "2024-02-28 11:00", "2024-02-29 12:00", "2024-03-01 00:00"], "2024-02-27 10:00:00"),
        ("at", ["2024-02-27", "2024-02-28", "2024-03-01"], "2024-02-27 23:59:59"),
        ("at", ["2024-02-05", "2024-02-12", "2024-02-26"], "2024-02-11 23:59:59"),
        ("at", ["2024-02-01", "2024-03-01", "2024-04-01"], "2024-02-29 23:59:59"),
        ("season", [2020.0, 2021.0], "2020-12-31 23:59:59"),
        ("ordered_at", [45349.5, 45350.25], "2024-02-27 12:00:00"),
        ("created", [1709035200.0, 1709038800.0], "2024-02-27 12:00:00"),
        ("date", [20240227.0, 20240228.0], "2024-02-27 23:59:59"),
    ],
)
def test_a_time_is_known_at_the_end_of_its_period(name, values, known):
    column = pa.array(np.array(values, "M8[s]") if name == "at" else values)
    grain = grain_of(name, column)
    assert time_in_words(ends(starts(column, grain), grain)[0], True) == known


def test_a_mistyped_year_does_not_stretch_a_span():
    assert span_of(np.concatenate([[-9000], np.arange(1000.0), [np.nan, 9000]])) == (0, 999)


def test_a_quiet_season_at_the_end_is_no_trail():
    years = np.concatenate([365 * year + np.append(np.linspace(0, 300, 2000), [320, 340, 360]) for year in range(3)])
    assert span_of(years) == (0, years[-1])


def test_times_in_different_zones_are_on_one_clock():
    tables = shop()
    ordered = tables["orders"].ordered_at.dt.tz_localize("UTC")
    visits = tables["orders"][["customer_id"]].assign(at=ordered.dt.tz_convert("Asia/Tokyo"))
    opened = database({"orders": tables["orders"].assign(ordered_at=ordered), "visits": visits})
    assert np.array_equal(opened.known("orders"), opened.known("visits"))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M+02:00", "%d.%m.%Y"])
def test_a_large_table_is_typed_as_a_small_one_is(monkeypatch, form):
    orders = shop()["orders"]
    tables = {"orders": orders.assign(ordered_at=orders.ordered_at.dt.strftime(form), due="9999-12-31")}
    tables["orders"].loc[:9, "due"] = "2024-05-06"
    whole = database(tables)["orders"]
    monkeypatch.setattr(frame_module, "_LARGE_ROWS", 10)
    in_parts = database(tables)["orders"]
    assert (in_parts.layout.grains, in_parts.columns) == (whole.layout.grains, whole.columns)
    assert frame_module.Frame.read(whole.layout, as_table(tables["orders"])).columns == whole.columns
