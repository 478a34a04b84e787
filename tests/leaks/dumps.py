"""Made-up dumps of a shop, with honest columns that are hard to tell from the overwritten ones beside them."""

import numpy as np
import pandas as pd

from catleaf.core.settings.sections import Dataset, ReadOptions
from catleaf.database.opening import open_database
from catleaf.tables.sources.related import tables_at

START = pd.Timestamp("2022-01-01")


def opened(tables):
    return open_database(tables_at(tables, ReadOptions()), {}, Dataset())


def as_dates(days):
    return (START + pd.to_timedelta(np.asarray(days), "D")).floor("s")


def dump(size, seed, joining="steady", life=400, orders=12, days=730, signup=True):
    """The tables, and what each planted column is, by its table and name. The names give nothing away.

    Customers join all at once, steadily or ever faster. They stay for about `life` days, and make about `orders`.
    """
    random = np.random.RandomState(seed)
    joined = days * {"at once": 0 * (at := random.rand(size)), "steady": at, "growing": at**0.4}[joining]
    plan, contract = random.choice(3, size, p=[0.5, 0.3, 0.2]), random.choice(3, size)
    # A channel opens, and brings worse customers.
    paid = (joined > 0.8 * days) & (random.rand(size) < 0.5)
    rate = random.gamma(3, 1, size) * np.array([1, 2.5, 6])[plan] * np.where(paid, 0.5, 1)
    left = joined + random.exponential(life * np.array([0.25, 1, 4])[contract])
    stays, wealth = np.minimum(left, days) - joined, random.lognormal(3, 0.5, size)
    who = np.repeat(np.arange(size), random.poisson(rate * stays * orders / np.mean(rate * stays)))
    day = joined[who] + random.rand(len(who)) * stays[who]
    who, day = who[np.argsort(day)], np.sort(day)
    amount = np.round(wealth[who] * random.lognormal(0, 0.4, len(who)) * (1 + 0.3 * day / days), 2)
    own = pd.DataFrame({"day": day, "amount": amount}).groupby(who)
    count, spent = np.bincount(who, minlength=size), np.bincount(who, amount, size)
    first, last = (own.day.agg(how).reindex(range(size)).to_numpy() for how in ("min", "max"))
    has_left, is_trial = left < days, random.rand(size) < 0.3
    honest = {
        "plan": np.array(["basic", "plus", "pro"])[plan],
        "contract": np.array(["monthly", "yearly", "long"])[contract],
        "the rate itself": np.round(rate, 2),
        "credit limit": np.round(wealth * rate * random.lognormal(0, 0.2, size)),
        "income": np.round(wealth * 1000),
        "age": random.randint(18, 80, size),
        "region": random.choice(list("NESW"), size),
        "new channel": np.where(paid, "paid", random.choice(["search", "friend"], size)),
        "withdrawn plan": np.where((plan == 2) & (joined < 0.85 * days), "legacy", "current"),
        "rising": np.round(70 + 20 * joined / days + random.normal(0, 5, size), 1),
        "falling": np.round((2 - joined / days) * rate * random.lognormal(0, 0.5, size), 1),
        "first amount": None if signup else own.amount.first().reindex(range(size)).to_numpy(),
        "first order's date": as_dates(first),
        "date of leaving": as_dates(np.where(has_left, left, np.nan)),
        "trial": np.where(is_trial, "trial", "full"),
        "trial's end": as_dates(np.where(is_trial, joined + 30, np.nan)) if signup and joining != "at once" else None,
    }
    overwritten = {
        "count": count,
        "sum": np.round(spent, 2),
        "mean": np.round(own.amount.mean().reindex(range(size)).to_numpy(), 2),
        "noisy count": np.round(10 * count * random.lognormal(0, 0.15, size)),
        "very noisy sum": np.round(spent * random.lognormal(0, 0.6, size)),
        "total of unseen events": random.poisson(stays * rate / 20),
        "tier": np.array(["bronze", "silver", "gold"])[np.searchsorted(np.quantile(spent, [0.5, 0.85]), spent)],
        "ordered lately": (last > days - 90).astype(int),
        "days since the last": np.round(days - last),
        "has left": np.where(random.rand(size) < 0.03, ~has_left, has_left) if life < 1e5 else None,
        "reason for leaving": np.where(has_left, random.choice(["price", "moved"], size), None) if life < 1e5 else None,
        "last amount": own.amount.last().reindex(range(size)).to_numpy(),
        "last order's date": as_dates(last),
        "last visit's date": as_dates(np.maximum(joined, joined + stays - random.exponential(10, size))),
    }
    customers = {"customer_id": [f"c{at}" for at in range(size)]} | (
        {"signup_date": as_dates(joined)} if signup else {}
    )
    events = {"order_id": np.arange(len(who)), "customer_id": [f"c{at}" for at in who], "ordered_at": as_dates(day)}
    parts = {
        "customers": (customers, honest, overwritten),
        "orders": (events | {"amount": amount}, *_of_orders(random, who, day, days)),
    }
    tables, truth = {}, {}
    for table, (columns, *kinds) in parts.items():
        for is_overwritten, planted in enumerate(kinds):
            for what, values in planted.items():
                if values is not None:
                    columns[name := f"x{len(truth)}"] = values
                    truth[table, name] = (what, bool(is_overwritten))
        tables[table] = pd.DataFrame(columns)
    return tables, truth


def _of_orders(random, who, day, days):
    size, age = len(day), days - day
    is_parcel, shipped = random.rand(size) < 0.7, day + random.gamma(3, 2, size)
    returned = np.where(random.rand(size) < 0.1, day + random.uniform(3, 30, size), np.inf)
    honest = {
        "running count": pd.Series(who).groupby(who).cumcount().to_numpy(),
        "seasonal amount": np.round((1.1 - np.cos(age / 365 * 2 * np.pi)) * random.gamma(4, 1, size), 1),
        "season": np.array(["winter", "spring", "summer", "autumn"])[(day % 365 // 91.25).astype(int)],
        "campaign": np.where(random.rand(size) < 0.3, np.char.add("k", (day // 60).astype(int).astype(str)), None),
        "new app": np.where((age < 20) & (random.rand(size) < 0.4), "app", random.choice(["web", "phone"], size)),
        "waived fee": np.round(random.uniform(2, 6, size) * (age > 0.1 * days), 2),
        "parcel": np.where(is_parcel, "parcel", "pickup"),
        "date of shipping": as_dates(np.where(is_parcel & (shipped < days), shipped, np.nan)),
        "date of return": as_dates(np.where(returned < days, returned, np.nan)),
    }
    overwritten = {
        "status": np.where(age < random.uniform(2, 10, size), "pending", random.choice(["done"] * 9 + ["void"], size)),
        "views": random.poisson(random.gamma(2, 5, size) * np.sqrt(age)),
        "likes": random.poisson(random.gamma(1, 3, size) * (1 - np.exp(-age / 30))),
        "reason for return": np.where(returned < days, random.choice(["size", "broken"], size), None),
        "refund": np.round((returned < days) * random.uniform(5, 50, size), 2),
    }
    return honest, overwritten
