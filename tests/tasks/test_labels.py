from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatleafError, CatleafWarning
from catleaf.core.console import quiet
from catleaf.core.settings.sections import Dataset, ReadOptions
from catleaf.tables.frames import as_table
from catleaf.tables.read import load_table
from catleaf.tasks.inference import fit_labels, task_of
from catleaf.tasks.labels import is_labelled


def table(*labels):
    return as_table(pd.DataFrame({"y": labels}))


@pytest.mark.parametrize(
    ("labels", "positive", "outcomes"),
    [
        (["Yes", "yes ", "Yes", "NO"], "Yes", [1, 1, 1, 0]),
        ([True, True, False], "true", [1, 1, 0]),
        ([1.0, 1.0, 0.0, None], "1", [1, 1, 0, -1]),
        (["2", "2", "1", "?"], "2", [1, 1, 0, -1]),
        ([">50K.", "<=50K", "<=50K."], ">50K.", [1, 0, 0]),
        (["fraud", "fraud", "none"], "fraud", [1, 1, 0]),
        (["+", "-", "+"], "+", [1, 0, 1]),
        (["Left", "Left", "Not Left"], "Left", [1, 1, 0]),
        (["non-fraud", "fraud", "fraud"], "fraud", [0, 1, 1]),
        (["NoDefault", "Default", "Default"], "Default", [0, 1, 1]),
        (["bought", "bought", "didn't buy"], "bought", [1, 1, 0]),
        (["WILL_RENEW", "WILL_RENEW", "WILL_NOT_RENEW"], "WILL_RENEW", [1, 1, 0]),
        (["normal", "normal", "notable"], "notable", [0, 0, 1]),
        (["show", "show", "no-show"], "no-show", [0, 0, 1]),
    ],
)
def test_two_labels_in_any_spelling(labels, positive, outcomes):
    found = fit_labels(table(*labels), Dataset(target="y"))
    assert (found.positive, found.read(table(*labels)).tolist()) == (positive, outcomes)


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["a", "A"], None, "only one class"),
        (["a", "NA"], None, "only one class"),
        (["a", "a", "b", "b", "c"], None, "3 values.*'c', is at row 5"),
        (["a", "b"], "c", "no value 'c'"),
    ],
)
def test_unusable_targets(labels, positive, message):
    with pytest.raises(CatleafError, match=message):
        fit_labels(table(*labels), Dataset(target="y", positive=positive))


def test_an_unknown_label_is_never_negative():
    with pytest.raises(CatleafError, match="row 2, column 'y': 'maybe' is neither"):
        fit_labels(table("yes", "no"), Dataset(target="y")).read(table("no", "maybe"))


def repeated(counts):
    return [label for label, rows in counts.items() for _ in range(rows)]


def inferred(labels, name="y", **data):
    rows = as_table(pd.DataFrame({name: repeated(labels) if isinstance(labels, dict) else labels}))
    target = fit_labels(rows, Dataset(target=name, **data))
    return task_of(target, (y := target.read(rows))[is_labelled(y)]).name, target, y


STARS = {1: 30, 2: 40, 3: 90, 4: 200, 5: 150}
CODES = dict.fromkeys(range(26), 20)


@pytest.mark.parametrize(
    ("name", "labels", "task"),
    [
        ("queue", {"billing": 90, "sales": 50, "tech": 9}, "multiclass"),
        ("y", {"yes": 50, "no": 70, "maybe": 30}, "multiclass"),
        ("y", {"positive": 50, "negative": 70, "neutral": 15, "mixed": 3}, "multiclass"),
        ("y", {"t": 50, "n": 45, "a": 40, "b": 30, "f": 2}, "multiclass"),
        ("y", {"AA": 500, "AA+": 400, "AA-": 45}, "multiclass"),
        ("y", {0: 50, 1: 50, 2: 50}, "multiclass"),
        ("y", STARS, "multiclass"),
        ("Rating", STARS, "regression"),
        ("price_class", STARS, "multiclass"),
        ("class_size", dict.fromkeys(range(15, 35), 9), "regression"),
        ("y", CODES, "multiclass"),
        ("label", CODES | {3: 400}, "multiclass"),
        ("y", CODES | {3: 400}, "regression"),
        ("age", CODES, "regression"),
        ("y", {f"{code:03d}": 20 + code for code in range(26)}, "multiclass"),
        ("y", {0: 900, 1: 150, 2: 30, 3: 4}, "regression"),
        ("y", {0: 3000} | dict.fromkeys(range(100, 1600, 100), 1), "regression"),
        ("y", {0.5: 10, 1.5: 10, 2.5: 10}, "regression"),
        ("y", np.arange(600), "regression"),
        ("price", {10: 20, 20: 20}, "binary"),
    ],
)
def test_the_task_is_inferred(name, labels, task):
    assert inferred(labels, name)[0] == task


