import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from catleaf import CatleafError, CatleafWarning, GroupLinker
from catleaf.core.settings.sections import Derived
from catleaf.model.prepare import prepare
from catleaf.prepare.derive import derive
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.frames import as_table
from catleaf.tables.text import TEXT
from catleaf.validation.split import folds, random_split
from tests.helpers import churn, settings_for


@given(st.integers(5, 500), st.floats(0.1, 0.7), st.integers(0, 99))
def test_the_split_is_scikit_learns(rows, size, seed):
    theirs = train_test_split(np.arange(rows), test_size=size, random_state=seed)
    assert [list(part) for part in random_split(rows, size, seed)] == [list(part) for part in theirs]


@pytest.mark.parametrize("by", ["stratified", "group", "time"])
def test_splits_and_their_folds_keep_their_promise(by):
    settings = settings_for({"target": "Churn", "groups": ["store"], "time": "joined"}, split={"by": by})
    _, training, held = prepare(as_table(churn(2000)), settings, split=True)
    assert len(held) == pytest.approx(400, abs=40)
    for fit, valid in [(training, held), *((training.take(a), training.take(b)) for a, b in folds(training, 5, 0))]:
        assert not set(fit.records) & set(valid.records)
        if by == "stratified":
            assert fit.y.mean() == pytest.approx(valid.y.mean(), abs=0.004)
        elif by == "group":
            assert not set(fit.rows.group) & set(valid.rows.group)
        else:
            assert fit.rows.time.max() < valid.rows.time.min()


def test_codes_follow_first_appearance_and_stay():
    vocabulary, codes = Vocabulary.fit(pa.array(["b", "1", None, "b"], TEXT))
    assert codes.tolist() == [0, 1, -1, 0]
    assert vocabulary.codes(pa.array(["1", "new", None, "1,00", "01"], TEXT)).tolist() == [1, 2, -1, 1, 2]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"column": "a", "separator": "/"}, ["B", "C", None]),
        ({"column": "a", "separator": "/", "part": -2}, ["12", None, None]),
        ({"column": "a", "pattern": r"/(\d+)", "kind": "number"}, [12.0, None, None]),
        ({"join": ["a", "n"]}, ["B/12/P|1", None, None]),
    ],
)
def test_derived_columns(rule, expected):
    columns = {"a": pa.array(["B/12/P", "C", None], TEXT), "n": pa.array([1.0, None, 2.5])}
    assert derive(Derived(**rule), columns).to_pylist() == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"target": "Chrun"}, "no column 'Chrun', named as the target. Did you mean 'Churn'"),
        ({"drop": ["plna"]}, "Did you mean 'plan'"),
        ({"groups": ["Churn"]}, "the target 'Churn' cannot also be a group key"),
        ({"derived": {"d": {"column": "churn", "pattern": "."}}}, "cannot also be a source"),
        ({"time": "plan"}, "holds text"),
        ({"time": "spend"}, "the time is missing"),
    ],
)
def test_roles_are_checked(data, message):
    with pytest.raises(CatleafError, match=message):
        prepare(as_table(churn(100)), settings_for({"target": "Churn"} | data))


def test_rows_without_a_label_are_counted():
    frame = churn(100)
    frame.loc[[4, 9], "Churn"] = None
    frame["months"] = frame.months.astype(object).where(frame.index != 4, "in months")
    with pytest.warns(CatleafWarning, match="left out 2 rows with no label, from row 5"):
        _, examples, _ = prepare(as_table(frame), settings_for({"target": "Churn"}))
    assert len(examples) == 98
    assert [feature.kind for feature in examples.rows.features if feature.name == "months"] == ["number"]


KEY = st.none() | st.sampled_from(list("abcdef"))


@given(st.lists(st.tuples(KEY, KEY, KEY), min_size=1, max_size=20))
def test_groups_are_the_connected_components(rows):
    linked = np.array(
        [
            [a is b or (a[0] is not None and a[0] == b[0]) or (None not in a[1:] and a[1:] == b[1:]) for b in rows]
            for a in rows
        ]
    )
    reach = np.linalg.matrix_power(linked, len(rows))
    linker = GroupLinker(["a", ["b", "c"]]).fit(pd.DataFrame(rows, columns=list("abc")))
    assert np.array_equal(linker.labels_[:, None] == linker.labels_, reach)
    assert linker.n_groups_ == len(set(linker.labels_))


def test_one_long_chain_needs_no_recursion():
    rows = np.arange(300_000)
    assert GroupLinker().fit(pd.DataFrame({"a": rows // 2, "b": (rows + 1) // 2})).n_groups_ == 1


def test_a_placeholder_links_nothing_but_a_heavy_tail_does():
    phones = pd.DataFrame({"phone": ["0000"] * 60 + [f"555{n // 2}" for n in range(200)]})
    with pytest.warns(CatleafWarning, match="'0000' in 60 rows"):
        assert GroupLinker().fit(phones).n_groups_ == 160
    assert GroupLinker(max_key_rows=60).fit(phones).n_groups_ == 101
    ranks = np.arange(1, 500)
    assert GroupLinker().fit(pd.DataFrame({"user": np.repeat(ranks, 1000 // ranks)})).n_groups_ == 499


def test_later_rows_join_the_fitted_groups():
    linker = GroupLinker().fit(pd.DataFrame({"card": list("abbb"), "phone": list("wxyz")}))
    later = pd.DataFrame({"card": ["a", "new", "a", None], "phone": ["new", "y", "y", None]})
    small, large = linker.labels_[:2]
    assert linker.transform(later).ravel().tolist() == [small, large, large, -1]


def test_words_for_missing_link_nothing():
    assert GroupLinker().fit(pd.DataFrame({"key": ["N/A", "N/A", "?", "?", "NA", "NA"]})).n_groups_ == 5


@pytest.mark.parametrize(
    ("plans", "is_slip"),
    [(["basic", "Basic", "pro"], True), (["basic", "team", "pro"], False), (["a", "A", "b"], False)],
)
def test_a_category_spelt_in_two_ways_is_named_but_a_short_code_is_not(plans, is_slip, recwarn):
    prepare(as_table(churn(90).assign(plan=plans * 30)), settings_for({"target": "Churn"}))
    said = [str(warning.message) for warning in recwarn if "learnt apart" in str(warning.message)]
    assert ["column 'plan': 'basic' also occurs in another case" in message for message in said] == [True] * is_slip
