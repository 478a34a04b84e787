"""split.by=auto: what it finds, what it must not take for a time or an entity, and that its figures hold."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatLeafClassifier, CatleafError, CatleafWarning, TargetStatsEncoder, load
from catleaf.features.encoding import encode
from catleaf.model.prepare import prepare
from catleaf.prepare.calendar import as_dates
from catleaf.tables.frames import as_table
from catleaf.validation.split import folds
from tests.helpers import churn, payments, settings_for

ROWS = 400
RANDOM = np.random.RandomState(0)
WHEN = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(RANDOM.randint(500 * 86400, size=ROWS), "s"))
DAY, SECONDS = WHEN.dt.normalize(), WHEN.astype("datetime64[s]").astype(int)
PLAIN = pd.DataFrame({"x": RANDOM.rand(ROWS), "y": RANDOM.randint(2, size=ROWS)})


def prepared(table, data=None, by="auto", **sections):
    return prepare(as_table(table), settings_for(data, split={"by": by}, **sections), split=True)


@pytest.mark.parametrize(
    "columns",
    [
        {"Timestamp": WHEN},
        {"OrderDate": DAY.dt.strftime("%d %b %Y")},
        {"Bestelldatum": DAY},
        {"issue_d": DAY.dt.strftime("%b-%Y")},
        {"ts": SECONDS},
        {"created_at": SECONDS * 1000},
        {"date": DAY.dt.strftime("%Y%m%d").astype(int)},
        {"month": DAY.dt.strftime("%Y-%m")},
        {"Year": DAY.dt.year, "Month": DAY.dt.month_name(), "Day": DAY.dt.day},
        {"sale_yr": DAY.dt.year, "sale_month": DAY.dt.month, "birth_year": 1950 + DAY.dt.day},
        {"date_of_birth": DAY[::-1].to_numpy() - pd.Timedelta(days=9000), "visit": DAY},
        {"ScheduledDay": WHEN - pd.to_timedelta(RANDOM.exponential(30, ROWS), "D"), "AppointmentDay": DAY},
        {"trip_start_time": WHEN, "trip_end_time": WHEN[::-1].to_numpy()},
    ],
    ids=lambda columns: ",".join(columns),
)
@pytest.mark.parametrize("dropped", [False, True])
def test_a_time_is_found_in_a_shuffled_file(columns, dropped):
    preparation, training, held_out = prepared(PLAIN.assign(**columns), {"drop": list(columns) * dropped})
    assert preparation.validation.by == "time"
    assert DAY[training.records].max() <= DAY[held_out.records].min()
    assert not dropped or preparation.preparer.schema.names == ["x"]


@pytest.mark.parametrize("column", [{"step": np.arange(ROWS) // 9}, {"c7": np.sort(SECONDS)}, {"交易日期": DAY}])
def test_a_time_is_found_though_its_name_says_nothing(column):
    assert prepared(PLAIN.assign(**column))[0].validation.by == "time"


@pytest.mark.parametrize(
    "column",
    [
        *({name: DAY.sort_values().to_numpy()} for name in ("DOB", "contract_start", "SignupDate", "Dt_Customer")),
        {"last_login": WHEN},
        {"x_date": DAY - pd.to_timedelta(RANDOM.randint(20_000, size=ROWS), "D")},
        {"refund_date": DAY.where(PLAIN.x < 0.5)},
        {"phone": SECONDS},
        {"wait_time": DAY.dt.day},
        {"dep_time": np.arange(ROWS) % 200},
        {"month": DAY.dt.month, "day": DAY.dt.day},
        {"customer_age": DAY.dt.day, "store_id": DAY.dt.day_of_year},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_other_tables_are_split_as_they_always_were(column):
    (found, training, _), (_, usual, _) = (prepared(PLAIN.assign(**column), by=by) for by in ("auto", "random"))
    assert (found.validation.by, training.records.tolist()) == ("random", usual.records.tolist())
    assert training.rows.features == usual.rows.features


def test_a_date_that_sorts_the_outcomes_is_named_and_not_used():
    with pytest.warns(CatleafWarning, match="'bill_date'.* one outcome only"):
        assert prepared(PLAIN.assign(bill_date=DAY, y=DAY.median() > DAY))[0].validation.by == "random"


@given(st.datetimes(pd.Timestamp("1980"), pd.Timestamp("2100")), st.sampled_from([1, 10**3, 10**6]))
def test_numbers_become_the_dates_that_they_spell(moment, scale):
    moment, day = moment.replace(microsecond=0), pd.Timestamp(moment.date())

    def read(*numbers):
        return as_dates([pa.array([float(number)]) for number in numbers])[0].as_py()

    assert read(int(pd.Timestamp(moment).timestamp()) * scale) == moment
    assert read(day.strftime("%Y%m%d")) == read(day.year, day.month, day.day) == day
    assert read(day.year, 2, 30) is read(day.year, 13) is read(7) is None


def panel(customers, own_share, seed=0):
    """Six rows for each customer, of which `own_share` have the customer's own outcome, which nothing foretells."""
    random = np.random.RandomState(seed)
    who = np.repeat(np.arange(customers), 6)
    lasting, sizes = random.randint(2, size=customers)[who], random.randn(customers, 3)[who]
    y = np.where(random.rand(len(who)) < own_share, lasting, random.randint(2, size=len(who)))
    return pd.DataFrame(sizes, columns=["a", "b", "c"]).assign(customer=who, use=random.rand(len(who)).round(2), y=y)


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        (lambda table: table, ["--id", "customer"]),
        (lambda table: table, ["--drop", "customer"]),
        (lambda table: table.drop(columns="customer"), []),
        (
            lambda table: table.assign(month=np.tile(pd.date_range("2024", periods=6, freq="MS"), 150)),
            ["--id", "customer"],
        ),
    ],
)
def test_a_panel_is_judged_on_new_customers(cli, change, flags):
    change(panel(150, 1)).to_csv("panel.csv", index=False)
    said = cli("fit", "panel.csv", "--target", "y", "--method", "none", "--json", "-o", "model", *flags)
    assert json.loads(said.out)["auc"] < 0.62
    assert "validating on rows with a new" in said.err or "held out together" in said.err


