"""The estimators with related tables, and with labels from their events."""

import pickle
import zipfile
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from catleaf import CatLeafClassifier, CatleafError, CatLeafRegressor, CatleafWarning, load, make_labels, save
from tests.shops import CHURN, START, on_postgres, shop, write_tables

pytestmark = pytest.mark.xdist_group("related estimators")
RULE = {"events": "orders", "entity": "customer_id", "outcome": "none", "horizon": "30d"}
QUICK = {"method": "leaf", "n_estimators": 15, "C": 0.1}
TABLES = shop()
LABELS = make_labels(TABLES, **RULE)
X, Y = LABELS.drop(columns="y"), LABELS.y


def until(day):
    orders = TABLES["orders"][TABLES["orders"].ordered_at < day]
    return TABLES | {"orders": orders, "lines": TABLES["lines"][TABLES["lines"].order_id.isin(orders.order_id)]}


def printed(estimator):
    return [show(one) for one in (estimator, make_pipeline(estimator)) for show in (repr, estimator_html_repr)]


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.fixture(scope="module")
def churn():
    return CatLeafClassifier(**QUICK, related=TABLES, **RULE).fit()


def test_the_labels_and_the_predictions_are_those_of_the_command_line(churn, cli, tmp_path):
    write_tables(tmp_path / "shop", TABLES)
    (tmp_path / "quick.yaml").write_text("{gb: {n_estimators: 15}, train: {C: 0.1}, encode: {method: leaf}}")
    cli("labels", "--related", "shop", *CHURN, "-o", "labels.csv")
    pd.testing.assert_frame_equal(pd.read_csv("labels.csv", parse_dates=["cutoff"]), LABELS, check_dtype=False)
    cli("fit", "--related", "shop", *CHURN, "--config", "quick.yaml", "--no-validate", "-o", "model")
    for at in (None, "2024-03-01"):
        cli(
            "predict", "model", "--related", "shop", "--on-drift", "ignore", "-o", "a.parquet", *["--at", at] * bool(at)
        )
        expected = pd.read_parquet("a.parquet").astype({"y": int})
        pd.testing.assert_frame_equal(churn.predict_active(at and pd.Timestamp(at)), expected, check_dtype=False)
    loaded = load("model", related="shop")
    assert sorted(loaded.feature_names_in_) == ["customer_id", "cutoff"]
    np.testing.assert_array_equal(loaded.predict_proba(X), churn.predict_proba(X))


def test_every_way_to_score_agrees_and_rows_with_no_time_are_as_of_the_end(churn):
    today = churn.predict_active()
    assert today.cutoff.unique().tolist() == [TABLES["orders"].ordered_at.max() + pd.Timedelta(seconds=1)]
    np.testing.assert_array_equal(churn.predict_proba(today[["customer_id"]])[:, 1], today.probability)
    np.testing.assert_array_equal(churn.predict(today), today.y)
    shares = churn.explain(today[:5])
    np.testing.assert_allclose(1 / (1 + np.exp(-shares.sum(axis=1))), today.probability[:5], atol=1e-5)
    assert not churn.drift(X).broken

    first, second, earlier = today.customer_id[0], today.customer_id[1], X.iloc[0].to_dict()
    answers = churn.predict_records([{"customer_id": first}, {"Customer ID": second, "cutoff": None}, earlier])
    assert [answer["probability"] for answer in answers] == [*today.probability[:2], churn.predict_proba(X[:1])[0, 1]]
    assert (answers[1]["customer_id"], answers[1]["cutoff"]) == (second, today.cutoff[0].isoformat())
    assert churn.predict_records([earlier], reasons=1)[0]["explanation"]["reason_1"] in shares
    assert churn.predict_records([]) == []


def test_tables_are_read_once_and_others_serve_one_call_or_all_later_ones(churn, tmp_path):
    save(churn, tmp_path / "model")
    with pytest.raises(CatleafError, match=r"related tables .*'orders'.* Give them as related"):
        load(tmp_path / "model").predict(X)
    folder = write_tables(tmp_path / "shop", until("2024-03-01"))
    model = load(tmp_path / "model", related=folder)
    (folder / "orders.csv").unlink()
    earlier, today = model.predict_active(), churn.predict_active()
    assert earlier.cutoff[0] < pd.Timestamp("2024-03-01")
    pd.testing.assert_frame_equal(model.predict_active(related=TABLES), today)
    [answer] = model.predict_records([{"customer_id": today.customer_id[0]}], related=TABLES)
    assert answer["probability"] == today.probability[0]
    pd.testing.assert_frame_equal(model.predict_active(), earlier)
    pd.testing.assert_frame_equal(model.set_params(related=TABLES).predict_active(), today)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).predict_active(), today)  # noqa: S301


def test_a_search_shares_the_frames_and_takes_rows_of_the_labels(churn):
    assert clone(churn).related["orders"] is TABLES["orders"]
    search = GridSearchCV(churn, {"n_estimators": [5]}, scoring="roc_auc", cv=TimeSeriesSplit(2), refit=False)
    assert search.fit(X, Y.to_numpy()).best_score_ > 0.55
    with pytest.raises(CatleafError, match="X has the labels' column 'y'"):
        clone(churn).fit(LABELS, Y)


