"""An update learns nothing from a faulty batch, wherever the fault lies, and keeps the model that it replaces."""

import copy
import stat
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, CatLeafRegressor, CatleafWarning, load, save
from catleaf.model.fitted import Model
from tests.helpers import churn_xy, payments
from tests.tasks.test_wrong_labels import houses, spoilt

BATCH, FRESH = houses(400, 1), houses(1000, 2)
PLACES = {"first": range(100), "middle": range(170, 270), "last": range(300, 400), "scattered": range(1, 400, 4)}


def xy(frame):
    return frame.drop(columns="y"), frame.y


def rmse(model, frame=FRESH):
    return np.sqrt(np.mean((model.predict(xy(frame)[0]) - frame.y) ** 2))


@pytest.fixture(scope="module")
def prices():
    return CatLeafRegressor("none", model="xgboost").fit(*xy(houses(1500)))


@pytest.fixture(scope="module")
def churners():
    return CatLeafClassifier("loo", model="xgboost").fit(*churn_xy(1500))


def refusal(model, X, y):
    updated = copy.copy(model)
    with pytest.warns(CatleafWarning) as said:
        updated.partial_fit(X, y)
    assert updated._model is model._model
    return next(str(warning.message) for warning in said if "stays as it was" in str(warning.message))


FAULTS = {
    "cents": lambda rows: rows.assign(y=rows.y * 100),
    "thousands": lambda rows: rows.assign(y=rows.y / 1000),
    "pounds": lambda rows: rows.assign(y=rows.y * 2.2),
    "sign": lambda rows: rows.assign(y=-rows.y),
    "zeros": lambda rows: rows.assign(y=0.0),
    "other rows' labels": lambda rows: rows.assign(y=np.roll(rows.y, 1)),
    "square feet": lambda rows: rows.assign(area=rows.area * 10.76),
    "hectares": lambda rows: rows.assign(area=rows.area / 10_000),
    "stand-in": lambda rows: rows.assign(area=-999.0),
    "empty": lambda rows: rows.assign(area=np.nan),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_batch_is_not_learnt_whatever_its_size(prices, fault):
    for rows in 15, 400:
        refusal(prices, *xy(FAULTS[fault](BATCH[:rows])))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_part_of_the_file_does_no_harm(prices, fault):
    for rows in PLACES.values():
        batch = pd.concat([BATCH.drop(rows), FAULTS[fault](BATCH.loc[rows])]).sort_index()
        with warnings.catch_warnings(action="ignore"):
            assert rmse(copy.copy(prices).partial_fit(*xy(batch))) < 1.05 * rmse(prices)


def test_the_refusal_names_the_column_or_the_rows(prices):
    assert "'area'" in refusal(prices, *xy(FAULTS["square feet"](BATCH[:8])))
    batch = spoilt(BATCH, range(200, 300), BATCH.y[200:300] * 2.5)
    assert "row 201 to row 300" in refusal(prices, *xy(batch))


@pytest.mark.parametrize("row", [0, 200, 399])
@pytest.mark.parametrize("factor", [8, 1000, 0.001])
def test_one_slip_is_left_out_and_the_rest_is_learnt(prices, row, factor):
    with pytest.warns(CatleafWarning, match=f"row {row + 1}.*left out"):
        ours = copy.copy(prices).partial_fit(*xy(spoilt(BATCH, [row], BATCH.y[row] * factor)))
    assert rmse(ours) == rmse(copy.copy(prices).partial_fit(*xy(BATCH.drop(row)))) != rmse(prices)


@pytest.mark.parametrize("rows", [15, 400])
@pytest.mark.parametrize(
    "rise",
    [lambda _: 1.2, lambda rows: np.where(rows.town == "f", 1.4, 1), lambda rows: np.where(rows.area > 90, 1.4, 1)],
)
def test_an_honest_change_is_learnt(prices, rows, rise):
    batch, later = (frame.assign(y=frame.y * rise(frame)) for frame in (BATCH[:rows], FRESH))
    assert rmse(copy.copy(prices).partial_fit(*xy(batch)), later) < rmse(prices, later)


def test_large_claims_are_no_slips():
    def claims(rows, seed):
        frame, random = houses(rows, seed), np.random.RandomState(seed)
        return frame.assign(y=(random.rand(rows) < 0.1) * random.lognormal(0, 1.5, rows) * frame.y)

    model = CatLeafRegressor("none", model="xgboost").fit(*xy(claims(2000, 0)))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        learnt = [
            copy.copy(model).partial_fit(*xy(claims(rows, seed)))._model is not model._model
            for rows in (15, 300)
            for seed in range(1, 6)
        ]
    assert sum(learnt) >= 7
    assert all(str(warning.message).startswith("The update would take") for warning in said)


@pytest.mark.parametrize("rows", [15, 200])
@pytest.mark.parametrize("outcome", ["Yes", "No"])
def test_a_batch_of_one_outcome_is_not_learnt(churners, rows, outcome):
    X, y = churn_xy(2000, 1)
    usual = y[y == outcome].index[: rows * (1 + (outcome == "No"))]
    assert "filtered" in refusal(churners, X.loc[usual], y[usual])


def test_swapped_labels_among_the_newest_rows_are_found(churners):
    X, y = churn_xy(800, 1)
    assert "row 800" in refusal(churners, X, y.mask(y.index >= 600, y.map({"Yes": "No", "No": "Yes"})))


def test_unripe_rows_are_left_out_but_have_happened(cli):
    log = payments(3000)
    log[:2000].to_csv("early.csv", index=False)
    cli("fit", "early.csv", "--target", "fraud", "--label-delay", "4d", "--effort", 1, "--no-validate", "-o", "m")
    late = log[2000:]
    unripe = late["at"] > late["at"].max() - pd.Timedelta("4D")
    late.assign(fraud=late.fraud.mask(unripe, 0)).to_csv("late.csv", index=False)
    assert f"the {unripe.sum()} rows in the last 4d" in cli("update", "m", "late.csv", "-o", "new").err
    recent = Model.load("new").preparation.history.recent
    assert np.isnan(recent.outcome).sum() == unripe.sum()
    late.to_csv("late.csv", index=False)
    assert "left out" not in cli("update", "m", "late.csv").err


def test_the_previous_model_is_kept_until_the_next_real_update(cli, prices):
    save(prices, model := Path("prices.catleaf"))
    model.chmod(0o600)
    first, previous = model.read_bytes(), Path("prices.previous.catleaf")
    BATCH.to_csv("new.csv", index=False)
    FAULTS["cents"](FRESH).to_csv("cents.csv", index=False)
    cli("update", model, "new.csv", "-o", "elsewhere")
    assert not previous.exists()
    assert str(previous) in cli("update", model, "new.csv").err
    second = model.read_bytes()
    assert "stays as it was" in cli("update", model, "cents.csv").err
    assert (previous.read_bytes(), model.read_bytes()) == (first, second) and first != second
    assert stat.S_IMODE(previous.stat().st_mode) == 0o600
    cli("update", model, "cents.csv", "--force")
    assert previous.read_bytes() == second and rmse(load(model)) > rmse(load(previous))
    previous.write_text("my notes")
    assert "would replace" in cli("update", model, "new.csv", "--force", status=1).err
