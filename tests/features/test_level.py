"""A log's level, trend and seasons, and the intervals and bounds of a forecast."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catleaf
from catleaf import CatLeafClassifier, CatLeafRegressor
from catleaf.cli.main import main
from catleaf.core.errors import CatleafError
from catleaf.features.level.smoother import Points, Smoother

pytestmark = pytest.mark.filterwarnings("ignore")
DAYS = pd.date_range("2021-01-01", periods=560)
LATER = slice(500, None)


def growing(seed=0):
    random = np.random.RandomState(seed)
    promo = random.rand(len(DAYS)) < 0.2
    y = 100 + 0.4 * np.arange(len(DAYS)) + 15 * promo + 10 * (DAYS.dayofweek > 4) + 4 * random.randn(len(DAYS))
    return pd.DataFrame({"day": DAYS, "promo": promo.astype(int)}), pd.Series(y, name="sales")


def shops(seed=0, count=12, days=DAYS[:230]):
    """Shops of very different sizes, each with a trend of its own."""
    random, age = np.random.RandomState(seed), np.arange(len(days)) / len(days)
    level = np.exp(np.linspace(2, 6, count)[:, None] + np.resize([-0.9, 0.9], count)[:, None] * age)
    expected = (level * (1 + 0.4 * (days.dayofweek > 4))).ravel()
    X = pd.DataFrame({"day": np.tile(days, count), "shop": np.repeat([f"s{at}" for at in range(count)], len(days))})
    return X, pd.Series(random.poisson(expected), name="visits"), expected


def fitted(X, y, **more):
    return CatLeafRegressor(effort=1, **more).fit(X, y)


@pytest.fixture(scope="module")
def sales():
    X, y = growing()
    return fitted(X[:500], y[:500]), X, y


@pytest.fixture(scope="module")
def visits():
    X, y, expected = shops()
    past = (X.day < DAYS[210]).to_numpy()
    return fitted(X[past], y[past]), X[~past], expected[~past]


def test_a_trend_is_followed(sales):
    model, X, y = sales
    errors = model.predict(X[LATER]) - y[LATER]
    assert abs(errors.mean()) < 0.01 * y[LATER].mean() and errors.std() < 6


def test_earlier_rows_get_the_level_of_their_own_time(sales):
    model, X, y = sales
    assert np.abs(model.predict(X[50:500]) - y[50:500]).mean() < 5


def test_the_leaf_method_follows_it_too_and_level_none_does_not():
    X, y = growing()
    with_it, without = (
        (
            y[LATER]
            - CatLeafRegressor(method="leaf", n_estimators=20, level=level).fit(X[:500], y[:500]).predict(X[LATER])
        ).mean()
        for level in (None, "none")
    )
    assert abs(with_it) < 3 and without > 10


def test_intervals_hold_the_prediction_and_widen_with_the_distance(sales):
    model, X, y = sales
    (low, high), predicted = model.predict_interval(X[LATER]).T, model.predict(X[LATER])
    assert ((low <= predicted) & (predicted <= high)).all()
    assert ((low <= y[LATER]) & (y[LATER] <= high)).mean() >= 0.8 and (high - low).mean() < 25
    far = X[LATER].assign(day=X.day[LATER] + pd.Timedelta(weeks=104))
    assert np.diff(model.predict_interval(far)).mean() > 1.3 * (high - low).mean()


def test_the_level_is_a_reason_and_the_shares_add_up(sales):
    model, X, _ = sales
    shares = model.explain(X[LATER])
    assert np.allclose(shares.sum(axis=1), model.predict(X[LATER]), rtol=1e-5)
    assert shares.drop(columns=shares.columns[-1]).abs().mean().idxmax() == "day"


def test_each_series_has_a_level_of_its_own(visits):
    model, X, expected = visits
    by_shop = pd.DataFrame({"predicted": model.predict(X), "expected": expected}).groupby(X.shop.to_numpy()).sum()
    assert np.abs(by_shop.predicted / by_shop.expected - 1).mean() < 0.08
    assert "for each shop, multiplied" in " ".join(model.decisions_)


def test_a_new_series_and_a_row_with_no_time_get_an_answer(visits):
    model, X, expected = visits
    odd = X[:2].assign(shop=["new", "s0"], day=[X.day.iloc[0], pd.NaT])
    new, timeless = model.predict(odd)
    assert expected.min() < new < expected.max() and 0.5 < timeless / expected[:20].mean() < 2


def test_a_saved_model_and_single_records_give_the_same(visits, tmp_path):
    model, X, _ = visits
    catleaf.save(model, tmp_path / "model")
    loaded = catleaf.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    records = X[::50].assign(day=X.day[::50].astype(str)).to_dict("records")
    assert np.allclose([row["visits"] for row in loaded.predict_records(records)], model.predict(X[::50]), rtol=1e-6)


@pytest.mark.parametrize("form", ["onnx", "sql"])
def test_the_exports_agree(visits, sales, form, tmp_path):
    """An export is refused unless its engine gives catleaf's answers."""
    for number, model in enumerate([visits[0], sales[0]]):
        catleaf.save(model, tmp_path / "model")
        arguments = ["--format", form, "--interval", "0.9", "-o", str(tmp_path / str(number))]
        assert not main(["export", str(tmp_path / "model"), *arguments])
        assert list((tmp_path / str(number)).glob("model.*"))


