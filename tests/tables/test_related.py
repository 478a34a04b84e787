"""Finding a database's tables among files, and the download stage's snapshot of them."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatleafError, pipeline
from catleaf.core.settings import workspace
from catleaf.core.settings.passwords import split_secrets, without_password
from catleaf.core.settings.sections import ReadOptions, Settings
from catleaf.tables.sources.declared import declared_tables
from catleaf.tables.sources.related import ForeignKey, tables_at

ROWS = "id,n\n1,5\n2,6\n"
FRAME = pd.DataFrame({"id": [1, 2], "n": [5, 6]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            FRAME.to_parquet(path)
        else:
            path.write_bytes(gzip.compress(ROWS.encode()) if path.suffix == ".gz" else ROWS.encode())


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            FRAME[:rows].to_excel(book, sheet_name=name, index=False, header=bool(rows))


def shop(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("""
            CREATE TABLE people (id INTEGER PRIMARY KEY); CREATE TABLE stores (id INTEGER PRIMARY KEY);
            CREATE TABLE sales (who REFERENCES people, store REFERENCES stores); INSERT INTO sales VALUES (1, 1);
        """)


def sizes(places):
    return {name: len(table.load()) for name, table in tables_at(places, ReadOptions()).items()}


def download(**params):
    return pipeline.download({"labels": {"events": "sales"}, **params})


def test_a_folder_gives_its_tables_and_nothing_else():
    tables = ["a.csv", "b.v2.CSV.gz", "c.snappy.parquet", "license.csv", "plain", "text.xls", "_audit.tsv"]
    parts = ["d/part-0.parquet", "d/part-1.parquet", "d/_SUCCESS", "e.parquet/day=1/x.parquet"]
    litter = [".DS_Store", "README", "README.md", "readme.txt", "LICENSE", "plot.png", "m.catleaf", "~$book.xlsx"]
    litter += ["a.csv.dvc", "a.csv~", "dump.sql.gz", "gone.db-wal", "gone-shm", "pictures/a.jpg", "__MACOSX/a.csv"]
    write(*(f"shop/{name}" for name in tables + parts + litter))
    shop("shop/known.by.content")
    in_files = dict.fromkeys(["a", "b.v2", "c", "license", "plain", "text", "_audit", "e"], 2)
    assert sizes("shop") == in_files | {"d": 4, "people": 0, "stores": 0, "sales": 1}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["part-0.parquet", "part-1.parquet"], {"sales": 4}),
        (["day=1/a.csv", "day=2/a.csv"], {"sales": 4}),
        (["2024-01.csv", "2024-02.csv"], {"sales": 4}),
        (["sales_2023.csv", "sales_2024.csv"], {"sales": 4}),
        (["part.csv", "partsupp.csv"], {"part": 2, "partsupp": 2}),
        (["1_people.csv", "2_sales.csv"], {"1_people": 2, "2_sales": 2}),
    ],
)
def test_a_folder_of_parts_is_one_table(files, expected):
    write(*(f"sales/{name}" for name in files))
    assert sizes("sales/") == expected


def test_a_workbook_gives_a_table_for_each_filled_sheet():
    workbook("shop.xlsx", people=2, Notes=1, Sheet3=0)
    workbook("more.xlsx", sales=1, Notes=2)
    workbook("stores.xlsx", Sheet1=2, Sheet2=0)
    assert sizes(".") == {"people": 2, "sales": 1, "stores": 2, "shop.Notes": 1, "more.Notes": 2}
    assert sizes({"sales": "more.xlsx", "other": "more.xlsx"}) == {"sales": 1, "other": 2}


def test_a_mapping_names_frames_files_and_tables_of_a_database():
    write("x.csv", "parts/a.csv", "parts/b.csv")
    shop("shop.db")
    given = {"frame": FRAME, "file": Path("x.csv"), "folder": "parts", "sales": "shop.db"}
    assert sizes(given) == {"frame": 2, "file": 2, "folder": 4, "sales": 1}


def test_a_damaged_file_is_found_and_fails_only_when_loaded():
    Path("a.parquet").write_bytes(b"PAR1\x15 and no more")
    (table,) = tables_at(".", ReadOptions()).values()
    with pytest.raises(CatleafError, match="damaged Parquet"):
        table.load()


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ("absent", "absent does not exist"),
        ("", "does not exist"),
        ({"a": "absent.csv"}, "absent.csv does not exist"),
        ("docs", "docs holds no table"),
        ("empty.db", "empty.db holds no table"),
        (["a.csv", "b/a.csv"], "Two tables are named 'a'"),
        ("oracle:///shop", "no kind of database"),
        ({"a": 3}, "Give a data frame or a path"),
        ([FRAME], "data frames by their names"),
    ],
)
def test_a_bad_place_gets_one_message(places, message):
    write("docs/README.md", "a.csv", "b/a.csv")
    Path("empty.db").touch()
    with pytest.raises(CatleafError, match=message):
        tables_at(places, ReadOptions())


def test_declared_names_replace_those_of_the_database():
    shop("in/shop.db")
    write("in/x.csv")
    tables = {"buyers": {"from": "in/shop.db", "table": "people"}, "sales": {}, "extra": {"from": "x.csv"}}
    found = declared_tables(Settings(related="shop.db", tables=tables), Path("in"))
    assert list(found) == ["buyers", "sales", "extra"]
    assert found["sales"].foreign_keys == [ForeignKey(["who"], "buyers", ["id"])]
    assert list(declared_tables(Settings(related="shop.db"), Path("in"))) == ["people", "sales", "stores"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"tables": {"sale": {"from": "shop.db"}}}, "tables.sale: .* no table 'sale'. Did you mean 'sales'"),
        ({"tables": {"sale": None}, "related": "shop.db"}, "related has no table 'sale'"),
        ({"tables": {"sales": {}}}, "tables.sales has no place"),
        ({"related": "far"}, "far: it lies outside input_dir"),
        ({"tables": {"a": {"from": "far/a.csv"}}}, "outside input_dir"),
        ({"related": "linked"}, "is a link to a folder outside input_dir"),
        ({"related": "absent"}, "absent: no such file"),
        ({}, "labels.events names a table"),
        ({"related": "shop.db", "labels": None}, "train is not set"),
    ],
)
def test_the_download_refuses(params, message):
    shop("data/input/shop.db")
    write("far/a.csv", "data/input/linked/b.csv")
    Path("data/input/linked/far").symlink_to(Path("far").absolute())
    with pytest.raises(CatleafError, match=message):
        download(**params)
    assert not workspace.RELATED.exists()


def test_a_snapshot_keeps_any_name_and_only_what_is_declared():
    write("data/input/a.csv.gz", "data/input/b/A.csv.gz", "data/input/parts/day=1/a.csv", "data/input/other.csv")
    shop("data/input/shop.db")
    workbook("data/input/book.xlsx", one=1, two=2)
    tables = {name: {"from": "shop.db", "table": "sales"} for name in ("../up", "a/b", "A_B", ".", "README", "é" * 300)}
    tables |= {"x.csv": {"from": "a.csv.gz"}, "two words": {"from": "b/A.csv.gz"}, "parts": {"from": "parts"}}
    tables |= {"one": {"from": "book.xlsx"}, "2": {"from": "book.xlsx", "table": "two"}}
    assert download(tables=tables) == {"related": workspace.RELATED}
    assert sizes(workspace.RELATED) == dict(zip(tables, [1] * 6 + [2, 2, 2, 1, 2], strict=True))
    assert tables_at(workspace.RELATED, ReadOptions())["parts"].load().names == ["id", "n", "day"]
    download(related="package:pyarrow/tests/data/parquet/v0.7.1.parquet")
    assert sizes(workspace.RELATED) == {"v0.7.1": 10}
    download(labels=None, dataset="d", datasets={"d": {"train": "other.csv", "target": "n"}})
    assert not workspace.RELATED.exists()


@given(st.text(min_size=1), st.sampled_from(["me:{}@h:1/shop", "me@h:1/shop?password={}"]))
def test_an_encoded_password_is_split_from_its_url(password, form):
    url = "x://" + form.format(quote(password, safe=""))
    assert split_secrets(url) == ("x://me@h:1/shop", {"password": password})


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        *((f"x://me:{password}@h:1/d?a=b", "x://me@h:1/d?a=b") for password in ["p@s", "p/s", "p?s=1", "p#s:", "5%"]),
        ("x://h/d?user=me@firm&pass%77ord=p&s&sslpassword=k&a=b", "x://h/d?user=me@firm&a=b"),
        ("x://me@firm:pw@[::1]:1,h:2/d", "x://me%40firm@[::1]:1,h:2/d"),
        ("xy://me:pw@h:port/d", "xy://…"),
        ("xy://h:port/d?password=p@w", "xy://…"),
        ("xy:/me:pw@h/d", "xy:/…"),
        ("host=h password=pw user=me", "host=h password=…"),
        ("C:/me@firm/shop", "C:/me@firm/shop"),
    ],
)
def test_a_password_is_left_out_however_it_is_written(place, expected):
    assert without_password(place) == expected
