import category_encoders
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.preprocessing import TargetEncoder

from catleaf import CatleafError, CatleafWarning, TargetStatsEncoder
from catleaf.core import threads
from catleaf.features.sums import LevelSums
from tests.helpers import churn, fitted, settings_for


def keys(rows=600, levels=40, seed=0):
    random = np.random.RandomState(seed)
    level = random.randint(levels, size=rows)
    return pd.DataFrame({"k": level.astype(str)}), (random.rand(rows) < (level % 5 + 1) / 6).astype(int)


def test_leave_one_out_agrees_with_category_encoders_but_for_groups_of_one():
    X, y = keys(levels=300)
    ours, theirs = TargetStatsEncoder(scheme="loo", smoothing=0), category_encoders.LeaveOneOutEncoder()
    np.testing.assert_allclose(ours.fit_transform(X, y), theirs.fit_transform(X, y))
    single = ~X.k.duplicated(keep=False).to_numpy()
    np.testing.assert_allclose(ours.transform(X)[~single], theirs.transform(X)[~single])
    assert single.any()
    np.testing.assert_array_equal(ours.transform(X)[single, 0], y[single])


def test_smoothing_agrees_with_both_libraries():
    (X, y), (new, _) = keys(), keys(levels=50, seed=1)
    ours = TargetStatsEncoder(smoothing=7).fit(X, y).transform(new)
    np.testing.assert_allclose(ours, category_encoders.MEstimateEncoder(m=7).fit(X, y).transform(new))
    np.testing.assert_allclose(ours, TargetEncoder(smooth=7).fit(X, y).transform(new))


@pytest.mark.parametrize("scheme", ["guarded", "loo", "kfold"])
def test_working_in_slices_changes_no_value(scheme, monkeypatch):
    (X, y), weight = keys(levels=200), np.random.RandomState(0).rand(600) + 0.5
    whole = TargetStatsEncoder(scheme=scheme, counts=True).fit_transform(X, y, weight)
    monkeypatch.setattr(threads, "_SLICE", 7)
    np.testing.assert_allclose(TargetStatsEncoder(scheme=scheme, counts=True).fit_transform(X, y, weight), whole, 1e-10)


def test_automatic_smoothing_recovers_the_true_prior_weight():
    random = np.random.RandomState(0)
    levels = random.randint(4000, size=80_000)
    y = random.rand(len(levels)) < random.beta(2, 6, 4000)[levels]
    assert LevelSums.of(levels, y, np.ones(len(y)), 4000).natural_smoothing() == pytest.approx(8, rel=0.1)


@given(
    rows=st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 6), st.booleans(), st.floats(0.1, 3)), min_size=4, max_size=40
    ),
    scheme=st.sampled_from(["kfold", "ordered"]),
    split=st.sampled_from(["random", "group", "time"]),
    smoothing=st.sampled_from(["auto", 0, 5]),
    pick=st.integers(0, 39),
)
def test_a_rows_own_label_has_no_effect_on_its_value(rows, scheme, split, smoothing, pick):
    X = pd.DataFrame(rows, columns=["k", "other", "y", "weight"])
    y, weight, row = X.pop("y").to_numpy(), X.pop("weight"), pick % len(rows)
    flipped = y ^ (np.arange(len(y)) == row)
    assume(0 < y.mean() < 1 and 0 < flipped.mean() < 1)
    role = {"group": {"groups": ["other"]}, "time": {"time": "other"}, "random": {}}[split]
    encoder = TargetStatsEncoder(scheme=scheme, split=split, smoothing=smoothing, folds=3, counts=True, **role)
    before, after = (encoder.fit_transform(X, labels, weight) for labels in (y, flipped))
    # Under a group or time split, rows of the same group or moment must not see the label either.
    same = (X.other == X.other[row]).to_numpy() if role else [row]
    np.testing.assert_allclose(before[same], after[same], atol=1e-7)


