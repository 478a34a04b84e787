"""History features beside a slow and obvious version, and on every route."""

import json
import warnings
from copy import copy
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from catleaf import CatLeafClassifier, CatleafError, CatleafWarning, HistoryEncoder, load, save
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from catleaf.temporal import timeline
from catleaf.validation.split import folds
from tests.helpers import payments, settings_for

HORIZONS = [2, 5]
ROLES = {"id": "id", "time": "at", "entity": ["shop", "card"], "label_delay": "1d"}
events = st.tuples(
    st.integers(0, 30),
    st.sampled_from(["a", "b", None]),
    st.sampled_from([0.0, 1.5, 4.0, 1e9, None]),
    st.integers(0, 1),
)
delays = st.integers(0, 4)


@st.composite
def logs(draw):
    """In any order, with ties, gaps in every column, and both outcomes early on."""
    rows = [(0, "a", 1.0, 0), (5, "b", 2.0, 1), *draw(st.lists(events, min_size=3, max_size=25))]
    return pd.DataFrame(draw(st.permutations(rows)), columns=["t", "who", "x", "y"]).astype({"x": float})


def encoder(delay):
    return HistoryEncoder("t", "who", delay, numbers=["x"], horizons=HORIZONS)


def encoded(log, delay):
    return encoder(delay).fit_transform(log.drop(columns="y"), log.y)


def slowly(log, delay):
    def of(row):
        before = log[log.t < row.t]
        everyone = before[before.t <= row.t - delay]
        past, known = before[before.who == row.who], everyone[everyone.who == row.who]
        prior = (everyone.y.sum() + 0.5) / (len(everyone) + 1)
        positive, negative = known.t[known.y == 1], known.t[known.y == 0]

        def rate(rows):
            return (rows.y.sum() + 3 * prior) / (len(rows) + 3)

        windows = [known[known.t >= row.t - delay - horizon] for horizon in HORIZONS]
        return [
            *(len(past), row.t - past.t.max(), rate(known), row.t - past.t.min()),
            *((positive > max(negative, default=-1)).sum(), row.t - positive.max(), row.t - negative.max()),
            *((past.t >= row.t - horizon).sum() for horizon in HORIZONS),
            *(value for rows in windows for value in (rows.y.sum(), rate(rows))),
            row.x / (past.x.mean() or np.nan),
            (row.x - past.x.mean()) / (past.x.std() or np.nan),
        ]

    return np.array([[np.nan] * 15 if pd.isna(row.who) else of(row) for row in log.itertuples()], float)


@given(logs(), delays)
def test_the_values_are_the_obvious_ones(log, delay):
    np.testing.assert_allclose(encoded(log, delay), slowly(log, delay), rtol=1e-5, atol=1e-6)


def test_the_compiled_pass_gives_the_same_values_as_pandas_and_as_plain_python(monkeypatch):
    X = payments(2500).drop_duplicates("at")
    history = HistoryEncoder("at", "card", "1d", horizons=["7d"]).set_output(transform="pandas")
    fast = history.fit_transform(X, y := X.pop("fraud"))
    rolled = X.groupby("card").rolling("7D", on="at", closed="left").amount.count().fillna(0)
    ours = fast["rows for this card in the last 7 days"].set_axis(pd.MultiIndex.from_frame(X[["card", "at"]]))
    np.testing.assert_array_equal(ours.sort_index(), rolled.sort_index())
    monkeypatch.setattr(timeline, "_COMPILED_FROM", 10**9)
    pd.testing.assert_frame_equal(history.fit_transform(X, y), fast)


@pytest.mark.filterwarnings("ignore:.*stale")
def test_entities_give_the_same_in_small_shares_and_without_the_others(monkeypatch):
    X = payments(300)
    history, y = HistoryEncoder("at", ["card", "shop"], "1d", horizons=["2d"]), X.pop("fraud")

    def values():
        return np.vstack([history.fit_transform(X[:250], y[:250]), history.transform(X[250:])])

    whole = values()
    monkeypatch.setattr(timeline, "_SHARE", 20)
    np.testing.assert_array_equal(values(), whole)
    np.testing.assert_array_equal(history.transform(X[250:251]), whole[250:251])


