"""What split.by=auto finds by measuring, in tables whose names say nothing."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatLeafClassifier
from catleaf.core.settings.durations import DAY
from catleaf.model.prepare import prepare
from catleaf.prepare.periods import as_times
from catleaf.tables.frames import as_table
from tests.helpers import settings_for

ROWS = 2400


def prepared(table, data=None, by="auto", **sections):
    return prepare(as_table(table), settings_for(data, split={"by": by}, **sections), split=True)


def drawn(random, score):
    return (random.rand(len(score)) < 1 / (1 + np.exp(-score))).astype(int)


def moody_log(seed=0):
    """Shuffled rows of three years, in which every month has a rate of its own. Returns the table and its days."""
    random = np.random.RandomState(seed)
    day, x = random.randint(1080, size=ROWS), random.randn(ROWS)
    table = pd.DataFrame({"x": x, "y": drawn(random, 0.6 * x + 1.2 * random.randn(36)[day // 30])})
    return table, pd.Series(pd.Timestamp("2020-01-06") + pd.to_timedelta(day, "D"))


def spelt(pattern, locale):
    return lambda day: {"c": [format_date(date, pattern, locale) for date in day]}


FORMS = {
    "serial days": lambda day: {"c": (day - pd.Timestamp("1899-12-30")).dt.days},
    "serial days with the hour": lambda day: {"c": (day - pd.Timestamp("1899-12-30")).dt.days + day.index % 24 / 24},
    "a fifth blank": lambda day: {"c": day.where(day.index % 5 > 0)},
    "weeks": lambda day: {"c": day.dt.strftime("%G-W%V")},
    "German weeks": lambda day: {"c": day.dt.strftime("KW %V/%G")},
    "quarters": lambda day: {"c": day.dt.to_period("Q").astype(str)},
    "a year and a month in one number": lambda day: {"c": 100 * day.dt.year + day.dt.month},
    "seconds": lambda day: {"c": day.astype("datetime64[s]").astype(int) + day.index},
    "digits with the day first": lambda day: {"c": day.dt.strftime("%d%m%Y")},
    "a number with the month first": lambda day: {"c": day.dt.strftime("%m%d%Y").astype(int)},
    "French": spelt("d MMM y", "fr"),
    "Polish": spelt("d MMMM y", "pl"),
    "Portuguese": spelt("d 'de' MMMM 'de' y", "pt"),
    "Russian months": spelt("LLLL y", "ru"),
    "Turkish with a short year": spelt("dd-MMM-yy", "tr"),
    "Japanese": spelt("y年M月d日", "ja"),
    "parts": lambda day: {"Tag": day.dt.day, "Monat": day.dt.month, "Jahr": day.dt.year},
    "a year and a month": lambda day: {"vuosi": day.dt.year, "kuukausi": day.dt.month},
    "a year and a month's name": lambda day: {"anno": day.dt.year, **spelt("MMMM", "it")(day)},
    "a year and a week": lambda day: {"a": day.dt.isocalendar().year, "b": day.dt.isocalendar().week},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_time_in_any_form_is_validated_forward(form):
    table, day = moody_log()
    columns = pd.DataFrame(FORMS[form](day))
    preparation, training, held_out = prepared(table.join(columns))
    assert preparation.validation.by == "time"
    dated = day.where(columns.notna().all(axis=1))
    assert dated[training.records].max() <= dated[held_out.records].min()


def test_a_named_time_that_ends_in_its_year_is_in_the_calendars_order():
    table, day = moody_log()
    _, training, held_out = prepared(table.assign(c=day.dt.strftime("%d%m%Y").astype(int)), {"time": "c"})
    assert day[training.records].max() <= day[held_out.records].min()


@pytest.mark.parametrize("seed", range(3))
def test_a_time_is_found_where_only_each_shops_rate_moves(seed):
    random = np.random.RandomState(seed)
    day, shop = random.randint(360, size=ROWS), random.randint(12, size=ROWS)
    y = drawn(random, 1.2 * random.randn(12, 9)[shop, day // 40])
    assert prepared(pd.DataFrame({"a": day + 44_000, "b": [f"s{at}" for at in shop], "y": y}))[0].data.time == "a"


def test_a_number_that_the_file_follows_is_the_time_if_outcomes_wander_along_it():
    table, day = moody_log()
    table = table.assign(c=(day - day.min()).dt.days).sort_values("c")
    assert prepared(table)[0].data.time == "c"
    rising = drawn(np.random.RandomState(0), table.c / 200 - 3)
    assert prepared(table.assign(y=rising))[0].validation.by == "random"


@given(st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2040").date()), st.sampled_from(["es", "de", "fi", "el"]))
def test_a_month_is_read_in_the_language_of_the_whole_column(date, locale):
    dates = [date, *pd.date_range("2020", periods=12, freq="MS").date]
    read = as_times(pa.array([format_date(each, "d MMMM y", locale) for each in dates]))
    assert [moment.date() for moment in read.to_pylist()] == dates


BORN = {
    "adults": lambda random: random.uniform(-30, 30, ROWS),
    "young adults": lambda random: random.uniform(20, 35, ROWS),
    "pupils": lambda random: random.normal(42, 2, ROWS),
}


@pytest.mark.parametrize("who", BORN)
def test_a_birth_date_with_a_steady_effect_stays_a_feature(who):
    years = BORN[who](random := np.random.RandomState(0))
    born = pd.Timestamp("1970") + pd.to_timedelta((365 * years).round(), "D")
    table = pd.DataFrame({"c": born, "y": drawn(random, 1.5 * (years - years.mean()) / years.std())})
    assert prepared(table)[0].validation.by == "random"


def test_the_birth_dates_of_pupils_who_recur_are_no_time():
    random = np.random.RandomState(0)
    who, born = random.randint(100, size=ROWS), pd.Timestamp("2012") + pd.to_timedelta(random.normal(0, 700, 100), "D")
    table = pd.DataFrame({"a": who, "b": born.normalize()[who], "y": drawn(random, 1.5 * random.randn(100)[who])})
    assert prepared(table)[0].validation.by == "mixed"


@pytest.mark.parametrize("middle", [40_000, 1.6e9])
def test_an_amount_as_large_as_a_date_is_no_time(middle):
    score = (random := np.random.RandomState(0)).randn(ROWS)
    table = pd.DataFrame({"c": (middle * (1 + score / 20)).round(), "y": drawn(random, 1.5 * score)})
    assert prepared(table)[0].validation.by == "random"


@pytest.mark.parametrize(
    "named", [lambda who: 7 * who + 1000, lambda who: who + 44_000, lambda who: [f"K-{number}" for number in who]]
)
def test_an_entity_is_found_by_its_outcomes(named):
    random = np.random.RandomState(0)
    who, x = random.randint(90, size=ROWS), random.randn(ROWS)
    table = pd.DataFrame({"c": named(who), "x": x, "age": random.randint(18, 80, ROWS)})
    alike = prepared(table.assign(y=drawn(random, x + 1.5 * random.randn(90)[who])))[0]
    assert (alike.validation.by, alike.data.entity) == ("mixed", ["c"])
    assert prepared(table.assign(y=drawn(random, x + table.age / 15 - 3)))[0].validation.by == "random"


def snapshots(ahead, months=36, seed=0):
    """Each customer in each month, with whether an event came in the `ahead` months after it."""
    random = np.random.RandomState(seed)
    events = random.rand(120, months + ahead) < 0.3 / ahead
    y = np.lib.stride_tricks.sliding_window_view(events, ahead, axis=1)[:, :months].any(axis=2)
    month = np.tile(pd.date_range("2021", periods=months, freq="MS"), 120)
    return pd.DataFrame({"a": np.repeat(np.arange(120), months), "b": month, "x": random.rand(y.size), "y": y.ravel()})


@pytest.mark.parametrize("ahead", [3, 6])
def test_outcomes_that_overlap_get_a_gap_as_long_as_they_do(ahead):
    preparation, training, held_out = prepared(table := snapshots(ahead))
    months = (table.b[held_out.records].min() - table.b[training.records].max()).days / 30.4
    assert round(months) in (ahead, ahead + 1)
    assert "overlap" in preparation.validation.reason


def test_outcomes_that_overlap_for_most_of_the_log_hold_out_whole_entities():
    _, training, held_out = prepared(table := snapshots(12, months=12))
    assert not set(table.a[training.records]) & set(table.a[held_out.records])


def test_there_is_no_gap_without_an_overlap_or_with_one_allowed():
    for preparation, _, _ in (prepared(snapshots(1)), prepared(snapshots(6), audit={"allow": ["delay"]})):
        assert (preparation.validation.by, preparation.validation.gap) == ("time", 0)


def orders(seed=0):
    """Orders up to the day of the extract, labelled by whether the file has no other within 28 days."""
    random = np.random.RandomState(seed)
    table = pd.DataFrame({"customer": random.randint(150, size=4000), "day": np.sort(random.uniform(0, 365, 4000))})
    wait = table.groupby("customer").day.shift(-1) - table.day
    table = table.assign(day=pd.Timestamp("2024") + pd.to_timedelta(table.day, "D"), x=random.rand(4000))
    return table.assign(y=~(wait <= 28))


DELAYED = {"time": "day", "entity": ["customer"], "label_delay": "28d"}


def test_unripe_outcomes_are_left_out_but_their_rows_have_happened():
    table = orders()
    ripe = table.day <= table.day.max() - pd.Timedelta(days=28)
    preparation, _, held_out = prepared(table, DELAYED)
    assert preparation.validation.unripe == (~ripe).sum()
    assert ripe[held_out.records].all()
    recent = preparation.history.recent
    assert np.isnan(recent.outcome).sum() == (~ripe).sum()
    assert recent.time.max() - preparation.history.until >= 28 * DAY
    assert prepared(table[ripe], DELAYED)[0].validation.unripe == 0
    assert prepared(table, DELAYED, audit={"allow": ["delay"]})[0].validation.unripe == 0


def test_a_model_fitted_on_unripe_labels_predicts_the_real_rate():
    table = orders()
    real = table.y[table.day < "2024-12"].mean()
    X, y = table.drop(columns="y"), table.y
    tomorrow = X.tail(60).assign(day=X.day.max() + pd.Timedelta(hours=12))
    assert 0.6 < CatLeafClassifier(effort=1, **DELAYED).fit(X, y).predict_proba(tomorrow)[:, 1].mean() / real < 1.4
