"""Numbers, codes, dates and names in the spellings that real files have."""

import csv
import io
import unicodedata
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catleaf import CatleafError, CatleafWarning
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.frames import as_table
from catleaf.tables.text import TEXT
from catleaf.tables.types.dates import DateSpellings
from catleaf.tables.types.inference import ColumnType, infer_type
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::catleaf.CatleafWarning")


@pytest.fixture
def column(read):
    def column(cells, delimiter=",", **options):
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("row", "x"), *enumerate(cells)])
        return read(text.getvalue(), **options)["x"]

    return column


def table(cells, **options):
    return as_table(pa.table({"x": cells}), options=ReadOptions(**options))


def scored(training, later, **options):
    """`later` as a model reads it that was fitted on `training`, or has that type."""
    schema = Schema([training], None) if isinstance(training, ColumnType) else Schema.fit(table(training), ["x"])[0]
    return schema.convert(table(later, **options))["x"].to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "#DIV/0!", "#VALUE!", "#NAME?", "#¡REF!", "#wert!", "#NV", "####", "Err:502"], [1, *[None] * 8]),
        (["+ £9.50", "- £2", "£-3", "-£4", "£(5.25)", "(£6)", "£ -", "7"], [9.5, -2, -3, -4, -5.25, -6, 0, 7]),
        (["(5,50 €)", "3,00 €-", "– 2,5 EUR", "1.200,5€"], [-5.5, -3, -2.5, 1200.5]),
        (["194000,-", "1.200,-", "5,--", "kr 7,–", "-3,-", "2,50", "4-"], [194000, 1200, 5, 7, -3, 2.5, -4]),
        (["CHF 1'200.-", "CHF 8.–", "CHF 0.50"], [1200, 8, 0.5]),
        (["US$1", "$ (2)", "usd 3"], [1, -2, 3]),
        (["74 bhp", "103.5 BHP", "NA", "-2bhp", "1,200 bhp"], [74, 103.5, None, -2, 1200]),
        (["1 year", "2 years"], [1, 2]),
        (["74 bhp", "bhp", "null bhp"], [74, None, None]),
        (["1,200円", "300円"], [1200, 300]),
        (["#Н/Д", "#DELING.DOOR.0!", "#N/A Field Not Applicable", "#Error", "4"], [*[None] * 4, 4]),
        (["12 kg"] * 19 + ["0"], [12] * 19 + [0]),
        (["50 m²", "1 200 m²"], [50, 1200]),
        (["21.5°C", "-3°C"], [21.5, -3]),
        (["1 km/h", "25 km/h"], [1, 25]),
        (["900 sq. ft.", "1200 sq ft"], [900, 1200]),
        (["1e3", "1e4", "250"], [1000, 10000, 250]),
        (["1E+05", "2.5E3", "1E3"], [100000, 2500, 1000]),
        (["2.5", "2.50", "3.75"], [2.5, 2.5, 3.75]),
        (["3.1", "3.10", "3.05"], [3.1, 3.1, 3.05]),
        (["3.10", "3.20"], [3.1, 3.2]),
    ],
)
def test_numbers(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["3.1", "3.10", "3.9", "3.11"],
        ["1.2", "1.20", "2"],
        ["1E3", "2E5"],
        ["1E3", "1000", "17", "18", "19"],
        ["1234", "12e3", "5678"],
        ["12 kg", "5 lb"],
        ["12 kg", "500"],
        ["12", "12A", "14B"],
        ["3G", "4G"],
        ["4th", "5th"],
        ["007 AB", "008 AB"],
        ["$5 million", "$6 million"],
        ["#1", "#2"],
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_codes_and_mixed_units_stay_as_written(column, cells, delimiter):
    assert column(cells, delimiter) == cells


def test_what_may_be_misread_is_reported(column, read):
    with pytest.warns(CatleafWarning, match=r"line 4, column 'x'.*different units \('\$', '€'\)"):
        assert column(["$5", "$6", "€5"]) == ["$5", "$6", "€5"]
    with pytest.warns(CatleafWarning, match=r"different units \('kmpl', 'km/kg'\)"):
        column([*(f"{n} kmpl" for n in range(30)), "17 km/kg"])
    codes = ["250.01", "250.1", "250.10"] * 4
    with pytest.warns(CatleafWarning, match=r"250.1 and 250.10 are read as one number.*--categorical"):
        column(codes)
    assert read("\n".join(["icd9", *codes]))["icd9"] == codes


def test_a_model_holds_new_rows_to_its_unit():
    assert scored(["12 kg", "3 kg"], ["4 KG", "5"]) == [4, 5]
    assert scored(["1", "2"], ["$4", "5"]) == [4, 5]
    for training, later in (["12 kg"], ["4 lb"]), (["$12"], ["€4"]), (["12"], ["$4", "€4"]):
        with pytest.raises(CatleafError, match="is not in"):
            scored(training, later)


STAMPS = [
    "%d%b%Y:%H:%M:%S",
    "%d%b%y:%H:%M:%S.000",
    "%d-%b-%y %I.%M.%S.000000 %p",
    "%d-%b-%Y %I.%M.%S %p +01:00",
    "%Y-%m-%d-%H.%M.%S.000000",
    "[%d/%b/%Y:%H:%M:%S -0700]",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S +0000 %Y",
    "%a %b %d %H:%M:%S EST %Y",
    "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)",
    "%b %d %Y  %I:%M:%S:000%p",
    "%B %d, %Y at %I:%M:%S %p",
    "%b %d, %Y @ %H:%M:%S.000",
    "%Y%m%dT%H%M%SZ",
    "%Y-%b-%d %H:%M:%S",
    "%Y-%m-%d %H:%M:%S +0000 UTC",
    "%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]",
]
MOMENTS = st.datetimes(datetime(1995, 1, 1), datetime(2025, 1, 1)).map(lambda moment: moment.replace(microsecond=0))


@given(moment=MOMENTS, case=st.sampled_from([str, str.upper, str.lower]))
def test_timestamps_as_programs_write_them(moment, case):
    cells = [case(moment.strftime(form)) for form in STAMPS]
    assert scored(ColumnType("x", "date", ""), cells) == [moment] * len(STAMPS)


@pytest.mark.parametrize("form", STAMPS)
def test_timestamps_are_found_to_be_dates(column, form):
    moments = [datetime(2022, 1, 29, 15, 9, 59), datetime(2021, 10, 3, 0, 8, 5)]
    assert column([moment.strftime(form) for moment in moments]) == moments


STAND_INS = [
    "9999-12-31",
    "12/31/9999",
    "31DEC9999:23:59:59",
    "0000-00-00 00:00:00",
    "00.00.0000",
    "0001-01-01T00:00:00Z",
]


@pytest.mark.parametrize("stand_in", [*STAND_INS, "4712-12-31", "infinity", "1/0/1900"])
def test_stand_in_dates_are_missing(column, stand_in):
    assert column(["25/03/2024", stand_in, "01/02/2024"]) == [datetime(2024, 3, 25), None, datetime(2024, 2, 1)]
    assert scored(["2024-03-25"], [stand_in]) == [None]


def test_stored_placeholders_are_missing_too():
    assert scored([datetime(2024, 3, 25)], [datetime(9999, 12, 31), datetime.min, datetime(1500, 1, 2)]) == [
        None,
        None,
        datetime(1500, 1, 2),
    ]


def test_two_digit_years_are_not_put_in_the_future_in_silence(column, read):
    births = ["11/28/66", "06/23/93"]
    with pytest.raises(CatleafError, match=r"line 2.*'11/28/66' could be in this century or the last.*--last-year"):
        column(births)
    assert [day.year for day in column(births, last_year=2020)] == [1966, 1993]
    with pytest.warns(CatleafWarning, match="in the future.*--last-year"):
        assert column(births[:1])[0].year == 2066
    assert [day.year for day in column(["11/28/21", "06/23/93"])] == [2021, 1993]
    with pytest.raises(CatleafError, match="could be in this century or the last"):
        read(f"n,DOB\n1,11/28/{(datetime.now().year + 1) % 100}\n2,06/23/93\n")


def test_short_years_to_score_follow_the_training_years():
    training = ["1945-11-28", "1970-01-01", "1999-06-23"]
    assert [day.year for day in scored(training, ["28-Nov-46", "23-Jun-03"])] == [1946, 2003]


@given(moment=MOMENTS, minutes=st.integers(-48, 56).map(lambda quarters: 15 * quarters))
def test_an_instant_is_read_alike_in_every_zone(moment, minutes):
    instant = moment.replace(tzinfo=UTC)
    elsewhere = instant.astimezone(timezone(timedelta(minutes=minutes)))
    berlin = pd.Timestamp(instant).tz_convert("Europe/Berlin")
    for training, clock in (
        (["2020-01-01 10:00 -05:00"], moment - timedelta(hours=5)),
        ([berlin], berlin.tz_localize(None)),
    ):
        assert scored(training, [elsewhere.isoformat(), str(clock)]) == [clock, clock]
        assert scored(training, [elsewhere]) == [clock]


def test_the_zone_can_be_set_and_is_asked_for_when_training_had_none(column):
    summer = ["2024-07-01T10:00:00Z"]
    assert column(summer, time_zone="Europe/Berlin") == [datetime(2024, 7, 1, 12)]
    with pytest.warns(CatleafWarning, match="stated no zone.*--time-zone"):
        assert scored(["2024-01-01 09:00"], summer) == [datetime(2024, 7, 1, 10)]
    assert scored(["2024-01-01 09:00"], summer, time_zone="+02:00") == [datetime(2024, 7, 1, 12)]
    with pytest.raises(CatleafError, match="should be a time zone"):
        column(summer, time_zone="Berlin")


def test_the_types_of_the_first_release_read_as_they_did():
    date, noon = ColumnType("x", "date", ""), datetime(2024, 7, 1, 12)
    assert scored(date, ["2024-07-01T12:00+02:00", "2024-07-01T12:00Z", "28-Nov-46"]) == [
        noon,
        noon,
        datetime(2046, 11, 28),
    ]
    assert scored(date, [pd.Timestamp(noon, tz="Asia/Tokyo")]) == [noon]
    assert scored(date, [datetime(9999, 12, 31)]) == [datetime(9999, 12, 31)]
    assert scored(ColumnType("x", "number", ""), ["$1", "€2", "1E3", "3.10"]) == [1, 2, 1000, 3.1]


@given(st.lists(st.none() | st.text("aeé\u0308\u0301한\u1112\u1161Å", max_size=4), max_size=5))
def test_keys_are_composed_on_any_pyarrow(cells):
    composed = [cell and unicodedata.normalize("NFC", cell) for cell in cells]
    assert as_keys(pa.array(["é", *cells], pa.large_string())[1:]).to_pylist() == composed


def test_codes_are_found_in_a_long_column():
    minor = np.random.RandomState(0).randint(1, 13, 20_000)
    assert Schema.infer(table([f"3.{number}" for number in minor]), ["x"], []).types[0].kind == "category"


def test_zeros_after_the_point_tell_codes_apart_where_the_name_says_so(read):
    rows = "250.0,1\n250.00,0\n401.9,1\n" * 5
    assert read("diagnosis,y\n" + rows)["diagnosis"][:2] == ["250", "250.00"]
    assert read("icd,amount\n038.9,038.9\n") == {"icd": ["038.9"], "amount": [38.9]}
    assert read("amount,y\n" + rows)["amount"][:2] == [250, 250]


def test_a_stand_in_among_days_in_digits_makes_no_category(column):
    assert column(["20240131", "00000000", "99991231"]) == [20240131, 0, 99991231]
    assert column(["20240131", "00000000", "00001234"]) == ["20240131", "00000000", "00001234"]


def test_ids_that_a_spreadsheet_has_rounded_draw_a_warning(read):
    rows = "1.23457E+11,1\n99999999999,0\n"
    with pytest.warns(CatleafWarning, match=r"'card_id': '1.23457E\+11' looks like an ID"):
        read("card_id,y\n" + rows)
    assert read("revenue,y\n" + rows)["revenue"] == [123457000000, 99999999999]


def test_a_named_month_with_its_year_is_its_first_day(column):
    assert column(["Dec-2011", "March 2012", "JAN2013"]) == [
        datetime(2011, 12, 1),
        datetime(2012, 3, 1),
        datetime(2013, 1, 1),
    ]
    assert column(["Dec-11", "Mar-12"]) == ["Dec-11", "Mar-12"]


@pytest.mark.parametrize("spelling", ["%b-%y", "%B %y", "%b'%y", "%b%y"])
def test_a_month_with_a_short_year_is_a_date_where_the_column_runs_month_by_month(column, spelling):
    months = pd.date_range("1999-06-01", periods=30, freq="MS")
    assert column(months.strftime(spelling)) == list(months)
    later = scored(list(months.strftime(spelling)), [datetime(2003, 5, 1).strftime(spelling), "2003-06-01"])
    assert later == [datetime(2003, 5, 1), datetime(2003, 6, 1)]


@pytest.mark.parametrize(("count", "step"), [(20, "D"), (90, "D"), (366, "D"), (52, "7D")])
def test_days_with_no_year_do_not_pass_for_months(column, count, step):
    days = list(pd.date_range("2024-01-01", periods=count, freq=step).strftime("%b-%d"))
    assert column(days) == days
    with pytest.raises(CatleafError, match="is not a date"):
        scored(["2024-01-05", "2024-02-07"], days)


def test_money_with_three_decimals_in_every_cell_draws_a_warning(column):
    with pytest.warns(CatleafWarning, match="'194.000 €' is read with three decimals"):
        assert column(["194.000 €", "85.500 €"]) == [194, 85.5]
    assert column(["194.000 €", "85.500 €"], decimal=",") == [194_000, 85_500]
    assert column(["1.459 €", "1.5 €"]) == [1.459, 1.5]


@pytest.mark.filterwarnings("error")
def test_a_few_levels_that_begin_with_digits_are_plain_categories(read):
    styles = ["1Story", "2Story", "1.5Fin"] * 30 + ["SLvl"]
    assert read("\n".join(["style,n", *(f"{style},1" for style in styles)]))["style"] == styles


AMOUNTS = [str(7 * n) for n in range(30)]


@pytest.mark.parametrize("words", [["not stated"], ["keine Angabe", "未回答"], ["<5", "100+"], ["x"] * 40])
@pytest.mark.parametrize("form", ["{}", "€{},00", "{} kg"])
def test_numbers_stay_numbers_beside_words(words, form):
    schema, columns = Schema.fit(table([*map(form.format, AMOUNTS), "", "NA", *words * 2]), ["x"])
    assert columns["x"].to_pylist() == [*map(float, AMOUNTS), *[None] * (2 + 2 * len(words))]
    assert columns["x (word)"].to_pylist() == [None] * 32 + words * 2
    with pytest.raises(CatleafError, match="'other' is not a number"):
        schema.convert(table(["other"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3", "many"] * 9,
        [*AMOUNTS, *(f"V{n}" for n in range(20))],
        [*(amount.zfill(5) for amount in AMOUNTS), *["abroad"] * 9],
    ],
)
def test_a_few_levels_or_codes_beside_words_stay_categories(cells):
    assert scored(cells, cells) == cells


def test_a_frame_keeps_the_words_among_numbers(column):
    cells = column([*AMOUNTS, "1.234", "1,234", "2,5", "k. A.", "k. A."], ";")
    assert cells[-5:] == ["1234", "1.2340", "2.5", "k. A.", "k. A."]


@pytest.mark.parametrize("units", [("MB", "Mb"), ("Mbps", "MBps"), ("MW", "mW"), ("Gb/s", "GB/s")])
def test_units_that_differ_only_in_case(units):
    both = [f"{n} {unit}" for n, unit in enumerate(units)]
    assert scored(both, both) == both
    for unit, other in (units, units[::-1]):
        with pytest.raises(CatleafError, match="is not in"):
            scored([f"1 {unit}"], [f"2 {other}"])


def test_case_that_means_nothing_and_models_that_never_knew_it():
    assert scored(["1 GB", "2 gb"], ["3 gB"]) == scored(["1 Kg", "2 kg"], ["3 KG"]) == [3]
    assert scored(ColumnType("x", "number", "", unit="mb"), ["1 Mb", "2 MB"]) == [1, 2]


@pytest.mark.parametrize("later", [["12"], [12], [-12.0], ["5%", "1.5"]])
def test_a_percentage_without_its_sign_is_refused(later):
    with pytest.raises(CatleafError, match="has no percent sign"):
        scored(["12%", "40%"], later)
    assert scored(["12%", "40%"], ["0.12", "1200%", "1"]) == [0.12, 12, 1]
    assert scored(["12%", "400%"], [6.5]) == [6.5]


def test_true_and_inf_are_numbers_only_where_training_had_their_like():
    for training in ([3, 40], ["3", "40"], ["$3", "$40"]):
        for later in ([True], ["inf"], [np.inf], ["$3", "-Infinity"]):
            with pytest.raises(CatleafError, match="is not a number"):
                scored(training, later)
    assert scored([0, 1], [True]) == [1]
    assert scored([2, np.inf], ["inf"]) == scored([2, np.inf], [np.inf]) == [np.inf]


def test_parts_with_two_months_each_agree_on_dates():
    types = pytest.importorskip("catleaf.pipeline.dask.types")
    months = list(pd.date_range("2019-01-01", periods=8, freq="MS").strftime("%b-%y"))
    parts = [table(months[start:stop]) for start, stop in ((0, 2), (2, 4), (4, 8))]
    looks = [types._Look([infer_type(part, "x")], set(), part) for part in parts]
    assert types._agreed(looks).types[0].short_months


ISO_LIKE = r"\A(1999|2024|0001|0999)-[01][0-4]-[0-3][0-9]([ T][0-2][0-5]:[056]0(:[056][01])?)?\Z"


@settings(max_examples=25)
@given(st.lists(st.from_regex(ISO_LIKE), max_size=8))
def test_iso_dates_are_read_as_they_are_with_slashes(texts):
    iso, slashed = (DateSpellings.of(pa.array([text.replace("-", mark) for text in texts], TEXT)) for mark in "-/")
    assert iso.values("ymd", None) == slashed.values("ymd", None)
    np.testing.assert_array_equal(iso.unparsed, slashed.unparsed)
