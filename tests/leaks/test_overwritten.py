import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catleaf.leaks.overwritten import overwritten_columns
from tests.leaks.dumps import as_dates, dump, opened
from tests.shops import database, shop

DAYS = 730


def flagged(tables):
    return {f"{table}.{name}" for table, found in overwritten_columns(opened(tables)).items() for name in found}


def parents(start, **columns):
    return pd.DataFrame({"account_id": np.arange(len(start)), "created_at": as_dates(start)} | columns)


def children(who, day, **columns):
    """Those rows that came before the dump."""
    return pd.DataFrame({"account_id": who, "date": as_dates(day)} | columns)[day < DAYS]


def monthly(start, months):
    who = np.repeat(np.arange(len(start)), months)
    return who, start[who] + 30 * (1 + pd.Series(who).groupby(who).cumcount().to_numpy())


@pytest.mark.parametrize(
    ("shape", "beyond_reach"),
    [
        ({"joining": "steady"}, set()),
        ({"joining": "growing", "life": 1e9}, set()),
        ({"joining": "steady", "signup": False}, set()),
        # Among rows of one age, a very noisy total looks like a trait that sets the rate.
        ({"joining": "at once"}, {"very noisy sum", "total of unseen events"}),
    ],
)
def test_planted_columns_are_found_under_neutral_names_and_honest_ones_stay(shape, beyond_reach):
    tables, truth = dump(1500, seed=1, orders=8, **shape)
    found = flagged(tables)
    wrong = {what for (table, name), (what, is_late) in truth.items() if (f"{table}.{name}" in found) != is_late}
    assert wrong <= beyond_reach


@pytest.mark.parametrize("customers", [0, 60, 400])
def test_an_honest_shop_has_none(customers):
    tables = shop(400)
    tables["customers"] = tables["customers"][:customers] if customers else tables["customers"][["customer_id"]]
    assert flagged(tables) == set()


def test_the_evidence_names_the_children_that_give_a_total_away():
    tables = shop(400)
    tables["customers"]["n"] = tables["customers"].customer_id.map(tables["orders"].customer_id.value_counts())
    assert overwritten_columns(opened(tables)) == {
        "customers": {"n": "the value fits its later rows in 'orders' better than a fixed trait could"}
    }


def test_a_customers_total_is_found_where_each_order_repeats_it():
    tables = shop(400)
    orders = tables["orders"].merge(tables["customers"])
    own = orders.groupby("customer_id")
    orders = orders.assign(a=own.amount.transform("sum"), b=own.ordered_at.transform("max"), c=own.amount.cumsum())
    assert flagged({"orders": orders}) == {"orders.a", "orders.b"}


def test_an_order_may_hold_the_total_of_its_own_lines():
    tables = shop(400)
    tables["orders"]["items"] = tables["orders"].order_id.map(tables["lines"].groupby("order_id").quantity.sum())
    assert flagged(tables) == set()


@pytest.mark.parametrize("events", [3, 30, 150])
@pytest.mark.parametrize("joining", [0, DAYS])
def test_a_plan_that_alone_sets_the_rate_stays(events, joining):
    random = np.random.RandomState(0)
    start, plan = random.rand(600) * joining, random.choice(3, 600)
    who = np.repeat(np.arange(600), random.poisson(events * 2.0 ** (plan - 1) * (1 - start / DAYS)))
    visits = children(who, random.uniform(start[who], DAYS))
    accounts = parents(start, plan=np.array(list("abc"))[plan], fee=10.5 * (1 + plan))
    assert flagged({"accounts": accounts, "visits": visits}) == set()


@pytest.mark.parametrize("size", [300, 2000])
def test_a_loans_term_and_sum_stay_and_what_has_been_repaid_goes(size):
    random = np.random.RandomState(0)
    start, term = random.rand(size) * DAYS, random.choice([3, 6, 12], size)
    lent = random.lognormal(7, 0.5, size).round(2)
    who, day = monthly(start, term)
    payments = children(who, day, amount=(lent / term)[who].round(2))
    repaid = np.bincount(payments.account_id, payments.amount, size).round(2)
    assert flagged({"accounts": parents(start, a=term, b=lent, c=repaid), "payments": payments}) == {"accounts.c"}


def test_a_current_plan_goes_and_the_first_plan_stays():
    random = np.random.RandomState(0)
    start = random.rand(500) * DAYS
    who, day = monthly(start, random.geometric(0.1, 500))
    changes = np.cumsum(random.rand(len(who)) < 0.1) + who
    bills = children(who, day, plan=np.array(["basic", "plus", "pro"])[changes % 3])
    plans = bills.groupby("account_id").plan.agg(["first", "last"]).reindex(range(500)).fillna("basic")
    accounts = parents(start, a=plans["first"].to_numpy(), b=plans["last"].to_numpy())
    assert flagged({"accounts": accounts, "bills": bills}) == {"accounts.b"}


def test_a_last_login_and_what_follows_from_it_go_though_no_table_holds_the_logins():
    random = np.random.RandomState(0)
    start = random.rand(1000) * (DAYS - 200)
    left = start + random.exponential(500, 1000)
    seen = np.maximum(start, np.minimum(left, DAYS) - random.exponential(5, 1000))
    accounts = parents(start, a=as_dates(seen), b=seen > DAYS - 30, born=as_dates(start - 10_000))
    visits = children(random.choice(1000, 300), random.uniform(DAYS - 200, DAYS, 300))
    assert flagged({"accounts": accounts, "visits": visits}) == {"accounts.a", "accounts.b"}