@pytest.mark.filterwarnings("ignore:.*stale")
def test_a_small_spread_around_a_large_mean_is_kept_and_a_constant_has_none():
    t = np.arange(40)
    X = pd.DataFrame({"t": t, "who": "a", "x": 1e9 + t % 4 / 8, "same": 0.1})
    history = HistoryEncoder("t", "who", 1, numbers=["x", "same"], horizons=[2]).set_output(transform="pandas")
    found = pd.concat([history.fit_transform(X[:30], t[:30] % 2), history.transform(X[30:])])
    past = (small := X.x - 1e9).shift().expanding()
    distance = "{} in standard deviations from its mean for this who".format
    np.testing.assert_allclose(found[distance("x")], (small - past.mean()) / past.std(), atol=1e-4)
    assert found[distance("same")].isna().all()


@given(logs(), delays, st.integers(5, 30), st.data())
def test_no_later_event_and_no_young_outcome_changes_a_row(log, delay, now, data):
    log = pd.concat([log, pd.DataFrame({"t": [-9, -8], "who": "a", "x": 1.0, "y": [0, 1]})], ignore_index=True)
    log.loc[len(log)] = [now, "a", 3.0, 0]
    other = log.assign(y=log.y.where((log.t <= now - delay) & (log.t < now), 1 - log.y))
    other.loc[(other.t >= now) & (other.index < len(log) - 1), ["who", "x"]] = ["a", 7.0]
    more = pd.DataFrame(data.draw(st.lists(events, max_size=5)), columns=log.columns).astype(
        {"x": float, "t": int, "y": int}
    )
    other = pd.concat([other, more.assign(t=more.t + now)])
    np.testing.assert_array_equal(encoded(other, delay)[len(log) - 1], encoded(log, delay)[-1])


@pytest.mark.filterwarnings("ignore:.*stale")
@given(logs(), delays, st.integers(6, 25), st.integers(0, 6))
def test_a_saved_state_any_batches_and_updates_give_what_the_whole_log_does(log, delay, cut, step):
    X, whole, later = log.drop(columns="y"), encoded(log, delay), (log.t >= cut).to_numpy()
    fitted = encoder(delay).fit(X[~later], log.y[~later])
    # The history repeats rows that were fitted and rows to score, and comes backward.
    np.testing.assert_allclose(fitted.transform(X[later], log[::-1]), whole[later], rtol=1e-6, atol=1e-6)
    for at in np.flatnonzero(later)[:4]:
        np.testing.assert_allclose(fitted.transform(X[at : at + 1], log), whole[[at]], rtol=1e-6, atol=1e-6)
    last = (log.t >= cut + step).to_numpy()
    for _ in range(2):
        fitted.partial_fit(X[~last], log.y[~last])
    np.testing.assert_allclose(fitted.transform(X[last], log[last]), whole[last], rtol=1e-6, atol=1e-6)


def test_it_serves_a_scikit_learn_pipeline():
    X = payments(2500)
    steps = make_pipeline(
        HistoryEncoder("at", ["card", "shop"], timedelta(hours=6)), HistGradientBoostingClassifier(max_iter=20)
    )
    with pytest.warns(CatleafWarning, match="stale"):
        scores = cross_val_score(
            clone(steps), X, X.pop("fraud"), cv=TimeSeriesSplit(2, test_size=200), scoring="roc_auc"
        )
    assert scores.min() > 0.7


@pytest.fixture(scope="module")
def shop():
    log = payments(5000)
    early, late = log[:4000], log[4000:]
    return CatLeafClassifier(effort=1, **ROLES).fit(early.drop(columns="fraud"), early.fraud), early, late


