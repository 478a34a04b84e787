"""A number's stand-ins for missing and its slips are left out, and its honest extremes are not."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatLeafRegressor, CatleafWarning
from catleaf.core.settings.sections import Audit, Dataset
from catleaf.model.preparation import screened
from catleaf.tables.frames import as_table
from catleaf.tasks.inference import fit_labels
from catleaf.tasks.outliers import LabelRange, suspects


def houses(rows=600, seed=0):
    random = np.random.RandomState(seed)
    area, town = random.lognormal(4.5, 0.5, rows).round(), random.randint(6, size=rows)
    price = (2000 * area * 1.3**town * random.lognormal(0, 0.1, rows)).round()
    return pd.DataFrame({"area": area, "town": np.array(list("abcdef"))[town], "y": price})


def spoilt(frame, rows, values):
    frame = frame.copy()
    frame.loc[rows, "y"] = values
    return frame


def labels_of(frame, **roles):
    table, data = as_table(frame), Dataset(target="y", task="regression", **roles)
    return screened(fit_labels(table, data), table, data, Audit())


def left_out(frame, labels=None, **roles):
    return np.flatnonzero(np.isnan((labels or labels_of(frame, **roles)).read(as_table(frame)))).tolist()


def drawn(draw, rows=600, seed=0):
    return houses(rows, seed).assign(y=draw(np.random.RandomState(seed + 1), rows).astype(float))


HOUSES = houses()
WARM = drawn(lambda random, rows: random.normal(20, 4, rows).round(1))


@pytest.mark.parametrize(
    ("frame", "rows", "values"),
    [
        (HOUSES, [7], 999999999),
        (HOUSES, [7], HOUSES.y[7] * 100),
        (HOUSES, [7, 8, 599], [3.1e9, 4.7e12, -5e8]),
        (HOUSES, range(0, 600, 10), -999),
        (HOUSES, range(0, 600, 10), -1),
        (HOUSES, range(0, 600, 10), 1e20),
        (HOUSES, range(400), -9999),
        (WARM, [3], 215),
        (WARM, [3, 9], [99.9, 9999]),
        (WARM, range(0, 600, 7), 999),
        (WARM, WARM.index[WARM.town == "a"], -999.9),
        (drawn(lambda random, rows: random.normal(0, 800, rows).round()), range(0, 600, 12), -999),
    ],
)
def test_stand_ins_and_slips_are_left_out(frame, rows, values):
    assert left_out(spoilt(frame, rows, values)) == list(rows)


HONEST = {
    "lognormal": lambda random, rows: random.lognormal(7, 2.5, rows).round(2),
    "Pareto": lambda random, rows: (100 * (1 + random.pareto(1.2, rows))).round(),
    "claims": lambda random, rows: (random.rand(rows) < 0.05) * random.lognormal(7, 1.5, rows).round(),
    "counts": lambda random, rows: random.negative_binomial(0.1, 0.1, rows),
    "jackpots": lambda random, rows: random.choice([0, 10, 1000], rows, p=[0.88, 0.1, 0.02]),
    "tiers": lambda random, rows: random.choice([9, 19, 29, 99], rows, p=[0.5, 0.3, 0.19, 0.01]),
    "days early": lambda random, rows: random.poisson(3, rows) - 1,
    "bets": lambda random, rows: np.where(random.rand(rows) < 0.6, -1, random.gamma(2, 1, rows)),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_tails_lose_no_row(kind):
    for seed in range(8):
        labels = labels_of(frame := drawn(HONEST[kind], seed=seed))
        assert left_out(frame, labels) == left_out(drawn(HONEST[kind], 200, seed + 50), labels) == []


def test_what_a_column_explains_stays():
    palace, castles = spoilt(HOUSES, [7], 4e8), spoilt(HOUSES, [7, 80], [4e8, 6e8])
    assert left_out(palace) == [7] and left_out(castles) == [7, 80]
    assert left_out(palace.assign(area=palace.area.mask(palace.index == 7, 90_000))) == []
    castles["kind"] = np.where(castles.y > 1e8, "castle", "house")
    assert left_out(castles) == []
    assert left_out(castles, drop=["kind"]) == [7, 80]


def test_neighbours_in_a_file_are_not_explained_by_its_row_numbers():
    assert left_out(spoilt(HOUSES, [598, 599], [4e8, 6e8]).assign(number=range(600))) == [598, 599]


def test_later_rows_are_judged_beside_the_training_rows():
    labels, later = labels_of(HOUSES), houses(12, 1)
    assert left_out(spoilt(later, [2, 5], [-999, 7e9]), labels) == [2, 5]
    # A whole file in another unit must show in the figures.
    assert left_out(later.assign(y=later.y * 1000), labels) == []


@given(
    st.lists(st.sampled_from([-999.0, -1.0, 0.0, 99.0, np.nan]) | st.floats(-1e100, 1e100), max_size=30), st.booleans()
)
def test_some_label_always_stays(values, later):
    y = np.array([*values, 3.0])
    found = suspects(y, LabelRange(0.0, 2.0, 5.0, 5.0) if later else None)
    wrong = found.stand_ins + found.far + found.outermost
    assert len(set(wrong)) == len(wrong) and set(wrong) < set(y[~np.isnan(y)])


def test_the_commands_name_the_line_and_measure_without_it(cli):
    spoilt(HOUSES, [7], 999999999).to_csv("train.csv", index=False)
    HOUSES.drop(7).to_csv("clean.csv", index=False)
    fit = ["--target", "y", "--effort", "1", "--json", "-o"]
    ours, clean = cli("fit", "train.csv", *fit, "m"), cli("fit", "clean.csv", *fit, "clean")
    assert "line 9, column 'y': 999,999,999" in ours.err and "no label" not in ours.err
    assert ours.out == clean.out
    spoilt(houses(200, 1), [0, 1], [5e10, -999]).to_csv("new.csv", index=False)
    measured = cli("evaluate", "m", "new.csv", "--json")
    assert json.loads(measured.out)["r2"] > 0.8 and "line 2" in measured.err and "line 3" in measured.err
    assert (
        "all 600 labelled rows"
        in cli("fit", "train.csv", *fit[:-2], "--allow", "labels", "--no-validate", "-o", "m").err
    )


def test_the_regressor_leaves_them_out_with_their_weights():
    frame, weight = spoilt(HOUSES, [7], -999), np.random.RandomState(0).randint(1, 4, 600)
    with pytest.warns(CatleafWarning, match="row 8.*-999"):
        ours = CatLeafRegressor("none", model="xgboost").fit(frame[["area", "town"]], frame.y, weight)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        clean = CatLeafRegressor("none", model="xgboost").fit(
            frame[["area", "town"]].drop(7), frame.y.drop(7), np.delete(weight, 7)
        )
    np.testing.assert_array_equal(*(model.predict(frame[["area", "town"]]) for model in (ours, clean)))
