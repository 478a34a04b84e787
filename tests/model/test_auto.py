from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier
from catleaf.core.settings.effort import EFFORTS
from catleaf.features.automatic import automatic_encoder
from catleaf.features.screen import Screen
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from catleaf.tasks.auc import auc
from tests.helpers import churn_xy, fitted, settings_for


def outcome(random, score):
    return (score + random.logistic(size=len(score)) > 0).astype(int)


def automatic(frame, data=None, **sections):
    model, _, _, held = fitted(frame, settings_for(data, encode={"method": "auto"}, **sections))
    return model, auc(held.y, model.predictions(held.rows)), [key.name for key in model.encoder.statistics.keys]


def test_it_finds_a_pair_whose_columns_say_nothing_alone():
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.randint(20, size=(8000, 6)), columns=list("abcdef"))
    frame["y"] = outcome(random, 2 * random.randn(20, 20)[frame.b, frame.e])
    _, score, keys = automatic(frame)
    assert keys[0] in ("b × e", "e × b")
    assert score > 0.8


def test_it_finds_codes_parts_dates_and_row_ids():
    random, rows = np.random.RandomState(0), 6000
    shop, family = random.zipf(1.4, rows) % 300, random.randint(1500, size=rows)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(700, size=rows), "D")
    frame = pd.DataFrame(
        {
            "row": np.arange(rows),
            "shop": random.permutation(90_000)[shop] + 10_000,
            "seat": [f"{number:04d}_{at}" for at, number in enumerate(family)],
            "day": day,
            "constant": 1,
            "empty": np.nan,
            "y": outcome(
                random, 1.5 * random.randn(300)[shop] + 2 * random.randn(1500)[family] + 2 * (day.day_of_week == 5)
            ),
        }
    )
    model, score, keys = automatic(frame)
    decisions = "\n".join(model.encoder.choices)
    assert "may be codes, as numbers and as statistics: 'shop'" in decisions
    assert "row IDs: 'row', 'constant'" in decisions
    assert "seat (part 1)" in keys
    assert score > 0.8


def test_two_hundred_columns_do_not_mean_every_pair(monkeypatch):
    random, tried, gain = np.random.RandomState(0), [], Screen.gain
    monkeypatch.setattr(Screen, "gain", lambda self, key: tried.append(key) or gain(self, key))
    frame = pd.DataFrame(random.randint(4, size=(1500, 200))).add_prefix("c")
    _, score, keys = automatic(frame.assign(y=outcome(random, 2 * (frame.c7 - 1.5))))
    assert 200 < len(tried) < 1500
    assert (keys, score > 0.85) == ([], True)


def test_keys_that_never_recur_in_time_are_not_chosen():
    random = np.random.RandomState(0)
    frame = pd.DataFrame({"t": np.arange(6000) + 0.5, "batch": np.arange(6000) // 20, "x": random.randn(6000)})
    frame["y"] = outcome(random, frame.x + 2 * random.randn(300)[frame.batch])
    assert "batch" in automatic(frame, {"drop": ["t"]})[2]
    assert "batch" not in automatic(frame, {"time": "t", "drop": ["t"]}, split={"by": "time"})[2]


@pytest.mark.parametrize("rows", [12, 50, 120])
def test_tiny_tables_get_sane_probabilities(rows):
    new, _ = churn_xy(300, seed=1)
    X, y = churn_xy(rows)
    probability = CatLeafClassifier().fit(X, y).predict_proba(new)[:, 1]
    assert probability.mean() == pytest.approx((y == "Yes").mean(), abs=0.15)
    assert 0 < probability.min() < probability.max() < 1


@pytest.mark.parametrize("rows", [1000, 30_000])
def test_one_positive_in_a_thousand(rows):
    random = np.random.RandomState(0)
    X, new = random.randn(rows, 3), random.randn(20_000, 3)
    score = X[:, 0] + 0.3 * random.randn(rows)
    probability = CatLeafClassifier().fit(X, score > np.quantile(score, 0.999)).predict_proba(new)[:, 1]
    assert 0.0002 < probability.mean() < 0.003
    assert probability[new[:, 0] > 2.5].mean() > probability[new[:, 0] < 0].mean()


def test_constant_columns_give_the_base_rate():
    X = pd.DataFrame({"a": ["x"] * 200, "b": 1.0})
    assert CatLeafClassifier().fit(X, np.arange(200) % 4 == 0).predict_proba(X)[:, 1] == pytest.approx(0.25, abs=0.02)


def test_effort_buys_more_boosters_and_fits_repeat():
    X, y = churn_xy(700)
    low, again, high = (CatLeafClassifier(effort=effort).fit(X, y) for effort in (1, 1, 3))
    np.testing.assert_array_equal(low.predict_proba(X), again.predict_proba(X))
    assert len(low._model.blend.trees.ensembles) < len(high._model.blend.trees.ensembles)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    X, y = churn_xy(900)
    results = []
    for threads in "1233":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(CatLeafClassifier().fit(X, y).predict_proba(X).tobytes())
    assert len(set(results)) == 1


def test_on_a_small_table_the_trees_find_a_small_cross_by_themselves():
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.choice(list("xyz"), (900, 4)), columns=list("abcd"))
    _, score, keys = automatic(frame.assign(y=outcome(random, 6 * (frame.a == frame.b) - 3)), auto={"effort": 1})
    assert (keys, score > 0.9) == ([], True)


def test_a_table_with_many_interactions_gets_more_keys_than_the_effort_s_usual_number():
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.choice(list("uvwxyz"), (4000, 8)), columns=list("abcdefgh"))
    codes = frame.apply(lambda column: pd.factorize(column)[0])
    pairs = list(combinations(frame, 2))[::2]
    y = sum(random.randn(6, 6)[codes[first], codes[second]] for first, second in pairs) + random.randn(4000)
    settings = settings_for({"task": "regression"}, encode={"method": "auto"}, auto={"effort": 1})
    _, examples, _ = prepare(as_table(frame.assign(y=y)), settings)
    keys = automatic_encoder(examples, settings).statistics.keys
    assert EFFORTS[1].keys < len(keys)
    assert all(any({*pair} <= {*key.sources} for key in keys) for pair in pairs)


@pytest.mark.parametrize(("terms", "depth"), [(np.sum, 3), (np.prod, 6)])
def test_a_large_table_gets_shallow_trees_unless_its_columns_interact(terms, depth):
    random = np.random.RandomState(0)
    X = np.column_stack([random.rand(10_000, 5) < 0.7, random.randn(10_000, 3)])
    y = outcome(random, terms(X[:, :5], axis=1) * (0.3 if terms is np.sum else 3) - 1)
    assert f"depth {depth}," in CatLeafClassifier(effort=1).fit(X, y)._model.blend.summary


def test_combinations_of_large_categories_are_judged_on_every_validation_fold(monkeypatch):
    random, judged = np.random.RandomState(0), []
    monkeypatch.setattr("catleaf.features.automatic.validation_loss", lambda *given: judged.append(len(given[2])) or 0)
    frame = pd.DataFrame(random.randint(40, size=(2000, 2)), columns=["a", "b"]).map("v{}".format)
    settings = settings_for(encode={"method": "auto"}, auto={"effort": 1})
    automatic_encoder(prepare(as_table(frame.assign(y=random.randint(2, size=2000))), settings)[1], settings)
    assert judged == [5, 5]