def test_a_yearly_season_is_followed_in_monthly_rows():
    months, step = pd.period_range("2010-01", periods=132, freq="M"), np.arange(132)
    expected = 50 * np.exp(0.01 * step) * (1 + 0.3 * np.sin(step * np.pi / 6))
    y = expected * np.exp(0.02 * np.random.RandomState(0).randn(132))
    X = pd.DataFrame({"month": months.strftime("%Y%m").astype(int)})
    assert np.abs(fitted(X[:120], y[:120], time="month").predict(X[120:]) / expected[120:] - 1).mean() < 0.05


def test_a_time_that_counts_periods_has_seasons_and_exports(tmp_path):
    step = np.arange(1, 133)
    y = (800 + 8 * step) * (1 + 0.2 * np.sin(step * np.pi / 6)) + 10 * np.random.RandomState(0).randn(132)
    X = pd.DataFrame({"period": step})
    model = fitted(X[:120], y[:120], time="period")
    assert np.abs(model.predict(X[120:]) / y[120:] - 1).mean() < 0.04
    catleaf.save(model, tmp_path / "model")
    assert not main(["export", str(tmp_path / "model"), "--format", "onnx", "-o", str(tmp_path / "out")])


def test_a_short_series_is_found_and_followed():
    X = pd.DataFrame({"month": pd.date_range("2020-01-01", periods=42, freq="MS")})
    y = 100 + 5 * np.arange(42) + np.random.RandomState(0).randn(42)
    assert np.abs(fitted(X[:36], y[:36]).predict(X[36:]) - y[36:]).max() < 8


def test_a_rising_level_is_no_drift_and_a_rising_price_in_cents_is():
    X, y = growing()
    X["price"] = (10 + np.arange(len(X)) / 100 + 0.2 * np.random.RandomState(1).randn(len(X))).round(2)
    model = fitted(X[:500], (y - 30 * X.price + 400)[:500])
    assert not model.drift(X[LATER]).findings
    assert model.drift(X[LATER].assign(price=100 * X.price[LATER])).broken


def test_weeks_in_words_have_a_level():
    X, y = growing()
    X = pd.DataFrame({"week": DAYS[::7].strftime("%G-W%V")})
    assert abs((fitted(X[:72], y[::7][:72]).predict(X[72:]) - y[::7][72:]).mean()) < 8


def test_a_mistyped_year_does_not_move_the_level():
    X, y = growing()
    X.loc[[100, 400], "day"] = pd.to_datetime(["1921-04-11", "2202-02-05"])
    assert abs((fitted(X[:500], y[:500]).predict(X[LATER]) - y[LATER]).mean()) < 5


