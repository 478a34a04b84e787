import copy
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from catleaf import CatLeafClassifier, CatleafError, CatleafWarning, load, save
from catleaf.core.atomic import one_writer
from catleaf.core.threads import compiled
from catleaf.model import online
from catleaf.model.fitted import Model
from catleaf.prepare.groups import Groups
from catleaf.tables.text import TEXT
from tests.helpers import ROOT, churn, churn_xy


def drifted(rows, seed):
    """Most of those on the team plan have begun to leave."""
    X, y = churn_xy(rows, seed)
    return X, y.mask((X.plan == "team") & (np.random.RandomState(seed + 50).rand(rows) < 0.6), "Yes")


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "leaf"},
        {"method": "leaf", "keep_negatives": 0.5},
        {"method": "leaf", "model": "xgboost"},
        {"method": "leaf", "config": {"gb": {"engine": "sklearn"}}},
        {"method": "loo", "model": "xgboost"},
        {"method": "auto"},
    ],
    ids=str,
)
def test_a_refresh_follows_drift_with_the_same_trees_and_does_no_harm_without(options):
    frozen = CatLeafClassifier(**options).fit(*churn_xy(3000))
    moved, steady = (copy.deepcopy(frozen).partial_fit(*rows) for rows in (drifted(3000, 1), churn_xy(3000, 1)))
    assert loss(moved, *drifted(3000, 2)) < 0.9 * loss(frozen, *drifted(3000, 2))
    assert loss(steady, *churn_xy(3000, 2)) < 1.005 * loss(frozen, *churn_xy(3000, 2))
    for old, new in zip(frozen._model.blend.trees.ensembles, moved._model.blend.trees.ensembles, strict=True):
        splits = [
            sorted(zip(nodes.feature[inner], nodes.threshold[inner], strict=True))
            for nodes in (old.nodes, new.nodes)
            for inner in [np.setdiff1d(np.arange(len(nodes.feature)), nodes.leaves)]
        ]
        assert splits[0] == splits[1] != []


@pytest.mark.parametrize("descend", [online._descend, lambda *given: compiled(online._descend)(*given)])
def test_the_steps_are_the_papers_and_the_result_their_average(descend):
    random = np.random.RandomState(0)
    leaves = np.column_stack([random.randint(3, size=200), 3 + random.randint(2, size=200)])
    y, z, squares = random.randint(2, size=200), random.randn(200), np.array([0.0, 5, 9, 1e12, 2])
    weights, sums, path = np.zeros(5), squares.copy(), []
    for reached, label, score in zip(leaves, y, z, strict=True):
        gradient = 1 / (1 + np.exp(-score - weights[reached].sum())) - label
        for leaf in reached:
            sums[leaf] += gradient**2
            weights[leaf] -= max(0.1 / (1 + sums[leaf] ** 0.5), 0.00001) * gradient
        path.append(weights.copy())
    change, lag = np.zeros(5), np.zeros(5)
    for rows in slice(0, 70), slice(70, 200):
        given = leaves[rows, None], z[rows, None], y[rows], np.ones(200)[rows]
        descend(*given, change, lag, squares, rows.start, 0.1, -1.0)
    np.testing.assert_allclose([change, squares, change - lag / 200], [weights, sums, np.mean(path, axis=0)])


def test_statistics_end_as_if_fitted_on_all_rows_new_levels_included():
    (X, y), (more, more_y) = churn_xy(800), churn_xy(800, 1)
    more["store"] = more.store.mask(more.months < 20, "0" + more.store)
    options = {"method": "loo", "config": {"loo": {"keys": [["store", "plan"], ["months"]]}}}
    updated = CatLeafClassifier(**options).fit(X, y).partial_fit(more, more_y)
    whole = CatLeafClassifier(**options).fit(pd.concat([X, more]), pd.concat([y, more_y]))
    # New levels come after the known ones, so each row's own are compared.
    sums = []
    for model in updated, whole:
        rows, block = model._rows(pd.concat([X, more])), model._model.encoder.statistics
        sums.append([fit.sums.at(key.levels(rows)) for key, fit in zip(block.keys, block.fitted, strict=True)])
    np.testing.assert_array_equal(*sums)
    encoder = updated._model.encoder
    store = [feature.name for feature in encoder.features].index("store count")
    known, new = (more.store.map(table.store.value_counts()) for table in (X, more))
    np.testing.assert_array_equal(encoder.transform(updated._rows(more))[:, store], known.fillna(new) + 1)