@pytest.mark.parametrize(
    "labels",
    [
        {"no": 700, "yes": 290, "yse": 4, "N": 3, "maybe": 3},
        {"no": 16, "yes": 11, "yse": 2, "maybe": 1},
        {"no": 500, "yes": 300, "N": 120, "Y": 80},
        {"no": 900, "no!": 60, "yes": 40},
        {"no": 500, "yes": 400, "unknown": 40, "tbd": 40},
        {"0": 500, "1": 400, "yes": 70},
        {0: 700, 1: 290, 2: 6, 9: 3, 11: 1},
        {"stay": 120, "churn": 70, "chrun": 6, "tbd": 3},
        {"not churned": 600, "churned": 300, "not_churned": 80},
        {"cat": 600, "dog": 400, "bird": 8},
    ],
)
@pytest.mark.parametrize("positive", [False, True])
def test_strays_beside_two_labels_are_named_and_never_become_classes(labels, positive):
    with pytest.raises(CatleafError, match="but needs two") as error:
        inferred(labels, positive=str(next(iter(labels))) if positive else None)
    assert all(repr(str(label)) in str(error.value) for label in labels)
    with quiet():
        assert len(inferred(labels, task="multiclass")[1].names) == len(labels)


@given(
    st.integers(50, 400), st.integers(20, 400), st.lists(st.text("abeinosy01 !", min_size=1, max_size=4), max_size=3)
)
def test_no_few_slips_turn_yes_and_no_into_another_task(no, yes, slips):
    with suppress(CatleafError):
        assert inferred(["no"] * no + ["yes"] * yes + slips)[0] == "binary"


