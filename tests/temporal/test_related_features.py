"""Features from related tables, against slow and obvious SQL, and against a future that changes."""

import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catleaf.core.settings.sections import Dataset, ReadOptions
from catleaf.database.opening import reopen_database
from catleaf.tables.frames import as_table
from catleaf.tables.sources.related import tables_at
from catleaf.temporal.related import streams
from catleaf.temporal.related.plan import plan_related
from tests.shops import database

DAY, START = 86400, 1_704_067_200
DECLARED = {
    "customers": {"key": "customer_id", "time": "joined"},
    "orders": {"key": "order_id", "time": "at", "known": "booked", "links": {"customer_id": "customers"}},
    "lines": {"links": {"order_id": "orders", "product_id": "products"}},
    "products": {"key": "product_id", "time": "launched"},
}
# Each stream's events, with the entity, the moment t at which they were known, and every value under its name.
EVENTS = {
    "orders": "SELECT *, max(at, booked) AS t FROM orders",
    # A date without a clock is known at its end.
    "orders by returned": """
        SELECT *, max(at, booked, returned + 86399) AS t, (returned - at) / 86400.0 AS "days to returned"
        FROM orders""",
    "lines": """
        SELECT customer_id, max(at, booked) AS t, lines.*, kind AS "products.kind", price AS "products.price",
               quantity * price AS "quantity * price"
        FROM lines JOIN orders USING (order_id)
        LEFT JOIN products ON products.product_id = lines.product_id AND launched <= max(at, booked)""",
}
DAYS, GAP = "count(DISTINCT t / 86400)", "(max(t / 86400) - min(t / 86400)) * 1.0 / (count(DISTINCT t / 86400) - 1)"
SINCE_FIRST = "(SELECT (:now - min(t)) / 86400.0 FROM past)"
STATISTICS = {
    "count": "count(*)",
    "days": DAYS,
    "since_last": "(:now - max(t)) / 86400.0",
    "since_first": "(:now - min(t)) / 86400.0",
    "gap": GAP,
    "overdue": f"(:now - max(t)) / 86400.0 / ({GAP})",
    "rate": f"{DAYS} / ({SINCE_FIRST} + 1)",
    "recent": f"{DAYS} * 1.0 / (SELECT {DAYS} FROM past)",
    "sum": "total(v)",
    "mean": "avg(v)",
    "highest": "max(v)",
    "lowest": "min(v)",
    "blank": "avg(v IS NULL)",
    "per_day": f"total(v) / ({SINCE_FIRST} + 1)",
    "trend": "avg(v) - (SELECT avg(v) FROM past)",
    "distinct": "count(DISTINCT v)",
    "share": "avg(coalesce(CAST(v AS TEXT) = :level, 0))",
}
DATES = ("joined", "at", "booked", "returned", "launched", "cutoff")