def test_a_row_moves_only_the_statistics_of_its_own_levels():
    X, y = churn_xy(1000)
    model = CatLeafClassifier("loo", model="xgboost").fit(X, y)
    before, related = model.predict_proba(X), (X.store == X.store[0]) | (X.plan == X.plan[0])
    changed = (model.partial_fit(X[:1], ["Yes"], rate=0).predict_proba(X) != before).any(axis=1)
    assert changed[related].any()
    assert not changed[~related].any()


def test_a_batch_is_known_by_its_keys_whatever_its_groups_become():
    random = np.random.RandomState(0)
    X, y = (
        pd.DataFrame(random.randint(900, size=(1500, 2)), columns=["u", "v"]).astype(str),
        random.randint(2, size=1500),
    )
    model = CatLeafClassifier("loo", groups=["u", "v"], drop=["u", "v"], on_leak="ignore").fit(X[:400], y[:400])
    model.partial_fit(X[400:], y[400:], force=True).partial_fit("7" + X[400:], y[400:], force=True)
    with pytest.warns(CatleafWarning, match="already learnt"):
        model.partial_fit(X[400:], y[400:])
    assert len(model._model.preparation.learnt) == 3


def test_no_row_meets_its_own_label(monkeypatch):
    X, y = churn_xy(1000)
    model, (more, more_y) = CatLeafClassifier("loo", model="xgboost").fit(X, y), churn_xy(200, 1)
    seen = []
    monkeypatch.setattr(online, "_descend", lambda leaves, scores, *_: seen.append((leaves, scores)))
    for labels in more_y, more_y.map({"Yes": "No", "No": "Yes"}):
        copy.deepcopy(model).partial_fit(more, labels, force=True)
    for first, second in zip(*seen, strict=True):
        np.testing.assert_array_equal(first, second)


KEYS = st.lists(st.tuples(*[st.none() | st.sampled_from("abcdefgh")] * 2), min_size=1, max_size=12)


@given(KEYS, KEYS)
def test_later_rows_join_or_form_groups_and_fitted_ones_stay(first, later):
    def columns(rows):
        return {name: pa.array([row[at] for row in rows], TEXT) for at, name in enumerate("uv")}

    fitted, codes = Groups.fit(columns(first), [["u"], ["v"]])
    grown, together = fitted.extended(columns(later), None), Groups.fit(columns(first + later), [["u"], ["v"]])[1]
    group = grown.assign(columns(first + later))
    np.testing.assert_array_equal(group[: len(first)], codes)
    np.testing.assert_array_equal(group < 0, together < 0)
    assert grown.sizes.sum() + grown.keyless == len(group)
    for component in set(together) - {-1}:
        members = set(group[together == component])
        assert members == set(codes[together[: len(first)] == component]) or (
            len(members) == 1 and min(members) >= len(fitted.sizes)
        )


def test_a_new_group_gets_its_statistic():
    X, y = churn_xy(600)
    X["home"] = [f"h{at // 2}" for at in range(600)]
    model = CatLeafClassifier("loo", groups=["home"], drop=["home"]).fit(X, y)
    family = X[:3].assign(home="new")
    model.partial_fit(family, ["Yes"] * 3)
    assert model._model.encoder.transform(model._rows(family))[0, :2].tolist() == [4, 1]


@pytest.fixture
def model_file(cli, churn_file):
    cli("fit", churn_file, "--target", "Churn", "--id", "customer", "--effort", "1", "--no-validate", "-o", "m")
    for seed in range(1, 4):
        churn(100, seed).to_csv(f"day{seed}.csv", index=False)
    return churn_file.with_name("m")


