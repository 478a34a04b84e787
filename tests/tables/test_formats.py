"""JSON, Feather, Stata, SAS and SPSS, and Parquet as Spark, Dask and Delta write it."""

import gzip
import io
import json
import sys
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather

from catleaf import CatleafError, read_table
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables import limits
from catleaf.tables.formats import statistical
from catleaf.tables.read import load_table
from catleaf.tables.table import Hints
from tests.helpers import ROOT
from tests.projects import Project

EXPECTED = {
    "name": ["Zoë", None, "Bo"],
    "size": [1234.5, 1.234, None],
    "code": ["007", "010", "7"],
    "n": [1, 2, 3],
    "day": [datetime(2024, 2, 1, 9, 30), None, datetime(2024, 3, 1)],
}
FRAME = pd.DataFrame(EXPECTED)


def stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "json lines": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "json list": lambda frame, path: frame.to_json(path, orient="records", indent=2, date_format="iso"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "feather of polars": lambda frame, path: pl.from_arrow(pa.table(frame)).write_ipc(path, compression="zstd"),
    "arrow stream": stream,
    "stata": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "old stata": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "sas transport": lambda frame, path: pyreadstat.write_xport(frame, str(path), file_format_version=5),
    "spss": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "packed spss": lambda frame, path: pyreadstat.write_sav(frame, str(path), compress=True),
}


@pytest.fixture
def written(tmp_path):
    def written(form, frame=FRAME):
        WRITERS[form](frame, tmp_path / "written")
        return (tmp_path / "written").read_bytes()

    return written


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_table(read, written, form, monkeypatch):
    assert read(written(form)) == EXPECTED
    monkeypatch.setattr(statistical, "_BATCH_BYTES", 1)
    assert read(gzip.compress(written(form))) == EXPECTED


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_that_is_cut_off_gets_one_message(read, written, form):
    content = written(form, pd.DataFrame({"a": np.sqrt(np.arange(2000)), "b": "text"}))
    with pytest.raises(CatleafError, match=r"is a damaged .* file \(.*\). Copy or export it again"):
        read(content[: len(content) * 3 // 4 + 3])


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_has_the_limits(read, written, form, monkeypatch):
    content = written(form, pd.DataFrame({"a": ["x" * 100] * 1000, "b": 1}))
    for name, value, message in (
        ("MAX_COLUMNS", 1, "2 columns; the limit"),
        ("MAX_CELL_BYTES", 99, "row 1, column 'a': beyond the limit"),
        ("MAX_PACKING_RATIO", 0.5, "unpacks beyond"),
    ):
        with monkeypatch.context() as patch, pytest.raises(CatleafError, match=message):
            patch.setattr(limits, "_ANY_RATIO_BYTES", 10_000)
            patch.setattr(limits, "MAX_PACKING_RATIO", 10_000)
            patch.setattr(limits, name, value)
            read(content)


def test_a_stage_reads_every_format_though_pandas_seems_absent(written, tmp_path):
    for form in WRITERS:
        (tmp_path / f"{form}.table").write_bytes(written(form))
    script = """
import pathlib
from catleaf.core.imports import import_lightly
import_lightly()
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.read import load_table
from catleaf.tables.types.schema import Schema
for path in pathlib.Path().glob("*.table"):
    table = load_table(path, ReadOptions())
    print(ascii([values.to_pylist() for values in Schema.fit(table, table.names)[1].values()]))
"""
    expected = ascii(list((EXPECTED | {"n": [1.0, 2.0, 3.0]}).values()))
    output = Project(tmp_path, PYTHONPATH=str(ROOT)).run("python", "-c", script)
    assert output.splitlines() == [expected] * len(WRITERS)


def parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def test_bombs_are_refused_before_they_are_unpacked(read, monkeypatch):
    monkeypatch.setattr(limits, "_ANY_RATIO_BYTES", 1 << 20)
    repeated = pa.table({"a": pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 1_000_000])})
    bombs = [parquet(repeated, store_schema=False), parquet(repeated), parquet(pa.table({"a": pa.nulls(5_000_000)}))]
    bombs.append(parquet(pa.table({"a": pa.ListArray.from_arrays([0, 10**6], np.zeros(10**6, np.int8))})))
    for table in repeated, pa.table({"a": np.zeros(1_000_000)}):
        feather.write_feather(table, buffer := io.BytesIO(), compression="zstd", chunksize=len(table))
        bombs.append(buffer.getvalue())
    for bomb in bombs:
        with pytest.raises(CatleafError, match="unpacks beyond"):
            read(bomb)