def made_up(seed, orders=60):
    """Tables with ties in time, blanks, orphans, late reports and late parents. Times are in seconds."""
    random = np.random.RandomState(seed)

    def moments(count):
        return START + random.randint(400, size=count) * DAY // 2 + 3600

    def blanked(values, share):
        return pd.Series(values).mask(random.rand(len(values)) < share)

    at = random.choice(moments(orders // 2), orders)
    return {
        "customers": pd.DataFrame({"customer_id": list("abcd"), "joined": moments(4), "plan": list("xyxz")}).assign(
            left=moments(4)
        ),
        "orders": pd.DataFrame(
            {
                "order_id": np.arange(orders),
                "customer_id": blanked(random.choice(list("abce"), orders), 0.1),
                "at": blanked(at, 0.05),
                "booked": blanked(at + random.choice([0, 0, 9 * DAY], orders), 0.05),
                "returned": blanked((at // DAY + random.randint(30, size=orders)) * DAY, 0.5),
                "amount": blanked(random.normal(10, 20, orders).round(2), 0.2),
                "channel": blanked(random.choice(["web", "app", "shop"], orders), 0.1),
            }
        ),
        "lines": pd.DataFrame(
            {
                "order_id": random.randint(orders + 3, size=2 * orders),
                "product_id": random.randint(6, size=2 * orders),
                "quantity": random.randint(1, 5, 2 * orders),
            }
        ),
        "products": pd.DataFrame(
            {"product_id": range(5), "launched": moments(5) - 100 * DAY, "kind": list("pqrpq"), "price": random.rand(5)}
        ),
    }


def dated(table):
    return table.assign(**{name: pd.to_datetime(table[name], unit="s") for name in (*DATES, "left") if name in table})


@cache
def plan():
    rows = pd.DataFrame({"customer_id": list("abcd"), "cutoff": START + 99 * DAY, "y": [0, 1, 0, 1]})
    declared = DECLARED | {"lines": DECLARED["lines"] | {"time": "order_id"}}
    opened = database({name: dated(table) for name, table in made_up(0, 200).items()}, declared)
    data = Dataset(target="y", time="cutoff", entity=["customer_id"])
    return plan_related(as_table(dated(rows)), data, opened, None, [])


def features(tables, rows):
    """The event features and then the parents' columns, by their names."""
    stored = tables_at({name: dated(table) for name, table in tables.items()}, ReadOptions())
    related, table = replace(plan(), database=reopen_database(stored, plan().layouts)), as_table(dated(rows))
    values = pd.DataFrame(related.values(table), columns=[feature.name for feature in related.features])
    return values.join(related.joined(table).cells.select(related.columns).to_pandas())


def by_sql(connection, stream, aggregate, customer, now):
    window, value = aggregate.window, f'"{aggregate.value.name}"' if aggregate.value else "NULL"
    inside = f"t >= :now - {window.length}" if window.length else "true"
    if window.latest:
        inside = f"t IN (SELECT DISTINCT t FROM past ORDER BY t DESC LIMIT {window.latest})"
    query = f"""
        WITH past AS (SELECT t, {value} AS v FROM "events of {stream.name}" WHERE customer_id = :customer AND t < :now)
        SELECT {STATISTICS[aggregate.statistic]} FROM past WHERE {inside}"""
    return connection.execute(query, {"customer": customer, "now": now, "level": aggregate.level}).fetchone()[0]


# Some cut-offs fall on an event's very second, and some at midnight.
CUTOFFS = st.builds(lambda step, on: START + step * DAY // 2 + 3600 * on, st.integers(0, 460), st.booleans())
ROWS = st.lists(st.tuples(st.sampled_from("abcdez"), CUTOFFS), min_size=1, max_size=4)


def test_the_plan_has_every_statistic_and_names_each_feature_once():
    names = [feature.name for feature in plan().features]
    assert {one.statistic for stream in plan().streams for one in stream.aggregates} == set(STATISTICS)
    assert [stream.name for stream in plan().streams] == list(EVENTS) and len(set(names)) == len(names)
    assert "sum of amount in orders, last 30 days" in names


@settings(max_examples=20)
@given(st.integers(0, 10**6), ROWS)
def test_the_values_are_those_of_an_obvious_query(seed, rows):
    tables, connection = made_up(seed), sqlite3.connect(":memory:")
    for name, table in tables.items():
        table.convert_dtypes().to_sql(name, connection, index=False)
    for name, query in EVENTS.items():
        connection.execute(f'CREATE TABLE "events of {name}" AS {query}')
    found = features(tables, pd.DataFrame(rows, columns=["customer_id", "cutoff"]))
    for stream in plan().streams:
        for aggregate in stream.aggregates:
            wanted = np.array([by_sql(connection, stream, aggregate, *row) for row in rows], float)
            np.testing.assert_allclose(found[aggregate.name], wanted, rtol=1e-6, atol=1e-9, err_msg=aggregate.name)
    connection.close()


@settings(max_examples=25)
@given(st.integers(0, 10**6), CUTOFFS)
def test_nothing_at_or_after_a_cut_off_changes_a_feature(seed, now):
    tables, other = made_up(seed), made_up(seed + 1)
    orders, lines, customers, products = (tables[name] for name in ("orders", "lines", "customers", "products"))
    seen = orders[(orders["at"] < now) & (orders.booked < now)]
    # What was returned later is not returned at all, and other orders come instead, some at that very second.
    added = other["orders"].assign(order_id=lambda new: new.order_id + 1000, amount=1e25)
    added = added.assign(booked=np.maximum(added.booked, now), returned=np.nan)
    changed = {
        "orders": pd.concat([added, seen.assign(returned=seen.returned.mask(seen.returned + DAY > now))]),
        "lines": pd.concat(
            [lines[lines.order_id.isin(seen.order_id)], other["lines"].eval("order_id = order_id + 1000")]
        ),
        "customers": customers[customers.joined < now].assign(left=customers.left.mask(customers.left >= now)),
        "products": products.assign(price=products.price.mask(products.launched >= now, 99)),
    }
    rows = pd.DataFrame({"customer_id": list("abcde"), "cutoff": now})
    pd.testing.assert_frame_equal(features(tables, rows), features(changed, rows), check_exact=True)


def test_a_row_has_the_same_features_alone_and_in_any_block(monkeypatch):
    tables = made_up(1)
    rows = pd.DataFrame({"customer_id": list("abcabcez"), "cutoff": START + np.arange(220, 60, -20) * DAY})
    together = features(tables, rows)
    alone = pd.concat([features(tables, rows[at : at + 1]) for at in range(len(rows))], ignore_index=True)
    pd.testing.assert_frame_equal(together.select_dtypes("number"), alone.select_dtypes("number"), check_exact=True)
    monkeypatch.setattr(streams, "_BLOCK", 5)
    pd.testing.assert_frame_equal(together, features(tables, rows), check_exact=True)


@pytest.mark.parametrize(("days", "plan", "since_left"), [(0, None, None), (1, "x", None), (12, "x", 2.0)])
def test_a_parent_and_its_dates_are_hidden_until_they_have_passed(days, plan, since_left):
    tables, moment = made_up(1), START + 3600
    tables["customers"] = tables["customers"].assign(joined=moment, left=moment + 10 * DAY)
    row = features(tables, pd.DataFrame({"customer_id": ["a"], "cutoff": moment + days * DAY})).iloc[0]
    assert [None if pd.isna(row[name]) else row[name] for name in ("customers.plan", "days since customers.left")] == [
        plan,
        since_left,
    ]


def test_two_links_to_one_table_a_link_to_itself_and_a_second_key_each_give_their_own_features():
    users = pd.DataFrame({"id": [1, 2, 3], "invited_by": [None, 1, 1], "town": list("xyz"), "joined": START + 60})
    trades = pd.DataFrame({"buyer": [1, 1, 2], "seller": [2, 3, 3], "shop_id": [7, 8, 7], "at": START + 3600})
    declared = {
        "users": {"key": "id", "time": "joined", "links": {"invited_by": "users"}},
        "trades": {"time": "at", "links": {"buyer": "users", "seller": "users"}},
    }
    opened = database({"users": dated(users), "trades": dated(trades)}, declared)
    rows = as_table(dated(pd.DataFrame({"user_id": [1, 3], "shop_id": [8, 7], "cutoff": START + DAY, "y": [0, 1]})))
    related = plan_related(rows, Dataset(target="y", time="cutoff", entity=["user_id", "shop_id"]), opened, None, [])
    values = dict(zip((feature.name for feature in related.features), related.values(rows).T.tolist(), strict=True))
    assert len(values) == len(related.features)
    wanted = {
        "number of trades (by buyer) for this user_id": [2, 0],
        "number of trades (by seller) for this user_id": [0, 2],
        "number of trades for this shop_id": [1, 2],
        "number of users (by invited_by)": [2, 0],
        "number of trades (by buyer) for its invited_by for this user_id": [0, 2],
    }
    assert {name: values.get(name) for name in wanted} == wanted, list(values)
    joined = related.joined(rows).cells.to_pydict()
    assert (joined["users.town"], joined["users of its invited_by.town"]) == (["x", "z"], [None, "x"])