def test_the_command_is_partial_fit_and_its_state_is_saved(cli, model_file):
    model = load("m")
    for seed in 1, 2:
        assert "before learning them: AUC" in cli("update", "m", f"day{seed}.csv").err
        model.partial_fit(*churn_xy(100, seed))
    new, _ = churn_xy(50, 9)
    np.testing.assert_array_equal(load("m").predict_proba(new), model.predict_proba(new))


def test_the_same_rows_twice_are_noticed_in_any_order_and_format(cli, model_file, churn_file):
    cli("update", "m", "day1.csv")
    before = model_file.read_bytes()
    churn(100, 1)[::-1].to_parquet("again.parquet")
    for file, source in ("day1.csv", "day1.csv"), ("again.parquet", "day1.csv"), (churn_file, "its training table"):
        assert f"from {source}, and is unchanged" in cli("update", "m", file, status=1).err
    assert model_file.read_bytes() == before
    churn(100, 1).assign(customer=range(100)).to_csv("others.csv", index=False)
    cli("update", "m", "others.csv")
    cli("update", "m", "day1.csv", "--force", "-o", "copy")
    assert [len(Model.load(path).preparation.learnt) for path in ("m", "copy")] == [3, 4]
    with pytest.warns(CatleafWarning, match="already learnt"):
        assert len(load("m").partial_fit(*churn_xy(100, 1))._model.preparation.learnt) == 3


def test_updates_at_once_all_count(model_file):
    with one_writer("m"):
        command = [sys.executable, "-m", "catleaf", "update", "m"]
        running = [subprocess.Popen([*command, f"day{n}.csv"], stderr=subprocess.PIPE, text=True) for n in (1, 2, 3)]
        # All three have read the same model by now.
        assert all(any("waiting for another" in line for line in process.stderr) for process in running)
    assert [(process.communicate(), process.returncode)[1] for process in running] == [0, 0, 0]
    model = Model.load("m")
    assert sorted(batch.source for batch in model.preparation.learnt[1:]) == ["day1.csv", "day2.csv", "day3.csv"]
    assert {statistic.sums.weights.sum() for statistic in model.encoder.statistics.fitted} == {900}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="Churn"), "has no column 'Churn'"),
        (lambda frame: frame.drop(columns="months"), "lacks the column 'months'"),
        (lambda frame: frame.assign(Churn=None), "has no labelled rows"),
        (lambda frame: frame.assign(Churn=["Yes"] * 99 + ["maybe"]), "line 101"),
        (lambda frame: frame[:0], "has no labelled rows"),
    ],
)
def test_bad_rows_leave_the_model_as_it_was(cli, model_file, change, message):
    before = model_file.read_bytes()
    change(churn(100, 1)).to_csv("bad.csv", index=False)
    assert message in cli("update", "m", "bad.csv", status=1).err
    assert model_file.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "none", "model": "forest"}, "neither leaf weights"),
        ({"method": "loo", "config": {"loo": {"encoder": "woe"}}}, "woe"),
    ],
)
def test_what_cannot_be_updated_says_why(options, message):
    with pytest.raises(CatleafError, match=message):
        CatLeafClassifier(**options).fit(*churn_xy(200)).partial_fit(*churn_xy(50, 1))


def test_partial_fit_starts_a_model_and_takes_single_rows(tmp_path):
    X, y = churn_xy(300)
    model = CatLeafClassifier("leaf").partial_fit(X, y, classes=["No", "Yes"])
    before = model.predict_proba(X[:1])[0, 1]
    for _ in range(3):
        model.partial_fit(X[:1], ["Yes"])
    save(model, tmp_path / "m")
    assert load(tmp_path / "m").predict_proba(X[:1])[0, 1] > before
    with pytest.raises(CatleafError, match="classes is"):
        model.partial_fit(X, y, classes=[0, 1])


@pytest.mark.parametrize("name", ["leaf_logistic", "auto"])
def test_a_model_of_the_first_release_can_be_updated(cli, name):
    shutil.copyfile(ROOT / f"tests/saved/format1/{name}.catleaf", "m")
    churn(100, 5).to_csv("new.csv", index=False)
    before = cli("predict", "m", "new.csv").out
    cli("update", "m", "new.csv")
    assert cli("predict", "m", "new.csv").out != before