def test_a_named_split_stands_but_a_repeating_id_is_named(cli):
    panel(150, 1).to_csv("panel.csv", index=False)
    said = cli(
        "fit", "panel.csv", "--target", "y", "--id", "customer", "--method", "none", "--split", "random", "-o", "m"
    )
    assert "'customer' has 150 values in 900 rows" in said.err
    assert float(said.out.partition("AUC")[2].split()[0]) > 0.9


def test_where_the_table_cannot_tell_both_figures_are_given_and_the_model_is_the_usual_one(cli):
    (table := panel(200, 0.7)).to_csv("panel.csv", index=False)
    fit = ["fit", "panel.csv", "--target", "y", "--effort", 1]
    said = cli(*fit, "-o", "both", "--report", "report.html").err
    new, known = (line for line in said.splitlines() if line.startswith("validated:"))
    assert new.endswith(" rows with a new 'customer'")
    assert known.endswith(" rows with a known 'customer'")
    assert float(new.split()[2]) < 0.62 < 0.75 < float(known.split()[2])
    cli(*fit, "-o", "random", "--split", "random", "--no-validate")
    np.testing.assert_allclose(*(load(name).predict_proba(table) for name in ("both", "random")), atol=2e-3)


def test_the_pipelines_held_out_rows_are_told_apart_and_a_group_split_follows_the_entity():
    table = panel(200, 0.7)
    _, training, held_out = prepared(table)
    assert (table.customer[held_out.records].isin(table.customer[training.records]) == held_out.rows.known).all()
    assert 0.4 < held_out.rows.known.mean() < 0.6
    _, training, held_out = prepared(table, {"entity": "customer", "drop": "customer"}, "group")
    assert not table.customer[held_out.records].isin(table.customer[training.records]).any()
    for fit, valid in folds(training, 3, 0):
        assert not set(training.rows.entities[fit]) & set(training.rows.entities[valid])
    with pytest.raises(CatleafError, match="nothing was found to recur"):
        prepared(PLAIN, by="group")


