"""Copies of every form are left out or kept together, and honest look-alikes are left in peace."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.planted import ROWS, ordinary
from catleaf import CatleafError, CatleafWarning
from catleaf.features.schemes import CrossFit
from catleaf.model.prepare import prepare
from catleaf.pipeline.local.fit import fit_table
from catleaf.tables.frames import as_table
from catleaf.tables.text import TEXT
from catleaf.tasks.binary import BINARY
from catleaf.validation.copies.exact import find_duplicates
from catleaf.validation.copies.families import Outcomes
from catleaf.validation.copies.search import find_copies
from catleaf.validation.split import folds
from tests.helpers import settings_for

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
ORIGINALS = 400


def prepared(frame, by="auto", split=False, data=None, **sections):
    params = settings_for(data, split={"by": by}, **sections)
    return *prepare(as_table(frame), params, split=split), params


def planted(name):
    random = np.random.RandomState(0)
    return ROWS[name](ordinary(1500, 1, random), random)


def measurements(random, outcome=lambda score: score > 0):
    X = random.randn(ORIGINALS, 6)
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(y=outcome(X[:, 0] + random.logistic(size=ORIGINALS)))


def thrice(frame, change):
    """Three changed copies of each row, under the original's index."""
    return pd.concat([frame.drop(columns="y").apply(change).assign(y=frame.y) for _ in range(3)])


def jittered(random, **outcome):
    return thrice(measurements(random, **outcome), lambda column: column + 0.03 * random.randn(ORIGINALS))


def rounded(random):
    frame = measurements(random)
    return pd.concat([frame.round(digits) for digits in (1, 2, 3)])


def retyped(random):
    frame = pd.DataFrame(random.choice(list("abcdefgh"), (ORIGINALS, 12))).add_prefix("k")
    return thrice(frame.assign(y=random.rand(ORIGINALS) < 0.4), lambda x: x.mask(random.rand(ORIGINALS) < 0.04, "a"))


def threads(random):
    words = ["".join(random.choice(list("abcdeiklmnorstu"), 6)) for _ in range(2000)]
    frame = pd.DataFrame({"text": map(" ".join, random.choice(words, (ORIGINALS, 15)))})
    frame = frame.assign(y=random.rand(ORIGINALS) < 0.5)
    return thrice(frame, lambda texts: texts.map(lambda text: f"{' '.join(random.choice(words, 5))} > {text}"))


FORMS = {
    "jitter": jittered,
    "classes": lambda r: jittered(r, outcome=lambda score: np.array(list("abc"))[np.digitize(score, [-1, 1])]),
    "readings": lambda r: (frame := jittered(r, outcome=np.asarray)).assign(y=frame.y + 0.1 * r.randn(len(frame))),
    "new columns": lambda r: jittered(r).assign(wind=r.randn(3 * ORIGINALS), desk=r.choice(list("abc"), 3 * ORIGINALS)),
    "rounding": rounded,
    "categories": retyped,
    "quotations": threads,
}


@pytest.mark.parametrize("form", FORMS)
def test_near_copies_stay_on_one_side_and_in_one_fold(form):
    frame = FORMS[form](np.random.RandomState(0)).sample(frac=1, random_state=0)
    preparation, training, held_out, params = prepared(frame, split=True)
    original = frame.index[training.records]
    assert preparation.findings == []
    assert frame.index[held_out.records].isin(original).mean() < 0.03
    assert np.mean([original[valid].isin(original[fit]).mean() for fit, valid in folds(training, 5, 0)]) < 0.03
    assert (pd.Series(CrossFit(training, params.loo).folds).groupby(original).nunique() > 1).mean() < 0.03
    assert np.bincount(training.rows.duplicates + 1)[1:].max() <= 12


@pytest.mark.parametrize("name", [name for name in ROWS if name.startswith(("the rare", "the same", "SMOTE"))])
def test_what_oversampling_added_is_left_out(name):
    with pytest.warns(CatleafWarning, match="Left out .* rows .* --allow copies"):
        preparation, training, _, _ = prepared(frame := planted(name))
    originals = ordinary(1500, 1, np.random.RandomState(0))
    assert [(finding.check, finding.action) for finding in preparation.findings] == [("copies", "left out")]
    assert (training.y == 0).sum() == (originals.y == 0).sum()
    assert training.y.sum() == pytest.approx(originals.y.sum(), rel=0.2)
    assert preparation.seen.contents.counts.sum() == preparation.learnt[0].rows == len(frame)


