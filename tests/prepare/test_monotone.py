"""--increasing and --decreasing hold for the whole model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catleaf import CatLeafClassifier, CatLeafRegressor, load, save
from catleaf.core.errors import CatleafError
from tests.helpers import payments

DIRECTIONS = {"increasing": ["debt", "opened"], "decreasing": "income"}
MODELS = {
    "auto": {},
    "leaf": {"method": "leaf", "C": 1.0, "n_estimators": 40, "max_leaves": 3},
    "leaf from zero": {"method": "leaf", "config": {"train": {"shrink_to": "zero"}, "gb": {"objective": "squared"}}},
    "forest": {"method": "loo", "config": {"train": {"n_estimators": 10}}},
    "tree": {"method": "none", "model": "tree"},
    "xgboost": {"method": "loo", "model": "xgboost"},
    "linear": {"method": "loo", "model": "logistic"},
}


def loans(rows, seed=0):
    """Each column turns back, alone and in a ratio, a key or a season, so that every part of a model is tempted."""
    random = np.random.RandomState(seed)
    X = pd.DataFrame(
        {
            "debt": random.randint(1, 25, rows) * 1.0,
            "income": random.lognormal(3, 0.5, rows),
            "opened": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.randint(900, size=rows), "D"),
            "branch": random.choice(list("abcde"), rows),
            "age": random.randint(18, 80, rows),
        }
    )
    risk = X.debt / 6 + 2 * np.sin(X.debt) * (X.branch < "c") + 2 * np.cos(X.income / X.debt) + X.income / 20
    risk += np.sin(X.opened.dt.month) + X.age / 30 + random.randn(rows) / 2
    X.loc[random.rand(rows) < 0.05, "income"] = np.nan
    return X, risk - risk.mean()


@cache
def model(name, number):
    """Updated too, since that moves the leaves again."""
    fitted = (CatLeafRegressor if number else CatLeafClassifier)(**MODELS[name], **DIRECTIONS)
    (X, y), (later, more) = loans(900), loans(300, 1)
    fitted.fit(X, y if number else y > 0)
    return fitted if name == "tree" else fitted.partial_fit(later, -more if number else more < 0, rate=1, force=True)


def scores(fitted, X):
    return fitted.predict(X) if isinstance(fitted, CatLeafRegressor) else fitted.predict_proba(X)[:, 1]


@pytest.mark.parametrize(("name", "number"), [*((name, False) for name in MODELS), ("auto", True), ("leaf", True)])
@settings(max_examples=6)
@given(st.integers(2, 999), st.floats(1e-3, 40))
def test_moving_a_column_moves_the_prediction_one_way(name, number, seed, step):
    X, _ = loans(200, seed)
    moved = [X.assign(debt=X.debt + step), X.assign(debt=X.debt + round(step)), X.assign(income=X.income - step)]
    moved.append(X.assign(opened=X.opened + pd.Timedelta(days=round(9 * step))))
    before, *after = scores(model(name, number), pd.concat([X, *moved])).reshape(5, -1)
    assert (np.array(after) >= before).all()


@pytest.mark.parametrize("name", MODELS)
def test_the_column_still_counts_and_a_saved_model_keeps_its_promise(name, tmp_path):
    X, _ = loans(200, 2)
    save(model(name, False), tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert scores(loaded, X.assign(debt=24)).mean() > scores(loaded, X.assign(debt=1)).mean() + 0.02
    if name != "tree":
        loaded.partial_fit(X, np.sin(X.debt) > 0, rate=1, force=True)
    assert (scores(loaded, X.assign(debt=X.debt + 1)) >= scores(loaded, X)).all()


def test_without_the_setting_these_rows_would_break_it():
    (X, y), (new, _) = loans(900), loans(200, 2)
    free = CatLeafClassifier("leaf").fit(X, y > 0)
    assert (scores(free, new.assign(debt=new.debt + 2)) < scores(free, new)).mean() > 0.1


def test_the_history_makes_nothing_of_the_column():
    X = payments(1500).drop(columns="id")
    y = X.pop("fraud")
    arguments = {"time": "at", "entity": ["card", "shop"], "label_delay": "1d", "effort": 1}
    fitted = CatLeafClassifier(**arguments, increasing="amount").fit(X[:1200], y[:1200])._model
    assert fitted.encoder.past.features
    assert [feature.name for feature in fitted.encoder.features if "amount" in feature.sources] == ["amount"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"increasing": "branch"}, "'branch' is listed under increasing .* category"),
        ({"increasing": "dept"}, "Did you mean 'debt'"),
        ({"increasing": "debt", "decreasing": "debt"}, "as increasing and as decreasing"),
        ({"decreasing": "debt", "drop": ["debt"]}, "does not learn from it"),
        ({"increasing": "debt", "groups": ["debt"]}, "the feature 'group count' is made from it"),
        ({"increasing": "debt", "config": {"loo": {"keys": [["debt", "age"]]}}}, "'debt × age count' is made from it"),
        ({"increasing": "debt", "method": "leaf", "model": "forest"}, "forest on leaves cannot"),
        ({"increasing": "debt", "model": "network"}, "network cannot"),
        ({"increasing": "debt", "method": "leaf", "config": {"gb": {"engine": "sklearn"}}}, "sklearn cannot"),
        ({"increasing": "debt", "task": "multiclass"}, "several classes have no order"),
    ],
)
def test_what_cannot_be_promised_is_refused(arguments, said):
    X, y = loans(200)
    with pytest.raises(CatleafError, match=said):
        CatLeafClassifier(**arguments).fit(X, pd.qcut(y, 3, list("xyz")) if "task" in arguments else y > 0)