def test_value_labels_are_read_as_the_programs_show_them(read, tmp_path):
    frame = pd.DataFrame({"plan": [1.0, 2.0, None], "age": [30.5, 99.0, 41.0]})
    labels = {"plan": {1: "basic", 2: "pro"}, "age": {99: "refused"}}
    pyreadstat.write_sav(frame, str(tmp_path / "t"), variable_value_labels=labels)
    table = read((tmp_path / "t").read_bytes(), missing=["refused"])
    assert table == {"plan": ["basic", "pro", None], "age": [30.5, None, 41]}


def test_json_keeps_long_ids_late_keys_and_nested_objects(read):
    records = [{"id": 2**63 + 1, "x": 1, "user": None}, {"id": None, "x": "NA", "user": {"age": 3}, "late": True}]
    expected = {"id": [str(2**63 + 1), None], "x": [1, None], "user.age": [None, 3], "late": [None, "true"]}
    assert read(json.dumps(records).encode("utf-16")) == read("\r\n\r\n".join(map(json.dumps, records))) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', r"damaged JSON file \(line 3"),
        ('[{"a": 1},\n{"a": 2},', "the list is never closed"),
        ('{"a": {"0": 1, "1": 2}}', "not records"),
        ('{"data": [{"a": 1}], "count": 1}', "not records"),
        ("[[1, 2], [3, 4]]", "not records"),
        ('// exported\n[{"a": 1}]', r"damaged JSON file \(line 1"),
        ("[]", "is empty"),
        ('{"a": "\\ud800"}', "damaged JSON"),
        ('{"a":' * 5000, "damaged JSON"),
        ('{"a": 1, "b": [1]}\n{"a": 1}', "column 'b' holds list"),
        ('{"a": "13/01/2024"}\n{"a": "14/01/2024"}\n\n{"a": "01/13/2024"}', "line 4, record 3, column 'a'"),
    ],
    ids=lambda value: value[:25],
)
def test_json_that_is_no_table(read, content, message):
    with pytest.raises(CatleafError, match=message):
        read(content.encode("utf-16"))