def test_history_lifts_the_model_and_its_printed_figure_holds(cli, shop):
    _, early, late = shop
    early.to_csv("early.csv", index=False)
    late.to_csv("late.csv", index=False)
    Path("two.yaml").write_text("cv: {folds: 2}")
    fit = ["fit", "early.csv", "--target", "fraud", "--id", "id", "--effort", 1, "--json", "-o"]
    assert "--label-delay" in cli(*fit[:-2], "--no-validate", "-o", "plain").err
    printed = json.loads(
        cli(*fit, "model", "--label-delay", "1d", "--config", "two.yaml", "--report", "report.html").out
    )["auc"]
    plain = json.loads(cli("evaluate", "plain", "late.csv", "--json").out)["auc"]
    told = cli("evaluate", "model", "late.csv", "--history", "late.csv", "--json", "--quiet")
    assert plain + 0.1 < printed < json.loads(told.out)["auc"] + 0.03
    assert told.err == ""
    assert cli("evaluate", "model", "late.csv", "--json").out == told.out
    frozen = json.loads(cli("evaluate", "model", "late.csv", "--json", "--frozen-outcomes").out)
    assert frozen["auc"] < json.loads(told.out)["auc"] - 0.05
    # In the whole log, the learnt rows are history and the others are measured.
    pd.concat([early, late]).to_csv("whole.csv", index=False)
    assert cli("evaluate", "model", "whole.csv", "--json").out == told.out
    for more in [], ["--history", "late.csv"]:
        best = cli("compare", "plain", "model", "--data", "whole.csv", *more).out.splitlines()[1].split()
        assert (best[0], best[-1]) == ("model", "better")
    assert "for this shop" in Path("report.html").read_text()
    assert "no history features" in cli("predict", "plain", "late.csv", "--history", "late.csv", status=1).err


def test_scores_are_the_same_in_any_batches_on_any_route(cli, shop):
    model, early, late = shop
    X, whole = late.drop(columns="fraud"), model.predict_proba(late, history=late)[:, 1]
    for rows in slice(0, 1), slice(300, 301), slice(500, 1000):
        np.testing.assert_array_equal(model.predict_proba(X[rows], history=late)[:, 1], whole[rows])
    save(model, "model")
    X[::-1].to_csv("new.csv", index=False)
    pd.concat([late, early, late[:50].assign(fraud=None)]).sample(frac=1, random_state=0).to_parquet("log.parquet")
    cli("predict", "model", "new.csv", "--history", "log.parquet", "-o", "scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv").probability, whole[::-1], rtol=1e-12)

    cli("explain", "model", "new.csv", "--history", "log.parquet", "-o", "reasons.csv")
    reasons = pd.read_csv("reasons.csv")
    np.testing.assert_allclose(reasons.probability, whole[::-1], rtol=1e-12)
    assert "fraud = 1 for this shop" in reasons.reason_1[reasons.probability.idxmax()]
    assert "rows with fraud = 1 for this shop, 1 to 8 days before" in model.explain(X[:1]).columns


def test_an_update_folds_the_events_in_for_good(cli, shop):
    model, _, late = shop
    save(model, "model")
    # The newest rows have no label yet.
    late[:600].assign(fraud=late.fraud[:560]).to_csv("week.csv", index=False)
    assert "added them to the history" in cli("update", "model", "week.csv", "--rate", 0).err
    before, after = (estimator._model.preparation.history for estimator in (model, load("model")))
    events = before.events(as_table(late[600:]))
    told = before.with_events(before.events(as_table(late[:600]), np.append(late.fraud[:560], [-1] * 40)))
    np.testing.assert_allclose(after.values(events), told.values(events), rtol=1e-6)
    assert len(after.recent) < 1.2 * len(before.recent) < 1000


def test_stale_old_and_timeless_rows_are_named(shop):
    model, early, late = shop
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict_proba(late[:50])
    cases = {
        "stale. It has no events between 2025-02": late[500:],
        "stale. It has outcomes up to 2025-02": late,
        "history runs to 2025-02.* after 9 rows": early[:9],
        "'at' is empty in 1 row": late[:5].assign(at=late["at"][1:5]),
    }
    for message, rows in cases.items():
        with pytest.warns(CatleafWarning, match=message):
            assert np.isfinite(model.predict_proba(rows)).all()
    assert np.isfinite(model.predict_proba(late[:5].assign(shop=None, card="new"))).all()
    assert model.predict_proba(late[:0]).shape == (0, 2)


