"""What the methods that give trees the columns as they are make of values and times that training lacks."""

import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, CatLeafRegressor, load, save
from tests.helpers import churn_xy

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
# The first and the last in sorted order are the extremes.
RATES = {"a": 0.05, "b": 0.7, "c": 0.45, "d": 0.1, "e": 0.95}


def stores(blank_rate=None):
    random, rates = np.random.RandomState(0), RATES | ({None: blank_rate} if blank_rate else {})
    X = pd.DataFrame({"store": random.choice(np.array(list(rates), object), 1000), "noise": random.rand(1000).round(1)})
    return X, random.rand(1000) < [rates[store if isinstance(store, str) else None] for store in X.store]


def scores(predict, *names):
    return predict(pd.DataFrame({"store": names, "noise": 0.5})).tolist()


@pytest.mark.parametrize("method", ["leaf", "none"])
def test_an_unseen_or_blank_category_scores_as_the_most_typical_one(method, tmp_path):
    save(CatLeafClassifier(method, n_estimators=20, split="random").fit(*stores()), tmp_path / "m.catleaf")
    model = load(tmp_path / "m.catleaf")
    for _ in "as it is", "compiled":
        typical, last, *others = scores(model.predict_proba, *["c", "e", "new", None] * 20)
        assert typical == others[0] == others[1] != last
    assert model.predict_records([{"store": "new", "noise": 0.5}])[0]["probability"] == typical[1]


def test_a_blank_that_training_had_keeps_its_own_score():
    X, y = stores(blank_rate=0.9)
    model = CatLeafRegressor("leaf", n_estimators=30, split="random").fit(X, 100.0 * y + X.noise)
    typical, unseen, blank = scores(model.predict, "c", "new", None)
    assert typical == unseen < 60 < 80 < blank


def dated(drift):
    """Half a year of churn. With drift, two plans trade their rates midway, which no level can follow."""
    (X, y), day = churn_xy(3000), np.sort(np.random.RandomState(0).randint(180, size=3000))
    if drift:
        y = y.mask(X.plan != "team", np.where((X.plan == "pro") == (day > 80), "Yes", "No"))
    return X.drop(columns="joined").assign(date=np.datetime64("2025-01-01") + day), y


@pytest.mark.parametrize("method", ["leaf", "loo", "none"])
def test_a_date_that_says_nothing_does_not_give_later_rows_the_luck_of_the_last_days(method):
    X, y = dated(drift=False)
    model = CatLeafClassifier(method, time="date", split="time").fit(X, y)
    # Whole weeks apart, and on one day of the month.
    early, late = (model.predict_proba(X[:200].assign(date=date)) for date in ("2025-01-06", "2025-10-06"))
    assert (early == late).all()
    assert any(line.startswith("left out as time proxies: 'date (days since 1970)'") for line in model.decisions_)


def test_leaves_keep_the_date_where_it_helps_on_later_rows():
    X, y = dated(drift=True)
    model = CatLeafClassifier("leaf", time="date", split="time").fit(X, y)
    pro = X[:200].assign(plan="pro")
    early, late = (model.predict_proba(pro.assign(date=date))[:, 1].mean() for date in ("2025-01-06", "2025-10-06"))
    assert late > early + 0.5
