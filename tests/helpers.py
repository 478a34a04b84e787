"""Made-up tables, and short ways into the library's steps."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from catleaf import CatLeafClassifier, CatLeafRegressor
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.settings.params import check, merged
from catleaf.core.settings.sections import Settings
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.features.encoding import encode
from catleaf.model import automatic
from catleaf.model.fit import fit_model
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from catleaf.tables.read import load_table
from catleaf.tables.sources.fetch import package_file

ROOT = Path(__file__).parents[1]


def churn(rows, seed=0):
    """IDs, small and large categories, digits with leading zeros, gaps and a date."""
    random = np.random.RandomState(seed)
    plan, store, months = random.randint(3, size=rows), random.randint(60, size=rows), random.randint(1, 60, rows)
    score = 1.2 * (plan == 0) - months / 25 + 1.5 * np.sin(store * 7.0)
    return pd.DataFrame(
        {
            "customer": [f"{seed}{number:06d}x" for number in random.permutation(rows)],
            "plan": np.array(["basic", "pro", "team"])[plan],
            "store": [f"{number:03d}" for number in store],
            "months": months,
            "spend": np.where(random.rand(rows) < 0.1, np.nan, random.gamma(2, 600, rows).round(2)),
            "joined": (np.datetime64("2022-01-01") + random.randint(700, size=rows)).astype(str),
            "Churn": np.where(random.rand(rows) < 1 / (1 + np.exp(-score)), "Yes", "No"),
        }
    )


def payments(rows, seed=0):
    """A log of 60 days. Each shop is robbed for 12 days at some time, and a card's large amounts are suspect."""
    random = np.random.RandomState(seed)
    day, card, shop = np.sort(random.rand(rows)) * 60, random.randint(80, size=rows), random.randint(40, size=rows)
    start, usual = random.rand(40)[shop] * 72 - 12, np.exp(random.randn(80))[card]
    excess = random.gamma(4, 0.25, rows)
    chance = np.where((start < day) & (day < start + 12), 0.9, np.where(excess > 2, 0.7, 0.03))
    return pd.DataFrame(
        {
            "id": [f"t{number}" for number in range(rows)],
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta((day * 86400).astype(int), "s"),
            "card": [f"c{number}" for number in card],
            "shop": [f"s{number}" for number in shop],
            "amount": (20 * usual * excess).round(2),
            "fraud": (random.rand(rows) < chance).astype(int),
        }
    )


def sales(rows, seed=0):
    """A log of 60 days, in which each shop's takings rise and fall in their own rhythm."""
    random = np.random.RandomState(seed)
    day, shop = np.sort(random.rand(rows)) * 60, random.randint(25, size=rows)
    level = np.sin(day / (3 + 3 * random.rand(25))[shop] + 7 * random.rand(25)[shop])
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2025-01-01") + pd.to_timedelta((day * 86400).astype(int), "s"),
            "shop": [f"s{number}" for number in shop],
            "clerk": [f"c{number}" for number in random.randint(30, size=rows)],
            "takings": (500 + 200 * level + 30 * random.randn(rows)).round(2),
        }
    )


def churn_xy(rows, seed=0):
    X = churn(rows, seed).drop(columns="customer")
    return X, X.pop("Churn")


def outcomes_xy(target, rows, seed=0):
    """Churn's columns, with "queue" of three classes, a "margin" that may be negative, or a skewed "price"."""
    (X, _), random = churn_xy(rows, seed), np.random.RandomState(seed + 1000)
    basic, store = X.plan == "basic", np.sin(X.store.astype(int) * 7.0)
    scores = np.column_stack([2.0 * basic, X.months / 20 - 1, 1.5 * store]) + random.gumbel(size=(rows, 3))
    y = {
        "queue": np.array(["billing", "Tech", "sales"])[scores.argmax(axis=1)],
        "margin": (300 * basic + 200 * store - 5 * X.months + np.where(basic, 150, 30) * random.randn(rows)).round(2),
        "price": (1000 * np.exp(basic + store / 2 + X.months / 40) * random.gamma(12, 1 / 12, rows)).round(2),
    }
    return X, pd.Series(y[target], name=target)


def every_kind(rows, seed=0, spoilt=False):
    """A column of each kind that an export carries, and a score that needs them all. Spoilt rows have gaps and news."""
    random, X = np.random.RandomState(seed), churn_xy(rows, seed)[0]
    deck, card = random.randint(5, size=rows), random.randint(400, size=rows)
    X = X.assign(
        cabin=[f"{'ABCDE'[at]}/{random.randint(99)}" for at in deck],
        card=[f"c{at}" for at in card],
        phone=[f"p{at // 3}" for at in card],
        serial=4e9 + random.randint(40, size=rows),
        a=random.lognormal(size=rows),
        b=random.lognormal(size=rows),
        price=random.lognormal(0, 0.5, rows) * (1 + X.store.astype(int) % 7) ** 2,
    )
    score = (
        1.0 * (X.plan == "pro")
        + np.sin(X.store.astype(int) * 7.0)
        + deck / 2
        + np.sin(card // 3)
        + (X.serial % 40 > 20)
    )
    score += 2 * (X.a > X.b) + 2 * (X.price > X.groupby("store").price.transform("mean"))
    score += pd.to_datetime(X.joined).dt.day_of_week / 4 + 0.3 * random.randn(rows)
    if spoilt:
        new = {
            name: X[name].mask(random.rand(rows) < 0.15, X[name] + "9") for name in ("plan", "store", "cabin", "card")
        }
        X = X.assign(**new, b=X.b.mask(random.rand(rows) < 0.1, 0), a=X.a.mask(random.rand(rows) < 0.05, 1e38))
        X = X.mask(random.rand(*X.shape) < 0.1)
    return X, score - score.median()


def _favouring_none(scores, *_):
    return [1 / len(scores)] * len(scores)


@cache
def every_kind_model(task):
    """The automatic model, made to keep every learner."""
    X, score = every_kind(1500)
    y = {"binary": score > 0, "multiclass": pd.qcut(score, 3, ["low", "it's", "high"]), "regression": np.exp(score / 2)}
    settings = {"groups": ["card", ["phone", "plan"]], "split": "random"}
    smaller = replace(EFFORTS[2], boosters=2, learning_rate=0.3, extra_trees=9, network_checks=10)
    with patch.dict(EFFORTS, {2: smaller}), patch.object(automatic, "greedy_weights", _favouring_none):
        return (CatLeafRegressor if task == "regression" else CatLeafClassifier)(**settings).fit(X, y[task])


def settings_for(data=None, **sections):
    return check(Settings, {"dataset": "d", "datasets": {"d": {"target": "y", **(data or {})}}, **sections}, "test")


def repository_settings(**changes):
    return check(Settings, merged(read_yaml(ROOT / "params.yaml"), changes), "test")


def packaged(settings):
    return load_table(package_file(settings.data.train.places[0]), settings.data.read)


def fitted(table, settings, **options):
    """The pipeline's steps in one process: the model, the training rows, their encoding and the held-out rows."""
    table = as_table(table) if isinstance(table, pd.DataFrame) else table
    preparation, training, held = prepare(table, settings, **{"split": True} | options)
    encoding = encode(training, settings)
    return fit_model(preparation, training, encoding, settings), training, encoding, held