@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_a_feed_of_frauds_alone_gives_its_events_and_not_its_outcomes(shop):
    model, _, late = shop
    frauds, events = late.assign(fraud=late.fraud.where(late.fraud == 1)), late.drop(columns="fraud")
    np.testing.assert_array_equal(*(model.predict_proba(events[-200:], history=log) for log in (frauds, events)))


def test_a_log_that_would_mislead_is_named(shop):
    model, _, late = shop
    cases = {
        "'at' is empty in 500 rows": late.assign(at=late["at"][::2]),
        "one outcome only": late.assign(fraud=late.fraud.where(late.fraud == 1)),
        "none of its values of 'shop'": late.assign(shop=late.shop.str.upper()),
        "under 'fraud'": late.rename(columns={"fraud": "is_fraud"}),
    }
    for message, log in cases.items():
        with pytest.warns(CatleafWarning) as said:
            model.predict_proba(late, history=log)
        assert message in " ".join(str(warning.message) for warning in said)
    typo = late.assign(at=late["at"].mask(late.index == 4500, pd.Timestamp("2026-02-20")))
    with pytest.raises(CatleafError, match="2026-02-20"):
        copy(model).partial_fit(typo.drop(columns="fraud"), typo.fraud, force=True)
    # With its ID, an event is the same one after a correction.
    corrected = pd.concat([late, late.assign(amount=late.amount + 0.01)])
    np.testing.assert_array_equal(*(model.predict_proba(late, history=log) for log in (late, corrected)))


def test_rows_that_share_an_id_and_a_time_are_still_different_events(shop):
    model, _, late = shop
    lines = late[:40].assign(at=late["at"].iloc[0])
    np.testing.assert_array_equal(model.predict_proba(lines.assign(id="one order")), model.predict_proba(lines))


def test_validation_leaves_the_delay_as_a_gap():
    settings = settings_for(ROLES | {"target": "fraud", "label_delay": "5d"}, split={"by": "auto"})
    _, training, held_out = prepare(as_table(payments(900)), settings, split=True)
    pairs = [(training.rows.time[fit], training.rows.time[valid]) for fit, valid in folds(training, 3, 0)]
    for fit, valid in (*pairs, (training.rows.time, held_out.rows.time)):
        assert 5 <= (valid.min() - fit.max()) / 86400 < 5.5


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({}, {"label_delay": "90d"}, "spans only 59 days"),
        ({}, {"label_delay": "7"}, "Add a unit"),
        ({}, {"label_delay": "3m"}, "should be a length of time"),
        ({}, {"split": "random"}, "would hold the outcomes of held-out ones"),
        ({"at": range(300)}, {}, "neither dates nor seconds"),
        ({"at": np.arange(300) * 1000 + 17 * 10**11}, {"label_delay": 2}, "Add a unit"),
        ({"at": lambda X: X["at"].mask(X.index == 9, pd.Timestamp("2042"))}, {}, "1 row.* 2042-01-01"),
        ({"at": None}, {}, "'at'"),
        ({"at": "soon"}, {"time": None}, "no time column was found"),
    ],
)
def test_what_cannot_work_gets_a_message(change, roles, message):
    X = payments(300).assign(**change)
    with pytest.raises(CatleafError, match=message):
        CatLeafClassifier(**ROLES | roles).fit(X, X.pop("fraud"))


def test_seconds_since_1970_and_a_dropped_entity_give_the_same_history():
    log = payments(400)
    seconds = log.assign(at=log["at"].astype("datetime64[s]").astype(int))
    plain, other = (
        prepare(as_table(table), settings_for(ROLES | {"target": "fraud"} | roles, split={"by": "auto"}))[
            1
        ].rows.history
        for table, roles in ((log, {}), (seconds, {"time": None, "drop": ["card", "at"]}))
    )
    np.testing.assert_array_equal(plain, other)
