"""Rows that a model has learnt, in `evaluate`, `compare` and `update`, and the update's test of itself."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatLeafClassifier, CatleafWarning, load, save
from catleaf.model.fitted import Model
from catleaf.prepare import seen
from catleaf.prepare.hashing import draws
from catleaf.prepare.seen import MinHash
from tests.helpers import ROOT, churn, churn_xy, fitted, settings_for

OLD, NEW = churn(600), churn(400, 1)


@pytest.fixture(scope="module")
def estimator():
    return CatLeafClassifier("leaf", n_estimators=20, id="customer").fit(OLD.drop(columns="Churn"), OLD.Churn)


@pytest.fixture
def run(cli, estimator):
    save(estimator, "m")

    def run(command, frame, *more, **expected):
        frame.to_csv("rows.csv", index=False)
        return cli(command, "m", "rows.csv", *more, **expected)

    return run


def hashes(numbers):
    return (draws(np.asarray(numbers), 0) * 2**40).astype(np.uint64)


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(0, 30)))
def test_sketches_merge(some, other):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(seen, "_SIZE", 8)
        merged, whole = MinHash.of(hashes(some)) + MinHash.of(hashes(other)), MinHash.of(hashes(some + other))
    np.testing.assert_array_equal([merged.hashes, merged.counts], [whole.hashes, whole.counts])
    assert np.array_equal(merged.bloom, whole.bloom)


@given(st.integers(1, 6), st.floats(1, 4), st.integers(1, 2000), st.integers(0, 99))
def test_rows_that_are_equal_by_chance_are_no_overlap(digits, skew, rows, seed):
    drawn = (np.random.RandomState(seed).rand(2000 + rows) ** skew * 10**digits).astype(int)
    assert MinHash.of(hashes(drawn[:2000])).overlap(hashes(drawn[2000:])).share == 0


@pytest.mark.parametrize(("rows", "distinct"), [(300_000, 10**12), (20_000, 50_000)])
def test_the_share_is_estimated_where_rows_cannot_be_told(rows, distinct):
    drawn = np.random.RandomState(0).randint(distinct, size=rows + 7000)
    found = MinHash.of(hashes(drawn[:rows])).overlap(hashes(drawn[-10_000:]))
    assert (found.share, found.rows) == (pytest.approx(0.3, abs=0.04), None)


@pytest.mark.parametrize(("has_filter", "cleared"), [(True, 0.96), (False, 0.22)])
def test_a_large_sketch_clears_a_fair_share_of_the_new_rows_and_no_old_one(has_filter, cleared):
    sketch = MinHash.of(hashes(range(280_000))) + MinHash.of(hashes(range(280_000, 300_000)))
    sketch.bloom = sketch.bloom if has_filter else None
    suspects = sketch.overlap(hashes(range(270_000, 310_000))).suspects
    assert suspects[:30_000].all()
    assert 1 - suspects[30_000:].mean() == pytest.approx(cleared, abs=0.015)


def test_where_rows_equal_by_chance_only_as_many_go_as_were_learnt():
    drawn = np.random.RandomState(0).randint(20_000, size=10_000)
    suspects = MinHash.of(hashes(drawn[:8000])).overlap(hashes(drawn[::-1])).suspects
    np.testing.assert_array_equal(np.sort(drawn[::-1][~suspects]), np.sort(drawn[8000:]))


def test_evaluate_measures_on_the_rows_that_were_not_learnt(run):
    honest = run("evaluate", NEW, "--json")
    assert "warning" not in honest.err
    rounded = OLD[:40].assign(spend=OLD.spend * (1 + 1e-15))
    for part in OLD[:40], OLD[:40].assign(customer=range(40)), rounded:
        mixed = run("evaluate", pd.concat([part, NEW]), "--json")
        assert "trained on 40 of the 440 rows of rows.csv. They are left out" in mixed.err
        assert mixed.out == honest.out


def test_evaluate_stops_if_every_row_was_learnt_unless_all_are_asked_for(run):
    assert "m was trained on all 600 rows of rows.csv, so no row is left" in run("evaluate", OLD, status=1).err
    asked = run("evaluate", OLD, "--all-rows", "--json")
    assert "flatters" in asked.err and json.loads(asked.out)["rows"] == 600


def test_a_model_of_many_rows_is_measured_on_new_ones(cli, monkeypatch):
    monkeypatch.setattr(seen, "_SIZE", 128)
    save(CatLeafClassifier("leaf", n_estimators=5, id="customer").fit(OLD.drop(columns="Churn"), OLD.Churn), "m")
    for name, frame in {"old": OLD, "new": NEW, "both": pd.concat([OLD[:300], NEW])}.items():
        frame.to_csv(f"{name}.csv", index=False)
    assert cli("evaluate", "m", "both.csv", "--json").out == cli("evaluate", "m", "new.csv", "--json").out
    assert "no row is left" in cli("evaluate", "m", "old.csv", status=1).err


def test_compare_leaves_out_what_any_model_has_learnt(run, cli):
    run("update", NEW[:150], "--force", "-o", "later")
    assert "no row is left" in cli("compare", "m", "later", "--data", "rows.csv", status=1).err
    pd.concat([OLD[:50], NEW]).to_csv("rows.csv", index=False)
    shown = cli("compare", "m", "later", "--data", "rows.csv", "--markdown").out
    assert "on 250 rows" in shown and "later was trained on 200 of the 450 rows" in shown
    assert "on 450 rows" in cli("compare", "m", "later", "--data", "rows.csv", "--all-rows").out


def test_rows_that_the_pipeline_held_out_are_not_learnt(run):
    model, _, _, held_out = fitted(
        OLD.assign(index=range(600)), settings_for({"target": "Churn"}, gb={"n_estimators": 5})
    )
    model.save("m")
    assert "trained on" not in run("evaluate", OLD.iloc[held_out.records].assign(index=range(120))).err
    assert "trained on 480 of the 600 rows" in run("evaluate", OLD.assign(index=range(600, 1200))).err


def test_a_model_without_a_sketch_says_so(run):
    shutil.copyfile(ROOT / "tests/saved/format1/auto.catleaf", "m")
    assert "too old to tell" in run("evaluate", NEW).err


def test_an_update_leaves_out_what_was_learnt(run):
    run("update", NEW, "-o", "clean")
    assert "100 of the 500 rows of rows.csv. They are left out" in run("update", pd.concat([OLD[:100], NEW])).err
    np.testing.assert_array_equal(load("m").predict_proba(NEW), load("clean").predict_proba(NEW))
    assert "has already learnt" in run("update", pd.concat([OLD[300:], NEW[:50]]), status=1).err


def test_an_update_of_a_model_of_many_rows_leaves_them_out_too(cli, monkeypatch):
    monkeypatch.setattr(seen, "_SIZE", 128)
    model = CatLeafClassifier("leaf", n_estimators=5, id="customer").fit(OLD.drop(columns="Churn"), OLD.Churn)
    clean, both = copy.deepcopy(model), pd.concat([OLD[:300], NEW])
    with pytest.warns(CatleafWarning, match="300 rows that may be among them are left out"):
        model.partial_fit(both.drop(columns="Churn"), both.Churn)
    clean.partial_fit(NEW.drop(columns="Churn"), NEW.Churn)
    np.testing.assert_array_equal(model.predict_proba(NEW), clean.predict_proba(NEW))


def misleading():
    """The earlier rows have swapped labels, and the newest are as in training."""
    return NEW.assign(Churn=NEW.Churn.mask(NEW.index < 300, NEW.Churn.map({"Yes": "No", "No": "Yes"})))


def test_an_update_that_does_harm_is_not_saved(run):
    before = Path("m").read_bytes()
    for flags in [], ["-o", "copy"]:
        assert "model stays as it was" in run("update", misleading(), *flags).err
    assert Path("m").read_bytes() == Path("copy").read_bytes() == before
    run("update", misleading(), "--force")
    assert len(Model.load("m").preparation.learnt) == 2


def test_partial_fit_keeps_the_better_model(estimator):
    model, rows = copy.deepcopy(estimator), misleading()
    with pytest.warns(CatleafWarning, match="insist with force=True"):
        model.partial_fit(rows.drop(columns="Churn"), rows.Churn)
    np.testing.assert_array_equal(model.predict_proba(NEW), estimator.predict_proba(NEW))


def test_a_file_sorted_by_outcome_is_no_harm(run):
    assert "warning" not in run("update", NEW.sort_values("Churn")).err


@pytest.mark.parametrize("drop", [[], ["day"]])
def test_the_time_column_says_which_rows_are_newest(drop):
    X, y = churn_xy(600)
    model = CatLeafClassifier("leaf", n_estimators=20, time="day", drop=drop).fit(X.assign(day=range(600)), y)
    rows = misleading().drop(columns="customer").assign(day=range(600, 1000))[::-1]
    with pytest.warns(CatleafWarning, match="stays as it was"):
        model.partial_fit(rows.drop(columns="Churn"), rows.Churn)