def test_one_class_against_the_rest():
    task, target, y = inferred({"cat": 30, "dog": 30, "Bird": 20}, positive="bird")
    assert (task, target.names, y.tolist()) == ("binary", ["not Bird", "Bird"], [0] * 60 + [1] * 20)
    with pytest.warns(CatleafWarning, match="'fish' is a class that training did not have"):
        assert target.read(table("fish", "bird")).tolist() == [0, 1]
    with pytest.raises(CatleafError, match=r"set task \(--task\) to binary"):
        inferred(rare := {"cat": 600, "dog": 400, "bird": 8}, positive="dog")
    assert inferred(rare, positive="dog", task="binary")[2].sum() == 400
    with pytest.raises(CatleafError, match="'yse'"):
        inferred({"no": 600, "yes": 400, "yse": 8}, positive="yes", task="binary")
    with pytest.raises(CatleafError, match="against the rest with --positive"):
        inferred(STARS, task="binary")


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ({"none": 50, "mild": 30, "severe": 20}, ["mild", "none", "severe"]),
        ({"None": 5, "stayed": 60, "churned": 20}, ["stayed", "churned"]),
        ({"None": 50, "yes": 30, "no": 20}, ["no", "yes"]),
        ({"NA": 50, "EU": 30, "APAC": 20, "LATAM": 20}, ["APAC", "EU", "LATAM", "NA"]),
        ({"NA": 50, "LOW": 30, "MID": 20, "HIGH": 20}, ["HIGH", "LOW", "MID"]),
        ({"-": 50, "+": 30, "++": 20, "?": 9}, ["+", "++", "-"]),
        ({"–": 50, "trace": 30, "1+": 20, "2+": 20}, ["1+", "2+", "trace", "–"]),
        ({"--": 50, "-": 30, "0": 20, "+": 20}, ["+", "-", "--", "0"]),
        ({"-": 50, "A+": 30, "A": 20, "B": 20}, ["A", "A+", "B"]),
        ({"-": 50, "1": 30, "2": 20, "3+": 20}, ["1", "2", "3+"]),
        ({"NA": 50, "10": 30, "9": 30, "2": 30}, ["2", "9", "10"]),
    ],
)
def test_a_word_for_missing_is_a_class_only_where_it_reads_as_one(labels, names):
    _, target, y = inferred(labels)
    assert (target.names, is_labelled(y).sum()) == (names, sum(map(labels.get, names)))


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ({"legal": 2}, "fewer than 5 rows of 'legal'.*at row 601"),
        ({"biling": 12}, "'biling', at row 601, is like 'billing'"),
        ({"Tech": 50}, "'Tech' counts as 'tech'"),
    ],
)
def test_doubtful_classes_draw_a_warning(odd, message):
    with pytest.warns(CatleafWarning, match=message):
        inferred({"billing": 200, "sales": 200, "tech": 200} | odd)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ('x,y\n1,"$1,200.50"\n2,$7\n3,-$0.25\n4,NA\n', [1200.5, 7, -0.25, np.nan]),
        ("x;y\n1;1.200,50\n2;7\n3;2.000\n", [1200.5, 7, 2000]),
        ("x;y\n1,5;1.200 €\n2;7 €\n3;2.000 €\n", [1200, 7, 2000]),
        ("x,y\n1,12%\n2,7.5%\n3,0%\n", [0.12, 0.075, 0]),
    ],
)
def test_numbers_in_any_spelling(tmp_path, content, values):
    (tmp_path / "t.csv").write_text(content)
    rows = load_table(tmp_path / "t.csv", ReadOptions())
    np.testing.assert_allclose(fit_labels(rows, Dataset(target="y")).read(rows), values)


@pytest.mark.parametrize(
    ("labels", "data", "message"),
    [
        ([2.5] * 9, {}, "only one class, '2.5'"),
        ([2.5] * 9, {"task": "regression"}, "only one value, '2.5'"),
        ([1.5, 2.5, np.inf, 4], {}, "row 3, column 'y': the target is infinite"),
        (["1.5", "2.5", "-inf", "4"], {}, "row 3, column 'y': the target is infinite"),
        ([1.5, 2.5, 1e200], {}, "row 3, column 'y': the target is too large"),
        ([*map(str, range(600)), "call us"], {}, "row 601, column 'y': 'call us' is not a number"),
        ([f"${at}" for at in range(30)] + ["€5"], {}, "row 31, column 'y': '€5' is not in '\\$'"),
        (["low", "mid", "high"], {"task": "regression"}, "row 1, column 'y': 'low' is not a number"),
        (pd.date_range("2024-01-01", periods=30), {}, "holds dates"),
        ([f"c{at}" for at in range(257)] * 5, {}, "257 values.*256 classes at most"),
        ([f"{at:05d}" for at in range(600)] * 2, {}, "600 values.*256 classes at most"),
        (list(range(600)) * 2, {"name": "product_id"}, "256 classes at most.*--task"),
        ([f"c{at}" for at in range(60)], {}, "each needs several rows"),
    ],
)
def test_targets_that_cannot_be_learnt(labels, data, message):
    with pytest.raises(CatleafError, match=message):
        inferred(labels, **data)


def test_abbreviated_amounts_do_not_become_classes(cli):
    Path("rows.csv").write_text("x,price\n" + "".join(f"{row},${100 + row % 20}K\n" for row in range(200)))
    assert "holds amounts such as '$100K'" in cli("inspect", "rows.csv", "--target", "price", status=1).err
    assert "20 classes" in cli("inspect", "rows.csv", "--target", "price", "--task", "multiclass").out