@pytest.mark.parametrize(("name", "data"), [("engine", {}), ("u", {"entity": "u"})])
def test_machines_that_all_fail_alike_are_still_entities(name, data):
    table = pd.DataFrame({name: np.arange(1200) // 40, "cycle": np.arange(1200) % 40})
    assert prepared(table.assign(y=table.cycle > 30), data)[0].validation.by == "group"


@pytest.mark.parametrize(
    "running", [lambda y: y.cumsum(), lambda y: y.expanding().mean(), lambda y: y.rolling(5, 1).mean()]
)
def test_a_running_figure_that_includes_the_rows_own_outcome_is_named(running):
    X = payments(1500).drop(columns="shop")
    made = X.groupby("card").fraud.transform(running)
    model, y = CatLeafClassifier("none", n_estimators=2, id="id", entity="card"), X.pop("fraud")
    with pytest.warns(CatleafWarning, match="How 'made' changes"):
        model.fit(X.assign(made=made), y)
    assert model.fit(X.assign(made=made.groupby(X.card).shift()), y).leaks_ == []


def test_later_months_are_no_misspelling():
    X = PLAIN.assign(month=DAY.dt.strftime("%Y-%m"))
    model = CatLeafClassifier("none", time="month", n_estimators=2).fit(X, X.pop("y"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict_proba(X.assign(month="2031-01"))


def appointments(rows, seed=0):
    """Each day has a mood of its own, which says nothing of tomorrow's. The wait does."""
    random = np.random.RandomState(seed)
    day, wait = np.sort(random.randint(50, size=rows)), random.exponential(20, rows).round()
    score = 1.5 * random.randn(50)[day] + (wait - 20) / 15
    date = pd.Timestamp("2024-03-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame(
        {
            "ticket_number": 3 * np.arange(rows) // 2,
            "batch": [f"b{number}" for number in day],
            "booked": date - pd.to_timedelta(wait, "D"),
            "appointment_date": date,
            "y": (random.rand(rows) < 1 / (1 + np.exp(-score))).astype(int),
        }
    )


def test_on_a_log_no_date_is_a_key_and_the_days_between_dates_are_learnt():
    X = appointments(2500)
    model = CatLeafClassifier(effort=1).fit(X.drop(columns="y"), X.y)._model
    assert model.preparation.data.time == "appointment_date"
    names = " ".join(key.name for key in model.encoder.statistics.keys)
    assert [word for word in ("batch", "ticket", "since 1970", "month") if word in names] == []
    assert "days from booked to appointment_date" in [feature.name for feature in model.encoder.features]


def test_on_a_log_a_statistic_holds_only_earlier_periods(monkeypatch):
    # The changed labels below are a drift, which would otherwise bring a level or the date, and so other features.
    monkeypatch.setattr("catleaf.features.methods.proxies_help", lambda *_: True)
    encoding = {"method": "loo", "level": "none"}
    settings = settings_for({"target": "Churn", "time": "joined"}, split={"by": "auto"}, encode=encoding)
    _, examples, _ = prepare(as_table(churn(600)), settings)
    time = examples.rows.time
    matrix = encode(examples, settings, with_folds=False).training.matrix
    # The rows of the last tenth see nothing of one another, though most come after some of the others.
    changed = replace(examples, y=examples.y ^ (time > np.quantile(time, 0.91)))
    np.testing.assert_array_equal(encode(changed, settings, with_folds=False).training.matrix, matrix)
    changed = replace(examples, y=examples.y ^ (time > np.quantile(time, 0.5)))
    other = encode(changed, settings, with_folds=False).training.matrix
    np.testing.assert_array_equal(other[time <= np.median(time)], matrix[time <= np.median(time)])
    assert (other != matrix).any()


def test_the_encoder_follows_a_time_that_it_is_given():
    X, y = pd.DataFrame({"day": range(20), "shop": "a"}), [1] * 10 + [0] * 10
    assert TargetStatsEncoder(time="day", smoothing=0).fit_transform(X, y)[2:12].min() == 1