def test_a_drifting_rate_of_positives_is_followed():
    random, days = np.random.RandomState(0), np.sort(np.random.RandomState(1).randint(0, 220, 9000))
    X = pd.DataFrame({"day": DAYS[days], "x": random.randn(len(days))})
    y, past = random.rand(len(days)) < 1 / (1 + np.exp(2.5 - days / 70 - X.x)), days < 200
    model = CatLeafClassifier(effort=1).fit(X[past], y[past])
    assert "following a level" in " ".join(model.decisions_)
    assert abs(model.predict_proba(X[~past])[:, 1].mean() - y[~past].mean()) < 0.035


def test_recent_rows_weigh_more_where_an_effect_drifts():
    random, days = np.random.RandomState(0), np.sort(np.random.RandomState(1).randint(0, 300, 3000))
    X = pd.DataFrame({"day": DAYS[days], "x": random.randn(len(days))})
    said = [
        " ".join(fitted(X, slope * X.x + 0.5 * random.randn(len(days))).decisions_) for slope in (days / 100 - 1, 1)
    ]
    assert ["recent rows weigh more" in words for words in said] == [True, False]
    assert "following a level" not in said[1]


def test_an_update_follows_errors_of_the_usual_size_without_a_trial():
    """The level of a random walk is the best guess, though it suits the next few rows only half of the time."""
    X, walk = pd.DataFrame({"day": DAYS}), np.cumsum(np.random.RandomState(3).randn(len(DAYS)))
    model, origins = fitted(X[:400], walk[:400]), set()
    for start in range(400, 560, 32):
        model.partial_fit(X[start : start + 32], walk[start : start + 32])
        origins.add(model._model.encoder.level.whole.origin)
    assert len(origins) == 5


def test_an_update_moves_the_level():
    X, y = growing()
    y[460:] += 40
    model = fitted(X[:440], y[:440]).partial_fit(X[440:530], y[440:530])
    assert abs((model.predict(X[530:]) - y[530:]).mean()) < 15


@pytest.mark.parametrize("method", ["auto", "leaf"])
def test_predictions_stay_within_the_targets_plain_bounds(method):
    random = np.random.RandomState(0)
    X = pd.DataFrame(random.randn(800, 3), columns=list("abc"))
    y = np.clip(np.round(3 + 1.5 * X.sum(axis=1) + 0.3 * random.randn(800)), 1, 5)
    model = CatLeafRegressor(method=method, effort=1 if method == "auto" else None).fit(X, y)
    far = pd.DataFrame(3 * random.randn(300, 3), columns=list("abc"))
    predicted, (low, high) = model.predict(far), model.predict_interval(far).T
    assert (predicted.min(), predicted.max()) == (1, 5) and ((low <= predicted) & (predicted <= high)).all()
    assert np.allclose(model.explain(far).sum(axis=1), predicted, atol=1e-4)


def printed(X, y, tmp_path, capsys, *flags):
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    arguments = [tmp_path / "rows.csv", "--target", "y", "--effort", 1, "--json", "-o", tmp_path / "model", *flags]
    assert not main(["fit", *map(str, arguments)])
    output = capsys.readouterr()
    return json.loads(output.out), output.err


def test_the_figure_is_that_of_the_horizon_with_history_as_stale(tmp_path, capsys):
    """A random walk is easy to foretell for tomorrow, and hard for next month. It needs no entity."""
    X, y = pd.DataFrame({"day": DAYS}), np.cumsum(np.random.RandomState(3).randn(len(DAYS)))
    near, far = (
        printed(X, y, tmp_path, capsys, "--label-delay", "1d", "--horizon", ahead)[0] for ahead in ("2d", "40d")
    )
    assert near["rmse"] < 2.2 and far["rmse"] > 3
    history = catleaf.load(tmp_path / "model")._model.preparation.history
    assert history.clock.delay == 40 * 86400 and not history.keys


