"""A number scores alike as text, as a double and as a float32, widened or not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatLeafClassifier, load, save
from catleaf.features.keys import KeyColumn
from catleaf.prepare.rows import Feature, Rows
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.frames import as_table, simplest
from catleaf.tables.types.schema import Schema


@cache
def prices(stored):
    """A model of prices that each have a rate of their own, and its rows."""
    random = np.random.RandomState(0)
    item = random.randint(60, size=1500)
    X = pd.DataFrame({"price": random.uniform(1, 500, 60).round(2)[item], "other": random.rand(1500).round(3)})
    model = CatLeafClassifier(effort=1).fit(X.astype(stored), random.rand(1500) < random.choice([0.1, 0.9], 60)[item])
    assert any(key.name == "price" for key in model._model.encoder.statistics.keys)
    return model, X[:200]


@pytest.mark.parametrize("stored", ["float64", "float32"])
def test_prices_score_alike_however_they_are_stored(stored, tmp_path):
    model, X = prices(stored)
    save(model, tmp_path / "model")
    model, narrow = load(tmp_path / "model"), X.astype("float32")
    expected = model.predict_proba(X)
    for same in (narrow, narrow.astype("Float32"), X.astype(str)):
        for count in (200, 1, 5):
            np.testing.assert_array_equal(model.predict_proba(same[:count]), expected[:count])
    np.testing.assert_allclose(model.predict_proba(narrow.astype("float64")), expected, atol=1e-6)
    widened = model.predict_records(narrow[:50].to_dict("records"))
    np.testing.assert_allclose([answer["probability"] for answer in widened], expected[:50, 1], atol=1e-6)


def test_a_model_that_was_saved_before_still_widens():
    table = as_table(pd.DataFrame({"x": np.float32([0.1, 2])}))
    schema, columns = Schema.fit(table, ["x"])
    earlier = replace(schema, types=[replace(schema.types[0], widens=True)])
    assert (columns["x"][0].as_py(), earlier.convert(table)["x"][0].as_py()) == (0.1, float(np.float32(0.1)))


def test_a_marker_of_missing_is_found_in_float32():
    assert simplest(pa.array([-99.9, 1], pa.float32()), ["-99.9"]).to_pylist() == [None, 1]


@pytest.mark.parametrize("repeats", [1, 20])
def test_levels_that_float32_would_merge_stay_apart(repeats):
    levels = [19.99, 0.3, 0.1 + 0.2, 4e9 + 1, 1 / 3]
    asked = [*levels, float(np.float32(19.99)), float(np.float32(1 / 3)), 4e9 + 2, 1e300, None]
    assert (
        Vocabulary(pa.array(levels)).codes(pa.array(asked * repeats)).tolist() == [*range(5), 0, 4, 5, 5, -1] * repeats
    )


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=8, unique=True))
def test_a_price_on_the_edge_of_a_range_is_in_it_in_either_width(cents):
    exact = np.sort(cents) / 100
    widths = exact, exact.astype(np.float32).astype(np.float64)
    for edges in widths:
        for values in widths:
            ranges = KeyColumn(0, edges).values(Rows([Feature("x", ["x"], "number")], [values]))
            assert ranges.to_pylist() == list(range(1, len(cents) + 1))