def test_a_number_from_events_and_declared_tables():
    orders = TABLES["orders"].assign(customer_id=TABLES["orders"].customer_id.str[1:].astype(int))
    arguments = RULE | {"outcome": "sum:amount", "related": {"orders": orders, "other": orders}}
    with pytest.raises(CatleafError, match="Use CatLeafRegressor"):
        CatLeafClassifier(**arguments).fit()
    model = CatLeafRegressor(**QUICK, **arguments, tables={"orders": {"time": "ordered_at"}}).fit()
    assert [layout.name for layout in model._model.preparation.related.layouts] == ["orders"]
    today = model.predict_active(interval=0.8)
    assert today.customer_id.isin(orders.customer_id).all()
    np.testing.assert_array_equal(model.predict_interval(today, 0.8), today[["y_low", "y_high"]])


def test_classes_of_ones_own_with_a_column_of_their_own():
    counts = make_labels(TABLES, **RULE | {"outcome": "count"})
    rows = counts.rename(columns={"cutoff": "day"}).assign(noise=np.random.RandomState(0).rand(len(counts)))
    y = rows.pop("y").clip(0, 2).map({0: "idle", 1: "once", 2: "often"})
    roles = {"time": "day", "entity": "customer_id", "label_delay": "30d"}
    model = CatLeafClassifier(**QUICK, related=TABLES, **roles).fit(rows, y)
    latest = rows[-3:].assign(day=pd.Timestamp("2024-06-23"))
    assert any(" in orders" in name for name in model.explain(latest))
    answers = pd.DataFrame(model.predict_records(latest.to_dict("records")))
    np.testing.assert_array_equal(
        answers[[f"probability_{name}" for name in model.classes_]], model.predict_proba(latest)
    )


def test_partial_fit_learns_only_from_rows_whose_past_the_tables_hold():
    model = CatLeafClassifier(**QUICK, related=until("2024-02-01"), **RULE).fit()
    late, before = X.cutoff > "2024-03-01", model.predict_proba(X[:50])
    with pytest.raises(CatleafError, match="no column 'cutoff'"):
        model.partial_fit(X[late][["customer_id"]], Y[late], related=TABLES)
    with pytest.warns(CatleafWarning, match="learns nothing from X. orders ends on 2024-01-31"):
        model.partial_fit(X[late], Y[late])
    np.testing.assert_array_equal(model.predict_proba(X[:50]), before)
    model.partial_fit(X[late], Y[late], related=TABLES, force=True)
    assert (model.predict_proba(X[:50]) != before).any()
    assert model.predict_active().cutoff[0] < pd.Timestamp("2024-02-01")


def test_no_row_is_shown_or_saved(churn, tmp_path):
    assert f"'orders': <{len(TABLES['orders']):,} rows>" in repr(churn)
    assert not any("signup_date" in text for text in printed(churn))
    save(churn, tmp_path / "model")
    assert TABLES["orders"].amount[:4].to_numpy().tobytes() not in unpacked(tmp_path / "model")
    assert load(tmp_path / "model")._model.preparation.related.database is None


def test_a_password_opens_the_server_and_is_neither_shown_nor_saved(postgres, tmp_path):
    url = on_postgres(postgres, TABLES["orders"])
    model = CatLeafClassifier(**QUICK, **RULE, tables={"orders": {"from": url, "time": "ordered_at"}}).fit()
    save(model, tmp_path / "model")
    assert postgres.password.encode() not in unpacked(tmp_path / "model")
    loaded = load(tmp_path / "model", related=url)
    np.testing.assert_array_equal(loaded.predict_proba(X), deepcopy(model).predict_proba(X))
    others = [{"related": ["a", url]}, {"related": {"t": url, **TABLES}}, {"config": {"related": url}}]
    for estimator in [model, loaded, *(CatLeafClassifier().set_params(**arguments) for arguments in others)]:
        assert not any(postgres.password in text for text in printed(clone(estimator)))
    assert clone(loaded).related == url


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "no X"), (RULE, "are a related table"), (RULE | {"related": TABLES["orders"]}, "data frame with no name")],
)
def test_what_is_missing_is_named(arguments, message):
    with pytest.raises(CatleafError, match=message):
        CatLeafClassifier(**arguments).fit()


def test_rows_that_are_dated_by_their_year_are_scored_for_the_next():
    def year(times):
        return 1990 + (times - START).dt.days // 30

    orders = TABLES["orders"].assign(year=year(TABLES["orders"].ordered_at)).drop(columns="ordered_at")
    rows = X.assign(year=year(X.cutoff)).drop(columns="cutoff")
    model = CatLeafClassifier(**QUICK, related={"orders": orders}, time="year", entity="customer_id").fit(rows, Y)
    today = model.predict_active()
    assert set(today.year) == {orders.year.max() + 1}
    np.testing.assert_array_equal(model.predict_proba(today[["customer_id"]])[:, 1], today.probability)
    assert model.predict_records([{"customer_id": today.customer_id[0]}])[0]["probability"] == today.probability[0]