def test_ordered_sees_only_the_strict_past():
    X = pd.DataFrame({"k": list("aaaa"), "t": [3, 1, 2, 2]})
    values = TargetStatsEncoder(scheme="ordered", time="t", smoothing=0, counts=True).fit_transform(X, [0, 1, 0, 0])
    np.testing.assert_allclose(values, [[4, 1 / 3], [1, 0.5], [2, 1], [2, 1]])


def test_guarded_is_exact_for_a_crowd_of_small_levels_and_folds_the_rest():
    def values(data, scheme):
        return TargetStatsEncoder(scheme=scheme, smoothing=1).fit_transform(*data)

    small, large = keys(levels=500), keys(levels=60)
    np.testing.assert_array_equal(values(small, "guarded"), values(small, "loo"))
    np.testing.assert_array_equal(values(large, "guarded"), values(large, "kfold"))
    assert not np.allclose(values(large, "kfold"), values(large, "loo"))


def test_greedy_warns_and_noise_touches_training_rows_only():
    X, y = keys()
    with pytest.warns(CatleafWarning, match="own label"):
        greedy = TargetStatsEncoder(scheme="greedy").fit_transform(X, y)
    noisy = TargetStatsEncoder(noise=0.1)
    assert np.std(noisy.fit_transform(X, y) / TargetStatsEncoder().fit_transform(X, y)) == pytest.approx(0.1, rel=0.15)
    np.testing.assert_allclose(noisy.transform(X), greedy)


def test_updates_and_weights_equal_one_fit_on_the_repeated_rows():
    X, y = keys(levels=200)
    X["j"] = X.index % 3
    weight = np.arange(len(y)) % 4
    encoder = TargetStatsEncoder(["k", ["k", "j"]], counts=True)
    expected = encoder.fit(X.loc[X.index.repeat(weight)], y.repeat(weight)).transform(X)
    encoder.fit(X[:100], y[:100], weight[:100])
    for part in (slice(100, 102), slice(102, None)):
        encoder.partial_fit(X[part], y[part], weight[part])
    np.testing.assert_allclose(encoder.transform(X), expected)


@pytest.mark.parametrize(
    "name", ["woe", "james_stein", "m_estimate", "target", "catboost", "leave_one_out", "quantile", "count_target"]
)
def test_plugins_are_cross_fitted(name):
    X, y = keys()
    encoder = TargetStatsEncoder(encoder=name, folds=3)
    before, after = encoder.fit_transform(X, y), encoder.fit_transform(X, np.append(1 - y[0], y[1:]))
    assert before[0] == after[0]
    assert np.isfinite(before).all()
    assert np.corrcoef(before.ravel(), y)[0, 1] > 0.2


def test_a_plugin_gives_new_rows_its_own_values():
    (X, y), (new, _) = keys(), keys(levels=50, seed=1)
    np.testing.assert_allclose(
        TargetStatsEncoder(encoder="woe").fit(X, y).transform(new),
        category_encoders.WOEEncoder().fit(X, y).transform(new),
    )
    with pytest.raises(CatleafError, match="cannot use sample weights"):
        TargetStatsEncoder(encoder="woe").fit(X, y, np.full(len(y), 2))


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
def test_flipping_every_held_out_label_changes_nothing(method):
    frame = churn(900)
    settings = settings_for({"target": "Churn", "groups": ["store"]}, encode={"method": method})
    model, _, encoding, held = fitted(frame, settings)
    frame.loc[held.records, "Churn"] = np.where(held.y, "No", "Yes")
    other, _, other_encoding, other_held = fitted(frame, settings)
    assert (other_held.y == 1 - held.y).all()
    np.testing.assert_array_equal(encoding.training.matrix, other_encoding.training.matrix)
    np.testing.assert_array_equal(model.encoder.transform(held.rows), other.encoder.transform(other_held.rows))
    np.testing.assert_array_equal(model.predictions(held.rows), other.predictions(other_held.rows))
