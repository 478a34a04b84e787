"""Reasons credit a column by what it does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.evaluate.assessment import importance
from catleaf.features.blocks.arithmetic import Arithmetic, Formula
from catleaf.features.blocks.relative import Relative, ToMean
from catleaf.features.effects import fractions
from catleaf.features.keys import Key, KeyColumn
from catleaf.inference.explain import reasons_of_rows
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.prepare.vocabulary import KeyIndex
from catleaf.tables.frames import as_table
from tests.helpers import fitted, settings_for

RANDOM_SPLIT = {"split": {"by": "random"}, "audit": {"on_leak": "ignore"}}
pytestmark = pytest.mark.filterwarnings("ignore:split.by is random")


def visits(rows=3000, seed=0):
    """The hour makes the day, the rain takes a little, and the rare holiday takes a lot."""
    random = np.random.RandomState(seed)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.randint(24 * 300, size=rows), "h")
    rain, holiday = random.rand(rows) < 0.4, random.rand(rows) < 0.04
    y = 100 * np.sin(at.hour / 4) - 30 * rain - 80 * holiday + 5 * random.randn(rows)
    return pd.DataFrame({"at": at, "holiday": holiday * 1, "rain": rain * 1, "noise": random.rand(rows), "y": y})


@pytest.fixture(scope="module")
def crossed():
    """A model that leans on one key of three columns."""
    loo = {"keys": [["at (hour)", "holiday", "rain"]]}
    settings = settings_for(encode={"method": "loo"}, loo=loo, train={"model": "xgboost"}, **RANDOM_SPLIT)
    return fitted(visits(), settings, split=False)[:2]


def explained(model, frame, top=3):
    table = as_table(frame)
    ((_, columns),) = reasons_of_rows(model, model.rows(table), model.preparation.preparer.columns(table), top, None)
    return pa.table(columns).to_pandas()


def test_a_keys_usual_part_gets_little_and_its_unusual_part_gets_what_it_does(crossed):
    model, frame = crossed[0], visits(1000, seed=1)
    shares = model.contributions(rows := model.rows(as_table(frame)))
    np.testing.assert_allclose(shares.sum(axis=1), model.predictions(rows), atol=1e-3)
    holiday = shares[:, model.reasons.wholes.index("holiday")]
    # In truth it adds 3 to an ordinary hour. An equal part of the key would be about 20.
    assert np.abs(holiday[frame.holiday == 0]).mean() < 6
    assert holiday[frame.holiday == 1].mean() < -15


def test_importance_ranks_columns_as_shuffling_does(crossed):
    (model, training), frame = crossed, visits(1000, seed=1)
    usual, order = model.predictions(model.rows(as_table(frame))), np.random.RandomState(0).permutation(len(frame))
    moved = {}
    for name in model.columns:
        shuffled = model.rows(as_table(frame.assign(**{name: frame[name].to_numpy()[order]})))
        moved[name] = np.abs(model.predictions(shuffled) - usual).mean()
    shares = importance(model, training)
    assert list(shares) == sorted(moved, key=moved.get, reverse=True)
    assert shares == pytest.approx({name: size / sum(moved.values()) for name, size in moved.items()}, abs=0.06)


def test_a_reason_names_a_dates_part_with_its_value(crossed):
    frame = visits(2).assign(at=pd.to_datetime(["2024-03-05 06:00", None]), holiday=0)
    known, blank = explained(crossed[0], frame, top=8).itertuples(index=False)
    assert (known.reason_1, known.value_1) == ("at (hour)", "6")
    values = [
        {getattr(row, f"reason_{rank}"): getattr(row, f"value_{rank}") for rank in range(1, 9)}
        for row in (known, blank)
    ]
    assert (values[0]["at (weekday)"], values[0]["at (month)"]) == ("Tuesday", "March")
    assert values[0]["at (trend)"].startswith("2024-03-05") and "at" not in values[0]
    assert all(pd.isna(value) for name, value in values[1].items() if name.startswith("at "))


def test_a_linear_model_gives_no_reason_for_what_nearly_all_rows_have():
    frame = visits().assign(holiday=lambda rows: rows.holiday.map({0: "no", 1: "yes"}))
    settings = settings_for(encode={"method": "none"}, train={"model": "logistic"}, **RANDOM_SPLIT)
    model, training, _, _ = fitted(frame, settings, split=False)
    holiday = model.contributions(training.rows)[:, model.reasons.wholes.index("holiday")]
    assert abs(holiday.mean()) < 1e-6 and holiday.min() < -50


def test_a_formula_credits_the_operand_that_is_unusual_or_missing():
    features = [Feature(name, [name], "number") for name in "ab"]
    block = Arithmetic.of(Rows(features, [np.full(8, 10.0), np.full(8, 2.0)]), [Formula([0, 1], ["/"])])
    new = Rows(features, [np.array([30, 10, np.nan, 50, 10.0]), np.array([2, 4, 9, 0, 2.0])])
    np.testing.assert_array_equal(fractions(block.effects(new)[0])[0], [1, 0, 1, 0, 0.5])
    assert replace(block, typical=None).effects(new) == {}


def test_a_categorys_mean_is_the_work_of_the_category():
    features = [Feature("price", ["price"], "number"), Feature("town", ["town"], "code", 2)]
    rows = Rows(features, [np.arange(40.0), np.arange(40, dtype=np.int32) // 20])
    examples = Examples(rows, np.arange(40) % 2, np.ones(40), np.arange(40))
    block, _ = Relative.of(rows, [ToMean(0, Key.of([KeyColumn(1)], rows), None)]).fit(examples, settings_for())
    assert (fractions(block.effects(rows)[0])[1] == 1).all()


@given(st.lists(st.tuples(*[st.none() | st.integers(0, 3)] * 3), min_size=1, max_size=30))
def test_a_keys_levels_give_back_their_parts(combinations):
    columns = [pa.array(column, pa.int64()) for column in zip(*combinations, strict=True)]
    index, codes = KeyIndex.fit(columns, missing_is_level=True)
    assert [tuple(index.values(code)) for code in codes] == combinations
    np.testing.assert_array_equal(
        index.parts_of(codes), [index.part_codes(at, part) for at, part in enumerate(columns)]
    )
