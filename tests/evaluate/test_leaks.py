"""Each kind of planted leak is named or kept out of the folds, and honest look-alikes are left in peace."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.planted import COLUMNS, ROWS, WEAK_TRACE, ordinary
from catleaf.evaluate.audit.checks import audit
from catleaf.features.encoding import encode
from catleaf.model.fit import out_of_fold
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from catleaf.tasks.auc import auc
from catleaf.validation.split import folds
from tests.helpers import settings_for

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")


def planted(name, style=1):
    random = np.random.RandomState(0)
    return (COLUMNS | ROWS)[name](ordinary(3000, style, random), random)


def prepared(frame, by="auto", split=False, **sections):
    params = settings_for(**{"split": {"by": by}, "encode": {"method": "none"}} | sections)
    return *prepare(as_table(frame), params, split=split), params


def findings(frame, by="auto"):
    preparation, training, _, params = prepared(frame, by)
    return audit(preparation, training, encode(training, params, with_folds=False), None, params)


@pytest.mark.parametrize("name", sorted(COLUMNS.keys() - {WEAK_TRACE}))
def test_a_leaking_column_is_left_out(name):
    preparation, training, _, _ = prepared(planted(name))
    assert [(finding.columns, finding.action) for finding in preparation.findings] == [(["leak"], "left out")]
    assert not any("leak" in feature.sources for feature in training.rows.features)


@pytest.mark.parametrize("style", range(3))
def test_an_ordinary_table_is_quiet_beside_strong_honest_columns(style):
    random = np.random.RandomState(style)
    frame = ordinary(3000, style, random)
    history = ordinary(30_000, style, random).groupby("store").y.mean()
    honest = {
        "last_years_rate": frame.store.map(history).fillna(0.1),
        "complaint": np.where(random.rand(3000) < np.where(frame.y, 0.4, 0.05), "yes", None),
        "with_tax": frame.amount * 1.2,
    }
    assert findings(frame.assign(**honest)) == []


def test_columns_that_go_together_are_no_copies():
    random = np.random.RandomState(0)
    products = ordinary(300, 0, random).sample(2000, replace=True, random_state=random)
    assert findings(products.assign(y=random.rand(2000) < 0.2), "random") == []


def test_copies_of_noise_validate_as_noise():
    random = np.random.RandomState(0)
    frame = ordinary(1500, 0, random).assign(y=random.rand(1500) < 0.2)
    _, examples, _, params = prepared(
        pd.concat([frame, *[frame[frame.y]] * 3]),
        audit={"allow": ["copies"]},
        encode={"method": "loo"},
        train={"model": "xgboost"},
    )
    scored = out_of_fold(examples, params, folds(examples, 3, 0))
    low, high = scored.auc.interval()
    assert low < 0.5 < high
    encoding = encode(examples, params, with_folds=False)
    features = dict(
        zip((feature.name for feature in encoding.encoder.features), encoding.training.matrix.T, strict=True)
    )
    assert [auc(examples.y, features[f"store {what}"]) for what in ("count", "target")] == pytest.approx(
        [0.5] * 2, abs=0.06
    )


ODD_COLUMNS = [
    lambda random, rows: random.choice([0, 1e300, -np.inf, np.nan, 1e-300], rows),
    lambda random, rows: np.where(np.arange(rows) < 2, 0.5, np.nan),
    lambda random, rows: np.full(rows, 0.25),
    lambda random, rows: random.rand(rows),
    lambda random, rows: np.arange(rows) / 7,
    lambda random, rows: random.randint(40, size=rows).astype(str).astype(object) + "x",
    lambda random, rows: random.choice([1.0, np.nan], rows),
]


@given(st.lists(st.sampled_from(ODD_COLUMNS), max_size=4), st.integers(50, 400), st.sampled_from([0, 0.03, 0.5]))
def test_odd_columns_beside_a_random_label_raise_nothing(makers, rows, rate):
    random = np.random.RandomState(rows)
    frame = pd.DataFrame({f"x{at}": make(random, rows) for at, make in enumerate([ODD_COLUMNS[3], *makers])})
    assert findings(frame.assign(y=(random.rand(rows) < rate) | (frame.index == 7))) == []


def test_a_telling_date_in_a_log_is_named_once():
    frame = planted("a date of cancelling, with exceptions")
    frame["order_date"] = (np.datetime64("2023-01-01") + frame.index.to_numpy() // 10).astype(str)
    assert [finding.columns for finding in findings(frame, "time")] == [["leak"]]
