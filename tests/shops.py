"""A small made-up shop, whose customers order at their own rates until they leave."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from catleaf.core.settings.params import settings_for_fit
from catleaf.database.opening import database_of

START, DAYS = pd.Timestamp("2023-01-01"), 540
CHURN = ["--events", "orders", "--entity", "customer_id", "--outcome", "none", "--horizon", "30d"]


@cache
def _shop(customers, seed):
    random = np.random.RandomState(seed)
    plan = random.choice(["basic", "plus", "pro"], customers, p=[0.5, 0.3, 0.2])
    joined = random.randint(0, DAYS - 30, customers) * (random.rand(customers) < 0.6)
    stays = np.minimum(DAYS - joined, random.exponential(500, customers))
    rate = random.gamma(2, 0.015, customers) * pd.Series(plan).map({"basic": 1, "plus": 1.5, "pro": 2.5}).to_numpy()
    who = np.repeat(np.arange(customers), random.poisson(rate * stays))
    day = joined[who] + random.rand(len(who)) * stays[who]
    who, day = who[np.argsort(day)], np.sort(day)
    orders = pd.DataFrame(
        {
            "order_id": 5000 + np.arange(len(who)),
            "customer_id": [f"c{at}" for at in who],
            "ordered_at": (START + pd.to_timedelta(day, "D")).floor("s"),
            "amount": np.round(random.lognormal(3, 0.3, customers)[who] * random.lognormal(0, 0.3, len(who)), 2),
            "channel": random.choice(["web", "app", "shop"], len(who)),
        }
    )
    order = np.repeat(orders.order_id.to_numpy(), 1 + random.poisson(0.7, len(orders)))
    return {
        "customers": pd.DataFrame(
            {
                "customer_id": [f"c{at}" for at in range(customers)],
                "signup_date": START + pd.to_timedelta(joined - 1, "D"),
                "plan": plan,
                "age": random.randint(18, 80, customers),
            }
        ),
        "orders": orders,
        "lines": pd.DataFrame(
            {
                "order_id": order,
                "product_id": random.randint(1, 21, len(order)),
                "quantity": random.randint(1, 4, len(order)),
            }
        ),
        "products": pd.DataFrame(
            {
                "product_id": np.arange(1, 21),
                "category": np.tile(["toys", "food", "books", "tools"], 5),
                "price": np.round(random.uniform(2, 40, 20), 2),
            }
        ),
    }


def shop(customers=150, seed=0):
    """The tables by their names: customers, orders, their lines, which have no time of their own, and products."""
    return {name: table.copy() for name, table in _shop(customers, seed).items()}


def write_tables(folder, tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def on_postgres(server, orders):
    """Put the orders on the tests' own server, and return its URL with the password."""
    columns = "order_id int, customer_id text, ordered_at timestamp, amount float8, channel text"
    rows = orders.to_csv(index=False, header=False)
    server.query(f"CREATE TABLE orders ({columns}); COPY orders FROM STDIN CSV;\n{rows}\\.\n")
    return f"postgresql://catleaf:{server.password}@127.0.0.1:{server.port}/postgres"


def related_settings(declared=None, labels=None, **data):
    return settings_for_fit(None, data, {"tables": declared, "labels": labels}, "the test")


def database(tables, declared=None):
    return database_of(related_settings(declared), tables, Path())
