"""The history of several classes and of a number, beside a slow and obvious version."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catleaf import HistoryEncoder
from catleaf.model.fitted import Model
from catleaf.temporal import timeline
from tests.helpers import sales
from tests.temporal.test_history import HORIZONS, delays

OUTCOMES = {"multiclass": [0, 1, 2], "regression": [0.0, -2.5, 0.1, 7e4]}
tasks = st.sampled_from(list(OUTCOMES))
pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")


@st.composite
def logs(draw, task):
    """In any order, with ties and gaps, and every outcome early on."""
    event = st.tuples(st.integers(0, 20), st.sampled_from(["a", "b", None]), st.sampled_from(OUTCOMES[task]))
    rows = [*zip([0, 5, 2, 2], "abab", OUTCOMES[task], strict=False), *draw(st.lists(event, min_size=3, max_size=16))]
    log = pd.DataFrame(draw(st.permutations(rows)), columns=["t", "who", "y"])
    return log.assign(x=log.t % 3 + 1.0)


def encoder(task, delay):
    return HistoryEncoder("t", "who", delay, numbers=["x"], horizons=HORIZONS, task=task)


def slowly(log, task, delay):
    rows, classes = list(log.itertuples()), task == "multiclass"
    amounts = [lambda event, k=k: event.y == k for k in OUTCOMES[task]] if classes else [lambda event: event.y]

    def mean(values, prior=0, weight=0):
        return (sum(values) + weight * prior) / (len(values) + weight) if len(values) + weight else np.nan

    def of(row):
        past = [event for event in rows if event.who == row.who and event.t < row.t]
        everyone = [event for event in rows if event.t < row.t and event.t <= row.t - delay]
        known = [event for event in everyone if event.who == row.who]
        priors = [mean(list(map(amount, everyone)), 1 / 3, classes) for amount in amounts]

        def since(some, which=max):
            return row.t - which((event.t for event in some), default=np.nan)

        def means(some, weight):
            return [
                mean(list(map(amount, some)), prior if weight else 0, weight)
                for amount, prior in zip(amounts, priors, strict=True)
            ]

        latest, x = [event.y for event in known if row.t - event.t == since(known)], [event.x for event in past]
        windows = [[event for event in known if event.t >= row.t - delay - horizon] for horizon in HORIZONS]
        return [
            *(len(past), since(past), since(past, min)),
            *(sum(event.t >= row.t - horizon for event in past) for horizon in HORIZONS),
            *(row.x / mean(x), (row.x - mean(x)) / np.std(x, ddof=1) if len(set(x)) > 1 else np.nan),
            *means(known, 3),
            max(latest, default=np.nan) if classes else mean(latest),
            *(since(filter(amount, known)) for amount in amounts),
            *(value for some in windows for value in means(some, 3 * classes)),
        ]

    return np.array([[np.nan] * (8 + 4 * len(amounts)) if pd.isna(row.who) else of(row) for row in rows], float)


@settings(max_examples=40)
@given(tasks, delays, st.integers(6, 15), st.data())
def test_the_values_are_the_obvious_ones_in_one_piece_and_from_a_state(task, delay, cut, data):
    log = data.draw(logs(task))
    X, expected, later = log.drop(columns="y"), slowly(log, task, delay), (log.t >= cut).to_numpy()
    np.testing.assert_allclose(encoder(task, delay).fit_transform(X, log.y), expected, rtol=1e-5, atol=1e-6)
    early = log.t <= 5
    fitted = encoder(task, delay).fit(X[early], log.y[early]).partial_fit(X[~later], log.y[~later])
    np.testing.assert_allclose(fitted.transform(X[later], log[::-1]), expected[later], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("task", "y", "outcomes", "further"),
    [
        ("binary", [0, 1, 1, 0], [3, 2, 2, 4, 1], []),
        ("multiclass", [0, 2, 1, 0], [0, 0, 0, np.nan, np.nan], [3, 2, 4, 2, 1, 1, 1, 4, 1, 4]),
        ("regression", [1.5, 7.0, 0.0, 2.0], [0, 0, 0, np.nan, np.nan], [3, 3.5, 4, 2, 8.5, 4]),
    ],
)
def test_totals_keep_the_columns_that_saved_models_have(task, y, outcomes, further):
    X = pd.DataFrame({"t": [1, 4, 4, 20], "who": "a", "x": [1.0, 2.0, 6.0, 0.0]})
    (track,) = encoder(task, 1).fit(X, y)._history.tracks
    np.testing.assert_allclose(track.totals, [[3, 1, 4, *outcomes, 3, 3, 14, *further]])


def test_many_classes_keep_the_features_few_and_the_compiled_pass_agrees(monkeypatch):
    log = sales(600)
    history = HistoryEncoder("at", ["shop", "clerk"], "1d").set_output(transform="pandas")
    y = pd.qcut(log.pop("takings").rank(method="first"), 40, labels=[f"k{at}" for at in range(40)]).astype(str)
    plain = history.fit_transform(log, y)
    assert sum(name.endswith("for this shop so far") for name in plain) == 8
    assert plain["last known takings for this shop, as a class number"].nunique() > 30
    monkeypatch.setattr(timeline, "_COMPILED_FROM", 0)
    pd.testing.assert_frame_equal(history.fit_transform(log, y), plain)


@pytest.mark.parametrize(("target", "loss"), [("takings", "rmse"), ("band", "log_loss")])
def test_history_lifts_the_model_and_goes_through_every_command(cli, target, loss):
    log = sales(1900)
    if target == "band":
        log["band"] = pd.qcut(log.pop("takings"), 3, labels=["low", "middle", "high"])
    log[:1600].to_csv("early.csv", index=False)
    log[1600:].to_csv("late.csv", index=False)
    fit = ["fit", "early.csv", "--target", target, "--effort", 1, "--no-validate", "-o"]
    cli(*fit, "plain")
    assert "features of the past that validated: 'shop'" in cli(*fit, "model", "--label-delay", "1h").err
    plain, told = (
        json.loads(cli("evaluate", *model, "late.csv", "--json").out)[loss]
        for model in (["plain"], ["--history", "late.csv", "model"])
    )
    assert told < 0.8 * plain
    cli("explain", "model", "late.csv", "--history", "late.csv", "-o", "reasons.csv")
    assert pd.read_csv("reasons.csv").reason_1.str.contains(f"{target} .*for this shop").mean() > 0.5
    log[1600:1800].to_csv("week.csv", index=False)
    cli("update", "model", "week.csv", "--rate", 0)
    history = Model.load("model").preparation.history
    assert history.until == log["at"][1799].timestamp()