def test_a_name_lowers_the_bar_only_for_a_date_that_is_later_than_its_row():
    tables = shop(150)
    orders, lag = tables["orders"], pd.to_timedelta(np.random.RandomState(0).rand(len(tables["orders"])) * 9, "D")
    orders["updated_at"], orders["shipped_at"] = [(orders.ordered_at + lag).dt.floor("s")] * 2
    orders["last_seen_at"] = (orders.ordered_at - lag).dt.floor("s")
    assert flagged(tables) == {"orders.updated_at"}


def test_a_date_of_leaving_goes_if_it_is_backdated_to_the_last_event():
    tables = shop(400)
    last = tables["customers"].customer_id.map(tables["orders"].groupby("customer_id").ordered_at.max())
    tables["customers"]["a"] = last.where(last < last.max() - pd.Timedelta(days=90)).dt.floor("D")
    assert flagged(tables) == {"customers.a"}


def test_a_link_that_was_filled_in_later_goes_and_a_booking_keeps_its_flight():
    random = np.random.RandomState(0)
    day, flight = np.sort(random.rand(400) * DAYS), random.choice(100, 400)
    answer = np.where(np.arange(400) % 4, np.nan, np.arange(400) + 2)
    question = np.where(np.arange(400) % 4, np.arange(400) // 4 * 4, np.nan)
    posts = pd.DataFrame({"id": range(400), "date": as_dates(day), "best_post_id": answer, "parent_post_id": question})
    flights = pd.DataFrame({"flight_id": range(100), "date": as_dates(day[::4])})
    bookings = pd.DataFrame({"flight_id": flight, "date": as_dates(day[::4][flight] - random.uniform(1, 60, 400))})
    assert flagged({"posts": posts, "flights": flights, "bookings": bookings}) == {"posts.best_post_id"}


def test_a_short_last_season_and_a_long_decline_stay():
    random = np.random.RandomState(0)
    year = np.repeat(np.arange(1980, 2021), 200)
    games = random.poisson(np.where(year == 2020, 5, 100))
    seasons = pd.DataFrame({"year": year, "games": games, "rare": random.poisson(20 * 0.9 ** (year - 1980))})
    assert flagged({"seasons": seasons}) == set()


def test_two_fields_that_were_brought_in_together_stay():
    tables = shop(400)
    orders = tables["orders"]
    is_new = orders.ordered_at > orders.ordered_at.median()
    orders["shipped_at"] = (orders.ordered_at + pd.to_timedelta(orders.amount, "h")).dt.floor("s").where(is_new)
    orders["device"] = orders.channel.where(is_new)
    assert flagged(tables) == set()


def test_the_link_to_shops_stays_when_one_has_just_closed():
    random = np.random.RandomState(0)
    day = random.rand(5000) * DAYS
    sales = pd.DataFrame({"shop_id": random.randint(day > DAYS - 14, 3), "date": as_dates(day)})
    assert flagged({"shops": pd.DataFrame({"shop_id": range(3)}), "sales": sales}) == set()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    accounts=st.sampled_from([1, 60, 300]),
    events=st.sampled_from([1, 70, 1500]),
    moments=st.sampled_from([1, 2, 5, 700]),
    blank=st.sampled_from([0, 0.05, 0.97]),
    dated=st.booleans(),
    has_start=st.booleans(),
)
def test_noise_gives_no_finding_in_tables_of_any_shape(accounts, events, moments, blank, dated, has_start):
    random = np.random.RandomState(0)

    def noise(size):
        columns = {
            "constant": np.ones(size),
            "huge": random.choice([-1e300, 0, 1e300], size),
            "negative": -random.rand(size),
            "text": random.choice(list("abc"), size),
            "empty": np.full(size, np.nan),
        }
        return {name: pd.Series(values).mask(random.rand(size) < blank) for name, values in columns.items()}

    def times(size, name):
        steps = pd.Series(random.choice(moments, size)).mask(random.rand(size) < min(blank, 0.05))
        return {name: as_dates(steps)} if dated else {"week": steps}

    table = {"account_id": range(accounts)} | (times(accounts, "created_at") if has_start else {}) | noise(accounts)
    visits = {"account_id": random.choice(accounts, events)} | times(events, "date") | noise(events)
    database = opened({"accounts": pd.DataFrame(table), "visits": pd.DataFrame(visits)})
    with warnings.catch_warnings(action="error"):
        assert overwritten_columns(database) == {}


def test_a_total_is_found_by_the_events_of_a_customers_accounts():
    tables = shop(400)
    orders, customers = tables["orders"], tables["customers"]
    accounts = pd.DataFrame({"account_id": customers.customer_id + "-1", "customer_id": customers.customer_id})
    payments = orders.assign(account_id=orders.customer_id + "-1").drop(columns=["customer_id", "order_id"])
    customers["level"] = customers.customer_id.map(orders.customer_id.value_counts()).fillna(0)
    found = overwritten_columns(database({"customers": customers, "accounts": accounts, "payments": payments}))
    assert {table: list(columns) for table, columns in found.items()} == {"customers": ["level"]}
