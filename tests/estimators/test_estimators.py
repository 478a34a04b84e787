import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from catleaf import (
    CatLeafClassifier,
    CatleafError,
    CatLeafRegressor,
    CatleafWarning,
    GroupLinker,
    HistoryEncoder,
    LeafEncoder,
    LeafLogisticClassifier,
    TargetStatsEncoder,
)
from tests.helpers import churn_xy

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
TRANSFORMERS = [LeafEncoder(5, sparse_output=False), TargetStatsEncoder(counts=True), GroupLinker()]
HISTORY = HistoryEncoder("x0", "x1", label_delay=0.01)
MODELS = [
    CatLeafClassifier(effort=1, strict_columns=True),
    CatLeafRegressor(effort=1, strict_columns=True),
    LeafLogisticClassifier(20),
]


class HistoryOfTheFirstColumns(HistoryEncoder):
    """For the checks that fit one estimator on arrays and on frames, whose columns have other names."""

    def _fit(self, X, y):
        self.time, self.entity = list(getattr(X, "columns", ["x0", "x1"]))[:2]
        return super()._fit(X, y)


def expected_failures(estimator):
    names = ["check_transformer_general", "check_transformer_data_not_an_array"]
    if isinstance(estimator, HistoryEncoder):
        return dict.fromkeys(names, "transform is for later rows") | {"check_fit2d_1feature": "it takes two columns"}
    return dict.fromkeys(names, "fit_transform is cross-fitted") if isinstance(estimator, TargetStatsEncoder) else {}


@estimator_checks.parametrize_with_checks(
    [*MODELS, LeafEncoder(5), *TRANSFORMERS[1:], HISTORY], expected_failed_checks=expected_failures
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [*MODELS, *TRANSFORMERS, HistoryEncoder("col_0", "col_1", 0.01)], ids=type)
def test_column_name_check(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", [*TRANSFORMERS, HistoryOfTheFirstColumns(label_delay=0.01)], ids=type)
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_feature_name_and_output_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


CONTAINERS = {
    "object": lambda X: X.astype(object),
    "string": lambda X: X.convert_dtypes(),
    "category": lambda X: X.astype({"plan": "category", "store": "category"}),
    "arrow types": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "dates": lambda X: X.assign(joined=pd.to_datetime(X.joined)),
    "shuffled index": lambda X: X.set_axis(X.index[::-1]),
    "polars": pl.from_pandas,
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "numpy": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "estimator", [CatLeafClassifier("loo", model="tree", split="random"), TargetStatsEncoder()], ids=type
)
def test_every_container_gives_the_same_result(estimator, container):
    def result(X, new):
        fit = clone(estimator).fit(X, y)
        return fit.transform(new) if hasattr(fit, "transform") else fit.predict_proba(new)

    (X, y), (new, _) = churn_xy(300), churn_xy(50, seed=1)
    np.testing.assert_array_equal(result(*map(CONTAINERS[container], (X, new))), result(X, new))


def test_pipelines_searches_and_cross_validation():
    X, y = churn_xy(900)
    for encoder in (TargetStatsEncoder(["plan", "store"]), LeafEncoder(20)):
        assert (
            cross_val_score(make_pipeline(encoder, LogisticRegression()), X, y, cv=3, scoring="roc_auc").mean() > 0.65
        )
    search = GridSearchCV(
        CatLeafClassifier("none"), {"n_estimators": np.array([1, 60])}, cv=2, scoring="neg_log_loss"
    ).fit(X, y)
    assert search.best_params_ == {"n_estimators": 60}


@pytest.mark.parametrize(
    "estimator", [CatLeafClassifier(), CatLeafClassifier("loo"), LeafLogisticClassifier()], ids=repr
)
def test_weights_decide_between_contradicting_rows(estimator):
    x = np.tile(np.arange(300) % 2, 2)
    y = np.where(np.arange(600) < 300, x, 1 - x)
    fit = clone(estimator).fit(x[:, None], y, sample_weight=np.repeat([4, 1], 300))
    assert fit.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.2, 0.8], abs=0.06)


