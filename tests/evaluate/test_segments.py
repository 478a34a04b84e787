"""How the prediction moves with a column, and where the model is worse."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.decisions import TASKS, world
from catleaf.evaluate.dependence import dependences
from catleaf.evaluate.segments import by_segment
from catleaf.model.preparation import labelled_examples
from catleaf.tables.frames import as_table
from tests.helpers import churn, fitted, settings_for

TREES = {"gb": {"n_estimators": 15, "max_leaves": 6, "objective": "auto"}}


def same_weekday_near(dates, seconds):
    dates, week = pd.to_datetime(dates), pd.Timedelta(weeks=1)
    return (dates + ((pd.Timestamp(seconds, unit="s") - dates) / week).round() * week).astype(str)


@pytest.mark.parametrize("target", ["Churn", "plan", "months"])
def test_dependence_is_the_mean_prediction_with_the_raw_column_set(target):
    frame = churn(150).drop(columns="customer").assign(store=lambda frame: frame.store.str[:2] + "x")
    frame["paid"] = (pd.to_datetime(frame.joined) + pd.to_timedelta(frame.months, "D")).astype(str)
    data = {"target": target, "derived": {"pair": {"join": ["store", "Churn" if target == "plan" else "plan"]}}}
    settings = settings_for(data, encode={"method": "loo"}, train={"model": "xgboost"}, **TREES)
    model, training, *_ = fitted(frame, settings, split=False)
    found = dependences(model, training, dict.fromkeys(model.columns, 1))
    assert {curve.column for curve in found} == set(frame) - {target}
    assert len({tuple(curve.means) for curve in found}) == 1
    for curve in found:
        for at in (0, -1):
            value = (
                same_weekday_near(frame[curve.column], curve.values[at]) if curve.kind == "date" else curve.values[at]
            )
            means = np.atleast_1d(
                model.predictions(model.rows(as_table(frame.assign(**{curve.column: value})))).mean(axis=0)
            )
            names = model.preparation.labels.names if target == "plan" else [target]
            assert [curve.means[name][at] for name in names] == pytest.approx(means)


@pytest.fixture(scope="module", params=TASKS)
def examine(request):
    task = request.param
    settings = settings_for({"task": task}, encode={"method": "none"}, gb={"n_estimators": 1, "objective": "auto"})
    model = fitted(world(task, 200, 0)[0], settings)[0]

    def examine(rows, seed, fault=None):
        frame, best = world(task, rows, seed, fault)
        held_out = labelled_examples(model.preparation, as_table(frame))
        return by_segment(model, held_out.scored(best), held_out, {"x": 1})

    return examine


def test_no_segment_is_named_where_only_the_rates_or_amounts_differ(examine):
    found = [examine(rows, seed) for rows, seeds in ((300, 4), (2000, 4), (12000, 1)) for seed in range(seeds)]
    assert [fault for segments in found for fault in segments.faults] == []
    assert found[-1].segments == 8 + 5 + 5 + 5 + 4
    assert [(breakdown.column, breakdown.over_time) for breakdown in found[-1].shown[:2]] == [
        ("day", True),
        ("x", False),
    ]


def test_a_segment_of_noise_and_a_late_drift_are_named(examine):
    (noise,), (drift,) = examine(4000, 0, "noise").faults, examine(8000, 0, "drift").faults
    assert noise.startswith("Where 'region' is 'S'")
    assert drift.startswith("Where 'day' is 2025-11-1")
