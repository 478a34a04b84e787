"""Records are read and scored exactly as the rows of a table are."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from catleaf import CatleafError, CatleafWarning, RecordError, load, read_table
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.records import RecordScorer
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.frames import as_column, typed_table
from catleaf.tables.table import Origin
from catleaf.tables.types.cells import RecordReader, as_array
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.schema import Schema
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
SAVED = ROOT / "tests/saved"
MODELS = sorted([*SAVED.glob("format2/*.catleaf"), *SAVED.glob("blends2/*.catleaf")])
AUTO = SAVED / "format2/auto.catleaf"
TYPES = [
    ColumnType("number", "number", ""),
    ColumnType("as written", "number", "", infinite=False, widens=False),
    ColumnType("comma", "number", "", convention=",", unit="€"),
    ColumnType("category", "category", ""),
    ColumnType("digits", "category", "", digits=True),
    ColumnType("date", "date", "", zone="", placeholders=True),
    ColumnType("zoned", "date", "", convention="mdy", zone="-03:30"),
]
CELLS = [
    *(None, True, False, 0, 7, -999, 2**53 + 1, 10**30, 0.0, -0.0, 7.0, 0.1, -999.0, 1e300, 2.0**60, np.inf, np.nan),
    *("", " ", "7", "007", "7.0", "-0", "7.50", "1.234", "1,234", "3,5", "1e3", "12.3456", "-999", "-999.0", " 7", "٣"),
    *(
        "5 €",
        " a ",
        " TRUE",
        "7.0 ",
        " a\u00a0",
        "gone ",
        "NA",
        "-",
        "#N/A",
        "gone",
        "TRUE",
        "true",
        "a b",
        "a\u00a0",
        "a\nb",
        "é",
        "e\u0301",
        "x.0",
        "--5",
    ),
    *("2024-02-29", "2023-02-29", "1969-12-31 23:59:59.9", "2024-01-02T24:00:00", "9999-12-31", "01/02/2024"),
    *("2024-01-02T03:04:05Z", "2024-01-02T03:04:05.678-05:45", "2024-01-02T03:04:05+25:00"),
    *(date(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, 3, tzinfo=UTC), datetime.max),
    *(pd.Timestamp("1960-01-02 03:04:05.5"), pd.NaT, pd.NA, Decimal("1.50")),
    *(
        np.int8(7),
        np.float32(0.1),
        np.float32(-999),
        np.float64(0.1),
        np.True_,
        np.str_("7.0"),
        np.datetime64("2024-01-02T03:04:05"),
    ),
    np.datetime64("2024-01-02"),
]


@cache
def example(path):
    rows = read_table(path.with_name("rows.csv"), as_text=True)
    return load(path), json.loads(rows.to_json(orient="records"))


def outcome(read):
    try:
        return {name: column.to_pylist() for name, column in read().items()}
    except CatleafError:
        return "refused"


def assert_read_as_in_a_table(types, cells, missing):
    schema, options = Schema(types, None), ReadOptions(missing=missing)
    reader, record = RecordReader(schema, options), dict(zip(schema.names, cells, strict=True))
    table = typed_table(schema.names, [as_column([cell]) for cell in cells], Origin("X", options), np.arange(1))
    assert outcome(lambda: reader.columns([reader.values(record, 0)])) == outcome(lambda: schema.convert(table)), record


@pytest.mark.parametrize("column", TYPES, ids=lambda column: column.name)
def test_a_cell_is_read_as_in_a_table(column):
    for cell in CELLS:
        assert_read_as_in_a_table([column], [cell], ["-999", "gone"])


def test_a_records_own_numbers_show_its_decimal_mark_and_no_others_do():
    reader = RecordReader(Schema([ColumnType(name, "number", "") for name in "ab"], None), ReadOptions())
    assert reader.values({"a": "1.234", "b": "3,5"}, 0) == [1234, 3.5]
    assert reader.values({"a": "1.234", "b": 3.5}, 1) == [1.234, 3.5]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_records_get_what_predict_writes(cli, path):
    model, records = example(path)
    interval = 0.8 if model._model.task.name == "regression" else None
    cli("predict", path, path.with_name("rows.csv"), "-o", "out.parquet", *(["--interval", interval] * bool(interval)))
    ours, theirs = model.predict_records(records, interval=interval), pq.read_table("out.parquet").to_pylist()
    assert ours == theirs and list(ours[0]) == list(theirs[0])
    json.dumps(ours, allow_nan=False)


def test_reasons_are_those_of_explain(cli):
    path = next(SAVED.glob("blends2/*.catleaf"))
    model, records = example(path)
    cli("explain", path, path.with_name("rows.csv"), "-o", "out.parquet", "--top", 2)
    theirs = pq.read_table("out.parquet")
    ours = model.predict_records(records, reasons=2)
    assert [our.pop("explanation") for our in ours] == theirs.drop_columns(theirs.column_names[0]).to_pylist()
    assert ours == model.predict_records(records)


@pytest.mark.parametrize(
    ("field", "cell", "problem"),
    [
        ("months", "many", "'many' is not a number"),
        ("months", [1], "a list is not text"),
        ("plan", {"name": "pro"}, "a dict is not text"),
        ("plan", "\ud800", "not valid as text"),
        ("months", 10**5000, "not valid as text"),
        ("joined", "soon", "'soon' is not a date"),
        ("joined", ..., "the model needs this field"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_record_is_named_with_its_field(field, cell, problem):
    model, records = example(AUTO)
    bad = {name: value for name, value in (records[1] | {field: cell}).items() if value is not ...}
    with pytest.raises(RecordError, match=rf"records\[1\]\['{field}'\]: .*{problem}") as caught:
        model.predict_records([records[0], bad])
    copy = pickle.loads(pickle.dumps(caught.value))  # noqa: S301
    assert (copy.index, copy.field) == (1, field)


def test_what_is_no_list_of_records_is_refused():
    model, records = example(AUTO)
    with pytest.raises(CatleafError, match="a list of dicts"):
        model.predict_records(records[0])
    with pytest.raises(RecordError, match="is not a record"):
        model.predict_records([list(records[0].values())])
    assert model.predict_records([]) == []


def test_names_are_matched_as_in_a_file():
    model, records = example(AUTO)
    shouted = {name.upper(): cell for name, cell in records[0].items()} | {"extra": [1]}
    assert model.predict_records([shouted]) == model.predict_records(records[:1])
    reader = RecordReader(Schema([ColumnType("user.age", "number", "")], None), ReadOptions())
    assert reader.values({"user": {"age": 3}}, 0) == [3] and np.isnan(reader.values({"user": None}, 0))


def test_a_category_in_another_case_draws_a_warning():
    model, records = example(AUTO)
    with pytest.warns(CatleafWarning, match="'PRO' are scored as unseen, though training had 'pro'"):
        model.predict_records([records[0] | {"plan": "PRO"}])


@pytest.mark.parametrize("levels", [["yes", "no"], ["T", "F"], ["Y", "N", "unknown"], ["1", "0"]])
@pytest.mark.parametrize("repeats", [1, 20])
def test_a_boolean_stands_for_a_flag_s_own_words(levels, repeats):
    vocabulary = Vocabulary(as_array(levels, "category"))
    codes = vocabulary.codes(as_array(["true", "false", "maybe", None] * repeats, "category"))
    assert codes.tolist() == [0, 1, len(levels), -1] * repeats


def test_threads_share_a_scorer():
    model, records = example(AUTO)
    scorer = RecordScorer(model._model)
    with ThreadPoolExecutor(4) as pool:
        each = list(pool.map(lambda record: scorer.score([record]), records * 10))
    assert each == [model.predict_records([record]) for record in records] * 10