def test_fit_says_when_a_recent_mean_wins(tmp_path, capsys):
    figures, said = printed(*growing(), tmp_path, capsys, "--level", "none", "--method", "none")
    assert figures["baselines"]["seasonal_mean"]["rmse"] < figures["baselines"]["recent_mean"]["rmse"] < figures["rmse"]
    assert "the recent mean by season does better than the model" in said


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"horizon": 30}, "holds dates. Add a unit"),
        ({"horizon": "30d", "split": "random"}, "not held out by time"),
        ({"horizon": "0d"}, "The horizon is 0"),
        ({"horizon": "400d"}, "spans only 559 days"),
    ],
)
def test_a_horizon_that_cannot_be_used_is_refused(more, message):
    with pytest.raises(CatleafError, match=message):
        fitted(*growing(), **more)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0.2, 20), st.integers(1, 29))
def test_the_smoother_is_discounted_least_squares_however_the_rows_are_batched(seed, half_life, first):
    random = np.random.RandomState(seed)
    time, value, weight = np.sort(3 * random.rand(30)), random.randn(30), random.rand(30) + 0.1
    points, smoother = Points(time, np.zeros(30, int), value, weight), Smoother([half_life] * 2, 0.0, 0.0, 0.0)
    for part in np.split(np.arange(30), [first]):
        smoother = smoother.along(points.take(part), time[part][::-1][::4][::-1], 1)[0]
    assert smoother.latest[0][0] == pytest.approx(
        np.average(value, weights=weight * 0.5 ** ((time[-1] - time) / half_life))
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 29))
def test_no_later_point_moves_an_earlier_forecast(seed, changed):
    random = np.random.RandomState(seed)
    time, value = np.arange(30.0), random.randn(30)
    before, after = (
        Smoother([2.0, 9.0], 1.0, 0.5, 1.0).along(Points(time, np.arange(30) % 3, values, np.ones(30)), time, 3)[1]
        for values in (value, value + 5 * (time >= changed))
    )
    assert np.array_equal(before[: 1 + changed], after[: 1 + changed]) and not np.array_equal(before, after)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["series", "blanks", "first day", "last day", "gap", "panel"]),
    st.sampled_from(["rising", "late start", "dying", "signed", "rate"]),
)
def test_odd_logs_give_finite_answers(seed, times, outcome):
    check_odd_log(seed, times, outcome)


def check_odd_log(seed, times, outcome):
    random = np.random.RandomState(seed)
    step = np.arange(rows := random.choice([60, 150, 400]))
    day = {
        "first day": np.maximum(step - 0.4 * rows, 0),
        "last day": np.minimum(step, 0.6 * rows),
        "gap": step + 5000 * (step > 0.7 * rows),
        "panel": step // 3,
    }.get(times, step)
    X = pd.DataFrame({"day": DAYS[0] + pd.to_timedelta(day, "D"), "shop": np.resize(list("abc"), rows)})
    X["day"] = X.day.mask((random.rand(rows) < 0.2) & (times == "blanks"))
    age = step / rows
    y = {
        "rising": random.poisson(3 + 50 * age),
        "late start": random.poisson(40 * (age > 0.6)),
        "dying": random.poisson(40 * (age < 0.5) + 0.05),
        "signed": 100 * (age - 0.5) + random.randn(rows),
        "rate": random.rand(rows) < 0.05 + 0.9 * age,
    }[outcome]
    later = X.assign(day=X.day + pd.Timedelta(days=int(day.max())))
    if outcome == "rate":
        answers = CatLeafClassifier(effort=1).fit(X, y).predict_proba(later)
    else:
        model = fitted(X, y)
        answers = np.column_stack([model.predict(later), model.predict_interval(later, 0.5)])
    assert np.isfinite(answers).all() and np.abs(answers).max() < 1000 * np.abs(y).max()
