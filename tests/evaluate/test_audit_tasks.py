"""The audit and the choice of validation, for several classes and for a number."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_wine

from catleaf.evaluate.report.group_charts import group_charts
from catleaf.leaks.finding import left_out
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from tests.evaluate import test_audit
from tests.evaluate.test_leaks import ODD_COLUMNS
from tests.helpers import sales, settings_for

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
ROWS = 1200


def homes(random):
    area, street = random.lognormal(4.5, 0.4, ROWS).round(), random.randint(120, size=ROWS)
    price = (area * 2000 * np.exp(0.2 * np.sin(street) + 0.2 * random.randn(ROWS))).round()
    streets, age = [f"street{number}" for number in street], random.randint(90, size=ROWS)
    return pd.DataFrame({"area": area, "street": streets, "age": age, "sun": random.rand(ROWS), "y": price})


def tickets(random):
    X = homes(random)
    score = np.log(X.pop("y")) + 0.5 * random.randn(ROWS)
    return X.assign(y=pd.qcut(score, [0, 0.45, 0.7, 0.85, 0.95, 1], list("abcde")).astype(str))


def findings(frame, data=None, **sections):
    sections = {"encode": {"method": "none"}, "split": {"by": "auto"}, "train": {"model": "tree"}} | sections
    return test_audit.findings(frame, settings_for(data, **sections))


def sometimes(random, share):
    return random.rand(ROWS) < share


def without_own(X, y):
    by = y.groupby(X.street)
    return ((by.transform("sum") - y) / (by.transform("size") - 1)).fillna(y.mean())


NUMBER_LEAKS = {
    "another unit": (lambda X, r: (X.y * 0.92).round(2), "another scale"),
    "its logarithm": (lambda X, r: np.log(X.y), "another scale"),
    "with a little noise": (lambda X, r: X.y * r.normal(1, 0.02, ROWS), "another scale"),
    "for some rows": (lambda X, r: X.y.where(sometimes(r, 0.3)), "Where it is filled in"),
    "per area": (lambda X, r: (X.y / X.area).round(), "worked out from 'area'"),
    "per area, with gaps": (lambda X, r: (X.y / X.area).round(1).where(sometimes(r, 0.9)), "worked out from 'area'"),
    "the rest of a sum": (lambda X, r: 3 * X.y - 5000 * X.age, "worked out from 'age'"),
    "one part of a sum": (lambda X, r: (X.y * r.uniform(0.6, 1, ROWS)).round(), "a part of it"),
    "named ranges": (lambda X, r: pd.qcut(X.y, 4, list("wxyz")).astype(str), "binned copy"),
    "rounded": (lambda X, r: X.y.round(-5), "binned copy"),
    "a flag with slips": (lambda X, r: (X.y > X.y.quantile(0.7)) ^ sometimes(r, 0.01), "binned copy"),
    "missing when high": (lambda X, r: X.sun.where(X.y < X.y.quantile(0.8)), "is missing"),
    "often missing when high": (lambda X, r: X.sun.mask((X.y > X.y.median()) & sometimes(r, 0.5)), "is missing"),
    "the street's mean": (lambda X, r: X.y.groupby(X.street).transform("mean"), "computed from them"),
    "the street's mean logarithm": (lambda X, r: np.log(X.y).groupby(X.street).transform("mean"), "computed from"),
    "the street's other rows": (lambda X, r: without_own(X, X.y), "computed from them"),
}
CLASS_LEAKS = {
    "renamed": (lambda X, r: "queue " + X.y, "gives the label away"),
    "renamed, with slips": (lambda X, r: X.y.mask(sometimes(r, 0.04), "c"), "gives the label away"),
    "numbered, with noise": (lambda X, r: X.y.map(ord) + 0.1 * r.randn(ROWS), "gives the label away"),
    "for some rows": (lambda X, r: X.y.where(sometimes(r, 0.3)), "Where 'leak' is filled in"),
    "families": (lambda X, r: X.y.isin(["b", "d"]), "coarser name"),
    "high for one": (lambda X, r: (X.y == "d") * 5 + r.rand(ROWS), "the class 'd'"),
    "filled in for one": (lambda X, r: X.sun.where((X.y == "e") & sometimes(r, 0.7)), "the class 'e'"),
    "zero but for one": (lambda X, r: X.sun * (X.y == "c") * sometimes(r, 0.5), "the class 'c'"),
    "a value for one": (lambda X, r: X.street.mask((X.y == "c") & sometimes(r, 0.7), "moved"), "the class 'c'"),
    "missing for one": (lambda X, r: X.sun.mask((X.y == "b") & sometimes(r, 0.5)), "the class 'b'"),
    "missing for two": (lambda X, r: X.sun.mask(X.y.isin(["b", "c"])), "is missing"),
    "the street's rate": (lambda X, r: without_own(X, 1.0 * (X.y == "b")), "computed from them"),
}


@pytest.mark.parametrize(
    ("table", "leak", "words"),
    [
        pytest.param(table, *leak, id=f"{table.__name__}: {name}")
        for table, leaks in ((homes, NUMBER_LEAKS), (tickets, CLASS_LEAKS))
        for name, leak in leaks.items()
    ],
)
def test_a_leaking_column_is_named_in_the_tasks_words(table, leak, words):
    X = table(random := np.random.RandomState(0))
    (finding,) = findings(X.assign(leak=leak(X, random)))
    assert (finding.columns, finding.action) == (["leak"], "left out")
    assert words in finding.message


@pytest.mark.parametrize(("slope", "noise", "named"), [(1, 0.1, True), (-3, 0.3, True), (1, 0.4, False)])
def test_a_noisy_copy_of_a_rating_is_named_though_it_breaks_the_ties(slope, noise, named):
    X = homes(random := np.random.RandomState(0))
    X["y"] = pd.qcut(X.y, 5, labels=False) + 1
    found = findings(X.assign(leak=slope * X.y + noise * random.randn(ROWS)), {"task": "regression"})
    assert left_out(found) == ["leak"] * named


@pytest.mark.parametrize("seed", range(3))
def test_strong_honest_columns_are_left_in_peace(seed):
    X = homes(random := np.random.RandomState(seed))
    earlier = pd.concat([homes(random) for _ in range(4)]).groupby("street").y.mean()
    honest = {
        "asking": X.y * random.lognormal(0, 0.06, ROWS),
        "last_month": X.y * random.normal(0.99, 0.005, ROWS),
        "street_mean": X.street.map(earlier),
        "pool": X.sun.where(X.y * random.lognormal(0, 0.5, ROWS) > 4e5),
        "band": pd.qcut(X.area, 5, labels=False),
    }
    assert {finding.action for finding in findings(X.assign(**honest))} == {"kept"}
    X = tickets(random)
    guess = X.y.where(sometimes(random, 0.75), random.permutation(X.y))
    assert findings(X.assign(guess=guess, note=X.sun.where(sometimes(random, 0.1 + 0.5 * (X.y == "c"))))) == []


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_classes_that_measurements_tell_apart_are_no_leak(load):
    assert findings(load(as_frame=True).frame.rename(columns={"target": "y"})) == []


@pytest.mark.parametrize("table", [homes, tickets])
def test_greedy_statistics_are_named_and_safe_ones_are_not(table):
    X = table(np.random.RandomState(0)).assign(owner=[f"o{number // 2}x" for number in range(ROWS)])
    greedy, guarded = (
        findings(X, encode={"method": "loo"}, loo={"scheme": scheme}) for scheme in ("greedy", "guarded")
    )
    assert [finding.check for finding in greedy] == ["encoding"]
    assert "owner" in greedy[0].columns
    assert guarded == []


def test_copies_need_the_same_outcome_and_oversampled_classes_are_left_out():
    X = homes(random := np.random.RandomState(0))
    assert findings(pd.concat([X, X])) == []
    resold = X[:200].sample(ROWS, replace=True, random_state=random)
    assert findings(resold.assign(y=random.permutation(resold.y)), split={"by": "random"}) == []
    assert (
        findings(resold.assign(y=resold.y + random.randint(999, size=ROWS)), split={"by": "random"})[0].check
        == "copies"
    )
    X = tickets(random)
    balanced = pd.concat(
        [X, *(rows.sample(540 - len(rows), replace=True, random_state=0) for _, rows in X.groupby("y"))]
    )
    (finding,) = findings(balanced, split={"by": "random"})
    assert f"Left out {len(balanced) - len(X):,} rows" in finding.message


def test_jittered_classes_are_left_out():
    X = tickets(random := np.random.RandomState(0)).assign(wind=random.rand(ROWS), rain=random.rand(ROWS))
    made = X[X.y > "b"].sample(ROWS, replace=True, random_state=random)
    made[["sun", "wind", "rain"]] += 0.003 * random.randn(ROWS, 3)
    (finding,) = findings(pd.concat([X, made]))
    assert (finding.check, finding.action) == ("copies", "left out")


@pytest.mark.parametrize("running", ["cumsum", "mean", "shift"])
def test_a_running_figure_must_leave_out_the_rows_own_number(running):
    log = sales(ROWS).rename(columns={"takings": "y"})
    by = log.groupby("shop").y
    column = by.transform(lambda takings: takings.expanding().mean()) if running == "mean" else by.transform(running)
    found = findings(log.assign(so_far=column), {"entity": ["shop"]})
    assert [finding.columns for finding in found] == [["so_far"]] * (running != "shift")


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(ODD_COLUMNS), max_size=4), st.integers(65, 400), st.sampled_from([0, 0.9]), st.booleans()
)
def test_odd_columns_beside_a_random_target_raise_nothing(makers, rows, zeros, classes):
    random = np.random.RandomState(rows)
    X = pd.DataFrame({f"x{at}": make(random, rows) for at, make in enumerate([ODD_COLUMNS[3], *makers])})
    y = (random.randint(1, 5, rows) if classes else random.lognormal(0, 3, rows)) * (random.rand(rows) >= zeros)
    assert findings(X.assign(y=y), {"task": "multiclass" if classes else "regression"}) == []


@pytest.mark.parametrize(
    ("outcome", "timed", "by"),
    [
        (lambda effect, noise: effect + 0.05 * noise, True, "time"),
        (lambda effect, noise: effect, True, "group"),
        (lambda effect, noise: np.exp(2 * effect + 2 * noise), False, "mixed"),
        (lambda effect, noise: np.exp(3 * noise), False, "random"),
        (lambda effect, noise: np.digitize(effect, [-1, 0, 1]), True, "group"),
        # The customer tells only the two rarer classes apart.
        (lambda effect, noise: np.where(noise > 0, "a", np.where(effect > 0, "b", "c")), False, "mixed"),
        (lambda effect, noise: np.digitize(noise, [-1, 0, 1]), False, "random"),
    ],
)
def test_the_split_follows_how_alike_an_entitys_outcomes_are(outcome, timed, by):
    random = np.random.RandomState(0)
    who = random.randint(150, size=ROWS)
    X = sales(ROWS)[["at"] * timed + ["takings"]].assign(customer=[f"c{number}" for number in who])
    X["y"] = outcome(random.randn(150)[who], random.randn(ROWS))
    assert prepare(as_table(X), settings_for(split={"by": "auto"}))[0].validation.by == by


@pytest.mark.parametrize(
    ("y", "bars"), [(list("aaabcd"), [3, 0, 0, 0, 3]), ([1.5, 2, 3, 50, 60, 9e9], [1, 2, 0, 2, 1])]
)
def test_the_group_charts_speak_of_the_task(y, bars):
    X = pd.DataFrame({"family": list("pppqqq"), "x": range(6), "y": y})
    chart = group_charts(prepare(as_table(X), settings_for({"groups": ["family"]}, audit={"allow": ["labels"]}))[1])[2]
    assert [height for _, height in chart.bars] == bars