@given(
    rows=st.lists(st.tuples(st.integers(-999, 999), st.text('a,]}"\n é', max_size=6)), min_size=1, max_size=30),
    layout=st.sampled_from(["lines", "list", "indented"]),
)
def test_json_records_across_the_edges_of_blocks(tmp_path_factory, rows, layout):
    records = [{"n": n, "text": f"k{text}k"} for n, text in rows]
    content = json.dumps(records, indent=2 if layout == "indented" else None)
    path = tmp_path_factory.mktemp("json") / "t"
    path.write_text("\n".join(map(json.dumps, records)) if layout == "lines" else content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_LINE_BYTES", 90)
        assert load_table(path, ReadOptions()).cells.to_pylist() == records


def test_the_timestamps_of_spark(read):
    days = [datetime(1500, 1, 2), datetime(2300, 1, 2, 3), datetime(9999, 12, 31)]
    content = parquet(pa.table({"day": days, "n": [1, 2, 3]}), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content)["day"] == [*days[:2], None]


def test_ids_stored_as_decimals_keep_their_digits(tmp_path):
    for part, ids in enumerate([[12345678901234567891, 12345678901234567892], [7, 0]]):
        column = pa.array(map(Decimal, ids), pa.decimal128(38, 10))
        pq.write_table(pa.table({"id": column}), tmp_path / f"{part}.parquet")
    assert read_table(tmp_path).id.tolist() == ["12345678901234567891", "12345678901234567892", "7", "0"]


def test_the_index_of_dask_is_no_column_unless_a_model_has_it(tmp_path):
    pd.DataFrame({"a": [1]}).rename_axis("__null_dask_index__").to_parquet(tmp_path / "t", index=True)
    assert load_table(tmp_path / "t", ReadOptions()).names == ["a"]
    assert len(load_table(tmp_path / "t", ReadOptions(), Hints(["a", "__null_dask_index__"])).names) == 2


def test_files_in_different_zones_hold_the_same_instants(tmp_path):
    for part, zone in enumerate(["Asia/Tokyo", "UTC"]):
        pd.DataFrame({"at": [pd.Timestamp("2024-01-01 00:00Z").tz_convert(zone)]}).to_parquet(tmp_path / f"{part}.pq")
    assert read_table(tmp_path)["at"].tolist() == [datetime(2024, 1, 1, 9)] * 2


@pytest.fixture
def delta(tmp_path):
    """A Delta table at version 2, whose first file no longer counts."""
    deltalake = pytest.importorskip("deltalake")
    for number, mode in enumerate(["append", "overwrite", "append"]):
        deltalake.write_deltalake(
            tmp_path, pa.table({"n": [number], "city": ["a b/%"]}), mode=mode, partition_by=["city"]
        )
    return deltalake.DeltaTable(tmp_path)


def test_a_delta_table_is_read_as_its_log_says(delta, tmp_path):
    expected = {"n": [1, 2], "city": ["a b/%"] * 2}
    assert read_table(tmp_path).sort_values("n").to_dict("list") == expected
    delta.create_checkpoint()
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    assert read_table(tmp_path).sort_values("n").to_dict("list") == expected


def test_a_delta_table_that_would_be_misread_is_refused(delta, tmp_path, monkeypatch):
    first = (tmp_path / f"_delta_log/{0:020}.json").read_text().splitlines()
    actions = {name: action for line in first for name, action in json.loads(line).items()}
    # A bitmap of row 0, in the Z85 encoding.
    vector = {"storageType": "i", "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000005c8Xg00000"}
    deleted = actions["add"] | {"deletionVector": vector | {"sizeInBytes": 34, "cardinality": 1}}
    features = {"minReaderVersion": 3, "minWriterVersion": 7}
    features |= {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
    schema = json.loads(actions["metaData"]["schemaString"])
    for at, field in enumerate(schema["fields"], 1):
        field["metadata"] = {"delta.columnMapping.id": at, "delta.columnMapping.physicalName": f"col-{at}"}
    mapped = {"configuration": {"delta.columnMapping.mode": "name"}, "schemaString": json.dumps(schema)}
    mapped["partitionColumns"] = []
    for commit, message in (
        ({"protocol": features, "add": deleted}, "marked as deleted"),
        (
            {"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}, "metaData": actions["metaData"] | mapped},
            "other column names",
        ),
        ({"add": actions["add"] | {"path": "4.parquet"}}, "lacks its file 4.parquet"),
        ({"add": 1}, "cannot be read"),
    ):
        lines = [json.dumps({name: action}) for name, action in commit.items()]
        (tmp_path / f"_delta_log/{3:020}.json").write_text("\n".join(lines))
        with pytest.raises(CatleafError, match=message):
            read_table(tmp_path)
    (tmp_path / f"_delta_log/{3:020}.json").unlink()
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    with pytest.raises(CatleafError, match="cannot be read"):
        read_table(tmp_path)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(CatleafError, match="pip install deltalake"):
        read_table(tmp_path)


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_a_named_index_that_pandas_stores_as_a_range_is_a_column(read, written, form, monkeypatch):
    monkeypatch.setattr(f"catleaf.tables.formats.{form}._BATCH_CELLS", 2)
    frame = pd.DataFrame({"a": [7, 8, 9]}, pd.RangeIndex(10, 40, 10, name="customer"))
    assert read(written(form, frame)) == {"a": [7, 8, 9], "customer": [10, 20, 30]}
    assert read(written(form, frame.rename_axis(None))) == {"a": [7, 8, 9]}


def test_a_range_that_no_longer_fits_the_rows_is_no_column(read, tmp_path):
    frame = pd.DataFrame({"a": [7, 8, 9]}, pd.RangeIndex(3, name="customer"))
    pq.write_table(pa.Table.from_pandas(frame).slice(1), tmp_path / "part")
    assert read((tmp_path / "part").read_bytes()) == {"a": [8, 9]}


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_is_cut_off_between_its_records(read, tmp_path, version):
    frame = pd.DataFrame({"a": np.arange(100) + 0.1, "b": "words"})
    pyreadstat.write_xport(frame, str(tmp_path / "whole"), file_format_version=version)
    content = (tmp_path / "whole").read_bytes()
    assert len(read(content)["a"]) == 100
    with pytest.raises(CatleafError, match="it is cut off"):
        read(content[:-160])