def test_columns_match_by_name_and_a_row_scores_the_same_alone():
    (X, y), (new, _) = churn_xy(600), churn_xy(20, seed=1)
    model = CatLeafClassifier(groups=["store"]).fit(X, y)
    together = model.predict_proba(new)
    np.testing.assert_array_equal(
        model.predict_proba(new.iloc[:, ::-1].assign(extra=1).rename(columns=str.upper)), together
    )
    np.testing.assert_array_equal(np.vstack([model.predict_proba(new[at : at + 1]) for at in range(20)]), together)
    assert model.predict_proba(new[:0]).shape == (0, 2)
    with pytest.raises(CatleafError, match="lacks the column 'plan'"):
        model.predict(new.drop(columns="plan"))
    with pytest.raises(CatleafError, match="row 3, column 'months': 'ten' is not a number"):
        model.predict(new.assign(months=[1, 2, "ten", *range(17)]))


def test_keys_match_across_types():
    encoder = TargetStatsEncoder(smoothing=0).fit(pd.DataFrame({"k": [1, 2, 2, 2]}), [1, 0, 0, 0])
    for later in ([1.0, 2.0, np.nan], ["1.0", "2", "01"], pd.array([1, 2, None], "Int8")):
        assert encoder.transform(pd.DataFrame({"k": later})).ravel().tolist() == [1, 0, 0.25]


def test_the_positive_label_need_not_sort_last():
    X, y = churn_xy(600)
    model = CatLeafClassifier("leaf", threshold="f1", n_estimators=20, C=0.1).fit(
        X, y.map({"Yes": "gone", "No": "stayed"})
    )
    assert model.classes_.tolist() == ["gone", "stayed"]
    assert 0.1 < model.threshold_ < 0.45
    np.testing.assert_array_equal(model.predict(X) == "gone", model.predict_proba(X)[:, 0] > model.threshold_)
    np.testing.assert_allclose(1 / (1 + np.exp(-model.explain(X).sum(axis=1))), model.predict_proba(X)[:, 0], atol=1e-5)


def test_another_spelling_of_a_category_is_matched_or_reported():
    X, y = churn_xy(600)
    X = X.assign(paid=y == "Yes", rate=X.months % 5 / 10, joined=pd.to_datetime(X.joined).dt.tz_localize("Asia/Tokyo"))
    model = CatLeafClassifier("none", model="logistic", categorical=["rate"]).fit(X, y)
    same = X.astype({"paid": int, "rate": np.float32}).assign(joined=X.joined.dt.tz_localize(None))
    np.testing.assert_array_equal(model.predict_proba(same), model.predict_proba(X))
    with pytest.warns(CatleafWarning, match="column 'store'.*though training had '0"):
        model.predict(X.astype({"store": int}))
    with pytest.warns(CatleafWarning, match="column 'plan': most values"):
        model.predict(X.assign(plan="plan " + X.plan))


def test_weights_that_sum_to_one_still_learn():
    X, y = churn_xy(256)
    plain, shares = (LeafLogisticClassifier(10).fit(X, y, weight) for weight in (None, np.full(256, 1 / 256)))
    np.testing.assert_array_equal(shares.predict_proba(X), plain.predict_proba(X))


def test_labels_of_mixed_types_are_refused():
    with pytest.raises(CatleafError, match="both text or both numbers"):
        CatLeafClassifier().fit([[1], [2]], np.array([1, "no"], object))


def test_fitting_leaves_no_thread_behind():
    X, y = churn_xy(200)
    counts = [CatLeafClassifier("none", n_estimators=2).fit(X, y) and threading.active_count() for _ in range(3)]
    assert counts[2] <= counts[0]


def test_a_warning_points_to_the_users_own_line():
    with pytest.warns(CatleafWarning, match="chooses C itself") as said:
        CatLeafClassifier(C=1, effort=1).fit(*churn_xy(40))
    assert {warning.filename for warning in said if warning.category is CatleafWarning} == {__file__}