@pytest.mark.parametrize("by", ["auto", "random", "stratified"])
def test_allowed_oversampling_stays_on_one_side(by):
    frame = planted("the rare outcome drawn again until balanced")
    preparation, training, held_out, _ = prepared(frame, by, split=True, audit={"allow": ["copies"]})
    original = frame.groupby(["amount", "score", "age"]).ngroup().to_numpy()
    assert len(training) + len(held_out) == len(frame)
    assert not set(original[training.records]) & set(original[held_out.records])
    assert [finding.action for finding in preparation.findings] == ["allowed"]


def test_oversampling_can_fail_the_fit():
    with pytest.raises(CatleafError, match="rows that were made from others"):
        fit_table(as_table(planted("SMOTE")), settings_for(audit={"on_leak": "fail"}, encode={"method": "none"}))


@pytest.mark.parametrize("name", ["the file twice", "every row with jitter"])
def test_a_named_split_keeps_its_meaning_and_the_copies_are_named(name):
    preparation, training, _, _ = prepared(planted(name), "random")
    assert training.rows.duplicates is None
    assert "Validation rewards that" in preparation.findings[0].message


def test_a_copy_at_another_time_is_as_old_as_its_original():
    frame = jittered(random := np.random.RandomState(0))
    frame["order_date"] = np.datetime64("2024-01-01") + random.randint(700, size=len(frame))
    _, training, held_out, _ = prepared(frame, split=True, data={"time": "order_date"})
    first = frame.order_date.groupby(level=0).transform("min")
    assert training.split_by == "time"
    assert frame.index[held_out.records].isin(frame.index[training.records]).mean() < 0.03
    assert first.iloc[training.records].quantile(0.99) <= first.iloc[held_out.records].min()
    assert prepared(frame, "time", data={"time": "order_date"})[1].rows.duplicates is None


@pytest.mark.parametrize(("clusters", "effect"), [(300, 1), (60, 2), (12, 40)])
def test_tight_clusters_are_no_copies(clusters, effect):
    """Their rows have outcomes of their own, or they are so few that new rows will fall in them too."""
    random = np.random.RandomState(0)
    cluster = random.randint(clusters, size=2500)
    frame = pd.DataFrame(random.randn(clusters, 6)[cluster] + 0.02 * random.randn(2500, 6)).add_prefix("x")
    _, training, _, _ = prepared(frame.assign(y=effect * random.randn(clusters)[cluster] > random.logistic(size=2500)))
    assert (len(training), training.rows.duplicates) == (2500, None)


def test_a_function_without_noise_has_no_copies():
    frame = pd.DataFrame(np.random.RandomState(0).rand(2000, 2)).add_prefix("x")
    assert prepared(frame.assign(y=np.sin(9 * frame).sum(axis=1)))[1].rows.duplicates is None


@settings(max_examples=100)
@given(
    st.lists(st.integers(2, 12), min_size=1, max_size=6),
    st.integers(50, 4000),
    st.sampled_from([0, 0.3, 1]),
    st.sampled_from([0.5, 0.8, 0.97]),
    st.sampled_from([1, 3]),
)
def test_rows_that_are_equal_by_chance_are_no_copies(levels, rows, noise, rarity, skew):
    random = np.random.RandomState(rows)
    columns = [(random.rand(rows) ** skew * count).astype(int) for count in levels]
    score = sum(random.randn(12)[column] for column in columns) + noise * random.logistic(size=rows)
    assert find_duplicates(columns, (score > np.quantile(score, rarity)).astype(int), restamped=True) is None


ODD_VALUES = [[0, 1e300, -np.inf, np.nan, 1e-300], [np.nan], [0.25], [1.0, np.nan], np.arange(999) / 7, ["a b c", None]]


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(ODD_VALUES), min_size=1, max_size=6),
    st.integers(20, 150),
    st.sampled_from([(1, 1), (1, 4), (3, 3)]),
    st.sampled_from([0, 0.01]),
)
def test_odd_columns_leave_an_original_of_each_outcome(choices, rows, repeats, noise):
    random = np.random.RandomState(rows)
    y = np.arange(rows) % 3 // 2
    chosen = np.arange(rows).repeat(np.take(repeats, y))
    columns = [random.choice(values, rows)[chosen] for values in choices]
    columns = [x if x.dtype == object else x + noise * random.randn(len(x)) for x in columns]
    named = {f"x{at}": pa.array(x, TEXT if x.dtype == object else None) for at, x in enumerate(columns)}
    copies = find_copies(named, Outcomes(y[chosen], BINARY))
    assert len(copies.families) == len(chosen)
    assert set(y[chosen][~copies.added]) == {0, 1}
